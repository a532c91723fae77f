"""The ordinary errors of times and positions cut no trip."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_miner.advice.sampling import Sampling
from stream_miner.config.top_level import TripSettings
from stream_miner.model.points import FOREVER_MS
from stream_miner.track.trips import Tracks, cut_trips
from tests.support import fix, points_of

CRUISE_MPS = 250
AIRCRAFT = TripSettings(max_speed="1000km/h")


def flight(times_s, stamps_s, name="a", jump_m=0):
    """Any jump comes halfway."""
    north_m = jump_m * (times_s > times_s.mean())
    return [fix(name, *row) for row in zip(stamps_s, CRUISE_MPS * times_s, north_m, strict=True)]


def cleaned(fixes, settings):
    """The numbers of trips and of accepted fixes."""
    rows = cut_trips(Tracks(), points_of(fixes), settings, 0, FOREVER_MS).fixes.rows
    return len(set(rows["trip"].tolist())), len(rows)


@pytest.mark.parametrize("interval_s", [3, 5, 10])
@pytest.mark.parametrize("error_s", [-2, 2])
@pytest.mark.parametrize("wrong", [1, 10, 18, 19])
def test_one_wrong_timestamp_loses_nothing(interval_s, error_s, wrong):
    times_s = interval_s * np.arange(20)
    assert cleaned(flight(times_s, times_s + error_s * (np.arange(20) == wrong)), AIRCRAFT) == (1, 20)


@given(st.integers(0, 1000), st.sampled_from([0.5, 1.0, 2.0, 4.0]))
def test_a_flight_is_whole_though_every_timestamp_is_off(seed, interval_s):
    random = np.random.default_rng(seed)
    times_s = np.cumsum(random.uniform(0.5, 1.5, 200)) * interval_s
    for stamps_s in (np.floor(times_s), times_s + random.uniform(-2, 2, 200)):
        assert cleaned(flight(times_s, stamps_s), AIRCRAFT)[0] == 1


@pytest.mark.parametrize("interval_s", [0.1, 1])
def test_position_noise_at_a_high_rate_loses_nothing_and_needs_no_advice(interval_s):
    noise_m = np.random.default_rng(1).uniform(-35, 35, (1000, 2))
    fixes = [fix("a", interval_s * n, 25 * interval_s * n + east, north) for n, (east, north) in enumerate(noise_m)]
    assert cleaned(fixes, TripSettings()) == (1, 1000)
    assert Sampling.of(points_of(fixes)).obstacle(TripSettings()) is None


def test_a_real_jump_still_cuts():
    times_s = 4 * np.arange(20)
    assert cleaned(flight(times_s, times_s, jump_m=3000), AIRCRAFT) == (2, 20)


@pytest.mark.parametrize("interval_s", [1, 2.5, 5])
def test_the_suggested_speed_limit_keeps_flights_whole(interval_s):
    random, fixes = np.random.default_rng(1), []
    for name in "abcde":
        times_s = np.cumsum(random.uniform(0.5, 1.5, 300)) * interval_s
        fixes += flight(times_s, times_s + random.choice([0, -2, 2], 300, p=[0.6, 0.2, 0.2]), name)
    suggested_mps = Sampling.of(points_of(fixes)).better_max_speed_mps(TripSettings())
    assert CRUISE_MPS < suggested_mps < 2.5 * CRUISE_MPS
    assert cleaned(fixes, TripSettings(max_speed=f"{3.6 * suggested_mps:.0f}km/h"))[0] == 5
