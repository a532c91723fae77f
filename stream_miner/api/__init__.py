"""The Python interface. Its names are imported from `stream_miner` itself."""
