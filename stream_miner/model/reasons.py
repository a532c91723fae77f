"""Why a row or message is not mined. Every input row is accepted or counted under exactly one reason."""

from enum import IntEnum


class Reason(IntEnum):
    """Kernels return these numbers, with 0 for an accepted point. Users see the names."""

    malformed = 1
    too_large = 2
    bad_id = 3
    bad_time = 4
    bad_position = 5
    invalid = 6
    empty_trip = 7
    future = 8
    stray_time = 9
    late = 10
    duplicate = 11
    too_fast = 12
    not_a_point = 13
    too_many_objects = 14


EXPLANATIONS = {
    Reason.malformed: "not a readable row, or not one JSON point or array of points on one line",
    Reason.too_large: "past a limit of size",
    Reason.bad_id: "the id is missing or empty",
    Reason.bad_time: "the time is missing, or is not a date and time in a known spelling, nor a Unix time",
    Reason.bad_position: "the position is missing, out of range or (0, 0)",
    Reason.invalid: "the device marked it `valid: false`",
    Reason.empty_trip: "a trip with no points",
    Reason.future: "dated after it was received; check the time's format, `timezone` and the device's clock",
    Reason.stray_time: "over 30 days from the other points, and alone, reset to 1970 or 1980, or 1024 weeks behind",
    Reason.late: "older than its object's last point or than the window; see `window.lateness`",
    Reason.duplicate: "its object already has a point at this time",
    Reason.too_fast: "a jump faster than `trips.max_speed` that did not persist",
    Reason.not_a_point: "a valid message of its format that reports no position",
    Reason.too_many_objects: "a new object while `trips.max_objects` others are being tracked",
}
