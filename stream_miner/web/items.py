"""Events as the page wants them: without their bulk, with the names of places, and with attractiveness beside them."""

import logging
from collections.abc import Iterable

import orjson

from stream_miner.config.layers import as_text
from stream_miner.miners.look import name_column
from stream_miner.miners.registry import family_of
from stream_miner.model.events import Event, apply_event
from stream_miner.model.patterns import Json
from stream_miner.plan import Plan
from stream_miner.write.attractiveness import Attractiveness

_LEFT_OUT = {"seq", "version", "window_start", "window_end", "event", "reason"}
_MOST_PLACES = 2000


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
        family, settings = family_of(item["kind"]), self._config.miners.get(item["miner"])
        item = family.for_map(item, settings if isinstance(settings, family.settings) else None, self._config.resources)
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


def named_places(config: Plan) -> list[Json]:
    """The miners' landmarks. An id serves as a name, unless it is only a number."""
    layers = dict.fromkeys(name for miner in config.miners.values() for name in family_of(miner.kind).landmarks(miner))
    places = []
    for layer in (config.resources.layers[name] for name in layers):
        column = name_column(layer.attributes)
        names = map(as_text, (layer.attributes[column] if column else layer.ids)[:_MOST_PLACES])
        for name, shape in zip(names, layer.geometries, strict=False):
            if any(map(str.isalpha, name)):
                places.append({"name": name, "at": [round(shape.centroid.x, 6), round(shape.centroid.y, 6)]})
    return places[:_MOST_PLACES]
