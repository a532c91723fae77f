"""What is asked for: the typed tables of a configuration. Nothing here reads a file or imports a heavy library."""

from stream_miner.config.top_level import Config

__all__ = ["Config"]
