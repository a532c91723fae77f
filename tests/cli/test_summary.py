"""With `split_by`, each figure of the summary is of all the splits."""

import pytest

import stream_miner
from stream_miner.plan import load_config
from stream_miner.run.summary import Findings
from stream_miner.write.logs import text_table
from tests.support import drive, points_of, replayed
from tests.web.scenes import Story, ranked, route

CONFIG = load_config({"miners": {"m": {"kind": "route", "min_support": 2, "split_by": "firm"}}})


def slide(minute, split, **more):
    times = {"window_start": "2024-01-01T07:00:00Z", "window_end": f"2024-01-01T08:0{minute}:00Z"}
    return {"properties": {"event": "slide", "miner": "m", "split": split, "points": 9, **times, **more}}


def said(events, sliding=True):
    findings = Findings(CONFIG)
    findings.add(events)
    (line,) = findings.lines(sliding)
    return line


def test_patterns_and_points_add_up():
    fixes = [fix for firm in "abc" for bus in "12" for fix in drive(firm + bus, 0, firm=firm)]
    assert said(replayed(points_of(fixes), CONFIG)).endswith(" routes appeared, 3 stand at the end on 3 roads")
    patterns = stream_miner.mine(text_table(points_of(fixes)), CONFIG)
    assert repr(patterns) == "<Patterns: 3 found; 60 rows, 60 accepted, 0 rejected>"
    counts = {summary["split"]: (summary["patterns"], summary["points"]) for summary in patterns.summaries}
    assert counts == {None: (0, 0), "a": (1, 20), "b": (1, 20), "c": (1, 20)}


def test_branches_are_routes_but_no_roads():
    routes = {"a": ranked(route(9), 1), "b": ranked(route(8), branch_of="a"), "c": ranked(route(3, 900), 2)}
    findings = Findings(load_config({"miners": {"busy": {"kind": "route"}}}))
    findings.add(Story()(busy=routes))
    assert list(findings.lines(sliding=False)) == ["busy: 3 routes on 2 roads"]


@pytest.mark.parametrize(
    ("keys", "sliding", "has_floor"),
    [({}, True, True), ({}, False, False), ({"slack": "0%"}, True, False), ({"min_support": 9}, True, False)],
)
def test_the_usual_causes_name_the_floor_only_where_there_is_one(keys, sliding, has_floor):
    (line,) = Findings(load_config({"miners": {"m": {"kind": "route", **keys}}})).lines(sliding)
    assert ("a count such as `min_support = 2` goes lower" in line) == has_floor


def test_a_window_counts_once_however_many_of_its_splits_are_overloaded():
    events = [slide(minute, split, overloaded=True, advice="do less") for minute in (1, 2) for split in "abcde"]
    assert said([*events, slide(2, "f")]).endswith("; overloaded in 2 windows; for 'a', 'b', 'c' and 2 more: do less")


def test_no_split_hides_what_an_earlier_one_said():
    events = [
        slide(1, None, advice="raise `max_splits`"),
        slide(1, "a", overloaded=True, advice="do less", missing_features=2),
        slide(1, "b", truncated=True, advice="check the layer", missing_features=3),
        slide(1, "c", truncated=False, overloaded=False),
    ]
    assert said(events, sliding=False) == (
        "m: 0 patterns; overloaded; raise `max_splits`; for 'a': do less; for 'b': check the layer; "
        "more were left out by `max_patterns`; 5 points lack one of its `features`"
    )


@pytest.mark.parametrize(("keys", "count"), [({}, 1), ({"max_patterns": 3}, 0)])
def test_a_cut_is_a_warning_unless_the_limit_was_chosen(keys, count):
    findings = Findings(load_config({"miners": {"m": {"kind": "route", **keys}}}))
    findings.add([slide(1, None, truncated=True)])
    assert len(findings.warnings(sliding=False)) == count


def test_no_stop_is_not_said_of_the_points_without_a_split_when_there_are_none():
    miner = {"kind": "sequence", "places": "grid:200m", "visit": "pass", "min_support": 2, "split_by": "firm"}
    fixes = [*drive("1", 0, firm="a"), *drive("2", 0, firm="a")]
    patterns = stream_miner.mine(text_table(points_of(fixes)), {"miners": {"m": miner}})
    assert patterns and [summary.get("advice") for summary in patterns.summaries] == [None, None]
