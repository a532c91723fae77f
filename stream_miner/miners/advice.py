"""What a family says about a miner that has found nothing. `advice/misses.py` tries it out on the log."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from stream_miner.config import notation

if TYPE_CHECKING:
    from stream_miner.config.resources import Resources
    from stream_miner.model.points import Points


class Limit(NamedTuple):
    """A setting that is a count, or a count or share, and that patterns must reach."""

    key: str
    lowest: int
    closest: str
    """Says the most that the log has, with `{:,}` in the number's place."""


class Looser(NamedTuple):
    """Ever looser values of any other setting."""

    key: str
    now: str
    steps: Sequence[tuple[str, dict[str, Any]]]
    """How each value is spelled, and the fields that it sets."""


@dataclass(frozen=True)
class Advice:
    cure: str = "loosen its settings, or enlarge its window"
    """Said when no cause has been measured."""
    limits: Sequence[Limit] = ()
    loosers: Sequence[Looser] = ()
    """Each is tried alone, the limits first, so the likeliest cause should lead."""
    hopeless: Callable[[Points, Resources], str | None] | None = None
    """Asked why, if much looser settings find nothing in these points either."""
    floor: int = 0
    """In a live window, a `min_support` that is a share comes to at least this many trips."""
    lifetime: tuple[str, int] | None = None
    """The key and milliseconds of a setting that can end a pattern before the next slide reports it."""
    probes_live: bool = True
    """Whether a replay's window is tried as a live one. If not, it is tried as a whole log."""
    needs_whole_trips: bool = False
    """If so, an excerpt can show patterns that the log lacks, because it cuts trips short."""


def scaled(key: str, field: str, now_m: float, factors: Sequence[float]) -> Looser:
    """For a setting that is a distance."""
    values_m = [now_m * factor for factor in factors if 1 <= now_m * factor <= 100_000]
    return Looser(key, notation.distance(now_m), [(notation.distance(value), {field: value}) for value in values_m])
