"""Corridors: how the trips along given lines compare with what is usual there."""
