"""Every miner through every interface, as a new process, on simulated fleets that nothing was tuned on.

`python -m benchmarks.interfaces [start] [INPUT…]`. The settings are those that `simulate --settings` writes.
"""

import sys
from statistics import median

from benchmarks.city import MINUTE_MS, bench, city, closed_ms, cpu_s, publish
from benchmarks.common import DATA, Cost, cost_of, print_table, resident_mb, target
from stream_miner.config.notation import as_toml
from stream_miner.simulate.maps import read_roads
from stream_miner.simulate.miners import miners_for
from stream_miner.write.logs import write_log

INPUTS = {
    "small": lambda: city(200, 10, 90, seed=21),
    "large": lambda: city(2000, 10, 90, seed=22),
    "1 Hz": lambda: city(200, 1, 90, seed=23),
    "4 min": lambda: city(5000, 240, 90, seed=24),
    "Helsinki": lambda: city(100, 5, 90, seed=25, roads=read_roads(DATA / "layers" / "helsinki.osm.pbf")),
}
PYTHON = "import sys, stream_miner; sum(1 for _ in stream_miner.replay(*sys.argv[1:]))"


def start(stand):
    write_log(city(50, 10, 30, trip_ids=False).batches(), log := stand.folder / "small.csv")
    commands = {
        "--help": (["--help"], 0.3),
        "mine, 9,000 points": (["mine", log, "--out", log.with_suffix(".geojson")], 2),
    }
    rows = []
    for name, (words, goal_s) in commands.items():
        costs = [cost_of("-m", "stream_miner", *words) for _ in range(6)][1:]
        seconds = median(cost.seconds for cost in costs)
        target(f"Start-up, {name}", seconds, at_most=goal_s, unit=" s")
        rows.append([name, f"{seconds:.2f} s", f"{costs[0].peak_mb:.0f} MB"])
    print_table("Start-up", ["Command", "Time", "Peak memory"], rows)


def through_each(kafka, simulation, log):
    """The table's cells. `mine` exits with 1 if the whole log overloads the miner."""
    out, command = log.with_suffix(".ndjson"), ["-m", "stream_miner"]
    runs = [[*command, name, log, "--config", kafka.file, "--out", out] for name in ("mine", "replay")]
    costs = [cost_of(*runs[0], allowed=(0, 1)), cost_of(*runs[1]), cost_of("-c", PYTHON, log, kafka.file)]
    publish(kafka, simulation.batches())
    worker = kafka.start("worker")
    kafka.wait_for(lambda: closed_ms(worker) >= simulation.scenario.end_ms - MINUTE_MS, 1800)
    costs.append(Cost(0, cpu_s(worker), resident_mb(worker, peak=True), 0))
    return [f"{cost.cpu_s:.1f} s, {cost.peak_mb:.0f} MB" + ", overloaded" * cost.exit_code for cost in costs]


def main(parts):
    rows = []
    with bench() as stand:
        if "start" in parts or not parts:
            start(stand)
        for name in [name for name in INPUTS if name in parts or not parts]:
            simulation = INPUTS[name]()
            write_log(simulation.batches(), log := stand.folder / "log.csv")
            for miner, settings in miners_for(simulation.scenario).items():
                text = as_toml({"layers": {"places": {"path": "places.geojson"}}, "miners": {miner: settings}})
                with stand.service(simulation, text) as kafka:
                    costs = through_each(kafka, simulation, log)
                rows.append([name, f"{simulation.count:,}", settings["kind"], *costs])
    header = ["Input", "Points", "Miner", "`mine`", "`replay`", "Python `replay`", "Worker"]
    if rows:
        print_table("CPU time and peak memory, with start-up", header, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
