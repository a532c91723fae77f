import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from stream_miner.config.top_level import TripSettings
from stream_miner.model.points import FOREVER_MS
from stream_miner.plan import load_config
from stream_miner.spaces.grid import MetreGrid
from stream_miner.spaces.hexagons import Hexagons
from stream_miner.spaces.polygons import Polygons, polygons_of
from stream_miner.track.legs import legs_of
from stream_miner.track.trips import Tracks, cut_trips
from tests.support import GEOD, PORTO, fix, points_of, real_data

PENTAGON, ANTIMERIDIAN = (64.700, 10.536), (-17.0, 179.999)


def random_legs(seed, origin):
    corners = np.random.default_rng(seed).normal(0, 2500, (6, 2))
    points = points_of([fix("a", 600 * n, *corner, origin=origin) for n, corner in enumerate(corners)])
    return legs_of(cut_trips(Tracks(), points, TripSettings(), 0, FOREVER_MS).fixes)


def check_trace(space, legs):
    """At many moments, the cells that the pieces say are those that the position is in."""
    pieces = space.trace(legs)
    leg, part = np.repeat(np.arange(len(legs.row)), 50), np.tile(np.linspace(0.01, 0.99, 50), len(legs.row))
    inside = (pieces.leg == leg[:, None]) & (pieces.start <= part[:, None]) & (part[:, None] < pieces.end)
    clear = ~((pieces.leg == leg[:, None]) & (np.abs(pieces.end - part[:, None]) < 1e-3)).any(axis=1)
    traced = {(row, pieces.cell[piece]) for row, piece in zip(*np.nonzero(inside), strict=True) if clear[row]}
    assert traced == {(row, cell) for row, cell in zip(*space.locate(*legs.at(leg, part)), strict=True) if clear[row]}


@given(
    st.integers(0, 1000),
    st.sampled_from([PORTO, PENTAGON, ANTIMERIDIAN]),
    st.sampled_from([Hexagons(7), Hexagons(9), MetreGrid(300)]),
)
def test_a_line_passes_the_cells_that_its_positions_are_in(seed, origin, space):
    check_trace(space, random_legs(seed, origin))


@pytest.mark.parametrize("seed", range(5))
def test_polygons_may_overlap_have_holes_and_meet_the_antimeridian(seed):
    ring = shapely.Point(179.98, -17).buffer(0.015).difference(shapely.Point(179.98, -17).buffer(0.005))
    shapes = [ring, shapely.box(179.97, -17.02, 180, -17), shapely.box(-180, -17.02, -179.98, -16.99)]
    check_trace(Polygons(np.array(shapes), list("abc")), random_legs(seed, ANTIMERIDIAN))


def test_the_parishes_of_porto_are_repaired_and_traced():
    layer = load_config({"layers": {"p": {"path": real_data("layers/porto_parishes.geojson")}}}).resources.layers["p"]
    assert (len(layer.ids), shapely.is_valid(layer.geometries).all()) == (63, True)
    check_trace(polygons_of(layer), random_legs(1, PORTO))


@given(st.floats(-85, 85), st.floats(-180, 180), st.sampled_from([Hexagons(8), MetreGrid(500)]))
def test_a_cell_holds_its_position_and_is_its_neighbours_neighbour(lat, lon, space):
    cell = int(space.locate(np.array([lon]), np.array([lat]))[1][0])
    assert min(space.shape(cell).distance(shapely.Point(lon + turn, lat)) for turn in (-360, 0, 360)) < 1e-5
    assert space.cell(space.name(cell)) == cell
    assert 5 <= len(space.neighbours(cell)) <= 8
    assert all(cell in space.neighbours(other) for other in space.neighbours(cell))


@given(st.floats(-85, 85))
def test_grid_cells_are_squares_of_their_size(lat):
    grid = MetreGrid(500)
    west, south, east, north = grid.shape(int(grid.locate(np.zeros(1), np.array([lat]))[1][0])).bounds
    assert GEOD.inv(west, lat, east, lat)[2] == pytest.approx(500, rel=0.002)
    assert GEOD.inv(west, south, west, north)[2] == pytest.approx(500, rel=0.006)
