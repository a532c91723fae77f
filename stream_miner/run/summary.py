"""The summary of a run: what became of its rows, and what each miner found."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from textwrap import shorten

from stream_miner.config.miners import AnyMinerSettings
from stream_miner.config.notation import counted
from stream_miner.engine.logs import log_span
from stream_miner.miners.registry import family_of
from stream_miner.model.events import Event, apply_event
from stream_miner.model.patterns import Json
from stream_miner.model.points import Points
from stream_miner.model.reasons import Reason
from stream_miner.model.window import format_time
from stream_miner.plan import Plan
from stream_miner.read.tally import Tally

_MANY_TOO_FAST = 0.1
_NAMED_SPLITS = 3


def row_summary(tally: Tally, outcome: str = "accepted") -> Iterator[str]:
    for columns in sorted(tally.columns):
        yield f"Read the columns: {columns}"
    yield from skipped_files(tally)
    rows = f"{counted(tally.rows, 'row')} of {counted(tally.objects, 'object')}"
    yield f"{rows}: {tally.accepted:,} {outcome}, {tally.rejected.total():,} rejected"
    for reason, _ in tally.rejected.most_common():
        yield f"  {tally.explain(reason)}"
    yield from speed_advice(tally)


def skipped_files(tally: Tally) -> Iterator[str]:
    for name, why in list(tally.skipped.items())[:1]:
        yield f"Skipped {counted(len(tally.skipped), 'other file')} (first: {name}: {shorten(why, 120)})"


def speed_advice(tally: Tally) -> Iterator[str]:
    if tally.rejected[Reason.too_fast] > _MANY_TOO_FAST * tally.rows:
        yield "Many steps exceed `trips.max_speed`. If they are real, raise it: `stream-miner inspect` says how far."


class Findings:
    """What each miner has found in all its splits, from its events."""

    def __init__(self, config: Plan) -> None:
        self._config = config
        self._standing: dict[str, Event] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._windows: Counter[tuple[str, str]] = Counter()
        """By miner and flag: the windows in which any of its splits had that flag."""
        self._counted_window: dict[tuple[str, str], str] = {}
        self._advice: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """By miner and split: the latest."""
        self._times: tuple[str, str] | None = None
        """The start of the first window and the end of the last."""

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            apply_event(self._standing, event)
            properties = event["properties"]
            miner = properties["miner"]
            self._counts[miner, properties["event"]] += 1
            if properties["event"] == "slide":
                self._add_slide(miner, properties)

    def _add_slide(self, miner: str, slide: Json) -> None:
        """A window has a `slide` event for each split."""
        self._times = (self._times or [slide["window_start"]])[0], slide["window_end"]
        for name in ("missing_features", "points"):
            self._counts[miner, name] += slide.get(name, 0)
        for flag in ("truncated", "overloaded", "advice"):
            if slide.get(flag) and self._counted_window.get((miner, flag)) != slide["window_end"]:
                self._counted_window[miner, flag] = slide["window_end"]
                self._windows[miner, flag] += 1
        if "advice" in slide:
            self._advice[miner][slide["split"] or ""] = slide["advice"]

    @property
    def overloaded(self) -> bool:
        return any(self._windows[name, "overloaded"] for name in self._config.miners)

    def lines(self, sliding: bool, points: Points | None = None) -> Iterator[str]:
        """With `points`, the log or a stretch of it, a miner that found nothing is told what came closest."""
        return (self._line(name, sliding, points) for name in self._config.miners)

    def lines_so_far(self) -> Iterator[str]:
        """Of a replay that is under way. A miner that has found nothing yet may still do so, and gets no advice."""
        for name in self._config.miners:
            yield self._line(name, True, None) if self._is_in_trouble(name) else f"{name}: {self._how_many(name, True)}"

    def warnings(self, sliding: bool) -> list[str]:
        """The lines of the miners whose results may not be all that was asked for."""
        return [self._line(name, sliding, None) for name in self._config.miners if self._is_in_trouble(name)]

    def _is_in_trouble(self, name: str) -> bool:
        chose_limit = "max_patterns" in self._config.miners[name].model_fields_set
        flags = ["overloaded", "advice"] if chose_limit else ["overloaded", "advice", "truncated"]
        return any(self._windows[name, flag] for flag in flags) or self._counts[name, "missing_features"] > 0

    def _line(self, name: str, sliding: bool, points: Points | None) -> str:
        appeared, overloaded = self._counts[name, "appeared"], self._windows[name, "overloaded"]
        parts = [self._how_many(name, sliding)]
        advice = _by_split(self._advice[name])
        if overloaded:
            parts.append(f"overloaded in {counted(overloaded, 'window')}" if sliding else "overloaded")
        if overloaded or not appeared:
            measured = None if overloaded or points is None else self._near_miss(name, points, sliding)
            parts += [*filter(None, (advice, measured))] or [_usual_cure(self._config.miners[name], sliding)]
        elif advice:
            when = f"in {counted(self._windows[name, 'advice'], 'window')}, " if sliding else ""
            parts.append(when + advice)
        if self._windows[name, "truncated"]:
            parts.append("more were left out by `max_patterns`")
        if lacking := self._counts[name, "missing_features"]:
            parts.append(f"{lacking:,} points lack one of its `features`")
        return f"{name}: {'; '.join(parts)}"

    def _how_many(self, name: str, sliding: bool) -> str:
        standing = [event["properties"] for event in self._standing.values() if event["properties"]["miner"] == name]
        appeared = self._counts[name, "appeared"]
        family = family_of(self._config.miners[name].kind)
        found = counted(appeared, family.noun if appeared else "pattern")
        return found + (f" appeared, {len(standing):,} stand at the end" if sliding else "") + family.remark(standing)

    def _near_miss(self, name: str, points: Points, sliding: bool) -> str | None:
        from stream_miner.advice.misses import near_miss

        if not len(points) or self._times is None or (self._advice[name] and not self._counts[name, "points"]):
            return None
        start_ms, end_ms = log_span(points, self._config.window.slide_ms)
        whole = not sliding and self._times == (format_time(start_ms), format_time(end_ms))
        return near_miss(points, self._config, name, sliding=sliding, whole=whole)


def _usual_cure(miner: AnyMinerSettings, sliding: bool) -> str:
    advice = family_of(miner.kind).advice(miner)
    if sliding and advice.floor:
        floor = f"a share comes to at least {advice.floor} trips, but a count such as `min_support = 2` goes lower"
        return f"{advice.cure}; {floor}"
    return advice.cure


def _by_split(advice: dict[str, str]) -> str:
    """Each piece of advice once, with the splits that it is for.

    >>> _by_split({"": "raise it", "a": "lower it", "b": "lower it"})
    "raise it; for 'a', 'b': lower it"
    """
    splits_of: defaultdict[str, list[str]] = defaultdict(list)
    for split, text in sorted(advice.items()):
        splits_of[text].append(split)
    parts = []
    for text, splits in splits_of.items():
        names = ", ".join(map(repr, splits[:_NAMED_SPLITS]))
        if len(splits) > _NAMED_SPLITS:
            names += f" and {len(splits) - _NAMED_SPLITS:,} more"
        parts.append(text if splits == [""] else f"for {names}: {text}")
    return "; ".join(parts)
