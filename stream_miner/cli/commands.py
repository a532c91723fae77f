"""The commands' names, options and help."""

from pathlib import Path
from typing import Annotated

import typer

from stream_miner.errors import InputError

app = typer.Typer(
    help="Finds movement patterns in live GPS feeds and in logs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
topics = typer.Typer(help="Manage the Kafka topics.", no_args_is_help=True)
app.add_typer(topics, name="topics")

Logs = Annotated[list[Path], typer.Argument(metavar="LOG...", help="CSV, NDJSON or Parquet, compressed or not.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", "-c", metavar="FILE", help="A TOML configuration.")]
Attractiveness = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The standing groups' share in each cell, as .csv or .geojson.")
]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("stream-miner"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def demo(config: ConfigFile = None) -> None:
    """Replay a small synthetic fleet with no broker, and print its patterns."""
    from stream_miner.cli import local

    local.demo(config)


@app.command()
def mine(
    logs: Logs,
    config: ConfigFile = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help=".geojson or .ndjson. Default: print.")] = None,
    attractiveness: Attractiveness = None,
) -> None:
    """Mine whole logs as one window."""
    from stream_miner.cli import local

    local.mine(logs, config, out, attractiveness)


@app.command()
def replay(
    logs: Logs,
    config: ConfigFile = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The events as .ndjson. Default: print.")] = None,
    to_kafka: Annotated[bool, typer.Option("--to-kafka", help="Publish the points for workers to mine.")] = False,
    speed: Annotated[float | None, typer.Option(help="With --to-kafka: times real time. Default: flat out.")] = None,
    attractiveness: Attractiveness = None,
) -> None:
    """Slide the window through logs, here or through Kafka."""
    if to_kafka and (out or attractiveness):
        raise InputError("--to-kafka writes no file; read the results with `stream-miner subscribe`")
    if speed is not None and not (to_kafka and 0 < speed <= 1e9):
        raise InputError("--speed needs --to-kafka, and a number above 0")
    if to_kafka:
        from stream_miner.cli import remote

        remote.publish(logs, config, speed)
    else:
        from stream_miner.cli import local

        local.replay(logs, config, out, attractiveness)


@app.command()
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


@app.command()
def worker(config: ConfigFile = None) -> None:
    """Run the Faust worker until it is stopped."""
    from stream_miner.cli import remote

    remote.worker(config)


@app.command()
def subscribe(
    config: ConfigFile = None,
    miner: Annotated[str | None, typer.Option(metavar="NAME", help="Only this miner's events.")] = None,
    from_beginning: Annotated[bool, typer.Option("--from-beginning", help="Every event that Kafka has.")] = False,
    follow: Annotated[bool, typer.Option(help="Keep waiting for new events.")] = True,
    rejected: Annotated[bool, typer.Option("--rejected", help="Print rejected messages instead.")] = False,
    attractiveness: Attractiveness = None,
) -> None:
    """Print the standing patterns, then each change: a table on a terminal, NDJSON in a pipe."""
    from stream_miner.cli import remote

    if attractiveness and (follow or rejected):
        raise InputError("--attractiveness needs --no-follow, and cannot go with --rejected")
    if rejected:
        remote.print_rejections(config, from_beginning, follow)
    else:
        remote.print_events(config, miner, from_beginning, follow, attractiveness)


@app.command()
def simulate(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv file.")],
    config: ConfigFile = None,
    trips: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many trips.")] = 240,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same fleet.")] = 1,
) -> None:
    """Write a synthetic fleet with planted patterns."""
    from stream_miner.cli import local

    local.simulate(out, trips, seed)


@topics.command()
def create(config: ConfigFile = None) -> None:
    """Create the topics that are missing."""
    from stream_miner.cli import remote

    remote.create(config)
