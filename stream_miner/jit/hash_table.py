"""A hash table of 64-bit integers in a plain array, for kernels."""

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.jit.decorators import inline, kernel


@inline
def home_row(table: Ints, key: int) -> int:
    """Where `probe` starts to look."""
    return int(np.int64((np.uint64(np.int64(key)) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32))) & len(table) - 1


@inline
def probe(table: Ints, key: int) -> int:
    """The row of a hash table that holds `key`, or the free row where it belongs.

    A row is (key, value), and is free while its value is 0. The table's length is a power of two.
    """
    mask = len(table) - 1
    row = home_row(table, key)
    while table[row, 1] != 0 and table[row, 0] != key:
        row = (row + 1) & mask
    return row


@kernel
def table_of(keys: Ints) -> Ints:
    """A `probe` table in which each key's value is its place in `keys`, plus one."""
    size = 4
    while size <= 3 * len(keys):
        size *= 2
    table = np.zeros((size, 2), np.int64)
    for at in range(len(keys)):
        row = probe(table, keys[at])
        table[row, 0], table[row, 1] = keys[at], at + 1
    return table


@kernel
def rehashed(table: Ints, size: int) -> Ints:
    """The entries of a `probe` table in a table of `size` rows."""
    larger = np.zeros((size, 2), np.int64)
    for old in range(len(table)):
        if table[old, 1] != 0:
            row = probe(larger, table[old, 0])
            larger[row, 0], larger[row, 1] = table[old, 0], table[old, 1]
    return larger
