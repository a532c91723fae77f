"""The commands that make a log or look one over."""

from pathlib import Path
from typing import Annotated, Any

import typer

from stream_miner.cli.commands.options import ConfigFile, Logs

commands = typer.Typer()


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@commands.command()
def inspect(
    logs: Logs,
    config: ConfigFile = None,
    out: Annotated[Path | None, _option("FILE", "A .toml file, in place of standard output.")] = None,
) -> None:
    """Say how logs are read, and suggest a configuration that finds patterns in them."""
    from stream_miner.cli import inspecting

    inspecting.inspect(logs, config, out)


@commands.command()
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
    truth: Annotated[Path | None, _option("FILE", "Write the planted patterns, as .geojson.")] = None,
    places: Annotated[Path | None, _option("FILE", "Write the named places, as .geojson.")] = None,
    settings: Annotated[Path | None, _option("FILE", "Write a .toml configuration for all three miners.")] = None,
) -> None:
    """Write or publish a synthetic fleet with planted patterns."""
    from stream_miner.cli import simulating

    outputs = simulating.Outputs(out, truth, places, settings, to_kafka, speed)
    spelled = simulating.Spelled(duration, interval, noise, city, start, roads)
    fleet = {"vehicles": vehicles, "seed": seed, "operators": operators, "trip_ids": trip_ids}
    simulating.simulate(outputs, config, spelled, faults, **fleet)
