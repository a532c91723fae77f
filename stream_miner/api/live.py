"""The events that workers publish, one by one."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import cast

from stream_miner.config import ConfigSource, load_config
from stream_miner.errors import InputError
from stream_miner.kafka import subscribing
from stream_miner.outputs.events import Event


async def subscribe(
    config: ConfigSource = None, *, miner: str | None = None, from_beginning: bool = False, follow: bool = True
) -> AsyncGenerator[Event, None]:
    """The standing patterns and then each change, or with `from_beginning` every event that Kafka has.

    `miner` keeps one miner's events. Without `follow` it ends with what was published when it began.
    """
    loaded = load_config(config)
    if miner is not None and miner not in loaded.miners:
        raise InputError(f"there is no miner {miner!r}; the configured miners are {', '.join(loaded.miners)}")
    batches = subscribing.subscribe(loaded, from_beginning=from_beginning, follow=follow)
    async with aclosing(cast(AsyncGenerator[list[Event], None], batches)) as open_batches:
        async for batch in open_batches:
            for event in batch:
                if miner in (None, event["properties"]["miner"]):
                    yield event
