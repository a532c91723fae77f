"""The map as a sink: served while a run goes, or written as a report at its end."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stream_miner.cli.console import COMPILING, compile_notice, say
from stream_miner.cli.options import Serving
from stream_miner.model.events import Event
from stream_miner.model.slides import MinedSlide
from stream_miner.web.board import Board, Mode
from stream_miner.web.page import Basemap, write_report
from stream_miner.write.sink import Course, Sink


class MapSink(Sink):
    """Puts events on a board, and with them a run's points."""

    def __init__(self, title: str, mode: Mode = "recorded") -> None:
        self.board = Board(title, mode)

    def take(self, features: Iterable[Event]) -> None:
        self.board.show(list(features))

    def close(self) -> None:
        self.board.report(finished=True, note=None)

    def start(self, course: Course) -> None:
        self.board.configure(course.plan, course.span)

    def take_slide(self, slide: MinedSlide, course: Course) -> None:
        if course.sliding:
            self.board.show(slide.events, slide.fixes.points)
        else:
            self.board.trace(slide.fixes.points)
            self.take(slide.events)
        rejected = {reason.name: count for reason, count in course.tally.rejected.items()}
        self.board.report(accepted=course.tally.accepted, rejected=rejected)


class ReportSink(MapSink):
    path: Path

    def __init__(self, path: Path, title: str) -> None:
        super().__init__(title)
        self.path = path

    def close(self) -> None:
        super().close()
        write_report(self.board, self.path)


class PacedMap(MapSink):
    """A replay that someone watches. It holds the run to its pace, and obeys its pause button."""

    def __init__(self, title: str, speed: float | None) -> None:
        """`speed` is in times real time. By default a slide takes a second."""
        super().__init__(title, "replay")
        self._speed = speed
        self._step_s = self._due_s = 0.0
        self._hurry_until_ms = 0

    def start(self, course: Course) -> None:
        window = course.plan.window
        self._step_s = window.slide_ms / 1000 / self._speed if self._speed else 1.0
        self._hurry_until_ms = course.span.start_ms + window.size_ms
        self.board.configure(course.plan, course.span, self._step_s)

    def take_slide(self, slide: MinedSlide, course: Course) -> None:
        # Nobody wants to watch the first window fill, so there is no waiting before the first pattern.
        if any(event["properties"]["event"] != "slide" for event in slide.events):
            self._hurry_until_ms = min(self._hurry_until_ms, slide.end_ms)
        is_paced = slide.end_ms >= self._hurry_until_ms
        if is_paced:
            time.sleep(min(max(self._due_s - time.monotonic(), 0), 86_400))
        self.board.running.wait()
        self._due_s = time.monotonic() + self._step_s * is_paced
        super().take_slide(slide, course)


@contextmanager
def watched(board: Board, serving: Serving, note: str | None = None) -> Iterator[None]:
    """Serves the board within the block, and after it until Ctrl-C. `note` stands on the map until a slide comes."""
    board.report(note=note)
    with served(board, serving):
        with compile_notice(lambda: board.report(note=COMPILING)):
            yield
        wait_for_ctrl_c()


@contextmanager
def served(board: Board, serving: Serving) -> Iterator[None]:
    """Serves the board within the block."""
    from stream_miner.web.server import serve

    basemap = Basemap.of(serving.basemap, serving.basemap_credit)
    with serve(board, serving.host, serving.port, basemap, serving.allowed_hosts or ()) as site:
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
