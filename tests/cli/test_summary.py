"""With `split_by`, each figure of the summary is of all the splits."""

import stream_miner
from stream_miner.cli.summary import Findings
from stream_miner.config import load_config
from stream_miner.outputs.logs import text_table
from tests.support import drive, points_of, replayed

CONFIG = load_config({"miners": {"m": {"kind": "route", "min_support": 2, "split_by": "firm"}}})


def slide(minute, split, **more):
    times = {"window_start": "2024-01-01T07:00:00Z", "window_end": f"2024-01-01T08:0{minute}:00Z"}
    return {"properties": {"event": "slide", "miner": "m", "split": split, "points": 9, **times, **more}}


def said(events, capsys, sliding=True):
    findings = Findings(CONFIG)
    findings.add(events)
    findings.say(sliding)
    return capsys.readouterr().err.strip()


def test_patterns_and_points_add_up(capsys):
    fixes = [fix for firm in "abc" for bus in "12" for fix in drive(firm + bus, 0, firm=firm)]
    assert said(replayed(points_of(fixes), CONFIG), capsys).endswith(" patterns appeared, 3 stand at the end")
    patterns = stream_miner.mine(text_table(points_of(fixes)), CONFIG)
    assert repr(patterns) == "<Patterns: 3 found; 60 rows, 60 accepted, 0 rejected>"
    counts = {summary["split"]: (summary["patterns"], summary["points"]) for summary in patterns.summaries}
    assert counts == {None: (0, 0), "a": (1, 20), "b": (1, 20), "c": (1, 20)}


def test_a_window_counts_once_however_many_of_its_splits_are_overloaded(capsys):
    events = [slide(minute, split, overloaded=True, advice="do less") for minute in (1, 2) for split in "abcde"]
    assert said([*events, slide(2, "f")], capsys).endswith(
        "; overloaded in 2 windows; for 'a', 'b', 'c' and 2 more: do less"
    )


def test_no_split_hides_what_an_earlier_one_said(capsys):
    events = [
        slide(1, None, advice="raise `max_splits`"),
        slide(1, "a", overloaded=True, advice="do less", missing_features=2),
        slide(1, "b", truncated=True, advice="check the layer", missing_features=3),
        slide(1, "c", truncated=False, overloaded=False),
    ]
    assert said(events, capsys, sliding=False) == (
        "m: 0 patterns; overloaded; raise `max_splits`; for 'a': do less; for 'b': check the layer; "
        "more were left out by `max_patterns`; 5 points lack one of its `features`"
    )


def test_no_stop_is_not_said_of_the_points_without_a_split_when_there_are_none():
    miner = {"kind": "sequence", "places": "grid:200m", "visit": "pass", "min_support": 2, "split_by": "firm"}
    fixes = [*drive("1", 0, firm="a"), *drive("2", 0, firm="a")]
    patterns = stream_miner.mine(text_table(points_of(fixes)), {"miners": {"m": miner}})
    assert patterns and [summary.get("advice") for summary in patterns.summaries] == [None, None]
