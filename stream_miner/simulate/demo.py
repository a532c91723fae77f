"""A simulated city with settings for every miner: the demo, and the configuration that `simulate` offers."""

from pathlib import Path

from stream_miner.miners.interface import Json
from stream_miner.outputs.files import replacing, write_geojson
from stream_miner.simulate.scenario import Scenario
from stream_miner.simulate.simulation import simulate
from stream_miner.simulate.truth import Place
from stream_miner.tracks.points import Points


def write_places(places: list[Place], path: Path) -> None:
    with replacing(path) as file:
        write_geojson((place.feature() for place in places), file)


def demo_scene(folder: Path, seed: int = 1) -> tuple[Points, Json]:
    """The demo's points and configuration tables. The layer of places is written into `folder`."""
    fleet, layer = simulate(Scenario(vehicles=240, duration_ms=9_000_000, seed=seed)), folder / "places.geojson"
    write_places(fleet.places, layer)
    miners = {
        "routes": {"kind": "route", "min_support": 24, "min_length": "800m", "merge": "200m"},
        "convoys": {"kind": "convoy", "space": "near:150m"},
        "flows": {"kind": "flow", "space": "h3:8", "member": "trip", "min_members": 30, "min_tiles": 5},
        "visits": {"kind": "sequence", "places": ["places"], "min_support": 5},
    }
    return fleet.points, {"name": "demo", "layers": {"places": {"path": str(layer.resolve())}}, "miners": miners}
