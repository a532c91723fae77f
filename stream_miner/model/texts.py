"""Text in columns. Each distinct value is stored and hashed once, and a row is a number."""

from collections.abc import Iterable, Iterator, Sequence
from typing import overload

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from stream_miner.arrays import Flags, Ints
from stream_miner.jit.decorators import kernel
from stream_miner.jit.hash_table import probe, rehashed

type Texts = NDArray[np.object_]
"""Strings, with "" for a missing value."""

type Index = Ints | Flags | slice

_BLANK_HASH = np.uint64(xxh3_64_intdigest(b""))


def text_keys(texts: Iterable[str]) -> Ints:
    """64-bit hashes that are stored in checkpoints, so they must never change. Only "" gives 0."""
    return (np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64) ^ _BLANK_HASH).view(np.int64)


def text_key(text: str) -> int:
    return int(text_keys([text])[0])


class TextColumn:
    """Row r holds `values[codes[r]]`. A selection of rows shares its `values`, which may repeat or go unused.

    >>> TextColumn.join([TextColumn.of(["a", "b", "a"])[1:], TextColumn.blank(1)]).tolist()
    ['b', 'a', '']
    """

    __slots__ = ("_value_keys", "codes", "values")

    def __init__(self, codes: NDArray[np.integer], values: Sequence[str] | Texts, keys: Ints | None = None) -> None:
        self.codes: NDArray[np.int32] = codes.astype(np.int32, copy=False)
        self.values: Texts = np.asarray(values, object)
        self._value_keys = text_keys(values) if keys is None else keys

    @classmethod
    def of(cls, texts: Sequence[str] | Texts) -> TextColumn:
        keys = text_keys(texts)
        codes, first = numbered(keys)
        return cls(codes, np.asarray(texts, object)[first], keys[first])

    @classmethod
    def blank(cls, count: int) -> TextColumn:
        return cls(np.zeros(count, np.int32), _BLANK.values, _BLANK._value_keys)

    @classmethod
    def join(cls, parts: Sequence[TextColumn]) -> TextColumn:
        if all(part.values is parts[0].values for part in parts):
            return cls(np.concatenate([part.codes for part in parts]), parts[0].values, parts[0]._value_keys)
        parts = [part.compact() if len(part.values) > len(part) else part for part in parts]
        keys = np.concatenate([part._value_keys for part in parts])
        merged, first = numbered(keys)
        starts = np.cumsum([0, *(len(part.values) for part in parts)]).tolist()
        codes = np.concatenate([merged[start:][part.codes] for start, part in zip(starts, parts, strict=False)])
        return cls(codes, np.concatenate([part.values for part in parts])[first], keys[first])

    def compact(self) -> TextColumn:
        """With each value of its rows once, and no others."""
        codes, first = numbered(self.keys)
        kept = self.codes[first]
        return TextColumn(codes, self.values[kept], self._value_keys[kept])

    @property
    def keys(self) -> Ints:
        """The `text_key` of each row."""
        return self._value_keys.take(self.codes)

    @property
    def is_blank(self) -> Flags:
        blank: Flags = self._value_keys == 0
        return blank[self.codes] if blank.any() else np.zeros(len(self), np.bool_)

    @property
    def texts(self) -> Texts:
        return self.values.take(self.codes)

    def tolist(self) -> list[str]:
        return self.texts.tolist()  # type: ignore[no-any-return]

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[str]:
        return iter(self.tolist())

    @overload
    def __getitem__(self, index: int) -> str: ...

    @overload
    def __getitem__(self, index: Index) -> TextColumn: ...

    def __getitem__(self, index: int | Index) -> str | TextColumn:
        codes = self.codes[index]
        return TextColumn(codes, self.values, self._value_keys) if codes.ndim else str(self.values[codes])


_BLANK = TextColumn(np.empty(0, np.int32), [""])


@kernel
def numbered(keys: Ints) -> tuple[NDArray[np.int32], Ints]:
    """A number for each key, counted in order of first appearance; and the row where each number first appears."""
    table = np.zeros((64, 2), np.int64)
    codes, first, count = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64), 0
    row = 0
    while row < len(keys):
        if 2 * count >= len(table):
            table = rehashed(table, 4 * len(table))
        while row < len(keys) and 2 * count < len(table):  # a loop that keeps its table needs no reference counts
            slot = probe(table, keys[row])
            if table[slot, 1] == 0:
                first[count] = row
                count += 1
                table[slot, 0], table[slot, 1] = keys[row], count
            codes[row] = table[slot, 1] - 1
            row += 1
    return codes, first[:count].copy()
