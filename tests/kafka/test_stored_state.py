"""State that an earlier release stored still opens, and mining goes on from it as it would have.

`python -m tests.kafka.test_stored_state` stores the state of a new format version. Never store a version twice.
"""

import base64
from compression import zstd
from types import SimpleNamespace

import numpy as np
import orjson
import pytest
from aiokafka import TopicPartition

from stream_miner.config import load_config
from stream_miner.engine import Engine
from stream_miner.kafka.checkpoints import Checkpoints
from stream_miner.kafka.messages import decode_pane, encode_pane
from stream_miner.kafka.packing import FORMAT_VERSION, pack, unpack
from stream_miner.tracks.panes import Pane
from tests.fleet import simulate_fleet
from tests.support import ROOT, named

FOLDER = ROOT / "tests" / "data"
MINERS = {
    "busy": {"kind": "route", "min_support": 3},
    "together": {"kind": "swarm", "space": "h3:7", "min_members": 3},
    "crossings": {"kind": "sequence", "places": "h3:7", "visit": "pass", "min_support": 3},
}
TABLES = {"window": {"size": "10min"}, "miners": MINERS}
CONFIG = load_config(TABLES)
PARTITION = TopicPartition("checkpoints", 0)


def pane_of(text):
    return decode_pane(SimpleNamespace(offset=0, value=base64.b64decode(text)))


def load(version):
    return orjson.loads(zstd.decompress((FOLDER / f"format-{version}.json.zst").read_bytes()))


def go_on(stored, config):
    """The standing patterns' ids at the checkpoint, and the events after it."""
    values = {key: value and base64.b64decode(value) for key, value in stored["checkpoints"].items()}
    checkpoint, panes = Checkpoints(config, PARTITION).open(values), list(map(pane_of, stored["panes"]))
    engine = Engine(config, checkpoint.snapshot)
    for pane in panes[checkpoint.since.offset : checkpoint.until.offset]:
        engine.take(pane)
        engine.catch_up(checkpoint.until.end_ms)
    assert checkpoint.since.offset > 0
    assert engine.end_ms == checkpoint.until.end_ms
    assert engine.recall(checkpoint.memory) == []
    assert unpack(base64.b64decode(stored["placement"]), "it") == {"partitions": 3, "lanes": [["busy", ""]]}
    ids = {f"{name}/{key}" for name, miner in checkpoint.memory.items() for key in miner["ledgers"][""][1]}
    slides = [slide for pane in panes[checkpoint.until.offset :] for slide in engine.feed(pane)]
    return ids, [event for slide in slides for event in slide.events]


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
def test_mining_goes_on_from_stored_state(version):
    stored = load(version)
    events = go_on(stored, CONFIG)[1]
    assert events == stored["events"]
    assert {change["miner"] for change in named(events, "changed")} == set(MINERS)


def essence(events):
    """What each event changes, without what format 2's release defined otherwise: peaks, ranks and passages' legs."""
    left_out = {"seq", "events", "reason", "share", "window_start", "window_end", "event"}
    left_out |= {"rank", "branch_of", "peak_support", "peak_range", "legs_s"}
    return [
        (event["id"], event["properties"]["event"], event["properties"]["window_end"], event["geometry"], kept)
        for event in events
        if (kept := {name: value for name, value in event["properties"].items() if name not in left_out})
    ]


def test_mining_goes_on_from_format_2():
    stored = load(2)
    config = load_config({**TABLES, "miners": {**MINERS, "busy": {**MINERS["busy"], "slack": "0%"}}})
    found, expected = essence(go_on(stored, config)[1]), essence(stored["events"])
    # The new definitions add changes, in which the rest of a pattern is as it last was.
    assert [change for change in found if change in expected] == expected
    assert {change[1] for change in found if change not in expected} == {"changed"}
    assert {change[4]["miner"] for change in expected if change[1] == "changed"} == set(MINERS)


def test_format_2s_routes_are_kept_under_the_default_slack():
    ids, events = go_on(load(2), CONFIG)
    routes = {key for key in ids if key.startswith("busy/")}
    first_end = events[0]["properties"]["window_end"]
    first = {event["id"]: event["properties"] for event in events if event["properties"]["window_end"] == first_end}
    assert routes
    assert {first[key]["event"] for key in routes} <= {"changed", "ended"}
    ended = {event["id"] for event in load(2)["events"] if event["properties"]["event"] == "ended"}
    assert {key for key in routes if first[key]["event"] == "ended"} <= ended


def store():
    def text(value):
        return value and base64.b64encode(value).decode()

    points, engine, checkpoints = simulate_fleet(60, 1_200_000), Engine(CONFIG), Checkpoints(CONFIG, PARTITION)
    parts = [points[rows] for rows in np.array_split(np.arange(len(points)), 20)]
    panes, messages = (
        [
            text(value)
            for part in parts
            for value in encode_pane(Pane(part, part.time_ms, read_ms=int(part.time_ms[-1])))
        ],
        [],
    )
    for offset, pane in enumerate(panes[:17]):
        messages += checkpoints.snapshot(engine, offset)
        list(engine.feed(pane_of(pane)))
    messages += checkpoints.head(engine, 17)
    stored = {
        "panes": panes,
        "checkpoints": {message.key.decode(): text(message.value) for message in messages},
        "placement": text(pack({"partitions": 3, "lanes": [("busy", "")]})),
        "events": [event for pane in panes[17:] for slide in engine.feed(pane_of(pane)) for event in slide.events],
    }
    with (FOLDER / f"format-{FORMAT_VERSION}.json.zst").open("xb") as file:
        file.write(zstd.compress(orjson.dumps(stored), 19))


if __name__ == "__main__":
    store()
