"""The window after a slide, and what its members and tiles have in common."""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Flags, Ints
from stream_miner.jit.decorators import kernel
from stream_miner.miners.groups.closed import ClosedSets
from stream_miner.miners.groups.relation import Lists, Relation, common_items, part
from stream_miner.miners.key_numbers import KeyNumbers


class State(NamedTuple):
    relation: Relation
    members: KeyNumbers
    tiles: KeyNumbers
    closed: ClosedSets
    from_expiry: Flags


@kernel
def common_members(by_tile: Lists, tiles: Lists, total: int) -> Lists:
    starts, items = np.zeros(len(tiles.starts), np.int64), np.empty(total + len(by_tile.items), np.int32)
    for at in range(len(starts) - 1):
        own = tiles.items[part(tiles, at)]
        starts[at + 1] = starts[at] + common_items(by_tile, own, items[starts[at] :])
    return Lists(starts, items)


@kernel
def closure_keys(by_tile: Lists, tiles: Lists, keys: Ints) -> Ints:
    found = np.zeros(len(tiles.starts) - 1, np.int64)
    members = np.empty(len(keys), np.int32)
    for at in range(len(found)):
        own = tiles.items[part(tiles, at)]
        for member in members[: common_items(by_tile, own, members) if len(own) else 0]:
            found[at] += keys[member]
    return found


@kernel
def common_tiles(by_member: Lists, members: Lists, tile_count: int) -> Lists:
    starts = np.zeros(len(members.starts), np.int64)
    counts = np.zeros(tile_count, np.int64)
    room = 0
    for first in members.items[members.starts[:-1]]:
        room += by_member.starts[first + 1] - by_member.starts[first]
    items = np.empty(room, np.int32)
    found = 0
    for at in range(len(starts) - 1):
        own = members.items[part(members, at)]
        for place in range(len(own)):
            for tile in by_member.items[part(by_member, own[place])]:
                counts[tile] += counts[tile] == place
        for tile in by_member.items[part(by_member, own[0])]:
            if counts[tile] == len(own):
                items[found] = tile
                found += 1
            counts[tile] = 0
        starts[at + 1] = found
    return Lists(starts, items[:found])
