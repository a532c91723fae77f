"""The registration of corridors."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from stream_miner.config import notation
from stream_miner.config.resources import Resources
from stream_miner.miners.advice import Advice, scaled
from stream_miner.miners.corridors.properties import STATES, CorridorProperties
from stream_miner.miners.corridors.settings import CorridorSettings
from stream_miner.miners.family import Family, Setup
from stream_miner.miners.look import Look
from stream_miner.model.events import Event
from stream_miner.model.patterns import Json, Supporter

if TYPE_CHECKING:
    from stream_miner.miners.corridors.miner import CorridorMiner
    from stream_miner.miners.corridors.whole_log import WholeLogMiner
    from stream_miner.miners.interface import Miner
    from stream_miner.model.points import Points

_NEAR_M = 300.0
_WAS_SLOW = "was slow"
"""On the map of a whole log, in place of the state in which a corridor with slow periods happened to end."""
_MOST_URGENT_FIRST = {
    "slow": "#c8321e",
    _WAS_SLOW: "#a8508f",
    "busy": "#e69f00",
    "quiet": "#3d9bd6",
    "normal": "#00876a",
    "learning": "#7d8590",
}


class Corridors(Family[CorridorSettings]):
    settings = CorridorSettings
    properties = CorridorProperties
    columns = ("line", "name", "direction", "state", "usual_trips", "duration_s", "usual_duration_s", "speed_kmh")
    phase = "state"
    peak = "duration_s"
    noun = "corridor"
    look = Look(
        style="road",
        colours=("#00876a", "#3b3f46"),
        status="status",
        statuses=_MOST_URGENT_FIRST,
        weight_name="state and trips",
        support_name="Trips",
        drawn=400,
        titles=("{name} {geometry:bearing}", "{geometry,length_m:course}"),
        hints=(
            "{status}",
            "{row_overdue:count} overdue",
            "{row_duration_s:duration}",
            "usually {row_usual_duration_s:duration}",
            "{worst_period:dated_period}",
            "{other_periods:#other period}",
        ),
        facts={
            "State": "{state}",
            "Line": "{line}, {direction}",
            "Trips": "{support:count}",
            "Usual trips": "{usual_trips:count}",
            "Overdue trips": "{overdue:count}",
            "Travel time": "{duration_s:duration}",
            "Usual time": "{usual_duration_s:duration}",
            "Speed": "{speed_kmh:speed}",
            "Length": "{length_m:distance}",
            "Slowest hour": "{slowest_hour}",
            "Slow": "{slow_periods:slow_periods}",
        },
    )

    def prepare(self, settings: CorridorSettings, resources: Resources) -> None:
        from stream_miner.miners.corridors.network import network_of

        network_of(settings, resources)

    def new_miner(self, settings: CorridorSettings, setup: Setup) -> Miner:
        from stream_miner.miners.corridors.miner import CorridorMiner
        from stream_miner.miners.corridors.whole_log import WholeLogMiner

        return CorridorMiner(settings, setup) if setup.live else WholeLogMiner(settings, setup)

    def has_learned(self, miner: CorridorMiner) -> bool:
        return miner.is_watching

    def is_same(self, before: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
        """`usual_trips` moves with every slide."""
        return before == {**now, "usual_trips": before["usual_trips"]}

    def supporters(self, miner: WholeLogMiner, key: str, pattern: Json) -> Sequence[Supporter]:
        return miner.supporters(key)

    def order(self, pattern: Json) -> tuple[float, ...]:
        """Those of a whole log that were slow for longest come first, and otherwise those whose state is news."""
        return -pattern.get("slow_s", 0), list(_MOST_URGENT_FIRST).index(pattern["state"]), -pattern["support"]

    def advice(self, settings: CorridorSettings) -> Advice:
        return Advice(
            cure="no trip follows a line from end to end; raise its `tolerance`, or use shorter lines",
            loosers=[scaled("tolerance", "tolerance_m", settings.tolerance_m, (2, 4, 10))],
            hopeless=partial(_far_from_the_log, settings),
        )

    def remark(self, standing: Sequence[Json]) -> str:
        if any("slow_periods" in corridor for corridor in standing):
            return f" with {notation.counted(sum(len(one['slow_periods']) for one in standing), 'slow period')}"
        counts = Counter(corridor["state"] for corridor in standing)
        return f" ({', '.join(f'{counts[state]:,} {state}' for state in STATES if counts[state])})" if counts else ""

    def details(self, event: Event) -> str:
        corridor = event["properties"]
        words = [f"{corridor['name'] or corridor['line']} {corridor['direction']}", f"{corridor['duration_s']:.0f} s"]
        if "slow_periods" in corridor:
            words.append(notation.counted(len(corridor["slow_periods"]), "slow period"))
            if worst := _worst_period(corridor):
                words.append(f"at worst {worst['duration_s']:.0f} s against {worst['usual_duration_s']:.0f} s")
            words += [f"slowest {corridor['slowest_hour']}"] * bool(corridor["slowest_hour"])
        else:
            words += [f"usually {usual_s:.0f} s"] if (usual_s := corridor["usual_duration_s"]) is not None else []
            words.append(corridor["state"])
        return ", ".join(words)

    def for_map(self, pattern: Json, settings: CorridorSettings | None, resources: Resources) -> Json:
        status = _WAS_SLOW if pattern.get("slow_periods") and pattern["state"] != "slow" else pattern["state"]
        worst = _worst_period(pattern)
        shown = worst or pattern  # the medians of a whole log would hide how slow it was
        row = {
            "status": status,
            "row_duration_s": shown["duration_s"],
            "row_usual_duration_s": shown["usual_duration_s"],
            "row_overdue": pattern.get("overdue") or None,
            "worst_period": worst,
            "other_periods": len(pattern.get("slow_periods", [])[1:]) or None,
        }
        return {name: value for name, value in pattern.items() if name != "profile"} | row


def _worst_period(corridor: Mapping[str, Any]) -> Json | None:
    periods: list[Json] = corridor.get("slow_periods") or []
    return max(periods, key=lambda period: period["duration_s"] / max(period["usual_duration_s"], 0.1), default=None)


def _far_from_the_log(settings: CorridorSettings, points: Points, resources: Resources) -> str | None:
    from stream_miner.miners.corridors.network import network_of

    nearest_m = network_of(settings, resources).nearest_m(points)
    if nearest_m <= max(2 * settings.tolerance_m, _NEAR_M):
        return None
    away = notation.distance(float(f"{nearest_m:.2g}"))
    return (
        f"no trip comes near the lines of the layer {settings.lines!r}, and the nearest fix is {away} away; "
        "check that they are of the same area, with longitude before latitude"
    )
