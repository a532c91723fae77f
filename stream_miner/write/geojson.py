"""A GeoJSON FeatureCollection."""

import orjson

from stream_miner.model.events import Event
from stream_miner.write.files import FileSink


class GeoJsonSink(FileSink):
    def write(self, features: list[Event]) -> None:
        lines = b",\n".join(map(orjson.dumps, features))
        self.partial.write_bytes(b'{"type":"FeatureCollection","features":[\n' + lines + b"\n]}\n")
