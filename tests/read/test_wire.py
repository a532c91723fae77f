"""Each format that is known by name, with its traps."""

import os
import random
import sys
import time

import orjson
import pytest

from benchmarks.messages import (
    NESTED,
    START_MS,
    checked,
    fixes,
    gtfs_feed,
    hfp,
    nested,
    nmea,
    owntracks,
    plain,
    traccar,
)
from stream_miner.errors import InputError
from stream_miner.model.window import format_time
from stream_miner.plan import load_config
from stream_miner.read.messages import limits
from tests.read.test_messages import assert_reads_as_one_by_one, decode, reading, reasons, rows

FIX = (7, START_MS, 41.15, -8.61)


def read(name, messages, *attributes, received_ms=None, keys=None, **names):
    tables = {"miners": reading(*attributes)} if attributes else {}
    return decode(messages, received_ms, keys, input={"format": name, **names}, **tables)


def gtfs(*fix):
    return gtfs_feed([fix]).SerializeToString()


WRITERS = {"traccar": traccar, "owntracks": owntracks, "hfp": hfp, "gtfs-rt": gtfs, "nmea": nmea}


@pytest.mark.parametrize(
    ("name", "vehicle", "trip", "speed_kmh"),
    [
        ("traccar", "000000000000007", "", "18.52"),
        ("owntracks", "owntracks/user/7", "", "36"),
        ("hfp", "22/7", "2024-01-01/1081/2/09:55", "36"),
        ("gtfs-rt", "7", "t7", "36"),
        ("nmea", "7", "", "18.52"),
    ],
)
def test_a_format_gives_its_point_and_takes_plain_points_too(name, vehicle, trip, speed_kmh):
    found = read(name, [b"{bad", WRITERS[name](*FIX), None, b"", b"\xff\xfe", plain(*FIX)], "speed_kmh")
    assert rows(found.points) == [(vehicle, *FIX[1:], trip), ("taxi-7", *FIX[1:], "")]
    assert found.points.attributes["speed_kmh"].tolist() == [speed_kmh, ""]
    assert reasons(found) == ["malformed"] * 4


@pytest.mark.parametrize("name", ["traccar", "owntracks", "hfp"])
def test_a_rejection_names_the_format_that_was_not_set(name):
    [bad] = decode([WRITERS[name](*FIX)]).rejections
    assert f'`input.format = "{name}"`' in bad.detail


@pytest.mark.parametrize(
    ("name", "module", "library"), [("gtfs-rt", "gtfs", "google.transit"), ("nmea", "nmea", "pyais")]
)
def test_a_missing_library_is_named_at_the_start(monkeypatch, name, module, library):
    monkeypatch.delitem(sys.modules, f"stream_miner.read.messages.{module}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=r"pip install '\.\[feeds\]'"):
        read(name, [])


def test_traccar_heartbeats_invalid_fixes_and_events():
    heartbeat = traccar(*FIX, deviceTime=format_time(START_MS + 300_000), outdated=True)
    event = orjson.dumps({"event": {"type": "deviceOnline"}, **orjson.loads(traccar(*FIX))})
    found = read("traccar", [traccar(*FIX), heartbeat, traccar(*FIX, valid=False), event])
    assert (found.points.time_ms - START_MS).tolist() == [0, 300_000]
    assert reasons(found) == ["invalid", "not_a_point"]


def test_a_presets_fields_and_attributes_may_be_named():
    found = read("traccar", [traccar(*FIX)], "position.attributes.ignition", "ignition", "protocol", id="device.name")
    assert found.points.id.tolist() == ["lorry"]
    assert [values[0] for values in found.points.attributes.values()] == ["true", "true", "gt06"]


def test_owntracks_is_known_by_its_topic_and_never_by_tid():
    bare = owntracks(*FIX, topic=None, _id="5f1c", trip=279122, vel=-1, created_at=START_MS // 1000 + 900)
    others = [owntracks(*FIX, _type="transition"), b'{"_type":"lwt"}', b'{"_type":"encrypted","data":"x"}']
    keys = [b"owntracks/ann/phone", b'"owntracks/bob/phone"', None, b"key", None, None, None]
    found = read("owntracks", [bare, bare, bare, owntracks(*FIX), *others], "speed_kmh", keys=keys)
    assert found.points.id.tolist() == ["owntracks/ann/phone", "owntracks/bob/phone", "owntracks/user/7"]
    assert (found.points.time_ms - START_MS).tolist() == [900_000, 900_000, 0]
    assert (set(found.points.trip), found.points.attributes["speed_kmh"].tolist()) == ({""}, ["", "", "36"])
    assert reasons(found) == ["bad_id", "not_a_point", "not_a_point", "malformed"]


def test_hfp_operators_null_positions_and_other_events():
    door = hfp(*FIX).replace(b'"VP"', b'"DOO"')
    messages = [hfp(*FIX), hfp(*FIX, oper=12, start=None), hfp(*FIX, lat=None, long=None), hfp(*FIX, veh=None), door]
    found = read("hfp", messages, "desi")
    assert (found.points.id.tolist(), found.points.trip[1]) == (["22/7", "12/7"], "")
    assert found.points.attributes["desi"].tolist() == ["81", "81"]
    assert reasons(found) == ["bad_position", "bad_id", "not_a_point"]


def test_gtfs_header_time_absent_fields_and_other_entities():
    feed = gtfs_feed([FIX, (8, None, 44.81045, 0.0), FIX, FIX, FIX, (9, START_MS, 0, 0)], START_MS // 1000 + 30)
    feed.entity[0].vehicle.trip.direction_id = 0
    feed.entity[2].vehicle.position.ClearField("longitude")
    feed.entity[3].is_deleted = True
    feed.entity[4].vehicle.ClearField("vehicle")
    feed.entity.add(id="late", trip_update={"trip": {"trip_id": "t"}, "stop_time_update": [{"stop_id": "s"}]})
    found = read("gtfs-rt", [feed.SerializePartialToString()], "direction_id", "route_id")
    assert rows(found.points)[1:] == [("8", START_MS + 30_000, 44.81045, 0.0, "t8"), ("e4", *FIX[1:], "t7")]
    assert found.points.attributes["direction_id"].tolist() == ["0", "", ""]
    assert set(found.points.attributes["route_id"]) == {"r1"}
    rejected = {bad.item: bad.reason.name for bad in found.rejections}
    assert rejected == {2: "bad_position", 3: "not_a_point", 5: "bad_position", 6: "not_a_point"}


def test_gtfs_that_is_empty_undated_cut_short_or_not_utf8():
    undated, whole = gtfs_feed([(8, None, 1, 2)], None).SerializeToString(), gtfs("abc", *FIX[1:])
    messages = [gtfs_feed([]).SerializeToString(), undated, whole[:-3], b"<html>", b"\x18\x01"]
    found = read("gtfs-rt", [*messages, whole.replace(b"abc", b"a\xffc")])
    assert reasons(found) == ["not_a_point", "bad_time", "malformed", "malformed", "malformed"]
    assert found.points.id.tolist() == ["a\\xffc"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gtfs-rt", lambda: gtfs(*FIX) + b"\x12\x00" * 8_000_000),
        ("gtfs-rt", lambda: gtfs(*FIX) + b"\x12\x00" * limits.MAX_POINTS),
        ("nmea", lambda: b"x\n" * 8_000_000),
        ("nmea", lambda: b" " * limits.MAX_MESSAGE_BYTES + nmea(*FIX)),
    ],
)
def test_too_many_entities_or_lines_are_refused_quickly(name, message):
    read(name, [WRITERS[name](*FIX)])
    batch, start_s = [message()], time.process_time()
    assert reasons(read(name, batch)) == ["too_large"]
    assert time.process_time() - start_s < 1


BARE = nmea(7, None, 41.15, -8.61)


@pytest.mark.parametrize(
    ("message", "late_ms"),
    [
        (BARE, 9000),
        (f"\\{checked(f'c:{START_MS}')}\\".encode() + BARE, 0),
        (f"\\{checked('s:base')}\\".encode() + BARE, 9000),
        (b"1704096000.25 " + BARE, 250),
        (b"2024-01-01T08:00:00Z," + BARE + b"\r\n", 0),
        (b"[2024-01-01 08:00:00] " + BARE, 0),
        (BARE + b",s28437,d-097,r003669945,1704096000", 0),
        (b"$" + checked("PGHP,1,2024,1,1,8,0,0,12,219,,2190064,1,5D").encode() + b"\r\n" + BARE, 12),
    ],
)
def test_an_ais_report_has_its_receivers_time_or_else_its_records(message, late_ms):
    assert read("nmea", [message], received_ms=START_MS + 9000).points.time_ms.tolist() == [START_MS + late_ms]


@pytest.mark.parametrize("kind", [1, 2, 3, 18, 19, 27])
def test_each_type_of_ais_position_report(kind):
    unknown = 63 if kind == 27 else 102.3
    found = read(
        "nmea",
        [nmea(*FIX, type=kind, msg_type=kind), nmea(*FIX, type=kind, msg_type=kind, speed=unknown)],
        "speed_kmh",
        "type",
    )
    assert (found.points.lat, found.points.lon) == (pytest.approx(41.15, abs=0.002), pytest.approx(-8.61, abs=0.002))
    assert [values.tolist() for values in found.points.attributes.values()] == [["18.52", ""], [str(kind)] * 2]


def sentence(body):
    return f"!{checked(body)}".encode()


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (nmea(7, START_MS, 91, -8.61), "bad_position"),
        (nmea(7, START_MS, 41.15, 181), "bad_position"),
        (nmea(0, *FIX[1:]), "bad_id"),
        (BARE, "bad_time"),
        (nmea(*FIX, type=4), "not_a_point"),
        (sentence("AIVDM,2,2,1,A,1" + "0" * 27 + ",2"), "not_a_point"),
        (b"$" + checked("GPGSV,1,1,00").encode(), "not_a_point"),
        (nmea(*FIX).replace(b"!AI", b"!BS"), "malformed"),
        (nmea(*FIX).replace(b"c:17", b"c:16"), "malformed"),
        (sentence("AIVDM,1,1,,A," + BARE.split(b",")[5][:18].decode() + ",0"), "malformed"),
        (sentence("AIVDM,1,1,,A,1~~,0"), "malformed"),
    ],
)
def test_ais_that_is_no_usable_point(message, reason):
    assert reasons(read("nmea", [message])) == [reason]


def test_an_nmea_record_may_hold_many_lines():
    found = read("nmea", [b"\r\n".join([nmea(*FIX), b"noise", b"", nmea(8, *FIX[1:])])])
    assert (found.points.id.tolist(), [bad.item for bad in found.rejections]) == (["7", "8"], [1])


PIECES = [b"null", b"true", b"[]", b"{}", b'""', b"-1", b"1e400", b"9" * 25, b"\\u0000", b"\\ud800", b"\n", b'"x":']


def mutated(message, chance):
    """Bytes changed, cut or repeated, or a JSON value replaced. An NMEA checksum is mended, to get past it."""
    for _ in range(chance.choice([1, 1, 2, 4])):
        start = chance.randrange(len(message) + 1)
        stop, piece = start + chance.choice([0, 1, 1, 3, 20]), chance.choice(PIECES)
        if chance.random() < 0.5 and (colon := message.find(b'":', start)) > 0:
            start = colon + 2
            stop = min((at for end in b",}" if (at := message.find(end, start)) > 0), default=start)
        else:
            piece = chance.choice([piece, b"", chance.randbytes(1), b"%d" % chance.randrange(99), message[:start][-9:]])
        message = message[:start] + piece + message[stop:]
    before, bang, rest = message.rpartition(b"!")
    if bang and rest.isascii() and chance.random() < 0.7:
        return before + sentence(rest.partition(b"*")[0].decode())
    return message


@pytest.mark.parametrize("name", ["json", "paths", *WRITERS])
def test_mutated_messages_never_raise_and_read_as_they_do_alone(name):
    write, chance = (WRITERS | {"json": plain, "paths": nested})[name], random.Random(name)
    settings = NESTED if name == "paths" else {"format": name}
    config = load_config({"input": settings, "miners": reading("speed_kmh", "mode")})
    samples = [write(*fix) for fix in fixes(20)]
    for _ in range(int(os.environ.get("EXAMPLES", 40)) // 8):
        batch = [mutated(chance.choice(samples), chance) for _ in range(90)] + samples[:10]
        assert_reads_as_one_by_one(chance.sample(batch, len(batch)), config, START_MS)
