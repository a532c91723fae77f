"""A query over a whole log: every stop, and each member's match."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.config.resources import Resources
from stream_miner.miners.sequences.counter import SequenceCounter
from stream_miner.miners.sequences.database import WindowStops
from stream_miner.miners.sequences.miner import rules_of
from stream_miner.miners.sequences.query import query_of
from stream_miner.miners.sequences.settings import SequenceSettings
from stream_miner.miners.sequences.stops import StopFinder
from stream_miner.miners.sequences.supporters import names_of
from stream_miner.model.patterns import Json
from stream_miner.model.points import FOREVER_MS, NEVER_MS, Fixes
from stream_miner.model.window import format_time
from stream_miner.query import Query
from stream_miner.track.selection import RUN, newest_by_split, select

STOP_COLUMNS = ("member", "split", "place", "category", "ts", "tf", "duration_s", "lat", "lon")


class Answer(NamedTuple):
    """GeoJSON Features, by member and time."""

    stops: list[Json]
    matches: list[Json]
    """The stops of each matching member's longest match; of several, the one that ends first."""


def answer(fixes: Fixes, settings: SequenceSettings, resources: Resources, gap_ms: int) -> Answer:
    query = query_of(settings, resources)
    stops: list[Json] = []
    matches: list[Json] = []
    for split, own in select(np.empty(0, RUN), fixes, settings, newest_by_split(fixes, settings), NEVER_MS)[1].items():
        window = WindowStops(settings.model_copy(update={"level": "ID"}), query, resources.zone)
        window.add(StopFinder(settings, query.places, gap_ms, {}).find(own, NEVER_MS, FOREVER_MS), NEVER_MS)
        window.settle(NEVER_MS)
        names = names_of(window, own, settings.member).members
        owners = np.repeat(names, np.diff(window.database.starts))[window.row_of_stop]
        found = window.stops[["place", "ts_ms", "tf_ms"]].tolist()
        features = [_feature(name, split, *stop, query) for name, stop in zip(owners, found, strict=True)]  # type: ignore[call-arg]
        stops += features
        is_matched = np.isin(window.row_of_stop, _matching_rows(window, settings, query))
        matches += compress(features, is_matched)
    for features in (stops, matches):
        features.sort(key=lambda feature: (feature["properties"]["member"], feature["properties"]["split"] or ""))
    return Answer(stops, matches)


def _matching_rows(window: WindowStops, settings: SequenceSettings, query: Query) -> Ints:
    """With one symbol for all places, the miner's tree has a node for each length of match."""
    database = window.database._replace(symbols=np.ones_like(window.database.symbols))
    counter = SequenceCounter(rules_of(settings, query), settings.max_stops, live=False)
    nodes = counter.update(database, 1)
    assert nodes is not None
    if not len(nodes):
        return nodes
    matches = counter.matches(nodes)
    depths = counter.tree.nodes["depth"][matches[:, 0]]
    order = np.argsort(-depths, kind="stable")
    longest = order[np.unique(np.searchsorted(database.starts, matches[order, 1], "right"), return_index=True)[1]]
    return np.sort(matches[longest, 1:][np.arange(matches.shape[1] - 1) < depths[longest, None]])


def _feature(member: str, split: str, place: int, ts_ms: int, tf_ms: int, query: Query) -> Json:
    lon, lat = centre = query.places.centre(place)
    names = query.places.attribute(place, "ID"), query.places.attribute(place, "categoryName")
    values = member, split or None, *names, format_time(ts_ms), format_time(tf_ms), (tf_ms - ts_ms) / 1000, lat, lon
    properties = dict(zip(STOP_COLUMNS, values, strict=True))
    return {"type": "Feature", "geometry": {"type": "Point", "coordinates": centre}, "properties": properties}
