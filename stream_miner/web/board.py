"""Everything that the map shows. One side writes to it, and each browser reads it at its own pace.

A reader has a `Cursor` and no queue, so one that is slow costs no memory and holds nobody up. If the steps that it
lacks have been forgotten, it starts again from what stands now, as a new reader does.
"""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

import numpy as np
import orjson

from stream_miner.miners.look import Look
from stream_miner.miners.registry import families
from stream_miner.model.events import Event, parse_time_ms
from stream_miner.model.patterns import Json
from stream_miner.model.points import NEVER_MS, Points
from stream_miner.model.window import Window
from stream_miner.plan import Plan
from stream_miner.web.fleet import SHOWN_FOR_MS, Fleet, Traces
from stream_miner.web.history import History
from stream_miner.web.items import Items, named_places

type Mode = Literal["live", "replay", "recorded"]
"""From the topics; from a log that is being mined, which can be paused; or all there before anyone looks."""

type Message = Iterable[bytes]
"""One JSON object, in pieces."""

MOST_STEPS = {"live": 3000, "replay": 3000, "recorded": 600}
MOST_BYTES = 48 << 20
_AHEAD_MS = 3_600_000


@dataclass
class Cursor:
    steps: int | None = None
    traces: int = 0
    notices: dict[str, bytes] = field(default_factory=dict)


def window_end_ms(event: Event) -> int:
    return parse_time_ms(event["properties"]["window_end"])


class Board:
    def __init__(self, title: str, mode: Mode) -> None:
        self.title, self.mode = title, mode
        self.running = threading.Event()
        """Cleared while a replay is paused."""
        self.running.set()
        self.history = History(MOST_STEPS[mode], MOST_BYTES, whole=mode == "recorded")
        self._lock = threading.Lock()
        self._fleet, self._traces = Fleet(), Traces()
        self._items: Items | None = None
        self._end_ms = self._moved_ms = NEVER_MS
        self._status: Json = {}
        self._notices: dict[str, bytes] = {}
        """The messages of which only the latest matters, by type."""
        self._notify("about", mode=mode)

    def configure(self, config: Plan, span: Window | None = None, step_s: float = 1.0) -> None:
        """Before any event. `span` is the time that a replay will cover, and `step_s` how long each slide is shown."""
        self._items = Items(config)
        miners = [{"name": name, "kind": miner.kind} for name, miner in config.miners.items()]
        about: Json = {"mode": self.mode, "timezone": config.timezone, "places": named_places(config)}
        looks = {kind: family.look for family in families() for kind in family.kinds}
        about |= {"looks": looks, "usual_look": Look()}
        if self.mode == "recorded" and not span:  # a file of events may come from another configuration
            miners = []
        self._notify("about", **about, miners=miners, span_ms=span and list(span), step_s=step_s)

    def show(self, events: list[Event], points: Points | None = None) -> None:
        """Add a step. `points` are those that came in with its events."""
        assert self._items is not None
        if not events:
            return
        self._items.add(events)
        ends = {event["properties"]["window_end"]: event for event in events}
        self._end_ms = max(self._end_ms, *map(window_end_ms, ends.values()))
        vehicles = b"null" if points is None else self._move(points, self._end_ms)
        changes = self._items.take()
        with self._lock:
            self.history.add(self._end_ms, *changes, vehicles)
        self.report(note=None)

    def move(self, points: Points) -> None:
        """Show the vehicles of a live feed, which move between its slides."""
        if len(points):
            # Nothing has cleaned these points, and one wrong clock must not hide the other vehicles.
            self._moved_ms = int(np.percentile(points.time_ms[-1000:], 80, method="lower"))
            points = points[points.time_ms < self._moved_ms + _AHEAD_MS]
        elif self._end_ms > self._moved_ms + SHOWN_FOR_MS:  # the feed is silent, and the workers' clock goes on
            self._moved_ms = self._end_ms
        else:
            return
        self._notify("vehicles", vehicles=orjson.Fragment(self._move(points, self._moved_ms)))

    def trace(self, points: Points) -> None:
        """Add to the backdrop."""
        with self._lock:
            self._traces.add(points)

    def report(self, **status: object) -> None:
        """Set some of `note`, `lag`, `accepted`, `rejected`, `paused` and `finished`."""
        with self._lock:
            self._status |= status
            self._notices["status"] = orjson.dumps({"type": "status", **self._status})

    def pause(self, paused: bool) -> None:
        self.running.clear() if paused else self.running.set()
        self.report(paused=paused)

    def news(self, cursor: Cursor, *, present_first: bool = True) -> list[Message]:
        """What a reader has yet to see. Its cursor is moved past that."""
        with self._lock:
            notices = [notice for name, notice in self._notices.items() if cursor.notices.get(name) != notice]
            cursor.notices = dict(self._notices)
            messages: list[Message] = [[notice] for notice in notices]
            steps = None if cursor.steps is None else self.history.since(cursor.steps)
            if steps is None and present_first:
                messages.append(self.history.present())
            messages += self._new_traces(cursor)
            if steps is None:
                messages.append(self.history.past())
            else:
                messages += [step.message(len(self.history.steps)) for step in steps]
            cursor.steps = self.history.count
        return messages

    def _new_traces(self, cursor: Cursor) -> list[Message]:
        chunks, lacking = self._traces.chunks, self._traces.count - cursor.traces
        if not lacking:
            return []
        cursor.traces = self._traces.count
        new = b",".join(chunk.encoded for chunk in islice(chunks, max(len(chunks) - lacking, 0), None))
        return [[b'{"type":"traces","kept":%d,"chunks":[' % len(chunks), new, b"]}"]]

    def _move(self, points: Points, now_ms: int) -> bytes:
        linked, vehicles = self._fleet.move(points, now_ms)
        self.trace(linked)
        return vehicles

    def _notify(self, kind: str, **content: object) -> None:
        with self._lock:
            self._notices[kind] = orjson.dumps({"type": kind, **content})
