"""The registration of routes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from stream_miner.config import notation
from stream_miner.miners.advice import Advice, Limit, Looser, scaled
from stream_miner.miners.family import Family, Setup
from stream_miner.miners.look import Look
from stream_miner.miners.routes.properties import RouteProperties
from stream_miner.miners.routes.settings import FEWEST_TRIPS, RouteSettings
from stream_miner.model.events import Event
from stream_miner.model.patterns import Json, Supporter

if TYPE_CHECKING:
    from stream_miner.miners.interface import Miner
    from stream_miner.miners.routes.miner import RouteMiner

TOP_RANKS = 10


class Routes(Family[RouteSettings]):
    settings = RouteSettings
    properties = RouteProperties
    has_share = True
    references = ("branch_of",)
    redraws = True
    columns = ("rank", "branch_of", "peak_support", "peak_range")
    noun = "route"
    look = Look(
        style="road",
        colours=("#0b5fa5", "#4b3f99", "#2b8cb8"),
        weight="peak_support",
        weight_name="peak trips",
        support_name="Trips from end to end",
        drawn=400,
        titles=("{geometry,length_m:course}", "{length_m:distance}"),
        hints=("{support:count} end to end", "{duration_s:duration}", "{speed_kmh:speed}"),
        facts={
            "Trips, end to end": "{support:count}",
            "Trips, at its busiest": "{peak_support:count}",
            "Share of trips": "{share:percent}",
            "Objects": "{objects:count}",
            "Length": "{length_m:distance}",
            "Median time": "{duration_s:duration}",
            "Speed": "{speed_kmh:speed}",
        },
        legend={"road": "Trips along a route"},
    )

    def new_miner(self, settings: RouteSettings, setup: Setup) -> Miner:
        from stream_miner.miners.routes.miner import RouteMiner

        return RouteMiner(settings, setup.gap_ms, setup.carry, setup.slide_ms if setup.live else None)

    def is_same(self, before: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
        """One route that rises or falls moves the ranks of all the others, so only the top ones are news."""
        old_rank, rank = before.get("rank"), now.get("rank")
        if old_rank and rank and old_rank != rank and min(old_rank, rank) > TOP_RANKS:
            return before == {**now, "rank": old_rank}
        return before == now

    def supporters(self, miner: RouteMiner, key: str, pattern: Json) -> Sequence[Supporter]:
        return miner.supporters(key)

    def order(self, pattern: Json) -> tuple[float, ...]:
        """Branches come last."""
        return bool(pattern.get("branch_of")), -pattern["peak_support"], pattern.get("rank") or 0, -pattern["support"]

    def advice(self, settings: RouteSettings) -> Advice:
        closest = f"the busiest {notation.distance(settings.min_length_m)} stretch has {{:,}} trips"
        return Advice(
            cure="lower its `min_support` or `min_length`, or raise its `tolerance`",
            limits=[Limit("min_support", 2, closest)],
            loosers=[
                Looser("match", '"points"', [('"path"', {"match": "path"})] * (settings.match == "points")),
                scaled("tolerance", "tolerance_m", settings.tolerance_m, (2, 4, 10)),
                scaled("min_length", "min_length_m", settings.min_length_m, (0.5, 0.2, 0.05)),
            ],
            floor=FEWEST_TRIPS if settings.slack and settings.min_support.share else 0,
        )

    def remark(self, standing: Sequence[Json]) -> str:
        roads = sum(bool(route.get("rank")) for route in standing)
        return f" on {notation.counted(roads, 'road')}" if roads else ""

    def details(self, event: Event) -> str:
        route, line = event["properties"], event["geometry"]["coordinates"]
        start, end = (line[0], line[-1]) if event["geometry"]["type"] == "LineString" else (line[0][0], line[-1][-1])
        ends = f"{start[1]:.4f},{start[0]:.4f} to {end[1]:.4f},{end[0]:.4f}"
        figures = f"{route['length_m'] / 1000:.1f} km, peak {route['peak_support']}, {ends}"
        if route.get("branch_of"):
            return f"branch of {route['branch_of']}, {figures}"
        return f"rank {route['rank']}, {figures}" if route.get("rank") else figures
