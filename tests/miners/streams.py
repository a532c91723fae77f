"""Seeded random streams of trips on a small street grid, dense in near-misses."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from stream_miner.plan import load_config
from tests.support import PORTO, fix

_STEPS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])


def random_trips(seed, origin=PORTO, trips=16, block_m=150.0, every_s=45):
    """Fixes with trip ids. Trips share a few walks, which loop and double back; some fixes are dwells."""
    random = np.random.default_rng(seed)
    walks = [np.cumsum(_STEPS[random.choice(4, 7, p=[0.5, 0.3, 0.15, 0.05])], axis=0) * block_m for _ in range(2)]
    noise_m, fixes = random.choice([0.0, 8.0, 20.0]), []
    for trip in range(trips):
        walk = walks[random.integers(len(walks))][:: -1 if random.random() < 0.2 else 1]
        pace = 1.0 if noise_m == 0 and trip % 2 else random.uniform(0.3, 1.1)
        along = np.cumsum(random.choice([0.02, pace], random.integers(1, 13), p=[0.1, 0.9])) + random.integers(-1, 2)
        east, north = (
            np.interp(along, range(len(walk)), axis) + random.normal(0, noise_m, len(along)) for axis in walk.T
        )
        start_s = every_s * trip + random.integers(10)
        fixes += [
            fix(f"car-{trip % (270 // every_s)}", start_s + 20 * step, east[step], north[step], f"trip-{trip}", origin)
            for step in range(len(along))
        ]
    return fixes


def random_herds(seed, origin=PORTO):
    """Eight cars for twelve minutes. Each follows one of three leaders, changes now and then, and takes breaks."""
    random = np.random.default_rng(seed)
    leaders = np.cumsum(random.normal(0, 150, (3, 14, 2)) * (random.random((3, 14, 1)) < 0.85), axis=1)
    fixes = []
    for car in range(8):
        time_s, leader, trip, mode = int(random.choice([0, random.integers(60)])), random.integers(3), 0, "bus"
        while time_s < 720:
            leader = random.integers(3) if random.random() < 0.08 else leader
            trip += random.random() < 0.04
            mode = random.choice(["bus", "bus", "tram", ""]) if random.random() < 0.1 else mode
            east, north = (np.interp(time_s / 60, range(14), axis) + random.normal(0, 50) for axis in leaders[leader].T)
            load = str(time_s // 150 + random.choice([0, 0, 0, 0, 3]))
            fixes.append(fix(f"car-{car}", time_s, east, north, f"trip-{trip}", origin, mode=str(mode), load=load))
            time_s += int(random.choice([30, 30, 30, 47, 130]))
    return fixes


class Case(NamedTuple):
    """Short enough to read when Hypothesis prints it."""

    seed: int
    origin: tuple
    window: dict
    miner: dict

    @property
    def fixes(self):
        return (random_trips if self.miner["kind"] == "route" else random_herds)(self.seed, self.origin)

    @property
    def config(self):
        return load_config({"timezone": "Asia/Kathmandu", "window": self.window, "miners": {"m": self.miner}})


@st.composite
def route_cases(draw):
    """The window is shorter than the stream."""
    min_length_m = draw(st.sampled_from([0, 120, 300]))
    miner = {
        "kind": "route",
        "tolerance": draw(st.sampled_from(["25m", "40m", "90m"])),
        "match": draw(st.sampled_from(["path", "path", "points"])),
        "min_support": draw(st.sampled_from([1, 2, 3, 4, *(["30%", "45%"] if min_length_m else [])])),
        "min_length": f"{min_length_m}m",
        "min_step": draw(st.sampled_from(["0m", "10m", "60m"])),
        **draw(st.sampled_from([{}, {}, {"merge": "0m"}, {"merge": "30m"}, {"merge": "300m"}])),
    }
    origin = draw(st.sampled_from([PORTO, (-17.0, 179.998), (89.998, 10.0)]))
    window = {"size": draw(st.sampled_from(["150s", "6min"])), "slide": draw(st.sampled_from(["1min", "30s"]))}
    return Case(draw(st.integers(0, 10**6)), origin, window, miner)


@st.composite
def group_cases(draw, kinds=("colocation", "flow", "swarm", "convoy", "convoy"), gaps=("0s", "0s", "1min", "3min")):
    kind = draw(st.sampled_from(kinds))
    miner = {
        "kind": kind,
        "space": draw(st.sampled_from(["grid:200m", "grid:500m", *["near:200m"] * 2 * (kind in ("swarm", "convoy"))])),
        "member": draw(st.sampled_from(["object", "trip"])),
        "features": draw(st.sampled_from([[], [], ["mode"], [{"name": "load", "edges": [1, 2, 4]}]])),
        "min_members": draw(st.sampled_from([1, 2, 2, 3, "30%"])),
        "min_tiles": draw(st.integers(1, 4)),
        "max_patterns": draw(st.sampled_from([10_000, 10_000, 1, 4])),
    }
    near = miner["space"].startswith("near")
    if near:
        miner |= {"chain": draw(st.booleans()), "min_speed": draw(st.sampled_from(["0km/h", "5km/h"]))}
    else:
        miner |= {"between_fixes": draw(st.booleans()), "min_places": draw(st.integers(1, 3))}
    if kind in ("swarm", "convoy"):
        miner["time"] = draw(st.sampled_from(["30s", "1min", "100s", *["daily:2min"] * (not near)]))
        miner["min_bins"] = draw(st.integers(1, 3))
        if kind == "convoy" and "daily" not in miner["time"]:
            miner["active_within"] = draw(st.sampled_from(["1s", "10min"]))
        if kind == "convoy":
            miner["max_gap"] = draw(st.sampled_from(gaps))
    window = {"size": draw(st.sampled_from(["210s", "7min"])), "slide": "1min"}
    return Case(draw(st.integers(0, 10**6)), draw(st.sampled_from([PORTO, (-17.0, 179.9995)])), window, miner)


@st.composite
def sequence_cases(draw):
    visit = draw(st.sampled_from(["stay", "trip_ends", "pass"]))
    miner = {
        "kind": "sequence",
        "places": draw(st.sampled_from(["grid:300m", "h3:9"])),
        "visit": visit,
        "member": draw(st.sampled_from(["object", "trip"])),
        "min_support": draw(st.sampled_from([1, 2, "30%"])),
        "max_gap": draw(st.sampled_from([0, 1])),
        "max_stops": 3,
        "max_patterns": draw(st.sampled_from([10_000, 5])),
        "query": draw(st.sampled_from(["[]+", "[duration < '1min'].[]"])),
        **({"min_stay": draw(st.sampled_from(["0s", "1min"])), "leave_after": "50s"} if visit == "stay" else {}),
    }
    return Case(draw(st.integers(0, 10**6)), PORTO, {"size": "210s", "slide": "1min"}, miner)
