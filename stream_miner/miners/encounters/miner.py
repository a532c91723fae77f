"""The encounter miner. Each slide makes legs of the new fixes, finds their contacts, and joins those into meetings.

A meeting is reported once it has lasted `min_duration`. Legs are kept for twice `trips.gap`, whatever the window is,
so a party that reports late is still compared with the others.

A restart goes through the window's slides again, which brings back every meeting that began well inside the window.
`memory` holds the older ones. `carry` holds each object's latest fixes, and any legs that will outlast a window.

A miner whose settings have changed takes up its `memory` too, unless the change is to what a meeting is.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from stream_miner.arrays import Ints, Records
from stream_miner.miners.encounters.contacts import Contacts, Reach
from stream_miner.miners.encounters.crowds import MINUTE_MS
from stream_miner.miners.encounters.description import crowd_advice, keys_of, patterns_of
from stream_miner.miners.encounters.leg_tree import LegTree
from stream_miner.miners.encounters.meetings import Joiner, Waits, close, long_or_old, reasons
from stream_miner.miners.encounters.parties import Parties, last_rows
from stream_miner.miners.encounters.records import LEG, MEETING, PARTY_FIX
from stream_miner.miners.encounters.settings import EncounterSettings
from stream_miner.miners.family import Setup
from stream_miner.model.patterns import Changes, Ending
from stream_miner.model.points import NEVER_MS, Fixes
from stream_miner.model.window import Window

_SHORTEST_BIN_MS = 30_000
_BINS_A_GAP = 30
_BINS_A_STEP = 60
"""A whole log, or a long slide, is taken in steps, so that it never holds many contacts at once."""
_NO_FIXES = np.empty(0, PARTY_FIX)


class EncounterMiner:
    def __init__(self, settings: EncounterSettings, setup: Setup) -> None:
        self._settings = settings
        self._is_live = setup.live
        self._gap_ms = setup.gap_ms
        self._slide_ms = setup.slide_ms
        self._bin_ms = max(setup.gap_ms // _BINS_A_GAP, _SHORTEST_BIN_MS)
        self._step_ms = _BINS_A_STEP * self._bin_ms // MINUTE_MS * MINUTE_MS
        self._window = Window(0, 0)
        self._parties = Parties(settings, setup)
        self._names: dict[int, str] = {}
        self._trees: list[LegTree] = []
        self._contacts = Contacts()
        self._joiner = Joiner(settings.max_gap_ms)
        self._meetings = np.empty(0, MEETING)
        self._over: list[Records] = []
        self._crowded = _NO_FIXES
        """The fixes that the advice is about."""
        self._lists_all = True
        if "recent_fixes" in setup.carry:  # a miner of another kind may have had this name
            self._resume(setup.carry)

    def slide(self, entered: Fixes, window: Window) -> None:
        self._window = window
        self._over = []
        self._meetings["is_changed"] = False
        last = last_rows(entered.rows["object"])
        self._names.update(zip(entered.rows["object"][last].tolist(), entered.points.id[last].tolist(), strict=True))
        if self._is_live:
            self._take_slide(entered, window)
        else:
            self._take_log(entered)

    def mine(self) -> Changes:
        listed = self._meetings.take(long_or_old(self._meetings, self._settings.min_duration_ms, NEVER_MS))
        if not self._lists_all:
            listed = listed.compress(listed["is_changed"])
        self._lists_all = False
        over = np.concatenate([listed[:0], *self._over])
        if self._is_live:
            endings = map(Ending, reasons(over, self._crowded["object"]))
            changes = Changes(patterns_of(listed, self._names), dict(zip(keys_of(over), endings, strict=True)))
        else:
            changes = Changes(patterns_of(np.concatenate([over, listed]), self._names))
        if len(self._crowded):
            changes.summary["advice"] = crowd_advice(self._crowded, self._settings)
        return changes

    def carry(self) -> Mapping[str, Records]:
        size_ms = self._window.end_ms - self._window.start_ms
        oldest_ms = self._oldest_ms(self._window.end_ms + size_ms)
        legs = np.concatenate([np.empty(0, LEG), *(tree.legs for tree in self._trees if tree.last_ms >= oldest_ms)])
        names = orjson.dumps(self._names_of(self._meetings[:0], self._parties.latest))
        return {"recent_fixes": self._parties.recent, "legs": legs, "names": np.frombuffer(names, np.uint8)}

    def memory(self) -> Any:
        """The reported ones are in it too, so that they keep their ids whichever `carry` a restart begins with."""
        bounds_ms = self._settings.min_duration_ms, self._window.start_ms + self._settings.max_gap_ms
        meetings = self._meetings.take(long_or_old(self._meetings, *bounds_ms))
        return {
            "definition": self._settings.definition,
            "meetings": meetings,
            "names": self._names_of(meetings),
            "bounds_ms": bounds_ms,
        }

    def recall(self, memory: Any) -> None:
        self._lists_all = True
        if memory["definition"] == self._settings.definition:
            others = np.delete(self._meetings, long_or_old(self._meetings, *memory["bounds_ms"]))
            meetings = np.concatenate([memory["meetings"], others])
            self._meetings = meetings[np.lexsort((meetings["start_ms"], meetings["pair"]))]
            self._names |= dict(memory["names"])

    def _resume(self, carry: Mapping[str, Records]) -> None:
        self._parties.recent = carry["recent_fixes"]
        self._names = dict(orjson.loads(carry["names"].tobytes()))
        self._trees = [self._tree(carry["legs"])] if len(carry["legs"]) else []

    def _take_slide(self, entered: Fixes, window: Window) -> None:
        for _, fixes in self._steps(entered):
            self._add(fixes, self._oldest_ms(window.end_ms))
        latest = self._close(window.end_ms, entered.held)
        self._crowded = latest[latest["is_crowded"] & (latest["time_ms"] >= window.end_ms - self._gap_ms)]
        if len(self._names) > 2 * len(latest) + 1000:
            self._names = dict(self._names_of(self._meetings, latest))

    def _take_log(self, entered: Fixes) -> None:
        for start_ms, fixes in self._steps(entered):
            crowded = self._add(fixes, self._oldest_ms(start_ms))
            self._crowded = max(self._crowded, crowded, key=len)
            self._meetings["is_changed"] = False
            self._close(start_ms + self._step_ms, entered.held)

    def _steps(self, fixes: Fixes) -> Iterator[tuple[int, Fixes]]:
        """The start and the fixes of each step that has some."""
        if not len(fixes):
            return
        numbers = fixes.points.time_ms // self._step_ms
        if numbers.min() == numbers.max():
            yield int(numbers[0]) * self._step_ms, fixes
            return
        order = np.argsort(numbers, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            follows_unseen = None if fixes.follows_unseen is None else fixes.follows_unseen[rows]
            yield int(numbers[rows[0]]) * self._step_ms, replace(fixes[rows], follows_unseen=follows_unseen)

    def _add(self, fixes: Fixes, oldest_ms: int) -> Records:
        """Returns those that are in a crowd."""
        legs, crowded = self._parties.follow(fixes)
        if len(legs):
            tree = self._tree(legs)
            contacts = self._contacts.find(tree, self._trees, Reach(self._settings.distance_m, oldest_ms))
            self._meetings = self._joiner.join(self._meetings, contacts)
            self._trees.append(tree)
        return crowded

    def _close(self, now_ms: int, held: Ints) -> Records:
        """Set aside the meetings that are over, and forget what is old. Returns each object's latest fix."""
        latest = self._parties.latest
        waits = Waits(now_ms, self._gap_ms, self._settings.max_gap_ms, self._settings.min_duration_ms)
        self._meetings, over = close(self._meetings, latest, held, waits)
        self._over.append(over)
        oldest_ms = self._oldest_ms(now_ms)
        self._trees = [tree for tree in self._trees if tree.last_ms >= oldest_ms]
        self._parties.forget(oldest_ms)
        return latest

    def _oldest_ms(self, now_ms: int) -> int:
        """A leg can take `trips.gap`, and its last fix can be held until the slide after as long again."""
        return now_ms - 2 * self._gap_ms - self._slide_ms

    def _tree(self, legs: Records) -> LegTree:
        return LegTree(legs, self._bin_ms, self._settings.distance_m)

    def _names_of(self, meetings: Records, fixes: Records = _NO_FIXES) -> list[tuple[int, str]]:
        objects = np.unique(np.concatenate([meetings["one"], meetings["other"], fixes["object"]]))
        return [(key, self._names[key]) for key in objects.tolist()]
