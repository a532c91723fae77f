"""The files that make up a layer, beside the one that names it."""

import html
import re
from pathlib import Path

_SIDECARS = (".shp", ".shx", ".dbf", ".prj", ".cpg", ".qix", ".dat", ".map", ".id", ".ind", ".mid", ".xsd", ".gfs")
"""Of Shapefile, MapInfo and GML."""
_VRT_SOURCE = re.compile(r"<SrcDataSource[^>]*>\s*(?:CSV:)?([^<]+?)\s*<", re.IGNORECASE)


def layer_files(path: Path) -> set[Path]:
    """Those that GDAL may open: a folder's contents, a file's sidecars, and the sources of a virtual layer."""
    found: set[Path] = set()
    waiting = [path]
    while waiting:
        layer = waiting.pop()
        if layer.resolve() not in found:
            found.add(layer.resolve())
            waiting += _parts(layer)
    return found


def _parts(layer: Path) -> list[Path]:
    if layer.is_dir():
        return list(filter(Path.is_file, layer.iterdir()))
    if not layer.is_file():
        return []
    parts = [layer.with_suffix(spelled) for suffix in _SIDECARS for spelled in (suffix, suffix.upper())]
    if layer.suffix.lower() == ".vrt":
        for source in map(html.unescape, _VRT_SOURCE.findall(layer.read_text("utf-8", "surrogateescape"))):
            parts += [layer.parent / source, Path(source)]  # it is relative to the one or the other folder
    return list(filter(Path.exists, parts))
