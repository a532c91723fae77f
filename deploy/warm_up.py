"""Compiles every kernel that a worker can need, so that a container starts with none left to compile.

A kernel is compiled when it is first called. So this decodes messages, runs a miner of each sort on a small simulated
city, and restores them all from a checkpoint half-way.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from stream_miner.config import Config, load_config
from stream_miner.engine import Engine, mine_points
from stream_miner.engine.logs import log_span
from stream_miner.inputs.messages import MessageDecoder
from stream_miner.kafka.packing import pack, unpack
from stream_miner.outputs.files import write_events
from stream_miner.outputs.logs import text_table
from stream_miner.simulate import Scenario, simulate
from stream_miner.tracks.panes import Mark, Pane
from stream_miner.tracks.points import Points

MINERS = {
    "routes": {"kind": "route", "min_support": 3},
    "routes-of-points": {"kind": "route", "min_support": 3, "match": "points", "split_by": "operator"},
    "convoys": {"kind": "convoy"},
    "chains": {"kind": "convoy", "chain": True},
    "swarms": {"kind": "swarm", "space": "h3:8", "min_members": 2},
    "flows": {"kind": "flow", "space": "grid:500m", "min_members": 3},
    "colocations": {"kind": "colocation", "min_members": 2, "features": ["operator"], "max_patterns": 5},
    "stays": {"kind": "sequence", "places": ["places"], "min_support": 2, "min_stay": "1min"},
    "passes": {"kind": "sequence", "places": "h3:8", "visit": "pass", "min_support": 3, "query": "[].[]"},
    "calls": {"kind": "sequence", "places": ["places"], "visit": "pass", "min_support": 2},
    "ends": {"kind": "sequence", "places": ["places"], "visit": "trip_ends", "min_support": 2},
}


def warm_up() -> None:
    fleet = simulate(Scenario(vehicles=60, duration_ms=2_400_000, operators=2))
    with TemporaryDirectory() as folder:
        layer = Path(folder, "places.geojson")
        write_events([place.feature() for place in fleet.places], layer)
        window = {"size": "15min", "slide": "2min"}
        config = load_config({"window": window, "layers": {"places": {"path": layer}}, "miners": MINERS})
    messages = text_table(fleet.points).write_ndjson().encode().splitlines()
    points = MessageDecoder(config).decode(messages).points
    _mine_with_a_restart(points, config)
    _mine_live(points[: len(points) // 4], config)
    mine_points(points, config)


def _mine_live(points: Points, config: Config) -> None:
    """With no marks, the points themselves move the clock."""
    pane = Pane(points, received_ms=points.time_ms, caught_up=True)
    list(Engine(config).feed(pane))


def _mine_with_a_restart(points: Points, config: Config) -> None:
    span, half = log_span(points, config.window.slide_ms), len(points) // 2
    first_half = Pane(points[:half], mark=Mark("slide", int(points.time_ms[half - 1])))
    engine = Engine(config)
    engine.take(Pane(mark=Mark("start", span.start_ms)))
    snapshot = pack(engine.snapshot())
    list(engine.feed(first_half))

    restored = Engine(config, unpack(snapshot, "the snapshot"))
    restored.take(first_half)
    restored.catch_up(engine.end_ms)
    restored.recall(orjson.loads(orjson.dumps(engine.memory())))
    list(restored.feed(Pane(points[half:], mark=Mark("end", span.end_ms))))


if __name__ == "__main__":
    warm_up()
