"""`stream-miner mine`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from stream_miner.cli.console import compile_notice, say_all
from stream_miner.cli.options import TABLE_FORMATS, Attractiveness, ConfigFile, Logs


def mine(
    logs: Logs,
    config: ConfigFile = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=".geojson, .ndjson, .csv, .parquet, .gpkg or .html. Default: print."),
    ] = None,
    supporters: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"A row for each pattern and supporter, as {TABLE_FORMATS}.")
    ] = None,
    attractiveness: Attractiveness = None,
) -> None:
    """Mine whole logs as one window."""
    from stream_miner.cli.results import PATTERN_SUFFIXES, out_sink, title_of
    from stream_miner.plan import load_config
    from stream_miner.run.core import Run
    from stream_miner.run.sources import LogSource
    from stream_miner.write.attractiveness import AttractivenessSink
    from stream_miner.write.formats import file_sink

    plan = load_config(config)
    sinks = [out_sink(out, PATTERN_SUFFIXES, title_of(plan, logs))]
    if supporters:
        from stream_miner.write.supporters import SupporterSink

        sinks.append(SupporterSink(file_sink(supporters)))
    if attractiveness:
        sinks.append(AttractivenessSink(attractiveness, plan))
    run = Run(LogSource(logs), plan, sinks)
    with compile_notice():
        run.mine()
        say_all(run.summary())
    if run.findings.overloaded:  # its file has no `slide` event to say so, and would pass for one with no patterns
        sys.exit(1)
