"""The topics of one `name`, and their creation."""

from dataclasses import dataclass

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from stream_miner.config import Config
from stream_miner.config.settings import OWN_TOPICS
from stream_miner.errors import InputError, ServiceError
from stream_miner.kafka.clients import connected

_MAX_MINING = 8
_SMALLEST_SEGMENT_BYTES = 50 << 20
"""Confluent Cloud refuses less. Kafka never compacts the newest segment, so a restore reads all of that."""
COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(_SMALLEST_SEGMENT_BYTES),
    "min.cleanable.dirty.ratio": "0.2",
}
KEPT = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


@dataclass(frozen=True)
class Topics:
    points: str
    panes: str
    checkpoints: str
    placement: str
    patterns: str
    current: str
    rejected: str

    @classmethod
    def of(cls, config: Config) -> Topics:
        return cls(*(f"{config.name}.{kind}" for kind in ("points", *OWN_TOPICS)))


def wanted_topics(config: Config) -> dict[str, tuple[int, dict[str, str]]]:
    """The partition count and settings of each topic that the workers need."""
    topics, partitions = Topics.of(config), config.kafka.partitions
    # Every mining partition cleans every point, so there are no more than can have work.
    is_split = any(miner.split_by for miner in config.miners.values())
    mining = config.kafka.mining_partitions or min(max(len(config.miners), partitions * is_split), _MAX_MINING)
    return {
        **dict.fromkeys(config.input_topics, (partitions, {"cleanup.policy": "delete"})),
        # The workers delete the panes that no window needs, and Kafka frees them a segment at a time.
        topics.panes: (mining, {**KEPT, "segment.bytes": str(64 << 20)}),
        topics.checkpoints: (mining, COMPACTED),
        topics.placement: (1, KEPT),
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
    return {name: created.get(name, False) for name in wanted_topics(config)}


async def partition_counts(config: Config, *names: str) -> dict[str, int]:
    """Of topics that must exist. Asking for all of them never makes the broker create one."""
    async with connected(AIOKafkaAdminClient, config) as admin:
        counts = {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics()}
    for name in names:
        if not counts.get(name):
            raise InputError(
                f"the topic {name} does not exist; run `stream-miner topics create` with this configuration"
            )
    return {name: counts[name] for name in names}


def all_partitions(counts: dict[str, int]) -> list[TopicPartition]:
    return [TopicPartition(name, number) for name, count in counts.items() for number in range(count)]
