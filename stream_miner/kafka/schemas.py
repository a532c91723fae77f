"""Writes `topics/`: an AsyncAPI description of the topics, and a JSON Schema for each message."""

import sys
from pathlib import Path

import orjson

from stream_miner.kafka.client.messages import MARK_KEY, MAX_REJECTED_BYTES
from stream_miner.miners.schema import DIALECT, event_schema, field
from stream_miner.model.events import EVENT_VERSION
from stream_miner.model.patterns import Json
from stream_miner.model.reasons import Reason
from stream_miner.read.verdicts import MAX_TEXT_BYTES

_POINT = {
    "type": "object",
    "required": ["id", "time", "lat", "lon"],
    "properties": {
        "id": field(["string", "integer"], "The object. Compared as text.", minLength=1, maxLength=MAX_TEXT_BYTES),
        "time": field(["string", "number"], "RFC 3339, or Unix time in s, ms, µs or ns."),
        "lat": field(["number", "string"], "Degrees on WGS 84.", minimum=-90, maximum=90),
        "lon": field(["number", "string"], "Degrees on WGS 84.", minimum=-180, maximum=180),
        "trip": field(["string", "integer", "null"], "A new value starts a new trip."),
        "valid": field("boolean", "false rejects the point."),
    },
    "additionalProperties": {"description": "An attribute."},
}

_MARK = {
    "description": f"Written by `replay --to-kafka`, with the key `{MARK_KEY.decode()}`.",
    "type": "object",
    "required": ["mark", "time"],
    "properties": {
        "mark": {"enum": ["start", "slide", "end"]},
        "time": field("integer", "Unix milliseconds. This partition has every point before it."),
    },
}

_ORIGIN = {
    "topic": {"type": "string"},
    "partition": {"type": "integer"},
    "offset": {"type": "integer"},
    "items": field("array", "In an array of points, the places of the first 1,000 rejected ones."),
}

_REJECTION = {
    "reason": {"enum": [reason.name for reason in Reason]},
    "detail": field("string", "The reason in words."),
    "count": field("integer", "How many points of the message have this reason.", minimum=1),
    "origin": field(["object", "null"], "null for a point that cleaning rejected.", properties=_ORIGIN),
    "size": field("integer", "The message's length in bytes."),
    "bytes": field(["string", "null"], f"Its first {MAX_REJECTED_BYTES:,} bytes in Base64; null for a tombstone."),
}

_CHANNELS = {
    "points": ("receive", ["point", "mark"], "Input. Points need no key."),
    "patterns": ("send", ["event"], "Every event, keyed by id. One miner and split keeps to one partition."),
    "patterns-current": ("send", ["event"], "Compacted: each standing pattern's last event, a tombstone when it ends."),
    "rejected": ("send", ["rejection"], "Each unusable message, with its origin and reason."),
}


def documents() -> dict[str, Json]:
    """By file name."""
    schemas: dict[str, Json] = {
        "point": {"oneOf": [_POINT, {"type": "array", "items": _POINT, "minItems": 1}]},
        "mark": _MARK,
        "event": event_schema(),
        "rejection": {"type": "object", "required": list(_REJECTION), "properties": _REJECTION},
    }
    files = {
        f"{name}.schema.json": {"$schema": DIALECT, "title": name.title(), **body} for name, body in schemas.items()
    }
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
