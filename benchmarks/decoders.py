"""Peers that only read a topic and decode its JSON: `python decoders.py PEER ADDRESS TOPIC COUNT`.

Prints the messages for each CPU-second after the first tenth, and the peak memory in MB. It imports nothing of
the product, since Quix Streams and plain Faust have an environment of their own.
"""

import asyncio
import os
import sys
import time
import uuid
from pathlib import Path

import orjson


class Meter:
    def __init__(self, count):
        self.count, self.seen, self.next = count, 0, count // 10
        self.start = None

    def add(self, number=1):
        self.seen += number
        if self.seen >= self.next:
            if self.start is None:
                self.start, self.next = (self.seen, time.process_time()), self.count
                return
            peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
            print(
                (self.seen - self.start[0]) / (time.process_time() - self.start[1]),
                int(peak.split()[1]) / 1000,
                flush=True,
            )
            os._exit(0)


def quix(address, topic, meter):
    from quixstreams import Application

    app = Application(address, consumer_group=uuid.uuid4().hex, auto_offset_reset="earliest", loglevel=None)
    app.dataframe(app.topic(topic, value_deserializer="json")).update(lambda _: meter.add())
    app.run()


def faust(address, topic, meter):
    import faust

    async def run():
        app = faust.App(uuid.uuid4().hex, broker=f"kafka://{address}", web_enabled=False, topic_disable_leader=True)

        @app.agent(app.topic(topic, value_serializer="json"))
        async def decode(points):
            async for _ in points:
                meter.add()

        app.finalize()
        await app.start()
        await app.wait_until_stopped()

    asyncio.run(run())


def aiokafka(address, topic, meter):
    from aiokafka import AIOKafkaConsumer

    async def run():
        consumer = AIOKafkaConsumer(
            topic, bootstrap_servers=address, group_id=uuid.uuid4().hex, auto_offset_reset="earliest"
        )
        await consumer.start()
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                meter.add(len([orjson.loads(record.value) for record in records]))

    asyncio.run(run())


if __name__ == "__main__":
    peer, address, topic, count = sys.argv[1:]
    {"quix": quix, "faust": faust, "aiokafka": aiokafka}[peer](address, topic, Meter(int(count)))
