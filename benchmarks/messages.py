"""What it costs to decode a batch of messages: clean, with 1% bad ones, short, and in each format."""

import gc
import time
from functools import partial, reduce
from operator import xor

import numpy as np
import orjson
from google.transit import gtfs_realtime_pb2
from pyais import encode_dict

from benchmarks.common import print_table, target
from stream_miner.model.window import format_time
from stream_miner.plan import load_config
from stream_miner.read.messages.decoder import MessageDecoder

BATCH = 5000
START_MS = 1_704_096_000_000


def fixes(count=BATCH, seed=1):
    """(vehicle, time_ms, lat, lon) of 10,000 vehicles that report every 5 s, so that hardly an id or time repeats."""
    random = np.random.default_rng(seed)
    lat, lon = (np.round(random.normal(centre, 0.03, count), 6).tolist() for centre in (41.15, -8.61))
    vehicles = (random.permutation(max(count, 10_000))[:count] + 1).tolist()
    return list(zip(vehicles, (START_MS + np.arange(count) // 2).tolist(), lat, lon, strict=True))


def plain(vehicle, time_ms, lat, lon, /, **changes):
    point = {"id": f"taxi-{vehicle}", "time": format_time(time_ms), "lat": lat, "lon": lon, "mode": "taxi"}
    return orjson.dumps(point | changes)


def nested(vehicle, time_ms, lat, lon):
    geometry = {"type": "Point", "coordinates": [lon, lat]}
    return orjson.dumps({"type": "Feature", "geometry": geometry, "properties": {"bus": vehicle, "at": time_ms}})


NESTED = {"id": "properties.bus", "time": "properties.at", "lat": "geometry.coordinates.1"}
NESTED |= {"lon": "geometry.coordinates.0"}


def traccar(vehicle, time_ms, lat, lon, /, **changes):
    times = dict.fromkeys(("serverTime", "deviceTime", "fixTime"), format_time(time_ms).replace("Z", "+00:00"))
    position = {"id": 0, "attributes": {"ignition": True, "distance": 12.5}, "deviceId": 1, "protocol": "gt06", **times}
    position |= {"valid": True, "latitude": lat, "longitude": lon, "altitude": 0.0, "speed": 10.0, "course": 90.0}
    device = {"id": 1, "attributes": {}, "name": "lorry", "uniqueId": f"{vehicle:015}", "status": "online"}
    return orjson.dumps({"position": position | changes, "device": device})


def owntracks(vehicle, time_ms, lat, lon, /, **changes):
    location = {"_type": "location", "tid": "ab", "tst": time_ms // 1000, "lat": lat, "lon": lon, "acc": 5, "vel": 36}
    return orjson.dumps({**location, "topic": f"owntracks/user/{vehicle}", **changes})


def hfp(vehicle, time_ms, lat, lon, /, **changes):
    position = {"desi": "81", "dir": "2", "oper": 22, "veh": vehicle, "tst": format_time(time_ms), "spd": 10.0}
    position |= {"lat": lat, "long": lon, "acc": -0.4, "oday": "2024-01-01", "start": "09:55", "route": "1081"}
    return orjson.dumps({"VP": position | changes})


def gtfs_feed(some_fixes, header_s=START_MS // 1000):
    feed = gtfs_realtime_pb2.FeedMessage(header={"gtfs_realtime_version": "2.0", "timestamp": header_s})
    for number, (vehicle, time_ms, lat, lon) in enumerate(some_fixes):
        report = {"vehicle": {"id": str(vehicle)}, "timestamp": time_ms and time_ms // 1000}
        report |= {"position": {"latitude": lat, "longitude": lon, "speed": 10}}
        feed.entity.add(id=f"e{number}", vehicle=report | {"trip": {"trip_id": f"t{vehicle}", "route_id": "r1"}})
    return feed


def checked(text):
    return f"{text}*{reduce(xor, text.encode(), 0):02X}"


def nmea(vehicle, time_ms, lat, lon, /, **changes):
    [sentence] = encode_dict({"type": 1, "mmsi": vehicle, "lat": lat, "lon": lon, "speed": 10} | changes)
    tags = "" if time_ms is None else "\\" + checked(f"s:base,c:{time_ms // 1000}") + "\\"
    return (tags + sentence).encode()


def spoilt(messages, some_fixes):
    """Every hundredth message is bad, in each of these ways in turn."""
    ways = [lambda *_, text=text: text for text in (b"{bad", None, b"\xff\xfe", b"1,2", b"[" * 2000, b'{"ping":1}')]
    faults = [{"lat": 91.0}, {"lon": None}, {"lat": "NaN"}, {"id": ""}, {"id": None}, {"valid": False}]
    faults += [{"time": time} for time in (None, "noon", "2024-02-30T08:00:00Z", "2099-01-01T00:00:00Z", "08:00:15")]
    ways += [partial(plain, **fault) for fault in faults]
    messages = messages.copy()
    for turn, place in enumerate(range(50, len(messages), 100)):
        messages[place] = ways[turn % len(ways)](*some_fixes[place])
    return messages


def costs_us(*batches, settings=None, seconds=1.0):
    """The median CPU time of decoding each batch. They take turns, so that a busy machine slows them alike."""
    decoder = MessageDecoder(load_config({"input": settings or {}}))
    records = [(batch, np.full(len(batch), START_MS + 60_000), [None] * len(batch)) for batch in batches]
    assert all(len(decoder.decode(*batch).points) >= 0.99 * len(batch[0]) for batch in records)
    costs_s = []
    while sum(costs_s) < seconds or len(costs_s) < 5 * len(batches):
        for batch in records:
            start_s = time.process_time()
            decoder.decode(*batch)
            costs_s.append(time.process_time() - start_s)
    return (1e6 * np.median(np.reshape(costs_s, (-1, len(batches))), axis=0)).tolist()


def main():
    gc.set_threshold(200_000, 20, 20)  # as the command line does
    fleet = fixes()
    clean = [plain(*fix) for fix in fleet]
    rows = []
    for size in (1, 100, 1000, BATCH):
        clean_us, dirty_us = costs_us(clean[:size], spoilt(clean[:size], fleet), seconds=2.0)
        dirty = (f"{dirty_us:,.0f}", f"{dirty_us / clean_us:.2f}") if size >= 100 else ("", "")
        if size == BATCH:
            target("Decoding, cost of a batch with 1% bad messages", dirty_us / clean_us, at_most=2)
        rows.append((f"{size:,}", f"{clean_us:,.0f}", f"{clean_us / size:.2f}", *dirty))
    header = ("Batch", "Clean, µs", "µs a message", "With 1% bad, µs", "Ratio (target 2)")
    print_table(f"JSON points of {sum(map(len, clean)) // BATCH} bytes", header, rows)

    polls = [gtfs_feed(fleet[start : start + 500]).SerializeToString() for start in range(0, BATCH, 500)]
    formats = {
        "json": (clean, {}),
        "json, Unix times": ([plain(*fix, time=fix[1]) for fix in fleet], {}),
        "json, arrays of 100": ([b"[%b]" % b",".join(clean[at : at + 100]) for at in range(0, BATCH, 100)], {}),
        "json, dotted paths": ([nested(*fix) for fix in fleet], NESTED),
        **{
            write.__name__: ([write(*fix) for fix in fleet], {"format": write.__name__})
            for write in (traccar, owntracks, hfp, nmea)
        },
        "gtfs-rt, 500 vehicles a message": (polls, {"format": "gtfs-rt"}),
    }
    rows = []
    for name, (messages, settings) in formats.items():
        point_us = costs_us(messages, settings=settings)[0] / BATCH
        rows.append((name, sum(map(len, messages)) // BATCH, f"{point_us:.2f}", f"{1e6 / point_us:,.0f}"))
    print_table("Formats", ("Format", "Bytes a point", "µs a point", "Points a CPU-second"), rows)


if __name__ == "__main__":
    main()
