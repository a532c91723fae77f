"""Stores what a release's workers leave in Kafka when they are killed in the middle of a feed, and puts it back.

`python -m tests.kafka.stored VERSION [COMMAND…]` writes `tests/data/format-VERSION.json.zst`. The command runs that
release, and is by default this one. Never store a released version twice.
"""

import asyncio
import base64
import signal
import subprocess
import sys
import tempfile
import time
from compression import zstd
from pathlib import Path

import orjson
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import NewTopic

from deploy.kafka.broker import Broker
from stream_miner.kafka.client.connections import connected
from stream_miner.kafka.client.offsets import watching_offsets
from stream_miner.kafka.client.topics import all_partitions, delete_before, existing_topics, wanted_topics
from stream_miner.kafka.client.transactions import Owner
from tests.kafka.service import Service, write_fleet
from tests.support import ROOT, command, named

KAFKA = 'partitions = 1\nmining_partitions = 4\nidle_timeout = "1s"\nsession_timeout = "6s"'
TABLES = """
[window]
size = "10min"
[miners.busy]
kind = "route"
min_support = 3
[miners.strict]
kind = "route"
min_support = 3
[miners.together]
kind = "swarm"
space = "h3:7"
min_members = 2
min_tiles = 3
min_places = 1
split_by = "operator"
[miners.convoys]
kind = "convoy"
space = "near:600m"
min_tiles = 3
[miners.stays]
kind = "sequence"
places = "h3:7"
min_stay = "30s"
still_within = "any"
min_support = 2
where = { operator = ["operator 0", "operator 1", "operator 2", "operator 3", "operator 4"] }
"""


def path_of(version):
    return ROOT / "tests" / "data" / f"format-{version}.json.zst"


def put_back(version, address, folder):
    """A `Service` whose topics are as they were stored, and the events of that release's unbroken run."""
    stored = orjson.loads(zstd.decompress(path_of(version).read_bytes()))
    kafka = Service(f"format-{version}", address, stored["tables"], folder, KAFKA, with_topics=False)
    wanted = wanted_topics(kafka.config)
    new = [
        NewTopic(name, len(partitions), 1, topic_configs=wanted[name][1] if name in wanted else {})
        for name, partitions in stored["topics"].items()
    ]
    kafka.administer(lambda admin: admin.create_topics(new))
    kafka.wait_for_topics(stored["topics"])

    async def write():
        async with asyncio.TaskGroup() as group:
            for name, partitions in stored["topics"].items():
                for number, records in enumerate(partitions):
                    group.create_task(_write(kafka.config, TopicPartition(name, number), records))
        async with watching_offsets(kafka.config) as offsets:
            await offsets.commit({TopicPartition(kafka.topics.points, 0): stored["decoded"]})

    asyncio.run(write())
    return kafka, stored["events"]


async def _write(config, partition, records):
    """Checkpoints name offsets, so each record gets the one it had. A gap is a commit's marker, or an aborted run."""
    async with connected(AIOKafkaProducer, config, transactional_id=f"put-back/{partition}") as producer:

        async def transaction(rows, end):
            await producer.begin_transaction()
            for key, value in rows:
                await producer.send(partition.topic, _bytes(value), _bytes(key), partition.partition)
            await producer.flush()
            await end()
            return len(rows) + 1

        offset, run = 0, []
        for own_offset, key, value in records:
            if run and own_offset > offset + len(run):
                offset += await transaction(run, producer.commit_transaction)
                run = []
            if not run and own_offset > offset:
                assert own_offset - offset > 1
                offset += await transaction([(key, value)] * (own_offset - offset - 1), producer.abort_transaction)
            run.append((key, value))
        if run:
            await transaction(run, producer.commit_transaction)
    if records and records[0][0]:
        await delete_before(config, {partition: records[0][0] - 1})  # a snapshot may name the marker before it


def _is_compacted(topic):
    return topic.endswith((".checkpoints", ".patterns-current"))


def _bytes(text):
    return text and base64.b64decode(text)


def _text(value):
    return value and base64.b64encode(value).decode()


def _kill_in_the_middle(kafka, log):
    """One of the two workers is paused first, so that some partitions are several slides behind the others."""
    workers = [kafka.start("worker"), kafka.start("worker")]
    kafka.wait_for(lambda: all(worker.is_ready() and worker.metric("lag_records") for worker in workers))
    time.sleep(5)
    replay = kafka.start("replay", log, "--to-kafka", "--speed", 60)
    kafka.wait_for(lambda: sum(slide["miner"] == "convoys" for slide in named(kafka.events(), "slide")) >= 20)
    next(worker for worker in workers if not any(worker.metric("points_total"))).send_signal(signal.SIGSTOP)
    time.sleep(4.5)
    for worker in workers:
        worker.kill()
    assert replay.wait() == 0


def _records(kafka, topic, count):
    records = kafka.records(topic)
    if _is_compacted(topic):
        latest = {(record.partition, record.key): record for record in records}
        records = [record for record in latest.values() if record.value]
    own = [[record for record in records if record.partition == number] for number in range(count)]
    has_own_offsets = not topic.endswith((".patterns", ".rejected")) and not _is_compacted(topic)
    return [
        [(one.offset if has_own_offsets else at, _text(one.key), _text(one.value)) for at, one in enumerate(records)]
        for records in own
    ]


def store(version, release):
    async def abort_and_count(config):
        counts = {name: count for name, count in (await existing_topics(config)).items() if config.name in name}
        for partition in all_partitions(counts):
            async with Owner(config, partition):
                pass
        async with watching_offsets(config) as offsets:
            (decoded,) = (await offsets.committed([TopicPartition(f"{config.name}.points", 0)])).values()
        return counts, decoded

    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        log = Path(folder, "fleet.csv")
        write_fleet(log, trips=100, duration_ms=2_100_000)
        log.write_text(log.read_text() + "".join(log.read_text().splitlines(keepends=True)[1::50]))  # duplicates
        kafka = Service(f"format-{version}", broker.address, TABLES, Path(folder), KAFKA, with_topics=False)
        kafka.release = release
        subprocess.run([*release, "topics", "create", "--config", kafka.file], check=True)
        events = subprocess.check_output([*release, "replay", log, "--config", kafka.file]).splitlines()
        try:
            _kill_in_the_middle(kafka, log)
        finally:
            kafka.stop()
        counts, decoded = asyncio.run(abort_and_count(kafka.config))
        topics = {name: _records(kafka, name, count) for name, count in counts.items()}
    stored = {"tables": TABLES, "topics": topics, "decoded": decoded, "events": list(map(orjson.loads, events))}
    with path_of(version).open("xb") as file:
        file.write(zstd.compress(orjson.dumps(stored), 19))


if __name__ == "__main__":
    store(int(sys.argv[1]), sys.argv[2:] or command())
