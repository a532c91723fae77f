"""Logs in files, with a module for each format."""
