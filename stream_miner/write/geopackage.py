"""A GeoPackage. Patterns get a layer for each miner."""

from contextlib import suppress

import pyogrio

from stream_miner.errors import InputError
from stream_miner.model.events import Event
from stream_miner.write.files import FileSink
from stream_miner.write.tables import Table


class GeoPackageSink(FileSink):
    def open(self) -> None:
        """The file is replaced whole, and people keep their own layers in one."""
        with suppress(pyogrio.errors.DataSourceError):
            for name, _ in pyogrio.list_layers(self.path):
                if "split" not in pyogrio.read_info(self.path, layer=name)["fields"]:  # which every export has
                    raise InputError(
                        f"{self.path}: it has a layer of your own, {name!r}, that would be lost; choose another name"
                    )

    def write(self, features: list[Event]) -> None:
        taken: set[str] = set()
        for name, own in self._layers(features).items():
            # SQLite ignores letter case, and keeps some prefixes for itself.
            while name.lower() in taken or name.lower().startswith(("gpkg", "sqlite_", "rtree_")):
                name = f"_{name}"
            taken.add(name.lower())
            try:
                self._write_layer(name, Table(own, self.columns))
                # GDAL builds the index as it closes the file, and says nothing if that fails.
                is_whole = pyogrio.read_info(self.partial, layer=name)["capabilities"]["fast_spatial_filter"]
            except pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError:
                is_whole = False
            if not is_whole:  # GDAL's message is the SQL that failed, often a later statement than the cause
                raise OSError("No space left on device, or the device has failed")

    def _layers(self, features: list[Event]) -> dict[str, list[Event]]:
        if self.columns or not features:
            return {self.path.stem: features}
        layers: dict[str, list[Event]] = {}
        for feature in features:
            layers.setdefault(feature["properties"]["miner"], []).append(feature)
        return layers

    def _write_layer(self, name: str, table: Table) -> None:
        pyogrio.write_arrow(
            table.arrow(lists=False),
            self.partial,
            layer=name,
            driver="GPKG",
            geometry_name="geometry",
            geometry_type=table.geometry_types[0] if len(table.geometry_types) == 1 else "Unknown",
            crs="EPSG:4326",
            dataset_options={"VERSION": "1.2"},  # an older GDAL warns about the default, 1.4
        )
