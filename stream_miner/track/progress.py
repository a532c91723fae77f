"""One source's clock, moved on by its points one at a time. The rules' numbers are those of `clock`."""

from typing import NamedTuple

from stream_miner.arrays import Flags, Ints
from stream_miner.jit.decorators import leaf
from stream_miner.model.points import NEVER_MS

_ALONE_AFTER = 100
"""After this many fixes in a row from one object, its source is taken to have no other."""


class ClockRules(NamedTuple):
    slide_ms: int
    lateness_ms: int
    window_ms: int
    outage_ms: int
    idle_timeout_ms: int


class Progress(NamedTuple):
    """One source's clock, with the fixes ahead of it that wait for agreement."""

    clock_ms: int = NEVER_MS
    ahead: int = 0
    ahead_ms: int = 0
    ahead_before_ms: int = 0
    owner: int = 0
    owner_run: int = _ALONE_AFTER


@leaf
def follow(
    progress: Progress,
    bounds_ms: tuple[int, int, int],
    fixes: tuple[Ints, Ints, Flags],
    due_ms: Ints,
    rules: ClockRules,
) -> tuple[Progress, int, int]:
    """Rules 1 to 3 for one source. `bounds_ms` is the watermark, the other sources' earliest clock, and the
    time past which rule 4 stops trusting that clock. `fixes` are their times, their objects, and whether each
    is dated well after it was received.

    Delays `due_ms` for the points whose slide has closed. Returns the new progress, the new watermark,
    and the first value that the watermark rose to.
    """
    clock_ms, ahead, ahead_ms, ahead_before_ms, owner, owner_run = progress
    watermark_ms, others_ms, trusted_ms = bounds_ms
    times_ms, objects, postdated = fixes
    first_ms = NEVER_MS
    for at in range(len(times_ms)):
        time_ms = times_ms[at]
        open_ms = ((watermark_ms - rules.lateness_ms) // rules.slide_ms + 1) * rules.slide_ms
        due_ms[at] = max(due_ms[at], open_ms)
        owner_run = min(owner_run + 1, _ALONE_AFTER) if owner in (0, objects[at]) else 1
        owner = objects[at]
        if time_ms <= max(clock_ms, watermark_ms) + rules.window_ms and not postdated[at]:
            clock_ms = max(clock_ms, time_ms)
            ahead = 0
        elif ahead >= 2 and (owner_run <= ahead or owner_run == _ALONE_AFTER):
            low_ms, high_ms = min(ahead_ms, ahead_before_ms), max(ahead_ms, ahead_before_ms)
            median_ms = min(max(time_ms, low_ms), high_ms)
            clock_ms = max(clock_ms, median_ms)
            ahead = 0
        else:
            ahead += 1
            ahead_before_ms = ahead_ms
            ahead_ms = time_ms
        if min(clock_ms, others_ms) > watermark_ms and clock_ms <= trusted_ms:
            watermark_ms = min(clock_ms, others_ms)
            first_ms = watermark_ms if first_ms == NEVER_MS else first_ms
    return Progress(clock_ms, ahead, ahead_ms, ahead_before_ms, owner, owner_run), watermark_ms, first_ms
