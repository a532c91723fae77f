"""The Faust application, with the settings that leave offsets, transactions and state to the worker."""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Any

import faust
import mode
from aiokafka import TopicPartition

from stream_miner.config import Config
from stream_miner.kafka.runtime.fetches import Fetch, Transport, WholeFetches


class Application(faust.App):  # type: ignore[misc]
    """Each of its agents reads some topics, and passes each fetch to `offer`.

    A partition is fetched only while it `has_room`, and gets empty fetches only while it `is_awake`.
    """

    def __init__(
        self,
        config: Config,
        connection_options: dict[str, Any],
        agents: dict[str, list[str]],
        has_room: Callable[[TopicPartition], bool],
        is_awake: Callable[[TopicPartition], bool],
        offer: Callable[[Fetch], Awaitable[None]],
    ) -> None:
        super().__init__(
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
        self.connection_options = connection_options
        self.has_room = has_room
        self.is_awake = is_awake
        self.boot_strategy.enable_kafka_producer = False

        async def agent(fetches: AsyncIterable[Fetch]) -> None:
            async for fetch in fetches:
                await offer(fetch)

        for name, topics in agents.items():
            channel = self.topic(*topics, key_serializer="raw", value_serializer="raw", acks=False, schema=_AsItIs())
            self.agent(channel, name=name)(agent)

    def _new_transport(self) -> Transport:
        return Transport(self.conf.broker_consumer, self, loop=self.loop)

    def _create_directories(self) -> None:
        """A worker keeps nothing on disk."""

    async def _producer_flush(self, logger: Any) -> None:
        """Faust's own producer is never started."""


class _AsItIs(faust.Schema):  # type: ignore[misc]
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value
