"""Runs a scenario, whole or in batches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stream_miner.arrays import Ints, Records
from stream_miner.errors import InputError
from stream_miner.model.points import Points
from stream_miner.model.texts import TextColumn
from stream_miner.simulate.city import build_city
from stream_miner.simulate.maps import roads_of
from stream_miner.simulate.plans import course, named_places, plant, stops_of
from stream_miner.simulate.roads import Roads
from stream_miner.simulate.scenario import MAX_CONVOYS, Scenario
from stream_miner.simulate.traffic import CONVOY_SLOWNESS, NONE, VEHICLE, Reports, Trackers, report
from stream_miner.simulate.truth import Place, PlantedConvoy, PlantedIncident, PlantedRoute, PlantedSequence, Truth

MAX_POINTS_AT_ONCE = 100_000_000
_BATCH_POINTS = 500_000
_WARM_UP_S = 3600.0
"""Vehicles set out this long before the run, so that it opens on ordinary traffic."""
_HEADWAY_S = 2.0
_UNDER_WAY_S = 60


@dataclass(frozen=True)
class Fleet:
    points: Points
    """In time order."""
    places: list[Place]
    truth: Truth
    roads: Roads


def simulate(scenario: Scenario) -> Fleet:
    """The whole run in memory. `Simulation` gives a longer one in batches."""
    if scenario.most_points > MAX_POINTS_AT_ONCE:
        raise InputError(
            f"over {MAX_POINTS_AT_ONCE:,} points are too many to hold; use fewer vehicles or a shorter run"
        )
    simulation = Simulation(scenario)
    points = next(simulation.batches(simulation.count))
    return Fleet(points, simulation.places, simulation.truth(), simulation.roads)


class Simulation:
    """A log that is made as it is read. `engine.logs.replay_log` takes one."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        if scenario.roads:
            self.roads = roads_of(scenario.roads, scenario.city_km)
        else:
            self.roads = build_city(scenario.width_m, scenario.centre, scenario.random("city"))
        self._teams = _teams(scenario)
        self._world = plant(self.roads, scenario, len(self._teams))
        self._first_convoy = self._world.routes + self._world.sequences
        self._names = TextColumn.of(_numbered("vehicle", scenario.vehicles))
        self._vehicles = self._line_up()
        self.places = named_places(self._world)
        rounds, rest_ms = divmod(scenario.duration_ms, scenario.interval_ms)
        self.count = rounds * scenario.vehicles + int(np.count_nonzero(self._vehicles["phase_ms"] < rest_ms))
        self.first_ms, self.last_ms = self._time_ms(0), self._time_ms(self.count - 1)

    def batches(self, size: int = _BATCH_POINTS) -> Iterator[Points]:
        """The run from its start, in time order. The points do not depend on `size`, and memory only on it."""
        scenario, vehicles = self.scenario, self._vehicles.copy()
        trackers = Trackers(scenario.interval_ms, float(scenario.noise_m))
        operators = TextColumn.of(_numbered("operator", scenario.operators))
        self._world.plans["completed"] = 0
        for first in range(0, self.count, size):
            count = min(size, self.count - first)
            out = Reports(first, np.empty(count, np.int64), np.empty(count), np.empty(count), np.empty(count, np.int64))
            report(self._world, vehicles, trackers, out)
            numbers = np.arange(first, first + count) % scenario.vehicles
            trips = _trip_ids(out.trip) if scenario.trip_ids else TextColumn.blank(count)
            attributes = {"operator": operators[numbers % scenario.operators]} if scenario.operators else {}
            yield Points(self._names[numbers], out.time_ms + scenario.start_ms, out.lat, out.lon, trips, attributes)

    def truth(self) -> Truth:
        """Its counts of trips and tours are those of the batches taken so far."""
        world, completed = self._world, self._world.plans["completed"].tolist()
        routes = [PlantedRoute(course(world, plan)[0], completed[plan]) for plan in range(world.routes)]
        sequences = [
            PlantedSequence(
                course(world, plan)[0], tuple(self.places[stop].id for stop in stops_of(world, plan)), completed[plan]
            )
            for plan in range(world.routes, self._first_convoy)
        ]
        convoys = [outing for number in range(len(self._teams)) for outing in self._outings(number)]
        wanted = self.scenario.incident
        incident = PlantedIncident(*self.scenario.incident_times_ms, wanted.factor) if wanted else None
        return Truth(routes, sorted(convoys, key=lambda convoy: convoy.start_ms), sequences, incident)

    def _time_ms(self, row: int) -> int:
        turn, number = divmod(row, self.scenario.vehicles)
        return self.scenario.start_ms + turn * self.scenario.interval_ms + int(self._vehicles["phase_ms"][number])

    def _outings(self, number: int) -> Iterator[PlantedConvoy]:
        """With their times cut to the run."""
        scenario, team, plan = self.scenario, self._teams[number], self._first_convoy + number
        line, seconds = course(self._world, plan)
        members, period_s = tuple(sorted(self._names[team])), self._world.plans[plan]["period_s"]
        for start_s in np.arange(self._vehicles[team[0]]["meeting_s"], scenario.duration_ms / 1000, period_s).tolist():
            start_ms, end_ms = (
                scenario.start_ms + 1000 * round(s) for s in (start_s, start_s + CONVOY_SLOWNESS * seconds)
            )
            if end_ms > scenario.start_ms:
                yield PlantedConvoy(line, members, max(start_ms, scenario.start_ms), min(end_ms, scenario.end_ms))

    def _line_up(self) -> Records:
        """The vehicles before the warm-up. They are in the order of their phases, so each round is in time order."""
        scenario, world, random = self.scenario, self._world, self.scenario.random("vehicles")
        vehicles = np.zeros(scenario.vehicles, VEHICLE)
        grain_ms = 1000 if scenario.interval_ms > 1000 and scenario.interval_ms % 1000 == 0 else 1
        phases = scenario.random("phases").integers(scenario.interval_ms // grain_ms, size=len(vehicles))
        vehicles["phase_ms"] = grain_ms * np.sort(phases)
        vehicles["key"] = random.integers(2**63, size=len(vehicles))
        vehicles["end"] = random.integers(len(self.roads.lon), size=len(vehicles))
        vehicles["end_s"] = -_WARM_UP_S * random.uniform(0.7, 1, len(vehicles))
        vehicles["east_m"], vehicles["north_m"] = random.normal(0, scenario.noise_m, (2, len(vehicles)))
        vehicles["plan"] = vehicles["convoy"] = vehicles["came_from"] = NONE
        for number, team in enumerate(self._teams):
            plan = self._first_convoy + number
            # The outings are spread through the hour, and the first team's is under way as the run opens.
            meeting_s = -_UNDER_WAY_S - math.floor(world.plans[plan]["period_s"] * number / len(self._teams))
            vehicles["plan"][team] = vehicles["convoy"][team] = plan
            vehicles["end"][team] = world.landmarks[stops_of(world, plan)[0]]
            vehicles["meeting_s"][team] = meeting_s + _HEADWAY_S * np.arange(len(team))
            vehicles["end_s"][team] = meeting_s
        vehicles["start"], vehicles["parked"] = vehicles["end"], 1
        return vehicles


def _teams(scenario: Scenario) -> list[Ints]:
    """Each convoy's two to five vehicles. They share an operator, so that `split_by` does not part them."""
    random, operators = scenario.random("teams"), max(scenario.operators, 1)
    free = [random.permutation(np.arange(first, scenario.vehicles, operators)) for first in range(operators)]
    teams = []
    usual = min(math.ceil(scenario.vehicles / 40), MAX_CONVOYS)
    for number in range(usual if scenario.convoys is None else scenario.convoys):
        team, free[number % operators] = np.split(free[number % operators], [random.integers(2, 6)])
        if len(team) >= 2:
            teams.append(team)
    return teams


def _numbered(noun: str, count: int) -> list[str]:
    return [f"{noun}-{number:0{len(str(count))}}" for number in range(1, count + 1)]


def _trip_ids(numbers: Ints) -> TextColumn:
    lowest = int(numbers.min())
    return TextColumn(numbers - lowest, [str(number) for number in range(lowest, int(numbers.max()) + 1)])
