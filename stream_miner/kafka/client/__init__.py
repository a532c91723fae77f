"""Connections, topics, offsets and transactions, which the worker and the commands share."""
