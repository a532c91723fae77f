"""A GeoJSON FeatureCollection."""

from collections.abc import Iterable

import orjson

from stream_miner.model.events import Event
from stream_miner.write.files import FileSink


class GeoJsonSink(FileSink):
    def write(self, features: Iterable[Event]) -> None:
        with self.partial.open("wb") as file:
            file.write(b'{"type":"FeatureCollection","features":[\n')
            file.writelines(b",\n" * bool(number) + orjson.dumps(each) for number, each in enumerate(features))
            file.write(b"\n]}\n")
