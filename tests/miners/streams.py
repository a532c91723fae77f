"""Seeded random streams of trips on a small street grid, dense in near-misses."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from stream_miner.config import load_config
from tests.support import PORTO, fix

_STEPS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])


def random_trips(seed, origin=PORTO, trips=16, block_m=150.0):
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
        start_s = 45 * trip + random.integers(10)
        fixes += [
            fix(f"car-{trip % 6}", start_s + 20 * step, east[step], north[step], f"trip-{trip}", origin)
            for step in range(len(along))
        ]
    return fixes


class Case(NamedTuple):
    """Short enough to read when Hypothesis prints it."""

    seed: int
    origin: tuple
    window: dict
    miner: dict

    @property
    def fixes(self):
        return random_trips(self.seed, self.origin)

    @property
    def config(self):
        return load_config({"window": self.window, "miners": {"m": self.miner}})


@st.composite
def route_cases(draw):
    """The window is shorter than the stream."""
    min_length_m = draw(st.sampled_from([0, 120, 300]))
    miner = {
        "kind": "route",
        "tolerance": draw(st.sampled_from(["25m", "40m", "90m"])),
        "match": draw(st.sampled_from(["path", "path", "points"])),
        "min_support": draw(st.sampled_from([1, 2, 3, *(["30%", "45%"] if min_length_m else [])])),
        "min_length": f"{min_length_m}m",
        "min_step": draw(st.sampled_from(["0m", "10m", "60m"])),
        **draw(st.sampled_from([{}, {}, {"merge": "0m"}, {"merge": "30m"}, {"merge": "300m"}])),
    }
    origin = draw(st.sampled_from([PORTO, (-17.0, 179.998), (89.998, 10.0)]))
    window = {"size": draw(st.sampled_from(["150s", "6min"])), "slide": "1min"}
    return Case(draw(st.integers(0, 10**6)), origin, window, miner)
