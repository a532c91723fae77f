"""`stream-miner inspect`."""

import sys
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_miner.cli.console import compile_notice, say, say_all
from stream_miner.cli.options import ConfigFile, Logs

if TYPE_CHECKING:
    from stream_miner.advice.suggestion import Suggestion
    from stream_miner.advice.survey import Survey
    from stream_miner.model.patterns import Json

_CARRIED = ("name", "timezone", "input", "layers")
"""What says how to read the data. The other tables are left out, and with them every password."""


def inspect(
    logs: Logs,
    config: ConfigFile = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A .toml file, in place of standard output.")] = None,
) -> None:
    """Say how logs are read, and suggest a configuration that finds patterns in them."""
    from stream_miner.advice.suggestion import suggest
    from stream_miner.advice.survey import survey
    from stream_miner.config.notation import as_toml, rough_duration
    from stream_miner.model.window import format_time
    from stream_miner.plan import load_config
    from stream_miner.read.logs import count_cleaned, open_logs
    from stream_miner.read.tally import Tally
    from stream_miner.run.outputs import check_outputs
    from stream_miner.run.summary import row_summary
    from stream_miner.write.files import check_suffix, replacing

    plan, tally = load_config(config), Tally()
    check_outputs([out], plan, logs=logs)
    check_suffix(out, [".toml"])
    with compile_notice():
        with open_logs(logs, plan, tally) as log:
            seen = survey(log, plan, lambda cut: count_cleaned(tally, len(cut.fixes), cut.rejected, cut.reasons))
            first_ms, last_ms = log.first_ms, log.last_ms
        say_all(row_summary(tally))
        say(f"Span: {format_time(first_ms)} to {format_time(last_ms)} ({rough_duration(last_ms - first_ms)})")
        _say_survey(seen)
        if obstacle := seen.sampling.obstacle(plan.trips):
            say(f"Warning: {obstacle}")
        suggestion = suggest(seen.stretch, seen.sampling, plan)
    _say_found(suggestion)
    tables = {**_carried_over(config, out.parent if out else None), **suggestion.tables}
    text = as_toml(tables, suggestion.notes).encode()
    if out:
        with replacing(out) as file:
            file.write(text)
        say(f"Wrote {out}")
    else:
        sys.stdout.buffer.write(text)


def _say_survey(seen: Survey) -> None:
    from stream_miner.config.notation import distance

    west, south, east, north = seen.bounds
    size = " by ".join(distance(float(f"{side_m:.2g}")) for side_m in seen.size_m)
    say(f"Extent: latitude {south:.4f} to {north:.4f}, longitude {west:.4f} to {east:.4f} ({size}), without outliers")
    say(f"Sampling: {seen.sampling.describe()}")
    say(f"Trips: {seen.trips:,}")
    if seen.copies:
        copies = f"{seen.copies:,} of the trips {'is a copy' if seen.copies == 1 else 'are copies'} of another"
        say(f"Warning: {copies}, with the same positions under another id or time. Copies inflate support.")


def _say_found(suggestion: Suggestion) -> None:
    from stream_miner.config.notation import counted

    say(f"Tried settings on the busiest {suggestion.tables['window']['size']} window, {suggestion.scope}:")
    for name, count in suggestion.found.items():
        say(f"  {name}: " + (counted(count, "pattern") if count else "none found, so it is left out"))
    if suggestion.has_unsteady_routes:
        say("Warning: so few trips follow these routes that they may be chance, and will come and go in a live window.")
    if not any(suggestion.found.values()):
        say("The configuration names no miner, so the default ones will run.")


def _carried_over(config_file: Path | None, folder: Path | None) -> Json:
    """As the user wrote them, except that paths lead from `folder`; in full if it is not known."""
    from stream_miner.config.notation import relative_path

    if config_file is None:
        return {}
    given = tomllib.loads(config_file.read_text(encoding="utf-8-sig"))
    tables = {key: given[key] for key in _CARRIED if key in given}
    if left_out := sorted(given.keys() - {*_CARRIED, "window", "trips", "miners"}):
        say(f"Not copied from {config_file}: {', '.join(left_out)}")
    for layer in tables.get("layers", {}).values():
        if "path" in layer:
            path = config_file.parent / layer["path"]
            layer["path"] = relative_path(path, folder) if folder else path.resolve().as_posix()
    return tables
