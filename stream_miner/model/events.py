"""Events: what subscribers are told about patterns."""

from datetime import datetime
from typing import Any, Final

EVENT_VERSION: Final = 1
MAX_LIST, MAX_LIST_BYTES = 5000, 350_000
"""Longer lists are cut, so that an event fits in a Kafka message."""

type Event = dict[str, Any]
"""A GeoJSON Feature. Events share their geometry and lists, so treat them as read-only."""


def apply_event(standing: dict[str, Event], event: Event) -> None:
    """What a subscriber does to keep the standing patterns, by id."""
    if event["properties"]["event"] == "ended":
        standing.pop(event["id"], None)
    elif event["properties"]["event"] != "slide":
        standing[event["id"]] = event


def parse_time_ms(time: str) -> int:
    """Of a time in an event.

    >>> parse_time_ms("2013-07-01T08:00:15.250Z")
    1372665615250
    """
    return round(1000 * datetime.fromisoformat(time).timestamp())
