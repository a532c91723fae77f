"""Files of messages."""

import io
import os
import random
import tracemalloc
from collections import Counter

import orjson
import pytest

from benchmarks.messages import START_MS, checked, fixes, gtfs_feed, hfp, nmea, owntracks, plain, traccar
from stream_miner.model.points import Points
from stream_miner.plan import load_config
from stream_miner.read.messages import captures as files
from stream_miner.read.messages import decoder as messages
from stream_miner.read.messages.decoder import MAX_MESSAGE_BYTES, message_format_of, read_message_file
from tests.read.test_messages import rows
from tests.read.test_wire import mutated
from tests.support import real_data

FLEET = fixes(3)


def read(content, name="log", **settings):
    """The points, and the reason and place of each rejection."""
    batches = list(read_message_file(io.BytesIO(content), name, load_config({"input": settings})))
    rejected = [(bad.reason.name, where(bad.message)) for found, where in batches for bad in found.rejections]
    return Points.join([found.points for found, _ in batches]), rejected


def lines(write, end=b"\n"):
    return end.join(write(*fix) for fix in FLEET)


def indented(message):
    return orjson.dumps(orjson.loads(message), option=orjson.OPT_INDENT_2)


def recorded(*fix):
    return b"2024-01-01T08:00:07Z\t*                 \t" + owntracks(*fix, topic=None)


def gatehouse(vehicle, _, lat, lon):
    return b"$" + checked("PGHP,1,2024,1,1,8,0,0,0,219,,1,1,5D").encode() + b"\n" + nmea(vehicle, None, lat, lon)


SAVED = {
    "lines": ("json", lines(plain)),
    "from Windows": ("json", b"\xef\xbb\xbf" + lines(plain, b"\r\n\r\n")),
    "traccar": ("traccar", lines(traccar)),
    "an indented array": ("traccar", indented(b"[%b]" % lines(traccar, b","))),
    "from jq": ("hfp", lines(lambda *fix: indented(hfp(*fix)))),
    "owntracks": ("owntracks", lines(owntracks)),
    "recorder": ("owntracks", lines(recorded)),
    "protobuf": ("gtfs-rt", gtfs_feed(FLEET).SerializeToString()),
    "tag blocks": ("nmea", lines(nmea, b"\r\n")),
    "gatehouse": ("nmea", lines(gatehouse)),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_with_no_settings_wherever_its_blocks_end(way, monkeypatch):
    layout, content = SAVED[way]
    assert message_format_of("log", content) == layout
    points, rejected = read(content)
    assert points.lat.tolist() == pytest.approx([lat for _, _, lat, _ in FLEET], abs=1e-5)
    assert set(points.time_ms // 1000) == {START_MS // 1000}
    assert {reason for reason, _ in rejected} <= {"not_a_point"}
    monkeypatch.setattr(messages, "HEAD_BYTES", 130)
    for size in (1, 7, 64):
        monkeypatch.setattr(files, "_BLOCK_BYTES", size)
        in_blocks, rejected_too = read(content, format=layout)
        assert (rows(in_blocks), rejected_too) == (rows(points), rejected)


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("a.csv", b"id,time,lat,lon\n"),
        ("a.json", b'[{"id": 1}]'),
        ("a.json", b'{\n"points": []\n}'),
        ("a.ndjson", b'{"type": "Feature", "geometry": null}\n'),
        ("a.json", b'{"type":"FeatureCollection","features":[]}'),
        ("a.csv", b'id,time,lat,lon,raw\n7,1,2,3,"!AIVDM,1,1,,A,1,0*00"'),
        ("a.json", b'{\n"data": [{"_type": "location"}]}'),
        ("a.gpx", b"<?xml"),
        ("a.txt", b""),
    ],
)
def test_other_files_are_left_to_other_readers(name, head):
    assert message_format_of(name, head) is None


def test_a_rejection_says_its_line():
    good = plain(*FLEET[0])
    points, rejected = read(b"\n".join([b"{bad", good, b"", b"\xff", good, plain(*FLEET[0], lat=91)]), "a.ndjson")
    assert (len(points), rejected) == (
        2,
        [("malformed", "line 1"), ("malformed", "line 4"), ("bad_position", "line 6")],
    )


def test_a_recorder_file_is_named_after_its_device():
    assert set(read(lines(recorded), "store/rec/ann/phone/2024-01.rec")[0].id) == {"owntracks/ann/phone"}


def test_an_endless_line_is_one_rejection_in_bounded_memory():
    good = plain(*FLEET[0])
    content = b"\n".join([good, b"x" * (10 * MAX_MESSAGE_BYTES), good])
    tracemalloc.start()
    points, rejected = read(content)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(points), rejected) == (2, [("too_large", "line 2")])
    assert peak_bytes < 6 * MAX_MESSAGE_BYTES


@pytest.mark.parametrize(
    ("name", "accepted", "rejected", "first"),
    [
        ("traccar_forward.json", 1, {}, ("359779090012345", 1_790_174_400_000, 6.5, 3.4)),
        ("hfp-sample-vp.json", 1, {}, ("22/792", 1_522_949_916_000, 60.194481, 25.03095)),
        ("owntracks.rec", 23, {"not_a_point": 2}, ("owntracks", 1_440_395_361_000)),
        ("gtfs_rt_halifax.pb", 291, {}, ("2526", 1_762_462_969_000, 44.81045, -63.59964, "3789838")),
        (
            "ais_nmea_dma.txt",  # 8,551 lines
            2965,
            {"not_a_point": 5563, "bad_position": 22, "bad_id": 1},
            ("258902000", 1_276_256_772_451, 55.3168, 14.730163),
        ),
    ],
)
def test_real_samples(name, accepted, rejected, first):
    points, found = read(real_data(f"formats/{name}").read_bytes(), name)
    assert (len(points), Counter(reason for reason, _ in found)) == (accepted, rejected)
    assert rows(points)[0][: len(first)] == first


@pytest.mark.parametrize("way", SAVED)
def test_a_mutated_file_never_raises_and_never_vanishes(way):
    chance = random.Random(way)
    for _ in range(int(os.environ.get("EXAMPLES", 40))):
        content = mutated(SAVED[way][1], chance)
        points, rejected = read(content)
        assert len(points) or rejected, content
