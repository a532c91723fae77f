"""Slides and windows in event time."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from stream_miner.arrays import Ints

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Window(NamedTuple):
    """Holds the points with `start_ms` ≤ time < `end_ms`."""

    start_ms: int
    end_ms: int


def slide_end_ms[Times: (int, Ints)](time_ms: Times, slide_ms: int) -> Times:
    """The end of the slide that holds a time.

    >>> slide_end_ms(59_999, 60_000), slide_end_ms(60_000, 60_000)
    (60000, 120000)
    """
    return (time_ms // slide_ms + 1) * slide_ms


@lru_cache(maxsize=1 << 12)
def format_time(time_ms: int) -> str:
    """RFC 3339 in UTC, with milliseconds only where there are some.

    >>> format_time(1372665615000), format_time(1372665615250)
    ('2013-07-01T08:00:15Z', '2013-07-01T08:00:15.250Z')
    """
    moment = _EPOCH + timedelta(milliseconds=time_ms)
    return moment.isoformat(timespec="milliseconds" if time_ms % 1000 else "seconds")[:-6] + "Z"
