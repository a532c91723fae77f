"""The whole configuration, as typed and checked values."""

from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field, PrivateAttr, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from stream_miner.config.cubes import CubeSettings
from stream_miner.config.inputs import InputSettings
from stream_miner.config.layers import LayerSettings
from stream_miner.config.miners import AnyMinerSettings, MinerSettings
from stream_miner.config.section import Name, Section, key
from stream_miner.config.service import KafkaSettings, SourceSettings, WorkerSettings
from stream_miner.config.units import Duration, Speed
from stream_miner.model.window import Window

OWN_TOPICS = ("panes", "slides", "lanes", "checkpoints", "patterns", "patterns-current", "rejected", "placement")
_DEFAULT_MINERS = {"routes": {"kind": "route"}, "convoys": {"kind": "convoy"}}


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise ValueError(f'{name!r} is not an IANA time zone, such as "Europe/Lisbon"') from None
    return name


class WindowSettings(Section):
    size_ms: Duration = key("size", "1h")
    slide_ms: Duration = key("slide", "1min")
    lateness_ms: Duration = key("lateness", "30s")
    outage_ms: Duration = key("outage", "30min", le=3660 * 86_400_000)

    @model_validator(mode="after")
    def _slide_fits(self) -> Self:
        if not 1000 <= self.slide_ms <= self.size_ms <= 3660 * 86_400_000:
            raise ValueError("slide must be at least 1s and at most size, and size at most 3660d")
        return self


class TripSettings(Section):
    gap_ms: Duration = key("gap", "15min", gt=0, le=3660 * 86_400_000)
    max_speed_mps: Speed = key("max_speed", "300km/h", gt=0)
    max_objects: int = Field(2_000_000, ge=1)


class Config(BaseSettings):
    """Environment variables such as `STREAM_MINER_WINDOW__SIZE` override the given values."""

    model_config = SettingsConfigDict(
        env_prefix="STREAM_MINER_", env_nested_delimiter="__", frozen=True, hide_input_in_errors=True
    )

    name: Name = "stream-miner"
    timezone: Annotated[str, AfterValidator(_known_zone)] = "UTC"
    input: InputSettings = InputSettings()
    sources: dict[Name, SourceSettings] = Field(default_factory=dict)
    kafka: KafkaSettings = KafkaSettings()
    worker: WorkerSettings = WorkerSettings()
    window: WindowSettings = WindowSettings()
    trips: TripSettings = TripSettings()
    layers: dict[Name, LayerSettings] = Field(default_factory=dict)
    cubes: dict[str, CubeSettings] = Field(default_factory=dict)
    functions: Path | None = None
    miners: dict[Name, AnyMinerSettings] = Field(min_length=1)

    _file: Path | None = PrivateAttr(None)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @classmethod
    def of(cls, tables: dict[str, Any]) -> Config:
        """From the tables of a TOML file. Without `miners`, the default miners run."""
        return cls(**{"miners": _DEFAULT_MINERS, **tables})

    @model_validator(mode="after")
    def _miners_fit(self) -> Self:
        for name, miner in self.miners.items():
            if not self.window.slide_ms <= self.window_ms(miner) <= 3660 * 86_400_000:
                raise ValueError(f"miners.{name}.window must be at least window.slide and at most 3660d")
            for setting, layers in miner.layers.items():
                for layer in layers:
                    if layer not in self.layers:
                        raise ValueError(
                            f"miners.{name}.{setting}: there is no table [layers.{layer}]; {_cure(setting)}"
                        )
        return self

    @model_validator(mode="after")
    def _sources_are_apart(self) -> Self:
        if len(self.input_topics) < len(self.sources):
            raise ValueError("sources: each needs a `topic` of its own")
        for topic in self.input_topics:
            if topic.removeprefix(f"{self.name}.") in OWN_TOPICS and topic.startswith(f"{self.name}."):
                raise ValueError(f"sources: the workers write to {topic}, so it cannot be an input")
        return self

    @property
    def input_topics(self) -> dict[str, tuple[str, InputSettings]]:
        """For each topic that the workers read: its source's name, and how to read it."""
        points = f"{self.name}.points"
        named = {source.topic or points: (name, source) for name, source in self.sources.items()}
        return {**named} or {points: ("", self.input)}

    @property
    def folder(self) -> Path:
        """What its paths are relative to."""
        return self._file.parent if self._file else Path()

    @property
    def files(self) -> list[Path]:
        """Its own file and every one that it names. No output may replace them."""
        named = [
            *(layer.path for layer in self.layers.values()),
            *(cube.path for cube in self.cubes.values()),
            self.functions,
            self.kafka.ca_file,
            self.kafka.cert_file,
            self.kafka.key_file,
        ]
        own = [self._file] if self._file else []
        return own + [self.folder / path for path in named if path]

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def window_ms(self, miner: MinerSettings) -> int:
        return self.window.size_ms if miner.window_ms is None else miner.window_ms

    def window_of(self, miner: str, end_ms: int) -> Window:
        return Window(end_ms - self.window_ms(self.miners[miner]), end_ms)

    @property
    def longest_window_ms(self) -> int:
        return max(map(self.window_ms, self.miners.values()))

    @property
    def attributes(self) -> list[str]:
        """The attributes that some miner reads. The others are not kept."""
        return sorted({name for miner in self.miners.values() for name in miner.attributes})


def _cure(setting: str) -> str:
    other = ', or write "discover"' if setting == "places" else ""
    return f"name a [layers.NAME] table that has the file's `path`{other}"
