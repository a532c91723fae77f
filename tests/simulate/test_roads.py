import numpy as np
import pytest
import shapely

from stream_miner.config.resources import Layer
from stream_miner.errors import InputError
from stream_miner.simulate import Scenario, simulate
from stream_miner.simulate.city import build_city
from stream_miner.simulate.maps import read_roads, roads_of
from stream_miner.simulate.roads import ways_to
from tests.support import real_data

BLOCK = 0.002
"""Degrees: about 220 m."""


def grid(size=5, vertices=5, **attributes):
    """Streets west to east, then south to north. With two vertices each, they cross without sharing one."""
    along = np.linspace(0, size - 1, vertices)
    streets = [[(step, number) for step in along] for number in range(size)]
    lines = shapely.linestrings(BLOCK * np.array(streets + [[place[::-1] for place in line] for line in streets]) + 10)
    return Layer([str(number) for number in range(len(lines))], lines, attributes)


def on_street(roads, number):
    """Which edges run along one of the west-to-east streets."""
    return np.isclose(roads.lat[[roads.source, roads.target]], 10 + BLOCK * number, rtol=0).all(axis=0)


@pytest.mark.parametrize("seed", range(6))
def test_a_city_is_connected_and_as_wide_as_asked(seed):
    roads = build_city(5000, (0.0, 0.0), np.random.default_rng(seed))
    edges, _ = ways_to(roads, np.array([0, len(roads.lon) - 1]))
    assert np.argwhere(edges < 0).tolist() == [[0, 0], [1, len(roads.lon) - 1]]  # only a goal has no way on
    assert 4000 < 111_000 * np.ptp(roads.lat) < 7500
    assert roads.length_m.sum() / 2 > 100_000
    assert len(set(np.round(roads.length_m / roads.time_s, 3))) == 4


def test_ways_are_the_quickest():
    roads = roads_of(grid(highway=["primary", *["residential"] * 9]), None)
    best_s = np.full((len(roads.lon),) * 2, np.inf)
    best_s[roads.source, roads.target] = roads.time_s
    np.fill_diagonal(best_s, 0)
    for via in range(len(best_s)):
        best_s = np.minimum(best_s, best_s[:, [via]] + best_s[via])
    assert pytest.approx(best_s, rel=1e-5) == ways_to(roads, np.arange(len(best_s)))[1].T


@pytest.mark.parametrize("classes", [("primary", "service"), ("service", "primary")])
def test_of_two_roads_between_the_same_nodes_the_quicker_is_taken(classes):
    lines, highway = np.tile(grid().geometries, 2), np.repeat(classes, 10).tolist()
    roads = roads_of(Layer(list(map(str, range(20))), lines, {"highway": highway}), None)
    taken = ways_to(roads, np.array([0]))[0][0, 1:]
    assert 3.6 * roads.length_m[taken] / roads.time_s[taken] == pytest.approx(50)


def test_lines_that_share_no_vertices_join_where_they_cross():
    assert len(roads_of(grid(vertices=2), None).lon) == len(roads_of(grid(), None).lon) == 25


def test_a_flyover_is_no_junction():
    streets, flyover = grid(), shapely.LineString([(10, 10), (10 + 4 * BLOCK, 10 + 3 * BLOCK)])
    roads = roads_of(Layer([*streets.ids, "flyover"], np.append(streets.geometries, flyover), {}), None)
    assert (len(roads.lon), len(roads.source)) == (25, 82)


def test_classes_limits_and_directions_are_kept():
    highway = ["primary", "residential", "footway", "secondary", "primary", *["residential"] * 5]
    tags = ['"maxspeed"=>"20 mph"', '"oneway"=>"yes"', None, '"oneway"=>"-1"', '"access"=>"no"', *[None] * 5]
    roads = roads_of(grid(highway=highway, other_tags=tags), None)
    east = np.sign(roads.lon[roads.target] - roads.lon[roads.source])
    assert [set(east[on_street(roads, number)]) for number in range(5)] == [{1, -1}, {1}, set(), {-1}, set()]
    speeds_kmh = 3.6 * roads.length_m / roads.time_s
    assert [round(speeds_kmh[on_street(roads, number)][0]) for number in (0, 1, 3)] == [32, 28, 45]


def test_no_vehicle_goes_the_wrong_way():
    layer = grid(oneway=["no", "no", "yes", *["no"] * 7])
    points = simulate(Scenario(vehicles=20, duration_ms=1_200_000, interval_ms=1000, noise_m=0, roads=layer)).points
    lat, lon = points.lat.reshape(-1, 20), points.lon.reshape(-1, 20)
    inside = np.isclose(lat, 10 + 2 * BLOCK, rtol=0)
    steps = np.diff(lon, axis=0)[inside[1:] & inside[:-1]]
    assert steps.min() >= 0 and np.count_nonzero(steps) > 100


def test_a_width_keeps_the_middle_of_a_layer():
    roads = roads_of(grid(size=30, vertices=30), 2)
    assert 1500 < 111_000 * np.ptp(roads.lat) < 2500


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (Layer(["a"], np.array([shapely.Point(10, 10)]), {}), "no lines that a vehicle may drive on"),
        (grid(highway=["footway"] * 10), "no lines that a vehicle may drive on"),
        (grid(oneway=["yes"] * 10), "can be reached from each other"),
    ],
)
def test_a_layer_with_nowhere_to_drive_is_refused(layer, message):
    with pytest.raises(InputError, match=message):
        roads_of(layer, None)


def test_an_openstreetmap_extract_is_driven():
    fleet = simulate(Scenario(vehicles=20, duration_ms=600_000, roads=read_roads(real_data("layers/helsinki.osm.pbf"))))
    edges = set(zip(fleet.roads.source.tolist(), fleet.roads.target.tolist(), strict=True))
    assert sum(edge[::-1] not in edges for edge in edges) > 100
    assert np.abs(fleet.points.lat - 60.17).max() < 0.02 and len(fleet.truth.routes) == 5
