"""The groups that were last reported: which of them changed, and why the others ended."""

from collections.abc import Callable
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Records
from stream_miner.jit.decorators import kernel
from stream_miner.miners.groups.bins import TimeBins
from stream_miner.miners.groups.cores import NO_CORE, Cores
from stream_miner.miners.groups.description import Describer
from stream_miner.miners.groups.relation import Lists, part
from stream_miner.miners.groups.state import State, closure_keys, common_members, common_tiles
from stream_miner.model.patterns import Changes, Ending, Pattern, number_key


class _Group(NamedTuple):
    """By keys, since numbers change."""

    members: Ints
    tiles: Ints
    signature: int
    seen_ms: tuple[int, int]


class ReportedGroups:
    def __init__(self, describer: Describer, bins: TimeBins, cores: Callable[[Ints, Records], Cores]) -> None:
        self._describer = describer
        self._bins = bins
        self._cores = cores
        self._groups: dict[int, _Group] = {}
        self.list_all = False

    def end_all(self, reason: str) -> Changes:
        ended = self._groups
        self._groups = {}
        return Changes(ended={number_key(key): Ending(reason) for key in ended})

    def update(self, state: State, rows: Ints, min_members: int, first_bin: int) -> Changes:
        sets = state.closed.sets.take(rows)
        numbers = state.closed.tiles_of(sets)
        keys = sets["key"].tolist()
        gone = {key: self._groups.pop(key) for key in self._groups.keys() - set(keys)}
        # With absolute bins, equal tiles mean an equal group. Otherwise its times move with its members' visits.
        signatures = np.add.reduceat(state.tiles.records["key"][numbers], np.cumsum(sets["tiles"]) - sets["tiles"])
        skip = self._bins.absolute and not self.list_all
        fresh = [
            place
            for place, (key, signature) in enumerate(zip(keys, signatures.tolist(), strict=True))
            if not (skip and key in self._groups and self._groups[key].signature == signature)
        ]
        changes = Changes(self._describe(state, sets[fresh], signatures[fresh]))
        self.list_all = False
        if gone:
            endings = self._explain(state, list(gone.values()), min_members, first_bin)
            changes.ended = dict(zip(map(number_key, gone), endings, strict=True))
        return changes

    def _describe(self, state: State, sets: Records, signatures: Ints) -> dict[str, Pattern]:
        if not len(sets):
            return {}
        numbers = state.closed.tiles_of(sets)
        relation = state.relation
        patterns = {}
        tiles = Lists(np.concatenate(([0], np.cumsum(sets["tiles"]))), numbers)
        members = common_members(relation.by_tile, tiles, int(sets["members"].sum()))
        records = state.tiles.records.take(numbers)
        owners = np.repeat(np.arange(len(sets)), sets["tiles"])
        inside = np.flatnonzero(self._cores(np.ascontiguousarray(sets["tiles"]), numbers).inside)
        if self._bins.absolute:
            firsts = np.flatnonzero(np.diff(owners[inside], prepend=-1))
            bins = np.column_stack([end.reduceat(records["bin"][inside], firsts) for end in (np.minimum, np.maximum)])
            times_ms = bins * self._bins.size_ms
        else:
            times_ms = _latest_visits(relation.by_member, relation.times_ms, members, tiles, len(state.tiles))
        listed = self._describer.tiles(owners, records, state.tiles.texts[numbers])
        geometries = self._describer.geometries(owners[inside], records.take(inside))
        who = members.items[: members.starts[-1]]
        tile_keys = records["key"]
        from_entry = ~state.from_expiry[numbers]
        names, member_keys = state.members.texts[who].tolist(), state.members.records["key"][who]
        spans = [starmap(slice, pairwise(lists.starts.tolist())) for lists in (members, tiles)]
        for key, signature, (first_ms, last_ms), geometry, own_members, own in zip(
            sets["key"].tolist(), signatures.tolist(), times_ms.tolist(), geometries, *spans, strict=True
        ):
            before = self._groups.get(key)
            seen_ms = (first_ms, last_ms)
            if before and (before.signature, before.seen_ms) == (signature, seen_ms) and not self.list_all:
                continue
            self._groups[key] = _Group(member_keys[own_members].copy(), tile_keys[own].copy(), signature, seen_ms)
            entered = (
                before is None
                or (before.signature == signature or last_ms > before.seen_ms[1])
                or not set(before.tiles.tolist()).issuperset(tile_keys[own][from_entry[own]].tolist())
            )
            properties = self._describer.properties(names[own_members], listed[own], first_ms, last_ms, first_ms)
            patterns[number_key(key)] = Pattern(properties["member_count"], geometry, properties, entered)
        return patterns

    def _explain(self, state: State, gone: list[_Group], min_members: int, first_bin: int) -> list[Ending]:
        """Why each ended, by the tiles that its members share now and by who else is in all of those."""
        sizes = [len(group.members) for group in gone]
        numbers, _ = state.members.number(np.concatenate([group.members for group in gone]))
        tiles = common_tiles(state.relation.by_member, Lists(np.cumsum([0, *sizes]), numbers), len(state.tiles))
        last_bins = self._cores(np.diff(tiles.starts), tiles.items).last_bins.tolist()
        member_keys = np.ascontiguousarray(state.members.records["key"])
        closures = closure_keys(state.relation.by_tile, tiles, member_keys).tolist()
        endings = []
        for size, last_bin, closure in zip(sizes, last_bins, closures, strict=True):
            if last_bin != NO_CORE and closure in self._groups:
                endings.append(Ending("replaced", number_key(closure)))
            elif last_bin == NO_CORE or size < min_members:
                endings.append(Ending("below_threshold"))
            else:
                endings.append(Ending("inactive" if last_bin < first_bin else "truncated"))
        return endings


@kernel
def _latest_visits(by_member: Lists, times_ms: Ints, members: Lists, tiles: Lists, tile_count: int) -> Ints:
    """For each group, the earliest and the latest of its members' last visits to its tiles."""
    found = np.empty((len(tiles.starts) - 1, 2), np.int64)
    owner = np.full(tile_count, -1, np.int64)
    for at in range(len(found)):
        for tile in tiles.items[part(tiles, at)]:
            owner[tile] = at
        first_ms, last_ms = 2**62, -(2**62)
        for member in members.items[part(members, at)]:
            for item in range(by_member.starts[member], by_member.starts[member + 1]):
                if owner[by_member.items[item]] == at:
                    first_ms, last_ms = min(first_ms, times_ms[item]), max(last_ms, times_ms[item])
        found[at, 0], found[at, 1] = first_ms, last_ms
    return found
