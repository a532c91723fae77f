"""The summary of a run, on standard error."""

from collections import Counter
from collections.abc import Iterable
from textwrap import shorten

from stream_miner.advice.spelling import counted
from stream_miner.cli.display import say
from stream_miner.config import Config
from stream_miner.engine.logs import log_span
from stream_miner.inputs.tally import Tally
from stream_miner.outputs.events import Event, apply_event
from stream_miner.tracks.points import Points
from stream_miner.tracks.reasons import Reason
from stream_miner.tracks.window import format_time

_MANY_TOO_FAST = 0.1
_LOOSEN = {
    "route": "lower its `min_support` or `min_length`, or raise its `tolerance`",
    "sequence": "lower its `min_support` or enlarge its window; `stream-miner query LOG '[]'` shows the stops",
}
_LOOSEN_GROUPS = "lower its `min_members` or its other thresholds, or enlarge its `space` or window"


def say_rows(tally: Tally, outcome: str) -> None:
    for columns in sorted(tally.columns):
        say(f"Read the columns: {columns}")
    for name, why in list(tally.skipped.items())[:1]:
        say(f"Skipped {counted(len(tally.skipped), 'other file')} (first: {name}: {shorten(why, 120)})")
    rows = f"{counted(tally.rows, 'row')} of {counted(tally.objects, 'object')}"
    say(f"{rows}: {tally.accepted:,} {outcome}, {tally.rejected.total():,} rejected")
    for reason, _ in tally.rejected.most_common():
        say(f"  {tally.explain(reason)}")
    if tally.rejected[Reason.too_fast] > _MANY_TOO_FAST * tally.rows:
        say("Many steps exceed `trips.max_speed`. If they are real, raise it: `stream-miner inspect` says how far.")


class Findings:
    """What each miner has found, from its events."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.standing: dict[str, Event] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._advice: dict[str, str] = {}
        self._times: tuple[str, str] | None = None
        """The start of the first window and the end of the last."""

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            apply_event(self.standing, event)
            properties = event["properties"]
            miner = properties["miner"]
            self._counts[miner, properties["event"]] += 1
            if properties["event"] == "slide":
                self._times = (self._times or [properties["window_start"]])[0], properties["window_end"]
                for name in ("truncated", "overloaded", "missing_features", "points"):
                    self._counts[miner, name] += properties.get(name, 0)
                if "advice" in properties:
                    self._advice[miner] = properties["advice"]
                    self._counts[miner, "advice"] += 1

    @property
    def overloaded(self) -> bool:
        return any(self._counts[name, "overloaded"] for name in self._config.miners)

    def say(self, sliding: bool, points: Points | None = None) -> None:
        """With `points`, the log or a stretch of it, a miner that found nothing is told what came closest."""
        standing = Counter(event["properties"]["miner"] for event in self.standing.values())
        for name, miner in self._config.miners.items():
            appeared, overloaded = self._counts[name, "appeared"], self._counts[name, "overloaded"]
            parts = [
                counted(appeared, "pattern") + (f" appeared, {standing[name]:,} stand at the end" if sliding else "")
            ]
            if overloaded:
                parts.append(f"overloaded in {overloaded:,} windows" if sliding else "overloaded")
            if overloaded or not appeared:
                measured = None if overloaded or points is None else self._near_miss(name, points, sliding)
                advice = [*filter(None, (self._advice.get(name), measured))]
                parts += advice or [_LOOSEN.get(miner.kind, _LOOSEN_GROUPS)]
            elif name in self._advice:
                when = f"in {counted(self._counts[name, 'advice'], 'window')}, " if sliding else ""
                parts.append(when + self._advice[name])
            if self._counts[name, "truncated"]:
                parts.append("more were left out by `max_patterns`")
            if lacking := self._counts[name, "missing_features"]:
                parts.append(f"{lacking:,} points lack one of its `features`")
            say(f"{name}: {'; '.join(parts)}")

    def _near_miss(self, name: str, points: Points, sliding: bool) -> str | None:
        from stream_miner.advice.misses import near_miss

        if not len(points) or self._times is None or (name in self._advice and not self._counts[name, "points"]):
            return None
        start_ms, end_ms = log_span(points, self._config.window.slide_ms)
        whole = not sliding and self._times == (format_time(start_ms), format_time(end_ms))
        return near_miss(points, self._config, name, sliding=sliding, whole=whole)
