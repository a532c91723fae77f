"""`stream-miner trips`."""

from pathlib import Path
from typing import Annotated

import typer

from stream_miner.cli.console import compile_notice, say_all
from stream_miner.cli.options import TABLE_FORMATS, ConfigFile, Logs

_ROW = "{trip:<44}  {end_time:<24}  {length_m:>10}  {points:>7}"
_HEADER = _ROW.format(trip="Trip", end_time="End", length_m="Metres", points="Points")


def trips(
    logs: Logs,
    config: ConfigFile = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help=f"{TABLE_FORMATS}. Default: print.")] = None,
) -> None:
    """Write the cleaned trips of logs, a row each."""
    from stream_miner.plan import load_config
    from stream_miner.run.core import Run
    from stream_miner.run.sources import LogSource
    from stream_miner.write.formats import file_sink
    from stream_miner.write.terminal import TablePrinter, standard_output

    table = TablePrinter(_HEADER, lambda trip: _ROW.format(**trip["properties"]))
    run = Run(LogSource(logs), load_config(config), [file_sink(out) if out else standard_output(table)])
    with compile_notice():
        run.trips()
    say_all(run.summary())
