"""Why a miner found nothing: which setting stood in the way, and what came closest.

Each setting is loosened alone, in the order in which it is likely to be the cause. If none is enough, they are loosened
together.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from stream_miner.advice.excerpts import busiest, longest, thinned
from stream_miner.advice.probe import Budget, Found, OutOfTime, Probe, advice_for, like
from stream_miner.advice.sampling import Sampling
from stream_miner.config import notation as spelling
from stream_miner.config.miners import MinerSettings
from stream_miner.config.units import Threshold
from stream_miner.miners.advice import Limit
from stream_miner.model.points import Points
from stream_miner.plan import Plan

BUDGET_S = 3.0
"""For each miner and excerpt."""
_MOST_CAUSES, _FURTHER_CAUSE_S = 2, 0.5


def near_miss(
    points: Points, config: Plan, name: str, *, sliding: bool, whole: bool = True, seconds: float = BUDGET_S
) -> str | None:
    """For a miner that found nothing in `points`, which are in time order and are the `whole` log or a stretch of it.

    None if no cause was found in the time allowed.
    """
    settings = config.miners[name]
    advice = advice_for(settings)
    log = longest(points, size_ms := config.window_ms(settings))
    if obstacle := Sampling.of(log.points).obstacle(config.trips):
        return obstacle
    window = thinned(busiest(points, size_ms))
    # If the whole log proves too slow, its busiest window still says something.
    for excerpt in [window] if sliding else [log, window][: 1 + (len(window.points) < len(log.points) / 2)]:
        probe, causes = Probe(excerpt, config, Budget(seconds), sliding=sliding), []
        with suppress(OutOfTime):
            if probe.mine(settings):  # an excerpt has fewer trips for a share to be of, and cuts some short
                exact = sliding and excerpt.one_in == 1 and not advice.needs_whole_trips
                return _between_slides(probe, settings) if exact else None
            for cause in islice(_causes(probe, settings, points if sliding else None), _MOST_CAUSES):
                causes.append(cause)
                probe.budget.shorten(_FURTHER_CAUSE_S)
            if not causes and (advice.limits or advice.loosers):
                causes = [_together(probe, settings)]
        if causes:
            scope = "" if whole and len(excerpt.points) == len(points) else f" (mined {excerpt.describe()})"
            return f"no {settings.kind}: {'; also, '.join(causes)}{scope}"
    return None


def _between_slides(probe: Probe, settings: MinerSettings) -> str:
    slide_ms = probe.config.window.slide_ms
    lifetime = advice_for(settings).lifetime
    cure = "shorten it, or enlarge the window"
    if lifetime and lifetime[1] < slide_ms:
        cure = f"raise `{lifetime[0]}` above it"
    return (
        f"there are some {probe.excerpt.describe()}, but none as a slide ends: "
        f"`window.slide` is {spelling.duration(slide_ms)}; {cure}"
    )


def _causes(probe: Probe, settings: MinerSettings, sliding_over: Points | None) -> Iterator[str]:
    advice = advice_for(settings)
    for limit in advice.limits:
        given = getattr(settings, limit.key)
        if best := probe.highest(settings, limit.key, limit.lowest, _ceiling(probe, settings, limit)):
            most, closest = best[0], limit.closest.format(best[0])
            if probe.sliding and most < advice.floor:  # so no lower share would help
                floor = f"a share comes to at least {advice.floor} trips in a live window"
                cure = f"the count `{limit.key} = {most}` goes lower"
                yield f"`{limit.key}` is {given} and {closest}; {floor}, but {cure}"
            else:
                yield f"`{limit.key}` is {given} and {closest}{_as_share(given, best[1])}"
    for key, now, steps in advice.loosers:
        for spelled, fields in steps:
            if found := probe.mine(probe.changed(settings, **fields)):
                yield f"`{key}` is {now}, and setting it to {spelled} finds {_how_many(found)}"
                break
    if sliding_over is not None:
        yield from _longer_window(probe, settings, sliding_over)


def _longer_window(probe: Probe, settings: MinerSettings, points: Points) -> Iterator[str]:
    size_ms, seen = probe.config.window_ms(settings), len(probe.excerpt.points)
    for times in (2, 6, 24):
        probe.budget.check()
        excerpt = thinned(busiest(points, times * size_ms))
        if len(excerpt.points) > seen and (
            found := Probe(excerpt, probe.config, probe.budget, sliding=True).mine(settings)
        ):
            now, longer = spelling.duration(size_ms), spelling.duration(times * size_ms)
            yield f"the window is {now} and one of {longer} finds {_how_many(found)}"
            return
        seen = len(excerpt.points)


def _together(probe: Probe, settings: MinerSettings) -> str:
    """Loosen one setting after another until something is found, then take back all that was not needed."""
    advice = advice_for(settings)
    changes = {
        limit.key: (str(limit.lowest), {limit.key: like(getattr(settings, limit.key), limit.lowest)})
        for limit in advice.limits
        if _ceiling(probe, settings, limit) > limit.lowest
    }
    changes |= {key: steps[-1] for key, _, steps in advice.loosers if steps}

    def loosened(keys: list[str]) -> MinerSettings:
        fields = {field: value for key in keys for field, value in changes[key][1].items()}
        return probe.changed(settings, **fields, max_patterns=1)

    keys = list(changes)
    needed = next((keys[:count] for count in range(2, len(keys) + 1) if probe.mine(loosened(keys[:count]))), None)
    if needed is None:
        if advice.hopeless and (cause := advice.hopeless(probe.excerpt.points, probe.config.resources)):
            return cause
        there = f"{spelling.counted(probe.objects, 'object')} and {spelling.counted(probe.trips, 'trip')}"
        return f"much looser settings find none either, in {there}"
    for key in needed[:-1]:
        needed = rest if probe.mine(loosened(rest := [other for other in needed if other != key])) else needed
    with suppress(OutOfTime):
        for limit in (limit for limit in reversed(advice.limits) if limit.key in needed):
            if best := probe.highest(loosened(needed), limit.key, limit.lowest, _ceiling(probe, settings, limit)):
                changes[limit.key] = str(best[0]), {limit.key: like(getattr(settings, limit.key), best[0])}
    values = " and ".join(f"`{key}` {changes[key][0]}" for key in needed)
    return f"no one setting is enough, but there are some with {values}"


def _ceiling(probe: Probe, settings: MinerSettings, limit: Limit) -> int:
    """At least the count that a threshold comes to."""
    given: Threshold | int = getattr(settings, limit.key)
    if not isinstance(given, Threshold):
        return given
    floor = advice_for(settings).floor if probe.sliding else 0
    return max(given.of(max(probe.trips, probe.objects)), floor)


def _as_share(given: object, found: Found) -> str:
    share = found.patterns[0].get("share") if found.patterns else None
    return f" ({100 * share:.2g}%)" if isinstance(given, Threshold) and given.share and share else ""


def _how_many(found: Found) -> str:
    return "very many" if found.excessive else f"{len(found.patterns):,}"
