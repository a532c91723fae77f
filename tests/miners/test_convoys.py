"""A convoy is one episode."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_miner.engine.core import Engine
from stream_miner.engine.logs import mine_points, replay_points
from stream_miner.errors import InputError
from stream_miner.model.panes import Pane
from stream_miner.model.window import format_time
from stream_miner.plan import load_config
from stream_miner.read.logs import read_logs
from stream_miner.read.tally import Tally
from tests.engine.stages import Stages
from tests.miners.slow_convoys import SlowConvoys
from tests.miners.slow_groups import prepare
from tests.miners.streams import group_cases
from tests.miners.test_group_rules import SCHEMA
from tests.support import T0_MS, apply_events, fix, named, points_of, real_data, replayed

CASES = group_cases(["convoy"], ["1s", "30s", "1min", "3min"]).filter(lambda case: "daily" not in case.miner["time"])


def config_of(window=None, trips=None, **miner):
    return load_config({"window": window or {}, "trips": trips or {}, "miners": {"m": {"kind": "convoy", **miner}}})


def told(convoys):
    return Counter((tuple(one["members"]), one["started"], one["last_seen"], one["support"]) for one in convoys)


def expected(episodes, bin_ms):
    return Counter(
        (tuple(sorted(one.members)), format_time(one.started * bin_ms), format_time(one.last * bin_ms), one.support)
        for one in episodes
    )


@settings(max_examples=2 * settings().max_examples)
@given(CASES, st.sampled_from(["150s", "10min"]))
def test_the_episodes_are_right_after_every_slide(case, silence):
    config = config_of(case.window, {"gap": silence}, **{**case.miner, "max_patterns": 10_000})
    slow, standing = SlowConvoys(config), {}
    # Two of the cars fall silent, and no car stays long enough in one place for its trip to end.
    rows = [row for row in case.fixes if row[0] > "car-1" or row[1] < T0_MS + 360_000]
    fixes, slides = prepare(rows, slow.settings), list(replay_points(points_of(rows), config))
    accepted = set()
    for slide in slides:
        accepted |= set(zip(slide.fixes.points.id.tolist(), slide.fixes.points.time_ms.tolist(), strict=True))
        known = [one for one in fixes if (one.trip.split("@")[0], one.time_ms) in accepted]
        in_window = [one for one in known if one.time_ms >= slide.end_ms - config.window.size_ms]
        episodes, endings = slow.slide(in_window, slide.end_ms)
        apply_events(standing, slide.events)
        assert told(event["properties"] for event in standing.values()) == expected(episodes, slow.bin_ms)
        assert {frozenset(one["members"]): one["reason"] for one in named(slide.events, "ended")} == endings
        for event in slide.events[:2]:
            SCHEMA.validate(event)


@given(CASES)
def test_the_episodes_are_right_for_a_whole_log(case):
    config = config_of(**{**case.miner, "max_patterns": 10_000})
    slow, events = SlowConvoys(config), mine_points(points_of(case.fixes), config).events
    assert told(named(events, "appeared")) == expected(slow.whole(prepare(case.fixes, slow.settings)), slow.bin_ms)


def travel(name, minutes, *, every_s=20, offset_s=0, halts=(), turns_at=None, until=None, **more):
    """East at 36 km/h, standing still in each of the `halts`, and north from the minute `turns_at`."""
    rows = []
    for time_s in range(offset_s, 60 * (until or minutes), every_s):
        driven_s = time_s - sum(np.clip(time_s - 60 * start, 0, 60 * (stop - start)) for start, stop in halts)
        north_s = max(time_s - 60 * turns_at, 0) if turns_at else 0
        rows.append(fix(name, time_s, 10 * (driven_s - north_s), 10 * north_s, **more))
    return rows


def story(events):
    """Each appearance and ending, with the minutes of its episode."""
    return [
        (one["event"], "".join(one["members"]), one["started"][11:16], *([one["reason"]] if "reason" in one else []))
        for one in named(events, "appeared", "ended")
    ]


def test_a_long_convoy_keeps_its_start_beyond_the_window():
    points = points_of(travel("a", 120) + travel("b", 120, turns_at=100))
    events = replayed(points, config_of())
    assert story(events) == [("appeared", "ab", "08:00"), ("ended", "ab", "08:00", "parted")]
    assert named(events, "ended")[0]["duration_s"] == 100 * 60
    assert [one["duration_s"] for one in named(mine_points(points, config_of()).events, "appeared")] == [100 * 60]


@pytest.mark.parametrize("start", [20, 20.3, 20.9])
@pytest.mark.parametrize("time", ["10s", "1min", "2min"])
def test_a_halt_of_two_minutes_is_bridged(start, time):
    points = points_of([row for name in "ab" for row in travel(name, 45, halts=[(start, start + 2)])])
    (convoy,) = named(mine_points(points, config_of(time=time)).events, "appeared")
    assert (convoy["started"][11:16], convoy["duration_s"] >= 42 * 60) == ("08:00", True)
    assert story(replayed(points, config_of(time=time))) == [("appeared", "ab", "08:00")]


def test_with_no_gap_a_halt_cuts_the_core():
    points = points_of([row for name in "ab" for row in travel(name, 45, halts=[(20, 22)])])
    (convoy,) = named(mine_points(points, config_of(max_gap="0s")).events, "appeared")
    assert convoy["started"] == convoy["first_seen"] == "2024-01-01T08:22:00Z"


def test_two_journeys_of_one_pair_are_two_episodes():
    points = points_of([row for name in "ab" for row in travel(name, 50, halts=[(20, 25)])])
    events = replayed(points, config_of())
    assert story(events) == [
        ("appeared", "ab", "08:00"),
        ("ended", "ab", "08:00", "stopped"),
        ("appeared", "ab", "08:25"),
    ]
    whole = mine_points(points, config_of()).events[:-1]
    assert sorted(event["properties"]["started"][11:16] for event in whole) == ["08:00", "08:25"]
    assert len({event["id"] for event in whole}) == 2


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (travel("b", 50, until=20), "silent"),
        (travel("b", 50, until=20, trip="one") + travel("b", 50, offset_s=1500, trip="two"), "trip_ended"),
        (travel("b", 50, halts=[(20, 28)]), "parted"),
    ],
)
def test_an_ending_says_why(second, reason):
    assert story(replayed(points_of(travel("a", 50) + second), config_of()))[1] == ("ended", "ab", "08:00", reason)


def test_vehicles_that_report_rarely_are_one_convoy():
    rows = [
        row
        for name, offset_s in zip("abc", (0, 100, 190), strict=True)
        for row in travel(name, 150, every_s=240, offset_s=offset_s)
    ]
    assert story(replayed(points_of(rows), config_of(active_within="2min", max_gap="3min"))) == [
        ("appeared", "abc", "08:04")
    ]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_convoy_waits_for_a_member_that_uploads_in_batches(restarts):
    config = config_of(active_within="2min", max_gap="3min")
    engine = Stages(config, 1) if restarts else Engine(config)
    prompt, batched = travel("a", 90) + travel("b", 90), travel("c", 90)
    events = []
    for minute in range(1, 91):
        end_ms = T0_MS + 60_000 * minute
        rows = [row for row in prompt if end_ms - 60_000 <= row[1] < end_ms]
        rows += [row for row in batched if minute % 8 == 2 and end_ms - 480_000 <= row[1] < end_ms]
        if restarts:
            assert engine.restart() == []
        events += [event for slide in engine.feed(Pane(points_of(rows))) for event in slide.events]
    assert story(events) == [("appeared", "abc", "08:00")]


def test_those_that_go_on_together_keep_their_start():
    points = points_of(travel("a", 130) + travel("b", 130) + travel("c", 130, turns_at=90))
    assert story(replayed(points, config_of())) == [
        ("appeared", "abc", "08:00"),
        ("appeared", "ab", "08:00"),
        ("ended", "abc", "08:00", "parted"),
    ]


def test_a_convoy_that_begins_and_ends_in_one_slide_is_reported():
    points = points_of(travel("a", 90) + travel("b", 90, turns_at=8))
    events = replayed(points, config_of({"slide": "30min"}))
    assert story(events) == [("appeared", "ab", "08:00"), ("ended", "ab", "08:00", "parted")]


def test_new_settings_do_not_repeat_a_convoy_that_has_just_ended():
    points = points_of(travel("a", 50) + travel("b", 50, turns_at=20))
    stages, is_early = Stages(config_of(), 1), points.time_ms < T0_MS + 34 * 60_000
    slides = list(stages.feed(Pane(points[np.flatnonzero(is_early)])))
    assert len(story(event for slide in slides for event in slide.events)) == 2
    assert stages.restart(config_of(min_tiles=6)) == []
    assert (
        story(event for slide in stages.feed(Pane(points[np.flatnonzero(~is_early)])) for event in slide.events) == []
    )


def test_no_part_of_a_convoy_that_has_ended_appears_as_its_start_leaves_the_window():
    rows = travel("a", 100) + travel("b", 100, offset_s=7) + travel("c", 100, offset_s=1740, turns_at=60)
    assert [change[:2] for change in story(replayed(points_of(rows), config_of({"slide": "15min"})))] == [
        ("appeared", "ab"),
        ("appeared", "abc"),
        ("ended", "abc"),
    ]


def test_a_window_that_is_too_short_to_follow_a_convoy_says_so():
    points = points_of(travel("a", 120, every_s=600) + travel("b", 120, every_s=600, offset_s=180))
    advice = {slide.get("advice") for slide in named(replayed(points, config_of({"size": "15min"})), "slide")}
    assert advice == {None, "convoys break up as they leave the window; make it at least 41min"}
    assert len(story(replayed(points, config_of({"size": "41min"})))) == 1


def test_in_the_harbour_a_pair_waits_for_a_trio_that_waits_for_a_fourth():
    config = config_of()
    points = read_logs([real_data("ny-harbor/NYHarbor_2020_06_30_first_hour.csv.gz")], config, Tally())
    appeared = [one["members"] for one in named(replayed(points, config), "appeared")]
    assert ["367000930", "367639120", "368009360"] in appeared
    assert ["367000930", "367639120"] not in appeared
    assert ["367000930", "368009360"] not in appeared


def test_max_patterns_keeps_the_largest_episodes_of_a_whole_log():
    herds = {"abc": 0, "de": 5000, "fg": 10_000, "hijk": 15_000}
    rows = [fix(name, 20 * n, 200 * n, north) for herd, north in herds.items() for name in herd for n in range(30)]
    events = mine_points(points_of(rows), config_of(max_patterns=1)).events
    assert (story(events), events[-1]["properties"]["truncated"]) == ([("appeared", "hijk", "08:00")], True)


def test_only_a_convoy_has_a_gap():
    with pytest.raises(InputError, match="`max_gap` applies only to a convoy"):
        config_of(kind="swarm", max_gap="1min")
