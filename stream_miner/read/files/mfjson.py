"""OGC Moving Features JSON: a feature whose `temporalGeometry` is a moving point."""

from collections.abc import Iterator
from typing import Any

type TimedLine = tuple[Any, Any]
"""A line's positions, and its times."""


def moving_lines(geometry: Any) -> Iterator[TimedLine]:
    """Any other kind of moving geometry gives a path with no positions."""
    collection = type(geometry) is dict and type(geometry.get("prisms")) is list
    for prism in geometry["prisms"] if collection else [geometry]:
        if type(prism) is dict and prism.get("type") == "MovingPoint":
            yield prism.get("coordinates"), prism.get("datetimes")
        else:
            yield None, None


def changing_properties(feature: dict[str, Any], times: Any) -> dict[str, list[Any]]:
    """The `temporalProperties` that have a value for each of these times."""
    groups = feature.get("temporalProperties")
    return {
        name: values
        for group in (groups if type(groups) is list else ())
        if type(group) is dict and type(times) is list and group.get("datetimes") == times
        for name, series in group.items()
        if type(series) is dict and type(values := series.get("values")) is list and len(values) == len(times)
    }
