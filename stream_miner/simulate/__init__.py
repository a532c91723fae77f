"""Seeded synthetic fleets."""
