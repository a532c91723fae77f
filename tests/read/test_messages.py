import time
import tracemalloc

import numpy as np
import orjson
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_miner.model.reasons import Reason
from stream_miner.plan import load_config
from stream_miner.read.messages import limits
from stream_miner.read.messages.decoder import MAX_MESSAGE_BYTES, MessageDecoder
from stream_miner.read.names import Names
from stream_miner.read.table import check_table

GOOD = {"id": "taxi-7", "time": "2013-07-01T08:00:15Z", "lat": 41.1414, "lon": -8.6186}
TIME_MS = 1_372_665_615_000


def message(**changes):
    return orjson.dumps({**GOOD, **changes})


def decode(messages, received_ms=None, keys=None, **tables):
    received = None if received_ms is None else np.full(len(messages), received_ms)
    return MessageDecoder(load_config(tables)).decode(messages, received, keys)


def reading(*attributes):
    """Miners that make the decoder keep these attributes."""
    return {f"m{number}": {"kind": "route", "split_by": name} for number, name in enumerate(attributes)}


def reasons(found):
    return [bad.reason.name for bad in found.rejections]


def rows(points):
    return list(
        zip(points.id, points.time_ms.tolist(), points.lat.tolist(), points.lon.tolist(), points.trip, strict=True)
    )


@pytest.mark.parametrize(
    "spelling",
    [
        *(TIME_MS // 1000, TIME_MS / 1000, TIME_MS, TIME_MS * 1000, TIME_MS * 10**6, str(TIME_MS), "1372665615.0"),
        *("2013-07-01T09:00:15+01:00", "2013-07-01 09:00:15+01", "2013-07-01 09:00:15", "2013-07-01T09:00:15.000"),
    ],
)
def test_spellings_of_one_time(spelling):
    found = decode([message(time=spelling, lat="41.1414")], timezone="Europe/Lisbon")
    assert rows(found.points) == [("taxi-7", TIME_MS, 41.1414, -8.6186, "")]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        *[(text, Reason.malformed) for text in (b"{bad", None, b"", b"\xff\xfe", b"1,2", b"[]", b"7", b'{"a":1}')],
        (b"[" * 100_000, Reason.malformed),
        (message()[:-1], Reason.malformed),
        (b" " * MAX_MESSAGE_BYTES + message(), Reason.too_large),
        (message(id="x" * 257), Reason.too_large),
        *[(message(id=value), Reason.bad_id) for value in ("", " ", None, {"a": 1})],
        *[(message(time=value), Reason.bad_time) for value in (None, "noon", -1, 1e300, True, "2013-02-30T00:00:00Z")],
        *[(message(lat=value), Reason.bad_position) for value in (91, None, "NaN", [1], True)],
        (message(lon=181), Reason.bad_position),
        (message(lat=0, lon=0), Reason.bad_position),
        (message(valid=False), Reason.invalid),
        (message(time=TIME_MS + 301_000), Reason.future),
    ],
    ids=lambda value: repr(value)[:60],
)
def test_a_bad_message_is_rejected_and_its_neighbours_are_kept(bad, reason):
    found = decode([message(id="before"), bad, message(id="after", lat=51.5, lon=0)], TIME_MS)
    assert (found.points.id.tolist(), found.messages.tolist()) == (["before", "after"], [0, 2])
    assert [(rejection.message, rejection.reason) for rejection in found.rejections] == [(1, reason)]


def test_an_array_keeps_its_good_points():
    found = decode([orjson.dumps([GOOD, 5, {**GOOD, "lat": 99}, {**GOOD, "trip": 7}])])
    assert found.points.trip.tolist() == ["", "7"]
    assert sorted(rejection.item for rejection in found.rejections) == [1, 2]


def test_a_whole_number_is_one_attribute_value_however_it_is_written():
    found = decode([message(kind=value) for value in (31, 31.0, "31.00", "031", 31.5)], miners=reading("kind"))
    assert found.points.attributes["kind"].tolist() == ["31", "31", "31", "031", "31.5"]


def test_the_users_own_field_names():
    point = b'{"bus": 7, "at": 1372665615, "Latitude": 41.1, "lng": -8.6, "id": "message-1"}'
    assert rows(decode([point], input={"id": "bus", "time": "at"}).points) == [("7", TIME_MS, 41.1, -8.6, "")]


def test_dotted_paths_reach_into_objects_and_lists():
    feature = {"geometry": {"coordinates": [-8.6, 41.1]}, "p": {"bus": "007", "at": [TIME_MS], "io": {"on": True}}}
    paths = {"id": "p.bus", "time": "p.at.-1", "lat": "geometry.coordinates.1", "lon": "geometry.coordinates.0"}
    broken = [{**feature, "geometry": {"coordinates": value}} for value in ([-8.6], "41", None)]
    flat = {"p.bus": 7, "p.at.-1": TIME_MS, "geometry.coordinates.1": 1.5, "geometry.coordinates.0": 2.5, "p.run": 3}
    messages = list(map(orjson.dumps, [feature, *broken, {"p": 1}, flat]))
    found = decode(messages, input={**paths, "trip": "p.run"}, miners=reading("p.io.on"))
    assert rows(found.points) == [("007", TIME_MS, 41.1, -8.6, ""), ("7", TIME_MS, 1.5, 2.5, "3")]
    assert found.points.attributes["p.io.on"].tolist() == ["true", ""]
    assert reasons(found) == ["bad_position"] * 3 + ["malformed"]
    assert "`input." in found.rejections[-1].detail


def test_each_topic_may_have_its_own_settings():
    config = load_config({"input": {"id": "bus"}})
    decoder = MessageDecoder(config, config.input.model_copy(update={"id": "tram"}))
    assert decoder.decode([message(bus=1, tram=2)]).points.id.tolist() == ["2"]


def test_ids_are_text():
    assert decode([message(id=name) for name in ("007", 7, "7", 7.0)]).points.id.tolist() == ["007", "7", "7", "7"]


def test_two_candidate_ids_name_the_setting():
    [bad] = decode([b'{"device": 1, "vehicle": 2, "time": 1372665615, "lat": 1, "lon": 2}']).rejections
    assert bad.reason == Reason.malformed and "`input.id`" in bad.detail


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"time": "03/04/2024 08:00"}, "`input.time_format`"),
        ({"lat": 116.4, "lon": 39.9}, "swapped"),
        ({"lat": 164_512.5, "lon": -40_210.0}, "metres"),
    ],
)
def test_a_rejection_names_its_cause_where_the_values_show_it(changes, said):
    [bad] = decode([message(**changes)]).rejections
    assert said in bad.detail


@pytest.mark.parametrize(
    ("time_format", "written"),
    [
        ("day-first", "01/07/2013 08:00:15"),
        ("month-first", "7/1/2013 8:00:15 AM"),
        ("%Y-%d-%m %H:%M:%S", "2013-01-07 08:00:15"),
        ("%y%m%d%H%M%S", 130701080015),
        ("spreadsheet", 41456.333507),
    ],
)
def test_a_time_format_settles_what_a_message_cannot(time_format, written):
    found = decode([message(time=written), message(time=None)], input={"time_format": time_format})
    assert (found.points.time_ms.tolist(), reasons(found)) == ([TIME_MS], ["bad_time"])


def test_a_heartbeat_has_its_device_time():
    sent = (TIME_MS + 60_000, TIME_MS - 60_000, None, "soon")
    found = decode([message(device_time=value) for value in sent])
    assert (found.points.time_ms - TIME_MS).tolist() == [60_000, 0, 0, 0]


def test_a_local_time_in_the_repeated_hour_is_settled_by_its_record_alone():
    first_pass_ms = 1_729_989_000_000  # 01:30 in Lisbon on 27 October 2024, which came again an hour later
    times = ["2024-10-27 01:30:00", "2024-10-27 01:50:00", "2024-10-27 01:30:00"]
    decoder = MessageDecoder(load_config({"timezone": "Europe/Lisbon"}))
    messages = [message(time=text) for text in times]
    live_ms = first_pass_ms + np.array([0, 1_200_000, 3_600_000])
    assert decoder.decode(messages, live_ms + 2000).points.time_ms.tolist() == live_ms.tolist()
    assert decoder.decode(messages).points.time_ms.tolist() == live_ms.tolist()  # in a file, by their order
    next_day = decoder.decode(messages, live_ms + 86_400_000).points.time_ms
    assert next_day[0] == next_day[2]


@pytest.mark.parametrize(
    ("make", "reason", "said"),
    [
        (lambda: b"[" + message() * 500_000, "too_large", "16 MiB"),
        (lambda: b"[" + b"[]," * 5_000_000 + b"1]", "too_large", "values"),
        (lambda: b"[" * 15_000_000, "too_large", "values"),
        (lambda: b"[" + b"{}," * limits.MAX_POINTS + b"{}]", "too_large", "points"),
        (lambda: message(**{f"f{number}": 1 for number in range(limits.MAX_FIELDS)}), "too_large", "fields"),
        (lambda: message()[:-1] + b',"deep":' + b"[" * 1025 + b"]" * 1025 + b"}", "malformed", ""),
    ],
    ids=["bytes", "values", "brackets", "points", "fields", "depth"],
)
def test_a_message_past_a_limit_is_refused_quickly_and_in_little_memory(make, reason, said):
    decoder, batch = MessageDecoder(load_config()), [message(), make(), message()]
    decoder.decode(batch[:1])
    tracemalloc.start()
    start_s = time.process_time()
    found = decoder.decode(batch)
    spent_s, peak_bytes = time.process_time() - start_s, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.messages.tolist(), reasons(found)) == ([0, 2], [reason])
    assert said in found.rejections[0].detail
    assert spent_s < 1 and peak_bytes < 30 << 20


def test_a_message_at_the_limits_is_read():
    widest = message(**{f"f{number}": 1 for number in range(limits.MAX_FIELDS - len(GOOD))})
    found = decode([widest, orjson.dumps([GOOD] * limits.MAX_POINTS)])
    assert (len(found.points), found.rejections) == (limits.MAX_POINTS + 1, [])


TIMES = [
    GOOD["time"],
    "2013-07-01 08:00:15",
    "2013-07-01T08:00:15.25+05:30",
    "2013-07-01\n",
    "03/04/2013 08:00",
    "noon",
]
VALUES = st.sampled_from(
    [
        None,
        True,
        False,
        7,
        7.0,
        7.5,
        2**64 - 1,
        1e22,
        1e-7,
        "7",
        "007",
        "7,5",
        " a ",
        "é" * 129,
        [],
        {},
        TIME_MS,
        *TIMES,
    ]
)
POINTS = st.builds(
    lambda own, lacking: {name: value for name, value in (GOOD | own).items() if name != lacking},
    st.dictionaries(st.sampled_from([*GOOD, "trip", "valid", "device_time", "kind", "Kind", "ID"]), VALUES, max_size=3),
    st.sampled_from([None, None, None, "id", "lat"]),
)
HALVES = st.sampled_from([message()[:30], message()[30:], b"[" + message(), message() + b"]", message() * 2, None])
MESSAGES = (POINTS | st.lists(POINTS | VALUES, max_size=3)).map(orjson.dumps) | HALVES | st.binary(max_size=5)


def assert_reads_as_one_by_one(messages, config, received_ms=TIME_MS):
    """By one decoder for the batch, and by a new one for each message."""

    def read(batch, first):
        found = MessageDecoder(config).decode(batch, np.full(len(batch), received_ms))
        attributes = (found.points.attribute(name) for name in config.attributes)
        points = list(zip((found.messages + first).tolist(), rows(found.points), *attributes, strict=True))
        return points, [bad._replace(message=bad.message + first) for bad in found.rejections]

    points, rejections = read(messages, 0)
    alone = [read([one], place) for place, one in enumerate(messages)]
    assert points == [point for some, _ in alone for point in some]
    assert rejections == [bad for _, some in alone for bad in some]
    assert {point[0] for point in points} | {bad.message for bad in rejections} == set(range(len(messages)))


@given(st.lists(MESSAGES, max_size=30), st.sampled_from(["UTC", "Europe/Lisbon"]))
def test_a_message_reads_the_same_in_any_batch(messages, timezone):
    assert_reads_as_one_by_one(messages, load_config({"timezone": timezone, "miners": reading("kind")}))


def digits(low, high, width=2):
    return st.integers(low, high).map(lambda number: f"{number:0{width}}")


def joined(*parts):
    return st.tuples(*(st.just(part) if isinstance(part, str) else part for part in parts)).map("".join)


WRITTEN_TIMES = joined(
    *(st.sampled_from(["1969", "1970", "2000", "2023", "2024", "2100"]), "-", digits(0, 13), "-"),
    *(digits(0, 1) | digits(27, 32), st.sampled_from("T "), digits(0, 24), ":", digits(0, 60), ":", digits(0, 60)),
    st.sampled_from(["", ".5", ".123", ".999999", ".123456789"]),
    st.sampled_from(["", "Z", "+00:00", "-03:30", "+14:00", "+0100"]),
)
NUMBER_TIMES = st.builds(lambda time_s, unit: time_s * unit, st.floats(-10, 5e9), st.sampled_from([1, 1e3, 1e6]))
TEXTS = st.sampled_from([None, "", " a ", "007", "31.0", "x" * 257, "false", "No", "1"])
DEGREES = st.sampled_from([None, "0", "41.5", " 41,5", "-91", "180", "181", "NaN", "inf", "4_1", "8°15′W", "north"])


@given(st.data(), st.sampled_from([WRITTEN_TIMES, NUMBER_TIMES]), st.sampled_from(["UTC", "Asia/Kolkata"]))
def test_a_message_reads_as_its_row_of_a_log_does(data, times, timezone):
    ids, degrees = st.just("a") | TEXTS, st.just("41.5") | DEGREES
    fields = {"id": ids, "time": times, "lat": degrees, "lon": degrees, "trip": TEXTS, "valid": TEXTS, "kind": TEXTS}
    points = data.draw(st.lists(st.fixed_dictionaries(fields), min_size=10, max_size=30))
    config = load_config({"timezone": timezone, "miners": reading("kind")})
    found = MessageDecoder(config).decode(list(map(orjson.dumps, points)))
    table = pl.DataFrame(points, schema_overrides={name: pl.String for name in fields if name != "time"})
    logged, codes = check_table(table, Names(), config)
    assert {bad.message: bad.reason for bad in found.rejections} == {row: codes[row] for row in np.flatnonzero(codes)}
    assert rows(found.points) == rows(logged)
    assert found.points.attribute("kind").tolist() == logged.attribute("kind").tolist()
