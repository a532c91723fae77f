"""What one stage keeps in its partition of the compacted checkpoints topic.

A *snapshot* is state that is too large to write often: each object's latest fixes. One is taken four times a window.
The *head* is rewritten with every commit. It says how far the stage has read and which snapshots are kept, and holds
the stage's `memory`. A restart takes the oldest snapshot, and goes through the records since then without publishing.

Each is compressed and cut into chunks keyed `NAME/NUMBER`. A commit writes all of one's chunks or none.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from aiokafka import TopicPartition
from xxhash import xxh3_64_intdigest

from stream_miner.config import Config
from stream_miner.errors import ServiceError
from stream_miner.kafka.client.connections import read_until, reader
from stream_miner.kafka.client.messages import Message, chunks
from stream_miner.kafka.state.codec import compressed, decompressed
from stream_miner.model.patterns import Json

_SNAPSHOTS_A_WINDOW = 4


class Position(NamedTuple):
    """The stage has taken the records before `offset`, and is done with the slides up to `end_ms`."""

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


def refuse_lost_records(partition: TopicPartition, first_offset: int, since: Position) -> None:
    if first_offset > since.offset:
        raise ServiceError(
            f"{partition.topic} now starts at offset {first_offset}, but the window needs it from {since.offset}: "
            "records or checkpoints were lost to retention. Start again under a new `name`"
        )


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
        """A restart needs no record before this one."""
        return self._snapshots[0].offset

    async def load(self) -> Checkpoint | None:
        values: dict[str, bytes | None] = {}
        async with reader(self._config, [self._partition]) as consumer:
            async for records in read_until(consumer, await consumer.end_offsets([self._partition])):
                values.update(((record.key or b"").decode(errors="replace"), record.value) for record in records)
        found: dict[str, list[bytes]] = {}
        for name in {key.rpartition("/")[0] for key in values}:
            while chunk := values.get(f"{name}/{len(found.get(name, []))}"):
                found.setdefault(name, []).append(chunk)
        self._stored = {name: len(parts) for name, parts in found.items()}
        self.last_head = xxh3_64_intdigest(b"".join(found["head"])) if "head" in found else 0
        if not found:
            return None
        head = self._opened(found, "head")
        snapshots = [Position(*position) for position in head["snapshots"]]
        snapshot = self._opened(found, _name(snapshots[0]))
        return Checkpoint(snapshot, snapshots, Position(*head["position"]), head["memory"])

    def resume(self, checkpoint: Checkpoint | None) -> None:
        """Go on from what `load` returned, and drop whatever was not committed."""
        self._snapshots = list(checkpoint.snapshots) if checkpoint else []
        self._chunks = self._stored

    def snapshot_if_due(self, position: Position, state: Callable[[], Json]) -> list[Message]:
        """Call this before every step."""
        every_ms = self._config.longest_window_ms // _SNAPSHOTS_A_WINDOW
        if self._snapshots and position.end_ms < self._snapshots[-1].end_ms + every_ms:
            return []
        self._snapshots.append(position)
        return list(self._write(_name(position), compressed(state())))

    def clear(self) -> list[Message]:
        """Delete all that is stored. A snapshot is then due at once."""
        messages = [message for name in sorted(self._chunks) for message in self._trim(name, 0)]
        self._snapshots = []
        return messages

    def head(self, position: Position, memory: Json, needed_from_ms: int) -> Iterator[Message]:
        """A restart must go through the slides after `needed_from_ms`, so the last snapshot before them is kept."""
        while len(self._snapshots) > 1 and self._snapshots[1].end_ms <= needed_from_ms:
            yield from self._trim(_name(self._snapshots.pop(0)), 0)
        data = compressed({"position": position, "snapshots": self._snapshots, "memory": memory})
        self.last_head = xxh3_64_intdigest(data)
        yield from self._write("head", data)

    def _opened(self, found: dict[str, list[bytes]], name: str) -> Any:
        return decompressed(b"".join(found.get(name, [])), f"the checkpoint {name!r} in {self._partition.topic}")

    def _write(self, name: str, data: bytes) -> Iterator[Message]:
        parts = chunks(data)
        for number, part in enumerate(parts):
            yield Message(self._partition.topic, self._partition.partition, f"{name}/{number}".encode(), part)
        yield from self._trim(name, len(parts))

    def _trim(self, name: str, count: int) -> Iterator[Message]:
        for number in range(count, self._chunks.pop(name, 0)):
            yield Message(self._partition.topic, self._partition.partition, f"{name}/{number}".encode(), None)
        if count:
            self._chunks[name] = count


def _name(snapshot: Position) -> str:
    return f"snapshot-{snapshot.offset}-{snapshot.end_ms}"
