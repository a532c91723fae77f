"""What an event says about a corridor."""

from typing import Annotated, Literal, NotRequired, TypedDict, get_args

from stream_miner.model.properties import CUT_TO_FIT, Count, Time, doc

Direction = Literal["forward", "backward"]
State = Literal["learning", "normal", "slow", "busy", "quiet"]
DayKind = Literal["weekday", "saturday", "sunday"]

STATES: tuple[State, ...] = get_args(State)
DAY_KINDS: tuple[DayKind, ...] = get_args(DayKind)


class ProfileHour(TypedDict):
    day: DayKind
    hour: Annotated[int, doc("From 0 to 23, in local time.")]
    trips: Annotated[Count, doc("Those that finished in this hour, on all the log's days of this kind.")]
    duration_s: Annotated[float, doc("Their median travel time.")]


class SlowPeriod(TypedDict):
    start: Annotated[Time, doc("When its first late trip set out.")]
    end: Annotated[Time, doc("When its last late trip finished.")]
    trips: Count
    duration_s: Annotated[float, doc("Their median travel time.")]
    usual_duration_s: float


class CorridorProperties(TypedDict):
    line: Annotated[str, doc("The line's id in its layer.")]
    name: Annotated[str | None, doc("The line's `name`, `title` or `label`.")]
    direction: Annotated[Direction, doc("`forward` is as the line is drawn. The geometry runs the way of the trips.")]
    state: Annotated[State, doc("How the latest trips compare with what is usual.")]
    support: Annotated[Count, doc("The trips that finished the whole line in the window.")]
    usual_trips: Annotated[float | None, doc("The usual `support` at this time. Alone it sends no event.")]
    duration_s: Annotated[float, doc("The median travel time of the latest five trips, or of all in a whole log.")]
    usual_duration_s: Annotated[float | None, doc("The usual travel time for this time of day and kind of day.")]
    speed_kmh: Annotated[float, doc("The length over `duration_s`.")]
    length_m: Annotated[float, doc("The line's length.")]
    last_seen: Annotated[Time, doc("When the latest trip finished.")]
    overdue: Annotated[NotRequired[Count], doc("The trips that are still on the line and are late already.")]
    slow_s: Annotated[NotRequired[Count], doc("In a whole log: the length of all its slow periods.")]
    slowest_hour: Annotated[
        NotRequired[str | None], doc('In a whole log: the slowest hour with five trips, such as "weekday 08:00".')
    ]
    slow_periods: Annotated[NotRequired[list[SlowPeriod]], CUT_TO_FIT, doc("In a whole log: when it was slow.")]
    profile: Annotated[
        NotRequired[list[ProfileHour]], CUT_TO_FIT, doc("In a whole log: the travel time by kind of day and hour.")
    ]
