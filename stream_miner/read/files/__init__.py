"""Logs in files, with a module for each format.

A path becomes streams of bytes (`sources`). Each goes to its format's reader (`formats`), which yields tables of raw
values (`rows`). Those become valid points (`log_checks`), which are then sorted (`time_order`).
"""
