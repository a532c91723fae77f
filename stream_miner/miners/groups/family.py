"""The registration of groups."""

from typing import TYPE_CHECKING

from stream_miner.miners.family import Family, Setup
from stream_miner.miners.groups.settings import GroupSettings

if TYPE_CHECKING:
    from stream_miner.miners.interface import Miner


class Groups(Family[GroupSettings]):
    settings = GroupSettings

    def new_miner(self, settings: GroupSettings, setup: Setup) -> Miner:
        from stream_miner.miners.groups.miner import GroupMiner

        return GroupMiner(settings, setup)
