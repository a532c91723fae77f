"""What an event says about an encounter."""

from typing import Annotated, TypedDict

from stream_miner.model.properties import Count, Time, doc


class EncounterProperties(TypedDict):
    members: Annotated[list[str], doc("The two objects, in sorted order.")]
    support: Annotated[Count, doc("Always 2.")]
    started: Annotated[Time, doc("When they came near each other. It may be before the window.")]
    last_seen: Annotated[Time, doc("The latest time at which they are known to have been near each other.")]
    duration_s: Annotated[Count, doc("From `started` to `last_seen`.")]
    closest_m: Annotated[float, doc("The least distance between them. The geometry is where that was.")]
