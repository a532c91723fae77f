"""How still routes hold in a live window: `python -m benchmarks.steadiness [data] [slack]`.

A route's life runs from `appeared` to `ended`, or to the end of the log if it still stands.
"""

import sys
import tarfile
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median

import numpy as np

from benchmarks.common import DATA, PORTO, print_table, read, target
from stream_miner.config import load_config
from stream_miner.engine import replay_points
from stream_miner.tracks.points import Points


@dataclass
class Lives:
    minutes: list = field(default_factory=list)
    events: Counter = field(default_factory=Counter)
    standing: list = field(default_factory=list)

    @property
    def median_minutes(self):
        return median(self.minutes or [0])

    def row(self):
        counts = (self.events["appeared"], self.events["replaced"], self.events["redrawn"], median(self.standing))
        return [f"{self.median_minutes:.0f} min", *(f"{count:,.0f}" for count in counts)]


HEADER = ["Median life", "Routes that appear", "End as replaced", "Redrawings", "Median standing"]


def lives(points, size, **miner):
    config = load_config({"window": {"size": size}, "miners": {"routes": {"kind": "route", **miner}}})
    found, born_ms = Lives(), {}
    for slide in replay_points(points, config):
        for event in slide.events:
            properties = event["properties"]
            found.events.update([properties["event"], properties.get("reason")])
            if properties["event"] == "appeared":
                born_ms[event["id"]] = slide.end_ms
            elif properties["event"] == "ended":
                found.minutes.append((slide.end_ms - born_ms.pop(event["id"])) / 60_000)
        found.standing.append(len(born_ms))
    found.minutes += [(slide.end_ms - time_ms) / 60_000 for time_ms in born_ms.values()]
    return found
