"""Sequences beside their peers: `python -m benchmarks.sequences [window] [slides] [places]`."""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import DATA, print_table, target, timed
from benchmarks.memberships import HOUR_MS, tdrive_rows
from stream_miner.miners.family import Setup
from stream_miner.miners.sequences.counter import SequenceCounter
from stream_miner.miners.sequences.database import WindowStops
from stream_miner.miners.sequences.miner import SequenceMiner, rules_of
from stream_miner.miners.sequences.query import places_of, query_of
from stream_miner.miners.sequences.stops import StopFinder
from stream_miner.model.points import FOREVER_MS, Points
from stream_miner.model.texts import TextColumn
from stream_miner.model.window import Window
from stream_miner.plan import load_config
from stream_miner.track.trips import Tracks, cut_trips

SIGHTS = DATA / "layers" / "beijing_tourism.csv"
NO_LAYERS = load_config().resources
CELLS = {"kind": "sequence", "places": "h3:7", "min_stay": "0s", "still_within": "any", "max_patterns": 100_000}
CASES = {"Any gap": {"max_gap": "any", "min_support": 100}, "Consecutive": {"max_gap": 0, "min_support": 5}}
START_MS, WINDOW_MS, SLIDE_MS, SLIDES, PEER_EVERY = 10 * HOUR_MS, 4 * HOUR_MS, 120_000, 30, 15
PLACE_COUNTS, PLACE_RADIUS, SEED = (1000, 100_000), "50m", 1


def tdrive_points(rows):
    ids = rows["taxi"].cast(pl.String).to_numpy()
    return Points(
        TextColumn.of(ids),
        rows["time_ms"].to_numpy(),
        rows["lat"].to_numpy(),
        rows["lon"].to_numpy(),
        TextColumn.blank(len(rows)),
    )


def cleaned(points, config):
    return cut_trips(Tracks(), points, config.trips, 0, FOREVER_MS).fixes


def stop_count(points, config):
    """With cleaning."""
    settings = config.miners["m"]
    return len(
        StopFinder(settings, places_of(settings, config.resources), config.trips.gap_ms, {}).find(
            cleaned(points, config), 0, FOREVER_MS
        )
    )


def at_places(path, radius):
    miner = {"kind": "sequence", "places": "p", "radius": radius}
    return load_config({"layers": {"p": {"path": path}}, "miners": {"m": miner}})


def peer(database, settings):
    """The seconds, count and name of the faster peer. prefixspan cannot limit gaps."""
    from prefixspan import PrefixSpan
    from sequential.seq2pat import Attribute, Seq2Pat

    symbols = (np.unique(database.symbols, return_inverse=True)[1] + 1).tolist()
    lists = [symbols[start:stop] for start, stop in zip(database.starts[:-1], database.starts[1:], strict=True)]

    def with_prefixspan():
        miner = PrefixSpan(lists)
        miner.minlen, miner.maxlen = 2, settings.max_stops
        return len(miner.frequent(settings.min_support.count))

    def with_seq2pat():
        miner = Seq2Pat(lists, max_span=None)
        if settings.max_gap == 0:
            miner.add_constraint(Attribute([list(range(len(own))) for own in lists]).gap() <= 1)
        return sum(len(found) - 1 <= settings.max_stops for found in miner.get_patterns(settings.min_support.count))

    ways = {"Seq2Pat": with_seq2pat, **({"prefixspan": with_prefixspan} if settings.max_gap == "any" else {})}
    return min((*timed(way, repeats=1), name) for name, way in ways.items())


def sliding(rows, case):
    """The settings, and each slide's fixes and window, the first of which is a full one."""
    config = load_config({"miners": {"m": {**CELLS, **case}}})
    points, tracks, slides = tdrive_points(rows), Tracks(), []
    for number in range(SLIDES + 1):
        end_ms = START_MS + WINDOW_MS + number * SLIDE_MS
        entered = points[slice(*np.searchsorted(points.time_ms, [end_ms - SLIDE_MS if number else START_MS, end_ms]))]
        tracks, fixes, *_ = cut_trips(tracks, entered, config.trips, end_ms - WINDOW_MS, end_ms)
        slides.append((fixes, Window(end_ms - WINDOW_MS, end_ms)))
    return config.miners["m"], slides


def databases(settings, slides):
    finder, window = (
        StopFinder(settings, places_of(settings, NO_LAYERS), 900_000, {}),
        WindowStops(settings, query_of(settings, NO_LAYERS), NO_LAYERS.zone),
    )
    for fixes, span in slides:
        window.add(finder.find(fixes, *span), span.start_ms)
        window.settle(span.start_ms)
        yield window.database


def counter_of(settings, live):
    return SequenceCounter(rules_of(settings, query_of(settings, NO_LAYERS)), settings.max_patterns, live)


def one_window(rows):
    table = []
    for name, case in CASES.items():
        settings, slides = sliding(rows, case)
        database = next(databases(settings, slides))
        ours_s, count = timed(lambda s, d: len(counter_of(s, False).update(d, s.min_support.count)), settings, database)
        theirs_s, theirs, way = peer(database, settings)
        table.append(
            [
                name,
                f"{len(database.symbols):,}",
                f"{count:,}",
                f"{ours_s:.3f} s",
                way,
                f"{theirs:,}",
                f"{theirs_s:.2f} s",
            ]
        )
        table[-1].append(f"{theirs_s / ours_s:.0f}×")
        target(f"Sequences, one window, {name.lower()}: against {way}", theirs_s / ours_s, at_least=2)
    header = ["Gaps", "Stops", "Sequences", "Time", "Faster peer", "Its sequences", "Its time", "Ratio"]
    print_table("One window (target: at least 2×)", header, table)


def slides(rows):
    table = []
    for name, case in CASES.items():
        settings, steps = sliding(rows, case)
        counter, miner, ours, whole, theirs = (
            counter_of(settings, True),
            SequenceMiner(settings, Setup(NO_LAYERS, 900_000, SLIDE_MS, live=True, carry={})),
            [],
            [],
            [],
        )
        for number, (database, step) in enumerate(zip(databases(settings, steps), steps, strict=True)):
            ours.append(timed(counter.update, database, settings.min_support.count, repeats=1)[0])
            whole.append(timed(miner.slide, *step, repeats=1)[0] + timed(miner.mine, repeats=1)[0])
            if number % PEER_EVERY == PEER_EVERY // 2:
                theirs.append(peer(database, settings)[0])
        ours_s, whole_s, theirs_s = np.mean(ours[1:]), np.mean(whole[1:]), np.mean(theirs)
        target(f"Sequences, counting a slide, {name.lower()}: against the faster peer", theirs_s / ours_s, at_least=20)
        table.append(
            [
                name,
                f"{1000 * ours_s:.0f} ms",
                f"{1000 * theirs_s:.0f} ms",
                f"{theirs_s / ours_s:.0f}×",
                f"{1000 * whole_s:.0f} ms",
            ]
        )
    header = ["Gaps", "Mean slide", "Faster peer again", "Ratio", "With stop detection and leg times"]
    print_table("A window of 120 slides (target: at least 20×)", header, table)


def places(rows):
    points, random, results = tdrive_points(rows), np.random.default_rng(SEED), []
    with tempfile.TemporaryDirectory() as folder:
        for count in PLACE_COUNTS:
            near = random.choice(len(points), count)
            lat, lon = (column[near] + random.normal(0, 0.002, count) for column in (points.lat, points.lon))
            pl.DataFrame({"lat": lat, "lon": lon}).write_csv(Path(folder, "places.csv"))
            load_s, config = timed(at_places, Path(folder, "places.csv"), PLACE_RADIUS, repeats=1)
            results.append((count, load_s, *timed(stop_count, points, config)))
    table = [
        [f"{count:,}", f"{load_s:.2f} s", f"{found:,}", f"{seconds:.2f} s", f"{seconds / results[0][2]:.2f}×"]
        for count, load_s, seconds, found in results
    ]
    target("Stop detection, time for 100× the places", results[1][2] / results[0][2], at_most=2)
    print_table(f"{len(points):,} points (target: at most 2×)", ["Places", "Start-up", "Stops", "Time", "Ratio"], table)


def main(parts):
    warnings.simplefilter("ignore")
    rows = tdrive_rows()
    at_places(SIGHTS, PLACE_RADIUS)
    for name, part in {"window": one_window, "slides": slides, "places": places}.items():
        if name in parts or not parts:
            part(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
