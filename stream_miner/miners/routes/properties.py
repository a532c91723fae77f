"""What an event says about a route."""

from typing import Annotated, NotRequired, TypedDict

from pydantic import Field

from stream_miner.model.properties import CUT_TO_FIT, Count, doc


# Every route has the properties that are not required, but events that were stored earlier may lack them.
class RouteProperties(TypedDict):
    rank: Annotated[
        NotRequired[int | None],
        doc("From 1 for the busiest road; null for a branch. Alone, only the top 10 send events."),
    ]
    branch_of: Annotated[NotRequired[str | None], doc("The id of the ranked route that is on the same road.")]
    support: Annotated[Count, doc("The trips in the window that follow the whole route.")]
    segment_support: Annotated[list[int], CUT_TO_FIT, doc("The support of each segment alone.")]
    peak_support: Annotated[Count, doc("The best support of a piece of at least `min_length`.")]
    peak_range: Annotated[
        NotRequired[list[int]], Field(min_length=2, max_length=2), doc("The busiest piece's first and last vertex.")
    ]
    objects: Annotated[Count, doc("The distinct objects among the supporters.")]
    length_m: Annotated[float, doc("The route's length.")]
    duration_s: Annotated[float, doc("The supporters' median time from one end to the other.")]
    speed_kmh: Annotated[float | None, doc("The length over that time; null if the time is 0.")]
