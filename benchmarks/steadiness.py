"""How still routes hold in a live window: `python -m benchmarks.steadiness [porto] [floor] [others]`.

A route's life runs from `appeared` to `ended`, or to the end of the log if it still stands.
"""

import sys
from collections import Counter
from dataclasses import dataclass, field
from statistics import median
from unittest.mock import patch

import numpy as np

from benchmarks.common import DATA, PORTO, print_table, read, target
from benchmarks.paper import TRUCKS
from stream_miner.engine.logs import replay_points
from stream_miner.model.points import Points
from stream_miner.plan import load_config
from stream_miner.simulate import Scenario, Simulation

TDRIVE = {"tolerance": "200m", "min_length": "1.2km", "min_support": "1%"}
"""As `inspect` suggests. With a fix every 4 min, the defaults find nothing."""


@dataclass
class Lives:
    minutes: list = field(default_factory=list)
    events: Counter = field(default_factory=Counter)
    standing: list = field(default_factory=list)
    unrepeated: int = 0
    """The routes that ended without ever gaining a trip."""

    @property
    def median_minutes(self):
        return median(self.minutes or [0])

    def row(self):
        counts = (self.events["appeared"], self.events["replaced"], self.events["redrawn"], median(self.standing))
        return [f"{self.median_minutes:.0f} min", *(f"{count:,.0f}" for count in counts)]


HEADER = ["Median life", "Routes that appear", "End as replaced", "Redrawings", "Median standing"]


def lives(points, size, **miner):
    config = load_config({"window": {"size": size}, "miners": {"routes": {"kind": "route", **miner}}})
    found, born_ms, lowest = Lives(), {}, {}
    for slide in replay_points(points, config):
        for event in slide.events:
            properties = event["properties"]
            found.events.update([properties["event"], properties.get("reason")])
            if properties["event"] == "appeared":
                born_ms[event["id"]], lowest[event["id"]] = slide.end_ms, properties["support"]
            elif properties["event"] == "changed" and event["id"] in lowest:
                if properties["support"] > lowest[event["id"]] and properties.get("reason") != "redrawn":
                    del lowest[event["id"]]
                else:
                    lowest[event["id"]] = properties["support"]
            elif properties["event"] == "ended":
                found.minutes.append((slide.end_ms - born_ms.pop(event["id"])) / 60_000)
                found.unrepeated += bool(lowest.pop(event["id"], 0)) and properties["reason"] == "below_threshold"
        found.standing.append(len(born_ms))
    found.minutes += [(slide.end_ms - time_ms) / 60_000 for time_ms in born_ms.values()]
    return found


def porto():
    points, rows = read(PORTO), []
    for size, miner in (("2h", {"tolerance": "60m"}), ("1h", {})):
        found = {slack: lives(points, size, **miner, slack=slack) for slack in ("0%", "25%", "33%", "40%")}
        rows += [[size, miner.get("tolerance", "50m"), slack, *one.row()] for slack, one in found.items()]
        default, strict = lives(points, size, **miner), found["0%"]
        wanted = 45 if miner else 20
        target(f"Routes' median life on Porto, {size}", default.median_minutes, at_least=wanted, unit=" min")
        if miner:
            fewer = strict.events["appeared"] / default.events["appeared"]
            target(f"Routes that appear on Porto, {size}: times fewer than with no slack", fewer, at_least=10)
    print_table("Porto, by slack", ["Window", "Tolerance", "Slack", *HEADER], rows)


def floor():
    points, rows = read(PORTO), []
    for trips in (2, 3, 4, 5, 6, 8):
        with patch("stream_miner.miners.routes.miner.FEWEST_TRIPS", trips):
            found = lives(points, "1h")
        rows.append([trips, *found.row(), found.unrepeated, f"{np.mean(np.equal(found.standing, 0)):.0%}"])
    print_table(
        "Porto with all defaults, by the fewest trips", ["Trips", *HEADER, "Gain no trip", "Slides with no route"], rows
    )


def others():
    city = Simulation(Scenario(vehicles=500, duration_ms=6 * 3_600_000, interval_ms=15_000, seed=7))
    logs = {
        "Trucks": (read(DATA / "trucks" / "trucks_276_lonlat.tar.gz", input=TRUCKS), {}),
        "T-Drive": (read(next((DATA / "tdrive").glob("*.tar.gz"))), TDRIVE),
        "A simulated city": (Points.join(list(city.batches())), {}),
    }
    rows = [
        [name, slack, *lives(points, "2h", **miner, slack=slack).row()]
        for name, (points, miner) in logs.items()
        for slack in ("0%", "40%")
    ]
    print_table("Other data, in a 2h window", ["Data", "Slack", *HEADER], rows)


def main(parts):
    for part in (porto, floor, others):
        if part.__name__ in parts or not parts:
            part()


if __name__ == "__main__":
    main(sys.argv[1:])
