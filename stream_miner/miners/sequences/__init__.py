"""Sequences (RE-SPaM++): frequent series of stops, under a query."""

from stream_miner.miners.sequences.miner import SequenceMiner

__all__ = ["SequenceMiner"]
