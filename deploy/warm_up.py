"""Compiles every kernel that a worker can need, so that a container starts with none left to compile.

A kernel is compiled when it is first called. So this decodes messages, runs a miner of each sort on a small simulated
city, and restores them all from a checkpoint half-way.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from stream_miner.engine.core import Engine
from stream_miner.engine.jobs import Dispatcher
from stream_miner.engine.logs import mine_points, replay_points
from stream_miner.engine.miners import Miners
from stream_miner.kafka.state.codec import pack, unpack
from stream_miner.kafka.state.records import decode_fixes, slide_messages
from stream_miner.model.panes import Pane
from stream_miner.model.points import Points
from stream_miner.model.slides import Slide
from stream_miner.plan import Plan, load_config
from stream_miner.read.messages.decoder import MessageDecoder
from stream_miner.simulate import Scenario, simulate
from stream_miner.write.formats import write_events
from stream_miner.write.logs import text_table

MINERS = {
    "routes": {"kind": "route", "min_support": 3},
    "routes-of-points": {"kind": "route", "min_support": 3, "match": "points", "split_by": "operator"},
    "convoys": {"kind": "convoy"},
    "chains": {"kind": "convoy", "chain": True},
    "swarms": {"kind": "swarm", "space": "h3:8", "min_members": 2},
    "flows": {"kind": "flow", "space": "grid:500m", "min_members": 3},
    "colocations": {"kind": "colocation", "min_members": 2, "features": ["operator"], "max_patterns": 5},
    "stays": {"kind": "sequence", "places": ["places"], "min_support": 2, "min_stay": "1min"},
    "found": {"kind": "sequence", "places": "discover", "member": "day", "min_support": 2, "min_stay": "1min"},
    "passes": {"kind": "sequence", "places": "h3:8", "visit": "pass", "min_support": 3, "query": "[].[]"},
    "calls": {"kind": "sequence", "places": ["places"], "visit": "pass", "min_support": 2},
    "ends": {"kind": "sequence", "places": ["places"], "visit": "trip_ends", "min_support": 2},
    "traffic": {"kind": "corridor", "lines": "truth"},
    "meetings": {"kind": "encounter", "min_duration": "1min", "away_from": {"layer": "places", "distance": "50m"}},
}


def warm_up() -> None:
    fleet = simulate(Scenario(vehicles=60, duration_ms=2_400_000, operators=2))
    with TemporaryDirectory() as folder:
        layer = Path(folder, "places.geojson")
        write_events([place.feature() for place in fleet.places], layer)
        write_events(fleet.truth.features(), truth := Path(folder, "truth.geojson"))
        layers = {"places": {"path": layer}, "truth": {"path": truth}}
        config = load_config({"window": {"size": "15min", "slide": "2min"}, "layers": layers, "miners": MINERS})
    messages = text_table(fleet.points).write_ndjson().encode().splitlines()
    points = MessageDecoder(config).decode(messages).points
    _mine_with_a_restart(points, config)
    _mine_live(points[: len(points) // 4], config)
    mine_points(points, config)


def _mine_live(points: Points, config: Plan) -> None:
    """With no marks, the points themselves move the clock."""
    pane = Pane(points, received_ms=points.time_ms, caught_up=True)
    list(Engine(config).feed(pane))


def _mine_with_a_restart(points: Points, config: Plan) -> None:
    slides = [
        (slide.end_ms, decode_fixes(b"".join(message.value or b"" for message in slide_messages("", slide))))
        for slide in replay_points(points, config)
    ]
    dispatcher = Dispatcher(config, partitions=1)
    jobs = [(dispatcher.jobs(Slide(end_ms, fixes))[0], fixes) for end_ms, fixes in slides]
    half = len(jobs) // 2
    first, restored = Miners(config), Miners(config)
    for job, fixes in jobs[:half]:
        first.do(job, fixes)
        restored.catch_up(job, fixes)
    restored.recall(unpack(pack(first.memory()), "the memory"), jobs[half - 1][0].end_ms)
    for job, fixes in jobs[half:]:
        restored.do(job, fixes)


if __name__ == "__main__":
    warm_up()
