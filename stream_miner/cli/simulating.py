"""`stream-miner simulate`."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from stream_miner.cli.destinations import Destination, check_destinations
from stream_miner.cli.display import compile_notice, progress_bar, say
from stream_miner.config.notation import as_toml, counted, relative_path
from stream_miner.config.resources import Layer
from stream_miner.config.units import parse_distance_m, parse_duration_ms
from stream_miner.errors import InputError
from stream_miner.model.points import Points
from stream_miner.plan import Plan, load_config
from stream_miner.simulate import Scenario, Simulation
from stream_miner.simulate.faults import FaultyRun
from stream_miner.simulate.maps import read_roads
from stream_miner.simulate.miners import miners_for
from stream_miner.write.files import replacing, write_events
from stream_miner.write.logs import LOG_SUFFIXES, write_log

MAX_POINTS = 2_000_000_000


class Outputs(NamedTuple):
    log: Path | None
    truth: Path | None
    places: Path | None
    settings: Path | None
    to_kafka: bool
    speed: float | None


class Spelled(NamedTuple):
    """The options that are text until they are checked."""

    duration: str
    interval: str
    noise: str
    city: str | None
    start: str | None
    roads: str | None


def simulate(outputs: Outputs, config_file: Path | None, spelled: Spelled, faults: float, **plain: Any) -> None:
    """`plain` are fields of a `Scenario`."""
    config = load_config(config_file)
    _check(outputs, config, spelled.roads)
    scenario = _scenario(spelled, config, plain)
    if scenario.most_points > MAX_POINTS:
        sizes = f"that is {scenario.most_points:,} points and the limit is {MAX_POINTS:,}"
        raise InputError(f"{sizes}; lower --vehicles or --duration, or raise --interval")
    if not 0 <= faults <= 1:
        raise InputError("--faults must be from 0 to 1")
    with compile_notice():
        simulation = Simulation(scenario)
        _write_places_and_settings(simulation, outputs)
        run = FaultyRun(simulation, faults, in_time_order=outputs.to_kafka)
        if outputs.log:
            _write(run, outputs.log)
        else:
            from stream_miner.cli.remote import publish_log

            publish_log(run, config, outputs.speed)
    truth = simulation.truth()
    if outputs.truth:
        write_events(truth.features(), outputs.truth)
    points = f"{simulation.count:,} points of {counted(scenario.vehicles, 'vehicle')}{', and faults,' * (faults > 0)}"
    say(f"Wrote {points} to {outputs.log}" if outputs.log else f"Published {points} to {config.name}.points")
    routes, sequences = sum(route.trips > 0 for route in truth.routes), sum(one.tours > 0 for one in truth.sequences)
    planted = {"route": routes, "convoy": len(truth.convoys), "sequence": sequences}  # a short run completes only some
    say(f"Planted {', '.join(counted(count, kind) for kind, count in planted.items())}")


def _check(outputs: Outputs, config: Plan, roads: str | None) -> None:
    if outputs.to_kafka == (outputs.log is not None):
        raise InputError("choose one of --out FILE and --to-kafka")
    if outputs.speed is not None and not (outputs.to_kafka and 0 < outputs.speed < float("inf")):
        raise InputError("--speed needs --to-kafka, and a number above 0")
    if outputs.settings and not outputs.places:
        raise InputError("--settings needs --places FILE, the layer that its sequence miner reads")
    destinations = [
        Destination(outputs.log, LOG_SUFFIXES),
        Destination(outputs.truth, [".geojson"]),
        Destination(outputs.places, [".geojson"]),
        Destination(outputs.settings, [".toml"]),
    ]
    check_destinations(destinations, config, layers=[Path(roads)] if roads and roads not in config.layers else [])


def _scenario(spelled: Spelled, config: Plan, plain: dict[str, Any]) -> Scenario:
    def parsed(option: str, parse: Callable[[str], float]) -> Any:
        try:
            return parse(getattr(spelled, option))
        except ValueError as error:
            raise InputError(f"--{option}: {error}") from None

    def time_ms(text: str) -> int:
        moment = datetime.fromisoformat(text)
        return round(1000 * moment.replace(tzinfo=moment.tzinfo or config.zone).timestamp())

    scenario = Scenario(
        duration_ms=parsed("duration", parse_duration_ms),
        interval_ms=parsed("interval", parse_duration_ms),
        noise_m=parsed("noise", parse_distance_m),
        city_km=parsed("city", parse_distance_m) / 1000 if spelled.city else None,
        start_ms=parsed("start", time_ms) if spelled.start else Scenario.start_ms,
        **plain,
    )
    if scenario.end_ms > 1000 * time.time():
        raise InputError("the run would end in the future, and such points are rejected; set an earlier --start")
    return replace(scenario, roads=_roads(spelled.roads, config)) if spelled.roads else scenario


def _roads(name: str, config: Plan) -> Layer:
    return config.resources.layers[name] if name in config.layers else read_roads(Path(name))


def _write(run: FaultyRun, path: Path) -> None:
    with progress_bar("Simulating", run.count) as done:

        def batches() -> Iterator[Points]:
            count = 0
            for points in run.batches():
                yield points
                done(count := count + len(points))

        write_log(batches(), path)


def _write_places_and_settings(simulation: Simulation, outputs: Outputs) -> None:
    """Before the points, so that a worker can start on them while a slow replay is published."""
    if outputs.places:
        write_events([place.feature() for place in simulation.places], outputs.places)
    if outputs.places and outputs.settings:
        layers = {"places": {"path": relative_path(outputs.places, outputs.settings.parent)}}
        with replacing(outputs.settings) as file:
            file.write(as_toml({"layers": layers, "miners": miners_for(simulation.scenario)}).encode())
