"""What is asked for: the typed configuration."""

from stream_miner.config.loading import ConfigSource, load_config
from stream_miner.config.settings import Config

__all__ = ["Config", "ConfigSource", "load_config"]
