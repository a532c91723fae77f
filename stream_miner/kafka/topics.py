"""The topics of one `name`, and their creation."""

from dataclasses import dataclass

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from stream_miner.config import Config
from stream_miner.errors import InputError, ServiceError
from stream_miner.kafka.clients import connected
from stream_miner.tracks.clock import DAY_MS

_COMPACTED = {"cleanup.policy": "compact", "segment.bytes": str(16 << 20), "min.cleanable.dirty.ratio": "0.2"}


@dataclass(frozen=True)
class Topics:
    points: str
    panes: str
    checkpoints: str
    patterns: str
    current: str
    rejected: str

    @classmethod
    def of(cls, config: Config) -> "Topics":
        kinds = ("points", "panes", "checkpoints", "patterns", "patterns-current", "rejected")
        return cls(*(f"{config.name}.{kind}" for kind in kinds))


def _wanted(config: Config) -> dict[str, tuple[int, dict[str, str]]]:
    topics, partitions = Topics.of(config), config.kafka.partitions
    # A restart reads up to 1.25 windows of panes, and may come after days of downtime.
    retention_ms = 2 * config.longest_window_ms + 7 * DAY_MS
    return {
        topics.points: (partitions, {}),
        topics.panes: (1, {"cleanup.policy": "delete", "retention.ms": str(retention_ms), "retention.bytes": "-1"}),
        topics.checkpoints: (1, _COMPACTED),
        topics.patterns: (partitions, {"cleanup.policy": "delete"}),
        topics.current: (partitions, _COMPACTED),
        topics.rejected: (1, {"cleanup.policy": "delete"}),
    }


async def create_topics(config: Config) -> dict[str, bool]:
    """Create the topics that are missing. Says for each whether it was created."""
    async with connected(AIOKafkaAdminClient, config) as admin:
        copies = config.kafka.replication_factor or min(3, len((await admin.describe_cluster())["brokers"]))
        new = [
            NewTopic(name, count, copies, topic_configs=options) for name, (count, options) in _wanted(config).items()
        ]
        response = await admin.create_topics(new)
    created = {}
    for name, code, *detail in response.topic_errors:
        if code not in (0, TopicAlreadyExistsError.errno):
            raise ServiceError(f"Kafka refused to create {name}: {detail[0] if detail else for_code(code).__name__}")
        created[name] = code == 0
    return {name: created[name] for name in _wanted(config)}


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
