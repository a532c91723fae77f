"""A sequence miner's places and its compiled query. Each is built once, for all the lanes that use it."""

from collections.abc import Hashable

from stream_miner.config.resources import Resources
from stream_miner.errors import InputError
from stream_miner.miners.sequences.settings import DISCOVER, SequenceSettings
from stream_miner.query import Query, QuerySettings, compile_query
from stream_miner.spaces import make_space
from stream_miner.spaces.discovered import DiscoveredPlaces
from stream_miner.spaces.places import CellPlaces, LayerPlaces, Places


def places_of(settings: SequenceSettings, resources: Resources) -> Places:
    def build() -> Places:
        if settings.discovers:
            if DISCOVER in resources.layers:
                raise InputError(
                    f'places = "{DISCOVER}" finds places with no layer; give [layers.{DISCOVER}] another name'
                )
            return DiscoveredPlaces()
        if cells := settings.cells:
            return CellPlaces(make_space(cells, resources), cells.kind)
        return LayerPlaces({name: resources.layers[name] for name in settings.places}, settings.radius_m)

    return resources.once(_places_key(settings), build)


def query_of(settings: SequenceSettings, resources: Resources) -> Query:
    places = places_of(settings, resources)
    if settings.level not in (levels := places.names - {"geom"}):
        raise InputError(f"`level` must be one of {', '.join(sorted(levels))}")
    own = QuerySettings(settings.query, settings.max_stops, settings.short_distance_m)
    return resources.once((_places_key(settings), own), lambda: compile_query(own, places, resources))


def _places_key(settings: SequenceSettings) -> Hashable:
    return "places", tuple(settings.places), settings.radius_m
