"""Puts a run on the map: served while it goes, written as a report at its end, both or neither."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stream_miner.cli.destinations import Destination, check_destinations
from stream_miner.cli.display import COMPILING, say
from stream_miner.errors import InputError
from stream_miner.model.events import Event
from stream_miner.model.points import NEVER_MS, Points
from stream_miner.model.slides import MinedSlide
from stream_miner.model.window import Window
from stream_miner.plan import Plan, load_config
from stream_miner.read.tally import Tally
from stream_miner.write.files import REPORT_SUFFIX

if TYPE_CHECKING:
    from stream_miner.web.board import Board


class Serving(NamedTuple):
    """The options of a command that serves the map."""

    host: str
    port: int | None
    allowed_hosts: list[str]
    open_browser: bool
    basemap: str | None
    basemap_credit: str | None


@contextmanager
def served(board: Board, serving: Serving) -> Iterator[None]:
    """Serves the board within the block."""
    from stream_miner.web.page import Basemap
    from stream_miner.web.server import serve

    basemap = Basemap.of(serving.basemap, serving.basemap_credit)
    with serve(board, serving.host, serving.port, basemap, serving.allowed_hosts) as site:
        say(f"The map is at {site.url}")
        if not site.private:
            say("It has no password: anyone who can reach this port can see the fleet.")
        if serving.open_browser and sys.stderr.isatty() and _has_desktop():
            import webbrowser

            webbrowser.open(site.url)
        yield


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


def wait_for_ctrl_c() -> None:
    with suppress(KeyboardInterrupt):
        say("The map stays up until Ctrl-C.")
        while True:
            time.sleep(3600)


class Viewer:
    """Shows slides on some boards. If one of them is a replay, it keeps that one's pace and obeys its pause button."""

    def __init__(self, boards: list[Board]) -> None:
        self.boards = boards
        self._paced = next((board for board in boards if board.mode == "replay"), None)
        self._step_s = self._due_s = 0.0
        self._hurry_until_ms = 0

    def note(self, text: str) -> None:
        for board in self.boards:
            board.report(note=text)

    def compiling(self) -> None:
        self.note(COMPILING)

    def start(self, config: Plan, span: Window, speed: float | None = None) -> None:
        """`speed` is in times real time. By default a slide takes a second."""
        self._step_s = config.window.slide_ms / 1000 / speed if speed else 1.0
        self._hurry_until_ms = span.start_ms + config.window.size_ms
        for board in self.boards:
            board.configure(config, span, self._step_s)

    def trace(self, points: Points) -> None:
        for board in self.boards:
            board.trace(points)

    def show(self, slide: MinedSlide, tally: Tally, *, moving: bool = True) -> None:
        if self._paced:
            self._keep_pace(self._paced, slide)
        rejected = {reason.name: count for reason, count in tally.rejected.items()}
        for board in self.boards:
            board.show(slide.events, slide.fixes.points if moving else None)
            board.report(accepted=tally.accepted, rejected=rejected)

    def _keep_pace(self, board: Board, slide: MinedSlide) -> None:
        # Nobody wants to watch the first window fill, so there is no waiting before the first pattern.
        if slide.end_ms < self._hurry_until_ms and any(
            event["properties"]["event"] != "slide" for event in slide.events
        ):
            self._hurry_until_ms = slide.end_ms
        if slide.end_ms >= self._hurry_until_ms:
            time.sleep(min(max(self._due_s - time.monotonic(), 0), 86_400))
        board.running.wait()
        self._due_s = time.monotonic() + self._step_s * (slide.end_ms >= self._hurry_until_ms)


@contextmanager
def viewing(title: str, out: Path | None, serving: Serving | None, *, paced: bool = True) -> Iterator[Viewer]:
    """At the block's end, writes the report if `out` names one, and goes on serving until Ctrl-C."""
    report = out if out and out.suffix.lower() == REPORT_SUFFIX else None
    if not (report or serving):
        yield Viewer([])
        return
    from stream_miner.web.board import Board
    from stream_miner.web.page import write_report

    recorded, shown = Board(title, "recorded"), Board(title, "replay" if paced else "recorded")
    with ExitStack() as stack:
        if serving:
            stack.enter_context(served(shown, serving))
        yield Viewer([board for board, wanted in ((recorded, report), (shown, serving)) if wanted])
        for board in (recorded, shown):
            board.report(finished=True, note=None)
        if report:
            write_report(recorded, report)
        if serving:
            wait_for_ctrl_c()


def title_of(config: Plan, files: list[Path]) -> str:
    """The configured name, or else the file's."""
    if "name" in config.model_fields_set:
        return config.name
    first = os.fsencode(files[0].name).decode(errors="replace").partition(".")[0]
    return ("Patterns" if first in ("", "-") else first) + (f" and {len(files) - 1:,} more" if files[1:] else "")


def map_events(path: Path, config_file: Path | None, out: Path | None, serving: Serving | None) -> None:
    """`stream-miner map EVENTS`."""
    from stream_miner.read.events import read_events

    config = load_config(config_file)
    check_destinations([Destination(out, [REPORT_SUFFIX])], config, logs=[path])
    slides = _by_slide(read_events(path))
    first = next(slides, None)  # so that the wrong file is refused before a browser opens
    if first is None:
        raise InputError(f"{path}: it has no events")
    with viewing(title_of(config, [path]), out, serving, paced=False) as viewer:
        (board,) = viewer.boards
        board.configure(config)
        for events in chain([first], slides):
            board.show(events)


def _by_slide(events: Iterable[Event]) -> Iterator[list[Event]]:
    """Only a later window starts a new slide, since `subscribe` prints the standing patterns in no order of time."""
    from stream_miner.web.board import window_end_ms

    slide: list[Event] = []
    end_ms = NEVER_MS
    for event in events:
        own_end_ms = window_end_ms(event)
        if slide and own_end_ms > end_ms:
            yield slide
            slide = []
        slide.append(event)
        end_ms = max(end_ms, own_end_ms)
    if slide:
        yield slide
