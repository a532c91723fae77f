import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_miner.config import load_config
from stream_miner.inputs.messages import MAX_MESSAGE_BYTES, MessageDecoder
from stream_miner.tracks.reasons import Reason

GOOD = {"id": "taxi-7", "time": "2013-07-01T08:00:15Z", "lat": 41.1414, "lon": -8.6186}
TIME_MS = 1_372_665_615_000


def message(**changes):
    return orjson.dumps({**GOOD, **changes})


def decode(messages, received_ms=None, **tables):
    received = None if received_ms is None else np.full(len(messages), received_ms)
    return MessageDecoder(load_config(tables)).decode(messages, received)


def rows(points):
    return list(
        zip(points.id, points.time_ms.tolist(), points.lat.tolist(), points.lon.tolist(), points.trip, strict=True)
    )


@pytest.mark.parametrize(
    "time",
    [
        *(TIME_MS // 1000, TIME_MS / 1000, TIME_MS, TIME_MS * 1000, TIME_MS * 10**6, str(TIME_MS), "1372665615.0"),
        *("2013-07-01T09:00:15+01:00", "2013-07-01 09:00:15+01", "2013-07-01 09:00:15", "2013-07-01T09:00:15.000"),
    ],
)
def test_spellings_of_one_time(time):
    found = decode([message(time=time, lat="41.1414")], timezone="Europe/Lisbon")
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
    miners = {"m": {"kind": "route", "split_by": "kind"}}
    found = decode([message(kind=value) for value in (31, 31.0, "31.00", "031", 31.5)], miners=miners)
    assert found.points.attributes["kind"].tolist() == ["31", "31", "31", "031", "31.5"]


def test_the_users_own_field_names():
    point = b'{"bus": 7, "at": 1372665615, "Latitude": 41.1, "lng": -8.6, "id": "message-1"}'
    assert rows(decode([point], input={"id": "bus", "time": "at"}).points) == [("7", TIME_MS, 41.1, -8.6, "")]


VALUES = st.sampled_from([None, True, 7, 7.0, 7.5, 2**64 - 1, 1e22, 1e-7, "7", "007", " a ", [], TIME_MS, GOOD["time"]])
MESSAGES = st.dictionaries(st.sampled_from([*GOOD, "trip", "valid", "other"]), VALUES, max_size=2).map(
    lambda own: message(**own)
)


@given(st.lists(MESSAGES | st.binary(max_size=5), min_size=1, max_size=30))
def test_a_message_reads_the_same_in_any_batch(messages):
    together, alone = decode(messages), [decode([one]) for one in messages]
    assert rows(together.points) == [row for one in alone for row in rows(one.points)]
    assert [bad.reason for bad in sorted(together.rejections)] == [
        bad.reason for one in alone for bad in one.rejections
    ]
