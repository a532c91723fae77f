"""The events that workers publish, one by one."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing

from stream_miner.kafka import subscriber
from stream_miner.kafka.client.connections import own_errors
from stream_miner.model.events import Event
from stream_miner.settings import ConfigSource, read_settings


async def subscribe(
    config: ConfigSource = None,
    *,
    miner: str | None = None,
    events: str | Iterable[str] | None = None,
    from_beginning: bool = False,
    follow: bool = True,
) -> AsyncGenerator[Event]:
    """The standing patterns and then each change, or with `from_beginning` every event that Kafka has.

    `miner` keeps one miner's events. `events`, such as `["appeared", "ended"]`, keeps those it names, and the standing
    patterns then count as `appeared`. Without `follow` it ends with what was published when it began.
    """
    batches = subscriber.subscribe(
        read_settings(config), miner=miner, events=events, from_beginning=from_beginning, follow=follow
    )
    with own_errors():
        async with aclosing(batches):
            async for batch in batches:
                for event in batch:
                    yield event
