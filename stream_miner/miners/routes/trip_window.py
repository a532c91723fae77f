"""The window's trips as indexed lines, with what the search for routes remembers at each of their vertices."""

import numpy as np

from stream_miner.arrays import Ints, Records, counted_off, grown
from stream_miner.jit.bits import put
from stream_miner.jit.decorators import leaf
from stream_miner.miners.routes.bitsets import Bitsets, make_bitsets
from stream_miner.miners.routes.counts import COUNT
from stream_miner.miners.routes.index import Index, IndexStore
from stream_miner.miners.routes.proofs import NAMED_BITS, PROOF
from stream_miner.model.geodesy import XYZ

NOTE = np.dtype([("time_ms", "i8"), ("lon", "f8"), ("lat", "f8")])
"""What a vertex has besides its geocentric position."""
TRIP = np.dtype([(name, "i8") for name in ("key", "object", "oldest_ms", "shrank", "grew", "first_new")])
"""`shrank` and `grew` are the last turns in which it did. It grew by the vertices from `first_new` on."""

KEPT_FIX = np.dtype([("trip", "i8"), ("object", "i8"), *XYZ, *NOTE.descr])


class TripWindow:
    """A *turn* is one slide's `expire` and `add`. A trip's *slot* is the number of its line."""

    def __init__(self, radius_m: float) -> None:
        self.turn = 1
        self.added = 0
        self.trips = np.zeros(0, TRIP)
        self.named = np.zeros((0, NAMED_BITS // 64), np.uint64)
        self._index = IndexStore(radius_m, NOTE, PROOF, COUNT)
        self._slots: dict[int, int] = {}
        self._bitsets: Bitsets | None = None

    @property
    def index(self) -> Index:
        return self._index.view

    @property
    def notes(self) -> Records:
        return self._index.store.columns[0]

    @property
    def proofs(self) -> Records:
        return self._index.store.columns[1]

    @property
    def counts(self) -> Records:
        return self._index.store.columns[2]

    @property
    def bitsets(self) -> Bitsets:
        words = len(self.index.alive)
        if self._bitsets is None or words > len(self._bitsets.candidates):
            self._bitsets = make_bitsets(self.index, (2 * words if self.turn > 2 else words) + 1)
        return self._bitsets

    def expire(self, oldest_ms: int) -> None:
        self.turn += 1
        _expire(self.index, self.trips, self.notes, oldest_ms, self.turn)

    def add(self, fixes: Records) -> None:
        """`fixes` has the dtype `KEPT_FIX`, with each trip's together and in order."""
        if not len(fixes):
            return
        keys = fixes["trip"]
        bounds = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1], [True])))
        known = self._slots
        slots = np.array([known.setdefault(key, len(known)) for key in keys[bounds[:-1]].tolist()], np.int64)
        rows = self._index.extend(slots, bounds[1:] - bounds[:-1], fixes)
        self.trips, self.named = grown(self.trips, len(known)), grown(self.named, len(known))
        _annotate(self.index, self.trips, self.notes, fixes, (slots, bounds, rows), self.turn)
        self.added += len(fixes)

    def alive_fixes(self) -> Records:
        """Everything in the window, as `add` takes it."""
        lines = self.index.store.lines
        slots, number = counted_off(lines["stop"] - lines["first"])
        fixes = self.fixes_at((lines["base"] + lines["first"])[slots] + number)
        fixes["trip"], fixes["object"] = self.trips["key"][slots], self.trips["object"][slots]
        return fixes

    def fixes_at(self, rows: Ints | slice) -> Records:
        vertices, notes = self.index.store.vertices[rows], self.notes[rows]
        fixes = np.zeros(len(notes), KEPT_FIX)
        fixes["x"], fixes["y"], fixes["z"] = vertices["x"], vertices["y"], vertices["z"]
        fixes["time_ms"] = notes["time_ms"]
        fixes["lon"], fixes["lat"] = notes["lon"], notes["lat"]
        return fixes

    def count(self, min_length_mm: int) -> int:
        """The trips that have at least this length in the window."""
        lines = self.index.store.lines
        return int(np.count_nonzero(self._lengths_mm(np.flatnonzero(lines["first"] < lines["stop"])) >= min_length_mm))

    def longest_first(self, slots: Ints) -> Ints:
        """Trips by their length in the window, then by key: an order that depends on the window alone."""
        return slots[np.lexsort((self.trips["key"][slots], -self._lengths_mm(slots)))]

    def _lengths_mm(self, slots: Ints) -> Ints:
        lines = self.index.store.lines.take(slots)
        along_mm: Ints = self.index.store.vertices["along_mm"]
        return np.asarray(along_mm[lines["base"] + lines["stop"] - 1] - along_mm[lines["base"] + lines["first"]])


@leaf
def _annotate(
    index: Index, trips: Records, notes: Records, fixes: Records, where: tuple[Ints, Ints, Ints], turn: int
) -> None:
    slots, bounds, rows = where
    for at in range(len(fixes)):
        note = notes[rows[at]]
        fix = fixes[at]
        note["time_ms"] = fix["time_ms"]
        note["lon"], note["lat"] = fix["lon"], fix["lat"]
    for at in range(len(slots)):
        trip = trips[slots[at]]
        fix = fixes[bounds[at]]
        line = index.store.lines[slots[at]]
        trip["key"], trip["object"] = fix["trip"], fix["object"]
        trip["oldest_ms"] = notes[line["base"] + line["first"]]["time_ms"]
        trip["grew"] = turn
        trip["first_new"] = rows[bounds[at]] - line["base"]


@leaf
def _expire(index: Index, trips: Records, notes: Records, oldest_ms: int, turn: int) -> None:
    for slot in range(len(index.store.lines)):
        line = index.store.lines[slot]
        trip = trips[slot]
        while trip["oldest_ms"] < oldest_ms and line["first"] < line["stop"]:
            line["first"] += 1
            trip["shrank"] = turn
            put(index.alive, slot, line["stop"] - line["first"] >= 2)
            if line["first"] < line["stop"]:
                trip["oldest_ms"] = notes[line["base"] + line["first"]]["time_ms"]
