"""The demo: a morning in a simulated city, and a miner of every family."""

from pathlib import Path

from stream_miner.model.patterns import Json
from stream_miner.model.points import Points
from stream_miner.simulate.scenario import Scenario
from stream_miner.simulate.simulation import simulate
from stream_miner.write.formats import write_events

# Stricter than the defaults, so that a map shows a few dozen long, steady patterns.
_MINERS = {
    "routes": {"kind": "route", "min_support": 20, "min_length": "2km", "merge": "400m"},
    "convoys": {"kind": "convoy", "space": "near:100m", "min_tiles": 4, "min_members": 3, "active_within": "3min"},
    "swarms": {"kind": "swarm", "space": "h3:8", "min_members": 3, "min_tiles": 18, "min_places": 8},
    "visits": {"kind": "sequence", "places": ["places"], "min_support": 4},
}


def demo_scene(folder: Path, seed: int = 1) -> tuple[Points, Json]:
    """The demo's points and configuration tables. The layer of places is written into `folder`."""
    scenario = Scenario(vehicles=240, duration_ms=9_000_000, convoys=12, seed=seed)
    fleet, layer = simulate(scenario), (folder / "places.geojson").resolve()
    write_events([place.feature() for place in fleet.places], layer)
    miners = {name: dict(table) for name, table in _MINERS.items()}
    return fleet.points, {"name": "demo", "layers": {"places": {"path": str(layer)}}, "miners": miners}
