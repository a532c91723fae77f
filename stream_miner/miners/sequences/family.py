"""The registration of sequences."""

from typing import TYPE_CHECKING

from stream_miner.config.resources import Resources
from stream_miner.miners.family import Family, Setup
from stream_miner.miners.sequences.settings import SequenceSettings

if TYPE_CHECKING:
    from stream_miner.miners.interface import Miner


class Sequences(Family[SequenceSettings]):
    settings = SequenceSettings

    def prepare(self, settings: SequenceSettings, resources: Resources) -> None:
        from stream_miner.miners.sequences.query import query_of

        query_of(settings, resources)

    def new_miner(self, settings: SequenceSettings, setup: Setup) -> Miner:
        from stream_miner.miners.sequences.miner import SequenceMiner

        return SequenceMiner(settings, setup)
