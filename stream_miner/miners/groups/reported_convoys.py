"""The convoys that were last reported as `episodes`: which of them changed, and which ended."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Records
from stream_miner.miners.groups.cores import Cores
from stream_miner.miners.groups.description import Describer
from stream_miner.miners.groups.episodes import Episode, Episodes, Moment, Rules, whole_episodes
from stream_miner.miners.groups.runs import Run, find_parties
from stream_miner.miners.groups.state import State
from stream_miner.miners.groups.tiles import Tiler
from stream_miner.model.patterns import Changes, Ending, Pattern, number_key, pattern_key


class _Told(NamedTuple):
    last: int
    tiles: frozenset[int]
    """Their keys."""


class ReportedConvoys:
    def __init__(
        self, describer: Describer, rules: Rules, tiler: Tiler, cores: Callable[[Ints, Records], Cores]
    ) -> None:
        self._describer = describer
        self._rules = rules
        self._cores = cores
        self._episodes = Episodes(rules, tiler)
        self._told: dict[int, _Told] = {}
        self._list_all = False

    def memory(self) -> list[Any]:
        return self._episodes.memory()

    def recall(self, memory: list[Any]) -> Ints:
        """Returns the members that must have numbers before the tiles are settled. Then call `resume`."""
        self._episodes.recall(memory)
        return np.array([member for members in self._episodes.followed().values() for member in members], np.int64)

    def resume(self, state: State) -> None:
        parties = find_parties(state, np.empty(0, np.int64), self._episodes.followed(), self._rules.gap, self._cores)
        keys = state.tiles.records["key"]
        for key, _, run in self._episodes.reported(parties):
            self._told[key] = _Told(run.last, frozenset(keys[run.tiles].tolist()))
        self._list_all = True

    def settled(self) -> dict[int, int]:
        return self._episodes.settled()

    def end_all(self, reason: str) -> Changes:
        self._episodes.settle_all()
        ended = self._told
        self._told = {}
        return Changes(ended={number_key(key): Ending(reason) for key in ended})

    def whole(self, state: State, rows: Ints, max_patterns: int) -> Changes:
        """Every episode of a log. The last of each set has the id that it has when live."""
        parties = find_parties(state, rows, {}, self._rules.gap, self._cores)
        found = whole_episodes(parties, self._rules.gap, max_patterns)
        lasts = {key: run.last for key, _, run in found}
        names = [
            number_key(key) if run.last == lasts[key] else pattern_key(f"{key} {run.first}".encode())
            for key, _, run in found
        ]
        patterns = self._describe(state, [(episode, run, True) for _, episode, run in found])
        return Changes(dict(zip(names, patterns, strict=True)))

    def update(self, state: State, rows: Ints, now: Moment) -> Changes:
        parties = find_parties(state, rows, self._episodes.followed(), self._rules.gap, self._cores)
        endings = self._episodes.update(state, parties, now)
        for key in endings:
            self._told.pop(key, None)
        keys = state.tiles.records["key"]
        changed = {}
        for key, episode, run in self._episodes.reported(parties):
            before = self._told.get(key)
            told = self._told[key] = _Told(run.last, frozenset(keys[run.tiles].tolist()))
            if told != before or self._list_all:
                entered = (
                    before is None
                    or run.last > before.last
                    or not before.tiles.issuperset(keys[run.tiles[~state.from_expiry[run.tiles]]].tolist())
                )
                changed[number_key(key)] = episode, run, entered
        self._list_all = False
        patterns = dict(zip(changed, self._describe(state, list(changed.values())), strict=True))
        return Changes(patterns, {number_key(key): Ending(reason) for key, reason in endings.items()})

    def _describe(self, state: State, convoys: list[tuple[Episode, Run, bool]]) -> list[Pattern]:
        """Each comes with whether points that entered changed it."""
        if not convoys:
            return []
        numbers = np.concatenate([run.tiles for _, run, _ in convoys])
        owners = np.repeat(np.arange(len(convoys)), [len(run.tiles) for _, run, _ in convoys])
        records = state.tiles.records.take(numbers)
        tiles = self._describer.tiles(owners, records, state.tiles.texts[numbers])
        geometries = self._describer.geometries(owners, records)
        members = np.array([member for episode, _, _ in convoys for member in episode.members], np.int64)
        names = state.members.texts[state.members.number(members)[0]].tolist()
        bin_ms = self._rules.bin_ms
        patterns = []
        first_name = first_tile = 0
        for (episode, run, entered), geometry in zip(convoys, geometries, strict=True):
            own_names = names[first_name : first_name + len(episode.members)]
            own_tiles = tiles[first_tile : first_tile + len(run.tiles)]
            first_name += len(own_names)
            first_tile += len(own_tiles)
            times_ms = run.first * bin_ms, run.last * bin_ms, episode.started * bin_ms
            properties = self._describer.properties(own_names, own_tiles, *times_ms)
            patterns.append(Pattern(len(own_names), geometry, properties, entered))
        return patterns
