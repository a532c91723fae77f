"""What an event says about a group."""

from typing import Annotated, Any, NotRequired, TypedDict

from stream_miner.model.properties import CUT_TO_FIT, Count, Time, doc


class Tile(TypedDict):
    cell: Annotated[str | None, doc("An H3 index, a grid's ROW/COLUMN or a polygon's id; null with `near`.")]
    bin: Annotated[str | None, doc('Its start: a time, or "08:00" or "Mon 08:00" in local time.')]
    features: Annotated[dict[str, Any], doc("Each feature's value, or the two edges of its bin.")]


class GroupProperties(TypedDict):
    members: Annotated[list[str], CUT_TO_FIT, doc("In sorted order.")]
    member_count: Annotated[Count, doc("How many members it has.")]
    support: Annotated[Count, doc("How many tiles they share.")]
    tiles: Annotated[list[Tile], CUT_TO_FIT, doc("In order of bin.")]
    first_seen: Annotated[
        Time, doc("The start of its core's first bin; without absolute bins, the earliest latest visit.")
    ]
    last_seen: Annotated[Time, doc("The start of its core's last bin; without absolute bins, the latest visit.")]
    started: Annotated[NotRequired[Time], doc("The start of a convoy's first bin, which may be before the window.")]
    duration_s: Annotated[NotRequired[Count], doc("From `started` to `last_seen`.")]
