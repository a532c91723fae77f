"""The whole configuration, as typed and checked values."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field, PrivateAttr, SecretStr, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from stream_miner.config.cubes import CubeSettings
from stream_miner.config.inputs import InputSettings
from stream_miner.config.layers import LayerSettings
from stream_miner.config.miners import AnyMinerSettings, GroupSettings, MinerSettings, SequenceSettings
from stream_miner.config.section import Name, Section, key
from stream_miner.config.units import Duration, Speed

_DEFAULT_MINERS = {"routes": {"kind": "route"}, "convoys": {"kind": "convoy"}}


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'{name!r} is not an IANA time zone, such as "Europe/Lisbon"') from None
    return name


class KafkaSettings(Section):
    bootstrap_servers: str = "127.0.0.1:9092"
    partitions: int = Field(4, ge=1, le=1000)
    replication_factor: int | None = Field(None, ge=1)
    idle_timeout_ms: Duration = key("idle_timeout", "10s", ge=1000)
    session_timeout_ms: Duration = key("session_timeout", "20s", ge=6000, le=300_000)
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    username: str | None = None
    password: SecretStr | None = None

    @model_validator(mode="after")
    def _security_is_whole(self) -> Self:
        if len({self.sasl_mechanism is None, self.username is None, self.password is None}) > 1:
            raise ValueError("set `sasl_mechanism`, `username` and `password` together")
        if not self.tls and (self.ca_file or self.cert_file or self.sasl_mechanism == "PLAIN"):
            raise ValueError("certificates need `tls = true`, and so does PLAIN, which sends the password as it is")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs `cert_file`")
        return self


class WindowSettings(Section):
    size_ms: Duration = key("size", "1h")
    slide_ms: Duration = key("slide", "1min")
    lateness_ms: Duration = key("lateness", "30s")

    @model_validator(mode="after")
    def _slide_fits(self) -> Self:
        if not 1000 <= self.slide_ms <= self.size_ms <= 3660 * 86_400_000:
            raise ValueError("slide must be at least 1s and at most size, and size at most 3660d")
        return self


class TripSettings(Section):
    gap_ms: Duration = key("gap", "15min", gt=0, le=3660 * 86_400_000)
    max_speed_ms: Speed = key("max_speed", "300km/h", gt=0)


class Config(BaseSettings):
    """Environment variables such as `STREAM_MINER_WINDOW__SIZE` override the given values."""

    model_config = SettingsConfigDict(
        env_prefix="STREAM_MINER_", env_nested_delimiter="__", frozen=True, hide_input_in_errors=True
    )

    name: Name = "stream-miner"
    timezone: Annotated[str, AfterValidator(_known_zone)] = "UTC"
    input: InputSettings = InputSettings()
    kafka: KafkaSettings = KafkaSettings()
    window: WindowSettings = WindowSettings()
    trips: TripSettings = TripSettings()
    layers: dict[Name, LayerSettings] = Field(default_factory=dict)
    cubes: dict[str, CubeSettings] = Field(default_factory=dict)
    functions: Path | None = None
    miners: dict[Name, AnyMinerSettings] = Field(min_length=1)

    _folder: Path = PrivateAttr(Path())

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
    def of(cls, tables: dict[str, Any]) -> "Config":
        """From the tables of a TOML file. Without `miners`, the default miners run."""
        return cls(**{"miners": _DEFAULT_MINERS, **tables})

    @model_validator(mode="after")
    def _miners_fit(self) -> Self:
        for name, miner in self.miners.items():
            if not self.window.slide_ms <= self.window_ms(miner) <= 3660 * 86_400_000:
                raise ValueError(f"miners.{name}.window must be at least window.slide and at most 3660d")
            if isinstance(miner, GroupSettings) and miner.space.layer not in ("", *self.layers):
                raise ValueError(f"miners.{name}.space: there is no table [layers.{miner.space.layer}]")
            for layer in miner.places if isinstance(miner, SequenceSettings) and not miner.cells else ():
                if layer not in self.layers:
                    raise ValueError(f"miners.{name}.places: there is no table [layers.{layer}]")
        return self

    @property
    def folder(self) -> Path:
        """What its paths are relative to."""
        return self._folder

    @property
    def files(self) -> list[Path]:
        """The layers and cubes that were read for it, which no output may replace."""
        paths = [layer.path for layer in self.layers.values()] + [cube.path for cube in self.cubes.values()]
        return [self._folder / path for path in paths]

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def window_ms(self, miner: MinerSettings) -> int:
        return self.window.size_ms if miner.window_ms is None else miner.window_ms

    @property
    def longest_window_ms(self) -> int:
        return max(map(self.window_ms, self.miners.values()))

    @property
    def attributes(self) -> list[str]:
        """The attributes that some miner reads. The others are not kept."""
        return sorted({name for miner in self.miners.values() for name in miner.attributes})
