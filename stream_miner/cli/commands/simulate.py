"""`stream-miner simulate`."""

import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stream_miner.cli.console import compile_notice, progress_bar, say
from stream_miner.cli.options import ConfigFile, parsed
from stream_miner.errors import InputError

if TYPE_CHECKING:
    from stream_miner.config.resources import Layer
    from stream_miner.model.points import Points
    from stream_miner.plan import Plan
    from stream_miner.simulate import Incident, Scenario
    from stream_miner.simulate.faults import FaultyRun

MAX_POINTS = 2_000_000_000


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def simulate(
    out: Annotated[Path | None, _option("FILE", "A .csv, .parquet or .ndjson file.")] = None,
    to_kafka: Annotated[bool, typer.Option("--to-kafka", help="Publish the points, as `replay` does.")] = False,
    speed: Annotated[float | None, _option("N", "With --to-kafka: N times real time.")] = None,
    config: ConfigFile = None,
    vehicles: Annotated[int, _option("N", "All of them report throughout.")] = 200,
    duration: Annotated[str, _option("TIME", "How long the run lasts.")] = "2h",
    interval: Annotated[str, _option("TIME", "Between a vehicle's fixes.")] = "10s",
    start: Annotated[str | None, _option("DATE", "Such as 2024-01-01T07:00Z, the default.")] = None,
    seed: Annotated[int, _option("N", "The same seed gives the same city and fleet.")] = 1,
    roads: Annotated[str | None, _option("FILE", "A line layer, an OSM extract, or a configured layer's name.")] = None,
    city: Annotated[str | None, _option("WIDTH", "Such as 12km. With --roads, it keeps their middle.")] = None,
    noise: Annotated[str, _option("DISTANCE", "The GPS error's standard deviation.")] = "4m",
    faults: Annotated[float, _option("RATE", "The share of points that a faulty row follows, such as 0.01.")] = 0,
    operators: Annotated[int, _option("N", "Add an attribute `operator` with N values.")] = 0,
    trip_ids: Annotated[bool, typer.Option(help="Whether the points name their trips.")] = True,
    incident: Annotated[bool, typer.Option("--incident", help="Slow the first planted route down for a time.")] = False,
    incident_start: Annotated[str | None, _option("DATE", "By default the run's last noon, or its middle.")] = None,
    incident_duration: Annotated[str | None, _option("TIME", "By default 1h, or a quarter of a short run.")] = None,
    incident_factor: Annotated[float | None, _option("N", "The route takes N times as long. By default 2.")] = None,
    truth: Annotated[Path | None, _option("FILE", "Write the planted patterns, as .geojson.")] = None,
    places: Annotated[Path | None, _option("FILE", "Write the named places, as .geojson.")] = None,
    settings: Annotated[Path | None, _option("FILE", "Write a .toml configuration that finds what is planted.")] = None,
) -> None:
    """Write or publish a synthetic fleet with planted patterns."""
    from stream_miner.config.notation import counted
    from stream_miner.config.units import parse_distance_m, parse_duration_ms
    from stream_miner.model.window import format_time
    from stream_miner.plan import load_config
    from stream_miner.run.outputs import check_outputs
    from stream_miner.simulate import Scenario, Simulation
    from stream_miner.simulate.faults import FaultyRun
    from stream_miner.write.files import check_suffix
    from stream_miner.write.formats import write_events
    from stream_miner.write.logs import LOG_SUFFIXES

    plan = load_config(config)
    if to_kafka == (out is not None):
        raise InputError("choose one of --out FILE and --to-kafka")
    if speed is not None and not (to_kafka and 0 < speed < float("inf")):
        raise InputError("--speed needs --to-kafka, and a number above 0")
    if settings and not places:
        raise InputError("--settings needs --places FILE, the layer that its sequence miner reads")
    if not incident and (incident_start, incident_duration, incident_factor) != (None, None, None):
        raise InputError("--incident-start, --incident-duration and --incident-factor need --incident")
    if settings and incident and not truth:
        raise InputError("--settings with --incident needs --truth FILE, the lines that its corridor miner reads")
    if not 0 <= faults <= 1:
        raise InputError("--faults must be from 0 to 1")
    road_files = [Path(roads)] if roads and roads not in plan.layers else []
    check_outputs([out, truth, places, settings], plan, layers=road_files)
    check_suffix(out, LOG_SUFFIXES)
    check_suffix(truth, [".geojson"])
    check_suffix(places, [".geojson"])
    check_suffix(settings, [".toml"])
    scenario = Scenario(
        vehicles=vehicles,
        seed=seed,
        operators=operators,
        trip_ids=trip_ids,
        duration_ms=parsed("--duration", duration, parse_duration_ms),
        interval_ms=parsed("--interval", interval, parse_duration_ms),
        noise_m=parsed("--noise", noise, parse_distance_m),
        city_km=parsed("--city", city, parse_distance_m) / 1000 if city else None,
        start_ms=parsed("--start", start, lambda text: _time_ms(text, plan.zone)) if start else Scenario.start_ms,
        incident=_incident(incident_start, incident_duration, incident_factor, plan.zone) if incident else None,
    )
    _check_extent(scenario)
    if roads:
        scenario = replace(scenario, roads=_roads(roads, plan))

    with compile_notice():
        simulation = Simulation(scenario)
        if places:  # before the points, so that a worker can start on them while a slow replay is published
            write_events([place.feature() for place in simulation.places], places)
            layers = {"places": places, "truth": truth} if incident and truth else {"places": places}
            if settings:
                _write_settings(scenario, layers, settings)
            if settings and incident and truth and to_kafka:  # its counts of trips follow when the run is over
                write_events(simulation.truth().features(), truth)
        run = FaultyRun(simulation, faults, in_time_order=to_kafka)
        if out:
            _write_log(run, out)
        else:
            from stream_miner.cli.broker import publish_log

            publish_log(run, plan, speed)
    planted = simulation.truth()
    if truth:
        write_events(planted.features(), truth)
    points = f"{simulation.count:,} points of {counted(vehicles, 'vehicle')}{', and faults,' * (faults > 0)}"
    say(f"Wrote {points} to {out}" if out else f"Published {points} to {plan.name}.points")
    counts = {  # a short run completes only some
        "route": sum(route.trips > 0 for route in planted.routes),
        "convoy": len(planted.convoys),
        "sequence": sum(sequence.tours > 0 for sequence in planted.sequences),
    }
    say(f"Planted {', '.join(counted(count, kind) for kind, count in counts.items())}")
    if slow := planted.incident:
        period = f"from {format_time(slow.start_ms)} to {format_time(slow.end_ms)}"
        say(f"The first route takes {slow.factor:g} times as long {period}")


def _incident(start: str | None, duration: str | None, factor: float | None, zone: tzinfo) -> Incident:
    from stream_miner.config.units import parse_duration_ms
    from stream_miner.simulate import Incident

    return Incident(
        start_ms=parsed("--incident-start", start, lambda text: _time_ms(text, zone)) if start else None,
        duration_ms=parsed("--incident-duration", duration, parse_duration_ms) if duration else None,
        factor=Incident.factor if factor is None else factor,
    )


def _time_ms(text: str, zone: tzinfo) -> int:
    moment = datetime.fromisoformat(text)
    return round(1000 * moment.replace(tzinfo=moment.tzinfo or zone).timestamp())


def _check_extent(scenario: Scenario) -> None:
    if scenario.end_ms > 1000 * time.time():
        raise InputError("the run would end in the future, and such points are rejected; set an earlier --start")
    if scenario.most_points > MAX_POINTS:
        sizes = f"that is {scenario.most_points:,} points and the limit is {MAX_POINTS:,}"
        raise InputError(f"{sizes}; lower --vehicles or --duration, or raise --interval")


def _roads(name: str, plan: Plan) -> Layer:
    from stream_miner.simulate.maps import read_roads

    return plan.resources.layers[name] if name in plan.layers else read_roads(Path(name))


def _write_log(run: FaultyRun, path: Path) -> None:
    from stream_miner.write.logs import write_log

    with progress_bar("Simulating", run.count) as done:

        def batches() -> Iterator[Points]:
            count = 0
            for points in run.batches():
                yield points
                done(count := count + len(points))

        write_log(batches(), path)


def _write_settings(scenario: Scenario, layers: dict[str, Path], settings: Path) -> None:
    from stream_miner.config.notation import as_toml, relative_path
    from stream_miner.simulate.miners import miners_for
    from stream_miner.write.files import replacing

    tables = {name: {"path": relative_path(path, settings.parent)} for name, path in layers.items()}
    with replacing(settings) as file:
        file.write(as_toml({"layers": tables, "miners": miners_for(scenario)}).encode())
