"""Seeded random boats that meet, part, moor and fall silent, and the ways in which their fixes arrive."""

from collections import defaultdict

import numpy as np

from stream_miner.engine.core import Engine
from stream_miner.model.panes import Mark, Pane
from stream_miner.model.points import NO_POINTS
from stream_miner.model.window import slide_end_ms
from tests.support import PORTO, T0_MS, fix, points_of

SPOTS = np.array([(0, 0), (260, 0), (100, 600)])


def random_boats(seed, origin=PORTO):
    """Six boats for 25 minutes, each of which makes for one of three spots. Some name their trips."""
    random = np.random.default_rng(seed)
    fixes = []
    for boat in range(6):
        time_s, trip, noise_m = int(random.choice([0, random.integers(200)])), 0, random.choice([0, 10, 40])
        at = goal = SPOTS[random.integers(3)] + random.normal(0, 50, 2)
        own = {"type": ["tug", "tanker", "yacht"][boat % 3], "flag": "a"}
        while time_s < 1500:
            if random.random() < 0.1:
                goal = SPOTS[random.integers(3)] + random.normal(0, 50, 2)
            if random.random() < 0.06:
                own = own | {"flag": str(random.choice(["a", "b"])), "type": str(random.choice(["tug", "tanker"]))}
            trip += random.random() < 0.1
            east, north = at + random.normal(0, noise_m, 2) + 40_000 * (random.random() < 0.02)
            fixes.append(fix(f"boat-{boat}", time_s, east, north, f"trip-{trip}" * (boat > 3), origin, **own))
            step_s = int(random.choice([1, 10, 30, 47, 110, 170, 400], p=[0.05, 0.1, 0.4, 0.2, 0.1, 0.11, 0.04]))
            at = at + (goal - at) * min(step_s / 60, 1)
            time_s += step_s
    return fixes


def panes_of(fixes, slide_ms=60_000, batches_s=None):
    """A pane for each slide. An object in `batches_s` uploads what it has at multiples of so many seconds."""
    arrivals = defaultdict(list)
    for row in fixes:
        batch_ms = 1000 * (batches_s or {}).get(row[0], 0)
        sent_ms = T0_MS + slide_end_ms(row[1] - T0_MS, batch_ms) if batch_ms else row[1]
        arrivals[slide_end_ms(sent_ms, slide_ms)].append(row)
    panes = [Pane(mark=Mark("start", T0_MS))]
    for end_ms in range(T0_MS + slide_ms, max(arrivals) + 1, slide_ms):
        mark = Mark("end" if end_ms == max(arrivals) else "slide", end_ms)
        panes.append(Pane(points_of(arrivals[end_ms]) if end_ms in arrivals else NO_POINTS, mark=mark))
    return panes


def slides_of(panes, config):
    engine = Engine(config)
    return [slide for pane in panes for slide in engine.feed(pane)]


def events_of(panes, config):
    return [event for slide in slides_of(panes, config) for event in slide.events]


def last_states(events):
    """Each meeting as it was last reported, by id. No meeting may appear twice."""
    states = {}
    for event in events:
        properties = event["properties"]
        if properties["event"] != "slide":
            assert (event["id"] in states) == (properties["event"] != "appeared")
            states[event["id"]] = [properties[name] for name in ("members", "started", "last_seen", "closest_m")]
            states[event["id"]].append(event["geometry"])
    return states
