"""The commands that need no broker."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from stream_miner.cli.display import EventPrinter, best_first, compile_notice, print_patterns, progress_bar, say
from stream_miner.cli.summary import Findings, say_rows
from stream_miner.config import load_config
from stream_miner.engine import Slide, mine_points, replay_points
from stream_miner.inputs.logs import count_cleaned, read_logs
from stream_miner.inputs.tally import Tally
from stream_miner.outputs.attractiveness import attractiveness_writer
from stream_miner.outputs.events import Event
from stream_miner.outputs.files import NDJSON_SUFFIXES, WRITERS, check_output, replacing
from stream_miner.simulate.fleet import simulate_fleet

_DEMO = {
    "miners": {
        "routes": {"kind": "route", "min_support": 10},
        "convoys": {"kind": "convoy"},
        "journeys": {"kind": "sequence", "places": "h3:7", "visit": "trip_ends", "min_support": 10},
    }
}


def mine(logs: list[Path], config_file: Path | None, out: Path | None, attractiveness: Path | None) -> None:
    config, tally = load_config(config_file), Tally()
    if out:
        check_output(out, WRITERS, [*logs, *config.files])
    findings, write_attractiveness = Findings(config), attractiveness_writer(attractiveness, config, [*logs, out])
    with compile_notice():
        slide = mine_points(read_logs(logs, config, tally), config)
    _write(best_first(_counted([slide], tally, findings)), out)
    write_attractiveness(findings.standing.values())
    say_rows(tally, "accepted")
    findings.say(sliding=False)


def replay(logs: list[Path], config_file: Path | None, out: Path | None, attractiveness: Path | None) -> None:
    config, tally = load_config(config_file), Tally()
    if out:
        check_output(out, NDJSON_SUFFIXES, [*logs, *config.files])
    findings, write_attractiveness = Findings(config), attractiveness_writer(attractiveness, config, [*logs, out])
    points = read_logs(logs, config, tally)
    shown = out is not None or not sys.stdout.isatty()
    with compile_notice(), progress_bar("Replaying", len(points), shown) as done:

        def slides() -> Iterator[Slide]:
            for slide in replay_points(points, config):
                yield slide
                done(tally.accepted)

        _write(_counted(slides(), tally, findings), out)
    write_attractiveness(findings.standing.values())
    say_rows(tally, "accepted")
    findings.say(sliding=True)


def demo(config_file: Path | None) -> None:
    config, points = load_config(config_file or _DEMO), simulate_fleet()
    findings = Findings(config)
    with compile_notice():
        for slide in replay_points(points, config):
            findings.add(slide.events)
    say(f"Replayed {len(points):,} points of {len(set(points.id))} vehicles. The last window has these patterns:")
    print_patterns(best_first(findings.standing.values()))


def _counted(slides: Iterable[Slide], tally: Tally, findings: Findings) -> Iterator[Event]:
    for slide in slides:
        count_cleaned(tally, slide.accepted, slide.rejected, slide.reasons)
        findings.add(slide.events)
        yield from slide.events


def _write(events: Iterable[Event], out: Path | None) -> None:
    if out:
        with replacing(out) as file:
            WRITERS[out.suffix.lower()](events, file)
    else:
        EventPrinter().print(events)
