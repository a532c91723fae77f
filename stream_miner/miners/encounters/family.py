"""The registration of encounters."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stream_miner.config import notation
from stream_miner.config.resources import Resources
from stream_miner.miners.advice import Advice, Looser, scaled
from stream_miner.miners.encounters.properties import EncounterProperties
from stream_miner.miners.encounters.settings import EncounterSettings
from stream_miner.miners.family import Family, Setup
from stream_miner.miners.look import Look
from stream_miner.model.events import Event, parse_time_ms
from stream_miner.model.patterns import Json, Supporter

if TYPE_CHECKING:
    from stream_miner.miners.interface import Miner

_MANY_PARTNERS = 10


class Encounters(Family[EncounterSettings]):
    settings = EncounterSettings
    properties = EncounterProperties
    columns = ("members", "started", "last_seen", "duration_s", "closest_m")
    peak = "duration_s"
    keeps_memory = True
    noun = "encounter"
    look = Look(
        colours=("#b8420f", "#7a4fb5", "#8a5a00"),
        weight="minutes",
        weight_name="minutes",
        support_name="Parties",
        titles=("{members:few}",),
        hints=("{started,last_seen:period}", "closest {closest_m:count} m"),
        facts={
            "Together": "{started,last_seen:period}",
            "Lasted": "{duration_s:duration}",
            "Closest": "{closest_m:count} m",
        },
        badge="met for {duration_s:duration}",
        legend={"spot": "Where two objects were closest"},
        searched=("members",),
    )

    def prepare(self, settings: EncounterSettings, resources: Resources) -> None:
        if settings.away_from:
            from stream_miner.miners.encounters.zone import zone_of

            zone_of(settings.away_from, resources)

    def new_miner(self, settings: EncounterSettings, setup: Setup) -> Miner:
        from stream_miner.miners.encounters.miner import EncounterMiner

        return EncounterMiner(settings, setup)

    def supporters(self, miner: Any, key: str, pattern: Json) -> Sequence[Supporter]:
        start_ms, end_ms = parse_time_ms(pattern["started"]), parse_time_ms(pattern["last_seen"])
        return [Supporter(name, name, start_ms, end_ms) for name in pattern["members"]]

    def order(self, pattern: Json) -> tuple[float, ...]:
        return -pattern["duration_s"], pattern["closest_m"]

    def advice(self, settings: EncounterSettings) -> Advice:
        shorter_ms = [settings.min_duration_ms // times for times in (2, 10) if settings.min_duration_ms]
        shorter = [(notation.duration(time_ms), {"min_duration_ms": time_ms}) for time_ms in shorter_ms]
        filters = {"between": "between", "away_from": "away_from", "max_speed": "max_speed_mps"}
        return Advice(
            cure="raise its `distance`, or lower its `min_duration`",
            loosers=[
                *(
                    Looser(key, "set", [("none", {field: None})])
                    for key, field in filters.items()
                    if getattr(settings, field)
                ),
                Looser("split_by", "set", [("none", {"split_by": None})] * bool(settings.split_by)),
                Looser("min_duration", notation.duration(settings.min_duration_ms), shorter),
                scaled("distance", "distance_m", settings.distance_m, (2, 5)),
            ],
            probes_live=False,  # so that the meetings count that ended earlier in the window
        )

    def remark(self, standing: Sequence[Json]) -> str:
        """A port that is too small to be a crowd can still fill the result."""
        pairs = {tuple(pattern["members"]) for pattern in standing}
        partners = Counter(name for pair in pairs for name in pair)
        busy = sum(all(partners[name] >= _MANY_PARTNERS for name in pattern["members"]) for pattern in standing)
        if not busy:
            return ""
        return (
            f"; {busy:,} are between objects that each met {_MANY_PARTNERS} or more others "
            "(`away_from` or `between` can leave out a port or a depot)"
        )

    def details(self, event: Event) -> str:
        meeting = event["properties"]
        lasted = notation.rough_duration(1000 * meeting["duration_s"])
        closest = notation.distance(meeting["closest_m"])
        return f"{' and '.join(meeting['members'])}, {lasted} from {meeting['started']}, closest {closest}"

    def for_map(self, pattern: Json, settings: EncounterSettings | None, resources: Resources) -> Json:
        return pattern | {"minutes": round(pattern["duration_s"] / 60), "closest_m": round(pattern["closest_m"])}

    def landmarks(self, settings: EncounterSettings) -> Sequence[str]:
        return [settings.away_from.layer] if settings.away_from else []
