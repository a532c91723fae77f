"""Why a miner found nothing: which setting stood in the way, and what came closest.

Each setting is loosened alone, in the order in which it is likely to be the cause. If none is enough, they are loosened
together.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from stream_miner.advice.excerpts import busiest, longest, thinned
from stream_miner.advice.probe import Budget, Found, OutOfTime, Probe, has_floor, like
from stream_miner.advice.sampling import Sampling
from stream_miner.config import notation as spelling
from stream_miner.config.miners import MinerSettings
from stream_miner.config.tessellation import SpaceSpec
from stream_miner.config.units import Threshold
from stream_miner.miners.groups.settings import GroupSettings
from stream_miner.miners.routes.settings import FEWEST_TRIPS, RouteSettings
from stream_miner.miners.sequences.settings import SequenceSettings
from stream_miner.model.points import Points
from stream_miner.plan import Plan

BUDGET_S = 3.0
"""For each miner and excerpt."""
_MOST_CAUSES, _FURTHER_CAUSE_S = 2, 0.5


class _Count(NamedTuple):
    """A threshold, and how to say the most that the log has."""

    key: str
    lowest: int
    closest: str


class _Looser(NamedTuple):
    """Ever looser values of a setting: how each is spelled, and the fields that it sets."""

    key: str
    now: str
    steps: Sequence[tuple[str, dict[str, Any]]]


def near_miss(
    points: Points, config: Plan, name: str, *, sliding: bool, whole: bool = True, seconds: float = BUDGET_S
) -> str | None:
    """For a miner that found nothing in `points`, which are in time order and are the `whole` log or a stretch of it.

    None if no cause was found in the time allowed.
    """
    settings = config.miners[name]
    log = longest(points, size_ms := config.window_ms(settings))
    if obstacle := Sampling.of(log.points).obstacle(config.trips):
        return obstacle
    window = thinned(busiest(points, size_ms))
    # If the whole log proves too slow, its busiest window still says something.
    for excerpt in [window] if sliding else [log, window][: 1 + (len(window.points) < len(log.points) / 2)]:
        probe, causes = Probe(excerpt, config, Budget(seconds), sliding=sliding), []
        with suppress(OutOfTime):
            if probe.mine(settings):  # an excerpt has fewer trips for a share to be of, and cuts some short
                exact = sliding and excerpt.one_in == 1 and getattr(settings, "visit", "") != "trip_ends"
                return _between_slides(probe, settings) if exact else None
            for cause in islice(_causes(probe, settings, points if sliding else None), _MOST_CAUSES):
                causes.append(cause)
                probe.budget.shorten(_FURTHER_CAUSE_S)
            causes = causes or [_together(probe, settings)]
        if causes:
            scope = "" if whole and len(excerpt.points) == len(points) else f" (mined {excerpt.describe()})"
            return f"no {settings.kind}: {'; also, '.join(causes)}{scope}"
    return None


def _between_slides(probe: Probe, settings: MinerSettings) -> str:
    slide_ms = probe.config.window.slide_ms
    brief = isinstance(settings, GroupSettings) and settings.kind == "convoy" and settings.active_within_ms < slide_ms
    cure = "raise `active_within` above it" if brief else "shorten it, or enlarge the window"
    return (
        f"there are some {probe.excerpt.describe()}, but none as a slide ends: "
        f"`window.slide` is {spelling.duration(slide_ms)}; {cure}"
    )


def _causes(probe: Probe, settings: MinerSettings, sliding_over: Points | None) -> Iterator[str]:
    counts, loosers = _loosenings(settings)
    for count in counts:
        given = getattr(settings, count.key)
        if best := probe.highest(settings, count.key, count.lowest, _ceiling(probe, settings, count)):
            most, closest = best[0], count.closest.format(best[0])
            if probe.sliding and has_floor(settings) and most < FEWEST_TRIPS:  # so no lower share would help
                floor = f"a share comes to at least {FEWEST_TRIPS} trips in a live window"
                cure = f"the count `{count.key} = {most}` goes lower"
                yield f"`{count.key}` is {given} and {closest}; {floor}, but {cure}"
            else:
                yield f"`{count.key}` is {given} and {closest}{_as_share(given, best[1])}"
    for key, now, steps in loosers:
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
    counts, loosers = _loosenings(settings)
    changes = {
        count.key: (str(count.lowest), {count.key: like(getattr(settings, count.key), count.lowest)})
        for count in counts
        if _ceiling(probe, settings, count) > count.lowest
    }
    changes |= {key: steps[-1] for key, _, steps in loosers if steps}

    def loosened(keys: list[str]) -> MinerSettings:
        fields = {field: value for key in keys for field, value in changes[key][1].items()}
        return probe.changed(settings, **fields, max_patterns=1)

    keys = list(changes)
    needed = next((keys[:count] for count in range(2, len(keys) + 1) if probe.mine(loosened(keys[:count]))), None)
    if needed is None:
        there = f"{spelling.counted(probe.objects, 'object')} and {spelling.counted(probe.trips, 'trip')}"
        return f"much looser settings find none either, in {there}"
    for key in needed[:-1]:
        needed = rest if probe.mine(loosened(rest := [other for other in needed if other != key])) else needed
    with suppress(OutOfTime):
        for count in (count for count in reversed(counts) if count.key in needed):
            if best := probe.highest(loosened(needed), count.key, count.lowest, _ceiling(probe, settings, count)):
                changes[count.key] = str(best[0]), {count.key: like(getattr(settings, count.key), best[0])}
    values = " and ".join(f"`{key}` {changes[key][0]}" for key in needed)
    return f"no one setting is enough, but there are some with {values}"


def _ceiling(probe: Probe, settings: MinerSettings, count: _Count) -> int:
    """At least the count that a threshold comes to."""
    given: Threshold | int = getattr(settings, count.key)
    if not isinstance(given, Threshold):
        return given
    floor = FEWEST_TRIPS if probe.sliding and has_floor(settings) else 0
    return max(given.of(max(probe.trips, probe.objects)), floor)


def _as_share(given: object, found: Found) -> str:
    share = found.patterns[0].get("share") if found.patterns else None
    return f" ({100 * share:.2g}%)" if isinstance(given, Threshold) and given.share and share else ""


def _how_many(found: Found) -> str:
    return "very many" if found.excessive else f"{len(found.patterns):,}"


def _loosenings(settings: MinerSettings) -> tuple[list[_Count], list[_Looser]]:
    if isinstance(settings, RouteSettings):
        return _of_routes(settings)
    if isinstance(settings, GroupSettings):
        return _of_groups(settings)
    assert isinstance(settings, SequenceSettings)
    return _of_sequences(settings)


def _scaled(key: str, field: str, now_m: float, factors: Sequence[float]) -> _Looser:
    values_m = [now_m * factor for factor in factors if 1 <= now_m * factor <= 100_000]
    return _Looser(key, spelling.distance(now_m), [(spelling.distance(value), {field: value}) for value in values_m])


def _of_routes(settings: RouteSettings) -> tuple[list[_Count], list[_Looser]]:
    closest = f"the busiest {spelling.distance(settings.min_length_m)} stretch has {{:,}} trips"
    loosers = [
        _Looser("match", '"points"', [('"path"', {"match": "path"})] * (settings.match == "points")),
        _scaled("tolerance", "tolerance_m", settings.tolerance_m, (2, 4, 10)),
        _scaled("min_length", "min_length_m", settings.min_length_m, (0.5, 0.2, 0.05)),
    ]
    return [_Count("min_support", 2, closest)], loosers


def _of_groups(settings: GroupSettings) -> tuple[list[_Count], list[_Looser]]:
    space, near = settings.space, settings.space.kind == "near"
    counts = [
        _Count("min_members", 2, "the largest group has {:,} members"),
        _Count("min_tiles", 1, f"the best group has {{:,}} {'bins' if near else 'tiles'}"),
        *[_Count("min_places", 1, "the best group is in {:,}")] * (not near),
        *[_Count("min_bins", 1, "the best group is in {:,}")] * (settings.time is not None),
    ]
    if space.kind == "h3":
        larger = [SpaceSpec("h3", space.size - less) for less in (1, 2) if space.size >= less]
    else:
        larger = [SpaceSpec(space.kind, space.size * times) for times in (2, 5) if 0 < space.size * times <= 1e6]
    loosers = [
        _Looser("space", _space(space), [(_space(other), {"space": other}) for other in larger]),
        _Looser("features", "set", [("an empty list", {"features": []})] * bool(settings.features)),
        _Looser("min_speed", spelling.speed(settings.min_speed_mps), [("0km/h", {"min_speed_mps": 0.0})] * near),
    ]
    return counts, loosers


def _space(space: SpaceSpec) -> str:
    return f'"{space.kind}:{space.layer or (int(space.size) if space.kind == "h3" else spelling.distance(space.size))}"'


def _of_sequences(settings: SequenceSettings) -> tuple[list[_Count], list[_Looser]]:
    stays_ms = [settings.min_stay_ms // part for part in (2, 5) if settings.visit == "stay" and settings.min_stay_ms]
    loosers = [
        _Looser(
            "min_stay",
            spelling.duration(settings.min_stay_ms),
            [(spelling.duration(stay_ms), {"min_stay_ms": stay_ms}) for stay_ms in stays_ms],
        ),
        _scaled("radius", "radius_m", settings.radius_m, () if settings.cells else (2, 5)),
        _Looser("query", "set", [("no query", {"query": None})] * bool(settings.query)),
        _Looser("max_leg", "set", [("no limit", {"max_leg_ms": None})] * (settings.max_leg_ms is not None)),
        _Looser("max_gap", str(settings.max_gap), [('"any"', {"max_gap": "any"})] * (settings.max_gap != "any")),
        _Looser(
            "visit",
            f'"{settings.visit}"',
            [(f'"{visit}"', {"visit": visit, "member": "trip"}) for visit in _LOOSER_VISITS[settings.visit]],
        ),
    ]
    return [_Count("min_support", 2, f"the commonest sequence has {{:,}} {settings.member}s")], loosers


_LOOSER_VISITS = {"stay": ("trip_ends", "pass"), "trip_ends": ("pass",), "pass": ()}
