"""The registration of routes."""

from typing import TYPE_CHECKING

from stream_miner.miners.family import Family, Setup
from stream_miner.miners.routes.settings import RouteSettings

if TYPE_CHECKING:
    from stream_miner.miners.interface import Miner


class Routes(Family[RouteSettings]):
    settings = RouteSettings

    def new_miner(self, settings: RouteSettings, setup: Setup) -> Miner:
        from stream_miner.miners.routes.miner import RouteMiner

        return RouteMiner(settings, setup.gap_ms, setup.carry, setup.slide_ms if setup.live else None)
