"""Groups (Colossal Trajectory Mining): co-locations, flows, swarms and convoys."""

from stream_miner.miners.groups.miner import GroupMiner

__all__ = ["GroupMiner"]
