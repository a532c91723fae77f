"""The event clock of a live feed, seen through the engine."""

from collections import Counter

import numpy as np
import pytest

from stream_miner.engine.core import Engine
from stream_miner.model.panes import Pane
from stream_miner.model.reasons import Reason
from tests.support import T0_MS, drive, fix, named, points_of, route_config

YEAR_S = 365 * 86_400
TWO = {"partitions": {"": 2}}


class Feed:
    def __init__(self, size="10min", **window):
        self.engine, self.slides = Engine(route_config({"size": size, **window})), []

    def send(self, fixes=(), **pane):
        points = {"points": points_of(fixes, sort=False)} if fixes else {}
        self.slides += self.engine.feed(Pane(**points, **pane))
        return self

    @property
    def minutes(self):
        return [(slide.end_ms - T0_MS) // 60_000 for slide in self.slides]

    @property
    def rejected(self):
        return Counter(Reason(reason) for slide in self.slides for reason in slide.reasons)

    @property
    def events(self):
        return [event for slide in self.slides for event in slide.events]


def test_a_slide_closes_when_the_clock_is_lateness_past_its_end():
    feed = Feed().send(drive("a", 0, fixes=9))
    assert feed.minutes == []
    assert feed.send([fix("a", 90, 900)]).minutes == [1]


def test_points_are_put_in_order_within_lateness():
    fixes = drive("a", 0, fixes=20)
    newest_first = [row for start in range(0, 20, 4) for row in reversed(fixes[start : start + 4])]
    assert Feed().send(newest_first).events == Feed().send(fixes).events != []


def test_a_later_point_counts_from_the_next_slide_if_it_can():
    feed = Feed().send(drive("lorry", 0, fixes=2) + drive("b", 20, fixes=90))
    assert feed.minutes[-1] == 14
    feed.send([fix("lorry", 100, 200), fix("lorry", 700, 300), fix("b", 705, 0), fix("b", 935, 9150)])
    assert (feed.slides[-1].accepted, feed.rejected) == (6 + 1, {Reason.late: 2})


@pytest.mark.parametrize("at", [0, 1, 2, 30])
@pytest.mark.parametrize("wrong_s", [75 * YEAR_S, -19.6 * YEAR_S, -T0_MS / 1000])
def test_one_bad_date_harms_nothing(wrong_s, at):
    fixes = sorted(drive("a", 0, fixes=30) + drive("b", 1, fixes=30), key=lambda row: row[1])
    events = Feed().send([*fixes[:at], fix("a", wrong_s, 0), *fixes[at:]]).events
    assert sum(sum(slide.pop("rejected", {}).values()) for slide in named(events, "slide")) == (wrong_s < 0)
    assert events == Feed().send(fixes).events != []


def test_a_burst_from_one_bad_clock_does_not_drag_the_others():
    feed = Feed().send(drive("a", 0) + drive("broken", 86_400) + drive("a", 100))
    assert (feed.minutes, feed.rejected) == ([1, 2], {})


def test_a_feed_of_one_vehicle_crosses_a_night():
    feed = Feed("2min").send(drive("a", 0) + drive("a", 36_000))
    assert (feed.minutes, feed.rejected) == ([1, 2, 3, 4, 601], {})


def test_a_fix_never_moves_the_clock_past_its_record():
    fixes = [*drive("a", 0, fixes=5), fix("fast", 280, 0)]
    assert Feed().send(fixes, received_ms=np.full(6, T0_MS + 45_000)).minutes == []


def test_the_slowest_partition_holds_the_clock_and_nothing_in_it_is_late():
    feed = Feed().send(drive("a", 0, fixes=600), partition=0, **TWO)
    assert feed.minutes == []
    feed.send(drive("b", 0, fixes=20), partition=1, **TWO)
    assert (feed.minutes, feed.rejected) == ([1, 2], {})


def test_an_idle_partition_holds_nothing_up():
    feed = Feed().send(drive("a", 0, fixes=20), partition=0, **TWO).send(idle_ms=10_000, partition=1, **TWO)
    assert feed.minutes == [1, 2]


def test_a_partition_of_wrong_clocks_holds_nothing_up():
    feed = Feed().send(drive("rolled-over", -19.6 * YEAR_S), partition=1, caught_up=True, **TWO)
    feed.send(drive("a", 0, fixes=20), partition=0, caught_up=True, **TWO)
    assert (feed.minutes, feed.rejected) == ([1, 2], {Reason.stray_time: 10})


def test_past_the_outage_a_silent_feed_ends_its_patterns_and_keeps_a_heartbeat():
    feed = Feed("3min", outage="0s").send(sorted(drive("a", 0) + drive("b", 1), key=lambda row: row[1]))
    for _ in range(18):
        feed.send(idle_ms=30_000)
    assert feed.minutes == list(range(1, 11))
    assert named(feed.events, "appeared")
    assert named(feed.events, "slide")[-1]["patterns"] == 0


def test_an_idle_partition_with_a_backlog_is_waited_for():
    feed = Feed("2min").send(drive("a", 0), partition=0, **TWO).send(idle_ms=10_000, partition=1, **TWO)
    assert feed.send(drive("a", 100, fixes=90), partition=0, busy=["/1"], **TWO).minutes == [1]
    feed.send(drive("b", 100, fixes=90), partition=1, **TWO)
    assert (feed.minutes[-1], feed.rejected) == (16, {})


def test_a_topic_that_is_no_longer_an_input_holds_nothing_up():
    feed = Feed().send(drive("a", 0, fixes=20), partitions={"": 1, "old": 1})
    assert feed.minutes == []
    assert feed.send([fix("a", 200, 2000)]).minutes == [1, 2]
