"""The tree of prefixes (the starts of sequences), which lives across slides.

A node counts the members that match its prefix as the start of a sequence (`alive`) and as a whole one (`support`). An
*expanded* node has a child for every extension that any member makes, frequent or not. So a member can be taken out or
put in without looking at the others, and only a node that becomes frequent needs them all.

One depth-first *walk* over some members does every job: it takes them out (`REMOVE`), puts them in (`ADD`), or expands
nodes and lists their matches (`GROW`).
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Record, Records, grown
from stream_miner.jit.bits import mix
from stream_miner.jit.decorators import inline, kernel, leaf
from stream_miner.jit.hash_table import probe, rehashed
from stream_miner.miners.sequences.database import Database
from stream_miner.miners.sequences.extensions import CHILD, ENTRY, NONE, Arena, Rules, project
from stream_miner.query.compiled import MAX_VARIABLES

NODE = np.dtype(
    [
        ("key", "i8"),
        *((name, "i4") for name in ("parent", "symbol", "alive", "support")),
        *((name, "i2") for name in ("depth", "expanded", "touched", "wanted")),
    ]
)
"""`touched` means that its supporters changed. `wanted` steers a walk: `ON_THE_WAY`, or `MATCHES` too."""

REMOVE, ADD, GROW = -1, 1, 0
ON_THE_WAY, MATCHES = 1, 2

_STATE = np.dtype([(name, "i8") for name in ("nodes", "waiting", "matched", "grown", "need")])
_FRAME = np.dtype([(name, "i8") for name in ("node", "head", "top")])
_ENTRIES, _NODES = 1, 2


class Walk(NamedTuple):
    action: int
    floor: int = 0
    """`GROW` expands the wanted nodes, and below them every node with this many members."""
    keep_all: bool = True
    """Otherwise infrequent children are not stored, and the tree cannot be updated."""
    most: int = 2**62
    """`GROW` gives up after finding this many frequent nodes."""


class _Work(NamedTuple):
    state: Records
    nodes: Records
    table: Ints
    frames: Records
    matches: Records
    symbol_keys: Ints


class Tree:
    def __init__(self) -> None:
        self._nodes = np.zeros(1024, NODE)
        self._count = 1
        self._table = np.zeros((2048, 2), np.int64)

    @property
    def nodes(self) -> Records:
        return self._nodes[: self._count]

    def want(self, rows: Ints, how: int) -> None:
        _want(self._nodes, rows, how)

    def walk(self, stops: Database, members: Ints, rules: Rules, symbol_keys: Ints, walk: Walk) -> Ints | None:
        """Returns, for each wanted node, a row for each supporter: the node, then its first match's stops, last first.

        Returns None if the walk gave up, which leaves the tree unusable.
        """
        symbols = len(symbol_keys)
        size = 2 * len(members) + 4 * len(stops.symbols) + 64
        entries = np.empty(size, ENTRY)
        state = np.array([(self._count, 1, 0, 0, 0)], _STATE)
        bindings = np.full((size if len(rules.automaton.uses) else 0, MAX_VARIABLES), np.nan)
        frames = np.empty(symbols * rules.max_stops + 1, _FRAME)
        listed = self.nodes[self.nodes["wanted"] & MATCHES != 0]
        matches = np.empty((listed["support"].sum(), listed["depth"].max(initial=0) + 1), np.int32)
        frames[0] = 0, _start(entries, stops.starts, members, rules.automaton.first), len(members) + 1
        while True:
            arena = Arena(entries, bindings, np.zeros(symbols, CHILD), np.empty(symbols + 1, np.int64))
            _walk(stops, rules, arena, _Work(state, self._nodes, self._table, frames, matches, symbol_keys), walk)
            self._count = int(state["nodes"][0])
            need = state["need"][0]
            if need == _ENTRIES:
                entries = grown(entries, len(entries) + 1)
                bindings = grown(bindings, 2 * len(bindings))
            elif need == _NODES:
                self._nodes = grown(self._nodes, self._count + symbols)
                self._table = rehashed(self._table, 2 << (len(self._nodes) - 1).bit_length())
            else:
                return None if state["waiting"][0] else matches[: state["matched"][0]]


@leaf
def _want(nodes: Records, rows: Ints, how: int) -> None:
    for row in rows:
        nodes[row]["wanted"] |= how
        while row and not nodes[nodes[row]["parent"]]["wanted"] & ON_THE_WAY:
            row = nodes[row]["parent"]
            nodes[row]["wanted"] |= ON_THE_WAY


@leaf
def _start(entries: Records, starts: Ints, members: Ints, first: int) -> int:
    """The root's list: each member just before its first stop. Entry 0 is left out, so that 0 can mean none."""
    for at in range(len(members)):
        entry = entries[at + 1]
        entry["member"], entry["stop"] = members[at], starts[members[at]] - 1
        entry["before"] = NONE
        entry["states"] = first
        entry["accepts"] = 0
        entry["next"] = at + 2 if at + 1 < len(members) else NONE
    return 1 if len(members) else NONE


@leaf
def _walk(stops: Database, rules: Rules, arena: Arena, work: _Work, walk: Walk) -> None:
    """Depth first. If an array is too small, it says which in `need` and can be called again."""
    state = work.state[0]
    state["need"] = 0
    while state["waiting"] and state["grown"] <= walk.most:
        frame = work.frames[state["waiting"] - 1]
        row = frame["node"]
        node = work.nodes[frame["node"]]
        if node["wanted"] & MATCHES:
            _list_matches(arena.entries, frame, work)
            node["wanted"] ^= MATCHES
        if walk.action == GROW and not node["wanted"]:
            state["waiting"] -= 1
            continue
        seen, top = project(stops, rules, arena, frame["head"], frame["top"])
        if top == NONE or state["nodes"] + seen > len(work.nodes):
            state["need"] = _ENTRIES if top == NONE else _NODES
            return
        state["waiting"] -= 1
        for symbol in arena.seen[:seen]:
            found = arena.children[symbol]
            child = _visit_child(work, rules, walk, row, symbol, found)
            if child:
                frame = work.frames[state["waiting"]]
                frame["node"] = child
                frame["head"] = found["head"]
                frame["top"] = top
                state["waiting"] += 1
            found["alive"] = found["support"] = found["supporter"] = found["tail"] = 0
        node["expanded"] = node["expanded"] or walk.action == GROW
        node["wanted"] = 0


@inline
def _visit_child(work: _Work, rules: Rules, walk: Walk, parent: int, symbol: int, found: Record) -> int:
    """Count one extension. Returns its node if the walk goes on into it, else 0."""
    state = work.state[0]
    expanding = walk.action == GROW and not work.nodes[parent]["expanded"]
    if expanding and not walk.keep_all and found["alive"] < walk.floor:
        return 0
    slot = probe(work.table, parent << 32 | symbol)
    if work.table[slot, 1] == 0:
        if not expanding and walk.action != ADD:
            return 0
        work.table[slot, 0], work.table[slot, 1] = parent << 32 | symbol, state["nodes"]
        new = work.nodes[state["nodes"]]
        new["key"] = mix(work.nodes[parent]["key"], work.symbol_keys[symbol])
        new["depth"] = work.nodes[parent]["depth"] + 1
        new["parent"], new["symbol"] = parent, symbol
        state["nodes"] += 1
    row = work.table[slot, 1]
    node = work.nodes[row]
    sign = 1 if expanding else walk.action
    node["alive"] += sign * found["alive"]
    node["support"] += sign * found["support"]
    node["touched"] |= sign * found["support"] != 0
    if expanding and node["alive"] >= walk.floor:
        state["grown"] += 1
        node["wanted"] = ON_THE_WAY if node["depth"] < rules.max_stops else 0
    return int(row) if (node["wanted"] if walk.action == GROW else node["expanded"]) else 0


@inline
def _list_matches(entries: Records, frame: Record, work: _Work) -> None:
    state = work.state[0]
    at = frame["head"]
    member = NONE
    while at != NONE:
        if entries[at]["accepts"] and entries[at]["member"] != member:
            row = work.matches[state["matched"]]
            link = at
            member = entries[at]["member"]
            row[0] = frame["node"]
            for step in range(1, work.nodes[frame["node"]]["depth"] + 1):
                row[step] = entries[link]["stop"]
                link = entries[link]["before"]
            state["matched"] += 1
        at = entries[at]["next"]


@kernel
def median_legs(matches: Ints, nodes: Records, stops: Database, fresh: Records) -> tuple[Ints, Records, Records]:
    """For each node in `matches`: its first row, each leg's median in ms, and whether a match has a `fresh` stop."""
    firsts = [row for row in range(len(matches)) if row == 0 or matches[row, 0] != matches[row - 1, 0]]
    medians_ms = np.zeros((len(firsts), matches.shape[1]))
    entered = np.zeros(len(firsts), np.bool_)
    for at, first in enumerate(firsts):
        node = nodes[matches[first, 0]]
        own = matches[first : first + node["support"]]
        legs_ms = np.empty(node["support"])
        for step in range(1, node["depth"] + 1):
            for row in range(len(own)):
                entered[at] |= fresh[own[row, step]]
                legs_ms[row] = stops.arrival_ms[own[row, max(step - 1, 1)]] - stops.departure_ms[own[row, step]]
            if step > 1:
                medians_ms[at, node["depth"] - step] = np.median(legs_ms)
    return np.array(firsts, np.int64), medians_ms, entered
