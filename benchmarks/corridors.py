"""How soon the corridor miner calls a slow-down, whether it is calm otherwise, and what it costs beside convoys.

Every setting is the default. A feed has one day to learn from, ten steady days, and an incident at noon on the next,
which doubles the travel time for an hour. An alarm is any change to `slow`, `busy` or `quiet` before that.

The cost is the mine stage's CPU time while the window is full: mining, encoding the events, and the checkpoints. The
lines are each city's planted routes and the routes that `mine` finds there.

`python -m benchmarks.corridors [--smoke] [--seed N]`
"""

import argparse
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from benchmarks.common import print_table, target
from stream_miner.engine.jobs import Dispatcher
from stream_miner.engine.logs import mine_points, replay_points
from stream_miner.engine.miners import Miners
from stream_miner.kafka.state.codec import compressed
from stream_miner.model.points import Points
from stream_miner.model.slides import Slide
from stream_miner.model.texts import TextColumn
from stream_miner.plan import load_config
from stream_miner.simulate import Incident, Scenario, Simulation
from stream_miner.write.formats import write_events

MINUTE_MS, HOUR_MS, DAY_MS = 60_000, 3_600_000, 86_400_000
MONDAY_MS = 1_704_067_200_000  # 2024-01-01T00:00:00Z
METRES_A_DEGREE = 111_200
INTERVAL_S = 15
NO_MINER = {"miners": {"nothing": {"kind": "convoy", "where": {"absent": "x"}}}}


class Road(NamedTuple):
    points: Points
    line: np.ndarray


def incident_ms(steady_days):
    return MONDAY_MS + (1 + steady_days) * DAY_MS + 12 * HOUR_MS


def timetabled_road(number, seed, steady_days):
    """3 km, and a vehicle every 2 min give or take 30 s, day and night.

    Drivers differ by 12%, and each by 15% from one 250 m to the next. There are three lights, and rush hours that are
    30% slower. Each day has a pace of its own, one vehicle in fifty pulls over for some minutes, and fixes are 5 m out.
    """
    random, jam_s = np.random.default_rng([seed, number]), (incident_ms(steady_days) - MONDAY_MS) / 1000
    starts_s = np.arange(60, jam_s + 7200, 120)
    starts_s += random.uniform(-30, 30, count := len(starts_s))
    hours = starts_s / 3600 % 24
    pace = 1 + 0.3 * (np.exp(-((hours - 8) ** 2) / 2) + np.exp(-((hours - 17.5) ** 2) / 3))
    pace *= (
        random.lognormal(0, 0.12, count) * random.lognormal(0, 0.04, steady_days + 2)[(starts_s // 86_400).astype(int)]
    )
    # Driving and waiting take turns. The line is the middle 3 km of 3.5 km.
    marks_m = np.repeat(np.arange(-250, 3251, 250), 2)[1:]
    steps_s = np.zeros((count, len(marks_m) - 1))
    steps_s[:, ::2] = 250 / 11 * pace[:, None] * random.lognormal(0, 0.15, (count, 14))
    steps_s[:, [7, 13, 19]] = np.maximum(random.uniform(-45, 45, (count, 3)), 0)
    steps_s[:, 11] = random.uniform(60, 600, count) * (random.random(count) < 0.02)
    times_s = np.empty((count, len(marks_m)))
    times_s[:, 0] = starts_s
    for step in range(steps_s.shape[1]):
        is_jammed = (times_s[:, step] >= jam_s) & (times_s[:, step] < jam_s + 3600)
        times_s[:, step + 1] = times_s[:, step] + steps_s[:, step] * np.where(is_jammed, 2, 1)
    fixes_s = [np.arange(own[0], own[-1], INTERVAL_S) for own in times_s]
    east_m = np.concatenate([np.interp(at_s, own, marks_m) for at_s, own in zip(fixes_s, times_s, strict=True)])
    vehicles = np.repeat(np.arange(count), list(map(len, fixes_s)))
    lat, lon = random.normal([[0.1 * number * METRES_A_DEGREE], [0]], 5, (2, len(east_m))) / METRES_A_DEGREE
    ids = TextColumn(vehicles % 100, [f"bus-{number}-{bus}" for bus in range(100)])
    times_ms = MONDAY_MS + np.rint(1000 * np.concatenate(fixes_s)).astype(np.int64)
    points = Points(ids, times_ms, lat, lon + east_m / METRES_A_DEGREE, TextColumn.blank(len(lat)))
    return Road(points, np.array([[0, 0.1 * number], [3000 / METRES_A_DEGREE, 0.1 * number]]))


def city(number, scenario):
    """One of several that lie side by side. Returns its points in batches, and its planted routes."""
    simulation = Simulation(replace(scenario, seed=scenario.seed + number, centre=(39.25, -2.6 + 0.5 * number)))
    batches = (
        replace(points, id=TextColumn(points.id.codes, [f"{name}-{number}" for name in points.id.values]))
        for points in simulation.batches()
    )
    return batches, [route.line for route in simulation.truth().routes]


def around(line, points):
    """The points within about 300 m of a line's bounding box, to spare memory and time."""
    (west, south), (east, north) = line.min(axis=0) - 0.003, line.max(axis=0) + 0.003
    return points[
        np.flatnonzero((west < points.lon) & (points.lon < east) & (south < points.lat) & (points.lat < north))
    ]


def simulated_road(number, seed, steady_days):
    """The route of `simulate --incident`. Vehicles come at random, and few at night."""
    scenario = Scenario(
        vehicles=150,
        start_ms=MONDAY_MS,
        duration_ms=incident_ms(steady_days) + 2 * HOUR_MS - MONDAY_MS,
        interval_ms=1000 * INTERVAL_S,
        seed=seed,
        routes=1,
        convoys=0,
        sequences=0,
        incident=Incident(incident_ms(steady_days)),
    )
    batches, (line,) = city(number, scenario)
    return Road(Points.join([around(line, points) for points in batches]), line)


def in_one_feed(parts):
    points = Points.join(parts)
    return points[np.argsort(points.time_ms, kind="stable")]


def corridor_plan(lines):
    """The lines' ids are their numbers."""
    geometries = [{"type": "LineString", "coordinates": np.asarray(line).tolist()} for line in lines]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "lines.geojson")
        write_events([{"type": "Feature", "geometry": geometry, "properties": {}} for geometry in geometries], path)
        miners = {"traffic": {"kind": "corridor", "lines": "lines"}}
        return load_config({"layers": {"lines": {"path": path}}, "miners": miners})


def changes_of_state(roads):
    """For each road: the time, the state and the usual number of trips at each change."""
    changes = defaultdict(list)
    plan = corridor_plan([road.line for road in roads])
    for slide in replay_points(in_one_feed([road.points for road in roads]), plan):
        for corridor in (event["properties"] for event in slide.events):
            if corridor.get("direction") == "forward":
                own = changes[int(corridor["line"])]
                if not own or own[-1][1] != corridor["state"]:
                    own.append((slide.end_ms, corridor["state"], corridor["usual_trips"]))
    return [changes[number] for number in range(len(roads))]


def detection(seed, timetabled, simulated, steady_days):
    roads = [timetabled_road(number, seed, steady_days) for number in range(timetabled)]
    roads += [simulated_road(number, seed, steady_days) for number in range(simulated)]
    changes, jam_ms, rows = changes_of_state(roads), incident_ms(steady_days), []
    for title, first, count in (("A timetable", 0, timetabled), ("`simulate --incident`", timetabled, simulated)):
        alarms, delays_min, headways_min, further = 0, [], [], 0
        for own in changes[first : first + count]:
            alarms += sum(at_ms <= jam_ms and state not in ("learning", "normal") for at_ms, state, _ in own)
            calls = [(at_ms, usual) for at_ms, state, usual in own if at_ms > jam_ms and state == "slow"]
            delays_min.append((calls[0][0] - jam_ms) / MINUTE_MS if calls else np.inf)
            headways_min += [60 / usual for _, usual in calls[:1]]
            further += len(calls[1:])
            assert own[-1][1] != "slow", "it is slow an hour after the incident"
        delays = [f"{figure(delays_min):.0f} min" for figure in (np.median, max)]
        rows.append([title, count, f"{min(headways_min):.1f} to {max(headways_min):.1f} min", *delays, further, alarms])
        if first == 0:  # only the timetable has a vehicle every 2 min
            target(f"Corridors, {title}: the latest call of {count}", max(delays_min), at_most=20, unit=" min")
        target(f"Corridors, {title}: alarms on {count} roads in {steady_days} days", alarms, at_most=0, unit="")
    header = ["Traffic", "Roads", "Headway", "Median call", "Latest call", "Repeated calls", "Alarms on steady days"]
    print_table("A doubled travel time", header, rows)


def stage_cost(plan, slides, from_ms):
    """CPU-seconds a slide from that time on, and the most patterns that stood at once."""
    dispatcher, miners, spent_s = Dispatcher(plan, partitions=1), Miners(plan), []
    patterns = 0
    for number, slide in enumerate(slides):
        (job,) = dispatcher.jobs(slide).values()
        started_s = time.process_time()
        events = miners.do(job, slide.fixes)
        for event in events:
            orjson.dumps(event)
        compressed(miners.memory())
        if number % 15 == 0:
            compressed(miners.carry())
        spent_s += [time.process_time() - started_s] * (slide.end_ms > from_ms)
        patterns = max(patterns, events[-1]["properties"]["patterns"])
    assert patterns > 0
    return np.mean(spent_s), patterns


def speed(seed, vehicles):
    """The same hours come on the day before too, so that the corridors are past learning while they are timed."""
    today = Scenario(vehicles=vehicles, interval_ms=1000 * INTERVAL_S, duration_ms=2 * HOUR_MS, seed=seed)
    today = replace(today, start_ms=today.start_ms + DAY_MS)
    cities = [(Points.join(list(batches)), lines) for batches, lines in (city(number, today) for number in range(10))]
    routes = load_config({"miners": {"routes": {"kind": "route"}}})
    for points, lines in cities:
        geometries = [event["geometry"] for event in mine_points(points[: len(points) // 2], routes).events]
        lines += [geometry["coordinates"] for geometry in geometries if geometry]
    rows, costs_s = [], []
    for chosen in (cities[:1], cities):
        points = in_one_feed([points for points, _ in chosen])
        feed = Points.join([replace(points, time_ms=points.time_ms - DAY_MS), points])
        slides = [Slide(slide.end_ms, slide.fixes) for slide in replay_points(feed, load_config(NO_MINER))]
        lines = [line for _, own in chosen for line in own]
        from_ms = today.start_ms + HOUR_MS
        corridor_s, corridors = min(stage_cost(corridor_plan(lines), slides, from_ms) for _ in range(2))
        convoy_plan = load_config({"miners": {"convoys": {"kind": "convoy", "max_gap": "0s"}}})
        todays = [slide for slide in slides if slide.end_ms > today.start_ms]
        convoy_s, _ = min(stage_cost(convoy_plan, todays, from_ms) for _ in range(2))
        fleet = f"{vehicles * len(chosen):,}"
        times = [f"{1000 * seconds:.1f} ms" for seconds in (corridor_s, convoy_s)]
        rows.append([fleet, len(lines), corridors, *times, f"{corridor_s / convoy_s:.2f}×"])
        target(f"Corridors, {fleet} vehicles: cost against convoys", corridor_s / convoy_s, at_most=1)
        costs_s.append(corridor_s)
    target("Corridors: cost of ten times the fleet", costs_s[1] / costs_s[0], at_most=12)
    print_table("CPU time of a slide", ["Vehicles", "Lines", "Corridors in use", "Corridors", "Convoys", "Ratio"], rows)
    print(f"\nTen times the fleet costs {costs_s[1] / costs_s[0]:.1f} times as much.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--smoke", action="store_true", help="a small size, to see that it works")
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    detection(options.seed, *((2, 1, 1) if options.smoke else (12, 4, 10)))
    speed(options.seed, 50 if options.smoke else 500)
