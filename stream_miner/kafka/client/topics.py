"""The topics of one `name`, and their creation."""

import asyncio
from dataclasses import dataclass

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic, RecordsToDelete
from aiokafka.errors import TopicAlreadyExistsError, for_code

from stream_miner.config import Config
from stream_miner.config.top_level import OWN_TOPICS
from stream_miner.errors import InputError, ServiceError
from stream_miner.kafka.client.connections import connected

MAX_BATCH_BYTES = 1_000_000
"""What a topic's `max.message.bytes` must allow."""
_ASK_AGAIN_S = 0.05
_SMALLEST_SEGMENT_BYTES = 50 << 20
"""Confluent Cloud refuses less. Kafka never compacts the newest segment, so a restore reads all of that."""
COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(_SMALLEST_SEGMENT_BYTES),
    "min.cleanable.dirty.ratio": "0.2",
}
KEPT = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1", "segment.bytes": str(64 << 20)}
"""The workers delete what no window needs, and Kafka frees it a segment at a time."""


@dataclass(frozen=True)
class Topics:
    points: str
    panes: str
    slides: str
    lanes: str
    checkpoints: str
    patterns: str
    current: str
    rejected: str
    placement: str
    """It exists only while the state is of format 2; see `upgrade`."""

    @classmethod
    def of(cls, config: Config) -> Topics:
        return cls(*(f"{config.name}.{kind}" for kind in ("points", *OWN_TOPICS)))

    def checkpoints_of(self, partition: TopicPartition) -> TopicPartition:
        """Where a stage keeps its state: the track stage in the first partition, and each of `lanes` in the next."""
        return TopicPartition(self.checkpoints, partition.partition + 1 if partition.topic == self.lanes else 0)


def wanted_topics(config: Config) -> dict[str, tuple[int, dict[str, str]]]:
    """The partition count and settings of each topic that the workers need."""
    topics, partitions = Topics.of(config), config.kafka.partitions
    return {
        **dict.fromkeys(config.input_topics, (partitions, {"cleanup.policy": "delete"})),
        topics.panes: (1, KEPT),
        topics.slides: (1, KEPT),
        topics.lanes: (config.kafka.mining_partitions, KEPT),
        topics.checkpoints: (config.kafka.mining_partitions + 1, COMPACTED),
        topics.patterns: (partitions, {"cleanup.policy": "delete"}),
        topics.current: (partitions, COMPACTED),
        topics.rejected: (1, {"cleanup.policy": "delete"}),
    }


def new_topics(config: Config, copies: int) -> list[NewTopic]:
    """With three copies, a write can wait for two and the topic still outlasts the loss of a broker."""
    durable = {"min.insync.replicas": "2"} if copies >= 3 else {}
    wanted = wanted_topics(config).items()
    return [NewTopic(name, count, copies, topic_configs=settings | durable) for name, (count, settings) in wanted]


async def create_topics(config: Config) -> dict[str, bool]:
    """Create the topics that are missing. Says for each whether it was created."""
    created = {}
    async with connected(AIOKafkaAdminClient, config) as admin:
        copies = config.kafka.replication_factor or min(3, len((await admin.describe_cluster())["brokers"]))
        known = set(await admin.list_topics())  # asking to create another's topic would need the right to
        response = await admin.create_topics([topic for topic in new_topics(config, copies) if topic.name not in known])
    for name, code, *detail in response.topic_errors:
        if code not in (0, TopicAlreadyExistsError.errno):
            raise ServiceError(f"Kafka refused to create {name}: {detail[0] if detail else for_code(code).__name__}")
        created[name] = code == 0
    await _until_known(config, dict.fromkeys(created, 1))
    return {name: created.get(name, False) for name in wanted_topics(config)}


async def add_mining_partitions(config: Config, at_least: int) -> bool:
    """Says whether there were fewer. The checkpoints come first, so that no partition is ever without one."""
    topics = Topics.of(config)
    counts = await partition_counts(config, topics.checkpoints, topics.lanes)
    lanes = max(at_least, counts[topics.lanes])
    wanted = {topics.checkpoints: lanes + 1, topics.lanes: lanes}
    too_small = [name for name, count in wanted.items() if counts[name] < count]
    async with connected(AIOKafkaAdminClient, config) as admin:
        for name in too_small:
            await admin.create_partitions({name: NewPartitions(wanted[name])})
    await _until_known(config, wanted)
    return counts[topics.lanes] < lanes


async def delete_before(config: Config, offsets: dict[TopicPartition, int]) -> None:
    async with connected(AIOKafkaAdminClient, config) as admin:
        await admin.delete_records({partition: RecordsToDelete(offset) for partition, offset in offsets.items()})


async def delete_topic(config: Config, name: str) -> None:
    async with connected(AIOKafkaAdminClient, config) as admin:
        ((_, code, *_),) = (await admin.delete_topics([name])).topic_error_codes
    if code:
        raise ServiceError(f"Kafka refused to delete {name}: {for_code(code).__name__}")
    while name in await existing_topics(config):
        await asyncio.sleep(_ASK_AGAIN_S)


async def _until_known(config: Config, wanted: dict[str, int]) -> None:
    """A broker hears of new topics and partitions a moment after they are made."""
    while True:
        known = await existing_topics(config)
        if all(known.get(name, 0) >= count for name, count in wanted.items()):
            return
        await asyncio.sleep(_ASK_AGAIN_S)


async def existing_topics(config: Config) -> dict[str, int]:
    """With their partition counts. Asking for all of them never makes the broker create one."""
    async with connected(AIOKafkaAdminClient, config) as admin:
        return {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics()}


async def partition_counts(config: Config, *names: str) -> dict[str, int]:
    """Of topics that must exist."""
    counts = await existing_topics(config)
    for name in names:
        if not counts.get(name):
            raise InputError(
                f"the topic {name} does not exist; run `stream-miner topics create` with this configuration"
            )
    return {name: counts[name] for name in names}


def all_partitions(counts: dict[str, int]) -> list[TopicPartition]:
    return [TopicPartition(name, number) for name, count in counts.items() for number in range(count)]
