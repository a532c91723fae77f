"""Tiles of members that are near each other at the start of a bin, and moving.

Each bin keeps its members' positions at its start. When positions come or go, that bin's tiles are made
again. A tile is named by its bin and its members, so the ones that did not change are recognised.
"""

from dataclasses import dataclass, field

import numpy as np

from stream_miner.arrays import Ints, Records, counted_off
from stream_miner.jit.bits import mix
from stream_miner.jit.decorators import kernel
from stream_miner.miners.groups.bins import TimeBins
from stream_miner.miners.groups.cliques import MOST_MEMBERSHIPS, chains, cliques, neighbours
from stream_miner.miners.groups.relation import NO_WITNESSES, Lists, Witnesses, part
from stream_miner.miners.groups.settings import GroupSettings
from stream_miner.miners.groups.tiles import News, define_tiles
from stream_miner.miners.key_numbers import KeyNumbers
from stream_miner.miners.members import member_keys
from stream_miner.model.geodesy import XYZ, between, distance_m, geographic
from stream_miner.model.points import FOREVER_MS, Fixes
from stream_miner.model.properties import Why
from stream_miner.model.texts import Texts, text_keys
from stream_miner.track.legs import joined_rows

_POSITION = np.dtype([("member", "i8"), ("feature", "i8"), ("time_ms", "i8"), *XYZ])
"""It leaves the window with `time_ms`, the time of the fix at or before it."""

MOST_IN_WINDOW = 20_000_000
"""Memberships. Once the bins have more, the rest are left unmade until there is room."""

_CURE = "lower the `near` distance, or set `chain = true`"


@dataclass
class _Bin:
    positions: Records = field(default_factory=lambda: np.empty(0, _POSITION))
    """Sorted by member."""
    labels: Texts = field(default_factory=lambda: np.empty(0, object))
    oldest_ms: int = FOREVER_MS
    tiles: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Their keys."""
    memberships: int = 0
    crowded: bool = False

    def keep(self, positions: Records, labels: Texts, rows: Ints) -> None:
        self.positions, self.labels = positions.take(rows), labels[rows]
        self.oldest_ms = int(self.positions["time_ms"].min(initial=FOREVER_MS))


class NearTiler:
    def __init__(self, settings: GroupSettings, bins: TimeBins, known: tuple[KeyNumbers, KeyNumbers]) -> None:
        self._settings = settings
        self._size_ms = bins.size_ms
        self._zone = bins.zone
        self._members, self._tiles = known
        self._bins: dict[int, _Bin] = {}
        self._entered: set[int] = set()
        self._unmade: set[int] = set()

    def add(self, fixes: Fixes, new: Ints, labels: Texts) -> None:
        size_ms = self._size_ms
        times_ms = fixes.points.time_ms
        lines = joined_rows(fixes)
        first = times_ms[lines] // size_ms + 1
        line, number = counted_off((times_ms[lines + 1] - 1) // size_ms + 1 - first)
        on_the_dot = new[times_ms[new] % size_ms == 0]
        rows = np.concatenate([lines[line], on_the_dot])
        after = np.concatenate([lines[line] + 1, on_the_dot])
        bins = np.concatenate([first[line] + number, times_ms[on_the_dot] // size_ms])
        order = np.argsort(bins, kind="stable")
        rows, after, bins = rows[order], after[order], bins[order]
        positions = np.empty(len(rows), _POSITION)
        a = fixes.rows.take(rows)
        labels = labels[rows]
        positions["member"] = member_keys(a, self._settings.member, self._zone)
        positions["time_ms"] = a["time_ms"]
        positions["feature"] = text_keys(labels)
        fraction = (bins * size_ms - times_ms[rows]) / np.maximum(times_ms[after] - times_ms[rows], 1)
        positions["x"], positions["y"], positions["z"] = between(a, fixes.rows.take(after), fraction)
        numbers, starts = np.unique(bins, return_index=True)
        for each, start, stop in zip(numbers.tolist(), starts, [*starts[1:], len(bins)], strict=False):
            known = self._bins.setdefault(each, _Bin())
            joined = np.concatenate([known.positions, positions[start:stop]])
            known.keep(joined, np.concatenate([known.labels, labels[start:stop]]), np.argsort(joined["member"]))
            self._entered |= {each, each - 1}  # the bin before learns who moved

    def news(self, oldest_ms: int) -> News:
        stale = {number for number, known in self._bins.items() if known.oldest_ms < oldest_ms}
        for number in stale:
            known = self._bins[number]
            known.keep(known.positions, known.labels, np.flatnonzero(known.positions["time_ms"] >= oldest_ms))
        dirty = sorted((stale | self._entered | self._unmade) & self._bins.keys())
        before = np.concatenate([np.empty(0, np.int64), *(self._bins[number].tiles for number in dirty)])
        for known in map(self._bins.__getitem__, dirty):
            known.tiles = np.empty(0, np.int64)
            known.memberships = 0
            known.crowded = False
        found = []
        total = sum(known.memberships for known in self._bins.values())
        self._unmade = set()
        for number in dirty:
            if total > MOST_IN_WINDOW:
                self._unmade.add(number)
            elif made := self._make_tiles(number):
                found.append((number, *made))
                total += self._bins[number].memberships
        witnesses, now, bins = self._register(found)
        gone, from_expiry = np.zeros((2, len(self._tiles)), np.bool_)
        gone[self._tiles.number(before)[0]] = True
        gone[now] = False
        from_expiry[now] = ~np.isin(bins, list(self._entered))
        self._entered = set()
        for number in stale:
            if not len(self._bins[number].positions):
                del self._bins[number]
        problem = ""
        if total > MOST_IN_WINDOW:
            problem = f"the window has over {MOST_IN_WINDOW:,} memberships; {_CURE}"
        elif any(known.crowded for known in self._bins.values()):
            problem = f"one bin has over {MOST_MEMBERSHIPS:,} memberships; {_CURE}"
        return News(witnesses, gone, from_expiry, problem)

    def parting(self, members: Ints, number: int) -> Why | None:
        positions = self._bins.get(number, _Bin()).positions
        rows = np.searchsorted(positions["member"], members)
        if rows.max() == len(positions) or (positions["member"][rows] != members).any():
            return "trip_ended"
        near, _ = neighbours(positions.take(rows), self._settings.space.size)
        sets, _ = (chains if self._settings.chain else cliques)(near, len(members))
        return None if len(sets.items) and positions["feature"][rows].all() else "parted"

    def _make_tiles(self, number: int) -> tuple[Ints, Ints, Records, Texts, Records] | None:
        """Their keys, sizes, centres and labels, and their members' keys."""
        known = self._bins[number]
        settings = self._settings
        if number + 1 not in self._bins:
            return None
        moved_m = settings.min_speed_mps * self._size_ms / 1000
        moving = _moving(known.positions, self._bins[number + 1].positions, moved_m)
        smallest = settings.min_members.of(0)
        if len(moving) < smallest:
            return None
        positions = known.positions.take(moving)
        near, fits = neighbours(positions, settings.space.size)
        sets, all_fit = (chains if settings.chain else cliques)(near, smallest)
        known.crowded = not (fits and all_fit)
        if not len(sets.items):
            return None
        known.memberships = len(sets.items)
        known.tiles, centres = _summarise(sets, positions, number)
        labels = known.labels[moving[sets.items[sets.starts[:-1]]]]
        return known.tiles, np.diff(sets.starts), centres, labels, positions["member"][sets.items]

    def _register(
        self, found: list[tuple[int, Ints, Ints, Records, Texts, Records]]
    ) -> tuple[Witnesses, Records, Ints]:
        """Number the tiles of many bins at once. Returns their witnesses, numbers and bins."""
        if not found:
            return NO_WITNESSES, NO_WITNESSES.tile, NO_WITNESSES.time_ms
        numbers, *columns = zip(*found, strict=True)
        bins = np.repeat(numbers, list(map(len, columns[0])))
        keys, sizes, centres, labels, members = map(np.concatenate, columns)
        tiles, first = self._tiles.number(keys)
        records = define_tiles(self._tiles, labels[first])
        records["bin"] = bins[first]
        records["lon"], records["lat"] = geographic(*centres[first].T)
        member_numbers, _ = self._members.number(members)
        return Witnesses(member_numbers, np.repeat(tiles, sizes), np.full(len(members), FOREVER_MS)), tiles, bins


@kernel
def _moving(now: Records, later: Records, moved_m: float) -> Ints:
    """The rows of `now` that have their features, and whose member is at least `moved_m` away `later`."""
    rows = np.empty(len(now), np.int64)
    count = other = 0
    for row in range(len(now)):
        while other < len(later) and later[other]["member"] < now[row]["member"]:
            other += 1
        if other < len(later) and later[other]["member"] == now[row]["member"] and now[row]["feature"] != 0:
            rows[count] = row
            count += distance_m(now[row], later[other]) >= moved_m
    return rows[:count]


@kernel
def _summarise(sets: Lists, positions: Records, number: int) -> tuple[Ints, Records]:
    """Each set's key and geocentric centre. Whole millimetres add up the same in any order."""
    keys = np.empty(len(sets.starts) - 1, np.int64)
    centres = np.empty((len(sets.starts) - 1, 3))
    for at in range(len(keys)):
        key = x_mm = y_mm = z_mm = 0
        for row in sets.items[part(sets, at)]:
            one = positions[row]
            key += mix(one["member"], number)
            x_mm += round(1000 * one["x"])
            y_mm += round(1000 * one["y"])
            z_mm += round(1000 * one["z"])
        scale = 1000 * (sets.starts[at + 1] - sets.starts[at])
        keys[at] = key
        centres[at, 0], centres[at, 1], centres[at, 2] = x_mm / scale, y_mm / scale, z_mm / scale
    return keys, centres
