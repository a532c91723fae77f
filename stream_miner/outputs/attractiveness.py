"""A cell's attractiveness: the share of a miner's groups that have a tile in it, overall and in each bin."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from stream_miner.config import Config
from stream_miner.config.miners import GroupSettings
from stream_miner.errors import InputError
from stream_miner.miners.interface import Json
from stream_miner.outputs.events import Event
from stream_miner.outputs.files import FEATURE_SUFFIXES, check_output, write_features
from stream_miner.spaces import make_space

COLUMNS = ("miner", "split", "cell", "bin", "groups", "attractiveness")


def _miners_with_cells(config: Config) -> dict[str, GroupSettings]:
    miners = {name: miner for name, miner in config.miners.items() if isinstance(miner, GroupSettings)}
    if not (miners := {name: miner for name, miner in miners.items() if miner.space.kind != "near"}):
        raise InputError('attractiveness needs a group miner whose `space` has cells, such as "h3:8"')
    return miners


def attractiveness_writer(
    path: Path | None, config: Config, others: list[Path | None]
) -> Callable[[Iterable[Event]], None]:
    """Checks the request now. The function that it returns writes a table or a layer, if `path` is given."""
    if path:
        check_output(path, FEATURE_SUFFIXES, [*filter(None, others), *config.files])
        _miners_with_cells(config)

    def write(patterns: Iterable[Event]) -> None:
        if path:
            write_features(attractiveness(patterns, config), COLUMNS, path)

    return write


def attractiveness(patterns: Iterable[Event], config: Config) -> list[Json]:
    """GeoJSON Features from the standing patterns. The one whose `bin` is null is the cell's overall figure."""
    from stream_miner.spaces.shapes import outline

    spaces = {name: make_space(miner.space, config) for name, miner in _miners_with_cells(config).items()}
    totals: Counter[tuple[str, str]] = Counter()
    counts: Counter[tuple[str, str, str, str]] = Counter()
    for group in (event["properties"] for event in patterns if event["properties"]["miner"] in spaces):
        lane = group["miner"], group["split"] or ""
        totals[lane] += 1
        counts.update({(*lane, tile["cell"], when) for tile in group["tiles"] for when in ("", tile["bin"] or "")})

    @cache
    def geometry(miner: str, cell: str) -> Json:
        return outline([spaces[miner].shape(spaces[miner].cell(cell))])

    features = []
    for (miner, split, cell, when), count in sorted(counts.items()):
        values = miner, split or None, cell, when or None, count, round(count / totals[miner, split], 6)
        properties = dict(zip(COLUMNS, values, strict=True))
        features.append({"type": "Feature", "geometry": geometry(miner, cell), "properties": properties})
    return features
