"""The Faust worker: two agents, each fed whole fetches of the partitions that Faust assigns to it."""

import asyncio
import gc
import logging
import signal
from collections.abc import AsyncIterable, Callable
from dataclasses import astuple, dataclass, field
from typing import Any, Protocol

import faust
import mode
from aiokafka import TopicPartition

from stream_miner.config import Config
from stream_miner.kafka.clients import connection_options
from stream_miner.kafka.decoding import Decoding
from stream_miner.kafka.fetches import Fetch, Transport, WholeFetches
from stream_miner.kafka.mining import Mining
from stream_miner.kafka.topics import Topics, partition_counts
from stream_miner.kafka.transactions import Owner

log = logging.getLogger("stream_miner.worker")


class Work(Protocol):
    async def restore(self) -> int: ...

    async def process(self, fetch: Fetch) -> None: ...


MakeWork = Callable[[Config, TopicPartition, Owner, dict[str, int]], Work]


@dataclass
class _Claim:
    """An assigned partition. Its owner and state are set up when its first fetch arrives."""

    owner: Owner
    work: Work | None = None
    offset: int = 0
    rewound: bool = False
    released: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class _App(faust.App):  # type: ignore[misc]
    connection_options: dict[str, Any]

    def _new_transport(self) -> Transport:
        return Transport(self.conf.broker_consumer, self, loop=self.loop)

    def _create_directories(self) -> None:
        """A worker keeps nothing on disk."""

    async def _producer_flush(self, logger: Any) -> None:
        """Faust's own producer is never started."""


class Worker:
    def __init__(self, config: Config, counts: dict[str, int]) -> None:
        self._config = config
        self._counts = counts
        self._claims: dict[TopicPartition, _Claim] = {}
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._app = app = _App(
            config.name,
            broker="kafka://",
            loop=asyncio.get_running_loop(),
            ConsumerScheduler=WholeFetches,
            agent_supervisor=mode.CrashingSupervisor,
            broker_session_timeout=config.kafka.session_timeout_ms / 1000,
            broker_rebalance_timeout=120.0,
            broker_request_timeout=330.0,
            stream_buffer_maxsize=2,
            stream_wait_empty=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        app.connection_options = connection_options(config)
        app.boot_strategy.enable_kafka_producer = False
        topics = Topics.of(config)
        for name, topic, make_work in (("decode", topics.points, Decoding), ("mine", topics.panes, Mining)):
            channel = app.topic(topic, key_serializer="raw", value_serializer="raw", acks=False, schema=_AsItIs())
            app.agent(channel, name=name)(self._agent(make_work))
        app.on_partitions_assigned.connect(self._assigned)
        app.on_partitions_revoked.connect(self._revoked)

    async def run(self) -> None:
        """Until `stop`, or until anything fails."""
        running = asyncio.ensure_future(self._serve())
        try:
            await asyncio.wait([self._ended, running], return_when=asyncio.FIRST_COMPLETED)
            if self._ended.done():
                self._ended.result()
            else:
                running.result()
        finally:
            await self._revoked(self._app, set())
            await self._app.stop()
            running.cancel()

    def stop(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)

    async def _serve(self) -> None:
        await self._app.start()
        await self._app.wait_until_stopped()

    def _agent(self, make_work: MakeWork) -> Any:
        async def agent(fetches: AsyncIterable[Fetch]) -> None:
            async for fetch in fetches:
                claim = self._claims.get(fetch.partition)
                if claim and not self._ended.done():
                    # Faust cancels agents as it stops, which must not cut a transaction short.
                    await asyncio.shield(self._handle(claim, fetch, make_work))

        return agent

    async def _handle(self, claim: _Claim, fetch: Fetch, make_work: MakeWork) -> None:
        async with claim.lock:
            try:
                if not claim.released:
                    await self._advance(claim, fetch, make_work)
            except Exception as error:
                claim.released = True
                if not self._ended.done():
                    self._ended.set_exception(error)

    async def _advance(self, claim: _Claim, fetch: Fetch, make_work: MakeWork) -> None:
        if claim.work is None:
            # 1. Fence the last owner, 2. read what it committed, 3. seek there.
            await claim.owner.start()
            claim.work = make_work(self._config, fetch.partition, claim.owner, self._counts)
            claim.offset = await claim.work.restore()
        if fetch.start == claim.offset:
            claim.rewound = False
            await claim.work.process(fetch)
            claim.offset = fetch.stop
        elif fetch.start > claim.offset or not claim.rewound:
            claim.rewound = True
            await self._app.consumer.rewind(fetch.partition, claim.offset)

    async def _assigned(self, app: Any, assigned: set[Any], **_: Any) -> None:
        self._counts.update(await partition_counts(self._config, Topics.of(self._config).points))
        partitions = sorted(TopicPartition(*partition) for partition in assigned)
        self._claims = {partition: _Claim(Owner(self._config, partition)) for partition in partitions}
        log.info("working on %s", ", ".join(f"{topic}/{number}" for topic, number in partitions) or "nothing yet")

    async def _revoked(self, app: Any, revoked: set[Any], **_: Any) -> None:
        """Every rebalance takes all partitions away. Wait for the work that is under way."""
        claims, self._claims = self._claims, {}
        for claim in claims.values():
            claim.released = True
        for claim in claims.values():
            async with claim.lock:
                await claim.owner.stop()


class _AsItIs(faust.Schema):  # type: ignore[misc]
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


async def run_worker(config: Config) -> None:
    """Until SIGINT or SIGTERM."""
    worker = Worker(config, await partition_counts(config, *astuple(Topics.of(config))))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, worker.stop)
    gc.freeze()  # the collector need never look through the imported modules again
    await worker.run()
