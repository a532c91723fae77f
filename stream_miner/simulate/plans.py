"""Chooses a network's landmarks and named places, and the plans that become its patterns."""

from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np

from stream_miner.arrays import Floats, Ints
from stream_miner.errors import InputError
from stream_miner.model.geodesy import geocentric
from stream_miner.simulate.roads import Roads, ways_to
from stream_miner.simulate.scenario import Scenario
from stream_miner.simulate.traffic import CONVOY, CONVOY_SLOWNESS, PLAN, ROUTE, SEQUENCE, Jam, World
from stream_miner.simulate.truth import Place
from stream_miner.track.clock import DAY_MS

_QUARTERS = ("Alder", "Castle", "Linden", "Mill", "Orchard", "Quay")
_CATEGORIES = ("Hotel", "Market", "Museum", "Station")
_PLACE_NAMES = list(product(_QUARTERS, _CATEGORIES))
_PLACES_APART_M = 200.0
_FEWEST_LANDMARKS, _MOST_LANDMARKS, _TABLE_CELLS = 64, 400, 8_000_000
_ROUTE_S, _TOUR_LEG_S, _CONVOY_LEG_S = 300.0, 180.0, 400.0
"""Driving times to aim for, with no traffic."""
_CONVOY_S = 900.0
_MOST_CONVOY_STOPS = 200
FULL_FLEET = 1000
"""A larger fleet sends no more vehicles along the plans than this one, or their streets would be one long convoy."""


def plant(roads: Roads, scenario: Scenario, convoys: int) -> World:
    random = scenario.random("plans")
    landmarks, places = _landmarks(roads, random)
    toward, left_s = ways_to(roads, landmarks, random)
    between_s = left_s[:, landmarks].T.astype(float)
    others = list(range(places, len(landmarks))) if len(landmarks) > places + 1 else list(range(len(landmarks)))
    routes = _chains(between_s, others, [2] * scenario.routes, _ROUTE_S, random)
    tours = _chains(between_s, list(range(places)), [3] * scenario.sequences, _TOUR_LEG_S, random)
    outings = [_outing(between_s, others, random) for _ in range(convoys)]
    chains = [*routes, *tours, *outings]
    plans = np.zeros(len(chains), PLAN)
    plans["kind"] = [ROUTE] * len(routes) + [SEQUENCE] * len(tours) + [CONVOY] * len(outings)
    plans["stops"] = [len(chain) for chain in chains]
    plans["first"] = np.cumsum(plans["stops"]) - plans["stops"]
    for plan, chain in zip(plans[len(routes) + len(tours) :], outings, strict=True):
        round_trip_s = CONVOY_SLOWNESS * between_s[chain, np.roll(chain, -1)].sum()
        plan["period_s"] = round(max(3600, round_trip_s + 1200))
    stops = np.array([stop for chain in chains for stop in chain], np.int64)
    habits = float(scenario.wandering), min(1.0, FULL_FLEET / scenario.vehicles), scenario.start_ms % DAY_MS / 3_600_000
    start_s, end_s = ((time_ms - scenario.start_ms) / 1000 for time_ms in scenario.incident_times_ms)
    jam = Jam(np.ones(len(roads.target)), start_s, end_s)
    world = World(roads, landmarks, toward, left_s, plans, stops, places, len(routes), len(tours), *habits, jam)
    if scenario.incident:
        if not routes:
            raise InputError("an incident needs a planted route to slow down")
        jam.factors[_edges(world, 0)] = scenario.incident.factor
    return world


def named_places(world: World) -> list[Place]:
    lon, lat = (axis[world.landmarks[: world.places]].tolist() for axis in (world.roads.lon, world.roads.lat))
    return [
        Place(f"{quarter} {category}", category.lower(), *position)
        for (quarter, category), *position in zip(_PLACE_NAMES, lon, lat, strict=False)
    ]


def stops_of(world: World, plan: int) -> list[int]:
    first, count = int(world.plans[plan]["first"]), int(world.plans[plan]["stops"])
    return list(world.stops[first : first + count].tolist())


def course(world: World, plan: int) -> tuple[Floats, float]:
    """A plan's line, and the seconds that it takes with no traffic."""
    roads, edges = world.roads, _edges(world, plan)
    nodes = [world.landmarks[stops_of(world, plan)[0]], *roads.target[edges]]
    return np.column_stack((roads.lon[nodes], roads.lat[nodes])), float(sum(roads.time_s[edges].tolist()))


def _edges(world: World, plan: int) -> list[int]:
    first, *stops = stops_of(world, plan)
    node, edges = world.landmarks[first], []
    for stop in stops:
        while node != world.landmarks[stop]:
            edges.append(int(world.toward[stop, node]))
            node = world.roads.target[edges[-1]]
    return edges


def _landmarks(roads: Roads, random: np.random.Generator) -> tuple[Ints, int]:
    """Nodes, with the places first, and how many those are. Places are apart, so that a stop is at just one."""
    count = int(np.clip(_TABLE_CELLS // len(roads.lon), _FEWEST_LANDMARKS, _MOST_LANDMARKS))
    nodes = random.permutation(len(roads.lon))[:count]
    xyz = np.column_stack(geocentric(roads.lat[nodes], roads.lon[nodes]))
    out_m = np.linalg.norm(xyz - np.median(xyz, axis=0), axis=1)
    places: list[int] = []
    apart_m = max(_PLACES_APART_M, float(np.median(out_m)) / 4)
    for row in np.argsort(out_m * random.uniform(0.3, 1, len(nodes))).tolist():  # mostly central ones
        if len(places) < len(_PLACE_NAMES) and (np.linalg.norm(xyz[places] - xyz[row], axis=1) > apart_m).all():
            places.append(row)
    return np.concatenate((nodes[random.permutation(places)], np.delete(nodes, places))), len(places)


def _next_stop(from_s: Floats, free: Sequence[int], leg_s: float, random: np.random.Generator) -> int:
    return free[int(np.argmin(np.abs(from_s[list(free)] - leg_s * random.uniform(0.7, 1.3))))]


def _chains(
    between_s: Floats, free: list[int], lengths: list[int], leg_s: float, random: np.random.Generator
) -> list[list[int]]:
    """Lists of landmarks that share none. A network with too few landmarks gets fewer lists."""
    free, chains = list(free), []
    for length in lengths:
        if len(free) >= length:
            chain = [free.pop(random.integers(len(free)))]
            while len(chain) < length:
                chain.append(_next_stop(between_s[chain[-1]], free, leg_s, random))
                free.remove(chain[-1])
            chains.append(chain)
    return chains


def _outing(between_s: Floats, free: list[int], random: np.random.Generator) -> list[int]:
    chain, wanted_s = [free[random.integers(len(free))]], _CONVOY_S * random.uniform(0.7, 1.2)
    while len(chain) < _MOST_CONVOY_STOPS and sum(between_s[leg] for leg in pairwise(chain)) < wanted_s:
        some = [stop for stop in random.permutation(free)[:40].tolist() if stop != chain[-1]]
        chain.append(_next_stop(between_s[chain[-1]], some, _CONVOY_LEG_S, random))
    return chain
