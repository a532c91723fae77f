"""Logs (`files`), live messages (`messages`) and map layers to columns, with the rules that they share."""
