"""Tiles that are a cell of space, a bin of time and a value of each feature, and which members are in them."""

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.jit.bits import mix
from stream_miner.jit.decorators import kernel
from stream_miner.miners.groups.bins import TimeBins
from stream_miner.miners.groups.relation import NO_WITNESSES, Witnesses
from stream_miner.miners.groups.settings import GroupSettings
from stream_miner.miners.groups.tiles import News, define_tiles
from stream_miner.miners.key_numbers import KeyNumbers
from stream_miner.miners.members import member_keys
from stream_miner.model.points import Fixes
from stream_miner.model.properties import Why
from stream_miner.model.texts import Texts, text_keys
from stream_miner.spaces.interface import Space
from stream_miner.track.legs import legs_of


class CellTiler:
    def __init__(
        self, settings: GroupSettings, space: Space, bins: TimeBins, known: tuple[KeyNumbers, KeyNumbers]
    ) -> None:
        self._settings = settings
        self._space = space
        self._bins = bins
        self._members, self._tiles = known
        self._witnesses = [NO_WITNESSES]

    def add(self, fixes: Fixes, new: Ints, labels: Texts) -> None:
        found, cells = self._space.locate(fixes.points.lon[new], fixes.points.lat[new])
        rows = new[found]
        self._witness(fixes, labels, rows, cells, self._bins.of(fixes.points.time_ms[rows]))
        if self._settings.between_fixes:
            legs = legs_of(fixes)
            leg, start, end, cells = self._space.trace(legs)
            piece, bins = self._bins.during(legs.time_ms(leg, start), legs.time_ms(leg, end))
            # A line has its first fix's features, and leaves the window with it.
            self._witness(fixes, labels, legs.row[leg[piece]], cells[piece], bins)

    def news(self, oldest_ms: int) -> News:
        witnesses = Witnesses(*map(np.concatenate, zip(*self._witnesses, strict=True)))
        self._witnesses = [NO_WITNESSES]
        return News(witnesses, *np.zeros((2, len(self._tiles)), np.bool_))

    def parting(self, members: Ints, number: int) -> Why:
        latest_ms = self._members.records["time_ms"][self._members.number(members)[0]]
        return "trip_ended" if latest_ms.min() < number * self._bins.size_ms else "parted"

    def _witness(self, fixes: Fixes, labels: Texts, rows: Ints, cells: Ints, bins: Ints) -> None:
        features = text_keys(labels)[rows] if self._settings.features else np.ones(len(rows), np.int64)
        if not features.all():
            rows, cells, bins, features = (column[features != 0] for column in (rows, cells, bins, features))
        tiles, first = self._tiles.number(_tile_keys(cells, bins, features))
        records = define_tiles(self._tiles, labels[rows[first]])
        records["cell"], records["bin"] = cells[first], bins[first]
        members, _ = self._members.number(member_keys(fixes.rows, self._settings.member, self._bins.zone)[rows])
        self._witnesses.append(Witnesses(members, tiles, fixes.points.time_ms[rows]))


@kernel
def _tile_keys(cells: Ints, bins: Ints, features: Ints) -> Ints:
    keys = np.empty(len(cells), np.int64)
    for row in range(len(cells)):
        keys[row] = mix(mix(features[row], cells[row]), bins[row])
    return keys
