"""A simulated city on a real broker, for the benchmarks of the worker."""

import asyncio
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psutil
from aiokafka import AIOKafkaProducer

from deploy.kafka.broker import Broker
from stream_miner.kafka.client.connections import connected
from stream_miner.kafka.client.transactions import PRODUCER_OPTIONS, Batches
from stream_miner.kafka.publisher import point_messages
from stream_miner.simulate import Scenario, Simulation
from stream_miner.write.formats import write_events
from tests.kafka.service import Service

MINUTE_MS = 60_000
MINERS = {
    "nothing": 'kind = "convoy"\nwhere = { absent = "x" }',
    "route": 'kind = "route"',
    "convoy": 'kind = "convoy"',
    "sequence": 'kind = "sequence"\nplaces = ["places"]',
}
"""Every setting is the default. The first sees no point, so the work stops at the window."""


def city(vehicles, interval_s, minutes, **more):
    options = {"vehicles": vehicles, "interval_ms": 1000 * interval_s, "duration_ms": minutes * MINUTE_MS}
    return Simulation(Scenario(**options, **more))


def tables(miners, window="1h", slide="1min", each=""):
    text = f'[window]\nsize = "{window}"\nslide = "{slide}"\n'
    text += '[layers.places]\npath = "places.geojson"\n' * ("sequence" in miners)
    return text + "".join(f"[miners.{name}]\n{MINERS[name]}\n{each}\n" for name in miners)


class Bench:
    def __init__(self, broker, folder):
        self.broker, self.folder = broker, folder

    @contextmanager
    def service(self, simulation, text):
        """A new `name`, with the default `[kafka]` settings."""
        write_events([place.feature() for place in simulation.places], self.folder / "places.geojson")
        kafka = Service(f"b{uuid.uuid4().hex[:8]}", self.broker.address, text, self.folder, kafka="")
        try:
            yield kafka
        finally:
            kafka.stop()


@contextmanager
def bench():
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        yield Bench(broker, Path(folder))


def publish(kafka, batches, topic=None):
    """As a live feed has them: one JSON point a message, with no key and no clock marks."""

    async def send():
        async with connected(AIOKafkaProducer, kafka.config, **PRODUCER_OPTIONS) as producer:
            sender = Batches(producer)
            for points in batches:
                messages = point_messages(points, topic or kafka.topics.points, kafka.config.kafka.partitions, None)
                await sender.add(messages)
                await sender.flush()

    asyncio.run(send())


def closed_ms(*workers):
    """The end of the last slide that every mining partition has closed."""
    delays_s = [delay_s for worker in workers for delay_s in worker.metric("event_clock_delay_seconds")]
    return round(time.time() - max(delays_s)) * 1000 if delays_s else 0


def cpu_s(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])
