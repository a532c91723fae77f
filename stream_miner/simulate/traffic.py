"""How vehicles move and what their trackers report.

A vehicle is always on one step: along an edge, or standing at a node. Its choices come from hashing its own key
with a counter, so its track depends neither on the other vehicles nor on how the run is cut into batches.

A **plan** is a list of landmarks to visit in order. A planted route is a plan of two, a sequence is one with a stay at
each, and a convoy is one that its members start at an appointed time and drive at one pace. Between plans a vehicle
drives to some landmark and parks in the streets around it, or wanders.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_miner.arrays import Floats, Ints, Record, Records
from stream_miner.jit.bits import mix
from stream_miner.jit.decorators import inline, leaf
from stream_miner.simulate.roads import Roads

NONE = -1
ROUTE, SEQUENCE, CONVOY = range(3)
CONVOY_SLOWNESS = 1.25
"""A convoy's time on an edge, over the time with no traffic."""
STAY_S = (360.0, 540.0)
"""The shortest and longest stay at a place."""

PLAN = np.dtype([("kind", "i8"), ("first", "i8"), ("stops", "i8"), ("period_s", "f8"), ("completed", "i8")])
VEHICLE = np.dtype(
    [(name, "i8") for name in ("key", "draws", "phase_ms", "trip", "parked", "came_from", "start", "end")]
    + [(name, "i8") for name in ("goal", "plan", "visited", "convoy")]
    + [(name, "f8") for name in ("start_s", "end_s", "plan_s", "meeting_s", "roam_m", "slowness")]
    + [(name, "f8") for name in ("east_m", "north_m")]
)
"""Its step runs from the node `start` at `start_s` to `end` at `end_s`, in seconds from the start of the run.
It heads for the landmark `goal` and then roams for `roam_m`. `east_m` and `north_m` are its tracker's error."""

_ROUTE_SHARE, _SEQUENCE_SHARE, _ERRAND_SHARE = 0.3, 0.12, 0.06
_NEAR_S = 400.0
"""A landmark this much further away is e times less likely as a destination."""
_PACE_LASTS_S = 100.0
"""At steady speeds, strangers on one road would stay side by side for as long as a convoy does."""
_ERROR_LASTS_S = 120.0
"""GPS error drifts. Were it drawn afresh for each fix, a parked vehicle would seem to travel kilometres."""
_METRES_A_DEGREE = 111_200.0


class Jam(NamedTuple):
    """An incident, in seconds from the start of the run."""

    factors: Floats
    """For each edge: how many times as long it then takes."""
    start_s: float
    end_s: float


class World(NamedTuple):
    roads: Roads
    landmarks: Ints
    """Nodes. The first `places` of them have names."""
    toward: NDArray[np.int32]
    left_s: NDArray[np.float32]
    """For each landmark and node, `toward` is the edge to take and `left_s` the driving time with no traffic."""
    plans: Records
    """The `routes`, then the `sequences`, then the convoys."""
    stops: Ints
    """The landmarks of all the plans, one plan after another."""
    places: int
    routes: int
    sequences: int
    wandering: float
    appeal: float
    """Scales the chance of a plan or an errand to a place."""
    start_hour: float
    jam: Jam


class Trackers(NamedTuple):
    interval_ms: int
    noise_m: float


class Reports(NamedTuple):
    """Columns to fill. Row r of the run is the fix of vehicle r % vehicles in round r // vehicles."""

    first_row: int
    time_ms: Ints
    lat: Floats
    lon: Floats
    trip: Ints


@leaf
def report(world: World, vehicles: Records, trackers: Trackers, out: Reports) -> None:
    """Drives each vehicle on to the time of its row, and writes where its tracker believes it to be."""
    kept = math.exp(-trackers.interval_ms / 1000 / _ERROR_LASTS_S)
    fresh_m = trackers.noise_m * math.sqrt(1 - kept * kept)
    lat, lon = world.roads.lat, world.roads.lon
    turn, number = divmod(out.first_row, len(vehicles))
    for row in range(len(out.time_ms)):
        vehicle = vehicles[number]
        time_ms = turn * trackers.interval_ms + vehicle["phase_ms"]
        while vehicle["end_s"] <= time_ms / 1000:
            _take_step(world, vehicle)
        size = fresh_m * math.sqrt(-2 * math.log(1 - _uniform(~vehicle["key"], 2 * turn)))
        angle = 2 * math.pi * _uniform(~vehicle["key"], 2 * turn + 1)
        vehicle["east_m"] = kept * vehicle["east_m"] + size * math.cos(angle)
        vehicle["north_m"] = kept * vehicle["north_m"] + size * math.sin(angle)
        start, end = vehicle["start"], vehicle["end"]
        part = (time_ms / 1000 - vehicle["start_s"]) / (vehicle["end_s"] - vehicle["start_s"])
        north = lat[start] + part * (lat[end] - lat[start]) + vehicle["north_m"] / _METRES_A_DEGREE
        east = lon[start] + part * _wrapped(lon[end] - lon[start])
        east += vehicle["east_m"] / (_METRES_A_DEGREE * math.cos(math.radians(north)))
        out.time_ms[row] = time_ms
        out.trip[row] = vehicle["trip"]
        out.lat[row], out.lon[row] = np.rint(north * 1e6) / 1e6, np.rint(_wrapped(east) * 1e6) / 1e6
        number += 1
        if number == len(vehicles):
            turn, number = turn + 1, 0


@inline
def _wrapped(degrees: float) -> float:
    return degrees - 360 * (degrees > 180) + 360 * (degrees < -180)


@inline
def _uniform(key: int, number: int) -> float:
    return (mix(key, number) >> 11) / 2.0**53 + 0.5


@inline
def _draw(vehicle: Record, low: float, high: float) -> float:
    vehicle["draws"] += 1
    return low + (high - low) * _uniform(vehicle["key"], vehicle["draws"])


@inline
def _demand(world: World, time_s: float) -> float:
    """From about 0 in the small hours to 1 at 08:00 and 17:30."""
    hour = (world.start_hour + time_s / 3600) % 24
    peaks = math.exp(-((hour - 8) ** 2) / 2) + math.exp(-((hour - 17.5) ** 2) / 3)
    return 0.6 * peaks + 0.4 / (1 + ((hour - 13.5) / 8) ** 8)


@inline
def _change_pace(world: World, vehicle: Record) -> None:
    vehicle["slowness"] = _draw(vehicle, 0.8, 1.6) * (1 + 0.3 * _demand(world, vehicle["end_s"]) ** 2)


@inline
def _jammed_s(jam: Jam, edge: int, now_s: float, free_s: float) -> float:
    """How long a step takes that would take `free_s`. The incident may begin or end in the course of it."""
    factor: float = jam.factors[edge]
    before_s = min(max(jam.start_s - now_s, 0.0), free_s)
    jam_left_s = max(jam.end_s - now_s - before_s, 0.0)
    return free_s + (factor - 1) * min(free_s - before_s, jam_left_s / factor)


@leaf
def _take_step(world: World, vehicle: Record) -> None:
    roads = world.roads
    node = vehicle["end"]
    now_s = vehicle["end_s"]
    moved = vehicle["start"] != node
    if moved:
        vehicle["came_from"] = vehicle["start"]
    if vehicle["parked"]:
        _set_out(world, vehicle)
    in_convoy = vehicle["plan"] != NONE and vehicle["plan"] == vehicle["convoy"]
    edge = _next_edge(world, vehicle)
    end = node
    if edge == NONE:
        seconds = _arrive(world, vehicle)
        vehicle["parked"] = 1
    elif moved and not in_convoy and roads.first[node + 1] - roads.first[node] > 2 and _draw(vehicle, 0, 1) < 0.08:
        seconds = _draw(vehicle, 5, 50)  # a red light
    else:
        end = roads.target[edge]
        seconds = roads.time_s[edge] * (CONVOY_SLOWNESS if in_convoy else vehicle["slowness"])
        if vehicle["goal"] == NONE:
            vehicle["roam_m"] -= roads.length_m[edge]
        if _draw(vehicle, 0, _PACE_LASTS_S) < seconds:
            _change_pace(world, vehicle)
    if edge != NONE and not in_convoy:  # a convoy keeps to its planted times
        seconds = _jammed_s(world.jam, edge, now_s, seconds)
    if vehicle["convoy"] != NONE and not in_convoy:
        meeting = world.stops[world.plans[vehicle["convoy"]]["first"]]
        spare_s = vehicle["meeting_s"] - now_s - CONVOY_SLOWNESS * world.left_s[meeting, end] - _draw(vehicle, 30, 240)
        if seconds > spare_s:  # this step would make it late for its convoy
            seconds = max(spare_s, 0.0) if end == node else 0.0
            end = node
            vehicle["plan"] = vehicle["convoy"]
            vehicle["visited"] = 0
            vehicle["parked"] = 1
    vehicle["start"], vehicle["end"] = node, end
    vehicle["start_s"], vehicle["end_s"] = now_s, now_s + seconds


@leaf
def _next_edge(world: World, vehicle: Record) -> int:
    roads = world.roads
    node = vehicle["end"]
    if vehicle["goal"] != NONE and node != world.landmarks[vehicle["goal"]]:
        return int(np.int64(world.toward[vehicle["goal"], node]))
    vehicle["goal"] = NONE
    if vehicle["roam_m"] <= 0:
        return NONE
    first = roads.first[node]
    choices = roads.first[node + 1] - first
    edge = first + int(_draw(vehicle, 0, choices))
    if choices > 1 and roads.target[edge] == vehicle["came_from"]:  # it turns back only at a dead end
        edge = first + (edge - first + 1 + int(_draw(vehicle, 0, choices - 1))) % choices
    return int(edge)


@leaf
def _set_out(world: World, vehicle: Record) -> None:
    vehicle["parked"] = 0
    vehicle["roam_m"] = 0.0
    _change_pace(world, vehicle)
    if vehicle["plan"] == NONE and vehicle["convoy"] == NONE:
        vehicle["visited"] = 0
        choice = _draw(vehicle, 0, 1 / world.appeal)
        if choice < _ROUTE_SHARE and world.routes:
            vehicle["plan"] = int(_draw(vehicle, 0, world.routes))
        elif 0 <= choice - _ROUTE_SHARE < _SEQUENCE_SHARE and world.sequences:
            vehicle["plan"] = world.routes + int(_draw(vehicle, 0, world.sequences))
    if vehicle["plan"] == NONE:
        _choose_destination(world, vehicle)
    else:
        vehicle["goal"] = world.stops[world.plans[vehicle["plan"]]["first"] + vehicle["visited"]]
    if vehicle["plan"] == NONE or vehicle["plan"] != vehicle["convoy"] or vehicle["visited"] < 2:
        vehicle["trip"] += 1


@leaf
def _choose_destination(world: World, vehicle: Record) -> None:
    if _draw(vehicle, 0, 1) < world.wandering:
        vehicle["goal"] = NONE
        vehicle["roam_m"] = _draw(vehicle, 1500, 4500)
    elif _draw(vehicle, 0, 1) < _ERRAND_SHARE * world.appeal:
        vehicle["goal"] = int(_draw(vehicle, 0, world.places))
    else:
        vehicle["roam_m"] = _draw(vehicle, 100, 700)
        for _ in range(20):
            vehicle["goal"] = int(_draw(vehicle, 0, len(world.landmarks)))
            if _draw(vehicle, 0, 1) < math.exp(-world.left_s[vehicle["goal"], vehicle["end"]] / _NEAR_S):
                break


@leaf
def _arrive(world: World, vehicle: Record) -> float:
    """How long it stays."""
    now_s = float(vehicle["end_s"])
    rest_s = 60 - math.log(1 - _draw(vehicle, 0, 1)) * 200 / (0.04 + _demand(world, now_s))
    if vehicle["plan"] == NONE:
        return rest_s
    plan = world.plans[vehicle["plan"]]
    vehicle["visited"] += 1
    if vehicle["visited"] == 1:
        vehicle["plan_s"] = now_s
    if vehicle["visited"] == plan["stops"]:
        plan["completed"] += vehicle["plan_s"] >= 0
        vehicle["plan"] = NONE
        vehicle["meeting_s"] += plan["period_s"]
    if plan["kind"] == SEQUENCE:
        return _draw(vehicle, STAY_S[0], STAY_S[1])
    if plan["kind"] == ROUTE:
        return rest_s if vehicle["plan"] == NONE else _draw(vehicle, 20, 150)
    if vehicle["plan"] == NONE:
        return _draw(vehicle, 20, 240)
    return max(float(vehicle["meeting_s"]) - now_s, 0.0)
