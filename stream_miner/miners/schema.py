"""The type of a whole event, put together from the registered families, and what follows from that type."""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_type_hints

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from stream_miner.miners.family import Family
from stream_miner.miners.registry import families, family_of
from stream_miner.model.patterns import Json
from stream_miner.model.properties import (
    Change,
    EventProperties,
    PatternProperties,
    ShareProperties,
    SlideProperties,
    doc,
)


class Geometry(TypedDict):
    type: Any
    coordinates: Any


class GeometryCollection(TypedDict):
    type: Literal["GeometryCollection"]
    geometries: list[Geometry]


class Columns(NamedTuple):
    """What a table of patterns needs to know besides their values."""

    leading: list[str]
    times: set[str]
    nested: set[str]
    """The lists of objects."""
    nullable: dict[str, str]
    """The JSON Schema type of each of the families' own properties that may be null."""


class _Draft7(GenerateJsonSchema):
    """Keys stay in the order of the types, and a property gets no title that only repeats its name."""

    schema_dialect = "http://json-schema.org/draft-07/schema#"

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: Json, parent_key: str | None = None) -> Json:
        return value


def json_schema(message_type: Any, title: str) -> Json:
    schema = TypeAdapter(message_type).json_schema(schema_generator=_Draft7, ref_template="#/definitions/{model}")
    definitions = {"definitions": schema.pop("$defs")} if "$defs" in schema else {}
    return {"$schema": _Draft7.schema_dialect, **schema, "title": title, **definitions}


def event_schema() -> Json:
    return json_schema(event_type(), "Event")


def event_type() -> Any:
    kinds = tuple(kind for family in families() for kind in family.kinds)
    slide = _joined("Slide", EventProperties, SlideProperties, event=Literal["slide"], kind=Literal[kinds])
    variants = reduce(or_, [*map(_properties_type, families()), slide])

    class Event(TypedDict):
        """A GeoJSON Feature. Later releases may add properties."""

        type: Literal["Feature"]
        id: Annotated[str, doc("MINER/HASH, or MINER/SPLIT/HASH. A slide event has `slide` for its hash.")]
        geometry: Annotated[Geometry | GeometryCollection | None, doc("GeoJSON, in WGS 84.")]
        properties: variants  # type: ignore[valid-type]

    return Event


def columns_of(kinds: Iterable[str]) -> Columns:
    """For a table that holds patterns of these kinds."""
    present = set(map(family_of, kinds))
    columns = Columns([], {"window_start", "window_end", "since"}, set(), {})
    for family in filter(present.__contains__, families()):
        columns.leading.extend(family.columns)
        for name, schema in TypeAdapter(family.properties).json_schema()["properties"].items():
            value, *others = schema.get("anyOf", [schema])
            if value.get("format") == "date-time":
                columns.times.add(name)
            elif "$ref" in value.get("items", ()):
                columns.nested.add(name)
            elif others == [{"type": "null"}] and "type" in value:
                columns.nullable[name] = value["type"]
    return columns


def _properties_type(family: Family[Any]) -> Any:
    parts = [EventProperties, PatternProperties, family.properties, *([ShareProperties] if family.has_share else [])]
    return _joined(type(family).__name__, *parts, event=Change, kind=Literal[family.kinds])


def _joined(name: str, *parts: type, **narrower: object) -> Any:
    """One TypedDict with the keys of all the parts, some of them with a narrower type."""
    keys = {key: hint for part in parts for key, hint in get_type_hints(part, include_extras=True).items()}
    return TypedDict(name, keys | narrower)  # type: ignore[operator]
