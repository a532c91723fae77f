"""Bytes and files to columns, one module a format."""
