"""What `topics create` asks for, what `topics check` finds, and what compaction leaves."""

import asyncio
import time

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.consumer.fetcher import PartitionRecords

from stream_miner.kafka.client.connections import connected
from stream_miner.kafka.client.topic_check import FoundTopic, problems_of
from stream_miner.kafka.client.topics import new_topics, wanted_topics
from stream_miner.plan import load_config
from tests.kafka.service import messages
from tests.support import drive


def alter(kafka, settings):
    resources = [ConfigResource(ConfigResourceType.TOPIC, name, own) for name, own in settings.items()]
    kafka.administer(lambda admin: admin.alter_configs(resources))


def test_no_segment_is_smaller_than_confluent_cloud_allows():
    sizes = [topic.topic_configs.get("segment.bytes") for topic in new_topics(load_config(), 3)]
    assert min(map(int, filter(None, sizes))) == 52_428_800


@pytest.mark.parametrize(("copies", "in_sync"), [(1, None), (2, None), (3, "2"), (5, "2")])
def test_with_three_copies_a_write_waits_for_two_and_check_is_content(copies, in_sync):
    config = load_config()
    new = new_topics(config, copies)
    assert {topic.topic_configs.get("min.insync.replicas") for topic in new} == {in_sync}
    defaults = {"min.insync.replicas": "1", "max.message.bytes": "1048588"}
    found = {topic.name: FoundTopic(topic.num_partitions, copies, defaults | topic.topic_configs) for topic in new}
    assert problems_of(config, found, copies) == []


def test_settings_that_a_broker_does_not_report_stop_nothing():
    config = load_config()
    found = {name: FoundTopic(count, 3, dict(own)) for name, (count, own) in wanted_topics(config).items()}
    assert problems_of(config, found, 3) == []
    del found["stream-miner.panes"].settings["retention.bytes"]
    assert problems_of(config, found, 3) == [
        ("stream-miner.panes", "does not report retention.bytes; make sure that it is -1", False)
    ]


def test_a_compacted_input_is_a_warning_unless_it_keeps_each_fix_for_a_week(service):
    kafka = service()

    def says(settings, expected):
        alter(kafka, {kafka.topics.points: settings})
        result = kafka.run("topics", "check")
        return result.returncode == 0 and f"{kafka.topics.points}: {expected}" in result.stdout

    assert says({"cleanup.policy": "compact,delete"}, "warning: it has cleanup.policy=compact,delete, so")
    assert says({"cleanup.policy": "compact", "min.compaction.lag.ms": "604800000"}, "ok")


def leave_empty_markers(kafka, values, monkeypatch):
    """In each topic, abort a transaction as a new owner does, and write on until the broker has emptied its marker."""
    eager = {"segment.ms": "50", "delete.retention.ms": "1", "min.cleanable.dirty.ratio": "0"}
    alter(kafka, {topic: {"cleanup.policy": "compact", **eager} for topic in values})

    async def send(producer):
        for topic, value in values.items():
            await producer.send_and_wait(topic, value, b"old/0", partition=0)

    async def abort():
        async with connected(AIOKafkaProducer, kafka.config, transactional_id=kafka.config.name) as old:
            await old.begin_transaction()
            await send(old)
            async with connected(AIOKafkaProducer, kafka.config, transactional_id=kafka.config.name):
                pass

    async def write():
        async with connected(AIOKafkaProducer, kafka.config) as producer:
            await send(producer)

    def has_empty_marker(topic):
        markers = []
        with monkeypatch.context() as patch:
            patch.setattr(PartitionRecords, "_contains_abort_marker", lambda _, batch: markers.append(list(batch)))
            kafka.records(topic)
        return [] in markers

    asyncio.run(abort())
    deadline_s = time.monotonic() + 40
    while not all(map(has_empty_marker, values)):
        assert time.monotonic() < deadline_s
        asyncio.run(write())


def test_every_consumer_passes_over_a_control_batch_that_compaction_has_emptied(service, monkeypatch):
    kafka = service()
    topics, points = kafka.topics, messages(drive("bus", 0, fixes=30))
    leave_empty_markers(kafka, {topics.points: points[0], topics.checkpoints: None, topics.current: None}, monkeypatch)
    result = kafka.run("subscribe", "--no-follow")
    assert (result.returncode, result.stderr) == (0, "")

    alter(kafka, {topics.points: {"cleanup.policy": "delete"}})
    kafka.send(points[1:], partition=0)
    kafka.start("worker")
    kafka.wait_for(kafka.events, 120)
