"""Events as the page wants them: without their bulk, with the names of places, and with attractiveness beside them."""

import logging
from collections.abc import Iterable

import orjson

from stream_miner.config.layers import as_text
from stream_miner.miners.sequences.settings import SequenceSettings
from stream_miner.model.events import Event, apply_event
from stream_miner.model.patterns import Json
from stream_miner.model.texts import text_key
from stream_miner.plan import Plan
from stream_miner.write.attractiveness import Attractiveness

_LEFT_OUT = {"tiles", "seq", "version", "window_start", "window_end", "event", "reason"}
_NAME_COLUMNS = ("name", "title", "label")
_MOST_PLACES, _MOST_MEMBERS = 2000, 1000


class Items:
    """Gathers the changes of the step that is under way."""

    def __init__(self, config: Plan) -> None:
        self._config = config
        self._changed: dict[str, bytes] = {}
        self._ended: dict[str, bytes] = {}
        self._attractiveness = Attractiveness(config)
        self._groups: dict[str, Event] = {}
        self._groups_changed = False
        self._cells: set[str] = set()

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            properties = event["properties"]
            name = properties["event"]
            if name == "ended":
                self._end(event["id"], properties.get("reason", "ended"))
            elif name != "slide":
                self._put(event["id"], self._pattern(event))
            elif properties["split"] and not properties["points"]:  # values of `split_by` come and go without end
                self._end(event["id"], "empty")
            else:
                self._put(event["id"], {**properties, "item": "slide"})
            if name != "slide" and "tiles" in properties and properties["miner"] in self._attractiveness.spaces:
                apply_event(self._groups, event)
                self._groups_changed = True

    def take(self) -> tuple[dict[str, bytes], dict[str, bytes]]:
        """The items that changed and those that ended, since the last call."""
        if self._groups_changed:
            self._shade()
        taken = self._changed, self._ended
        self._changed, self._ended, self._groups_changed = {}, {}, False
        return taken

    def _put(self, key: str, item: Json) -> None:
        self._ended.pop(key, None)
        self._changed[key] = orjson.dumps({**item, "id": key})

    def _end(self, key: str, reason: str) -> None:
        self._changed.pop(key, None)
        self._ended[key] = orjson.dumps({"id": key, "ended": reason})

    def _pattern(self, event: Event) -> Json:
        properties = event["properties"]
        item = {name: value for name, value in properties.items() if name not in _LEFT_OUT}
        if "members" in item:
            item["members"] = item["members"][:_MOST_MEMBERS]
        miner = self._config.miners.get(properties["miner"])
        if isinstance(miner, SequenceSettings) and "places" in properties and miner.level == "ID":
            item["names"] = [_place_name(miner, place, self._config) for place in properties["places"]]
        return {**item, "item": "pattern", "geometry": event["geometry"]}

    def _shade(self) -> None:
        try:
            features = self._attractiveness.features(self._groups.values(), by_bin=False)
        except ValueError, LookupError, TypeError, AttributeError:
            logging.getLogger(__name__).warning("The groups' cells do not fit this configuration, so none is shaded.")
            self._attractiveness.spaces, self._groups, features = {}, {}, []
        before, self._cells = self._cells, set()
        for feature in features:
            cell = feature["properties"]
            key = f"/{cell['miner']}/{cell['split']}/{cell['cell']}"  # no miner's name is empty
            self._cells.add(key)
            share = round(cell["attractiveness"], 2)
            self._put(key, {"item": "cell", "miner": cell["miner"], "share": share, "geometry": feature["geometry"]})
        for key in before - self._cells:
            self._end(key, "empty")


def _place_name(miner: SequenceSettings, place: str, config: Plan) -> str:
    if miner.cells:
        # An H3 index is mostly a prefix that its neighbours share, and then padding.
        return f"Cell {place.rstrip('f')[-4:] if miner.cells.kind == 'h3' else place}"
    from stream_miner.miners.sequences.query import places_of

    places, key = places_of(miner, config.resources), text_key(place)
    column = _name_column(places.names)
    return (as_text(places.attribute(key, column)) if column and key in places else "") or place


def _name_column(columns: Iterable[str]) -> str | None:
    found = {column.lower(): column for column in sorted(columns)}
    return next((found[name] for name in _NAME_COLUMNS if name in found), None)


def named_places(config: Plan) -> list[Json]:
    """The places of the sequence miners, as landmarks. An id serves as a name, unless it is only a number."""
    miners = [miner for miner in config.miners.values() if isinstance(miner, SequenceSettings) and not miner.cells]
    places = []
    for layer in (config.resources.layers[name] for name in dict.fromkeys(n for miner in miners for n in miner.places)):
        column = _name_column(layer.attributes)
        names = map(as_text, (layer.attributes[column] if column else layer.ids)[:_MOST_PLACES])
        for name, shape in zip(names, layer.geometries, strict=False):
            if any(map(str.isalpha, name)):
                places.append({"name": name, "at": [round(shape.centroid.x, 6), round(shape.centroid.y, 6)]})
    return places[:_MOST_PLACES]
