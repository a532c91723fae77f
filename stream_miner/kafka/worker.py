"""The worker: a claim on each partition that Faust assigns, from its start to a clean stop."""

import asyncio
import gc
import logging
import signal
import time
from contextlib import suppress
from itertools import cycle
from typing import Any

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from aiokafka.errors import KafkaError

from stream_miner.config import Config
from stream_miner.errors import InputError, ServiceError
from stream_miner.kafka.application import Application
from stream_miner.kafka.checking import check_topics
from stream_miner.kafka.claims import Claim, Shared, Work
from stream_miner.kafka.clients import connected, patiently
from stream_miner.kafka.decoding import Decoding
from stream_miner.kafka.fetches import Fetch
from stream_miner.kafka.metrics import Metrics
from stream_miner.kafka.mining import Mining
from stream_miner.kafka.offsets import Offsets, watching_offsets
from stream_miner.kafka.pacing import released_group
from stream_miner.kafka.placement import Placement
from stream_miner.kafka.probes import serving_probes
from stream_miner.kafka.topics import Topics, partition_counts, wanted_topics
from stream_miner.tracks.panes import source_name

_LAG_EVERY_S = 2.0
_OUT_OF_TOUCH_S = 10.0
_COLLECT_EVERY_S = 10.0
_STOP_WITHIN_S = 20.0

log = logging.getLogger("stream_miner.worker")


class Worker:
    def __init__(self, config: Config, counts: dict[str, int], offsets: Offsets, released: Offsets) -> None:
        topics, metrics = Topics.of(config), Metrics(config.window.slide_ms)
        placement = Placement(config, counts[topics.panes])
        self._shared = Shared(
            config, topics, counts, metrics, placement, offsets, released, self._rewind, self._delete_before
        )
        self._claims: dict[TopicPartition, Claim] = {}
        self._works: dict[TopicPartition, Work] = {}
        self._is_assigned = False
        self._in_touch_s = self._rebalanced_s = time.monotonic()
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._app = Application(config, self._has_room, self._offer)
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
        shared, partitions = self._shared, sorted(TopicPartition(*partition) for partition in assigned)
        await self._revoked(app, set())  # Faust skips it for a worker that the group dropped
        shared.counts.update(await patiently(lambda: partition_counts(shared.config, *shared.config.input_topics)))
        if self._ended.done():
            return
        for partition in self._works.keys() - set(partitions):
            del self._works[partition]
            shared.metrics.forget(partition)
        for partition in partitions:
            if partition not in self._works:
                self._works[partition] = (Mining if partition.topic == shared.topics.panes else Decoding)(
                    shared, partition
                )
        self._claims = {partition: Claim(shared, partition, self._works[partition]) for partition in partitions}
        for claim in self._claims.values():
            claim.task.add_done_callback(self._end_on_failure)
        self._is_assigned = True
        log.info("working on %s", ", ".join(source_name(*partition) for partition in partitions) or "nothing yet")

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

    async def _offer(self, fetch: Fetch) -> None:
        if self._is_assigned and (claim := self._claims.get(fetch.partition)):
            await claim.offer(fetch)

    async def _rewind(self, partition: TopicPartition, offset: int) -> None:
        await self._app.consumer.rewind(partition, offset)

    async def _delete_before(self, partition: TopicPartition, offset: int) -> None:
        try:
            async with connected(AIOKafkaAdminClient, self._shared.config) as admin:
                await admin.delete_records({partition: RecordsToDelete(offset)})
        except (KafkaError, ServiceError) as error:
            log.warning("old panes of %s were not deleted, which costs only disk: %s", source_name(*partition), error)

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
        stalled = [source_name(*partition) for partition, claim in self._claims.items() if claim.progress_s < oldest_s]
        if stalled:
            return f"no progress on {', '.join(stalled)}"
        return next(filter(None, (claim.work.problem() for claim in self._claims.values())), None)

    def _unready(self) -> str | None:
        if self._ended.done():
            return "stopping"
        if time.monotonic() > self._in_touch_s + _OUT_OF_TOUCH_S:
            return "Kafka does not answer"
        if not self._is_assigned:
            return "joining the consumer group"
        restoring = [source_name(*partition) for partition, claim in self._claims.items() if claim.offset is None]
        return f"restoring {', '.join(restoring)}" if restoring else self._unhealthy()


async def _collect_garbage() -> None:
    """Python collects after so many objects, however large. The Kafka clients' cycles hold whole fetches."""
    for generation in cycle((1, 1, 1, 1, 1, 2)):  # the oldest has all the patterns, and is slow to look through
        await asyncio.sleep(_COLLECT_EVERY_S)
        gc.collect(generation)


async def run_worker(config: Config) -> None:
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
