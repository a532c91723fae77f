"""What the encounter miner costs the worker, beside the convoy miner, and how that grows with the fleet.

Both have their default settings, but the convoys have no `max_gap`, which is their cheaper form. The time is the
processor time of all that the mine stage does for a slide once its window is full: decoding it, mining, encoding the
events, and writing the checkpoints. The fleet ten times as large is ten cities side by side, at the same density.

`python -m benchmarks.encounters [VEHICLES…]`
"""

import gc
import sys
import time
from dataclasses import replace
from datetime import datetime

import numpy as np
import orjson

from benchmarks.common import print_table, target
from stream_miner.engine.jobs import Dispatcher
from stream_miner.engine.logs import mine_points, replay_points
from stream_miner.engine.miners import Miners
from stream_miner.kafka.state.codec import compressed
from stream_miner.kafka.state.records import decode_fixes, slide_messages
from stream_miner.model.geodesy import geocentric
from stream_miner.model.points import Points
from stream_miner.model.slides import Slide
from stream_miner.model.texts import TextColumn
from stream_miner.plan import load_config
from stream_miner.simulate import Scenario, simulate

VEHICLES = (200, 2000)
INTERVAL_S = 15
WINDOW_SLIDES, TIMED_SLIDES, SLIDES_A_SNAPSHOT = 60, 15, 15
CHECKED = 200


def config_of(kind, **more):
    return load_config({"miners": {"m": {"kind": kind, **more}}})


def side_by_side(points, copies):
    """Each copy is a degree further east, with ids of its own."""
    parts = [
        replace(
            points,
            id=TextColumn(points.id.codes, [f"{name}-{copy}" for name in points.id.values]),
            lon=points.lon + copy,
        )
        for copy in range(copies)
    ]
    fleet = Points.join(parts)
    return fleet[np.argsort(fleet.time_ms, kind="stable")]


def stored_slides(points):
    """The end of each slide, and its fixes as the track stage writes them."""
    slides = replay_points(points, config_of("encounter", where={"absent": "x"}))
    return [(slide.end_ms, b"".join(message.value for message in slide_messages("", slide))) for slide in slides]


def mine_stage(kind, slides, **more):
    """The seconds for a slide, and the last state of each pattern."""
    config = config_of(kind, **more)
    dispatcher, miners = Dispatcher(config, 1), Miners(config)
    seconds, patterns = [], {}
    for number, (end_ms, data) in enumerate(slides):
        is_stored = number >= WINDOW_SLIDES - 1  # the earlier slides only fill the window
        started_s = time.process_time()
        fixes = decode_fixes(data)
        (job,) = dispatcher.jobs(Slide(end_ms, fixes)).values()
        if is_stored and number % SLIDES_A_SNAPSHOT == 0:
            compressed(miners.carry())
        events = miners.do(job, fixes)
        if is_stored:
            list(map(orjson.dumps, events))
            compressed(miners.memory())
        seconds.append(time.process_time() - started_s)
        assert not events[-1]["properties"]["overloaded"]
        patterns |= {event["id"]: event["properties"] for event in events[:-1]}
    return float(np.mean(seconds[WINDOW_SLIDES:])), patterns


def check(points, meetings):
    """`mine` finds the same, and in some of them the parties' positions, second by second, agree."""
    whole = mine_points(points, config_of("encounter", max_patterns=10**6)).events[:-1]
    assert {event["id"]: event["properties"]["last_seen"] for event in whole} == {
        key: meeting["last_seen"] for key, meeting in meetings.items()
    }
    ids = points.id.texts
    for meeting in list(meetings.values())[:: len(meetings) // CHECKED + 1]:
        start_s, end_s = (datetime.fromisoformat(meeting[name]).timestamp() for name in ("started", "last_seen"))
        times_ms = 1000 * np.arange(start_s, end_s + 2)
        one, other = (
            np.array([np.interp(times_ms, own.time_ms, axis) for axis in geocentric(own.lat, own.lon)])
            for own in (points[ids == name] for name in meeting["members"])
        )
        apart_m = np.linalg.norm(one - other, axis=0)
        assert meeting["duration_s"] >= 600 and max(apart_m[:2].min(), apart_m[-2:].min()) < 201
        assert abs(apart_m.min() - meeting["closest_m"]) < 25


def main(sizes):
    gc.set_threshold(200_000, 20, 20)  # as every command does
    rows = []
    for vehicles in sizes:
        duration_ms = 60_000 * (WINDOW_SLIDES + TIMED_SLIDES)
        city = simulate(Scenario(vehicles=vehicles, interval_ms=1000 * INTERVAL_S, duration_ms=duration_ms)).points
        costs_s = []
        for copies in (1, 10):
            slides = stored_slides(side_by_side(city, copies) if copies > 1 else city)
            encounter_s, meetings = mine_stage("encounter", slides)
            convoy_s, convoys = mine_stage("convoy", slides, max_gap="0s")
            assert meetings and convoys
            if copies == 1:
                check(city, meetings)
            costs_s.append(encounter_s)
            fleet = f"{copies} × {vehicles:,} vehicles"
            against, growth = encounter_s / convoy_s, encounter_s / costs_s[0]
            times = f"{1000 * encounter_s:,.1f} ms", f"{1000 * convoy_s:,.1f} ms"
            rows.append([fleet, f"{len(meetings):,}", *times, f"{against:.2f}×", f"{growth:.1f}×"])
            target(f"Encounters, {fleet}: cost against convoys", against, at_most=1)
        target(f"Encounters, {fleet}: cost against one city", growth, at_most=12)
    header = ["Fleet", "Meetings", "Encounters, a slide", "Convoys, a slide", "Against convoys", "Against one city"]
    print_table(f"Encounters, with a fix every {INTERVAL_S} s", header, rows)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or VEHICLES)
