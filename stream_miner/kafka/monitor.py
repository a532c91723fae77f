"""What the live map shows beside the patterns: the points as they are decoded, the lag and the rejections."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from typing import Any

import orjson

from stream_miner.config import Config
from stream_miner.kafka.client.connections import read_until, tail_reader
from stream_miner.kafka.client.offsets import watching_offsets
from stream_miner.kafka.client.topics import Topics, all_partitions, partition_counts
from stream_miner.kafka.state.records import decode_pane
from stream_miner.model.points import Points

_RECENT_PANES = 200
_RECENT_REJECTIONS = 10_000
_STATUS_EVERY_S = 2.0


async def watch_points(config: Config) -> AsyncIterator[Points]:
    """Recent points and then new ones. They are valid, but not yet cleaned or in order."""
    partitions = all_partitions(await partition_counts(config, Topics.of(config).panes))
    async with tail_reader(config, partitions[:1], _RECENT_PANES) as consumer:
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                if len(points := Points.join([decode_pane(record).points for record in records])):
                    yield points


async def watch_status(config: Config) -> AsyncIterator[dict[str, Any]]:
    """`lag` is the messages not yet decoded. `rejected` counts the recent and the new rejections by reason."""
    topics = Topics.of(config)
    inputs = all_partitions(await partition_counts(config, *config.input_topics))
    rejected = all_partitions(await partition_counts(config, topics.rejected))
    counts: Counter[str] = Counter()
    async with tail_reader(config, rejected, _RECENT_REJECTIONS) as consumer, watching_offsets(config) as offsets:
        while True:
            async for records in read_until(consumer, await consumer.end_offsets(rejected)):
                for rejection in (orjson.loads(record.value) for record in records):
                    counts[rejection["reason"]] += rejection["count"]
            yield {"lag": sum((await offsets.unread(inputs)).values()), "rejected": dict(counts)}
            await asyncio.sleep(_STATUS_EVERY_S)
