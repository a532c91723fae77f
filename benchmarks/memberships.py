"""Tile memberships for the group benchmarks, and the product's closed sets from them."""

import io
import tarfile
from typing import NamedTuple

import numpy as np
import polars as pl
from h3.api import basic_int as h3

from benchmarks.common import DATA
from stream_miner.miners.groups.closed import ClosedSets
from stream_miner.miners.groups.relation import Relation, Witnesses
from stream_miner.miners.groups.search import Limits

TDRIVE = DATA / "tdrive" / "tdrive_all_taxis_2008-02-04.tar.gz"
HOUR_MS = 3_600_000


def tdrive_rows():
    """The rows in Beijing, in time order and otherwise uncleaned. Times are from midnight on the file's clock."""
    with tarfile.open(TDRIVE) as archive:
        text = b"".join(archive.extractfile(item).read() for item in archive if item.isfile())
    schema = {"taxi": pl.Int32, "time": pl.Datetime("ms"), "lon": pl.Float64, "lat": pl.Float64}
    rows = pl.read_csv(io.BytesIO(text), has_header=False, schema=schema)
    rows = rows.filter(pl.col("lon").is_between(115.5, 117.5), pl.col("lat").is_between(39.3, 40.8))
    return rows.with_columns(time_ms=pl.col("time").dt.epoch("ms") % (24 * HOUR_MS)).sort("time_ms")


def tdrive_witnesses(rows, hours, resolution, bin_ms):
    """Points only. A `bin_ms` of 0 gives tiles with no time."""
    rows = rows.filter(pl.col("time_ms").is_between(hours[0] * HOUR_MS, hours[1] * HOUR_MS, "left"))
    times_ms = rows["time_ms"].to_numpy(writable=True)
    cells = [h3.latlng_to_cell(lat, lon, resolution) for lat, lon in zip(rows["lat"], rows["lon"], strict=True)]
    tiles = np.unique(cells, return_inverse=True)[1] + (times_ms // bin_ms << 32 if bin_ms else 0)
    return Witnesses(
        rows["taxi"].to_numpy(writable=True), np.unique(tiles, return_inverse=True)[1].astype(np.int32), times_ms
    )


def commuters(count, seed):
    """The CTM paper's shape: people over 88 neighbourhoods × 6 times of day, which is 528 tiles.

    Each has a home, a place of work that is likelier near the centre, and an errand next to one of them. Each
    is seen 3 to 30 times, mostly at home by night and at work by day.
    """
    random = np.random.default_rng(seed)
    east, north = np.divmod(np.arange(88), 8)
    pull = 1 / (1 + np.hypot(east - 5, north - 3.5)) ** 2
    home, work = random.integers(88, size=count), random.choice(88, count, p=pull / pull.sum())
    errand = (np.where(random.random(count) < 0.5, home, work) + random.choice([-8, -1, 1, 8], count)) % 88
    member = np.repeat(np.arange(count, dtype=np.int32), random.integers(3, 31, count))
    when, chance = random.integers(6, size=len(member)), random.random(len(member))
    at_work = np.array([0.03, 0.2, 0.7, 0.7, 0.35, 0.05])[when]
    place = np.where(chance < at_work, work[member], np.where(chance < at_work + 0.15, errand[member], home[member]))
    place = np.where(random.random(len(member)) < 0.1, random.choice(88, len(member), p=pull / pull.sum()), place)
    return Witnesses(member, (6 * place + when).astype(np.int32), np.zeros(len(member), np.int64))


class Window(NamedTuple):
    """The product's closed sets, with no cap."""

    relation: Relation
    closed: ClosedSets
    keys: tuple
    limits: Limits

    @classmethod
    def over(cls, witnesses, min_members, min_tiles):
        random = np.random.default_rng(0)
        keys = tuple(random.integers(-(2**63), 2**63, int(column.max()) + 1) for column in witnesses[:2])
        return cls(Relation(), ClosedSets(), keys, Limits(min_members, min_tiles, 5_000_000, 2**62))

    def slide(self, witnesses, oldest_ms):
        changed = self.relation.update(witnesses, len(self.keys[0]), np.zeros(len(self.keys[1]), bool), oldest_ms)
        if self.closed.floor:
            self.closed.update(self.relation, self.keys, changed, self.limits)
        else:
            self.closed.search(self.relation, self.keys, self.limits)
        return self

    def as_set(self):
        """Each closed set as (its tiles, its number of members)."""
        pool, sets = self.closed.pool.tolist(), self.closed.sets
        return {(frozenset(pool[start : start + tiles]), members) for _, members, start, tiles in sets.tolist()}


def lists_by(owners, items):
    """pyfim's input: each owner's distinct items."""
    pairs = pl.DataFrame({"owner": owners, "item": items}).unique()
    return pairs.group_by("owner").agg("item").sort("owner")["item"].to_list()
