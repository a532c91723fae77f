"""From a command's options to its sinks, and a replay as its user sees it."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from stream_miner.cli.console import progress_bar, say_all
from stream_miner.config import Config
from stream_miner.run.core import Run
from stream_miner.write.files import check_suffix
from stream_miner.write.formats import SINKS, file_sink
from stream_miner.write.ndjson import NDJSON_SUFFIXES
from stream_miner.write.sink import Sink
from stream_miner.write.terminal import standard_output

REPORT_SUFFIX = ".html"
PATTERN_SUFFIXES = (*SINKS, REPORT_SUFFIX)
EVENT_SUFFIXES = (*NDJSON_SUFFIXES, REPORT_SUFFIX)


def out_sink(out: Path | None, suffixes: Sequence[str], title: str) -> Sink:
    """What `--out` names, or else standard output. `title` is for a report."""
    check_suffix(out, suffixes)
    if out is None:
        return standard_output()
    if out.suffix.lower() == REPORT_SUFFIX:
        from stream_miner.cli.maps import ReportSink

        return ReportSink(out, title)
    return file_sink(out)


def title_of(config: Config, files: list[Path]) -> str:
    """The configured name, or else the file's."""
    if "name" in config.model_fields_set:
        return config.name
    first = os.fsencode(files[0].name).decode(errors="replace").partition(".")[0]
    return ("Patterns" if first in ("", "-") else first) + (f" and {len(files) - 1:,} more" if files[1:] else "")


def show_replay(run: Run, *, prints_events: bool) -> None:
    """Runs it to its end, with progress bars and the summary."""
    with progress_bar("Reading", None) as read:
        slides = run.replay(read)
    with closing(slides), progress_bar("Replaying", run.count, not (prints_events and sys.stdout.isatty())) as done:
        for _ in slides:
            done(run.tally.accepted)
    say_all(run.summary())
