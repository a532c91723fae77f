from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import shapely

from benchmarks.recovery import metres, scores, xy
from stream_miner.engine.logs import mine_points, replay_log, replay_points
from stream_miner.errors import InputError
from stream_miner.model.events import apply_event
from stream_miner.model.points import Points
from stream_miner.plan import load_config
from stream_miner.simulate import Scenario, Simulation, simulate
from stream_miner.simulate.demo import demo_scene

SMALL = Scenario(vehicles=40, duration_ms=1_800_000, city_km=4)


@pytest.fixture(scope="module")
def fleet():
    return simulate(SMALL)


def columns(points):
    return points.id.tolist(), points.trip.tolist(), points.time_ms.tolist(), points.lat.tolist(), points.lon.tolist()


def places_of(fleet):
    """A row for each round, and a column for each vehicle."""
    places = metres(np.column_stack((fleet.points.lon, fleet.points.lat)), fleet.roads)
    return places.reshape(-1, len(set(fleet.points.id)))


def test_every_vehicle_reports_throughout_at_its_own_moments(fleet):
    times_ms = fleet.points.time_ms
    assert set(Counter(fleet.points.id).values()) == {180}
    assert (np.diff(times_ms) >= 0).all() and SMALL.start_ms <= times_ms[0] and times_ms[-1] < SMALL.end_ms
    assert len(set((times_ms % SMALL.interval_ms).tolist())) > 5


def test_a_run_depends_on_its_seed_and_not_on_its_batches(fleet):
    simulation = Simulation(SMALL)
    batches = list(simulation.batches(777))
    assert max(map(len, batches)) == 777
    assert columns(Points.join(batches)) == columns(fleet.points)
    assert list(simulation.truth().features()) == list(fleet.truth.features())
    assert columns(simulate(replace(SMALL, seed=2)).points) != columns(fleet.points)


def test_a_simulation_replays_as_a_log():
    scenario = replace(SMALL, duration_ms=604_000, interval_ms=7500)
    simulation, points = Simulation(scenario), simulate(scenario).points
    assert (simulation.count, simulation.first_ms, simulation.last_ms) == (len(points), *points.time_ms[[0, -1]])
    config = load_config()
    events = [slide.events for slide in replay_log(simulation, config)]
    assert events == [slide.events for slide in replay_points(points, config)]


def test_vehicles_keep_to_the_roads_and_the_noise_is_as_asked(fleet):
    exact, roads = simulate(replace(SMALL, noise_m=0)), fleet.roads
    nodes = xy(metres(np.column_stack((roads.lon, roads.lat)), roads))
    tree = shapely.STRtree(shapely.linestrings(np.stack((nodes[roads.source], nodes[roads.target]), axis=1)))
    assert tree.query_nearest(shapely.points(xy(places_of(exact).ravel())), return_distance=True)[1].max() < 0.2
    assert np.abs(np.diff(places_of(exact), axis=0)).max() / 10 < 85 / 3.6
    error = places_of(fleet) - places_of(exact)
    assert [error.real.std(), error.imag.std()] == pytest.approx([4, 4], rel=0.15)


def test_more_vehicles_are_out_at_rush_hour_than_at_night(fleet):
    night = simulate(replace(SMALL, start_ms=SMALL.start_ms - 4 * 3_600_000))
    moving = [np.mean(np.abs(np.diff(places_of(run), axis=0)) > 20) for run in (fleet, night)]
    assert moving[0] > 1.5 * moving[1]


def test_a_convoy_is_together_whenever_the_truth_says_so():
    scenario = replace(SMALL, duration_ms=4 * 3_600_000, interval_ms=1000, vehicles=20, convoys=3, noise_m=0)
    fleet = simulate(scenario)
    places, names = places_of(fleet), fleet.points.id[:20].tolist()
    assert len(fleet.truth.convoys) >= 12
    for convoy in fleet.truth.convoys:
        seconds = slice(*((time_ms - scenario.start_ms) // 1000 for time_ms in (convoy.start_ms, convoy.end_ms)))
        own = places[seconds, [names.index(member) for member in convoy.members]]
        assert np.abs(own - own[:, :1]).max() < 150
        line = shapely.LineString(xy(metres(convoy.line, fleet.roads)))
        assert shapely.distance(line, shapely.points(xy(own[::30].ravel()))).max() < 150


def test_operators_have_equal_shares_and_whole_convoys():
    fleet = simulate(replace(SMALL, operators=4, convoys=4, duration_ms=3_600_000, trip_ids=False))
    operators = dict(zip(fleet.points.id, fleet.points.attributes["operator"], strict=True))
    assert list(Counter(operators.values()).values()) == [10] * 4
    assert {len({operators[member] for member in convoy.members}) for convoy in fleet.truth.convoys} == {1}
    assert set(fleet.points.trip) == {""}


@pytest.mark.parametrize(
    "changes",
    [
        {"vehicles": 1},
        {"city_km": 2, "routes": 20, "sequences": 8, "convoys": 100},
        {"centre": (-16.8, 180.0)},
        {"centre": (78.2, 15.6), "interval_ms": 240_000},
        {"wandering": 1, "routes": 0, "convoys": 0, "sequences": 0},
    ],
    ids=str,
)
def test_unusual_scenarios_give_clean_points(changes):
    points = simulate(replace(SMALL, **changes)).points
    assert np.abs(points.lon).max() <= 180
    assert len(mine_points(points, load_config({"miners": {"convoys": {"kind": "convoy"}}})).rejected) == 0


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"vehicles": 0}, "vehicles must be from 1"),
        ({"noise_m": float("nan")}, "noise must be"),
        ({"city_km": 500}, "city must be from 2km to 60km"),
        ({"centre": (90, 0)}, "centre must be"),
        ({"duration_ms": 5000}, "at least interval"),
        ({"vehicles": 2, "operators": 3}, "a vehicle for each"),
        ({"vehicles": 1_000_000, "duration_ms": 86_400_000}, "10,000,000 hours"),
        ({"vehicles": 500_000}, "too many to hold"),
    ],
)
def test_limits_refuse_before_any_work(fields, message):
    with pytest.raises(InputError, match=message):
        simulate(Scenario(**fields))


def test_the_miners_recover_what_was_planted():
    for score in scores(Scenario(vehicles=100, duration_ms=5_400_000, city_km=6, routes=2, sequences=2)).values():
        assert score.recovered == score.planted >= 2
        assert score.real >= 0.9 * score.reported


def test_the_demo_soon_has_patterns_and_comes_to_a_few_of_every_miner(tmp_path):
    points, tables = demo_scene(tmp_path)
    standing, counts = {}, []
    for slide in replay_points(points[: len(points) // 3], load_config(tables)):
        for event in slide.events:
            apply_event(standing, event)
        counts.append(len(standing))
    assert counts[5] > 0 and max(counts) < 100
    assert {event["properties"]["miner"] for event in standing.values()} == set(tables["miners"])
