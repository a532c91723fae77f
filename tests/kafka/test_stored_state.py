"""Workers go on from what an earlier release's workers left in Kafka when they were killed."""

import asyncio
from collections import Counter
from itertools import groupby
from unittest.mock import patch

import pytest
from aiokafka.admin import NewTopic

from stream_miner.kafka.client.transactions import Owner
from stream_miner.kafka.state.codec import FORMAT_VERSION
from stream_miner.kafka.topic_setup import set_up_topics
from tests.kafka.service import in_order
from tests.kafka.stored import TABLES, put_back
from tests.support import apply_events, named


def lane_of(event):
    return event["properties"]["miner"], event["properties"]["split"]


def of_miners(events, *names):
    return [event for event in in_order(events) if event["properties"]["miner"] in names]


def run_to_the_end(kafka, unbroken):
    kafka.start("worker")
    count = len(named(unbroken, "slide"))
    try:
        kafka.wait_for(lambda: len(named(kafka.events(), "slide")) >= count)
    finally:
        kafka.stop()
    return in_order(kafka.events())


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
def test_mining_goes_on_from_stored_state(version, broker, tmp_path):
    kafka, unbroken = put_back(version, broker.address, tmp_path)
    assert 0 < len(kafka.events()) < len(unbroken)
    assert run_to_the_end(kafka, unbroken) == in_order(unbroken)


def essence(events):
    """What each route's event changes, without what format 2's release defined otherwise: peaks and ranks."""
    left_out = {"seq", "events", "reason", "share", "rank", "branch_of", "peak_support", "peak_range"}
    return [
        (
            event["id"],
            event["geometry"],
            {name: own for name, own in event["properties"].items() if name not in left_out},
        )
        for event in events
    ]


def test_format_2_is_upgraded_in_place_even_if_that_is_interrupted(broker, tmp_path):
    kafka, unbroken = put_back(2, broker.address, tmp_path)
    kafka.configure(TABLES.replace("[miners.strict]", '[miners.strict]\nslack = "0%"'))
    before = in_order(kafka.events())
    reached = {slide["miner"]: slide["window_end"] for slide in named(before, "slide") if not slide["split"]}
    assert len(set(reached.values())) > 1

    assert "run `stream-miner topics create`" in kafka.run("worker").stderr
    with patch.object(Owner, "commit", side_effect=OSError), pytest.raises(OSError):
        asyncio.run(set_up_topics(kafka.config))
    with patch("stream_miner.kafka.state.upgrade.delete_topic", side_effect=OSError), pytest.raises(OSError):
        asyncio.run(set_up_topics(kafka.config))
    assert "upgrade" in kafka.run("topics", "check").stdout
    assert "format-2.checkpoints: upgraded" in kafka.run("topics", "create").stdout
    events = run_to_the_end(kafka, unbroken)

    for _, own in groupby(events, lane_of):
        numbers = [event["properties"]["seq"] for event in own]
        assert numbers == list(range(1, len(numbers) + 1))
    unchanged = ("together", "stays")
    assert of_miners(events, *unchanged) == of_miners(unbroken, *unchanged)
    assert {change["miner"] for change in named(events, "changed")} == {*unchanged, "convoys", "busy", "strict"}
    assert kafka.current() == apply_events({}, events)

    # Convoys go on under their ids, as episodes.
    convoys = apply_events({}, of_miners(before, "convoys"))
    later = of_miners(events, "convoys")[len(of_miners(before, "convoys")) :]
    firsts = [next(event["properties"] for event in later if event["id"] == key) for key in convoys]
    assert convoys
    assert {(first["event"], "started" in first) for first in firsts} == {("changed", True)}

    # Ranks add changes, in which the rest of a route is as it last was.
    found, expected = essence(of_miners(events, "strict")), essence(of_miners(unbroken, "strict"))
    assert [change for change in found if change in expected] == expected
    assert {change[2]["event"] for change in found if change not in expected} <= {"changed"}

    # With slack, the first slide ends no route that the old rules would have kept.
    routes = apply_events({}, of_miners(before, "busy"))
    first_end = named(of_miners(events, "busy"), "slide")[len(named(of_miners(before, "busy"), "slide"))]["window_end"]

    def ended_at_first(events):
        own = (event for event in of_miners(events, "busy") if event["properties"]["window_end"] == first_end)
        return {event["id"] for event in own if event["properties"]["event"] == "ended"}

    assert routes
    assert ended_at_first(events) <= ended_at_first(unbroken)

    points = Counter(record.value for record in kafka.records(kafka.topics.points) if record.key.endswith(b"point"))
    assert len(kafka.values(kafka.topics.rejected)) == points.total() - len(points) > 0


def test_no_upgrade_starts_while_a_worker_runs(service):
    kafka = service()
    worker = kafka.start("worker")
    kafka.wait_for(worker.is_ready)
    kafka.administer(lambda admin: admin.create_topics([NewTopic(kafka.topics.placement, 1, 1)]))
    kafka.wait_for_topics([kafka.topics.placement])
    result = kafka.run("topics", "create")
    assert (result.returncode, "stop all of its workers first" in result.stderr) == (1, True)
    assert worker.is_ready()
