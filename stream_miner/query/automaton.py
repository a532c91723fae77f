"""A regular expression as a position automaton (Glushkov's): a state for each constraint, and no empty moves.

A set of states is one 64-bit mask, so a step costs the same however the operators nest.
"""

from typing import NamedTuple

from stream_miner.query.syntax import Mistake, Node

MAX_CONSTRAINTS = 63


class Positions(NamedTuple):
    constraints: list[Node]
    first: int
    last: int
    follow: list[int]


def positions_of(expression: Node) -> Positions:
    constraints: list[Node] = []
    follow: list[int] = []

    def link(ends: int, starts: int) -> None:
        for state in states_in(ends):
            follow[state] |= starts

    def visit(node: Node) -> tuple[int, int, bool]:
        """The states that can begin and end it, and whether it matches nothing at all."""
        if node.data == "constraint":
            if len(constraints) == MAX_CONSTRAINTS:
                raise Mistake(node, f"a query may have at most {MAX_CONSTRAINTS} constraints")
            constraints.append(node)
            follow.append(0)
            return 1 << len(follow) - 1, 1 << len(follow) - 1, False
        first, last, empty = visit(node.children[0])
        for child in node.children[1:]:
            if node.data == "repeat":
                link(last, 0 if child == "?" else first)
                empty = empty or child != "+"
                continue
            starts, ends, skippable = visit(child)
            if node.data == "choice":
                first, last, empty = first | starts, last | ends, empty or skippable
            else:
                link(last, starts)
                first, last, empty = first | starts * empty, ends | last * skippable, empty and skippable
        return first, last, empty

    first, last, _ = visit(expression)
    return Positions(constraints, first, last, follow)


def states_in(mask: int) -> list[int]:
    return [state for state in range(mask.bit_length()) if mask >> state & 1]


def fewest_stops(positions: Positions) -> int:
    reached = positions.first
    count = 1
    while not reached & positions.last:
        for state in states_in(reached):
            reached |= positions.follow[state]
        count += 1
    return count


def bound_before(positions: Positions, binds: list[set[str]]) -> list[set[str]]:
    """For each state, the variables that every way to it has given a value."""
    every = set().union(*binds)
    before = [set() if positions.first >> state & 1 else set(every) for state in range(len(binds))]
    for _ in binds:
        for state, follow in enumerate(positions.follow):
            for later in states_in(follow):
                before[later] &= before[state] | binds[state]
    return before
