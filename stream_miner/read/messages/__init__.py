"""The formats of live messages, one module each, and the steps that they share.

A batch goes from bytes to JSON objects (`batch`), to a list of raw values for each field (`field_choice`, or the
format's `Preset`), to points (`values`). `decoder` takes it through these steps.
"""
