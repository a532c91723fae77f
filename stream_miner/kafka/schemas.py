"""Writes `topics/`: an AsyncAPI description of the topics, and a JSON Schema for each message."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import orjson
from pydantic import Field, with_config

from stream_miner.kafka.client.messages import MARK_KEY, MAX_REJECTED_BYTES
from stream_miner.miners.schema import event_type, json_schema
from stream_miner.model.events import EVENT_VERSION
from stream_miner.model.patterns import Json
from stream_miner.model.properties import doc
from stream_miner.model.reasons import Reason
from stream_miner.read.verdicts import MAX_TEXT_BYTES


@with_config(json_schema_extra={"additionalProperties": {"description": "An attribute."}})
class Point(TypedDict):
    id: Annotated[
        Annotated[str, Field(min_length=1, max_length=MAX_TEXT_BYTES)] | int, doc("The object. Compared as text.")
    ]
    time: Annotated[str | float, doc("RFC 3339, or Unix time in s, ms, µs or ns.")]
    lat: Annotated[Annotated[float, Field(ge=-90, le=90)] | str, doc("Degrees on WGS 84.")]
    lon: Annotated[Annotated[float, Field(ge=-180, le=180)] | str, doc("Degrees on WGS 84.")]
    trip: Annotated[NotRequired[str | int | None], doc("A new value starts a new trip.")]
    valid: Annotated[NotRequired[bool], doc("false rejects the point.")]


@with_config(json_schema_extra={"description": f"Written by `replay --to-kafka`, with the key `{MARK_KEY.decode()}`."})
class Mark(TypedDict):
    mark: Literal["start", "slide", "end"]
    time: Annotated[int, doc("Unix milliseconds. This partition has every point before it.")]


class Origin(TypedDict, total=False):
    topic: str
    partition: int
    offset: int
    items: Annotated[list[Any], doc("In an array of points, the places of the first 1,000 rejected ones.")]


class Rejection(TypedDict):
    reason: Annotated[str, Field(json_schema_extra={"enum": [reason.name for reason in Reason]})]
    detail: Annotated[str, doc("The reason in words.")]
    count: Annotated[int, Field(ge=1), doc("How many points of the message have this reason.")]
    origin: Annotated[Origin | None, doc("null for a point that cleaning rejected.")]
    size: Annotated[int, doc("The message's length in bytes.")]
    bytes: Annotated[str | None, doc(f"Its first {MAX_REJECTED_BYTES:,} bytes in Base64; null for a tombstone.")]


_CHANNELS = {
    "points": ("receive", ["point", "mark"], "Input. Points need no key."),
    "patterns": ("send", ["event"], "Every event, keyed by id. One miner and split keeps to one partition."),
    "patterns-current": ("send", ["event"], "Compacted: each standing pattern's last event, a tombstone when it ends."),
    "rejected": ("send", ["rejection"], "Each unusable message, with its origin and reason."),
}


def documents() -> dict[str, Json]:
    """By file name."""
    types = {
        "point": Point | Annotated[list[Point], Field(min_length=1)],
        "mark": Mark,
        "event": event_type(),
        "rejection": Rejection,
    }
    files = {f"{name}.schema.json": json_schema(own, name.title()) for name, own in types.items()}
    return {**files, "asyncapi.json": _asyncapi()}


def _asyncapi() -> Json:
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "stream-miner",
            "version": str(EVENT_VERSION),
            "description": "Read these topics with `isolation.level=read_committed`.",
        },
        "defaultContentType": "application/json",
        "servers": {"local": {"host": "127.0.0.1:9092", "protocol": "kafka"}},
        "channels": {
            topic: {
                "address": f"{{name}}.{topic}",
                "description": description,
                "parameters": {"name": {"description": "`name` in the configuration.", "default": "stream-miner"}},
                "messages": {name: {"payload": {"$ref": f"./{name}.schema.json"}} for name in messages},
            }
            for topic, (_, messages, description) in _CHANNELS.items()
        },
        "operations": {
            f"{action}-{topic}": {"action": action, "channel": {"$ref": f"#/channels/{topic}"}}
            for topic, (action, _, _) in _CHANNELS.items()
        },
    }


if __name__ == "__main__":
    for file_name, document in documents().items():
        options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        Path(sys.argv[1], file_name).write_bytes(orjson.dumps(document, option=options))
