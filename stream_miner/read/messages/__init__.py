"""The formats of live messages, one module each, and the steps that they share.

A batch goes from bytes to objects (`unpacking`), to lists of raw values (`layouts`, or a preset), to points (`values`).
"""
