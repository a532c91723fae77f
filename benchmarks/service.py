"""The worker as a service: `python -m benchmarks.service [memory] [recovery] [sharing] [latency]`."""

import asyncio
import sys
import time
from dataclasses import replace
from datetime import datetime

import numpy as np
import orjson
from aiokafka import AIOKafkaProducer

from benchmarks.city import MINUTE_MS, bench, city, closed_ms, cpu_s, publish, tables
from benchmarks.common import print_table, resident_mb, target
from stream_miner.kafka.client.connections import connected, tail_reader
from stream_miner.kafka.client.topics import all_partitions
from stream_miner.kafka.client.transactions import PRODUCER_OPTIONS, Batches
from stream_miner.kafka.publisher import point_messages
from stream_miner.model.points import Points
from stream_miner.model.texts import TextColumn

ALL = ("route", "convoy", "sequence")
SLIDES, PACE, TICK_MS = 100, 5, 500


def until(kafka, workers, end_ms):
    kafka.wait_for(lambda: closed_ms(*workers) >= end_ms, 1800)


def renamed(points, every_ms):
    """Each vehicle takes a new id every so often, at a moment of its own."""
    turns = (points.time_ms + points.id.keys % every_ms) // every_ms
    return replace(
        points, id=TextColumn.of([f"{name}/{turn}" for name, turn in zip(points.id, turns.tolist(), strict=True)])
    )


def memory(stand):
    """From noon, since the city is otherwise busier in some windows than in others."""
    minutes, windows, vehicles = 30, 20, 1000
    simulation, sizes_mb = city(vehicles, 15, minutes * windows + 2, start_ms=1_704_110_400_000), []
    with stand.service(simulation, tables(ALL, window=f"{minutes}min")) as kafka:
        worker = kafka.start("worker")
        for points in simulation.batches(vehicles * 4 * minutes // 3):
            publish(kafka, [renamed(points, 20 * MINUTE_MS)])
            until(kafka, [worker], int(points.time_ms[-1]) - 2 * MINUTE_MS)
            sizes_mb.append(resident_mb(worker))
    by_window = np.reshape(sizes_mb[: 3 * windows], (windows, 3)).mean(axis=1)
    shown = (1, 2, 5, 10, 15, 20)
    print_table(
        "Memory, with ids that change", ["Window", *shown], [["MB", *(f"{by_window[n - 1]:.0f}" for n in shown)]]
    )
    target(
        "Worker's memory, from window 2 to window 20", 100 * abs(by_window[-1] / by_window[1] - 1), at_most=10, unit="%"
    )


def recovery(stand):
    rows = []
    for minutes in (15, 60, 240):
        simulation = city(1000, 15, minutes * 5 // 4 + 1)  # just before a snapshot is dropped: the most to read
        with stand.service(simulation, tables(ALL, window=f"{minutes}min")) as kafka:
            publish(kafka, simulation.batches())
            worker = kafka.start("worker")
            until(kafka, [worker], simulation.scenario.end_ms - MINUTE_MS)
            worker.terminate()
            worker.wait()
            started_s, worker = time.monotonic(), kafka.start("worker")
            kafka.wait_for(worker.is_ready)
            ready_s, restore_s = time.monotonic() - started_s, max(worker.metric("restore_seconds"))
        rows.append([f"{minutes} min", f"{minutes * 4000:,}", f"{restore_s:.1f} s", f"{ready_s:.1f} s"])
    print_table("Recovery", ["Window", "Its points", "Restoring", "From launch to ready"], rows)


def sharing(stand):
    simulation = city(4000, 15, 40, operators=8)
    with stand.service(simulation, tables(["route"], window="20min", each='split_by = "operator"')) as kafka:
        workers = [kafka.start("worker"), kafka.start("worker")]
        kafka.wait_for(
            lambda: all(worker.is_ready() and 0 < len(worker.metric("lag_records")) < 16 for worker in workers)
        )
        before_s = np.array([cpu_s(worker) for worker in workers])
        publish(kafka, simulation.batches())
        until(kafka, workers, simulation.scenario.end_ms - MINUTE_MS)
        work = {
            "Points mined": np.array([sum(worker.metric("window_points")) for worker in workers]),
            "CPU time": np.array([cpu_s(worker) for worker in workers]) - before_s,
        }
    shares = {name: 100 * amounts / amounts.sum() for name, amounts in work.items()}
    print_table(
        "Eight equal splits",
        ["", "One worker", "The other"],
        [[name, *(f"{part:.0f}%" for part in parts)] for name, parts in shares.items()],
    )
    for name, parts in shares.items():
        target(f"The busier of two workers' share of eight splits: {name}", parts.max(), at_most=60, unit="%")


def latency(stand):
    """The feed runs at `PACE` times real time, which is harder, so that 100 slides take 200 s."""
    simulation = city(10_000, 5, 62 + SLIDES // 6 + 1, trip_ids=False)
    batches = simulation.batches(120_000)
    with stand.service(simulation, tables(("convoy", "sequence"), slide="10s")) as kafka:
        worker = kafka.start("worker")
        for _ in range(61):
            publish(kafka, [next(batches)])
        until(kafka, [worker], simulation.scenario.start_ms + 60 * MINUTE_MS + 20_000)
        delays_s = asyncio.run(_delays_s(kafka, Points.join(list(batches))))
    figures = np.percentile(delays_s, [50, 90, 99, 100])
    print_table(
        f"From closable to readable, {len(delays_s)} slides",
        ["Median", "90%", "99%", "Worst"],
        [[f"{s:.2f} s" for s in figures]],
    )
    target("From closable to readable, 99th percentile, as a share of the slide", 10 * figures[2], at_most=20, unit="%")


async def _delays_s(kafka, points):
    """A slide is closable from just before the points that close it are sent, and readable with its last event."""
    config, closable_s, readable_s = kafka.config, {}, {}
    partitions = all_partitions({kafka.topics.patterns: config.kafka.partitions})

    async def read(consumer):
        async for record in consumer:
            if record.key.endswith(b"/slide"):
                end = orjson.loads(record.value)["properties"]["window_end"]
                readable_s[round(1000 * datetime.fromisoformat(end).timestamp())] = time.monotonic()

    async with (
        connected(AIOKafkaProducer, config, **PRODUCER_OPTIONS) as producer,
        tail_reader(config, partitions, 0) as consumer,
    ):
        reading, sender, start_s, first_ms = (
            asyncio.create_task(read(consumer)),
            Batches(producer),
            time.monotonic(),
            int(points.time_ms[0]),
        )
        for now_ms in range(first_ms, int(points.time_ms[-1]), TICK_MS):
            await asyncio.sleep(start_s + (now_ms - first_ms) / 1000 / PACE - time.monotonic())
            if len(tick := points[slice(*np.searchsorted(points.time_ms, [now_ms, now_ms + TICK_MS]))]):
                closable_s.setdefault(
                    (int(tick.time_ms[-1]) - config.window.lateness_ms) // 10_000 * 10_000, time.monotonic()
                )
                await sender.add(point_messages(tick, kafka.topics.points, config.kafka.partitions, None))
                await sender.flush()
        await asyncio.sleep(5)
        reading.cancel()
    return [readable_s[end_ms] - closable_s[end_ms] for end_ms in sorted(closable_s)[1 : SLIDES + 1]]


def main(parts):
    with bench() as stand:
        for part in (memory, recovery, sharing, latency):
            if part.__name__ in parts or not parts:
                part(stand)


if __name__ == "__main__":
    main(sys.argv[1:])
