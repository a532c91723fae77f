"""GeoJSON features to records of one point each: points, and lines with a time for each position."""

from collections.abc import Iterator
from typing import Any

from stream_miner.config.inputs import InputSettings
from stream_miner.errors import InputError
from stream_miner.read.files.geometry import GEOMETRY_NAMES
from stream_miner.read.files.mfjson import TimedLine, changing_properties, moving_lines
from stream_miner.read.files.records import Record
from stream_miner.read.files.sources import NotALogError
from stream_miner.read.names import candidates, find

_TIME_LISTS = ("coordTimes", "times", "timestamps", "datetimes", "time", "timestamp")
_X, _Y = GEOMETRY_NAMES["lon"], GEOMETRY_NAMES["lat"]


def is_feature(value: Any) -> bool:
    return type(value) is dict and _kind(value) in ("feature", "movingfeature")


def _kind(value: Record) -> str:
    kind = value.get("type")
    return kind.strip().lower() if type(kind) is str else ""


def crs_of(value: Record) -> str | None:
    """The member that the GeoJSON of 2008 and MF-JSON have, and that GDAL still writes."""
    crs = _object(value.get("temporalGeometry")).get("crs") or value.get("crs")
    if crs is None:
        return None
    name = _object(_object(crs).get("properties")).get("name")
    return name if type(name) is str else str(crs)[:200]


def feature_records(feature: Record, label: str, settings: InputSettings) -> Iterator[Record | None]:
    """None stands for a line that cannot be read. `label` names a line that has no id."""
    properties, geometry = _object(feature.get("properties")), _object(feature.get("geometry"))
    moving = "temporalGeometry" in feature
    is_line = moving or _kind(geometry) in ("linestring", "multilinestring", "multipoint")
    if not (find(properties, settings.id) if settings.id else candidates(properties, "id")):
        if "id" in feature:
            properties = {**properties, "id": feature["id"]}
        elif is_line:
            properties = {**properties, "id": label}
    if not is_line:
        yield {**properties, **_position(geometry.get("coordinates") if _kind(geometry) == "point" else None)}
        return
    time_name = settings.time or "time"
    shared = {name: value for name, value in properties.items() if type(value) not in (list, dict)}
    shared = {
        name: value for name, value in shared.items() if not (find([name], time_name) or candidates([name], "time"))
    }
    for positions, times in (
        moving_lines(feature["temporalGeometry"]) if moving else _timed_lines(geometry, properties, settings)
    ):
        if type(positions) is not list or not positions:
            yield None
        elif settings.interval_ms:
            yield from ({**shared, **_position(position)} for position in positions)
        elif type(times) is not list or len(times) != len(positions):
            yield None
        else:
            changing = changing_properties(feature, times)
            for place, (position, time) in enumerate(zip(positions, times, strict=True)):
                values = {name: series[place] for name, series in changing.items()}
                yield {**shared, **values, time_name: time, **_position(position)}


def _timed_lines(geometry: Record, properties: Record, settings: InputSettings) -> Iterator[TimedLine]:
    lists = {**properties, **_object(properties.get("coordinateProperties"))}
    names = [find(lists, name) for name in ([settings.time] if settings.time else _TIME_LISTS)]
    times = next((lists[name] for name in names if name and type(lists[name]) is list), None)
    lines = geometry.get("coordinates")
    if _kind(geometry) != "multilinestring" or type(lines) is not list:
        yield lines, times or _measures(lines)
    elif times and len(times) != len(lines):
        yield None, None
    else:
        yield from zip(lines, times or map(_measures, lines), strict=True)


def _measures(positions: Any) -> list[Any] | None:
    """Kepler.gl and deck.gl put the time after the altitude."""
    if type(positions) is list and all(type(position) is list and len(position) == 4 for position in positions):
        return [position[3] for position in positions]
    return None


def lines_without_times() -> InputError:
    return NotALogError(
        "no feature is a point, or a line with a time for each position in a property such as `times`; "
        "for lines with no clock, set `input.interval`"
    )


def _position(coordinates: Any) -> Record:
    x, y = coordinates[:2] if type(coordinates) is list and len(coordinates) >= 2 else (None, None)
    return {_X: x, _Y: y}


def _object(value: Any) -> Record:
    return value if type(value) is dict else {}
