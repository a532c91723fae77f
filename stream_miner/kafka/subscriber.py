"""Reads the events that workers publish."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from typing import Any

import orjson

from stream_miner.config import Config
from stream_miner.errors import InputError
from stream_miner.kafka.client.connections import read_until, reader
from stream_miner.kafka.client.offsets import written_ends
from stream_miner.kafka.client.topics import Topics, all_partitions, partition_counts
from stream_miner.kafka.runtime.clients import Record
from stream_miner.miners.registry import best_first
from stream_miner.model.events import Event

EVENT_NAMES = ("appeared", "changed", "ended", "slide")


async def subscribe(
    config: Config,
    *,
    miner: str | None = None,
    events: str | Iterable[str] | None = None,
    from_beginning: bool = False,
    follow: bool = True,
) -> AsyncGenerator[list[Event]]:
    """Batches of events: the standing patterns and then each change, or else every event that Kafka has.

    `events` names the events to keep. With it the standing patterns count as `appeared`, whatever their last event was.
    """
    if miner is not None and miner not in config.miners:
        raise InputError(f"there is no miner {miner!r}; the configured miners are {', '.join(config.miners)}")
    names = None if events is None else _event_names(events)

    def wanted(batch: list[Event]) -> list[Event]:
        batch = [event for event in batch if miner in (None, event["properties"]["miner"])]
        return batch if names is None else [event for event in batch if event["properties"]["event"] in names]

    topics = Topics.of(config)
    counts = await partition_counts(config, topics.patterns, topics.current)
    partitions = all_partitions({topics.patterns: counts[topics.patterns]})
    async with reader(config, partitions) as consumer:
        ends = await consumer.end_offsets(partitions)
        shown: dict[str, int] = {}
        if not from_beginning:
            # The changes are read from before the standing patterns are, so none falls between the two.
            standing = await _standing(config, counts[topics.current])
            shown = {event["id"]: event["properties"]["seq"] for event in standing}
            yield wanted(standing if names is None else list(map(_as_appeared, standing)))
        async for records in _read(consumer, ends, from_beginning, follow):
            yield wanted(_events(records, shown))


async def rejections(config: Config, *, from_beginning: bool = False, follow: bool = True) -> AsyncIterator[list[Any]]:
    """Batches of what the workers rejected."""
    partitions = all_partitions(await partition_counts(config, Topics.of(config).rejected))
    async with reader(config, partitions) as consumer:
        async for records in _read(consumer, await consumer.end_offsets(partitions), from_beginning, follow):
            yield [orjson.loads(record.value) for record in records]


def _event_names(given: str | Iterable[str]) -> set[str]:
    """
    >>> sorted(_event_names("ended, appeared")), sorted(_event_names(["slide", "appeared,ended"]))
    (['appeared', 'ended'], ['appeared', 'ended', 'slide'])
    """
    text = given if isinstance(given, str) else ",".join(given)
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in EVENT_NAMES:
            raise InputError(f"there is no event {name!r}; the events are {', '.join(EVENT_NAMES)}")
    return set(names)


def _as_appeared(event: Event) -> Event:
    properties = {name: value for name, value in event["properties"].items() if name != "reason"}
    return {**event, "properties": properties | {"event": "appeared"}}


async def _read(consumer: Any, ends: dict[Any, int], from_beginning: bool, follow: bool) -> AsyncIterator[list[Record]]:
    if from_beginning:
        async for records in read_until(consumer, ends):
            yield records
    for partition, end in ends.items():
        consumer.seek(partition, end)
    while follow:
        for records in (await consumer.getmany(timeout_ms=1000)).values():
            yield records


def _events(records: list[Record], shown: dict[str, int]) -> list[Event]:
    events = (orjson.loads(record.value) for record in records)
    return [event for event in events if event["properties"]["seq"] > shown.get(event["id"], 0)]


async def _standing(config: Config, count: int) -> list[Event]:
    partitions = all_partitions({Topics.of(config).current: count})
    ends = await written_ends(config, partitions)
    values: dict[bytes, bytes | None] = {}
    async with reader(config, partitions) as consumer:
        async for records in read_until(consumer, ends):
            values.update((record.key, record.value) for record in records)
    events = [orjson.loads(value) for value in values.values() if value]
    return best_first(sorted(events, key=lambda event: event["id"]))
