"""The commands that mine logs and show patterns."""

from pathlib import Path
from typing import Annotated

import typer

from stream_miner.cli.commands.options import Attractiveness, ConfigFile, Logs
from stream_miner.errors import InputError

commands = typer.Typer()

Host = Annotated[str, typer.Option(metavar="ADDRESS", help="Where the map listens.")]
Port = Annotated[int | None, typer.Option(min=0, max=65535, help="The map's port. Default: 8750, or a free one.")]
AllowHost = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A name that the map answers to, beside localhost and addresses. Repeatable."),
]
Open = Annotated[bool, typer.Option("--open/--no-open", help="Open the map in a browser, if on a terminal.")]
Basemap = Annotated[
    str | None, typer.Option(metavar="URL", help="Raster tiles with {z}, {x} and {y}. Default: OpenStreetMap.")
]
Credit = Annotated[str | None, typer.Option(metavar="TEXT", help="The attribution of those tiles.")]
_LOOPBACK = "127.0.0.1"


def _check_speed(speed: float | None, paced: bool, need: str) -> None:
    if speed is not None and not (paced and 0 < speed <= 1e9):
        raise InputError(f"--speed needs {need}, and a number above 0")


@commands.command()
def demo(
    config: ConfigFile = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve nothing, and write an .html report or .ndjson events.")
    ] = None,
    kafka: Annotated[bool, typer.Option("--kafka", help="Go through new topics and a worker.")] = False,
    speed: Annotated[float | None, typer.Option(help="Times real time. Default: a slide a second.")] = None,
    host: Host = _LOOPBACK,
    port: Port = None,
    allow_host: AllowHost = None,
    open_browser: Open = True,
    basemap: Basemap = None,
    basemap_credit: Credit = None,
) -> None:
    """Show a simulated city on the live map, with every kind of miner and no broker."""
    if kafka and out:
        raise InputError("--kafka writes no file; leave out --kafka or --out")
    _check_speed(speed, not out, "the map, which --out replaces")
    from stream_miner.cli import local, viewing

    serving = viewing.Serving(host, port, allow_host or [], open_browser, basemap, basemap_credit)
    if kafka:
        local.demo_with_kafka(config, serving, speed)
    else:
        local.demo(config, out, None if out else serving, speed)


@commands.command()
def mine(
    logs: Logs,
    config: ConfigFile = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=".geojson, .ndjson, .csv, .parquet, .gpkg or .html. Default: print."),
    ] = None,
    attractiveness: Attractiveness = None,
) -> None:
    """Mine whole logs as one window."""
    from stream_miner.cli import local

    local.mine(logs, config, out, attractiveness)


@commands.command()
def replay(
    logs: Logs,
    config: ConfigFile = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The events as .ndjson, or an .html report. Default: print.")
    ] = None,
    to_kafka: Annotated[bool, typer.Option("--to-kafka", help="Publish the points for workers to mine.")] = False,
    on_map: Annotated[bool, typer.Option("--map", help="Watch it on the live map.")] = False,
    speed: Annotated[
        float | None, typer.Option(help="Times real time. Default: flat out to Kafka, a slide a second on the map.")
    ] = None,
    attractiveness: Attractiveness = None,
    host: Host = _LOOPBACK,
    port: Port = None,
    allow_host: AllowHost = None,
    open_browser: Open = True,
    basemap: Basemap = None,
    basemap_credit: Credit = None,
) -> None:
    """Slide the window through logs, here or through Kafka."""
    if to_kafka and (out or attractiveness or on_map):
        raise InputError("--to-kafka writes no file and serves no map; see the results with `subscribe` or `map`")
    if not on_map and (host != _LOOPBACK or port is not None or allow_host or basemap or basemap_credit):
        raise InputError("--host, --port, --allow-host and --basemap need --map")
    _check_speed(speed, to_kafka or on_map, "--to-kafka or --map")
    if to_kafka:
        from stream_miner.cli import remote

        remote.publish(logs, config, speed)
    else:
        from stream_miner.cli import local, viewing

        serving = (
            viewing.Serving(host, port, allow_host or [], open_browser, basemap, basemap_credit) if on_map else None
        )
        local.replay(logs, config, (out, attractiveness), serving, speed)


@commands.command("map")
def show_map(
    events: Annotated[
        Path | None, typer.Argument(metavar="[EVENTS]", help="An .ndjson or .geojson file. Default: the topics.")
    ] = None,
    config: ConfigFile = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write EVENTS as an .html report instead.")] = None,
    host: Host = _LOOPBACK,
    port: Port = None,
    allow_host: AllowHost = None,
    open_browser: Open = True,
    basemap: Basemap = None,
    basemap_credit: Credit = None,
) -> None:
    """Serve the live map from the topics, or from a file of events."""
    if out and not events:
        raise InputError("--out needs a file of events; `subscribe --no-follow > now.ndjson` writes one")
    from stream_miner.cli import viewing

    serving = viewing.Serving(host, port, allow_host or [], open_browser, basemap, basemap_credit)
    if events:
        viewing.map_events(events, config, out, None if out else serving)
    else:
        from stream_miner.cli import watching

        watching.map_topics(config, serving)


@commands.command()
def query(
    arguments: Annotated[list[str], typer.Argument(metavar="LOG... EXPRESSION", help="Such as \"[ID='H1'].[]\".")],
    config: ConfigFile = None,
    miner: Annotated[str | None, typer.Option(metavar="NAME", help="The sequence miner whose stops to use.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The matching stops. Default: print.")] = None,
    stops: Annotated[Path | None, typer.Option(metavar="FILE", help="Also export every stop.")] = None,
) -> None:
    """List the objects and stops that match. Files are .csv, .geojson or .ndjson."""
    if len(arguments) < 2:
        raise InputError("query needs a log and then an expression, such as '[].[]'")
    from stream_miner.cli import querying

    querying.query(list(map(Path, arguments[:-1])), arguments[-1], config, miner, (out, stops))
