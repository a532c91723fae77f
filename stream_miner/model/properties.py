"""The properties that the events of every kind of miner share. Each family adds those of its own patterns.

Events are plain dicts at run time. These types check the code that makes them, and give the published schema.
"""

from datetime import datetime
from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import AfterValidator, Field

from stream_miner.model.events import MAX_LIST


def doc(description: str) -> object:
    """Describes a property in the published schema."""
    return Field(description=description)


def _with_offset(time: str) -> str:
    if datetime.fromisoformat(time).tzinfo is None:
        raise ValueError("a time needs its offset from UTC")
    return time


Count = Annotated[int, Field(ge=0)]
Time = Annotated[str, AfterValidator(_with_offset), Field(json_schema_extra={"format": "date-time"})]
CUT_TO_FIT = Field(max_length=MAX_LIST)
"""Marks a list that may be long."""

Change = Literal["appeared", "changed", "ended"]
Why = Literal[
    "expiry",
    "redrawn",
    "below_threshold",
    "inactive",
    "replaced",
    "parted",
    "stopped",
    "silent",
    "trip_ended",
    "truncated",
    "overloaded",
    "miner_removed",
]


class EventProperties(TypedDict):
    event: Literal[Change, "slide"]
    miner: Annotated[str, doc("The miner's name in the configuration.")]
    kind: str
    split: Annotated[str | None, doc("The value of `split_by`.")]
    seq: Annotated[int, Field(ge=1), doc("Counts the events of one miner and split, from 1.")]
    version: Annotated[Literal[1], doc("The version of this format.")]
    window_start: Annotated[Time, doc("The window holds points from here,")]
    window_end: Annotated[Time, doc("up to but not including here.")]


class PatternProperties(TypedDict):
    """What the ledger adds to a miner's own account of a pattern."""

    since: Annotated[Time, doc("The `window_end` at which it last appeared. With `id`, it names one episode.")]
    reason: Annotated[
        NotRequired[Why],
        doc("Why it ended. On a change, `expiry` if only old points left, or `redrawn` for a new geometry."),
    ]
    replaced_by: Annotated[NotRequired[str], doc("The id of the pattern that took its place.")]
    cut: Annotated[
        NotRequired[Literal[True]], doc("A list or the geometry was cut to fit a message. Counts are exact.")
    ]


class ShareProperties(TypedDict):
    share: Annotated[float, doc("Support over the total that `min_support` is a share of. Alone it sends no event.")]


class SlideProperties(TypedDict):
    patterns: Annotated[Count, doc("The patterns that now stand.")]
    events: Annotated[Count, doc("The events of this slide before this one.")]
    points: Annotated[Count, doc("The accepted points in this miner's window.")]
    truncated: Annotated[bool, doc("Whether `max_patterns` left some out.")]
    overloaded: Annotated[bool, doc("Whether the miner gave up on this window.")]
    advice: Annotated[NotRequired[str], doc("What to change, when the miner is overloaded or has nothing to mine.")]
    missing_features: Annotated[
        NotRequired[Count], doc("The points of this slide that lack one of the miner's `features`.")
    ]
    silent_s: Annotated[
        NotRequired[Count],
        doc("How long the whole live feed has been silent. While the clock waits, `window_end` repeats."),
    ]
    rejected: Annotated[
        NotRequired[dict[str, int]],
        doc("The live points and messages rejected since the last `slide` event, by reason, if over 1% of them."),
    ]
    lost: Annotated[
        NotRequired[Count],
        doc("The messages that retention deleted before they were read, since the last `slide` event."),
    ]
