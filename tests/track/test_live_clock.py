"""The clock's rules about the wall clock: 16 vehicles at 1 Hz, on two partitions, with a 2 s slide."""

import numpy as np
import pytest

from stream_miner.engine.core import Engine
from stream_miner.model.panes import Mark, Pane
from stream_miner.plan import load_config
from tests.engine.stages import Stages
from tests.support import T0_MS, apply_events, fix, named, points_of

YEAR_S = 365 * 86_400
CONVOYS = {"kind": "convoy", "time": "2s"}


def config_of(**window):
    window = {"size": "30s", "slide": "2s", "lateness": "3s", **window}
    return load_config({"window": window, "miners": {"together": CONVOYS}})


def wall_ms(second):
    return T0_MS + round(1000 * second)


def pane(second, partition, fixes=(), **more):
    """What a decoder that has read everything writes at this second of the wall clock."""
    if fixes:
        more |= {"points": points_of(fixes, sort=False), "received_ms": np.full(len(fixes), wall_ms(second))}
    return Pane(**{"caught_up": True, **more}, read_ms=wall_ms(second), partition=partition, partitions={"": 2})


def car(number, second):
    """In four convoys, each on both partitions."""
    return fix(f"car-{number}", second, 15 * second + 10 * (number % 4), 2000 * (number // 4))


def driving(seconds):
    return [pane(at, side, [car(n, at) for n in range(side, 16, 2)]) for at in seconds for side in (0, 1)]


def silence(start_s, stop_s):
    return [
        pane(at, side, idle_ms=10_000 if at == start_s + 10 else 1000)
        for at in range(start_s + 10, stop_s + 1)
        for side in (0, 1)
    ]


def run(panes, config=None):
    engine = Engine(config or config_of())
    return engine.tracker, [slide for one in panes for slide in engine.feed(one)]


def events_of(slides):
    return [event for slide in slides for event in slide.events]


def patterns(slides):
    changes = [event for event in events_of(slides) if event["properties"]["event"] != "slide"]
    return [{**event, "properties": {**event["properties"], "seq": 0}} for event in changes]


def gateway_panes(order):
    """Silent from second 40 to second 100."""
    if order == "by time":
        backlog = [
            pane(100, side, [car(n, at) for at in range(40, 100) for n in range(side, 16, 2)]) for side in (0, 1)
        ]
    else:
        backlog = [pane(100 + n / 20, n % 2, [car(n, at) for at in range(40, 100)]) for n in range(16)]
    return [*driving(range(40)), *silence(39, 99), *backlog, *driving(range(100, 130))]


@pytest.mark.parametrize("order", ["by time", "by vehicle"])
def test_a_gateways_backlog_gives_the_patterns_of_the_unbroken_feed(order):
    _, slides = run(gateway_panes(order))
    assert patterns(slides) == patterns(run(driving(range(130)))[1])
    assert len(named(events_of(slides), "appeared")) == 4
    assert sum(len(slide.reasons) for slide in slides) == 0


def test_a_slow_backlog_is_waited_for_while_it_comes():
    backlog = [pane(100 + 2 * n, n % 2, [car(n, at) for at in range(40, 100)]) for n in range(16)]
    _, slides = run([*driving(range(40)), *silence(39, 99), *backlog, *silence(130, 145)])
    assert patterns(slides) == patterns(run(driving(range(100)))[1])


def test_slide_events_go_on_in_a_silence_and_say_how_long_it_is():
    before = events_of(run(driving(range(40)))[1])
    events = events_of(run([*driving(range(40)), *silence(39, 99)])[1])[len(before) :]
    last = before[-1]["properties"]
    assert [event["properties"] for event in events] == [
        {**last, "events": 0, "seq": last["seq"] + number, "silent_s": silent_s}
        for number, silent_s in enumerate(range(10, 61, 2), 1)
    ]


def test_after_the_outage_the_clock_follows_the_wall_clock_and_patterns_end():
    panes, config = [*driving(range(40)), *silence(39, 110)], config_of(outage="1min")
    assert apply_events({}, events_of(run(panes[:-30], config)[1]))
    engine, slides = run(panes, config)
    assert engine.clock.watermark_ms == wall_ms(110)
    assert apply_events({}, events_of(slides)) == {}
    assert slides[-1].events[-1]["properties"]["silent_s"] == 70


@pytest.mark.parametrize("outage", ["0s", "30min"])
def test_a_point_that_is_ahead_waits_for_its_slide_and_moves_nothing(outage):
    ahead, config = [pane(45, 0, [fix("fast", 145, 0, 9000)])], config_of(size="1h", outage=outage)
    engine, slides = run([*driving(range(40)), *ahead, *silence(39, 60)], config)
    usual, expected = run([*driving(range(40)), *silence(39, 60)], config)
    assert (engine.clock.watermark_ms, events_of(slides)) == (usual.clock.watermark_ms, events_of(expected))
    assert engine.waiting_points == usual.waiting_points + 1


def test_a_feed_whose_clocks_are_all_fast_moves_the_clock_as_far_as_the_wall_clock():
    engine, _ = run([pane(at, n % 2, [car(n, at + 100)]) for at in range(20) for n in range(16)])
    assert engine.clock.watermark_ms == wall_ms(19)


def with_a_slow_device(**more):
    cars = [pane(at, 0, [car(n, at) for n in range(16)]) for at in range(100, 200)]
    slow = [pane(at, 1, [fix("slow", at - 60, 15 * at, 9000)], **more) for at in range(100, 200)]
    return run([one for pair in zip(cars, slow, strict=True) for one in pair], config_of(size="5min"))


def test_a_partition_that_runs_behind_holds_the_others_for_lateness_and_its_points_count():
    engine, slides = with_a_slow_device()
    assert engine.clock.watermark_ms == wall_ms(199 - 3)
    assert sum(slide.fixes.points.id.tolist().count("slow") for slide in slides) >= 97
    assert sum(len(slide.reasons) for slide in slides) == 0


def test_a_partition_with_a_backlog_is_waited_for_however_long():
    engine, _ = with_a_slow_device(caught_up=False)
    assert engine.clock.watermark_ms == wall_ms(199 - 60)


def replaying(start_s, stop_s, read_s):
    """A log from a year ago."""
    return [
        pane(read_s, side, [fix(f"old-{side}", at - YEAR_S, at)], mark=Mark("slide", wall_ms(at + 1 - YEAR_S)))
        for at in range(start_s, stop_s)
        for side in (0, 1)
    ]


STARTED = [pane(0, side, mark=Mark("start", wall_ms(-YEAR_S))) for side in (0, 1)]


def test_a_replay_whose_marks_stop_is_over_and_none_of_the_live_points_is_lost():
    _, slides = run([*STARTED, *replaying(0, 10, 0), *driving(range(1, 60))])
    assert patterns(slides) == patterns(run(driving(range(1, 60)))[1]) != []


def test_a_replay_that_only_stalled_goes_on():
    stalled = [pane(at, 0, [fix("old-2", 10 - YEAR_S + at / 1000, 0)]) for at in (1, 300)]
    ended = [pane(301, side, mark=Mark("end", wall_ms(20 - YEAR_S))) for side in (0, 1)]
    engine, slides = run([*STARTED, *replaying(0, 10, 0), *silence(0, 200), *stalled, *replaying(10, 20, 300), *ended])
    assert (engine.clock.mode, sum(slide.accepted for slide in slides), len(slides)) == ("replayed", 42, 10)


def test_losses_above_a_small_share_are_told_once():
    panes = driving(range(40))
    panes[20:20] = [pane(10, 0, rejected={"future": 9, "not_a_point": 500}, lost=7)]
    panes[60:60] = [pane(29, 0, [car(0, -100), car(1, -100)])]
    told = [
        {name: slide[name] for name in ("rejected", "lost") if name in slide}
        for slide in named(events_of(run(panes)[1]), "slide")
    ]
    assert list(filter(None, told)) == [{"rejected": {"future": 9}, "lost": 7}, {"rejected": {"late": 2}}]


def test_a_restart_in_a_silence_or_a_backlog_changes_nothing():
    config, panes = config_of(size="10s"), gateway_panes("by vehicle")
    panes[120:120] = [pane(69, 0, rejected={"malformed": 3})]
    stages, slides = Stages(config), []
    for number, one in enumerate(panes):
        if number % 3 == 0:
            stages.restart()
        slides += stages.feed(one)
    assert events_of(slides) == events_of(run(panes, config)[1])


def test_a_longer_outage_or_lateness_publishes_no_slide_twice():
    stages = Stages(config_of(outage="0s"))
    before = [slide for one in [*driving(range(40)), *silence(39, 59)] for slide in stages.feed(one)]
    stages.restart(config_of(lateness="9s"))
    after = [slide for one in driving(range(60, 90)) for slide in stages.feed(one)]
    assert after[0].end_ms == before[-1].end_ms + 2000
