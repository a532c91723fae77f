"""The worker: a claim on each partition that Faust assigns, from its start to a clean stop."""

import asyncio
import gc
import logging
import signal
import time
from contextlib import suppress
from itertools import cycle, groupby
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from stream_miner.errors import InputError, ServiceError
from stream_miner.kafka.client.connections import connection_options, patiently
from stream_miner.kafka.client.offsets import Offsets, watching_offsets
from stream_miner.kafka.client.topic_check import check_topics
from stream_miner.kafka.client.topics import Topics, delete_before, partition_counts, wanted_topics
from stream_miner.kafka.probes import serving_probes
from stream_miner.kafka.runtime.application import Application
from stream_miner.kafka.runtime.fetches import Fetch
from stream_miner.kafka.stages.back_pressure import released_group
from stream_miner.kafka.stages.claim import Claim, Shared, Stage
from stream_miner.kafka.stages.decode import DecodeStage
from stream_miner.kafka.stages.metrics import Metrics
from stream_miner.kafka.stages.mine import MineStage
from stream_miner.kafka.stages.track import TrackStage
from stream_miner.model.panes import source_name
from stream_miner.plan import Plan

_LAG_EVERY_S = 2.0
_OUT_OF_TOUCH_S = 10.0
_COLLECT_EVERY_S = 10.0
_STOP_WITHIN_S = 20.0

log = logging.getLogger("stream_miner.worker")


class Worker:
    def __init__(self, config: Plan, counts: dict[str, int], offsets: Offsets, released: Offsets) -> None:
        topics, metrics = Topics.of(config), Metrics(config.window.slide_ms)
        self._shared = Shared(config, topics, counts, metrics, offsets, released, self._rewind, self._delete_before)
        self._claims: dict[TopicPartition, Claim] = {}
        self._stages: dict[TopicPartition, Stage] = {}
        self._is_assigned = False
        self._in_touch_s = self._rebalanced_s = time.monotonic()
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        agents = {"decode": list(config.input_topics), "track": [topics.panes], "mine": [topics.lanes]}
        self._app = Application(config, connection_options(config), agents, self._has_room, self._is_awake, self._offer)
        self._app.on_partitions_assigned.connect(self._assigned)
        self._app.on_partitions_revoked.connect(self._revoked)
        metrics.ready.set_function(lambda: self._unready() is None)

    async def run(self) -> None:
        """Until `stop`, or until anything fails."""
        shared = self._shared
        async with serving_probes(shared.config.worker, self._unhealthy, self._unready, shared.metrics.registry):
            tasks = list(map(asyncio.create_task, (self._serve(), self._watch_lag(), _collect_garbage())))
            for task in tasks:
                task.add_done_callback(self._end_on_failure)
            try:
                await self._ended
            finally:
                # With the broker gone, neither a commit nor the goodbye can finish. Leaving is as safe as a crash.
                await asyncio.wait([asyncio.create_task(self._leave())], timeout=_STOP_WITHIN_S)
                for task in tasks:
                    task.cancel()

    def stop(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)

    def _end_on_failure(self, task: asyncio.Task[None]) -> None:
        error = ServiceError(f"{task.get_coro()!r} was cancelled") if task.cancelled() else task.exception()
        if error and not self._ended.done():
            self._ended.set_exception(error)

    async def _serve(self) -> None:
        await self._app.start()
        await self._app.wait_until_stopped()
        raise ServiceError(f"Faust stopped: {self._app.crash_reason}")

    async def _leave(self) -> None:
        await self._revoked(self._app, set())
        await self._app.stop()

    async def _assigned(self, app: Any, assigned: set[Any], **_: Any) -> None:
        shared = self._shared
        await self._revoked(app, set())  # Faust skips it for a worker that the group dropped
        growing = [*shared.config.input_topics, shared.topics.lanes]
        shared.counts.update(await patiently(lambda: partition_counts(shared.config, *growing)))
        if self._ended.done():
            return
        partitions = sorted(filter(self._is_in_use, (TopicPartition(*partition) for partition in assigned)))
        for partition in self._stages.keys() - set(partitions):
            del self._stages[partition]
            shared.metrics.forget(partition)
        for partition in partitions:
            if partition not in self._stages:
                stage = {shared.topics.panes: TrackStage, shared.topics.lanes: MineStage}.get(partition.topic)
                self._stages[partition] = (stage or DecodeStage)(shared, partition)
        self._claims = {partition: Claim(shared, partition, self._stages[partition]) for partition in partitions}
        for claim in self._claims.values():
            claim.task.add_done_callback(self._end_on_failure)
        self._is_assigned = True
        log.info("working on %s", _listed(partitions) or "nothing yet")

    def _is_in_use(self, partition: TopicPartition) -> bool:
        """Panes go to one partition, however many their topic has."""
        return bool(partition.topic != self._shared.topics.panes or partition.partition == 0)

    async def _revoked(self, app: Any, revoked: set[Any], **_: Any) -> None:
        """Every rebalance takes all partitions away. Let the transactions that are under way finish."""
        claims = self._claims
        if self._is_assigned:
            self._is_assigned, self._rebalanced_s = False, time.monotonic()
        for claim in claims.values():
            claim.release()
        if claims:
            await asyncio.wait([claim.task for claim in claims.values()])

    def _has_room(self, partition: TopicPartition) -> bool:
        claim = self._claims.get(partition)
        return claim is not None and not claim.is_full

    def _is_awake(self, partition: TopicPartition) -> bool:
        claim = self._claims.get(partition)
        return claim is not None and not claim.is_asleep

    async def _offer(self, fetch: Fetch) -> None:
        if self._is_assigned and (claim := self._claims.get(fetch.partition)):
            await claim.offer(fetch)

    async def _rewind(self, partition: TopicPartition, offset: int) -> None:
        await self._app.consumer.rewind(partition, offset)

    async def _delete_before(self, partition: TopicPartition, offset: int) -> None:
        try:
            await delete_before(self._shared.config, {partition: offset})
        except (KafkaError, ServiceError) as error:
            log.warning("old records of %s were not deleted, which costs only disk: %s", source_name(*partition), error)

    async def _watch_lag(self) -> None:
        shared = self._shared
        while True:
            claims = self._claims
            with suppress(KafkaError):
                ends = await shared.offsets.ends(claims or [TopicPartition(shared.topics.panes, 0)])
                self._in_touch_s = time.monotonic()
                for partition, claim in claims.items() if claims is self._claims else ():
                    if claim.offset is not None:
                        shared.metrics.lag.labels(*partition).set(max(ends[partition] - claim.offset, 0))
            await asyncio.sleep(_LAG_EVERY_S)

    def _unhealthy(self) -> str | None:
        """Even an empty partition makes a step several times a second."""
        oldest_s = time.monotonic() - self._shared.config.worker.stall_timeout_ms / 1000
        if not self._is_assigned:
            return "stuck outside the consumer group" if self._rebalanced_s < oldest_s else None
        awake = {partition: claim for partition, claim in self._claims.items() if not claim.is_asleep}
        stalled = [source_name(*partition) for partition, claim in awake.items() if claim.progress_s < oldest_s]
        if stalled:
            return f"no progress on {', '.join(stalled)}"
        return next(filter(None, (claim.stage.problem() for claim in self._claims.values())), None)

    def _unready(self) -> str | None:
        if self._ended.done():
            return "stopping"
        if time.monotonic() > self._in_touch_s + _OUT_OF_TOUCH_S:
            return "Kafka does not answer"
        if not self._is_assigned:
            return "joining the consumer group"
        restoring = [source_name(*partition) for partition, claim in self._claims.items() if claim.offset is None]
        return f"restoring {', '.join(restoring)}" if restoring else self._unhealthy()


def _listed(partitions: list[TopicPartition]) -> str:
    """
    >>> _listed([TopicPartition("lanes", 0), TopicPartition("lanes", 2), TopicPartition("points", 1)])
    'lanes/0,2 and points/1'
    """
    by_topic = groupby(partitions, lambda partition: partition.topic)
    return " and ".join(f"{topic}/{','.join(str(one.partition) for one in own)}" for topic, own in by_topic)


async def _collect_garbage() -> None:
    """Python collects after so many objects, however large. The Kafka clients' cycles hold whole fetches."""
    for generation in cycle((1, 1, 1, 1, 1, 2)):  # the oldest has all the patterns, and is slow to look through
        await asyncio.sleep(_COLLECT_EVERY_S)
        gc.collect(generation)


async def run_worker(config: Plan) -> None:
    """Until SIGINT or SIGTERM."""
    for problem in await check_topics(config):
        if problem.fatal:
            raise InputError(f"the topic {problem.topic} {problem.text}")
        log.warning("the topic %s %s", problem.topic, problem.text)
    counts = await partition_counts(config, *wanted_topics(config))
    async with watching_offsets(config) as offsets, watching_offsets(config, released_group(config)) as released:
        worker = Worker(config, counts, offsets, released)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, worker.stop)
        gc.freeze()  # the collector need never look through the imported modules again
        await worker.run()
