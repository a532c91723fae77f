"""The commands that need no broker."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from stream_miner.cli.display import EventPrinter, PatternCounts, compile_notice, progress_bar, say
from stream_miner.config import load_config
from stream_miner.engine import Slide, mine_points, replay_points
from stream_miner.inputs.logs import describe_point, read_logs
from stream_miner.inputs.tally import Tally
from stream_miner.outputs.events import Event
from stream_miner.outputs.files import NDJSON_SUFFIXES, WRITERS, check_output, replacing
from stream_miner.simulate.fleet import simulate_fleet


def mine(logs: list[Path], config_file: Path | None, out: Path | None) -> None:
    config, tally = load_config(config_file), Tally()
    if out:
        check_output(out, WRITERS, logs)
    counts = PatternCounts(config.miners)
    with compile_notice():
        slide = mine_points(read_logs(logs, config, tally), config)
    _write(_best_first(_counted([slide], tally, counts)), out)
    summarise(tally, "accepted")
    counts.say()


def replay(logs: list[Path], config_file: Path | None, out: Path | None) -> None:
    config, tally = load_config(config_file), Tally()
    if out:
        check_output(out, NDJSON_SUFFIXES, logs)
    points, counts = read_logs(logs, config, tally), PatternCounts(config.miners)
    shown = out is not None or not sys.stdout.isatty()
    with compile_notice(), progress_bar("Replaying", len(points), shown) as done:

        def slides() -> Iterator[Slide]:
            for slide in replay_points(points, config):
                yield slide
                done(tally.accepted)

        _write(_counted(slides(), tally, counts), out)
    summarise(tally, "accepted")
    counts.say()


def demo(config_file: Path | None) -> None:
    config, points = (
        load_config(config_file or {"miners": {"routes": {"kind": "route", "min_support": 10}}}),
        simulate_fleet(),
    )
    standing: dict[str, Event] = {}
    with compile_notice():
        slides = list(replay_points(points, config))
    for event in (event for slide in slides for event in slide.events):
        standing[event["id"]] = event
    say(f"Replayed {len(points):,} points of {len(set(points.id))} vehicles in {len(slides)} slides. Standing now:")
    EventPrinter(table=True).print(
        _best_first(event for event in standing.values() if event["properties"]["event"] != "ended")
    )


def summarise(tally: Tally, outcome: str) -> None:
    say(f"{tally.rows:,} rows: {tally.accepted:,} {outcome}, {tally.rejected.total():,} rejected")
    for reason, _ in tally.rejected.most_common():
        say(f"  {tally.explain(reason)}")


def _counted(slides: Iterable[Slide], tally: Tally, counts: PatternCounts) -> Iterator[Event]:
    for slide in slides:
        tally.accepted += slide.accepted
        tally.reject(slide.reasons, lambda row, points=slide.rejected: describe_point(points, row))  # type: ignore[misc]
        counts.add(slide.events)
        yield from slide.events


def _best_first(events: Iterable[Event]) -> list[Event]:
    patterns = [event for event in events if event["properties"]["event"] != "slide"]
    return sorted(patterns, key=lambda event: (event["properties"]["miner"], -event["properties"]["peak_support"]))


def _write(events: Iterable[Event], out: Path | None) -> None:
    if out:
        with replacing(out) as file:
            WRITERS[out.suffix.lower()](events, file)
    else:
        EventPrinter().print(events)
