"""A road network as a directed graph, in which every node can be reached from every other."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from stream_miner.arrays import Flags, Floats, Ints
from stream_miner.errors import InputError
from stream_miner.jit.decorators import leaf
from stream_miner.model.geodesy import geocentric

MAX_NODES = 500_000
_MIN_NODES = 8


class Segments(NamedTuple):
    """Straight pieces of road. They join where their ends are equal."""

    start: Floats
    end: Floats
    speed_mps: Floats
    one_way: Flags

    def where(self, rows: Ints | Flags) -> Segments:
        return Segments(self.start[rows], self.end[rows], self.speed_mps[rows], self.one_way[rows])

    def shapes(self) -> NDArray[np.object_]:
        return np.asarray(shapely.linestrings(np.stack((self.start, self.end), axis=1)))


class Roads(NamedTuple):
    """Node n's edges are those from `first[n]` up to `first[n + 1]`."""

    lon: Floats
    lat: Floats
    first: Ints
    source: Ints
    target: Ints
    length_m: Floats
    time_s: Floats
    """With no traffic."""


def segments_of(lines: NDArray[np.object_], speed_mps: Floats, one_way: Flags) -> Segments:
    """The segments of linear geometries, each with its geometry's speed and direction."""
    parts, owners = shapely.get_parts(lines, return_index=True)
    vertices, part = shapely.get_coordinates(parts, return_index=True)
    rows = np.flatnonzero((part[1:] == part[:-1]) & (vertices[1:] != vertices[:-1]).any(axis=1))
    return Segments(vertices[rows], vertices[rows + 1], speed_mps[owners[part[rows]]], one_way[owners[part[rows]]])


def joined_at_crossings(segments: Segments) -> Segments:
    """Cut the segments wherever two meet, giving both the very same point."""
    shapes, steps = segments.shapes(), segments.end - segments.start
    a, b = shapely.STRtree(shapes).query(shapes, "intersects")
    turn = _cross(steps[a], steps[b])
    a, b, turn = (values[(a < b) & (turn != 0)] for values in (a, b, turn))
    apart = segments.start[b] - segments.start[a]
    along_a, along_b = _cross(apart, steps[b]) / turn, _cross(apart, steps[a]) / turn
    meeting, every = segments.start[a] + along_a[:, None] * steps[a], np.arange(len(steps))
    owner = np.concatenate((every, a, b, every))
    order = np.lexsort((np.concatenate((every * 0 - 1, along_a, along_b, every * 0 + 2)), owner))
    owner, vertices = owner[order], np.concatenate((segments.start, meeting, meeting, segments.end))[order]
    rows = np.flatnonzero(owner[1:] == owner[:-1])
    return segments.where(owner[rows])._replace(start=vertices[rows], end=vertices[rows + 1])


def _cross(a: Floats, b: Floats) -> Floats:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


def connected_roads(segments: Segments) -> Roads:
    """The main part of segments in degrees: without islands, or one-way streets that lead off the map."""
    ends = np.round(np.concatenate((segments.start, segments.end)), 7)  # OpenStreetMap's precision, about 1 cm
    places, nodes = np.unique(ends[:, 0] + 1j * ends[:, 1], return_inverse=True)
    if len(places) > MAX_NODES:
        raise InputError(f"its roads have {len(places):,} vertices and the limit is {MAX_NODES:,}; set a city width")
    start, end = np.split(nodes, 2)
    forward, back = start != end, (start != end) & ~segments.one_way
    source, target = np.concatenate((start[forward], end[back])), np.concatenate((end[forward], start[back]))
    speed_mps = np.concatenate((segments.speed_mps[forward], segments.speed_mps[back]))
    links = csr_array((np.ones(len(source)), (source, target)), shape=(len(places), len(places)))
    _, parts = csgraph.connected_components(links, connection="strong")
    kept = parts == np.bincount(parts).argmax()
    if kept.sum() < _MIN_NODES:
        raise InputError(f"fewer than {_MIN_NODES} of its roads' vertices can be reached from each other")
    edges = kept[source] & kept[target]
    renumbered = np.cumsum(kept) - 1
    source, target = renumbered[source[edges]], renumbered[target[edges]]
    return _graph(places.real[kept], places.imag[kept], source, target, speed_mps[edges])


def _graph(lon: Floats, lat: Floats, source: Ints, target: Ints, speed_mps: Floats) -> Roads:
    order = np.argsort(source, kind="stable")
    source, target = source[order], target[order]
    xyz = np.column_stack(geocentric(lat, lon))
    length_m = np.linalg.norm(xyz[source] - xyz[target], axis=1)
    first = np.searchsorted(source, np.arange(len(lon) + 1))
    return Roads(lon, lat, first, source, target, length_m, length_m / speed_mps[order])


def ways_to(
    roads: Roads, goals: Ints, random: np.random.Generator | None = None
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """For each goal and node: the edge to take, and the seconds left.

    With `random`, each goal's drivers misjudge the edges in their own way, so that parallel streets all get used.
    """
    arriving = np.argsort(roads.target, kind="stable")
    first = np.searchsorted(roads.target[arriving], np.arange(len(roads.lon) + 1))
    backwards = csr_array((roads.time_s[arriving], roads.source[arriving], first), shape=(len(roads.lon),) * 2)
    edges = np.full((len(goals), len(roads.lon)), -1, np.int32)
    left_s = np.zeros(edges.shape, np.float32)
    for row, goal in enumerate(goals.tolist()):
        cost = roads.time_s * random.uniform(0.7, 1.3, len(arriving)) if random else roads.time_s
        backwards.data = cost[arriving]
        cost_left, next_node = csgraph.dijkstra(backwards, indices=goal, return_predecessors=True)
        _follow(roads, cost, next_node, np.argsort(cost_left), edges[row], left_s[row])
    return edges, left_s


@leaf
def _follow(
    roads: Roads,
    cost: Floats,
    next_node: NDArray[np.int32],
    nearest_first: Ints,
    edges: NDArray[np.int32],
    left_s: NDArray[np.float32],
) -> None:
    """Each node takes the cheapest of the edges that lead to its next node. `left_s` adds up their true times."""
    for node in nearest_first:
        for edge in range(roads.first[node], roads.first[node + 1]):
            if roads.target[edge] == next_node[node] and (edges[node] < 0 or cost[edge] < cost[edges[node]]):
                edges[node] = edge
                left_s[node] = left_s[next_node[node]] + roads.time_s[edge]
