"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Logs = Annotated[list[Path], typer.Argument(metavar="LOG...", help="CSV, NDJSON or Parquet, compressed or not.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", "-c", metavar="FILE", help="A TOML configuration.")]
Attractiveness = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The standing groups' share in each cell, as .csv or .geojson.")
]
