"""Finds movement patterns in live GPS feeds."""
