"""Turns a miner's changes into events: ids, diffing, `max_patterns` and size limits, once for all kinds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

from stream_miner.miners.registry import family_of
from stream_miner.model.events import EVENT_VERSION, MAX_LIST, MAX_LIST_BYTES, Event
from stream_miner.model.patterns import Changes, Ending, Json, Pattern
from stream_miner.model.properties import Change, EventProperties, SlideProperties
from stream_miner.model.window import Window, format_time

_SHORT_LIST = 3
"""So few items are not worth measuring."""


class Reported(NamedTuple):
    """What subscribers were last told about a pattern."""

    since: str
    geometry: Json | None
    properties: Mapping[str, Any]
    share: float | None


@dataclass(frozen=True)
class Origin:
    miner: str
    kind: str
    split: str

    def id(self, key: str) -> str:
        return f"{self.miner}/{self.split}/{key}" if self.split else f"{self.miner}/{key}"


class Ledger:
    """The events of one miner and split. Within a slide: endings, then the rest, each in order of id."""

    def __init__(self, origin: Origin, seq: int = 0, reported: dict[str, Reported] | None = None) -> None:
        self.origin = origin
        self._family = family_of(origin.kind)
        self.seq = seq
        self.reported = reported or {}
        self._standing: dict[str, Pattern] = {}
        self._in_step = not reported
        """Whether `reported` has the keys of `_standing`, so that only the changes need looking at."""
        self._window_start = self._window_end = ""
        self._encoded: dict[str, orjson.Fragment] = {}

    def memory(self) -> tuple[int, dict[str, orjson.Fragment]]:
        """`seq` and `reported`, for a checkpoint. Only the patterns that changed since the last one are encoded."""
        encoded = self._encoded
        self._encoded = {
            key: encoded.get(key) or orjson.Fragment(orjson.dumps(tuple(state))) for key, state in self.reported.items()
        }
        return self.seq, dict(self._encoded)

    def close_slide(self, changes: Changes, window: Window, points: int, max_patterns: int) -> list[Event]:
        events = self.diff(changes, window, max_patterns)
        summary = {"events": len(events), "truncated": len(self._standing) > max_patterns, **changes.summary}
        return [*events, self.slide_event(window, points, summary)]

    def slide_event(self, window: Window, points: int, summary: Json) -> Event:
        self._window_start, self._window_end = map(format_time, window)
        usual = SlideProperties(patterns=len(self.reported), events=0, points=points, truncated=False, overloaded=False)
        return self._event("slide", "slide", None, {**usual, **summary})

    def diff(self, changes: Changes, window: Window, max_patterns: int) -> list[Event]:
        self._window_start, self._window_end = map(format_time, window)
        standing = self._standing
        for key in changes.ended:
            standing.pop(key, None)
        standing.update(changes.patterns)
        truncated = len(standing) > max_patterns
        if self._in_step and not truncated:
            gone = changes.ended.keys() & self.reported.keys()
            candidates = set(changes.patterns)
        else:
            kept = set(sorted(sorted(standing), key=lambda key: -standing[key].rank)[:max_patterns])
            gone = self.reported.keys() - (kept - changes.ended.keys())
            candidates = (kept - self.reported.keys()) | (kept & changes.patterns.keys())
        self._in_step = not truncated
        events = []
        for key in sorted(gone):
            usual = Ending("truncated" if key in standing else "below_threshold")
            events.append(self._end(key, changes.ended.get(key, usual)))
        for key in sorted(candidates):
            if event := self._report(key, standing[key], changes.total):
                events.append(event)
        return events

    def _end(self, key: str, ending: Ending) -> Event:
        why: Json = {"reason": ending.reason}
        if ending.replaced_by:
            why["replaced_by"] = self.origin.id(ending.replaced_by)
        return self._pattern_event("ended", key, self.reported.pop(key), why)

    def _report(self, key: str, pattern: Pattern, total: int | None) -> Event | None:
        family = self._family
        before = self.reported.get(key)
        if before and family.is_same(before.properties, pattern.properties) and before.geometry == pattern.geometry:
            return None
        # Supporters may be shorter than `min_length`, and so outside the total.
        support = pattern.properties["support"]
        share = None if total is None else round(support / max(total, support), 6)
        since = before.since if before else self._window_end
        now = self.reported[key] = Reported(since, pattern.geometry, pattern.properties, share)
        self._encoded.pop(key, None)
        if not before:
            return self._pattern_event("appeared", key, now, {})
        if family.redraws and before.geometry != pattern.geometry:
            return self._pattern_event("changed", key, now, {"reason": "redrawn"})
        return self._pattern_event("changed", key, now, {} if pattern.entered else {"reason": "expiry"})

    def _pattern_event(self, name: Change, key: str, state: Reported, why: Json) -> Event:
        properties = {"since": state.since, **why, **state.properties}
        for field in self._family.references:
            if other_key := properties.get(field):
                properties[field] = self.origin.id(other_key)
        if state.share is not None:
            properties["share"] = state.share
        geometry = _cut_geometry(state.geometry)
        if geometry is not state.geometry:
            properties["cut"] = True
        for field, value in state.properties.items():
            if type(value) is list and len(value) > _SHORT_LIST and (kept := _cut_list(value)) is not value:
                properties[field], properties["cut"] = kept, True
        return self._event(name, key, geometry, properties)

    def _event(self, name: Literal[Change, "slide"], key: str, geometry: Json | None, properties: Json) -> Event:
        origin = self.origin
        self.seq += 1
        common: EventProperties = {
            "event": name,
            "miner": origin.miner,
            "kind": origin.kind,
            "split": origin.split or None,
            "seq": self.seq,
            "version": EVENT_VERSION,
            "window_start": self._window_start,
            "window_end": self._window_end,
        }
        return {"type": "Feature", "id": origin.id(key), "geometry": geometry, "properties": {**common, **properties}}


def _cut_list(items: list[Any]) -> list[Any]:
    kept = items if len(items) <= MAX_LIST else items[:MAX_LIST]
    while isinstance(kept[0], str | dict) and len(kept) > 1 and len(orjson.dumps(kept)) > MAX_LIST_BYTES:
        kept = kept[: len(kept) // 2]
    return kept


def _cut_geometry(geometry: Json | None) -> Json | None:
    if geometry is None or geometry["type"] in ("Point", "Polygon"):
        return geometry
    if geometry["type"] == "GeometryCollection":
        parts = list(map(_cut_geometry, geometry["geometries"]))
        return geometry if parts == geometry["geometries"] else {**geometry, "geometries": parts}
    coordinates = geometry["coordinates"]
    if geometry["type"] in ("LineString", "MultiPoint"):
        return geometry if len(coordinates) <= MAX_LIST else {**geometry, "coordinates": coordinates[:MAX_LIST]}
    room = MAX_LIST
    for count, part in enumerate(coordinates):
        room -= len(part) if geometry["type"] == "MultiLineString" else sum(map(len, part))
        if room < 0:
            rest = [part[:room]] if geometry["type"] == "MultiLineString" and len(part) + room >= 2 else []
            return {**geometry, "coordinates": coordinates[:count] + rest}
    return geometry
