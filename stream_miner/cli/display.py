"""What people see: events as a table, and progress."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import Progress

from stream_miner.config.notation import counted, rough_duration
from stream_miner.model.events import Event
from stream_miner.model.patterns import Json
from stream_miner.write.files import write_ndjson

COMPILING = "Compiling the kernels. This takes a minute or two, and only the first time."
_ROW = "{:<20}  {:<8}  {:<32}  {:>7}  {}"


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Text from the data must not reach a terminal as an escape sequence."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class EventPrinter:
    """A table on a terminal, NDJSON in a pipe."""

    def __init__(self) -> None:
        self._table = sys.stdout.isatty()
        if self._table:
            print(_ROW.format("Window end", "Event", "Pattern", "Support", "Details"))

    def print(self, events: Iterable[Event]) -> None:
        if self._table:
            sys.stdout.writelines(printable(_row(event)) + "\n" for event in events)
        else:
            write_ndjson(events, sys.stdout.buffer)
        sys.stdout.flush()


def _row(event: Event) -> str:
    properties = event["properties"]
    details = _slide_details(properties) if properties["event"] == "slide" else _pattern_details(event)
    details += "".join(f" ({properties[why]})" for why in ("reason", "advice") if why in properties)
    return _ROW.format(
        properties["window_end"], properties["event"], event["id"], properties.get("support", ""), details
    )


def _slide_details(slide: Json) -> str:
    parts = [counted(slide["patterns"], "pattern"), counted(slide["points"], "point")]
    parts += [flag for flag in ("truncated", "overloaded") if slide[flag]]
    if "silent_s" in slide:
        parts.append(f"feed silent for {rough_duration(1000 * slide['silent_s'])}")
    if "rejected" in slide:
        rejected: Counter[str] = Counter(slide["rejected"])
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in rejected.most_common())
        parts.append(f"{rejected.total():,} rejected ({reasons})")
    if "lost" in slide:
        parts.append(f"{counted(slide['lost'], 'message')} lost")
    return ", ".join(parts)


def _pattern_details(event: Event) -> str:
    pattern = event["properties"]
    if "members" in pattern:
        more = f" and {pattern['member_count'] - 4:,} more" if pattern["member_count"] > 4 else ""
        return f"{', '.join(pattern['members'][:4])}{more}, {pattern['first_seen']} to {pattern['last_seen']}"
    if "places" in pattern:
        return " > ".join(pattern["places"])
    line = event["geometry"]["coordinates"]
    start, end = (line[0], line[-1]) if event["geometry"]["type"] == "LineString" else (line[0][0], line[-1][-1])
    ends = f"{start[1]:.4f},{start[0]:.4f} to {end[1]:.4f},{end[0]:.4f}"
    figures = f"{pattern['length_m'] / 1000:.1f} km, peak {pattern['peak_support']}, {ends}"
    if pattern.get("branch_of"):
        return f"branch of {pattern['branch_of']}, {figures}"
    return f"rank {pattern['rank']}, {figures}" if pattern.get("rank") else figures


@contextmanager
def progress_bar(title: str, total: int | None, shown: bool = True) -> Iterator[Any]:
    """Yields a function that takes how much is done, and the total if that was unknown. Only a terminal shows it."""
    console = Console(stderr=True)
    disabled = not (shown and console.is_terminal)
    with Progress(console=console, transient=True, disable=disabled, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done, total=None: bar.update(task, completed=done, total=total)


@contextmanager
def compile_notice(each_time: Callable[[], None] = lambda: None, tell: Callable[[str], None] = say) -> Iterator[None]:
    """Says once that numba is at work, which only the first run after an install needs."""
    from stream_miner.jit.compiling import on_compiling

    is_said = False

    def notice() -> None:
        nonlocal is_said
        each_time()
        if not is_said:
            is_said = True
            tell(COMPILING)

    with on_compiling(notice):
        yield
