"""What the worker assumes of aiokafka's transactions, on the real broker."""

import asyncio

import pytest
from aiokafka import AIOKafkaClient, TopicPartition
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.coordination import FindCoordinatorRequest

from stream_miner.errors import ServiceError
from stream_miner.kafka.client.messages import Message
from stream_miner.kafka.client.offsets import watching_offsets
from stream_miner.kafka.client.transactions import Owner


def test_a_new_owner_fences_the_old_one_and_aborts_its_open_transaction(service):
    kafka = service()
    partition, topic = TopicPartition(kafka.topics.points, 0), kafka.topics.rejected

    async def scenario():
        old, new = Owner(kafka.config, partition), Owner(kafka.config, partition)
        await old.start()
        await old.commit([Message(topic, 0, None, b"first")], 1)
        await old._producer.begin_transaction()
        await old._producer.send_and_wait(topic, b"aborted")
        await new.start()
        await new.commit([Message(topic, 0, None, b"second")], 2)
        await old.stop()

        newer = Owner(kafka.config, partition)
        await newer.start()
        with pytest.raises(ServiceError, match="another worker has taken over"):
            await new.commit([Message(topic, 0, None, b"fenced")], 3)
        await new.stop()
        await newer.stop()
        async with watching_offsets(kafka.config) as offsets:
            return (await offsets.committed([partition]))[partition]

    assert asyncio.run(asyncio.wait_for(scenario(), 60)) == 2
    assert [record.value for record in kafka.records(topic)] == [b"first", b"second"]
    assert b"aborted" in [record.value for record in kafka.records(topic, committed=False)]


def test_a_commit_outlasts_a_connection_that_breaks_while_a_coordinator_is_looked_up(service, monkeypatch):
    kafka, send, broken = service(), AIOKafkaClient.send, set()

    async def break_each_once(client, node, request, **options):
        if isinstance(request, FindCoordinatorRequest) and request._coordinator_type not in broken:
            broken.add(request._coordinator_type)
            raise KafkaConnectionError
        return await send(client, node, request, **options)

    async def scenario():
        owner = Owner(kafka.config, TopicPartition(kafka.topics.points, 0))
        await owner.start()
        await owner.commit([Message(kafka.topics.rejected, 0, None, b"first")], 1)
        await owner.stop()

    monkeypatch.setattr(AIOKafkaClient, "send", break_each_once)
    asyncio.run(asyncio.wait_for(scenario(), 60))
    assert len(broken) == 2
    assert [record.value for record in kafka.records(kafka.topics.rejected)] == [b"first"]
