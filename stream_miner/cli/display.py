"""What people see: events as a table, progress, and the summary of a run."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import Progress

from stream_miner.outputs.events import Event
from stream_miner.outputs.files import write_ndjson

_ROW = "{:<20}  {:<8}  {:<32}  {:>7}  {}"


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Text from the data must not reach a terminal as an escape sequence."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class EventPrinter:
    """A table on a terminal, NDJSON in a pipe."""

    def __init__(self, table: bool | None = None) -> None:
        self._table = sys.stdout.isatty() if table is None else table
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
    if properties["event"] == "slide":
        details = f"{properties['patterns']:,} patterns, {properties['points']:,} points"
        details += "".join(f", {flag}" for flag in ("truncated", "overloaded") if properties[flag])
    else:
        details = _route_details(event) + (f" ({properties['reason']})" if "reason" in properties else "")
    return _ROW.format(
        properties["window_end"], properties["event"], event["id"], properties.get("support", ""), details
    )


def _route_details(event: Event) -> str:
    properties, line = event["properties"], event["geometry"]["coordinates"]
    start, end = (line[0], line[-1]) if event["geometry"]["type"] == "LineString" else (line[0][0], line[-1][-1])
    ends = f"{start[1]:.4f},{start[0]:.4f} to {end[1]:.4f},{end[0]:.4f}"
    return f"{properties['length_m'] / 1000:.1f} km, peak {properties['peak_support']}, {ends}"


@contextmanager
def progress_bar(title: str, total: int, shown: bool = True) -> Iterator[Any]:
    """Yields a function that takes how much is done. Only a terminal shows it."""
    console = Console(stderr=True)
    disabled = not (shown and console.is_terminal)
    with Progress(console=console, transient=True, disable=disabled, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.update(task, completed=done)


@contextmanager
def compile_notice() -> Iterator[None]:
    """Says once that numba is at work, which only the first run after an install needs."""
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                say("Compiling the kernels. This takes up to a minute, and only the first time.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


class PatternCounts:
    """What each miner has found, from its events."""

    def __init__(self, miners: Iterable[str]) -> None:
        self._appeared = Counter(dict.fromkeys(miners, 0))
        self._truncated: set[str] = set()

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            properties = event["properties"]
            if properties["event"] == "appeared":
                self._appeared[properties["miner"]] += 1
            elif properties.get("truncated"):
                self._truncated.add(properties["miner"])

    def say(self) -> None:
        for miner, count in self._appeared.items():
            advice = "; lower its `min_support` or `min_length`, or raise its `tolerance`" if not count else ""
            advice += "; more were left out by `max_patterns`" if miner in self._truncated else ""
            say(f"{miner}: {count:,} patterns{advice}")
