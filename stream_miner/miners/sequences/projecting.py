"""One step of pattern growth: from a prefix's projected database to those of all its extensions.

An *entry* is one way in which a member matches a prefix: the stop that it has reached, the automaton's states
that may come next, and its variables' values. The query prunes here, since a stop that no next state accepts
makes no entry. A prefix's entries are a linked list, in order of member and stop.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.kernels import Floats, Ints, Record, Records, inline, leaf, popcount
from stream_miner.query.compiled import MAX_VARIABLES, Automaton
from stream_miner.query.values import TEXT_FROM

NONE = -1
ANY = 2**61

ENTRY = np.dtype(
    [*((name, "i4") for name in ("member", "stop", "next", "before")), ("states", "i8"), ("accepts", "i8")]
)
"""`before` is the entry that it grew from."""

CHILD = np.dtype([(name, "i4") for name in ("head", "tail", "own", "member", "supporter", "alive", "support", "spare")])
"""One symbol's extension. `own` is the first entry of `member`, the latest to have one."""


class Rules(NamedTuple):
    automaton: Automaton
    max_gap: int
    max_leg_ms: int
    max_stops: int


class Stops(NamedTuple):
    """A `Database` whose symbols are small numbers."""

    starts: Ints
    symbols: Records
    states: Ints
    values: Floats
    ts_ms: Ints
    tf_ms: Ints


class Arena(NamedTuple):
    entries: Records
    bindings: Floats
    """For each entry, its variables. NaN is no value yet."""
    children: Records
    """By symbol. All zero between steps."""
    seen: Ints


@leaf
def project(stops: Stops, rules: Rules, arena: Arena, head: int, top: int) -> tuple[int, int]:
    """Extend the list at `head`, with new entries from `top` on. Returns the symbols seen, and the new top or NONE."""
    entries, automaton, seen = arena.entries, rules.automaton, 0
    free = rules.max_gap == ANY and rules.max_leg_ms == ANY
    while head != NONE:
        member, at_start = entries[head]["member"], entries[head]["before"] == NONE
        stop, end = entries[head]["stop"] + 1, stops.starts[member + 1]
        while stop < end and head != NONE and entries[head]["member"] == member:
            source = head
            while source != NONE and entries[source]["member"] == member and entries[source]["stop"] < stop:
                entry = entries[source]
                if not (free or at_start) and (
                    stop - entry["stop"] - 1 > rules.max_gap
                    or stops.ts_ms[stop] - stops.tf_ms[entry["stop"]] > rules.max_leg_ms
                ):
                    head = entry["next"]  # no later stop is in its reach either
                else:
                    matched = entry["states"] & stops.states[stop]
                    while matched:
                        # The states without variables move together. Each other binds its own.
                        plain = matched & ~automaton.with_variables
                        states = plain if plain else matched & -matched
                        matched ^= states
                        if top == len(entries):
                            return seen, NONE
                        if not len(automaton.uses) or _bind(
                            automaton, arena.bindings, (source, top), states, stops.values[stop]
                        ):
                            child = arena.children[stops.symbols[stop]]
                            arena.seen[seen] = stops.symbols[stop]
                            seen += child["alive"] == 0
                            new = entries[top]
                            new["member"], new["stop"], new["next"], new["before"] = member, stop, NONE, source
                            new["states"], new["accepts"] = (
                                _follow(automaton.follow, states),
                                states & automaton.last != 0,
                            )
                            top += _append(arena, child, top, free, len(automaton.uses) > 0)
                source = entry["next"]
            stop += 1
        while head != NONE and entries[head]["member"] == member:
            head = entries[head]["next"]
    return seen, top


@inline
def _follow(follow: Ints, states: int) -> int:
    after = 0
    while states:
        after |= follow[popcount(np.uint64((states & -states) - 1))]
        states &= states - 1
    return after


@inline
def _bind(automaton: Automaton, bindings: Floats, rows: tuple[int, int], states: int, values: Floats) -> bool:
    """Copy an entry's variables to a new one, and apply the uses of these states. Says whether they all hold."""
    held = bindings[rows[1]]
    for variable in range(MAX_VARIABLES):
        held[variable] = bindings[rows[0], variable]
    for use in range(len(automaton.uses)):
        if states >> automaton.uses[use, 0] & 1:
            variable, operator, value = automaton.uses[use, 1], automaton.uses[use, 2], values[use]
            if np.isnan(held[variable]):
                held[variable] = value
            other = held[variable]
            holds = (value == other, value != other, value < other, value <= other, value > other, value >= other)
            if np.isnan(value) or not holds[operator] or (operator > 1 and max(value, other) >= TEXT_FROM):
                return False
    return True


@inline
def _append(arena: Arena, child: Record, top: int, free: bool, has_variables: bool) -> bool:
    """Add the entry at `top` to an extension, unless the member has one that can do all that it can."""
    entries, new = arena.entries, arena.entries[top]
    if child["alive"] and child["member"] == new["member"]:
        other = child["own"]
        while other != NONE:
            same = (free or entries[other]["stop"] == new["stop"]) and entries[other]["accepts"] >= new["accepts"]
            for variable in range(MAX_VARIABLES if has_variables else 0):
                one, two = arena.bindings[other, variable], arena.bindings[top, variable]
                same = same and (one == two or (np.isnan(one) and np.isnan(two)))
            if same and new["states"] & ~entries[other]["states"] == 0:
                return False
            other = entries[other]["next"]
        if not free and entries[child["own"]]["stop"] != new["stop"]:
            child["own"] = top
    else:
        child["member"], child["own"] = new["member"], top
        child["alive"] += 1
    if child["tail"]:
        entries[child["tail"]]["next"] = top
    else:
        child["head"] = top
    child["tail"] = top
    if new["accepts"] and child["supporter"] != new["member"] + 1:
        child["supporter"] = new["member"] + 1
        child["support"] += 1
    return True
