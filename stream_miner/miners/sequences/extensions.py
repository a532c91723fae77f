"""One step of pattern growth: from the matches of a prefix to those of all its extensions by one stop.

A *symbol* is a place, or its value of `level`, and a *prefix* is a series of symbols with which a sequence may begin.
An *entry* is one way in which a member matches a prefix: the stop that it has reached, the states of the query's
automaton that may come next, and its variables' values. A prefix's entries (its projected database) are a linked list,
in order of member and stop. The query prunes here, since a stop that no next state accepts makes no entry.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Floats, Ints, Record, Records
from stream_miner.jit.bits import lowest_bit, widen
from stream_miner.jit.decorators import inline, leaf
from stream_miner.miners.sequences.database import Database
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


class Arena(NamedTuple):
    entries: Records
    bindings: Floats
    """For each entry, its variables. NaN is no value yet."""
    children: Records
    """By symbol. All zero between steps."""
    seen: Ints


@leaf
def project(stops: Database, rules: Rules, arena: Arena, head: int, top: int) -> tuple[int, int]:
    """Extend the list at `head`, with new entries from `top` on. Returns the symbols seen, and the new top or NONE."""
    entries = arena.entries
    automaton = rules.automaton
    seen = 0
    free = rules.max_gap == ANY and rules.max_leg_ms == ANY
    has_variables = len(automaton.uses) > 0
    known_states = known_follow = 0
    while head != NONE:
        first = entries[np.uint32(head)]
        member = first["member"]
        unlimited = free or first["before"] == NONE
        others = widen(first["next"])
        while others != NONE and entries[np.uint32(others)]["member"] == member:
            others = entries[np.uint32(others)]["next"]
        for stop in range(first["stop"] + 1, stops.starts[np.uint32(member + 1)]):
            at = np.uint32(stop)
            source = head
            while source != others and entries[np.uint32(source)]["stop"] < stop:
                entry = entries[np.uint32(source)]
                matched = entry["states"] & stops.states[at]
                if entry["before"] != NONE and stops.steps[np.uint32(entry["stop"])] == stops.steps[at]:
                    matched = 0  # a match takes one stop of a step
                elif not unlimited and not _in_reach(stops, rules, entry["stop"], stop):
                    head = entry["next"]  # no later stop is in its reach either
                    matched = 0
                while matched:
                    # The states without variables move together. Each other binds its own.
                    plain = matched & ~automaton.with_variables
                    states = plain if plain else matched & -matched
                    matched ^= states
                    if top == len(entries):
                        return seen, NONE
                    if has_variables and not _bind(automaton, arena.bindings, (source, top), states, stops.values[at]):
                        continue
                    if states != known_states:
                        known_states, known_follow = states, _follow(automaton.follow, states)
                    child = arena.children[np.uint32(stops.symbols[at])]
                    new = entries[np.uint32(top)]
                    arena.seen[np.uint32(seen)] = stops.symbols[at]
                    seen += child["alive"] == 0
                    new["member"], new["stop"] = member, stop
                    new["next"], new["before"] = NONE, source
                    new["states"] = known_follow
                    new["accepts"] = states & automaton.last != 0
                    top += _append(arena, child, top, free, has_variables)
                source = entry["next"]
            if head == others:
                break
        head = others
    return seen, top


@inline
def _in_reach(stops: Database, rules: Rules, before: int, stop: int) -> bool:
    skipped = stops.steps[stop] - stops.steps[before] - 1
    return bool(skipped <= rules.max_gap and stops.arrival_ms[stop] - stops.departure_ms[before] <= rules.max_leg_ms)


@inline
def _follow(follow: Ints, states: int) -> int:
    after = 0
    while states:
        after |= follow[lowest_bit(np.uint64(states))]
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
            variable, operator = automaton.uses[use, 1], automaton.uses[use, 2]
            value = values[use]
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
    new = arena.entries[np.uint32(top)]
    if child["alive"] and child["member"] == new["member"]:
        other = child["own"]
        while other != NONE:
            old = arena.entries[np.uint32(other)]
            same = (free or old["stop"] == new["stop"]) and old["accepts"] >= new["accepts"]
            for variable in range(MAX_VARIABLES if has_variables else 0):
                one, two = arena.bindings[other, variable], arena.bindings[top, variable]
                same = same and (one == two or (np.isnan(one) and np.isnan(two)))
            if same and new["states"] & ~old["states"] == 0:
                return False
            other = old["next"]
        if not free and arena.entries[child["own"]]["stop"] != new["stop"]:
            child["own"] = top
    else:
        child["member"] = new["member"]
        child["own"] = top
        child["alive"] += 1
    if child["tail"]:
        arena.entries[np.uint32(child["tail"])]["next"] = top
    else:
        child["head"] = top
    child["tail"] = top
    if new["accepts"] and child["supporter"] != new["member"] + 1:
        child["supporter"] = new["member"] + 1
        child["support"] += 1
    return True
