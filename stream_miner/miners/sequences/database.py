"""The window's stops, and the sequence database that they make.

Every stop keeps its own times, and a query judges it by those. Unless `repeats` is set, a member's consecutive
stops at one place are one *step* of its sequence, as long as no more than `max_leg` lies between them. A match
takes one stop of a step. A leg runs from the last stop of one step to the first stop of another.

Where members are days, a stop that spans midnight is in each of its days, with its whole times. So a night at home ends
one day and starts the next.
"""

from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from stream_miner.arrays import Flags, Floats, Ints, Records, counted_off
from stream_miner.config.layers import as_text
from stream_miner.jit.bits import mix
from stream_miner.jit.decorators import kernel
from stream_miner.miners.local_time import local_days
from stream_miner.miners.members import day_keys
from stream_miner.miners.sequences.settings import SequenceSettings
from stream_miner.miners.sequences.stays import NO_PLACE, STOP
from stream_miner.model.points import NO_TRIP
from stream_miner.model.texts import text_key
from stream_miner.query import Query

_MEMBERS_STOP = np.dtype([*STOP.descr, ("member", "i8"), ("day", "i8")])
"""`day` is the member's date, if members are days."""


class Database(NamedTuple):
    """Member m has the rows from `starts[m]` to `starts[m + 1]`.

    A row is a stop, with those that follow it in its step and that the query cannot tell from it.
    """

    members: Ints
    """Their keys, in rising order."""
    starts: Ints
    symbols: Records
    """The key of each row's place id or level value. For counting, the keys are replaced by small numbers."""
    states: Ints
    values: Floats
    """The query's constraints that the row meets, as a mask, and its value at each use of a variable."""
    steps: Ints
    """Consecutive steps have consecutive numbers."""
    arrival_ms: Ints
    departure_ms: Ints
    """When a leg to the row's step ends, and when a leg from it starts."""


class WindowStops:
    def __init__(self, settings: SequenceSettings, query: Query, zone: ZoneInfo) -> None:
        self._settings = settings
        self._query = query
        self._zone = zone
        self._waiting: list[Records] = []
        self.label = lru_cache(maxsize=1 << 20)(self._label)
        self.stops = np.empty(0, _MEMBERS_STOP)
        """In order of member and time."""
        self._states, self._values = query.judge(self.stops)
        self._encode(np.empty(0, np.bool_))

    def add(self, stops: Records, oldest_ms: int) -> None:
        kind = self._settings.member
        if kind == "day":
            first_days = local_days(np.maximum(stops["ts_ms"], oldest_ms), self._zone)
            rows, later = counted_off(np.maximum(local_days(stops["tf_ms"], self._zone) - first_days + 1, 0))
            own = _as_members_stops(stops.take(rows))
            own["day"] = first_days[rows] + later
            own["member"] = day_keys(own["object"], own["day"])
        else:
            own = _as_members_stops(stops[stops[kind] != NO_TRIP])
            own["member"] = own[kind]
        self._waiting.append(own)

    def settle(self, oldest_ms: int) -> None:
        old = self.stops
        waiting = np.concatenate([old[:0], *self._waiting])
        waiting = waiting.take(np.lexsort((waiting["ts_ms"], waiting["member"])))
        self._waiting = []
        found = _interleave(old, waiting)
        kept = np.ones(len(found), np.bool_)  # a stop that changed is listed again, after its older self
        kept[:-1] = (found["member"][1:] != found["member"][:-1]) | (found["ts_ms"][1:] != found["ts_ms"][:-1])
        kept &= (found["place"] != NO_PLACE) & (found["tf_ms"] >= oldest_ms)
        if self._settings.member == "day" and len(found) and oldest_ms > found["ts_ms"].min():
            kept &= found["day"] >= local_days(np.array([oldest_ms]), self._zone)
        stops = found.take(np.flatnonzero(kept))
        before = _unchanged(old, stops)
        is_new = before < 0
        states, values = np.empty(len(stops), np.int64), np.empty((len(stops), self._values.shape[1]))
        states[~is_new], values[~is_new] = self._states[before[~is_new]], self._values[before[~is_new]]
        states[is_new], values[is_new] = self._query.judge(stops[is_new])
        self.stops, self._states, self._values = stops, states, values
        self._encode(is_new)

    def _encode(self, is_new: Flags) -> None:
        bits = self._values.view(np.int64)
        arrival_ms, departure_ms = self._leg_ends_ms()
        starts_step = self._starts_step(arrival_ms, departure_ms)
        starts_row = starts_step.copy()
        starts_row[1:] |= (self._states[1:] != self._states[:-1]) | (bits[1:] != bits[:-1]).any(axis=1)
        rows = np.flatnonzero(starts_row)
        bounds = np.append(np.flatnonzero(starts_step), len(self.stops))
        step_of_stop = np.cumsum(starts_step) - 1
        steps = step_of_stop[rows]
        members, starts = np.unique(self.stops["member"][rows], return_index=True)
        self.places: Ints = self.stops["place"][rows]
        """Of each row of the database."""
        places, which = np.unique(self.places, return_inverse=True)
        symbols = np.array([text_key(self.label(place)) for place in places.tolist()], np.int64)[which]
        states = np.where(symbols == 0, 0, self._states[rows])  # nothing matches a place that lacks the level
        times_ms = arrival_ms[bounds[steps]], departure_ms[bounds[steps + 1] - 1]
        starts = np.append(starts, len(rows))
        self.database = Database(members, starts, symbols, states, self._values[rows], steps, *times_ms)
        self.row_of_stop: Ints = np.cumsum(starts_row) - 1
        self.fresh: Flags = np.bincount(step_of_stop[is_new], minlength=len(bounds))[steps] > 0
        """For each row, whether a stop of its step began or changed in the last `settle`."""

    def _leg_ends_ms(self) -> tuple[Ints, Ints]:
        """For each stop: when a leg to it ends, and when a leg from it starts."""
        ts_ms, tf_ms = self.stops["ts_ms"], self.stops["tf_ms"]
        if self._settings.visit == "pass":  # where places touch, one passage ends as the next starts
            middle_ms = (ts_ms + tf_ms) // 2
            return middle_ms, middle_ms
        return ts_ms, tf_ms

    def _starts_step(self, arrival_ms: Ints, departure_ms: Ints) -> Flags:
        members, places = self.stops["member"], self.stops["place"]
        starts = np.ones(len(places), np.bool_)
        if not self._settings.repeats:
            starts[1:] = (members[1:] != members[:-1]) | (places[1:] != places[:-1])
            if self._settings.max_leg_ms is not None:
                starts[1:] |= arrival_ms[1:] - departure_ms[:-1] > self._settings.max_leg_ms
        return starts

    def _label(self, place: int) -> str:
        return as_text(self._query.places.attribute(place, self._settings.level))


def _as_members_stops(stops: Records) -> Records:
    own = np.zeros(len(stops), _MEMBERS_STOP)
    for name in STOP.names or ():
        own[name] = stops[name]
    return own


@kernel
def _interleave(old: Records, new: Records) -> Records:
    """Two arrays that are in order of member and start, as one."""
    both = np.empty(len(old) + len(new), old.dtype)
    at = 0
    for row in range(len(new) + 1):
        while at < len(old) and (
            row == len(new) or (old[at]["member"], old[at]["ts_ms"]) <= (new[row]["member"], new[row]["ts_ms"])
        ):
            both[at + row] = old[at]
            at += 1
        if row < len(new):
            both[at + row] = new[row]
    return both


@kernel
def _unchanged(old: Records, new: Records) -> Ints:
    """For each new stop, the old one with its member, place and times, or -1."""
    rows = np.full(len(new), -1, np.int64)
    at = 0
    for row in range(len(new)):
        while at < len(old) and (old[at]["member"], old[at]["ts_ms"]) < (new[row]["member"], new[row]["ts_ms"]):
            at += 1
        if at < len(old) and old[at]["member"] == new[row]["member"]:
            was, now = old[at], new[row]
            if (was["place"], was["ts_ms"], was["tf_ms"]) == (now["place"], now["ts_ms"], now["tf_ms"]):
                rows[row] = at
    return rows


@kernel
def signatures(database: Database) -> Ints:
    """A hash of all that mining sees of each member. When its last stop ends is not part of that."""
    found = np.empty(len(database.members), np.int64)
    bits = database.values.view(np.int64)
    for member in range(len(found)):
        key = database.members[member]
        first = database.starts[member]
        for row in range(first, database.starts[member + 1]):
            key = mix(mix(mix(key, database.symbols[row]), database.states[row]), database.arrival_ms[row])
            if row > first and database.steps[row] != database.steps[row - 1]:
                key = mix(key, database.departure_ms[row - 1])
            for use in range(bits.shape[1]):
                key = mix(key, bits[row, use])
        found[member] = key
    return found
