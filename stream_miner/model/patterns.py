"""Patterns as a miner reports them, before they become events."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

type Json = dict[str, Any]


def pattern_key(identity: bytes) -> str:
    """The hash in a pattern's id. `identity` is its coordinates."""
    return hashlib.blake2b(identity, digest_size=8).hexdigest()


def number_key(number: int) -> str:
    """The same for a hash that a kernel made. The keys sort as the numbers do when read as unsigned."""
    return f"{number % 2**64:016x}"


@dataclass(frozen=True, slots=True)
class Pattern:
    """A pattern as it stands. Nothing may change `geometry` or `properties` afterwards."""

    rank: int
    """Past `max_patterns`, the highest ranks are kept."""
    geometry: Json | None
    properties: Mapping[str, Any]
    """Of its family's type."""
    entered: bool
    """Whether points that entered in this slide changed it, and not only points that left."""


@dataclass(frozen=True, slots=True)
class Ending:
    reason: str
    replaced_by: str | None = None


class Supporter(NamedTuple):
    """One of the trips, objects or days that make up a pattern."""

    member: str
    """Its name: an object's id, `OBJECT@START` for a trip, or `OBJECT@DATE` for a day."""
    object: str
    start_ms: int | None = None
    end_ms: int | None = None
    """When it took part, if that is known. The start also tells which of the object's trips it was on."""


@dataclass
class Changes:
    """By pattern key. A miner may list a pattern that turns out not to have changed.

    A key that is both `ended` and among the `patterns` ends, and appears again as a new episode.
    """

    patterns: dict[str, Pattern] = field(default_factory=dict)
    ended: dict[str, Ending] = field(default_factory=dict)
    total: int | None = None
    """What `share` is a share of, for the kinds that have one."""
    summary: Json = field(default_factory=dict)
    """Further properties of the `slide` event, such as `truncated` from a miner that prunes."""
