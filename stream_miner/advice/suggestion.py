"""A configuration for a log: first guesses from its sampling, then thresholds that were seen to find patterns.

Each miner has a ladder of settings from strict to loose, and gets the first that finds a useful number of patterns in
the busiest window, and that also finds some when the log is mined whole and when it is replayed. Going down from the
top keeps clear of the settings at which mining is slow.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from stream_miner.advice.excerpts import busiest, longest, thinned
from stream_miner.advice.probe import Budget, OutOfTime, Probe
from stream_miner.advice.sampling import Sampling
from stream_miner.config import notation as spelling
from stream_miner.config.miners import AnyMinerSettings, MinerSettings
from stream_miner.config.top_level import TripSettings, WindowSettings
from stream_miner.config.units import Threshold
from stream_miner.miners.routes.settings import FEWEST_TRIPS
from stream_miner.model.patterns import Json
from stream_miner.model.points import Points
from stream_miner.plan import Plan

BUDGET_S = 10.0
"""For each miner."""
_WINDOWS = [
    ("1h", "1min", 5000),
    ("2h", "1min", 250),
    ("6h", "5min", 150),
    ("1d", "15min", 150),
    ("7d", "1h", 150),
    ("30d", "6h", 150),
    ("365d", "1d", 150),
    ("3650d", "7d", 150),
]
"""Sizes, their slides, and the trips that the busiest should hold. Routes last longer in a longer window, so one
hour is only for a fleet so large that two would be costly."""
_ENOUGH_FIXES = 12
"""A window should hold this many of an object's fixes."""
_FEW, _MANY = 10, 500
_SHARES = ("20%", "10%", "5%", "2.5%", "1%", "0.5%", "0.25%", "0.1%")
_BINS_S = (60, 120, 300, 600, 1800, 3600, 21_600, 86_400)
_MINER: TypeAdapter[MinerSettings] = TypeAdapter(AnyMinerSettings)


@dataclass
class Suggestion:
    tables: Json = field(default_factory=dict)
    """`window`, `trips` and `miners`, as a configuration spells them."""
    notes: dict[str, str] = field(default_factory=dict)
    """Why, by the dotted name of a table or key."""
    found: dict[str, int] = field(default_factory=dict)
    """How many patterns each miner found. One that found none is not in `tables`."""
    scope: str = ""
    """Where they were found."""

    @property
    def has_unsteady_routes(self) -> bool:
        support = self.tables.get("miners", {}).get("routes", {}).get("min_support")
        return isinstance(support, int) and support < FEWEST_TRIPS


def suggest(points: Points, sampling: Sampling, config: Plan, seconds: float = BUDGET_S) -> Suggestion:
    """`points` are in time order. `config` gives the layers, and the trip settings to start from."""
    suggestion = Suggestion()
    trips = _trips(sampling, config.trips, suggestion.notes)
    config = config.model_copy(update={"trips": TripSettings.model_validate(trips)})
    window, probe = _window(points, sampling, config)
    whole = Probe(longest(points, probe.config.window.size_ms), probe.config, probe.budget, sliding=False)
    ladders = {
        "routes": _routes(sampling, probe.trips),
        "convoys": _convoys(sampling),
        "visits": _visits(sampling, probe),
    }
    if config.input.interval_ms:  # a log with no clock cannot say who was there at the same time
        del ladders["convoys"]
    miners = {}
    for name, ladder in ladders.items():
        probe.budget = whole.budget = Budget(seconds)
        table, suggestion.found[name] = _first_useful(ladder, probe, whole)
        if table:
            miners[name] = table
            suggestion.notes[f"miners.{name}"] = f"finds {suggestion.found[name]:,} in the busiest window"
    suggestion.notes["window.size"] = f"the busiest has {spelling.counted(probe.trips * probe.excerpt.one_in, 'trip')}"
    suggestion.tables = {"window": window, "trips": trips, **({"miners": miners} if miners else {})}
    suggestion.scope = probe.excerpt.describe()
    return suggestion


def _trips(sampling: Sampling, given: TripSettings, notes: dict[str, str]) -> Json:
    if gap_ms := sampling.better_gap_ms(given):
        notes["trips.gap"] = f"objects report about every {spelling.rough_duration(sampling.interval_ms)}"
    if speed_mps := sampling.better_max_speed_mps(given):
        notes["trips.max_speed"] = f"many steps are faster than {spelling.speed(given.max_speed_mps)}"
    return {
        "gap": spelling.duration(gap_ms or given.gap_ms),
        "max_speed": spelling.speed(max(speed_mps or given.max_speed_mps, 0.3)),
    }


def _window(points: Points, sampling: Sampling, config: Plan) -> tuple[Json, Probe]:
    """The shortest window with enough trips, or with nearly all that the log has."""
    for size, slide, enough_trips in _WINDOWS:
        table = {"size": size, "slide": slide}
        window = WindowSettings.model_validate(table)
        inside = busiest(points, window.size_ms)
        probe = Probe(thinned(inside), config.model_copy(update={"window": window}), Budget(0), sliding=True)
        enough = probe.trips >= enough_trips or probe.excerpt.one_in > 1 or len(inside) > 0.8 * len(points)
        if enough and window.size_ms >= _ENOUGH_FIXES * sampling.interval_ms:
            break
    return table, probe


def _first_useful(ladders: Iterable[Iterable[Json]], probe: Probe, whole: Probe) -> tuple[Json | None, int]:
    """Failing that, the rung with the most patterns. Once a ladder has found any, the later ones are not tried."""
    best, most = None, 0
    with suppress(OutOfTime):
        for ladder in ladders:
            for table in ladder:
                found = probe.mine(settings := _settings(table, probe))
                count = len(found.patterns)
                if most and count > _MANY:
                    break
                # What holds for one rung holds for the looser ones below it.
                if count > most and (most or (whole.mine(settings) and whole.appears_in_replay(settings))):
                    best, most = table, count
                if most >= _FEW or found.excessive:
                    break
            if most:
                break
    return best, most


def _settings(table: Json, probe: Probe) -> MinerSettings:
    settings = _MINER.validate_python(table)
    return probe.changed(settings, max_patterns=10 * _MANY)


def _tolerance_m(sampling: Sampling) -> float:
    """The line between two fixes cuts a corner by up to half their distance, and typically by a quarter."""
    return min(spelling.rounded_up(max(sampling.step_m / 4, 50)), 20_000)


def _steady_supports(total: int) -> Iterator[str | int]:
    """Shares, for as long as they differ, and then the fewest trips that hold a route still."""
    last = 0
    for share in _SHARES:
        if FEWEST_TRIPS < (count := Threshold.parse(share).of(total)) != last:
            yield share
        last = count
    yield FEWEST_TRIPS


def _routes(sampling: Sampling, trips: int) -> Iterator[Iterator[Json]]:
    """Fewer trips than a steady route needs are the last resort, for a log that has no other routes."""
    for supports in (list(_steady_supports(trips)), range(FEWEST_TRIPS - 1, 1, -1)):
        for times in (1, 2, 4):
            tolerance_m = times * _tolerance_m(sampling)
            sizes = {"tolerance": spelling.distance(tolerance_m), "min_length": spelling.distance(6 * tolerance_m)}
            yield ({"kind": "route", **sizes, "min_support": support} for support in supports)


def _convoys(sampling: Sampling) -> Iterator[Iterator[Json]]:
    bin_s = next((size for size in _BINS_S if size >= sampling.interval_ms / 2000), _BINS_S[-1])
    for times in (1, 2):
        near_m = times * max(200, _tolerance_m(sampling))
        tiles = {"space": f"near:{spelling.distance(near_m)}", "time": spelling.duration(1000 * bin_s)}
        yield ({"kind": "convoy", **tiles, "min_tiles": count} for count in (20, 10, 7, 5, 3))


def _visits(sampling: Sampling, probe: Probe) -> Iterator[Iterator[Json]]:
    """Stays at the user's places, then trips between them; without those, trips between cells."""
    radius = spelling.distance(2 * _tolerance_m(sampling))
    kinds: list[Json] = [
        {"places": list(probe.config.layers), "radius": radius, "visit": visit}
        for visit in ("stay", "trip_ends")
        if probe.config.layers
    ]
    kinds += [{"places": f"h3:{resolution}", "visit": "trip_ends"} for resolution in (8, 7, 6, 4)]
    for kind in kinds:
        yield ({"kind": "sequence", **kind, "min_support": count} for count in (200, 100, 50, 20, 10, 5, 3))
