"""The window's stops, and the sequence database that they make."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stream_miner.config.layers import as_text
from stream_miner.config.miners import SequenceSettings
from stream_miner.kernels import Flags, Floats, Ints, Records, kernel, mix, plain
from stream_miner.miners.sequences.stops import STOP, merged
from stream_miner.query import Query
from stream_miner.tracks.points import NO_TRIP
from stream_miner.tracks.texts import text_key


class Database(NamedTuple):
    """Member m has the stops from `starts[m]` to `starts[m + 1]`."""

    members: Ints
    """Their keys, in rising order."""
    starts: Ints
    symbols: Ints
    """The key of each stop's place id or level value."""
    states: Ints
    values: Floats
    ts_ms: Ints
    tf_ms: Ints


class WindowStops:
    def __init__(self, settings: SequenceSettings, query: Query) -> None:
        self._settings = settings
        self._query = query
        self._found = np.empty(0, STOP)
        self._waiting: list[Records] = []
        self.label = lru_cache(maxsize=1 << 20)(self._label)
        self.stops = np.empty(0, STOP)
        """After merging, in the order of the database."""
        self.fresh = np.empty(0, np.bool_)
        """Which of them began or changed in the last `settle`."""
        self.database = self._encode(np.empty(0, np.int64), np.empty((0, len(query.automaton.uses))))

    def add(self, stops: Records) -> None:
        self._waiting.append(stops[stops[self._settings.member] != NO_TRIP])

    def settle(self, oldest_ms: int) -> None:
        kind, waiting = self._settings.member, np.concatenate([self._found[:0], *self._waiting])
        waiting = waiting.take(np.lexsort((waiting["ts_ms"], waiting[kind])))
        found = _interleave(self._found, plain(self._found[kind]), waiting, plain(waiting[kind]))
        latest = np.ones(len(found), np.bool_)  # a stop that went on is listed again, after its older self
        latest[:-1] = (found[kind][1:] != found[kind][:-1]) | (found["ts_ms"][1:] != found["ts_ms"][:-1])
        self._found = found = found.take(np.flatnonzero(latest & (found["tf_ms"] >= oldest_ms)))
        self._waiting = []
        first = np.ones(len(found), np.bool_)
        if not self._settings.repeats:
            first[1:] = (found[kind][1:] != found[kind][:-1]) | (found["place"][1:] != found["place"][:-1])
        stops, old = merged(found, first), self.database
        rows, same_start = _same_end(self.stops, plain(self.stops[kind]), stops, plain(stops[kind]))
        states, values = np.empty(len(stops), np.int64), np.empty((len(stops), old.values.shape[1]))
        states[same_start], values[same_start] = old.states[rows[same_start]], old.values[rows[same_start]]
        states[~same_start], values[~same_start] = self._query.judge(stops[~same_start])
        self.stops, self.fresh = stops, rows < 0
        self.database = self._encode(states, values)

    def _encode(self, states: Ints, values: Floats) -> Database:
        stops = self.stops
        members, starts = np.unique(stops[self._settings.member], return_index=True)
        places, which = np.unique(stops["place"], return_inverse=True)
        symbols = np.array([text_key(self.label(place)) for place in places.tolist()], np.int64)[which]
        states[symbols == 0] = 0  # a place that lacks the level is a stop that nothing matches
        times_ms = np.ascontiguousarray(stops["ts_ms"]), np.ascontiguousarray(stops["tf_ms"])
        return Database(members, np.append(starts, len(stops)), symbols, states, values, *times_ms)

    def _label(self, place: int) -> str:
        return as_text(self._query.places.attribute(place, self._settings.level))


@kernel
def _interleave(old: Records, old_members: Ints, new: Records, members: Ints) -> Records:
    """Two arrays that are in order of member and start, as one."""
    both, at = np.empty(len(old) + len(new), old.dtype), 0
    for row in range(len(new) + 1):
        while at < len(old) and (
            row == len(new) or (old_members[at], old[at]["ts_ms"]) <= (members[row], new[row]["ts_ms"])
        ):
            both[at + row] = old[at]
            at += 1
        if row < len(new):
            both[at + row] = new[row]
    return both


@kernel
def _same_end(old: Records, old_members: Ints, new: Records, members: Ints) -> tuple[Ints, Flags]:
    """For each new stop: the old one with its member, place and end, or -1; and whether it started then too."""
    rows, same_start, at = np.full(len(new), -1, np.int64), np.zeros(len(new), np.bool_), 0
    for row in range(len(new)):
        while at < len(old) and (old_members[at], old[at]["tf_ms"]) < (members[row], new[row]["tf_ms"]):
            at += 1
        if at < len(old) and (old_members[at], old[at]["tf_ms"], old[at]["place"]) == (
            members[row],
            new[row]["tf_ms"],
            new[row]["place"],
        ):
            rows[row], same_start[row] = at, old[at]["ts_ms"] == new[row]["ts_ms"]
    return rows, same_start


@kernel
def signatures(database: Database) -> Ints:
    """A hash of all that mining sees of each member. When its last stop ends is not part of that."""
    found, bits = np.empty(len(database.members), np.int64), database.values.view(np.int64)
    for member in range(len(found)):
        key = database.members[member]
        for stop in range(database.starts[member], database.starts[member + 1]):
            key = mix(mix(mix(key, database.symbols[stop]), database.states[stop]), database.ts_ms[stop])
            key = mix(key, database.tf_ms[stop - 1] if stop > database.starts[member] else 0)
            for use in range(bits.shape[1]):
                key = mix(key, bits[stop, use])
        found[member] = key
    return found
