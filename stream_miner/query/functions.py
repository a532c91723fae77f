"""The functions of a constraint: the built-in ones, and the user's own."""

from collections.abc import Callable
from datetime import date, time
from functools import partial
from typing import Any

import numpy as np
import shapely
from lark import Token
from pyproj import Geod

from stream_miner.config.layers import as_text
from stream_miner.config.resources import Resources
from stream_miner.config.units import parse_distance_m
from stream_miner.errors import InputError
from stream_miner.query.syntax import Mistake, Node, known, text_of
from stream_miner.query.tables import Tables, is_geometry
from stream_miner.query.values import TIME_ATTRIBUTES, compare, literal, time_literal

_SIGNATURES = {
    "rollup": "attribute, 'level', 'dimension'",
    "compares": "attribute, value",
    "containedBy": "geom, table.column",
    "intersects": "geom, table.column",
    "short_distance": "geom, table.column",
    "within_distance": "geom, table.column, '500m'",
}
_RANGES = ("Early Morning", "Morning", "Afternoon", "Evening")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_OF_A_TIME: dict[str, Callable[[time], Any]] = {
    "range": lambda moment: _RANGES[moment.hour // 6],
    "hour": lambda moment: moment.hour,
}
_OF_A_DATE: dict[str, Callable[[date], Any]] = {
    "weekday": lambda day: _DAYS[day.weekday()],
    "dayType": lambda day: "Weekend" if day.weekday() >= 5 else "Weekday",
    "month": lambda day: day.month,
    "quarter": lambda day: (day.month + 2) // 3,
    "year": lambda day: day.year,
}
_ANSWERS = {
    "range": _RANGES,
    "weekday": _DAYS,
    "dayType": ("Weekday", "Weekend"),
    **{
        level: tuple(map(str, span))
        for level, span in (("hour", range(24)), ("month", range(1, 13)), ("quarter", range(1, 5)))
    },
}
_GEOD = Geod(ellps="WGS84")
_registered: dict[str, Callable[..., Any]] = {}


def register(name: str, function: Callable[..., Any]) -> None:
    if name in _SIGNATURES or not name.isidentifier():
        raise InputError(f"{name!r} cannot be the name of your own function")
    _registered[name] = function


def bind(call: Node, tables: Tables, resources: Resources, short_distance_m: float) -> Callable[[Any], Any]:
    """The call as a function of its attribute's value alone."""
    token, attribute, *arguments = call.children
    name = known(token, {*_SIGNATURES, *_registered}, "function")
    if name in _registered:
        values = [literal(item) if isinstance(item, Token) else tables.column(item).tolist() for item in arguments]
        return partial(_call_own, name, _registered[name], values)
    wanted = _SIGNATURES[name].split(", ")
    are_literals = [isinstance(item, Token) for item in arguments]
    if are_literals != ["." not in part for part in wanted[1:]] or (attribute == "geom") != (wanted[0] == "geom"):
        raise Mistake(token, f"write it as {name}({_SIGNATURES[name]})")
    if name == "rollup":
        return _rollup(attribute, arguments[0], arguments[1], resources)
    if name == "compares":
        timed = attribute in TIME_ATTRIBUTES
        return partial(
            _compares, time_literal(attribute, arguments[0], resources.zone) if timed else literal(arguments[0])
        )
    if not is_geometry(shapes := tables.column(arguments[0])):
        raise Mistake(arguments[0], f"{name} needs a column of geometries, such as the_geom")
    tree = shapely.STRtree(shapes)
    if name in ("containedBy", "intersects"):
        return lambda shape: len(tree.query(shape, "covered_by" if name == "containedBy" else name)) > 0
    try:
        distance_m = parse_distance_m(text_of(arguments[1])) if name == "within_distance" else short_distance_m
    except ValueError as error:
        raise Mistake(arguments[1], str(error)) from None
    return partial(_is_within, tree, distance_m)


def answers(call: Node) -> tuple[str, ...] | None:
    """All that a valid call can give, where that is a short list."""
    name, attribute, *arguments = call.children
    if name == "rollup":
        return _ANSWERS.get(text_of(arguments[0])) if attribute in TIME_ATTRIBUTES else None
    if name == "compares":
        return "less", "equal", "greater than"
    return ("true", "false") if name in _SIGNATURES else None


def _call_own(name: str, function: Callable[..., Any], arguments: list[Any], value: Any) -> Any:
    try:
        return function(value, *arguments)
    except Exception as error:
        raise InputError(f"your function {name} failed on {str(value)[:80]!r}: {error!r}") from error


def _compares(other: Any, value: Any) -> str | None:
    answers = {"<": "less", ">": "greater than", "<=": "equal"}
    return next((answer for symbol, answer in answers.items() if compare(value, symbol, other)), None)


def _rollup(attribute: Token, level: Token, dimension: Token, resources: Resources) -> Callable[[Any], Any]:
    if attribute in TIME_ATTRIBUTES and attribute != "duration":
        known(dimension, ["Time"], "dimension of time")
        levels: Any = {"": _OF_A_TIME | _OF_A_DATE, "_time": _OF_A_TIME, "_date": _OF_A_DATE}[attribute[2:]]
        return levels[known(level, levels, f"level of {attribute}")]  # type: ignore[no-any-return]
    cubes = {name: cube for cube in resources.cubes.values() for name in cube.settings.dimensions}
    cube = cubes[known(dimension, cubes, "dimension")]
    columns = cube.settings.dimensions[text_of(dimension)]
    depth = list(columns).index(known(level, columns, "level"))
    ancestors = cube.facts[columns[text_of(level)]]
    below = list(columns.values())[depth:]
    above = {
        member: ancestor for column in below for member, ancestor in zip(cube.facts[column], ancestors, strict=True)
    }
    return lambda value: above.get(as_text(value))


def _is_within(tree: Any, distance_m: float, shape: Any) -> bool:
    """Measured on a map that is true in distance from the shape's middle."""
    west, south, east, north = shape.bounds
    tall = distance_m / 110_000
    wide = tall / np.cos(np.radians(min(max(abs(south), abs(north)) + tall, 89.99)))
    boxes = [shapely.box(west - wide + turn, south - tall, east + wide + turn, north + tall) for turn in (-360, 0, 360)]
    box, other = tree.query(boxes, "intersects")
    if not len(other):
        return False

    def flatten(corners: Any) -> Any:
        centre = np.full_like(corners, ((west + east) / 2, (south + north) / 2))
        bearing, _, length_m = _GEOD.inv(*centre.T.tolist(), *corners.T.tolist())
        return np.column_stack((np.sin(np.radians(bearing)), np.cos(np.radians(bearing)))) * np.array(length_m)[:, None]

    parts = [shape, *shapely.intersection(tree.geometries[other], np.array(boxes)[box])]
    flat = shapely.transform(shapely.segmentize(parts, max(tall / 10, 0.01)), flatten)
    return bool((shapely.distance(flat[0], flat[1:]) <= distance_m).any())
