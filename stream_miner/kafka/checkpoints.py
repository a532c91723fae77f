"""What a miner's partition keeps in the compacted checkpoints topic.

The `head` is rewritten with every commit: how far the panes were read, the last closed slide, the reported
patterns, and the list of snapshots. A snapshot is the engine's state without its window, taken four times
a window. The newest one that is older than the window, and the panes after it, rebuild the rest.

Each is compressed and cut into chunks keyed `NAME/NUMBER`. A commit writes all of one's chunks or none.
"""

from collections.abc import Iterator
from compression import zstd
from typing import Any, NamedTuple

from aiokafka import TopicPartition
from xxhash import xxh3_64_intdigest

from stream_miner.config import Config
from stream_miner.engine import Engine
from stream_miner.errors import ServiceError
from stream_miner.kafka.clients import read_until, reader
from stream_miner.kafka.messages import MAX_VALUE_BYTES, Message
from stream_miner.kafka.packing import pack, unpack
from stream_miner.miners.interface import Json
from stream_miner.tracks.points import NEVER_MS

_SNAPSHOTS_A_WINDOW = 4
_COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}


class Position(NamedTuple):
    """The engine has taken the panes before `offset`, and closed the slides up to `end_ms`."""

    offset: int
    end_ms: int


class Checkpoint(NamedTuple):
    snapshot: Json
    snapshots: list[Position]
    until: Position
    memory: Json

    @property
    def since(self) -> Position:
        """That of `snapshot`, the oldest."""
        return self.snapshots[0]


class Checkpoints:
    def __init__(self, config: Config, partition: TopicPartition) -> None:
        self._config = config
        self._partition = partition
        self._snapshots: list[Position] = []
        self._chunks: dict[str, int] = {}
        self._stored: dict[str, int] = {}
        """Like `_chunks`, how many each name has; but as they were loaded."""
        self.last_head = 0
        """A hash of the head that was last read or written."""

    @property
    def oldest_offset(self) -> int:
        """A restart needs no pane before this one."""
        return self._snapshots[0].offset

    async def load(self) -> Checkpoint | None:
        values: dict[str, bytes | None] = {}
        async with reader(self._config, [self._partition]) as consumer:
            async for records in read_until(consumer, await consumer.end_offsets([self._partition])):
                values.update(((record.key or b"").decode(errors="replace"), record.value) for record in records)
        return self.open(values)

    def open(self, values: dict[str, bytes | None]) -> Checkpoint | None:
        """From the last value of each key."""
        chunks: dict[str, list[bytes]] = {}
        for name in {key.rpartition("/")[0] for key in values}:
            chunks[name] = []
            while chunk := values.get(f"{name}/{len(chunks[name])}"):
                chunks[name].append(chunk)
        self._stored = {name: len(parts) for name, parts in chunks.items() if parts}
        self.last_head = xxh3_64_intdigest(b"".join(chunks["head"])) if "head" in self._stored else 0
        if not self._stored:
            return None
        head = self._unpack(chunks, "head")
        snapshots = [Position(*position) for position in head["snapshots"]]
        return Checkpoint(
            self._unpack(chunks, _name(snapshots[0])), snapshots, Position(*head["position"]), head["memory"]
        )

    def resume(self, checkpoint: Checkpoint | None) -> None:
        """Go on from what `load` returned, and drop whatever was not committed."""
        self._snapshots, self._chunks = list(checkpoint.snapshots) if checkpoint else [], self._stored

    def snapshot(self, engine: Engine, offset: int) -> list[Message]:
        """Take one if it is time. Call this before every slide and pane."""
        window_ms = self._config.longest_window_ms
        if self._snapshots and engine.end_ms < self._snapshots[-1].end_ms + window_ms // _SNAPSHOTS_A_WINDOW:
            return []
        self._snapshots.append(Position(offset, engine.end_ms))
        return list(self._write(_name(self._snapshots[-1]), _compressed(engine.snapshot())))

    def head(self, engine: Engine, offset: int) -> Iterator[Message]:
        start_ms = max(engine.end_ms - self._config.longest_window_ms - self._config.window.slide_ms, NEVER_MS)
        while len(self._snapshots) > 1 and self._snapshots[1].end_ms <= start_ms:
            yield from self._trim(_name(self._snapshots.pop(0)), 0)
        head = {"position": (offset, engine.end_ms), "snapshots": self._snapshots, "memory": engine.memory()}
        data = _compressed(head)
        self.last_head = xxh3_64_intdigest(data)
        yield from self._write("head", data)

    def _unpack(self, chunks: dict[str, list[bytes]], name: str) -> Any:
        what = f"the checkpoint {name!r} in {self._partition.topic}"
        try:
            return unpack(zstd.decompress(b"".join(chunks.get(name, []))), what)
        except zstd.ZstdError:
            raise ServiceError(
                f"{what} is missing or damaged; the topic must be compacted, never deleted from"
            ) from None

    def _write(self, name: str, data: bytes) -> Iterator[Message]:
        starts = range(0, len(data), MAX_VALUE_BYTES)
        for number, start in enumerate(starts):
            yield Message(
                self._partition.topic,
                self._partition.partition,
                f"{name}/{number}".encode(),
                data[start : start + MAX_VALUE_BYTES],
            )
        yield from self._trim(name, len(starts))

    def _trim(self, name: str, count: int) -> Iterator[Message]:
        for number in range(count, self._chunks.pop(name, 0)):
            yield Message(self._partition.topic, self._partition.partition, f"{name}/{number}".encode(), None)
        if count:
            self._chunks[name] = count


def _compressed(value: Any) -> bytes:
    return zstd.compress(pack(value), options=_COMPRESSION)


def _name(snapshot: Position) -> str:
    return f"snapshot-{snapshot.offset}-{snapshot.end_ms}"
