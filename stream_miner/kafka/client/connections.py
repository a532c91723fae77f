"""Connections to Kafka, with the settings that every command shares."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaConnectionError, KafkaError, KafkaTimeoutError, NodeNotReadyError, RequestTimedOutError

from stream_miner.config import Config
from stream_miner.errors import InputError, ServiceError
from stream_miner.kafka.runtime.clients import Record, close
from stream_miner.kafka.runtime.markers import pass_over_empty_markers

pass_over_empty_markers()  # every consumer gets its connection options from this module


FETCH_BYTES = 4 << 20


class Unreachable(ServiceError):
    """No broker answered."""


async def patiently[T](attempt: Callable[[], Awaitable[T]], go_on: Callable[[], None] = lambda: None) -> T:
    """Repeat something that changes nothing until a broker answers, or until `go_on` raises."""
    while True:
        try:
            return await attempt()
        except Unreachable, KafkaConnectionError, KafkaTimeoutError, NodeNotReadyError, RequestTimedOutError:
            await asyncio.sleep(1)
            go_on()


@contextmanager
def own_errors() -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        raise ServiceError(f"Kafka failed: {error}{cause}") from error


def connection_options(config: Config) -> dict[str, Any]:
    kafka = config.kafka
    options: dict[str, Any] = {"bootstrap_servers": kafka.bootstrap_servers, "client_id": f"stream-miner-{config.name}"}
    options["security_protocol"] = ("SASL_" if kafka.password else "") + ("SSL" if kafka.tls else "PLAINTEXT")
    if kafka.tls:
        files = (path and config.folder / path for path in (kafka.ca_file, kafka.cert_file, kafka.key_file))
        options["ssl_context"] = _tls_context(*files)
    if kafka.password:
        options["sasl_mechanism"], options["sasl_plain_username"] = kafka.sasl_mechanism, kafka.username
        options["sasl_plain_password"] = kafka.password.get_secret_value()
    return options


@cache
def _tls_context(ca_file: Path | None, cert_file: Path | None, key_file: Path | None) -> ssl.SSLContext:
    """It checks the broker's certificate and host name."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if cert_file:
            context.load_cert_chain(cert_file, key_file, password="")  # never stop to ask for a pass phrase
    except OSError as error:
        raise InputError(f"kafka: `ca_file`, `cert_file` or `key_file` is not a readable PEM file: {error}") from None
    return context


@asynccontextmanager
async def connected(kind: Any, config: Config, **options: Any) -> AsyncIterator[Any]:
    """A started aiokafka consumer, producer or admin client."""
    client = kind(**connection_options(config), **options)
    try:
        try:
            await client.start()
        except KafkaConnectionError:
            raise Unreachable(
                f"cannot reach Kafka at {config.kafka.bootstrap_servers}; "
                "start it (`make kafka` runs a local one), or check `bootstrap_servers`, TLS and SASL in [kafka]"
            ) from None
        yield client
    finally:
        await close(client)


@asynccontextmanager
async def reader(
    config: Config, partitions: Iterable[TopicPartition], *, committed: bool = True, patient: bool = False
) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer of fixed partitions, from their start. A `patient` one is for long waits, and asks less often."""
    async with connected(
        AIOKafkaConsumer,
        config,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed" if committed else "read_uncommitted",
        max_partition_fetch_bytes=FETCH_BYTES,
        fetch_max_wait_ms=2000 if patient else 100,
    ) as consumer:
        consumer.assign(list(partitions))
        yield consumer


@asynccontextmanager
async def tail_reader(config: Config, partitions: list[TopicPartition], count: int) -> AsyncIterator[AIOKafkaConsumer]:
    """A `reader` that starts `count` offsets before the end of each partition."""
    async with reader(config, partitions) as consumer:
        firsts, ends = await consumer.beginning_offsets(partitions), await consumer.end_offsets(partitions)
        for partition in partitions:
            consumer.seek(partition, max(firsts[partition], ends[partition] - count))
        yield consumer


async def read_until(consumer: AIOKafkaConsumer, ends: dict[TopicPartition, int]) -> AsyncIterator[list[Record]]:
    """The records before each partition's end offset. Transaction markers use up offsets, so ask the position."""
    while waiting := [partition for partition, end in ends.items() if await consumer.position(partition) < end]:
        for partition, records in (await consumer.getmany(*waiting, timeout_ms=50)).items():
            yield [record for record in records if record.offset < ends[partition]]
