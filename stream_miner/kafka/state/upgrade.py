"""Rewrites the state of format 2 in place, for `topics create`. Nothing else knows that format's checkpoints.

In format 2 every partition of the panes topic had a copy of every pane. Each cleaned them all, mined the lanes that
the topic `NAME.placement` dealt to it, and had a checkpoint with both kinds of state. Some were ahead of others.

1. The panes of the partition with the oldest snapshot go through a tracker, which writes the slides that they close.
2. Each old partition becomes the partition of the lanes topic that has its number. It keeps its lanes and its
   snapshot, and its checkpoint points just after the job of the last slide that it published.
3. One transaction writes those checkpoints, the jobs, and the tracker's checkpoint.
4. The placement topic is deleted. No worker starts while it exists, and no old one starts without it.

If this is interrupted, it can be run again.
"""

import asyncio
import json
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator

import numpy as np
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from stream_miner.config import Config
from stream_miner.engine.jobs import Dispatcher, Job, choice_of
from stream_miner.errors import ServiceError
from stream_miner.kafka.client.connections import connected, read_until, reader
from stream_miner.kafka.client.messages import Message, rejected_points
from stream_miner.kafka.client.offsets import written_ends
from stream_miner.kafka.client.topics import (
    Topics,
    add_mining_partitions,
    all_partitions,
    delete_before,
    delete_topic,
    existing_topics,
)
from stream_miner.kafka.client.transactions import PUBLISHER_OPTIONS, Batches, Owner
from stream_miner.kafka.state.checkpoints import Checkpoint, Checkpoints, Position, refuse_lost_records
from stream_miner.kafka.state.codec import unpack
from stream_miner.kafka.state.records import decode_pane, job_messages, slide_messages, track_memory
from stream_miner.model.patterns import Json
from stream_miner.model.points import NEVER_MS
from stream_miner.model.slides import Slide
from stream_miner.model.texts import text_key
from stream_miner.track.selection import RUN
from stream_miner.track.tracker import Tracker, TrackRules

_MOST_DEALT = 256
"""The further splits of a miner were placed by their hash."""
_START = Position(0, NEVER_MS)
_NO_CHECKPOINT = Checkpoint({}, [_START], _START, {})


async def upgrade(config: Config) -> None:
    topics = Topics.of(config)
    counts = await existing_topics(config)
    old_partitions = all_partitions({topics.panes: counts[topics.panes]})
    await _until_no_worker_runs(config)
    for partition in [*old_partitions, *all_partitions({topic: counts[topic] for topic in config.input_topics})]:
        async with Owner(config, partition):  # which aborts what a killed worker left open
            pass
    await add_mining_partitions(config, len(old_partitions))
    stores = [Checkpoints(config, TopicPartition(topics.checkpoints, number)) for _, number in old_partitions]
    old = [await store.load() or _NO_CHECKPOINT for store in stores]
    if "rules" not in old[0].snapshot:  # or else an earlier attempt got past step 3
        await _Upgrade(config, old).run()
    await delete_before(config, await written_ends(config, old_partitions[1:]))
    await delete_topic(config, topics.placement)


async def _until_no_worker_runs(config: Config) -> None:
    """A killed worker stays in the group until its session times out."""
    deadline_s = time.monotonic() + config.kafka.session_timeout_ms / 1000 + 2
    async with connected(AIOKafkaAdminClient, config) as admin:
        while True:
            (response,) = await admin.describe_consumer_groups([config.name])
            if not response.to_object()["groups"][0]["members"]:
                return
            if time.monotonic() > deadline_s:
                raise ServiceError(f"the state of {config.name} needs an upgrade; stop all of its workers first")
            await asyncio.sleep(0.5)


class _Upgrade:
    def __init__(self, config: Config, old: list[Checkpoint]) -> None:
        self._config = config
        self._topics = Topics.of(config)
        self._old = old
        self._source = min(range(len(old)), key=lambda number: old[number].since.end_ms)
        """The partition whose panes are read."""
        self._tracker = _tracker(old[self._source].snapshot, TrackRules.of(config))
        self._jobs: defaultdict[int, list[Job]] = defaultdict(list)
        self._messages: list[Message] = []
        self._last_slide_ms = NEVER_MS

    async def run(self) -> None:
        config, topics = self._config, self._topics
        panes, slides = TopicPartition(topics.panes, 0), TopicPartition(topics.slides, 0)
        lanes = all_partitions({topics.lanes: (await existing_topics(config))[topics.lanes]})
        ends = await written_ends(config, [panes, slides, *lanes])
        await delete_before(config, {slides: ends[slides]})  # those of an earlier attempt
        await self._read_placement(len(lanes))
        async with connected(AIOKafkaProducer, config, **PUBLISHER_OPTIONS) as producer:
            sender = Batches(producer)
            async for slide in self._slides():
                self._dispatch(slide, ends[slides])
                await sender.add(slide_messages(topics.slides, slide))
                await sender.flush()
        position = Position(ends[panes], self._tracker.end_ms)
        memory = track_memory(self._tracker, self._dispatcher, self._last_slide_ms)
        await self._replace(panes, Checkpoint(self._tracker.snapshot(), [position], position, memory))
        for partition in lanes:
            await self._replace(partition, self._lanes_checkpoint(partition.partition, ends[partition]))
        async with Owner(config, panes) as owner:
            await owner.commit(self._messages, position.offset)

    async def _read_placement(self, partitions: int) -> None:
        """The order of first mentions dealt the lanes in turn."""
        placement = TopicPartition(self._topics.placement, 0)
        async with reader(self._config, [placement]) as consumer:
            batches = [records async for records in read_until(consumer, await consumer.end_offsets([placement]))]
        mentions = [unpack(record.value, placement.topic)["lanes"] for records in batches for record in records]
        homes: dict[str, dict[str, int]] = {}
        self._dealt: Counter[str] = Counter()
        for miner, split in (lane for lanes in mentions for lane in lanes):
            if not split:
                homes.setdefault(miner, {"": len(homes) % len(self._old)})
            elif split not in homes[miner] and self._dealt[miner] < _MOST_DEALT:
                homes[miner][split] = (homes[miner][""] + self._dealt[miner]) % len(self._old)
                self._dealt[miner] += 1
        for number, checkpoint in enumerate(self._old):
            for miner, memory in checkpoint.memory.items():
                homes[miner] = dict.fromkeys(memory["ledgers"], number) | homes.get(miner, {})
        carries = self._old[self._source].snapshot.get("miners", {})
        miners = {
            name: {"choice": choice_of(self._config, name), "newest_ms": carry["newest_ms"]}
            for name, carry in carries.items()
        }
        self._dispatcher = Dispatcher(self._config, partitions, {"homes": homes, "miners": miners})

    async def _slides(self) -> AsyncIterator[Slide]:
        partition = TopicPartition(self._topics.panes, self._source)
        checkpoint = self._old[self._source]
        for slide in self._tracker.slides():
            yield slide
        async with reader(self._config, [partition]) as consumer:
            refuse_lost_records(partition, (await consumer.beginning_offsets([partition]))[partition], checkpoint.since)
            consumer.seek(partition, checkpoint.since.offset)
            async for records in read_until(consumer, await written_ends(self._config, [partition])):
                for record in records:
                    self._tracker.take(decode_pane(record))
                    is_head = record.offset + 1 == checkpoint.until.offset
                    for slide in self._closed(checkpoint.until.end_ms if is_head else NEVER_MS):
                        yield slide
        for slide in self._closed(max(checkpoint.until.end_ms for checkpoint in self._old)):
            yield slide

    def _closed(self, published_ms: int) -> Iterator[Slide]:
        """The old clock did not wait for a silent feed, so it may have closed slides that today's would leave open."""
        tracker = self._tracker
        published_ms -= published_ms % tracker.rules.clock.slide_ms
        tracker.clock.closed_ms = max(tracker.clock.closed_ms, published_ms)
        yield from (slide for slide in tracker.slides() if not slide.is_repeat)
        tracker.end_ms = max(tracker.end_ms, published_ms)

    def _dispatch(self, slide: Slide, slide_offset: int) -> None:
        for name, miner in self._config.miners.items():
            if miner.split_by and self._dealt[name] == _MOST_DEALT:
                for split in slide.fixes.points.attribute(miner.split_by).compact().values:
                    self._dispatcher.settle(name, split, text_key(f"{name}/{split}") % len(self._old))
        jobs = self._dispatcher.jobs(slide)
        for partition, job in jobs.items():
            self._jobs[partition].append(job)
        self._messages += job_messages(self._topics.lanes, jobs, slide_offset)
        if slide.end_ms > self._old[0].until.end_ms:  # the first partition published the rejections
            self._messages += rejected_points(self._topics.rejected, slide.rejected, slide.reasons.tolist())
        self._last_slide_ms = slide.end_ms

    def _lanes_checkpoint(self, number: int, first_offset: int) -> Checkpoint | None:
        def after(end_ms: int) -> Position:
            return Position(first_offset + sum(job.end_ms <= end_ms for job in self._jobs[number]), end_ms)

        if number not in self._dispatcher.used_partitions:
            return None
        if number >= len(self._old):  # it has only new lanes, which start where the slowest old one is
            return Checkpoint({}, [after(NEVER_MS)], after(min(old.until.end_ms for old in self._old)), {})
        old = self._old[number]
        carries = {name: _carry(carry) for name, carry in old.snapshot.get("miners", {}).items()}
        memory = {name: _memory(memory) for name, memory in old.memory.items()}
        return Checkpoint(carries, [after(old.since.end_ms)], after(old.until.end_ms), memory)

    async def _replace(self, stage: TopicPartition, new: Checkpoint | None) -> None:
        """Add the messages that put a stage's checkpoint in the place of whatever its partition holds."""
        store = Checkpoints(self._config, self._topics.checkpoints_of(stage))
        store.resume(await store.load())
        self._messages += store.clear()
        if new:
            self._messages += store.snapshot_if_due(new.since, lambda: new.snapshot)
            self._messages += store.head(new.until, new.memory, NEVER_MS)


def _tracker(snapshot: Json, rules: TrackRules) -> Tracker:
    """What the old snapshot lacks is as in a new tracker."""
    fresh = Tracker(rules).snapshot()
    return Tracker.restored(fresh | snapshot | {"clock": fresh["clock"] | snapshot.get("clock", {})})


def _carry(old: Json) -> Json:
    """Each run was a trip of its own, and did not say whether the input names its trip."""
    runs = np.zeros(len(old["runs"]), RUN)
    for name in old["runs"].dtype.names:
        runs[name] = old["runs"][name]
    runs["trip_start_ms"] = runs["start_ms"]
    return {"runs": runs, "lanes": old["lanes"]}


def _memory(old: Json) -> Json:
    settings = {key.replace("speed_ms", "speed_mps"): value for key, value in json.loads(old["settings"]).items()}
    miners = old["miners"]
    if old["kind"] == "route":  # a route's key was always the hash of its coordinates
        miners = {split: [[*route, None] for route in routes] for split, routes in miners.items()}
    if old["kind"] in ("colocation", "flow", "swarm", "convoy"):
        miners = {split: {"floor": floor, "episodes": None} for split, floor in miners.items()}
    return {**old, "settings": json.dumps(settings), "flags": {}, "miners": miners}
