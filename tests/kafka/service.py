"""One name's topics and workers on the real broker, driven as a user would."""

import asyncio
import os
import signal
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import replace

import orjson
import polars as pl
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from prometheus_client.parser import text_string_to_metric_families

from deploy.kafka.broker import free_port
from stream_miner.kafka.client.connections import connected, read_until, reader
from stream_miner.kafka.client.topics import Topics, all_partitions, create_topics, existing_topics, partition_counts
from stream_miner.model.texts import TextColumn
from stream_miner.plan import load_config
from tests.fleet import simulate_fleet
from tests.support import command, run

KAFKA = 'partitions = 3\nidle_timeout = "1s"\nsession_timeout = "6s"'


class Process(subprocess.Popen):
    """A command. If it is a worker, its probes are on `port`."""

    def __init__(self, command, **options):
        self.port = free_port()
        super().__init__(command, env={**os.environ, "STREAM_MINER_WORKER__PORT": str(self.port)}, **options)

    def get(self, path):
        """The status and the text, or no status while nothing listens."""
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=20) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    @contextmanager
    def paused(self):
        self.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.send_signal(signal.SIGCONT)

    def is_ready(self):
        return self.get("/readyz")[0] == 200

    def metric(self, name, **labels):
        """The values of the series that have these labels."""
        samples = (
            sample for family in text_string_to_metric_families(self.get("/metrics")[1]) for sample in family.samples
        )
        wanted = (name, f"stream_miner_{name}")
        return [sample.value for sample in samples if sample.name in wanted and labels.items() <= sample.labels.items()]


class Service:
    def __init__(self, name, address, tables, folder, kafka=KAFKA, *, with_topics=True):
        self.file, self.log, self.workers = folder / f"{name}.toml", folder / f"{name}.log", []
        self._head = f'name = "{name}"\n[kafka]\nbootstrap_servers = "{address}"\n{kafka}\n'
        self.configure(tables)
        self.topics = Topics.of(self.config)
        self.release = command()
        if with_topics:
            asyncio.run(create_topics(self.config))

    def configure(self, tables):
        self.file.write_text(self._head + tables)
        self.config = load_config(self.file)

    def run(self, *arguments):
        return run(*arguments, "--config", self.file)

    def start(self, *arguments):
        with self.log.open("ab") as log:
            self.workers.append(Process([*self.release, *map(str, arguments), "--config", self.file], stderr=log))
        return self.workers[-1]

    def administer(self, action):
        async def act():
            async with connected(AIOKafkaAdminClient, self.config) as admin:
                return await action(admin)

        return asyncio.run(act())

    def wait_for_topics(self, names):
        while not asyncio.run(existing_topics(self.config)).keys() >= set(names):
            time.sleep(0.05)

    def stop(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()

    def send(self, values, topic=None, compression=None, **options):
        async def send():
            async with connected(AIOKafkaProducer, self.config, compression_type=compression) as producer:
                for value in values:
                    await producer.send(topic or self.topics.points, value, b"k" if value is None else None, **options)

        asyncio.run(send())

    def records(self, topic, committed=True):
        async def read():
            partitions = all_partitions(await partition_counts(self.config, topic))
            async with reader(self.config, partitions, committed=committed) as consumer:
                ends = await consumer.end_offsets(partitions)
                return [record async for records in read_until(consumer, ends) for record in records]

        return asyncio.run(read())

    def values(self, topic):
        return [orjson.loads(record.value) for record in self.records(topic)]

    def events(self):
        return self.values(self.topics.patterns)

    def all_events(self, count):
        """Once there are so many."""
        return in_order(self.wait_for(lambda: len(events := self.events()) >= count and events))

    def current(self):
        """The standing patterns, as compaction would leave them."""
        values = {record.key.decode(): record.value for record in self.records(self.topics.current)}
        return {key: orjson.loads(value) for key, value in values.items() if value}

    def wait_for(self, condition, timeout_s=240):
        deadline_s = time.monotonic() + timeout_s
        while not (result := condition()):
            running = any(worker.poll() is None for worker in self.workers)
            if not running or time.monotonic() > deadline_s:
                pytest.fail(self.log.read_text() + str([worker.get("/readyz") for worker in self.workers]))
            time.sleep(0.3)
        return result


def in_order(events):
    """Kafka keeps the order within each miner and split only."""
    return sorted(events, key=lambda event: (event["properties"]["miner"], event["properties"]["split"] or ""))


def messages(fixes):
    return [
        orjson.dumps({"id": name, "time": time_ms, "lat": lat, "lon": lon}) for name, time_ms, lat, lon, *_ in fixes
    ]


def write_fleet(path, **options):
    points = simulate_fleet(**options)
    operators = TextColumn.of([f"operator {int(name.partition('-')[2] or 0) // 6 % 8}" for name in points.id])
    columns = {"id": points.id.tolist(), "time": points.time_ms, "lat": points.lat, "lon": points.lon}
    pl.DataFrame({**columns, "operator": operators.tolist()}).write_csv(path)
    return replace(points, attributes={"operator": operators})
