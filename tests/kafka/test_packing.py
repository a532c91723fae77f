import numpy as np
import pytest

from stream_miner.errors import ServiceError
from stream_miner.kafka.client.messages import MAX_VALUE_BYTES
from stream_miner.kafka.state.codec import pack, unpack
from stream_miner.kafka.state.records import encode_pane
from stream_miner.model.panes import Mark, Pane
from stream_miner.model.points import FIX, Points
from tests.fleet import simulate_fleet


def test_values_come_back():
    rows = np.ones(3, FIX)
    found = unpack(pack({"$": [1, {"$": "text"}], "rows": rows, "pair": Mark("end", 5)}), "it")
    assert (found["$"], found["pair"], found["rows"].dtype) == ([1, {"$": "text"}], ["end", 5], FIX)
    assert found["rows"].tolist() == rows.tolist()


def test_a_large_pane_is_split_and_only_its_last_part_has_the_mark():
    points = Points.join([simulate_fleet()] * 8)
    values = list(encode_pane(Pane(points, points.time_ms, Mark("slide", 7))))
    parts = [unpack(value, "it") for value in values]
    assert len(values) > 1
    assert max(map(len, values)) <= MAX_VALUE_BYTES
    assert [part["mark"] for part in parts] == [None] * (len(parts) - 1) + [["slide", 7]]
    assert Points.join([part["points"] for part in parts]).id.tolist() == points.id.tolist()


@pytest.mark.parametrize(("data", "message"), [(b"{}", "not written by"), (b"SMNR\x09\0\0\0\0\0", "version 9")])
def test_unknown_state_is_refused(data, message):
    with pytest.raises(ServiceError, match=message):
        unpack(data, "it")
