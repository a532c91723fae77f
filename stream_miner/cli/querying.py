"""`stream-miner query`."""

import sys
from pathlib import Path

from stream_miner.cli.destinations import Destination, check_destinations
from stream_miner.cli.display import compile_notice, printable, say
from stream_miner.cli.summary import say_rows
from stream_miner.config import Config
from stream_miner.errors import InputError
from stream_miner.miners.sequences.answer import STOP_COLUMNS, answer
from stream_miner.miners.sequences.query import query_of
from stream_miner.miners.sequences.settings import SequenceSettings
from stream_miner.model.points import FOREVER_MS, NEVER_MS
from stream_miner.plan import load_config
from stream_miner.read.logs import count_cleaned, read_logs
from stream_miner.read.tally import Tally
from stream_miner.track.trips import Tracks, cut_trips
from stream_miner.write.files import FEATURE_SUFFIXES, write_features, write_ndjson

_ROW = "{member:<36}  {ts:<24}  {tf:<24}  {place:<20}  {category}"


def query(
    logs: list[Path], text: str, config_file: Path | None, miner: str | None, files: tuple[Path | None, Path | None]
) -> None:
    """`files` are for the matching stops and for all of them."""
    config, tally = load_config(config_file or {"miners": {"cells": {"kind": "sequence", "places": "h3:8"}}}), Tally()
    settings = _sequence_miner(config, miner).model_copy(update={"query": text})
    query_of(settings, config.resources)  # so that a mistake shows before the logs are read
    check_destinations([Destination(path, FEATURE_SUFFIXES) for path in files], config, logs=logs)
    with compile_notice():
        cut = cut_trips(Tracks(), read_logs(logs, config, tally), config.trips, NEVER_MS, FOREVER_MS)
        found = answer(cut.fixes, settings, config.resources, config.trips.gap_ms)
    for path, features in zip(files, (found.matches, found.stops), strict=True):
        if path:
            write_features(features, STOP_COLUMNS, path)
    if not files[0] and sys.stdout.isatty():
        for row in [
            dict(zip(STOP_COLUMNS, STOP_COLUMNS, strict=True)),
            *(stop["properties"] for stop in found.matches),
        ]:
            print(printable(_ROW.format(**row)))
    elif not files[0]:
        write_ndjson(found.matches, sys.stdout.buffer)
    count_cleaned(tally, len(cut.fixes), cut.rejected, cut.reasons)
    say_rows(tally, "accepted")
    stopped, matched = (len({stop["properties"]["member"] for stop in stops}) for stops in found)
    say(f"{len(found.stops):,} stops of {stopped:,} {settings.member}s; {matched:,} of them match")


def _sequence_miner(config: Config, name: str | None) -> SequenceSettings:
    miners = {key: miner for key, miner in config.miners.items() if isinstance(miner, SequenceSettings)}
    if not miners:
        raise InputError('query takes its places from a miner with kind = "sequence"; add one to the configuration')
    if name is None and len(miners) == 1:
        return next(iter(miners.values()))
    if name not in miners:
        raise InputError(f"set --miner to one of {', '.join(miners)}")
    return miners[name]
