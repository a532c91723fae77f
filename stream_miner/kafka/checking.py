"""`topics check`: whether the topics, as they are, suit the configuration."""

from collections.abc import Iterator
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from stream_miner.config import Config
from stream_miner.kafka.clients import connected
from stream_miner.kafka.topics import Topics, wanted_topics
from stream_miner.kafka.transactions import MAX_BATCH_BYTES


class Problem(NamedTuple):
    topic: str
    text: str
    fatal: bool = True
    """Whether it can lose state or results. A worker then refuses to start."""


class _Topic(NamedTuple):
    partitions: int
    copies: int
    settings: dict[str, str]


async def check_topics(config: Config) -> list[Problem]:
    wanted, topics = wanted_topics(config), Topics.of(config)
    found, brokers = await _describe(config, list(wanted))
    problems = []
    for name, (_, settings) in wanted.items():
        if name not in found:
            problems.append(Problem(name, "does not exist; run `stream-miner topics create` with this configuration"))
        elif name not in config.input_topics:
            problems += _setting_problems(name, found[name], settings, brokers)
    if {topics.panes, topics.checkpoints} <= found.keys():
        count, asked = found[topics.panes].partitions, wanted[topics.panes][0]
        if found[topics.checkpoints].partitions != count:
            problems.append(Problem(topics.checkpoints, f"must have {count} partitions, as {topics.panes} has"))
        if count < asked or config.kafka.mining_partitions not in (None, count):
            text = f"has {count} partitions where this configuration would make {asked}; only a new `name` changes that"
            problems.append(Problem(topics.panes, text, fatal=False))
    return problems


def _setting_problems(name: str, topic: _Topic, wanted: dict[str, str], brokers: int) -> Iterator[Problem]:
    if not topic.settings:
        yield Problem(name, "has settings that this user may not read; grant DescribeConfigs", fatal=False)
        return
    for key in ("cleanup.policy", "retention.ms", "retention.bytes"):
        if key in wanted and topic.settings[key] != wanted[key]:
            yield Problem(name, f"has {key}={topic.settings[key]}, which loses data; set it to {wanted[key]}")
    if (limit := int(topic.settings["max.message.bytes"])) < MAX_BATCH_BYTES:
        yield Problem(name, f"has max.message.bytes={limit}; set it to at least {MAX_BATCH_BYTES}")
    if topic.copies < min(brokers, 2):
        yield Problem(name, "has one copy, so losing a broker loses it; add replicas", fatal=False)
    elif topic.copies > 2 and int(topic.settings["min.insync.replicas"]) < 2:
        yield Problem(name, "confirms writes that one broker has; set min.insync.replicas=2", fatal=False)


async def _describe(config: Config, names: list[str]) -> tuple[dict[str, _Topic], int]:
    async with connected(AIOKafkaAdminClient, config) as admin:
        brokers = len((await admin.describe_cluster())["brokers"])
        known = {topic["topic"]: topic["partitions"] for topic in await admin.describe_topics()}
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names if known.get(name)]
        responses = await admin.describe_configs(resources)
    found = {}
    for *_, name, entries in (resource for response in responses for resource in response.resources):
        copies = min(len(partition["replicas"]) for partition in known[name])
        found[name] = _Topic(len(known[name]), copies, {key: value for key, value, *_ in entries})
    return found, brokers
