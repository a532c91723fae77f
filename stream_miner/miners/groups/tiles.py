"""The tiles and members that the window has met, and the features that tell tiles apart."""

import math
from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
import orjson

from stream_miner.arrays import Flags, Ints, Records
from stream_miner.miners.groups.relation import Witnesses
from stream_miner.miners.groups.settings import GroupSettings
from stream_miner.miners.key_numbers import KeyNumbers
from stream_miner.model.patterns import Json
from stream_miner.model.points import Fixes, Points
from stream_miner.model.properties import Why
from stream_miner.model.texts import Texts, text_key

TILE = np.dtype(
    [*((name, "i8") for name in ("key", "cell", "bin", "nominal", "numeric")), ("lon", "f8"), ("lat", "f8")]
)
"""`nominal` is a hash of the nominal features, and `numeric` has 16 bits for each numeric one's bin.
Only a `near` tile has a position."""

MEMBER = np.dtype([("key", "i8"), ("object", "i8"), ("time_ms", "i8")])
"""`time_ms` is that of its latest fix."""


class News(NamedTuple):
    """What happened to the tiles since the last time."""

    witnesses: Witnesses
    gone: Flags
    from_expiry: Flags
    """Tiles that are new only because old points left."""
    problem: str = ""


class Tiler(Protocol):
    def add(self, fixes: Fixes, new: Ints, labels: Texts) -> None:
        """`new` are the rows that entered; each other is an object's fix before them."""

    def news(self, oldest_ms: int) -> News: ...

    def parting(self, members: Ints, number: int) -> Why | None:
        """What keeps these members apart at the start of a bin in which they share no tile, if anything does."""


class Features:
    """A point's features as one *label*: a JSON list of its values and bin numbers, or "" if it lacks one."""

    def __init__(self, settings: GroupSettings) -> None:
        self._edges = {
            item if isinstance(item, str) else item.name: None if isinstance(item, str) else item.edges
            for item in settings.features
        }

    def labels(self, points: Points) -> Texts:
        if not self._edges:
            return np.array(["[]"], object).repeat(len(points))
        columns = []
        for name, edges in self._edges.items():
            texts = points.attribute(name).tolist()
            values = {text: (text or None) if edges is None else _bin_of(text, edges) for text in set(texts)}
            columns.append(map(values.__getitem__, texts))
        rows = list(zip(*columns, strict=True))
        labels = {row: "" if None in row else orjson.dumps(row).decode() for row in set(rows)}
        return np.array(list(map(labels.__getitem__, rows)), object)

    def describe(self, label: str) -> Json:
        """A numeric feature's value is its bin's edges, with null for an open end."""
        return {
            name: value if edges is None else [None, *edges, None][value : value + 2]
            for (name, edges), value in zip(self._edges.items(), orjson.loads(label), strict=True)
        }


def _bin_of(text: str, edges: list[float]) -> int | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return None if math.isnan(number) else bisect_right(edges, number)


def define_tiles(tiles: KeyNumbers, labels: Texts) -> Records:
    """Give the newest tiles their labels. Returns their records, for the rest to be filled in."""
    new = slice(len(tiles) - len(labels), None)
    tiles.texts[new] = labels
    records = tiles.records[new]
    records["nominal"], records["numeric"] = np.array(list(map(_codes, labels.tolist())), np.int64).reshape(-1, 2).T
    return records


@lru_cache(maxsize=1 << 16)
def _codes(label: str) -> tuple[int, int]:
    values = orjson.loads(label)
    numeric = [value for value in values if isinstance(value, int)]
    nominal = text_key(orjson.dumps([value for value in values if isinstance(value, str)]).decode())
    return nominal, sum(value << 16 * place for place, value in enumerate(numeric))
