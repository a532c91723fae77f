"""Small consecutive numbers for 64-bit keys, so that kernels can index arrays by them."""

import numpy as np

from stream_miner.arrays import Flags, Ints, Records, grown
from stream_miner.jit.decorators import leaf
from stream_miner.jit.hash_table import probe, rehashed
from stream_miner.model.texts import Texts


class KeyNumbers:
    """Each number has a record, whose `key` field is set here, and a text."""

    def __init__(self, dtype: np.dtype) -> None:
        self._table = np.zeros((64, 2), np.int64)
        self._records = np.zeros(0, dtype)
        self._texts = np.zeros(0, object)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def records(self) -> Records:
        return self._records[: self._count]

    @property
    def texts(self) -> Texts:
        return self._texts[: self._count]

    def number(self, keys: Ints) -> tuple[Records, Ints]:
        """Each key's number, and the first row of each key that is new. Those get the last numbers."""
        numbers, rows = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
        before = self._count
        done = 0
        while True:
            done, self._count = _number(self._table, keys, numbers, rows, (done, before, self._count))
            if done == len(keys):
                break
            self._table = rehashed(self._table, 4 * len(self._table))
        self._records, self._texts = grown(self._records, self._count), grown(self._texts, self._count)
        new = rows[: self._count - before].copy()
        self._records["key"][before : self._count] = keys[new]
        return numbers, new

    def keep(self, kept: Flags) -> Records:
        """Forget the others and close the gaps. Returns the new number of each old one that was kept."""
        records, texts = self.records[kept], self.texts[kept]
        self._table = np.zeros((64, 2), np.int64)
        self._count = 0
        self.number(np.ascontiguousarray(records["key"]))
        self._records, self._texts = records, texts
        return (np.cumsum(kept) - 1).astype(np.int32)


@leaf
def _number(table: Ints, keys: Ints, numbers: Records, new: Ints, state: tuple[int, int, int]) -> tuple[int, int]:
    """Go on from row `done` until the table is half full. Returns the new `done` and `count`."""
    done, before, count = state
    while done < len(keys) and 2 * count < len(table):
        slot = probe(table, keys[done])
        if table[slot, 1] == 0:
            new[count - before] = done
            count += 1
            table[slot, 0], table[slot, 1] = keys[done], count
        numbers[done] = table[slot, 1] - 1
        done += 1
    return done, count
