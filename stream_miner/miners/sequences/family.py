"""The registration of sequences."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from stream_miner.config import notation
from stream_miner.config.layers import as_text
from stream_miner.config.resources import Resources
from stream_miner.miners.advice import Advice, Limit, Looser, scaled
from stream_miner.miners.family import Family, Setup
from stream_miner.miners.look import Look, name_column
from stream_miner.miners.sequences.properties import SequenceProperties
from stream_miner.miners.sequences.settings import SequenceSettings
from stream_miner.model.events import Event
from stream_miner.model.patterns import Json, Supporter

if TYPE_CHECKING:
    from stream_miner.miners.interface import Miner
    from stream_miner.miners.sequences.miner import SequenceMiner

_LOOSER_VISITS = {"stay": ("trip_ends", "pass"), "trip_ends": ("pass",), "pass": ()}


class Sequences(Family[SequenceSettings]):
    settings = SequenceSettings
    properties = SequenceProperties
    has_share = True
    look = Look(
        style="arrows",
        colours=("#cf5200", "#3b3f46", "#8f2d3c"),
        support_name="Members that make it",
        longer_first="places",
        drawn=8,
        titles=("{names:chain}", "{places:chain}"),
        hints=("{places:#stop}", "{legs_s:total_duration} on the way"),
        legend={"arrows": "Stop to stop, with support"},
        searched=("places", "names"),
    )

    def prepare(self, settings: SequenceSettings, resources: Resources) -> None:
        from stream_miner.miners.sequences.query import query_of

        query_of(settings, resources)

    def new_miner(self, settings: SequenceSettings, setup: Setup) -> Miner:
        from stream_miner.miners.sequences.miner import SequenceMiner

        return SequenceMiner(settings, setup)

    def supporters(self, miner: SequenceMiner, key: str, pattern: Json) -> Sequence[Supporter]:
        return miner.supporters.of(key)

    def advice(self, settings: SequenceSettings) -> Advice:
        stay_ms, max_gap = settings.min_stay_ms, settings.max_gap
        shorter_ms = [stay_ms // part for part in (2, 5) if settings.visit == "stay" and stay_ms]
        stays = [(notation.duration(time_ms), {"min_stay_ms": time_ms}) for time_ms in shorter_ms]
        looser_visits = [visit for visit in _LOOSER_VISITS[settings.visit] if visit != "pass" or not settings.discovers]
        member = "day" if settings.member == "day" else "trip"
        visits = [(f'"{visit}"', {"visit": visit, "member": member}) for visit in looser_visits]
        still_m = settings.still_m
        return Advice(
            cure="lower its `min_support` or enlarge its window; `stream-miner query LOG '[]'` shows the stops",
            limits=[Limit("min_support", 2, f"the commonest sequence has {{:,}} {settings.member}s")],
            loosers=[
                Looser("member", '"object"', [('"day"', {"member": "day"})] * (settings.member == "object")),
                Looser("min_stay", notation.duration(stay_ms), stays),
                *([scaled("still_within", "still_within_m", still_m, (2, 5))] if still_m else []),
                scaled("radius", "radius_m", settings.radius_m, () if settings.cells else (2, 5)),
                Looser("query", "set", [("no query", {"query": None})] * bool(settings.query)),
                Looser("max_leg", "set", [("no limit", {"max_leg_ms": None})] * (settings.max_leg_ms is not None)),
                Looser("max_gap", str(max_gap), [('"any"', {"max_gap": "any"})] * (max_gap != "any")),
                Looser("visit", f'"{settings.visit}"', visits),
            ],
            needs_whole_trips=settings.visit == "trip_ends",
        )

    def details(self, event: Event) -> str:
        return " > ".join(event["properties"]["places"])

    def for_map(self, pattern: Json, settings: SequenceSettings | None, resources: Resources) -> Json:
        if settings is None or settings.level != "ID" or settings.discovers:
            return pattern
        return pattern | {"names": [_place_name(place, settings, resources) for place in pattern["places"]]}

    def landmarks(self, settings: SequenceSettings) -> Sequence[str]:
        return settings.layers["places"]


def _place_name(place: str, settings: SequenceSettings, resources: Resources) -> str:
    if cells := settings.cells:
        # An H3 index is mostly a prefix that its neighbours share, and then padding.
        return f"Cell {place.rstrip('f')[-4:] if cells.kind == 'h3' else place}"
    from stream_miner.miners.sequences.query import places_of
    from stream_miner.model.texts import text_key

    places, key = places_of(settings, resources), text_key(place)
    column = name_column(places.names)
    return (as_text(places.attribute(key, column)) if column and key in places else "") or place
