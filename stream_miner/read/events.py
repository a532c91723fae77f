"""Events read back from the files that `replay`, `subscribe` and `mine` write."""

from collections.abc import Iterator
from pathlib import Path

import orjson
import shapely
from pydantic import TypeAdapter

from stream_miner.errors import InputError
from stream_miner.miners.schema import event_type
from stream_miner.model.events import EVENT_VERSION, Event

_CURE = "name a file from `replay --out`, `subscribe` or `mine --out`; to see a log, use `replay LOG --map`"


def read_events(path: Path) -> Iterator[Event]:
    """From NDJSON, or from a GeoJSON FeatureCollection if the name says so. Each is checked against the schema."""
    where = str(path)
    schema: TypeAdapter[Event] = TypeAdapter(event_type())
    try:
        if path.suffix.lower() == ".geojson":
            for number, feature in enumerate(orjson.loads(path.read_bytes())["features"], 1):
                where = f"{path}: feature {number}"
                yield _checked(feature, schema)
            return
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                where = f"{path}: line {number}"
                if line.strip():
                    yield _checked(orjson.loads(line), schema)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except ValueError, LookupError, TypeError, shapely.errors.GEOSException:
        raise InputError(f"{where}: not an event of version {EVENT_VERSION}; {_CURE}") from None


def _checked(event: Event, schema: TypeAdapter[Event]) -> Event:
    """The event itself, since the checked copy lacks any properties that a later release has added."""
    if geometry := schema.validate_python(event, strict=True)["geometry"]:
        shapely.from_geojson(orjson.dumps(geometry))
    return event
