"""Arguments and options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from stream_miner.errors import InputError

Logs = Annotated[list[Path], typer.Argument(metavar="LOG...", help="CSV, NDJSON or Parquet, compressed or not.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", "-c", metavar="FILE", help="A TOML configuration.")]
TABLE_FORMATS = ".geojson, .ndjson, .csv, .parquet or .gpkg"
Episodes = Annotated[
    Path | None, typer.Option(metavar="FILE", help=f"Each episode's start, end, reason and peak, as {TABLE_FORMATS}.")
]
Attractiveness = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The standing groups' share in each cell, as .csv or .geojson.")
]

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
LOOPBACK = "127.0.0.1"


class Serving(NamedTuple):
    """The options of a command that serves the map."""

    host: str
    port: int | None
    allowed_hosts: list[str] | None
    open_browser: bool
    basemap: str | None
    basemap_credit: str | None


def check_speed(speed: float | None, paced: bool, need: str) -> None:
    if speed is not None and not (paced and 0 < speed <= 1e9):
        raise InputError(f"--speed needs {need}, and a number above 0")


def parsed[T](option: str, text: str, parse: Callable[[str], T]) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None
