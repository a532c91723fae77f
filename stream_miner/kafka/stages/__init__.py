"""A worker's three stages, decode, track and mine, and what they share."""
