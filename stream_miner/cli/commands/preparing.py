"""The commands that make a log or look one over."""

from pathlib import Path
from typing import Annotated

import typer

from stream_miner.cli.commands.options import ConfigFile

commands = typer.Typer()


@commands.command()
def simulate(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv file.")],
    config: ConfigFile = None,
    trips: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many trips.")] = 240,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same fleet.")] = 1,
) -> None:
    """Write a synthetic fleet with planted patterns."""
    from stream_miner.cli import simulating

    simulating.simulate(out, trips, seed)
