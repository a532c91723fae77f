"""The JSON Schema of an event."""

from stream_miner.model.events import EVENT_VERSION, MAX_LIST
from stream_miner.model.patterns import Json

DIALECT = "http://json-schema.org/draft-07/schema#"


def field(kind: str | list[str], description: str, **more: object) -> Json:
    return {"type": kind, "description": description, **more}


def _count(description: str) -> Json:
    return field("integer", description, minimum=0)


def _time(description: str) -> Json:
    return field("string", description, format="date-time")


def _list(description: str, items: Json) -> Json:
    return field("array", description, items=items, maxItems=MAX_LIST)


_SHARE = field("number", "Support over the total that `min_support` is a share of. Alone it sends no event.")

_TILE = {
    "cell": field(["string", "null"], "An H3 index, a grid's ROW/COLUMN or a polygon's id; null with `near`."),
    "bin": field(["string", "null"], 'Its start: a time, or "08:00" or "Mon 08:00" in local time.'),
    "features": field("object", "Each feature's value, or the two edges of its bin."),
}

_KINDS: dict[tuple[str, ...], Json] = {
    ("route",): {
        "support": _count("The trips in the window that follow the whole route."),
        "share": _SHARE,
        "segment_support": _list("The support of each segment alone.", {"type": "integer"}),
        "peak_support": _count("The best support of a piece of at least `min_length`."),
        "objects": _count("The distinct objects among the supporters."),
        "length_m": field("number", "The route's length."),
        "duration_s": field("number", "The supporters' median time from one end to the other."),
        "speed_kmh": field(["number", "null"], "The length over that time; null if the time is 0."),
    },
    ("colocation", "flow", "swarm", "convoy"): {
        "members": _list("In sorted order.", {"type": "string"}),
        "member_count": _count("How many members it has."),
        "support": _count("How many tiles they share."),
        "tiles": _list("In order of bin.", {"type": "object", "required": list(_TILE), "properties": _TILE}),
        "first_seen": _time("The start of its core's first bin; without absolute bins, the earliest latest visit."),
        "last_seen": _time("The start of its core's last bin; without absolute bins, the latest visit."),
    },
    ("sequence",): {
        "places": _list("The places' ids, or their values of `level`, in order.", {"type": "string"}),
        "support": _count("The members that make this sequence."),
        "share": _SHARE,
        "legs_s": _list(
            "The supporters' median time from each stop's end to the next one's start; for passages, middle to middle.",
            {"type": "number"},
        ),
    },
}

_EVERY_EVENT = {
    "event": {"enum": ["appeared", "changed", "ended", "slide"]},
    "miner": field("string", "The miner's name in the configuration."),
    "kind": {"enum": [kind for kinds in _KINDS for kind in kinds]},
    "split": field(["string", "null"], "The value of `split_by`."),
    "seq": field("integer", "Counts the events of one miner and split, from 1.", minimum=1),
    "version": {"const": EVENT_VERSION, "description": "The version of this format."},
    "window_start": _time("The window holds points from here,"),
    "window_end": _time("up to but not including here."),
}

_SLIDE = {
    "patterns": _count("The patterns that now stand."),
    "events": _count("The events of this slide before this one."),
    "points": _count("The accepted points in this miner's window."),
    "truncated": field("boolean", "Whether `max_patterns` left some out."),
    "overloaded": field("boolean", "Whether the miner gave up on this window."),
}

_SLIDE_OPTIONAL = {
    "advice": field("string", "What to change, when the miner is overloaded or has nothing to mine."),
    "missing_features": _count("The points of this slide that lack one of the miner's `features`."),
    "silent_s": _count("How long the whole live feed has been silent. While the clock waits, `window_end` repeats."),
    "rejected": field(
        "object",
        "The live points and messages rejected since the last `slide` event, by reason, if over 1% of them.",
        additionalProperties={"type": "integer"},
    ),
    "lost": _count("The messages that retention deleted before they were read, since the last `slide` event."),
}

_ROUTE_OPTIONAL = {
    "rank": field(
        ["integer", "null"], "From 1 for the busiest road; null for a branch. Alone, only the top 10 send events."
    ),
    "branch_of": field(["string", "null"], "The id of the ranked route that is on the same road."),
    "peak_range": field(
        "array", "The busiest piece's first and last vertex.", items={"type": "integer"}, minItems=2, maxItems=2
    ),
}
"""Every route has them, but events that were stored earlier may not."""

_SINCE = {"since": _time("The `window_end` at which it last appeared. With `id`, it names one episode.")}

_OPTIONAL = {
    "reason": {
        "enum": [
            "expiry",
            "redrawn",
            "below_threshold",
            "inactive",
            "replaced",
            "truncated",
            "overloaded",
            "miner_removed",
        ],
        "description": "Why it ended. On a change, `expiry` if only old points left, or `redrawn` for a new geometry.",
    },
    "replaced_by": field("string", "The id of the pattern that took its place."),
    "cut": {"const": True, "description": "A list or the geometry was cut to fit a message. Counts are exact."},
}


def _variant(title: str, required: Json, optional: Json) -> Json:
    properties = {**_EVERY_EVENT, **required}
    return {"title": title, "type": "object", "required": list(properties), "properties": {**properties, **optional}}


def event_schema() -> Json:
    changes = {"enum": ["appeared", "changed", "ended"]}
    variants = [
        _variant(
            ", ".join(kinds),
            {"event": changes, "kind": {"enum": list(kinds)}, **_SINCE, **own},
            _OPTIONAL | (_ROUTE_OPTIONAL if "route" in kinds else {}),
        )
        for kinds, own in _KINDS.items()
    ]
    return {
        "$schema": DIALECT,
        "title": "Event",
        "description": "A GeoJSON Feature. Later releases may add properties.",
        "type": "object",
        "required": ["type", "id", "geometry", "properties"],
        "properties": {
            "type": {"const": "Feature"},
            "id": field("string", "MINER/HASH, or MINER/SPLIT/HASH. A slide event has `slide` for its hash."),
            "geometry": field(["object", "null"], "GeoJSON, in WGS 84.", required=["type", "coordinates"]),
            "properties": {
                "oneOf": [*variants, _variant("slide", {"event": {"const": "slide"}, **_SLIDE}, _SLIDE_OPTIONAL)]
            },
        },
    }
