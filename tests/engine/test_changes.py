"""An engine that is rebuilt under other settings."""

import pytest

from stream_miner.config import load_config
from stream_miner.engine import Engine
from stream_miner.kafka.packing import pack, unpack
from stream_miner.tracks.panes import Pane
from tests.support import apply_events, drive, named, points_of, route_config

POINTS = points_of([row for car in range(3) for row in drive(f"car {car}", car, fixes=60, city="porto")])
PANES = [Pane(POINTS[start : start + 45]) for start in range(0, 180, 45)]


def restarted(configs, owns=lambda *_: True):
    """The events, with a pane for each configuration in turn."""
    snapshot, memory, end_ms, events = Engine(configs[0]).snapshot(), {}, 0, []
    for number, config in enumerate(configs):
        engine = Engine(config, snapshot, owns)
        for pane in PANES[:number]:
            engine.take(pane)
            engine.catch_up(end_ms)
        events += engine.recall(memory)
        events += [event for slide in engine.feed(PANES[number]) for event in slide.events]
        memory, end_ms = unpack(pack(engine.memory()), "memory"), engine.end_ms
    return events


@pytest.mark.parametrize("split_by", [None, "country"])
@pytest.mark.parametrize("owns", [lambda *_: True, lambda _, split: split == "porto"])
def test_the_patterns_of_a_split_that_is_no_more_end(split_by, owns):
    events = restarted([route_config(split_by="city"), route_config(split_by=split_by)], owns)
    assert "porto" in {new["split"] for new in named(events, "appeared")}
    assert not [key for key in apply_events({}, events) if "/porto/" in key]


def test_a_miner_that_comes_back_goes_on_counting_its_events():
    other = load_config({"miners": {"other": {"kind": "convoy"}}})
    events = restarted([route_config(), other, other, route_config()])
    own = [event["properties"] for event in events if event["properties"]["miner"] == "r"]
    assert [event["seq"] for event in own] == list(range(1, len(own) + 1))
    assert "miner_removed" in [event.get("reason") for event in own[:-1]]
