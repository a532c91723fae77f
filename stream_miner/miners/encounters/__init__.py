"""Encounters: two objects that stay near each other, moving or not."""
