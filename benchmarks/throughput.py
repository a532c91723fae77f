"""The worker's points for each CPU-second on a real broker, beside peers that only decode the same topic.

Its time includes its commits. In a backlog the decoding runs ahead of the mining, so the work up to the window is timed
over a whole log. A case with miners is timed once its window is full, from one mined slide to a later one, and is
charged at that first rate for the points that had been decoded before.
`python -m benchmarks.throughput [CASE…]`.
"""

import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.city import MINUTE_MS, bench, city, closed_ms, cpu_s, publish, tables
from benchmarks.common import print_table, resident_mb, target

PEERS_PYTHON = Path(__file__).parents[1] / ".peers" / "decoders" / "bin" / "python"
PEERS = {
    "quix": ("Quix Streams", PEERS_PYTHON, 1_000_000),
    "faust": ("A plain Faust agent", PEERS_PYTHON, 60_000),
    "aiokafka": ("Bare aiokafka", sys.executable, 2_000_000),
}
FROM_MINUTE = 62
ALL = ("route", "convoy", "sequence")
CASES = {
    # vehicles, seconds between fixes, miners, and the target as a multiple of a peer
    "window": (10_000, 5, ("nothing",), ("quix", 2)),
    "two": (10_000, 5, ("convoy", "sequence"), ("quix", 1)),
    "three": (2000, 15, ALL, ("faust", 5)),
    "three-trips": (2000, 15, ALL, None),
    "large-trips": (10_000, 15, ALL, None),
}


def peer_rate(peer, kafka, topic):
    _, python, count = PEERS[peer]
    command = [
        python,
        Path(__file__).with_name("decoders.py"),
        peer,
        kafka.config.kafka.bootstrap_servers,
        topic,
        str(count),
    ]
    runs = [
        subprocess.check_output(command, cwd=kafka.file.parent, timeout=300, stderr=subprocess.DEVNULL).split()
        for _ in range(3)
    ]
    return median(float(rate) for rate, _ in runs), max(float(peak_mb) for _, peak_mb in runs)


class Mark(NamedTuple):
    mined_ms: int
    decoded: float
    cpu_s: float


def mark_at(kafka, worker, wanted_ms):
    mined_ms = kafka.wait_for(lambda: (now_ms := closed_ms(worker)) >= wanted_ms and now_ms, 1800)
    return Mark(mined_ms, sum(worker.metric("points_total")), cpu_s(worker))


def window_rate(kafka, simulation):
    """Points for each CPU-second from the first slide to the last, and the peak memory."""
    scenario, worker = simulation.scenario, kafka.start("worker")
    first = mark_at(kafka, worker, scenario.start_ms + MINUTE_MS)
    last = mark_at(kafka, worker, scenario.end_ms - MINUTE_MS)
    return (last.decoded - first.decoded) / (last.cpu_s - first.cpu_s), resident_mb(worker, peak=True)


def mining_rate(kafka, simulation, decoding_rate):
    """The same while the window is full."""
    scenario, worker = simulation.scenario, kafka.start("worker")
    first = mark_at(kafka, worker, scenario.start_ms + FROM_MINUTE * MINUTE_MS)
    last = mark_at(kafka, worker, scenario.end_ms - MINUTE_MS)
    points = (last.mined_ms - first.mined_ms) / scenario.interval_ms * scenario.vehicles
    decoded_before = points - (last.decoded - first.decoded)
    return points / (last.cpu_s - first.cpu_s + decoded_before / decoding_rate), resident_mb(worker, peak=True)


def warm_up(stand):
    """A process that has compiled the kernels stays larger and slower than one that loads them."""
    simulation = city(200, 15, 20)
    with stand.service(simulation, tables(ALL)) as kafka:
        publish(kafka, simulation.batches())
        worker = kafka.start("worker")
        kafka.wait_for(lambda: closed_ms(worker) >= simulation.scenario.end_ms - MINUTE_MS, 1800)


def main(cases):
    rows, peers, topics = [], {}, {}
    with bench() as stand:
        warm_up(stand)
        for case in dict.fromkeys(["window", *(cases or CASES)]):
            vehicles, interval_s, miners, goal = CASES[case]
            trip_ids = case.endswith("trips")  # without them, only a stay of 15 minutes ends a trip
            minutes = 76 if "route" in miners else 100
            simulation, topic = (
                city(vehicles, interval_s, minutes, trip_ids=trip_ids),
                f"city-{vehicles}-{interval_s}-{trip_ids}",
            )
            with stand.service(simulation, tables(miners) + f'[sources.city]\ntopic = "{topic}"\n') as kafka:
                if topics.setdefault(topic, case) == case:
                    publish(kafka, simulation.batches(), topic)
                if case == "window":
                    peers = {peer: peer_rate(peer, kafka, topic) for peer in PEERS}
                    rate, peak_mb = window_rate(kafka, simulation)
                    decoding_rate = rate
                else:
                    rate, peak_mb = mining_rate(kafka, simulation, decoding_rate)
            work = " + ".join(miners).replace("nothing", "up to the window")
            title = f"{vehicles:,} vehicles every {interval_s} s, {work}" + ", with trip ids" * trip_ids
            rows.append((title, rate, peak_mb))
            if goal:
                target(f"Worker, {title}: against {PEERS[goal[0]][0]}", rate / peers[goal[0]][0], at_least=goal[1])
    rows += [(f"{PEERS[peer][0]}, decoding only", *figures) for peer, figures in peers.items()]
    table = [
        [title, f"{rate:,.0f}", *(f"{rate / theirs:.2f}×" for theirs, _ in peers.values()), f"{peak_mb:,.0f} MB"]
        for title, rate, peak_mb in rows
    ]
    print_table("Throughput", ["", "Points a CPU-second", *(f"Against {peer}" for peer in peers), "Peak memory"], table)


if __name__ == "__main__":
    main(sys.argv[1:])
