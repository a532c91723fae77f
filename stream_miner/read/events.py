"""Events read back from the files that `replay`, `subscribe` and `mine` write."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import orjson
import shapely

from stream_miner.errors import InputError
from stream_miner.miners.schema import event_schema
from stream_miner.model.events import EVENT_VERSION, Event

_TYPES = {"string": str, "integer": int, "number": int | float, "boolean": bool, "array": list, "object": dict}
_VARIANTS = event_schema()["properties"]["properties"]["oneOf"]
_CURE = "name a file from `replay --out`, `subscribe` or `mine --out`; to see a log, use `replay LOG --map`"


def read_events(path: Path) -> Iterator[Event]:
    """From NDJSON, or from a GeoJSON FeatureCollection if the name says so. Each is checked against the schema."""
    where = str(path)
    try:
        if path.suffix.lower() == ".geojson":
            for number, feature in enumerate(orjson.loads(path.read_bytes())["features"], 1):
                where = f"{path}: feature {number}"
                yield _checked(feature)
            return
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                where = f"{path}: line {number}"
                if line.strip():
                    yield _checked(orjson.loads(line))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except ValueError, LookupError, TypeError, shapely.errors.GEOSException:
        raise InputError(f"{where}: not an event of version {EVENT_VERSION}; {_CURE}") from None


def _checked(event: Event) -> Event:
    if not (isinstance(event["id"], str) and any(_fits(event["properties"], variant) for variant in _VARIANTS)):
        raise ValueError
    if event["geometry"] is not None:
        shapely.from_geojson(orjson.dumps({key: event["geometry"][key] for key in ("type", "coordinates")}))
    return event


def _fits(value: Any, schema: dict[str, Any]) -> bool:
    """The few keywords of JSON Schema that the schema of an event uses."""
    if "type" not in schema:
        return value in schema.get("enum", [schema.get("const")])
    types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
    if not any(value is None if name == "null" else isinstance(value, _TYPES[name]) for name in types):
        return False
    if isinstance(value, dict):
        return all(name in value for name in schema.get("required", ())) and all(
            _fits(value[name], own) for name, own in schema.get("properties", {}).items() if name in value
        )
    if isinstance(value, list):
        return all(_fits(item, schema["items"]) for item in value)
    return schema.get("format") != "date-time" or datetime.fromisoformat(value).tzinfo is not None
