"""A dirty topic in a preset's format, through one worker on the real broker to a Python subscriber."""

import asyncio
import time
from collections import Counter

import pytest

import stream_miner
from benchmarks.messages import traccar
from tests.support import place

TABLES = """
[input]
format = "traccar"
[window]
size = "10min"
slide = "1s"
lateness = "1s"
outage = "0s"
[miners.busy]
kind = "route"
min_support = 3
split_by = "position.attributes.ignition"
"""


def test_dirty_messages_are_rejected_and_the_rest_are_mined(service):
    kafka, start_ms = service(TABLES), round(time.time() - 120) * 1000
    fleet = [(bus, start_ms + 10_000 * step, *place(100 * step, 5 * bus)) for step in range(10) for bus in range(3)]
    vehicle, time_ms, lat, lon = fleet[15]
    dirt = [
        *(b"{bad", None, b"\xff\xfe", b"1,2", b"[" * 5000),
        traccar(vehicle, time_ms + 1000, 0, 0),
        traccar(vehicle, time_ms + 2000, 91, lon),
        traccar(vehicle, time_ms + 3000, lat, lon, valid=False),
        traccar(vehicle, 4_070_908_800_000, lat, lon),
        traccar(vehicle, time_ms + 4000, lat + 5.4, lon),
        traccar(*fleet[15]),
        b'{"event": {"type": "deviceOnline"}, "device": {"uniqueId": "1"}}',
    ]
    good = [traccar(*fix) for fix in fleet]
    kafka.send(good[:16] + dirt + good[16:], partition=0)
    kafka.start("worker")

    async def whole_route():
        async for event in stream_miner.subscribe(kafka.file, miner="busy"):
            if event["properties"].get("length_m", 0) > 850:
                break
        return event["properties"]

    kafka.wait_for(kafka.events)
    route = asyncio.run(asyncio.wait_for(whole_route(), 120))
    assert (route["support"], route["split"], route["length_m"]) == (3, "true", pytest.approx(900, abs=20))

    async def standing():
        return stream_miner.to_geopandas([event async for event in stream_miner.subscribe(kafka.file, follow=False)])

    assert list(asyncio.run(standing())["support"]) == [3]
    rejected = Counter(rejection["reason"] for rejection in kafka.values(kafka.topics.rejected))
    assert rejected == {"malformed": 5, "bad_position": 2, "invalid": 1, "future": 1, "too_fast": 1, "duplicate": 1}
