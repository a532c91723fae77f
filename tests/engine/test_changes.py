"""Stages that are restarted under other settings."""

import pytest

from stream_miner.model.panes import Pane
from stream_miner.plan import load_config
from tests.engine.stages import Stages
from tests.support import apply_events, drive, named, points_of, route_config

POINTS = points_of([row for car in range(3) for row in drive(f"car {car}", car, fixes=60, city="porto")])
PANES = [Pane(POINTS[start : start + 45]) for start in range(0, 180, 45)]


def restarted(configs, partitions=1):
    """The events, with a pane for each configuration in turn."""
    stages, events = Stages(configs[0], partitions), []
    for config, pane in zip(configs, PANES, strict=False):
        events += stages.restart(config)
        events += [event for slide in stages.feed(pane) for event in slide.events]
    return events


@pytest.mark.parametrize("split_by", [None, "country"])
@pytest.mark.parametrize("partitions", [1, 3])
def test_the_patterns_of_a_split_that_is_no_more_end(split_by, partitions):
    events = restarted([route_config(split_by="city"), route_config(split_by=split_by)], partitions)
    assert "porto" in {new["split"] for new in named(events, "appeared")}
    assert not [key for key in apply_events({}, events) if "/porto/" in key]


def test_a_miner_that_comes_back_goes_on_counting_its_events():
    other = load_config({"miners": {"other": {"kind": "convoy"}}})
    events = restarted([route_config(), other, other, route_config()])
    own = [event["properties"] for event in events if event["properties"]["miner"] == "r"]
    assert [event["seq"] for event in own] == list(range(1, len(own) + 1))
    assert "miner_removed" in [event.get("reason") for event in own[:-1]]


@pytest.mark.parametrize("before", [{"other": {"kind": "convoy"}}, {"r": {"kind": "route", "where": {"city": "faro"}}}])
@pytest.mark.parametrize("partitions", [1, 3])
def test_a_miner_that_is_new_or_chooses_other_fixes_starts_with_a_full_window(before, partitions):
    def points_in_the_window(configs):
        slides = named(restarted(configs, partitions), "slide")
        return {slide["window_end"]: slide["points"] for slide in slides if slide["split"] == "porto"}

    config = route_config(split_by="city")
    found, expected = (
        points_in_the_window([load_config({"miners": before}), config]),
        points_in_the_window([config] * 2),
    )
    assert 0 < len(found) < len(expected)
    assert found.items() <= expected.items()


def test_a_new_slide_length_keeps_every_point_in_the_window():
    configs = [route_config({"slide": slide}) for slide in ("1min", "40s", "3min", "10s")]
    last = named(restarted(configs), "slide")[-1]
    assert last["points"] == named(restarted([configs[-1]] * 4), "slide")[-1]["points"] > 150
