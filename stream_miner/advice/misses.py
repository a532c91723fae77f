"""Why a miner found nothing: which setting stood in the way, and what came closest.

Each setting is loosened alone, in the order in which it is likely to be the cause. If none is enough, they are loosened
together.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from stream_miner.advice import spelling
from stream_miner.advice.excerpts import busiest, longest, thinned
from stream_miner.advice.probing import Budget, Found, OutOfTime, Probe
from stream_miner.advice.sampling import Sampling
from stream_miner.config import Config
from stream_miner.config.miners import GroupSettings, MinerSettings, RouteSettings, SequenceSettings
from stream_miner.config.tessellation import SpaceSpec
from stream_miner.config.units import Threshold
from stream_miner.tracks.points import Points

BUDGET_S = 4.0
"""For each miner."""
_MOST_CAUSES = 2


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
    points: Points, config: Config, name: str, *, sliding: bool, whole: bool = True, seconds: float = BUDGET_S
) -> str | None:
    """For a miner that found nothing in `points`, which are in time order and are the `whole` log or a stretch of it.

    None if no cause was found in the time allowed.
    """
    settings, causes, budget = config.miners[name], [], Budget(seconds)
    size_ms = config.window_ms(settings)
    excerpt = thinned(busiest(points, size_ms)) if sliding else longest(points, size_ms)
    if obstacle := Sampling.of(longest(points, size_ms).points).obstacle(config.trips):
        return obstacle
    probe = Probe(excerpt, config, budget)
    with suppress(OutOfTime):
        if probe.mine(settings):  # else, with only a part of the log, because a share is of fewer trips
            return _between_slides(probe, settings) if sliding and excerpt.one_in == 1 else None
        for cause in _causes(probe, settings, points if sliding else None):
            causes.append(cause)
            if len(causes) == _MOST_CAUSES:
                break
        if not causes:
            causes.append(_together(probe, settings))
    if not causes:
        return None
    scope = "" if whole and len(excerpt.points) == len(points) else f" (mined {excerpt.describe()})"
    return f"no {settings.kind}: {'; also, '.join(causes)}{scope}"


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
        ceiling = given.of(max(probe.trips, probe.objects)) if isinstance(given, Threshold) else given
        if best := probe.highest(settings, count.key, count.lowest, ceiling):
            yield f"`{count.key}` is {given} and {count.closest.format(best[0])}{_as_share(given, best[1])}"
    for key, now, steps in loosers:
        for spelled, fields in steps:
            if found := probe.mine(probe.changed(settings, **fields)):
                yield f"`{key}` is {now} and {spelled} finds {_how_many(found)}"
                break
    if sliding_over is not None:
        yield from _longer_window(probe, settings, sliding_over)


def _longer_window(probe: Probe, settings: MinerSettings, points: Points) -> Iterator[str]:
    size_ms, seen = probe.config.window_ms(settings), len(probe.excerpt.points)
    for times in (2, 6, 24):
        probe.budget.check()
        excerpt = thinned(busiest(points, times * size_ms))
        if len(excerpt.points) > seen and (found := Probe(excerpt, probe.config, probe.budget).mine(settings)):
            now, longer = spelling.duration(size_ms), spelling.duration(times * size_ms)
            yield f"the window is {now} and one of {longer} finds {_how_many(found)}"
            return
        seen = len(excerpt.points)


def _together(probe: Probe, settings: MinerSettings) -> str:
    """Loosen one setting after another until something is found, then take back each that was not needed."""
    counts, loosers = _loosenings(settings)
    changes = {}
    for key, lowest, _ in counts:
        given = getattr(settings, key)
        if not isinstance(given, Threshold):
            changes[f"`{key}` {lowest}"] = {key: min(lowest, given)}
        elif not 0 < given.count <= lowest:
            changes[f"`{key}` {lowest}"] = {key: Threshold(lowest)}
    changes |= {f"`{key}` {steps[-1][0]}": steps[-1][1] for key, _, steps in loosers if steps}

    def finds(names: list[str]) -> bool:
        fields = {field: value for name in names for field, value in changes[name].items()}
        return bool(probe.mine(probe.changed(settings, **fields, max_patterns=1)))

    names = list(changes)
    needed = next((names[:count] for count in range(2, len(names) + 1) if finds(names[:count])), None)
    if needed is None:
        there = (
            f"{probe.objects:,} object{'s' * (probe.objects != 1)} and {probe.trips:,} trip{'s' * (probe.trips != 1)}"
        )
        return f"much looser settings find none either, in {there}"
    for name in needed[:-1]:
        needed = rest if finds(rest := [other for other in needed if other != name]) else needed
    return f"no one setting is enough, but there are some with {' and '.join(needed)}"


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
        _Looser("min_speed", spelling.speed(settings.min_speed_ms), [("0km/h", {"min_speed_ms": 0.0})] * near),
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
