"""A GeoPackage. Patterns get a layer for each miner."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import pyogrio

from stream_miner.errors import InputError
from stream_miner.model.events import Event
from stream_miner.write.files import FileSink
from stream_miner.write.tables import Extent, Layer, Table, table_of, without_lists

_SIGNS_OF_AN_EXPORT = ({"split"}, {"trip", "object", "pieces"})
"""Columns by which a layer is known to be one that a command wrote: of results, and of trips."""


class GeoPackageSink(FileSink):
    def open(self) -> None:
        """The file is replaced whole, and people keep their own layers in one."""
        with suppress(pyogrio.errors.DataSourceError):
            for name, _ in pyogrio.list_layers(self.path):
                fields = set(pyogrio.read_info(self.path, layer=name)["fields"])
                if not any(sign <= fields for sign in _SIGNS_OF_AN_EXPORT):
                    raise InputError(
                        f"{self.path}: it has a layer of your own, {name!r}, that would be lost; choose another name"
                    )

    def write(self, features: Iterable[Event]) -> None:
        by_name: dict[str, list[Event]] = {}
        for feature in features:
            by_name.setdefault("" if self.columns else feature["properties"]["miner"], []).append(feature)
        self.write_layers([Layer(name, table_of(own, self.columns)) for name, own in (by_name or {"": []}).items()])

    def write_layers(self, layers: Sequence[Layer]) -> None:
        taken: set[str] = set()
        for name, table in layers:
            name = name or self.path.stem
            # SQLite ignores letter case, and keeps some prefixes for itself.
            while name.lower() in taken or name.lower().startswith(("gpkg", "sqlite_", "rtree_")):
                name = f"_{name}"
            taken.add(name.lower())
            try:
                self._write_layer(name, table)
                # GDAL builds the index as it closes the file, and says nothing if that fails.
                is_whole = pyogrio.read_info(self.partial, layer=name)["capabilities"]["fast_spatial_filter"]
            except pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError:
                is_whole = False
            if not is_whole:  # GDAL's message is the SQL that failed, often a later statement than the cause
                raise OSError("No space left on device, or the device has failed")

    def _write_layer(self, name: str, table: Table) -> None:
        types = Extent.of(table).types
        pyogrio.write_arrow(
            without_lists(table),
            self.partial,
            layer=name,
            driver="GPKG",
            geometry_name="geometry",
            geometry_type=types[0] if len(types) == 1 else "Unknown",
            crs="EPSG:4326",
            dataset_options={"VERSION": "1.2"},  # an older GDAL warns about the default, 1.4
        )
