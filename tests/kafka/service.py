"""One name's topics and workers on the real broker, driven as a user would."""

import asyncio
import subprocess
import time

import orjson
from aiokafka import AIOKafkaProducer

from stream_miner.config import load_config
from stream_miner.kafka.clients import connected, read_until, reader
from stream_miner.kafka.topics import Topics, all_partitions, create_topics, partition_counts
from tests.support import command, run

KAFKA = 'partitions = 3\nidle_timeout = "1s"\nsession_timeout = "6s"'


class Service:
    def __init__(self, name, address, tables, folder):
        self.file, self.log, self.workers = folder / f"{name}.toml", folder / f"{name}.log", []
        self._head = f'name = "{name}"\n[kafka]\nbootstrap_servers = "{address}"\n{KAFKA}\n'
        self.configure(tables)
        self.topics = Topics.of(self.config)
        asyncio.run(create_topics(self.config))

    def configure(self, tables):
        self.file.write_text(self._head + tables)
        self.config = load_config(self.file)

    def run(self, *arguments):
        return run(*arguments, "--config", self.file)

    def start(self, *arguments):
        with self.log.open("ab") as log:
            self.workers.append(subprocess.Popen(command(*arguments, "--config", self.file), stderr=log))
        return self.workers[-1]

    def stop(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()

    def send(self, values, topic=None, **options):
        async def send():
            async with connected(AIOKafkaProducer, self.config) as producer:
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

    def wait_for(self, condition, timeout_s=180):
        deadline_s = time.monotonic() + timeout_s
        while not (result := condition()):
            running = any(worker.poll() is None for worker in self.workers)
            assert running and time.monotonic() < deadline_s, self.log.read_text()
            time.sleep(0.3)
        return result
