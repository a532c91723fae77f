"""Events depend on the panes alone: not on how they are cut, nor on a rebuild."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_miner.engine.core import Engine
from stream_miner.engine.logs import log_span
from stream_miner.model.panes import Mark, Pane
from stream_miner.plan import load_config
from stream_miner.read.logs import read_logs
from stream_miner.read.tally import Tally
from tests.engine.stages import Stages
from tests.fleet import simulate_fleet
from tests.miners.streams import group_cases, route_cases, sequence_cases
from tests.support import points_of, real_data, replayed, route_config


def dirty(fixes, random):
    """Out of order, with repeats, jumps, no trip ids for some cars, and an attribute that changes."""
    rows = [
        (name, time_ms, lat, lon, trip * (name < "car-3"), {**own, "fare": "abb"[time_ms // 100_000 % 3]})
        for name, time_ms, lat, lon, trip, own in fixes
    ]
    rows += [rows[at] for at in random.integers(len(rows), size=5)]
    rows += [(rows[at][0], rows[at][1] + 1, 10.0, 10.0, *rows[at][4:]) for at in random.integers(len(rows), size=3)]
    delays_ms = random.exponential(20_000, len(rows))
    return points_of([rows[at] for at in np.argsort([row[1] for row in rows] + delays_ms)], sort=False)


def cut(points, count, random):
    bounds = [0, *sorted(random.integers(len(points), size=count - 1)), len(points)]
    return [Pane(points[a:b]) for a, b in pairwise(bounds)]


def outcome(slides):
    return [(slide.events, slide.accepted, slide.reasons.tolist(), slide.rejected.time_ms.tolist()) for slide in slides]


def fed(config, panes):
    engine = Engine(config)
    return outcome(slide for pane in panes for slide in engine.feed(pane))


def rebuilt_before_every_pane(config, panes, partitions=1):
    stages, slides = Stages(config, partitions), []
    for pane in panes:
        assert stages.restart() == []
        slides += stages.feed(pane)
    return outcome(slides)


def with_split(config, split, **more):
    miners = {name: miner.model_copy(update={"split_by": split, **more}) for name, miner in config.miners.items()}
    return config.model_copy(update={"miners": miners})


@given(route_cases() | group_cases() | sequence_cases(), st.integers(0, 1000), st.sampled_from([None, "fare"]))
def test_cutting_the_input_differently_changes_nothing(case, seed, split):
    random, config = np.random.default_rng(seed), with_split(case.config, split)
    points = dirty(case.fixes, random)
    whole = fed(config, [Pane(points)])
    assert len(whole) > 5
    assert fed(config, cut(points, 7, random)) == whole
    assert fed(config, [Pane(points[at : at + 1]) for at in range(len(points))]) == whole


@given(route_cases() | group_cases() | sequence_cases(), st.integers(0, 1000), st.sampled_from([None, "fare"]))
def test_rebuilding_changes_nothing(case, seed, split):
    random, config = np.random.default_rng(seed), with_split(case.config, split)
    panes = cut(dirty(case.fixes, random), 15, random)
    assert rebuilt_before_every_pane(config, panes) == fed(config, panes)


@given(route_cases() | group_cases() | sequence_cases(), st.integers(0, 1000), st.sampled_from([1, 9]))
def test_partitions_that_share_the_lanes_give_the_events_of_one(case, seed, max_splits):
    random, config = np.random.default_rng(seed), with_split(case.config, "fare", max_splits=max_splits)
    panes = cut(dirty(case.fixes, random), 5, random)
    shared = rebuilt_before_every_pane(config, panes, partitions=3)
    by_split = [
        (sorted(events, key=lambda event: event["properties"]["split"] or ""), *rest) for events, *rest in shared
    ]
    assert by_split == fed(config, panes)


def test_rebuilding_changes_nothing_on_porto():
    config = route_config({"size": "2h"}, tolerance="60m", min_support="2.5%")
    points = read_logs([real_data("porto/porto_7733_trips.csv.gz")], config, Tally())[30_000:90_000]
    panes = cut(points, 25, np.random.default_rng(1))
    expected = fed(config, panes)
    assert sum(len(slide[0]) for slide in expected) > 5000
    assert rebuilt_before_every_pane(config, panes) == expected


@pytest.mark.parametrize("seed", range(5))
def test_marked_partitions_give_the_replays_events_in_any_interleaving(seed):
    config, random = load_config({"window": {"size": "10min"}}), np.random.default_rng(seed)
    points = simulate_fleet(trips=40, duration_ms=1_200_000, seed=seed)
    span, owners, queues = log_span(points, 60_000), random.integers(3, size=len(points)), []
    for partition in range(3):
        own, where = points[owners == partition], {"partition": partition, "partitions": {"": 3}}
        queue = [Pane(idle_ms=10_000, **where), Pane(mark=Mark("start", span.start_ms), **where)]
        for end_ms in range(span.start_ms + 60_000, span.end_ms + 1, 60_000):
            mark = Mark("end" if end_ms == span.end_ms else "slide", end_ms)
            queue.append(Pane(own[(own.time_ms >= end_ms - 60_000) & (own.time_ms < end_ms)], mark=mark, **where))
        queues.append([*queue, Pane(idle_ms=600_000, **where)])
    turns = (
        random.permutation([n for n, queue in enumerate(queues) for _ in queue])
        if seed
        else np.repeat(range(3), len(queues[0]))
    )
    found = fed(config, [queues[turn].pop(0) for turn in turns])
    assert [event for slide in found for event in slide[0]] == replayed(points, config)
