"""Routes (TrajGrowth): the paths that many trips follow."""

from stream_miner.miners.routes.miner import RouteMiner

__all__ = ["RouteMiner"]
