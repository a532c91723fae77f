"""What every miner is told, and what it answers."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from stream_miner.kernels import Ints, Records
from stream_miner.tracks.points import Fixes
from stream_miner.tracks.window import Window

type Json = dict[str, Any]


def pattern_key(identity: bytes) -> str:
    """The hash in a pattern's id. `identity` is its coordinates."""
    return hashlib.blake2b(identity, digest_size=8).hexdigest()


def number_key(number: int) -> str:
    """The same for a hash that a kernel made. The keys sort as the numbers do when read as unsigned."""
    return f"{number % 2**64:016x}"


def best_order(ranks: Records, keys: Ints) -> Ints:
    """The order in which `max_patterns` keeps patterns: by falling rank, then by `number_key`."""
    return np.lexsort((keys.view(np.uint64), -ranks))


@dataclass(frozen=True, slots=True)
class Pattern:
    """A pattern as it stands. Nothing may change `geometry` or `properties` afterwards."""

    rank: int
    """Past `max_patterns`, the highest ranks are kept."""
    geometry: Json | None
    properties: Json
    entered: bool
    """Whether points that entered in this slide changed it, and not only points that left."""


@dataclass(frozen=True, slots=True)
class Ending:
    reason: str
    replaced_by: str | None = None


@dataclass
class Changes:
    """By pattern key. A miner may list a pattern that turns out not to have changed."""

    patterns: dict[str, Pattern] = field(default_factory=dict)
    ended: dict[str, Ending] = field(default_factory=dict)
    total: int | None = None
    """What `share` is a share of, for the kinds that have one."""
    summary: Json = field(default_factory=dict)
    """Further properties of the `slide` event, such as `truncated` from a miner that prunes."""


class Miner(Protocol):
    """One miner of one split.

    To rebuild one: make it with the `carry` that it had at or before the window's start, `slide` through
    everything since without calling `mine`, and `recall` its latest `memory`.
    """

    def slide(self, entered: Fixes, window: Window) -> None:
        """Take in a slide's fixes, and let go of those before the window."""

    def mine(self) -> Changes:
        """What has changed since the last call."""

    def carry(self) -> Mapping[str, Records]:
        """The state of each object that its later fixes depend on."""

    def memory(self) -> Any:
        """As JSON values: what the next result depends on besides the window."""

    def recall(self, memory: Any) -> None:
        """Take up a `memory`. The next `mine` lists every pattern."""
