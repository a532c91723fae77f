"""A row for each episode: the life of a pattern from `appeared` to `ended`, made from the events alone.

1. If the pattern dates itself, with `started` and `last_seen`, those are the episode's start and end, and the row has
   the pattern's last state, which sums it up. Otherwise they are the `window_end` of its first and last events, and the
   row has the pattern as it was when it first reached its peak.
2. If its family has a `phase`, each change of that property ends one episode and starts the next.
3. An episode that is still open when the events run out ends there, with the reason `end_of_log`.

Only the open episodes and one batch of finished ones are in memory.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import orjson
import pyarrow as pa
from pydantic import TypeAdapter

from stream_miner.miners.family import Family
from stream_miner.miners.registry import family_of
from stream_miner.model.events import Event
from stream_miner.model.patterns import Json
from stream_miner.write.sink import Relay, Sink
from stream_miner.write.tables import ARROW_TYPES, TIME, Table, shapes_of, table_with, time_array

END_OF_LOG = "end_of_log"

_BATCH_ROWS = 2000
_COMMON = {
    **dict.fromkeys(["id", "miner", "kind", "split"], pa.string()),
    "start_time": TIME,
    "end_time": TIME,
    "duration_s": pa.float64(),
    "reason": pa.string(),
    "replaced_by": pa.string(),
    "peak": pa.float64(),
    "peak_of": pa.string(),
    "peak_time": TIME,
    "since": TIME,
    "cut": pa.bool_(),
}


@dataclass(slots=True)
class _Episode:
    start: str
    peak_event: Event
    last_event: Event


class _Finished(NamedTuple):
    common: Json
    """Its values in the columns that every kind has."""
    state: Event


class EpisodeSink(Relay):
    """Its target gets a layer for each miner."""

    def __init__(self, target: Sink) -> None:
        super().__init__(target)
        self._open: dict[str, _Episode] = {}
        self._finished: defaultdict[tuple[str, str], list[_Finished]] = defaultdict(list)
        """By miner and kind: the rows that the target has yet to get."""
        self._window_ends: dict[tuple[str, str | None], str] = {}
        """The latest of each miner and split."""

    def take(self, features: Iterable[Event]) -> None:
        for event in features:
            pattern = event["properties"]
            self._window_ends[pattern["miner"], pattern["split"]] = pattern["window_end"]
            finished = self._finished[pattern["miner"], pattern["kind"]]
            if pattern["event"] != "slide":
                self._follow(event)
            if len(finished) >= _BATCH_ROWS:
                self._hand_on(pattern["miner"], pattern["kind"])

    def close(self) -> None:
        for episode in list(self._open.values()):
            pattern = episode.last_event["properties"]
            self._finish(episode, self._window_ends[pattern["miner"], pattern["split"]], END_OF_LOG)
        for miner, kind in list(self._finished) or [("", "")]:
            self._hand_on(miner, kind)
        super().close()

    def _follow(self, event: Event) -> None:
        pattern = event["properties"]
        family, now = family_of(pattern["kind"]), pattern["window_end"]
        episode = self._open.get(event["id"])
        if episode is None:  # where events begin in the middle of an episode, `since` still tells its start
            episode = self._open[event["id"]] = _Episode(now if family.phase else pattern["since"], event, event)
        elif family.phase and pattern[family.phase] != episode.last_event["properties"][family.phase]:
            self._finish(episode, now, f"{family.phase}_changed")
            episode = self._open[event["id"]] = _Episode(now, event, event)
        episode.last_event = event
        value, peak = (each["properties"].get(_peak_name(family)) for each in (event, episode.peak_event))
        if value is not None and (peak is None or value > peak):
            episode.peak_event = event
        if pattern["event"] == "ended":
            self._finish(episode, now, pattern["reason"])

    def _finish(self, episode: _Episode, now: str, reason: str) -> None:
        event = episode.last_event
        last, at_peak = event["properties"], episode.peak_event["properties"]
        family = family_of(last["kind"])
        dates_itself = not family.phase and last.get("started") and last.get("last_seen")
        start, end = (last["started"], last["last_seen"]) if dates_itself else (episode.start, now)
        state = event if dates_itself else episode.peak_event
        peak = at_peak.get(_peak_name(family))
        common = {
            **{name: last.get(name) for name in ("miner", "kind", "split", "replaced_by", "since")},
            "id": event["id"],
            "start_time": start,
            "end_time": end,
            "duration_s": (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds(),
            "reason": reason,
            "peak": peak,
            "peak_of": _peak_name(family),
            "peak_time": None if peak is None else at_peak["window_end"],
            "cut": state["properties"].get("cut", False),
        }
        self._finished[last["miner"], last["kind"]].append(_Finished(common, state))
        del self._open[event["id"]]

    def _hand_on(self, miner: str, kind: str) -> None:
        self.target.take_rows(_table(self._finished[miner, kind], family_of(kind)), miner)
        self._finished[miner, kind].clear()


def _peak_name(family: Family[Any]) -> str:
    return family.peak or family.look.weight


def _table(episodes: list[_Finished], family: Family[Any]) -> Table:
    columns = {name: _array([each.common[name] for each in episodes], own) for name, own in _COMMON.items()}
    for name, own in _own_types(family).items():
        values = [each.state["properties"].get(name) for each in episodes]
        columns[f"pattern_{name}" if name in _COMMON else name] = _array(values, own)
    return table_with(columns, shapes_of(each.state["geometry"] for each in episodes))


def _array(values: list[Any], arrow_type: Any) -> Any:
    if arrow_type is None:
        return pa.array([None if value is None else orjson.dumps(value).decode() for value in values], pa.string())
    return time_array(values) if arrow_type == TIME else pa.array(values, arrow_type)


@cache
def _own_types(family: Family[Any]) -> dict[str, Any]:
    """The Arrow type of each of its properties, or None for JSON text. Every batch must have the same.

    Lists of objects, such as a group's tiles, are left out. They are bulky, and tell only of one window.
    """
    schemas = TypeAdapter(family.properties).json_schema()["properties"]
    names = dict.fromkeys([*(name for name in family.columns if name in schemas), *schemas])
    types = {name: _arrow_type(schemas[name]) for name in names if "$ref" not in schemas[name].get("items", ())}
    return types | ({"share": pa.float64()} if family.has_share else {})


def _arrow_type(schema: Json) -> Any:
    schema, *others = (option for option in schema.get("anyOf", [schema]) if option != {"type": "null"})
    if others:
        return None
    if schema.get("type") == "array":
        item = _arrow_type(schema.get("items", {}))
        return None if item is None or item == TIME else pa.list_(item)
    return TIME if schema.get("format") == "date-time" else ARROW_TYPES.get(schema.get("type", ""))
