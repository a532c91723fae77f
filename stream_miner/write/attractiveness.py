"""A cell's attractiveness: the share of a miner's groups that have a tile in it, overall and in each bin."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from stream_miner.config.tessellation import SpaceSpec
from stream_miner.errors import InputError
from stream_miner.miners.registry import family_of
from stream_miner.model.events import Event, apply_event
from stream_miner.model.patterns import Json
from stream_miner.plan import Plan
from stream_miner.spaces import make_space
from stream_miner.write.formats import file_sink
from stream_miner.write.sink import Relay

COLUMNS = ("miner", "split", "cell", "bin", "groups", "attractiveness")


def _tiled_spaces(config: Plan) -> dict[str, SpaceSpec]:
    """By miner, for those whose patterns have tiles in cells."""
    return {name: space for name, miner in config.miners.items() if (space := family_of(miner.kind).tiled_space(miner))}


class AttractivenessSink(Relay):
    """Follows the events, and at the end writes a table or a layer of the groups that stand."""

    def __init__(self, path: Path, config: Plan) -> None:
        if not _tiled_spaces(config):
            raise InputError('attractiveness needs a group miner whose `space` has cells, such as "h3:8"')
        super().__init__(file_sink(path, COLUMNS))
        self._config = config
        self._standing: dict[str, Event] = {}

    def take(self, features: Iterable[Event]) -> None:
        for event in features:
            apply_event(self._standing, event)

    def close(self) -> None:
        self.target.take(Attractiveness(self._config).features(self._standing.values()))
        super().close()


class Attractiveness:
    """Keeps the cells' outlines, for a caller that asks after every slide."""

    def __init__(self, config: Plan) -> None:
        self.spaces = {name: make_space(space, config.resources) for name, space in _tiled_spaces(config).items()}
        self._geometry = lru_cache(maxsize=1 << 15)(self._outline)

    def features(self, patterns: Iterable[Event], *, by_bin: bool = True) -> list[Json]:
        """GeoJSON Features from the standing patterns. The one whose `bin` is null is the cell's overall figure."""
        totals: Counter[tuple[str, str]] = Counter()
        counts: Counter[tuple[str, str, str, str]] = Counter()
        for group in (event["properties"] for event in patterns if event["properties"]["miner"] in self.spaces):
            lane, tiles = (group["miner"], group["split"] or ""), group["tiles"]
            totals[lane] += 1
            counts.update({(*lane, tile["cell"], "") for tile in tiles})
            if by_bin:
                counts.update({(*lane, tile["cell"], tile["bin"]) for tile in tiles if tile["bin"]})
        features = []
        for (miner, split, cell, when), count in sorted(counts.items()):
            values = miner, split or None, cell, when or None, count, round(count / totals[miner, split], 6)
            properties = dict(zip(COLUMNS, values, strict=True))
            features.append({"type": "Feature", "geometry": self._geometry(miner, cell), "properties": properties})
        return features

    def _outline(self, miner: str, cell: str) -> Json:
        from stream_miner.spaces.shapes import outline

        return outline([self.spaces[miner].shape(self.spaces[miner].cell(cell))])
