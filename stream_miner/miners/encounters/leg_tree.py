"""Legs in a tree of boxes in time and space, so that those near each other are found without trying every pair.

Time is cut into *bins*. A *span* is a run of one object's legs in one bin, and its box holds where the object was in
that bin. The spans are the leaves of a complete binary tree, in the order of a curve that fills space. Node 1 is the
root, and node n has the children 2n and 2n + 1.
"""

import math

import numpy as np

from stream_miner.arrays import Ints, Record, Records
from stream_miner.jit.decorators import inline, kernel, leaf
from stream_miner.model.geodesy import EQUATOR_M

ROLES = 8
"""A box is a row of its lowest `_tick`, x, y and z; the highest of each, negated; and then the roles of its legs."""

_EMPTY = 2**30
_TICKS_A_BIN = 32
_CURVE_STEP_M = 2 * EQUATOR_M / 65_000


class LegTree:
    def __init__(self, legs: Records, bin_ms: int, reach_m: float) -> None:
        """The boxes of two legs overlap if they come within `reach_m`."""
        self.legs = legs
        self.first_ms, self.last_ms = int(legs["time_ms"].min()), int(legs["time_ms"].max())
        spans, boxes, keys = _spans(legs, bin_ms, reach_m / 2, self.first_ms // bin_ms)
        order = np.argsort(keys)
        self.spans = spans.take(order, axis=0)
        """For each leaf, its first row of `legs` and the row at which its last leg ends."""
        self.boxes = _tree(boxes, order)


@inline
def position(legs: Records, row: int, time_ms: float) -> tuple[float, float, float]:
    start, end = legs[row], legs[row + 1]
    part = (time_ms - start["time_ms"]) / (end["time_ms"] - start["time_ms"])
    return (
        start["x"] + part * (end["x"] - start["x"]),
        start["y"] + part * (end["y"] - start["y"]),
        start["z"] + part * (end["z"] - start["z"]),
    )


@inline
def _bins(start: Record, end: Record, bin_ms: int) -> range:
    return range(start["time_ms"] // bin_ms, (end["time_ms"] - 1) // bin_ms + 1)


@inline
def _tick(time_ms: int, bin_ms: int) -> int:
    """A time that fits in a box. It wraps round only between two bins."""
    return time_ms * _TICKS_A_BIN // bin_ms % _EMPTY


@inline
def _curve_key(number: int, at: tuple[float, float, float]) -> int:
    """A bin's number, and then the bits of the three coordinates in turn."""
    key = 0
    for axis_m in at:
        bits = int((axis_m + EQUATOR_M) / _CURVE_STEP_M)
        bits = (bits | bits << 16) & 0x0000FF0000FF
        bits = (bits | bits << 8) & 0x00F00F00F00F
        bits = (bits | bits << 4) & 0x0C30C30C30C3
        bits = (bits | bits << 2) & 0x249249249249
        key = key << 1 | bits
    return number << 48 | key


@inline
def _stretch(boxes: Records, span: int, at: tuple[float, float, float], margin_m: float) -> None:
    for axis in range(3):
        boxes[span, 1 + axis] = min(boxes[span, 1 + axis], math.floor(at[axis] - margin_m))
        boxes[span, 5 + axis] = min(boxes[span, 5 + axis], math.floor(-at[axis] - margin_m))


@kernel
def _spans(legs: Records, bin_ms: int, margin_m: float, first_bin: int) -> tuple[Records, Records, Ints]:
    """The spans, their boxes, and their places on the curve."""
    most = 0
    for row in range(len(legs)):
        if legs[row]["roles"]:
            most += len(_bins(legs[row], legs[row + 1], bin_ms))
    spans = np.empty((most, 2), np.int32)
    boxes = np.empty((most, ROLES + 1), np.int32)
    keys = np.empty(most, np.int64)
    count = _fill_spans(legs, (bin_ms, margin_m, first_bin), spans, boxes, keys)
    return spans[:count], boxes[:count], keys[:count]


@leaf
def _fill_spans(legs: Records, rules: tuple[int, float, int], spans: Records, boxes: Records, keys: Ints) -> int:
    bin_ms, margin_m, first_bin = rules
    span = -1
    last_bin = 0
    for row in range(len(legs)):
        if not legs[row]["roles"]:
            continue
        for number in _bins(legs[row], legs[row + 1], bin_ms):
            if span < 0 or spans[span, 1] != row or number != last_bin:
                span += 1
                last_bin = number
                start = position(legs, row, max(legs[row]["time_ms"], number * bin_ms))
                spans[span, 0] = row
                keys[span] = _curve_key(number - first_bin, start)
                _clear(boxes, span)
                boxes[span, 0] = _tick(max(legs[row]["time_ms"], number * bin_ms), bin_ms)
                _stretch(boxes, span, start, margin_m)
            spans[span, 1] = row + 1
            boxes[span, ROLES] |= legs[row]["roles"]
            end_ms = min(legs[row + 1]["time_ms"], (number + 1) * bin_ms)
            boxes[span, 4] = -_tick(end_ms - 1, bin_ms)
            _stretch(boxes, span, position(legs, row, end_ms), margin_m)
    return span + 1


@inline
def _clear(boxes: Records, row: int) -> None:
    for side in range(ROLES):
        boxes[row, side] = _EMPTY
    boxes[row, ROLES] = 0


@kernel
def _tree(boxes: Records, order: Ints) -> Records:
    """The box of each node. The second half are the leaves."""
    leaves = 1
    while leaves < len(order):
        leaves *= 2
    nodes = np.empty((2 * leaves, ROLES + 1), np.int32)
    for span in range(leaves):
        if span < len(order):
            for side in range(ROLES + 1):
                nodes[leaves + span, side] = boxes[order[span], side]
        else:
            _clear(nodes, leaves + span)
    for node in range(leaves - 1, 0, -1):
        for side in range(ROLES):
            nodes[node, side] = min(nodes[2 * node, side], nodes[2 * node + 1, side])
        nodes[node, ROLES] = nodes[2 * node, ROLES] | nodes[2 * node + 1, ROLES]
    return nodes
