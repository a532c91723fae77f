"""The tables that only the service reads: `[kafka]`, `[sources.NAME]` and `[worker]`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, StringConstraints, model_validator

from stream_miner.config.inputs import InputSettings, MessageFormat
from stream_miner.config.section import Section, key
from stream_miner.config.units import Duration


def _without_line_end(secret: SecretStr) -> SecretStr:
    """A secret that was made from a file ends as the file does."""
    return SecretStr(secret.get_secret_value().rstrip("\r\n"))


class KafkaSettings(Section):
    bootstrap_servers: str = "127.0.0.1:9092"
    partitions: int = Field(4, ge=1, le=1000)
    mining_partitions: int = Field(16, ge=1, le=1000)
    replication_factor: int | None = Field(None, ge=1)
    idle_timeout_ms: Duration = key("idle_timeout", "10s", ge=1000)
    session_timeout_ms: Duration = key("session_timeout", "20s", ge=6000, le=300_000)
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    username: str | None = None
    password: Annotated[SecretStr, AfterValidator(_without_line_end)] | None = None

    @model_validator(mode="after")
    def _security_is_whole(self) -> Self:
        if len({self.sasl_mechanism is None, self.username is None, self.password is None}) > 1:
            raise ValueError("set `sasl_mechanism`, `username` and `password` together")
        if not self.tls and (self.ca_file or self.cert_file or self.sasl_mechanism == "PLAIN"):
            raise ValueError("certificates need `tls = true`, and so does PLAIN, which sends the password as it is")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs `cert_file`")
        return self


class SourceSettings(InputSettings):
    format: MessageFormat | None = None
    topic: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]{1,249}$")] | None = None

    @model_validator(mode="after")
    def _keys_suit_messages(self) -> Self:
        if self.model_fields_set - {"topic", "format", "id", "time", "lat", "lon", "trip", "time_format"}:
            raise ValueError("`date`, `columns`, `crs`, `interval` and `encoding` apply only to logs")
        return self


class WorkerSettings(Section):
    host: str = "127.0.0.1"
    port: int | None = Field(None, ge=0, le=65_535)
    log_format: Literal["json", "text"] | None = None
    stall_timeout_ms: Duration = key("stall_timeout", "5min", ge=1000)
