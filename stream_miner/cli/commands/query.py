"""`stream-miner query`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_miner.cli.console import compile_notice, say, say_all
from stream_miner.cli.options import ConfigFile
from stream_miner.errors import InputError

if TYPE_CHECKING:
    from stream_miner.config import Config
    from stream_miner.miners.sequences.settings import SequenceSettings

_ROW = "{member:<36}  {ts:<24}  {tf:<24}  {place:<20}  {category}"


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
    from stream_miner.config.notation import counted
    from stream_miner.miners.sequences.answer import STOP_COLUMNS, answer
    from stream_miner.miners.sequences.query import query_of
    from stream_miner.plan import load_config
    from stream_miner.run.core import Run
    from stream_miner.run.sources import LogSource
    from stream_miner.run.summary import row_summary
    from stream_miner.write.formats import file_sink
    from stream_miner.write.sink import opened
    from stream_miner.write.terminal import TablePrinter, standard_output

    *logs, expression = arguments
    plan = load_config(config or {"miners": {"cells": {"kind": "sequence", "places": "h3:8"}}})
    settings = _sequence_miner(plan, miner).model_copy(update={"query": expression})
    query_of(settings, plan.resources)  # so that a mistake shows before the logs are read
    header = _ROW.format(**{name: name for name in STOP_COLUMNS})
    table = TablePrinter(header, lambda stop: _ROW.format(**stop["properties"]))
    sinks = [file_sink(out, STOP_COLUMNS) if out else standard_output(table)]
    if stops:
        sinks.append(file_sink(stops, STOP_COLUMNS))
    run = Run(LogSource(list(map(Path, logs))), plan, sinks)
    with opened(sinks), compile_notice():
        found = answer(run.clean(), settings, plan.resources, plan.trips.gap_ms)
        for sink, features in zip(sinks, (found.matches, found.stops), strict=False):
            sink.take(features)
    say_all(row_summary(run.tally))
    stopped, matched = (len({stop["properties"]["member"] for stop in some}) for some in found)
    say(f"{counted(len(found.stops), 'stop')} of {counted(stopped, settings.member)}; {matched:,} of them match")


def _sequence_miner(config: Config, name: str | None) -> SequenceSettings:
    from stream_miner.miners.sequences.settings import SequenceSettings

    miners = {key: miner for key, miner in config.miners.items() if isinstance(miner, SequenceSettings)}
    if not miners:
        raise InputError('query takes its places from a miner with kind = "sequence"; add one to the configuration')
    if name is None and len(miners) == 1:
        return next(iter(miners.values()))
    if name not in miners:
        raise InputError(f"set --miner to one of {', '.join(miners)}")
    return miners[name]
