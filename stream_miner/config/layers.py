"""The `[layers.NAME]` tables."""

import re
from pathlib import Path
from typing import Any

from stream_miner.config.section import Section

WHOLE_NUMBER = r"^(-?\d+)\.0+$"
"""31.0 is 31: one export writes a whole number each way."""


class LayerSettings(Section):
    path: Path
    id: str | None = None
    layer: str | None = None
    crs: str | None = None


def as_text(value: Any) -> str:
    """An attribute's value as text, or "" if it is missing.

    >>> [as_text(value) for value in (7, "7.0", " 007", None, float("nan"))]
    ['7', '7', '007', '', '']
    """
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return re.sub(WHOLE_NUMBER, r"\1", str(value).strip())
