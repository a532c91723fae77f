"""`feed`: polls GTFS-realtime, and publishes each new fix as a JSON point."""

import asyncio
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import orjson
from aiokafka import AIOKafkaProducer

from stream_miner.config import Config
from stream_miner.errors import InputError, ServiceError
from stream_miner.kafka.client.connections import connected
from stream_miner.kafka.client.messages import MAX_REJECTED_BYTES, PLAIN_KEY, Message
from stream_miner.kafka.client.topics import Topics, partition_counts
from stream_miner.kafka.client.transactions import PUBLISHER_OPTIONS, Batches
from stream_miner.model.texts import text_keys
from stream_miner.read.messages.batch import Json
from stream_miner.read.messages.limits import NOT_A_POINT, Refusal
from stream_miner.read.messages.poller import Address, Poller, PollError, back_off_s, polling
from stream_miner.read.messages.protocols import unpacker
from stream_miner.read.names import Names

REMEMBERED_FIXES = 200_000
"""Twice as many as one answer may hold."""


@dataclass
class Counts:
    polls: int = 0
    failures: int = 0
    published: int = 0
    repeated: int = 0
    not_a_point: int = 0
    too_large: int = 0


class SeenFixes:
    """The vehicle and time of the latest fixes, in two generations of which the older is dropped whole.

    Keeping each vehicle's last time instead would let one fix dated 2099 silence it.

    >>> seen = SeenFixes(10)
    >>> [seen.is_new(vehicle, time_s) for vehicle, time_s in [("a", 5), ("a", 5), ("b", 5), ("a", 4)]]
    [True, False, True, True]
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._newer: set[int] = set()
        self._older: set[int] = set()

    def is_new(self, vehicle: str | None, time_s: int | None) -> bool:
        key = hash((vehicle, time_s))
        new = key not in self._newer and key not in self._older
        self._newer.add(key)  # a parked vehicle's fix is remembered for as long as the feed repeats it
        if len(self._newer) >= self._size:
            self._older, self._newer = self._newer, set()
        return new


def _topic_of(config: Config, source: str | None) -> str:
    """One that the workers read."""
    for topic, (name, _) in config.input_topics.items():
        if name == source if source else topic == Topics.of(config).points:
            return topic
    raise InputError(f"--source must name one of the [sources]: {', '.join(config.sources) or 'there are none'}")


class Feed:
    def __init__(self, config: Config, source: str | None, address: Address, say: Callable[[str], None]) -> None:
        self.counts = Counts()
        self.topic = _topic_of(config, source)
        self._config = config
        self._address = address
        self._say = say
        self._unpack = unpacker("gtfs-rt")
        self._seen = SeenFixes(REMEMBERED_FIXES)

    async def run(self, interval_s: float | None) -> None:
        """Until it is cancelled, or with no interval for one poll."""
        partitions = (await partition_counts(self._config, self.topic))[self.topic]
        async with (
            connected(AIOKafkaProducer, self._config, **PUBLISHER_OPTIONS) as producer,
            polling(self._address) as poller,
        ):
            batches, failures = Batches(producer), 0
            while True:
                started_s = time.monotonic()
                try:
                    points = await self._poll(poller)
                except PollError as error:
                    failures += 1
                    await asyncio.sleep(self._failed(error, failures, interval_s))
                    continue
                messages = list(self._messages(points, partitions))
                await batches.add(messages)
                await batches.flush()
                self.counts.published += len(messages)
                if interval_s is None:
                    return
                if failures or self.counts.polls == 1:
                    self._say(f"{self._address}: {len(messages):,} new fixes; polling every {interval_s:g} s")
                failures = 0
                await asyncio.sleep(started_s + interval_s - time.monotonic())

    def _failed(self, error: PollError, failures: int, interval_s: float | None) -> float:
        """How long to wait. A feed that has never worked is more likely misspelt than down."""
        self.counts.failures += 1
        if error.lasting and not self.counts.polls:
            raise InputError(f"{self._address}: {error}") from None
        if interval_s is None:
            raise ServiceError(f"{self._address}: {error}") from None
        wait_s = back_off_s(interval_s, failures, error)
        self._say(f"{self._address}: {error}; trying again in {wait_s:.0f} s")
        return wait_s

    async def _poll(self, poller: Poller) -> list[Json]:
        """The fixes that were not seen before."""
        body = await poller.fetch()
        items = NOT_A_POINT if body is None else self._unpack(body, None)
        if isinstance(items, Refusal) and items != NOT_A_POINT:
            poller.forget()
            raise PollError(f"the answer cannot be used: {items.detail}", lasting=True)
        entities = items if isinstance(items, list) else []
        points = [item for item in entities if isinstance(item, dict)]
        if entities and not points and not self.counts.polls:
            self._say(f"{self._address}: no entity has a position; is this the feed of vehicle positions?")
        new = [point for point in points if self._seen.is_new(point["id"], point["time"])]
        self.counts.polls += 1
        self.counts.not_a_point += len(entities) - len(points)
        self.counts.repeated += len(points) - len(new)
        return new

    def _messages(self, points: list[Json], partitions: int) -> Iterator[Message]:
        """A bad fix goes too, so that the worker rejects it where users look for rejections."""
        ids = [point["id"] or "" for point in points]
        for point, partition in zip(points, (text_keys(ids) % partitions).tolist(), strict=True):
            value = orjson.dumps(
                {name: value for name, value in point.items() if value is not None or name in Names._fields}
            )
            if len(value) > MAX_REJECTED_BYTES:
                self.counts.too_large += 1
            else:
                yield Message(self.topic, partition, PLAIN_KEY, value)
