"""Which members are in which tiles, and until when.

A fix or a line that puts a member in a tile is a *witness*. The member stays there while any witness is in the window.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Flags, Ints, Records
from stream_miner.jit.decorators import inline, kernel, leaf


class Lists(NamedTuple):
    """List i is `items[starts[i]:starts[i + 1]]`."""

    starts: Ints
    items: Records


@inline
def part(lists: Lists, owner: int) -> slice:
    return slice(lists.starts[owner], lists.starts[owner + 1])


class Witnesses(NamedTuple):
    """Each says that a member is in a tile for as long as `time_ms` is in the window."""

    member: Records
    tile: Records
    time_ms: Ints


NO_WITNESSES = Witnesses(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int64))


class Relation:
    """An update takes one linear pass, which costs little beside the search for closed sets."""

    def __init__(self) -> None:
        self.by_member = self.by_tile = Lists(np.zeros(1, np.int64), np.empty(0, np.int32))
        self.times_ms = np.empty(0, np.int64)
        """The latest witness of each item of `by_member`."""

    def update(self, new: Witnesses, members: int, gone: Flags, oldest_ms: int) -> Flags:
        """Add witnesses, and drop the old ones and the tiles that are `gone`. Says which tiles changed."""
        changed = np.zeros(len(gone), np.bool_)
        self.by_member, self.times_ms = _merge(self.by_member, self.times_ms, new, members, oldest_ms, gone, changed)
        self.by_tile = transposed(self.by_member, len(gone))
        return changed

    def renumber(self, members: Flags, tiles: Flags, tile_numbers: Records) -> None:
        """Keep only these members and tiles. The others must be empty."""
        starts, items = self.by_member
        self.by_member = Lists(np.append(starts[:-1][members], starts[-1]), tile_numbers[items])
        self.by_tile = transposed(self.by_member, int(tiles.sum()))


@leaf
def start_lists(owners: Records, starts: Ints) -> None:
    """Set `starts[i + 1]` to where list i begins. Appending to it with that cursor leaves `starts` right."""
    for owner in owners:
        starts[owner + 1] += 1
    total = 0
    for owner in range(1, len(starts)):
        starts[owner], total = total, total + starts[owner]


@kernel
def transposed(lists: Lists, count: int) -> Lists:
    """For each of `count` items, the lists that have it, in rising order."""
    starts, items = np.zeros(count + 1, np.int64), np.empty(len(lists.items), np.int32)
    start_lists(lists.items, starts)
    for owner in range(len(lists.starts) - 1):
        for at in range(lists.starts[owner], lists.starts[owner + 1]):
            items[starts[lists.items[at] + 1]] = owner
            starts[lists.items[at] + 1] += 1
    return Lists(starts, items)


@kernel
def _merge(
    old: Lists, old_ms: Ints, new: Witnesses, members: int, oldest_ms: int, gone: Flags, changed: Flags
) -> tuple[Lists, Ints]:
    new_starts = np.zeros(members + 1, np.int64)
    order = np.empty(len(new.member), np.int32)
    start_lists(new.member, new_starts)
    for at in range(len(new.member)):
        order[new_starts[new.member[at] + 1]] = at
        new_starts[new.member[at] + 1] += 1
    size = len(old.items) + len(order)
    starts = np.zeros(members + 1, np.int64)
    tiles, times_ms = np.empty(size, np.int32), np.empty(size, np.int64)
    place = np.full(len(gone), -1, np.int64)  # where the current member has each tile, if from `first` on
    count = 0
    for member in range(members):
        first = count
        if member < len(old.starts) - 1:
            for at in range(old.starts[member], old.starts[member + 1]):
                tiles[count], times_ms[count] = old.items[at], old_ms[at]
                place[old.items[at]] = count
                count += 1
        known = count
        for at in order[new_starts[member] : new_starts[member + 1]]:
            tile = new.tile[at]
            if first <= place[tile] < count and tiles[place[tile]] == tile:
                times_ms[place[tile]] = max(times_ms[place[tile]], new.time_ms[at])
            else:
                tiles[count], times_ms[count] = tile, new.time_ms[at]
                place[tile] = count
                count += 1
        stop = count
        count = first
        for at in range(first, stop):
            stays = times_ms[at] >= oldest_ms and not gone[tiles[at]]
            if stays != (at < known):
                changed[tiles[at]] = True
            tiles[count], times_ms[count] = tiles[at], times_ms[at]
            count += stays
        starts[member + 1] = count
    return Lists(starts, tiles[:count]), times_ms[:count]


@leaf
def common_items(lists: Lists, owners: Records, found: Records) -> int:
    """Put into `found` the items that all these sorted lists share, and return how many there are."""
    shortest = owners[0]
    for owner in owners:
        if lists.starts[owner + 1] - lists.starts[owner] < lists.starts[shortest + 1] - lists.starts[shortest]:
            shortest = owner
    count = lists.starts[shortest + 1] - lists.starts[shortest]
    for at in range(count):
        found[at] = lists.items[lists.starts[shortest] + at]
    for owner in owners:
        low, stop = lists.starts[owner], lists.starts[owner + 1]
        kept = 0
        for at in range(count):
            stride = 1
            while low + stride < stop and lists.items[low + stride] <= found[at]:  # gallop, then narrow down
                low += stride
                stride *= 2
            while stride > 1:
                stride //= 2
                if low + stride < stop and lists.items[low + stride] <= found[at]:
                    low += stride
            found[kept] = found[at]
            kept += lists.items[low] == found[at]
        count = kept
    return int(count)
