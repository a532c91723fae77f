"""Whether a trip follows a line. Routes and corridors share this."""
