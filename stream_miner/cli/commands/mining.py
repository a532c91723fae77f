"""The commands that mine logs and show patterns."""

from pathlib import Path
from typing import Annotated

import typer

from stream_miner.cli.commands.options import Attractiveness, ConfigFile, Logs
from stream_miner.errors import InputError

commands = typer.Typer()


@commands.command()
def demo(config: ConfigFile = None) -> None:
    """Replay a small synthetic fleet with no broker, and print its patterns."""
    from stream_miner.cli import local

    local.demo(config)


@commands.command()
def mine(
    logs: Logs,
    config: ConfigFile = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help=".geojson or .ndjson. Default: print.")] = None,
    attractiveness: Attractiveness = None,
) -> None:
    """Mine whole logs as one window."""
    from stream_miner.cli import local

    local.mine(logs, config, out, attractiveness)


@commands.command()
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
