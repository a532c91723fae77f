"""`topics check`: whether the topics, as they are, suit the configuration."""

from collections.abc import Iterator
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from stream_miner.config import Config
from stream_miner.kafka.client.connections import connected
from stream_miner.kafka.client.topics import MAX_BATCH_BYTES, Topics, wanted_topics

_SAFE_COMPACTION_LAG_MS = 7 * 86_400_000
"""Kafka's default retention: a topic that keeps every fix so long is as safe as one that is not compacted."""


class Problem(NamedTuple):
    topic: str
    text: str
    fatal: bool = True
    """Whether it can lose the workers' own state or results. A worker then refuses to start."""


class FoundTopic(NamedTuple):
    partitions: int
    copies: int
    settings: dict[str, str]
    """Those that the broker reports. None at all, if this user may not read them."""


async def check_topics(config: Config) -> list[Problem]:
    found, brokers = await _describe(config, [*wanted_topics(config), Topics.of(config).placement])
    return problems_of(config, found, brokers)


def problems_of(config: Config, found: dict[str, FoundTopic], brokers: int) -> list[Problem]:
    wanted, topics = wanted_topics(config), Topics.of(config)
    problems = []
    if topics.placement in found:
        text = "has state of an earlier release; stop its workers, and run `stream-miner topics create` to upgrade it"
        problems.append(Problem(topics.checkpoints, text))
    for name, (_, settings) in wanted.items():
        if name not in found:
            problems.append(Problem(name, "does not exist; run `stream-miner topics create` with this configuration"))
        elif name in config.input_topics:
            problems += _input_problems(name, found[name])
        else:
            problems += _setting_problems(name, found[name], settings, brokers)
    if {topics.lanes, topics.checkpoints} <= found.keys():
        count = found[topics.lanes].partitions
        cure = "run `stream-miner topics create`"
        if found[topics.checkpoints].partitions <= count:
            problems.append(Problem(topics.checkpoints, f"must have more partitions than {topics.lanes}; {cure}"))
        if count < config.kafka.mining_partitions:
            problems.append(Problem(topics.lanes, f"has fewer partitions than `mining_partitions`; {cure}", False))
    return problems


def _input_problems(name: str, topic: FoundTopic) -> Iterator[Problem]:
    """Only warnings. An input is often another team's topic, and a worker that refused it would lose more."""
    if not topic.settings:
        text = "may be compacted, which drops unread fixes; grant this user DescribeConfigs to have that checked"
        yield Problem(name, text, fatal=False)
    elif "compact" in (policy := topic.settings.get("cleanup.policy", "")):
        lag_ms = int(topic.settings.get("min.compaction.lag.ms", 0))
        if lag_ms < _SAFE_COMPACTION_LAG_MS:
            text = (
                f"has cleanup.policy={policy}, so while workers are behind it drops all but the latest fix of each "
                f"key; set it to delete, or set min.compaction.lag.ms to at least {_SAFE_COMPACTION_LAG_MS}"
            )
            yield Problem(name, text, fatal=False)


def _setting_problems(name: str, topic: FoundTopic, wanted: dict[str, str], brokers: int) -> Iterator[Problem]:
    """A broker need not report every setting. Redpanda has no `min.insync.replicas`: it waits for a majority."""
    settings = topic.settings
    if not settings:
        yield Problem(name, "has settings that this user may not read; grant DescribeConfigs", fatal=False)
        return
    for key in ("cleanup.policy", "retention.ms", "retention.bytes"):
        if key in wanted and key not in settings:
            yield Problem(name, f"does not report {key}; make sure that it is {wanted[key]}", fatal=False)
        elif key in wanted and settings[key] != wanted[key]:
            yield Problem(name, f"has {key}={settings[key]}, which loses data; set it to {wanted[key]}")
    if (limit := int(settings.get("max.message.bytes", MAX_BATCH_BYTES))) < MAX_BATCH_BYTES:
        yield Problem(name, f"has max.message.bytes={limit}; set it to at least {MAX_BATCH_BYTES}")
    if topic.copies < min(brokers, 2):
        yield Problem(name, "has one copy, so losing a broker loses it; add replicas", fatal=False)
    elif topic.copies > 2 and int(settings.get("min.insync.replicas", 2)) < 2:
        yield Problem(name, "confirms writes that one broker has; set min.insync.replicas=2", fatal=False)


async def _describe(config: Config, names: list[str]) -> tuple[dict[str, FoundTopic], int]:
    async with connected(AIOKafkaAdminClient, config) as admin:
        brokers = len((await admin.describe_cluster())["brokers"])
        known = {topic["topic"]: topic["partitions"] for topic in await admin.describe_topics()}
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names if known.get(name)]
        responses = await admin.describe_configs(resources)
    found = {}
    for *_, name, entries in (resource for response in responses for resource in response.resources):
        copies = min(len(partition["replicas"]) for partition in known[name])
        settings = {key: value for key, value, *_ in entries if value is not None}
        found[name] = FoundTopic(len(known[name]), copies, settings)
    return found, brokers
