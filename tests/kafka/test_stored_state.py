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
CONFIG = load_config({"window": {"size": "10min"}, "miners": MINERS})
PARTITION = TopicPartition("checkpoints", 0)


def pane_of(text):
    return decode_pane(SimpleNamespace(offset=0, value=base64.b64decode(text)))


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_mining_goes_on_from_stored_state(version):
    stored = orjson.loads(zstd.decompress((FOLDER / f"format-{version}.json.zst").read_bytes()))
    values = {key: value and base64.b64decode(value) for key, value in stored["checkpoints"].items()}
    checkpoint, panes = Checkpoints(CONFIG, PARTITION).open(values), list(map(pane_of, stored["panes"]))
    engine = Engine(CONFIG, checkpoint.snapshot)
    for pane in panes[checkpoint.since.offset : checkpoint.until.offset]:
        engine.take(pane)
        engine.catch_up(checkpoint.until.end_ms)
    assert checkpoint.since.offset > 0
    assert engine.recall(checkpoint.memory) == []
    events = [
        event for pane in panes[checkpoint.until.offset :] for slide in engine.feed(pane) for event in slide.events
    ]
    assert events == stored["events"]
    assert {change["miner"] for change in named(events, "changed")} == set(MINERS)
    assert unpack(base64.b64decode(stored["placement"]), "it") == {"partitions": 3, "lanes": [["busy", ""]]}


def store():
    def text(value):
        return value and base64.b64encode(value).decode()

    points, engine, checkpoints = simulate_fleet(60, 1_200_000), Engine(CONFIG), Checkpoints(CONFIG, PARTITION)
    parts = [points[rows] for rows in np.array_split(np.arange(len(points)), 20)]
    panes, messages = [text(value) for part in parts for value in encode_pane(Pane(part, part.time_ms))], []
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
