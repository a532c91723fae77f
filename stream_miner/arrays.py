"""The types of numpy arrays that the code passes around, and a few steps on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.int64]
type Floats = NDArray[np.float64]
type Flags = NDArray[np.bool_]
type Words = NDArray[np.uint64]
type Records = NDArray[Any]
type Record = Any


def plain(array: Records) -> Records:
    """Contiguous and writable. Numba would compile a kernel again for any other kind of array."""
    return np.require(array, requirements=["C", "W"])


def grown(array: Records, size: int) -> Records:
    """`array` itself if it has `size` rows, else a longer copy whose new rows are zero."""
    if size <= len(array):
        return array
    larger = np.zeros((max(size, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def counted_off(counts: Ints) -> tuple[Ints, Ints]:
    """For each of `counts[row]` items of every row: its row, and its number within it.

    >>> [part.tolist() for part in counted_off(np.array([2, 0, 1]))]
    [[0, 0, 2], [0, 1, 0]]
    """
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
