"""The times at which a set of members was a convoy.

A *run* is a series of bins in which the members share a tile, with no more than `max_gap` between one and the next.
Only the runs that hold a core count.
"""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Records
from stream_miner.jit.decorators import kernel
from stream_miner.miners.groups.cores import NO_CORE, Cores
from stream_miner.miners.groups.relation import Lists, part
from stream_miner.miners.groups.state import State, common_members, common_tiles

type Members = frozenset[int]
"""Their keys."""


class Run(NamedTuple):
    first: int
    last: int
    """Bins."""
    tiles: Records
    """Their numbers, in order of bin."""


class Party(NamedTuple):
    """A set of members, with its runs in order of time."""

    key: int
    members: Members
    runs: list[Run]
    is_group: bool


def find_parties(
    state: State, rows: Ints, others: Mapping[int, Members], gap: int, cores: Callable[[Ints, Records], Cores]
) -> list[Party]:
    """The closed sets of these `rows` and the `others`, which need not be closed. The largest come first."""
    sets = state.closed.sets.take(rows)
    tiles = Lists(np.concatenate(([0], np.cumsum(sets["tiles"]))), state.closed.tiles_of(sets))
    members = common_members(state.relation.by_tile, tiles, int(sets["members"].sum()))
    keys = state.members.records["key"][members.items[: members.starts[-1]]].tolist()
    parties = [
        Party(key, frozenset(keys[start:stop]), [], True)
        for key, (start, stop) in zip(sets["key"].tolist(), pairwise(members.starts.tolist()), strict=True)
    ]
    if rest := [Party(key, others[key], [], False) for key in others.keys() - {party.key for party in parties}]:
        more = _shared_tiles(state, rest)
        tiles = Lists(np.append(tiles.starts, tiles.starts[-1] + more.starts[1:]), np.append(tiles.items, more.items))
        parties += rest
    if len(tiles.items):
        _add_runs(parties, tiles, state.tiles.records["bin"][tiles.items], gap, cores)
    return sorted(parties, key=lambda party: -len(party.members))


def _shared_tiles(state: State, parties: list[Party]) -> Lists:
    numbers, _ = state.members.number(np.array([member for party in parties for member in party.members], np.int64))
    members = Lists(np.cumsum([0, *(len(party.members) for party in parties)]), numbers)
    return common_tiles(state.relation.by_member, members, len(state.tiles))


def _add_runs(
    parties: list[Party], tiles: Lists, bins: Ints, gap: int, cores: Callable[[Ints, Records], Cores]
) -> None:
    owners = np.repeat(np.arange(len(parties)), np.diff(tiles.starts))
    order = np.lexsort((bins, owners))
    numbers, bins = tiles.items[order], bins[order]
    starts = np.flatnonzero(np.append(True, (np.diff(owners) > 0) | (np.diff(bins) > gap + 1)))
    stops = np.append(starts[1:], len(bins))
    with_core = cores(stops - starts, numbers).last_bins != NO_CORE
    starts, stops = starts[with_core], stops[with_core]
    found = np.column_stack([owners[starts], bins[starts], bins[stops - 1], starts, stops])
    for owner, first, last, start, stop in found.tolist():
        parties[owner].runs.append(Run(first, last, numbers[start:stop]))


def companions(state: State, run: Run, started: int, gap: int, core: int) -> list[list[int]]:
    """The members that may be at the start of a larger convoy: each one's key, and the last bin that it shares.

    Such a member joined the run at most `gap` bins after it `started`, and has shared fewer than `core` bins in a row.
    """
    by_tile = state.relation.by_tile
    found = _companions(by_tile, run.tiles, state.tiles.records, state.members.records, (started, gap, core))
    return found.tolist()  # type: ignore[no-any-return]


@kernel
def _companions(by_tile: Lists, own: Records, tiles: Records, members: Records, rules: tuple[int, int, int]) -> Ints:
    started, gap, core = rules
    room = 0
    for tile in own:
        if tiles[tile]["bin"] <= started + gap:
            room += by_tile.starts[tile + 1] - by_tile.starts[tile]
    numbers, lasts, bin_counts = np.empty(room, np.int64), np.empty(room, np.int64), np.zeros(room, np.int64)
    count = 0
    for tile in own:
        number = tiles[tile]["bin"]
        for member in by_tile.items[part(by_tile, tile)]:
            at = 0
            while at < count and numbers[at] != member:
                at += 1
            if at == count and number <= started + gap:
                numbers[at], lasts[at] = member, started - 1
                count += 1
            if at < count and lasts[at] < number <= lasts[at] + gap + 1:
                lasts[at] = number
                bin_counts[at] += 1
    found = np.empty((count, 2), np.int64)
    kept = 0
    for at in range(count):
        found[kept, 0], found[kept, 1] = members[numbers[at]]["key"], lasts[at]
        kept += bin_counts[at] < core
    return found[:kept]
