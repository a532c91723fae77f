"""The commands that run and read the service."""

from typing import Annotated

import typer

from stream_miner.cli.commands.options import Attractiveness, ConfigFile
from stream_miner.errors import InputError

commands = typer.Typer()
topics = typer.Typer(help="Manage the Kafka topics.", no_args_is_help=True)
commands.add_typer(topics, name="topics")


@commands.command()
def worker(config: ConfigFile = None) -> None:
    """Run the Faust worker until it is stopped."""
    from stream_miner.cli import remote

    remote.worker(config)


@commands.command()
def subscribe(
    config: ConfigFile = None,
    miner: Annotated[str | None, typer.Option(metavar="NAME", help="Only this miner's events.")] = None,
    event: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME,...",
            help="Only these of appeared, changed, ended and slide. Standing patterns then count as appeared.",
        ),
    ] = None,
    from_beginning: Annotated[bool, typer.Option("--from-beginning", help="Every event that Kafka has.")] = False,
    follow: Annotated[bool, typer.Option(help="Keep waiting for new events.")] = True,
    rejected: Annotated[bool, typer.Option("--rejected", help="Print rejected messages instead.")] = False,
    attractiveness: Attractiveness = None,
) -> None:
    """Print the standing patterns, then each change: a table on a terminal, NDJSON in a pipe."""
    from stream_miner.cli import remote

    if attractiveness and (follow or rejected):
        raise InputError("--attractiveness needs --no-follow, and cannot go with --rejected")
    if event and (attractiveness or rejected):
        raise InputError("--event cannot go with --attractiveness, which needs every event, or with --rejected")
    if rejected:
        remote.print_rejections(config, from_beginning, follow)
    else:
        remote.print_events(config, miner, event, from_beginning, follow, attractiveness)


@topics.command()
def create(config: ConfigFile = None) -> None:
    """Create the topics that are missing."""
    from stream_miner.cli import remote

    remote.create(config)


@topics.command()
def check(config: ConfigFile = None) -> None:
    """Check the topics' settings against the configuration."""
    from stream_miner.cli import remote

    remote.check(config)
