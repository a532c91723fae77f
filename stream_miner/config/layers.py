"""The `[layers.NAME]` tables, and the map layers that they name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr

from stream_miner.config.section import Section


@dataclass(frozen=True, eq=False)
class Layer:
    """Valid shapely geometries in WGS 84 degrees, with distinct ids."""

    ids: list[str]
    geometries: Any
    attributes: dict[str, list[Any]]


class LayerSettings(Section):
    path: Path
    id: str | None = None
    layer: str | None = None
    crs: str | None = None

    _content: Layer | None = PrivateAttr(None)

    @property
    def content(self) -> Layer:
        """`load_config` reads it, so that the engine needs no I/O."""
        assert self._content is not None
        return self._content


def as_text(value: Any) -> str:
    """An attribute's value as text, or "" if it is missing.

    >>> [as_text(value) for value in (7, 7.0, " 007", None, float("nan"))]
    ['7', '7', '007', '', '']
    """
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()
