"""Points in, events out. Nothing here does I/O or reads a clock."""
