"""Finds when two objects are within `distance`: the *contacts* between the legs of two trees.

While two legs are both under way, the square of the distance between them is a parabola in time. So a contact's start,
its end and its closest approach are solved for, and no time is sampled.

A contact is always worked out from two whole legs, with the lower object first. So it comes out the same whichever leg
arrived first, and it does no harm to find one twice, in two bins.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Record, Records, grown
from stream_miner.jit.bits import mix
from stream_miner.jit.decorators import inline, leaf
from stream_miner.miners.encounters.leg_tree import ROLES, LegTree, position
from stream_miner.miners.encounters.meetings import extend
from stream_miner.miners.encounters.records import MEETING, can_meet

_DEEPEST_STACK = 256

type _Tree = tuple[Records, Records, Records]
"""The `legs`, `spans` and `boxes` of a `LegTree`."""


class Reach(NamedTuple):
    distance_m: float
    oldest_ms: int
    """Legs that end before this are forgotten, even if their tree is still there."""


class Contacts:
    """It keeps its array from slide to slide, because a search that runs out of room has to start again."""

    def __init__(self) -> None:
        self._found = np.empty(64, MEETING)

    def find(self, new: LegTree, earlier: list[LegTree], reach: Reach) -> Records:
        """Those within `new`, and between it and each earlier tree: `MEETING` rows, good until the next call."""
        stack = np.empty((_DEEPEST_STACK, 2), np.int64)
        count = 0
        for tree in (new, *(old for old in earlier if old.last_ms > new.first_ms and old.first_ms < new.last_ms)):
            trees = (new.legs, new.spans, new.boxes), (tree.legs, tree.spans, tree.boxes)
            while (needed := _search(*trees, tree is new, reach, stack, self._found, count)) >= len(self._found):
                self._found = grown(self._found, needed + 1)
            count = needed
        return self._found[:count]


@inline
def _overlap(boxes: Records, node: int, other_boxes: Records, other: int) -> bool:
    is_apart = False
    for side in range(4):
        is_apart |= boxes[node, side] > -other_boxes[other, 4 + side]
        is_apart |= other_boxes[other, side] > -boxes[node, 4 + side]
    return not is_apart and can_meet(boxes[node, ROLES], other_boxes[other, ROLES])


@leaf
def _search(one: _Tree, other: _Tree, is_same: bool, reach: Reach, stack: Ints, found: Records, count: int) -> int:
    """Descend through the pairs of nodes that overlap. Returns the new `count`, even if `found` is too short for it."""
    legs, spans, boxes = one
    other_legs, other_spans, other_boxes = other
    leaves, other_leaves = len(boxes) // 2, len(other_boxes) // 2
    stack[0, 0] = stack[0, 1] = 1
    depth = int(_overlap(boxes, 1, other_boxes, 1))
    while depth:
        depth -= 1
        node, other_node = stack[depth, 0], stack[depth, 1]
        if node >= leaves and other_node >= other_leaves:
            rows = spans[node - leaves, 0], spans[node - leaves, 1]
            other_rows = other_spans[other_node - other_leaves, 0], other_spans[other_node - other_leaves, 1]
            if legs[rows[0]]["object"] < other_legs[other_rows[0]]["object"]:
                count = _compare(legs, rows, other_legs, other_rows, reach, found, count)
            elif legs[rows[0]]["object"] > other_legs[other_rows[0]]["object"]:
                count = _compare(other_legs, other_rows, legs, rows, reach, found, count)
            continue
        for child in _children(node, leaves):
            for other_child in _children(other_node, other_leaves):
                stack[depth, 0], stack[depth, 1] = child, other_child
                depth += (child <= other_child or not is_same) and _overlap(boxes, child, other_boxes, other_child)
    return count


@inline
def _children(node: int, leaves: int) -> range:
    """A leaf stands for itself, while the other tree is descended further."""
    return range(node, node + 1) if node >= leaves else range(2 * node, 2 * node + 2)


@inline
def _compare(
    legs: Records,
    rows: tuple[int, int],
    other_legs: Records,
    other_rows: tuple[int, int],
    reach: Reach,
    found: Records,
    count: int,
) -> int:
    """Walk two spans in step, and add their contacts to `found`. One that goes on from the last is joined to it."""
    row, other_row = rows[0] + 0, other_rows[0] + 0  # as 64-bit integers
    first = count
    last_slot = len(found) - 1
    while row < rows[1] and other_row < other_rows[1]:
        end_ms, other_end_ms = legs[row + 1]["time_ms"], other_legs[other_row + 1]["time_ms"]
        times_ms = max(legs[row]["time_ms"], other_legs[other_row]["time_ms"]), min(end_ms, other_end_ms)
        contact = found[min(count, last_slot)]
        if (
            times_ms[0] < times_ms[1]
            and times_ms[1] >= reach.oldest_ms
            and can_meet(legs[row]["roles"], other_legs[other_row]["roles"])
            and _solve(legs, row, other_legs, other_row, times_ms, reach.distance_m, contact)
        ):
            if first < count <= last_slot and contact["start_ms"] <= found[count - 1]["end_ms"]:
                extend(found[count - 1], contact)
            else:
                contact["one"], contact["other"] = legs[row]["object"], other_legs[other_row]["object"]
                contact["pair"] = mix(contact["one"], contact["other"])
                contact["is_changed"] = True
                count += 1
        row += end_ms <= other_end_ms
        other_row += other_end_ms <= end_ms
    return count


@inline
def _solve(
    legs: Records,
    row: int,
    other_legs: Records,
    other_row: int,
    times_ms: tuple[int, int],
    reach_m: float,
    contact: Record,
) -> bool:
    """Whether two legs come within reach between two times. If so, `contact` gets the times and the place."""
    start_ms, end_ms = times_ms
    x, y, z = _minus(position(other_legs, other_row, start_ms), position(legs, row, start_ms))
    at_end = _minus(position(other_legs, other_row, end_ms), position(legs, row, end_ms))
    dx, dy, dz = _minus(at_end, (x, y, z))
    # At the share s of the time, the squared distance is a s² + 2 b s + c.
    a = dx * dx + dy * dy + dz * dz
    b = x * dx + y * dy + z * dz
    c = x * x + y * y + z * z
    is_steady = a < 1e-12
    closest = 0.0 if is_steady else min(max(-b / a, 0.0), 1.0)
    closest_squared = (a * closest + 2 * b) * closest + c
    if closest_squared > reach_m * reach_m:
        return False
    enters, leaves = 0.0, 1.0
    if not is_steady and max(c, a + 2 * b + c) > reach_m * reach_m:
        root = math.sqrt(max(b * b - a * (c - reach_m * reach_m), 0.0))
        enters = min(max((-b - root) / a, 0.0), closest)
        leaves = max(min((-b + root) / a, 1.0), closest)
    length_ms = end_ms - start_ms
    contact["start_ms"] = start_ms + int(enters * length_ms + 0.5)
    contact["end_ms"] = start_ms + int(leaves * length_ms + 0.5)
    contact["has_parted"] = leaves < 1.0
    contact["closest_m"] = math.floor(1000 * math.sqrt(max(closest_squared, 0.0)) + 0.5) / 1000
    here = position(legs, row, start_ms + closest * length_ms)
    contact["x"] = here[0] + (x + closest * dx) / 2
    contact["y"] = here[1] + (y + closest * dy) / 2
    contact["z"] = here[2] + (z + closest * dz) / 2
    return True


@inline
def _minus(a: tuple[float, float, float], b: tuple[float, float, float]) -> tuple[float, float, float]:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]
