"""Seeded synthetic fleets on a road network, with planted patterns and their ground truth."""

from stream_miner.simulate.scenario import Incident, Scenario
from stream_miner.simulate.simulation import Fleet, Simulation, simulate

__all__ = ["Fleet", "Incident", "Scenario", "Simulation", "simulate"]
