"""Where results go: `sink` is the interface, and `formats` has the sink of each kind of file."""
