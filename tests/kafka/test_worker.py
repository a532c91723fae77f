"""The whole service on the real broker."""

import asyncio
import base64
import time

import jsonschema
import orjson
from aiokafka import AIOKafkaProducer

from deploy.kafka.broker import free_port
from stream_miner.kafka.client.connections import connected
from stream_miner.kafka.schemas import documents
from tests.kafka.service import in_order, messages
from tests.support import apply_events, drive, named, place, real_data, replayed, run

ROUTES = '[window]\nsize = "20min"\n[miners.busy]\nkind = "route"\nmin_support = 4\n'
LIVE = '[window]\nsize = "6s"\nslide = "1s"\nlateness = "1s"\noutage = "2s"\n'
LIVE += '[miners.busy]\nkind = "route"\nmin_length = "50m"\nmin_support = 2\n'


def test_subscribe_prints_the_events_of_the_broker_free_replay(service, fleet):
    kafka = service(ROUTES)
    expected = kafka.run("replay", fleet[1]).stdout
    worker = kafka.start("worker")
    kafka.wait_for(lambda: len(kafka.records(kafka.topics.panes)) >= 3)  # every partition has been idle
    assert kafka.run("replay", fleet[1], "--to-kafka").returncode == 0
    events = kafka.all_events(expected.count("\n"))
    time.sleep(1.5)  # the silence after a replay must add nothing
    assert kafka.run("subscribe", "--from-beginning", "--no-follow").stdout == expected

    standing = map(orjson.loads, kafka.run("subscribe", "--no-follow", "--miner", "busy").stdout.splitlines())
    assert {event["id"]: event for event in standing} == apply_events({}, events) != {}
    for record in kafka.records(kafka.topics.points)[:200]:
        jsonschema.validate(orjson.loads(record.value), documents()[f"{record.key.decode().split('/')[1]}.schema.json"])

    again = kafka.run("replay", fleet[1], "--to-kafka")
    assert (again.returncode, "set a new `name`" in again.stderr) == (2, True)
    worker.terminate()
    assert worker.wait(30) == 0
    assert {orjson.loads(line)["level"] for line in kafka.log.read_text().splitlines() if line[0] == "{"} == {"info"}


def test_bad_messages_are_rejected_and_no_good_point_is_lost(service):
    kafka = service('[window]\noutage = "0s"\n[miners.busy]\nkind = "route"\nmin_support = 2\n')
    good = messages(sorted(drive("a", 0) + drive("b", 1) + drive("c", 200, 5000), key=lambda row: row[1]))
    bad = [b"{bad", None, b"\xff\xfe", b"1,2", b"[" * 5000, b'{"id":"a","time":"2099-01-01T00:00:00Z","lat":1,"lon":1}']
    kafka.send([*good[:5], *bad, good[0], *good[5:]], partition=0)
    worker = kafka.start("worker")
    slides = kafka.wait_for(lambda: named(kafka.events(), "slide")[3:])
    assert (slides[0]["points"], slides[0]["patterns"]) == (24, 1)
    rejections = kafka.values(kafka.topics.rejected)
    assert [rejection["reason"] for rejection in rejections] == ["malformed"] * 5 + ["future", "duplicate"]
    assert [rejection["bytes"] and base64.b64decode(rejection["bytes"]) for rejection in rejections[:6]] == bad
    assert [rejection["origin"]["offset"] for rejection in rejections[:6]] == list(range(5, 11))
    assert (
        list(map(orjson.loads, kafka.run("subscribe", "--rejected", "--no-follow").stdout.splitlines())) == rejections
    )
    for rejection in rejections:
        jsonschema.validate(rejection, documents()["rejection.schema.json"])
    counted = {
        reason: worker.metric("rejections_total", reason=reason) for reason in ("malformed", "duplicate", "late")
    }
    assert counted == {"malformed": [5], "duplicate": [1], "late": [0]}


def test_aborted_points_and_panes_are_not_read(service, fleet):
    kafka = service(ROUTES)

    async def abort():
        async with connected(AIOKafkaProducer, kafka.config, transactional_id=kafka.config.name) as producer:
            await producer.begin_transaction()
            for topic in (kafka.topics.points, kafka.topics.panes):
                await producer.send_and_wait(topic, b"aborted", partition=0)
            await producer.abort_transaction()

    asyncio.run(abort())
    kafka.run("replay", fleet[1], "--to-kafka")
    kafka.start("worker")
    expected = in_order(replayed(fleet[0], kafka.config))
    assert kafka.all_events(len(expected)) == expected
    assert kafka.records(kafka.topics.rejected) == []


def test_a_live_feed_that_falls_silent_has_its_patterns_end(service):
    kafka = service(LIVE)
    kafka.start("worker")
    kafka.wait_for(lambda: kafka.records(kafka.topics.panes))
    now_ms = round(1000 * time.time())
    kafka.send(
        messages([(car, now_ms + 500 * (n - 5), *place(30 * n, 0)) for n in range(5) for car in "ab"]), partition=0
    )
    events = kafka.wait_for(
        lambda: [slide["points"] for slide in named(kafka.events(), "slide")][-3:] == [0] * 3 and kafka.events()
    )
    assert named(events, "appeared")
    assert apply_events({}, events) == {}
    assert kafka.records(kafka.topics.current)
    assert kafka.current() == {}


def test_a_foreign_pane_stops_the_worker_with_the_cause(service):
    kafka = service()
    kafka.send([b"not a pane"], kafka.topics.panes, partition=0)
    result = kafka.run("worker")
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "was not written by stream-miner" in result.stderr


def test_topics_create_can_be_repeated_and_is_asked_for(service, monkeypatch):
    kafka = service()
    assert kafka.run("topics", "create").stdout.count(": exists") == 8
    monkeypatch.setenv("STREAM_MINER_NAME", "never-created")
    result = kafka.run("worker")
    assert (result.returncode, "run `stream-miner topics create`" in result.stderr) == (2, True)


def test_an_absent_broker_is_one_line(monkeypatch):
    monkeypatch.setenv("STREAM_MINER_KAFKA__BOOTSTRAP_SERVERS", f"127.0.0.1:{free_port()}")
    result = run("subscribe")
    assert (result.returncode, result.stderr.count("\n"), "cannot reach Kafka" in result.stderr) == (1, 1, True)


def test_all_of_porto_through_kafka(service):
    porto, kafka = (
        real_data("porto/porto_7733_trips.csv.gz"),
        service('[window]\nsize = "2h"\nslide = "10min"\n[miners.busy]\nkind = "route"'),
    )
    kafka.start("worker")
    assert kafka.run("replay", porto, "--to-kafka").returncode == 0
    expected = kafka.run("replay", porto).stdout
    kafka.all_events(expected.count("\n"))
    assert kafka.run("subscribe", "--from-beginning", "--no-follow").stdout == expected


def test_a_broker_restart_is_announced_and_changes_no_event(service, broker, fleet):
    kafka = service(ROUTES + '[worker]\nstall_timeout = "3s"')
    expected = in_order(replayed(fleet[0], kafka.config))
    worker = kafka.start("worker")
    kafka.start("replay", fleet[1], "--to-kafka", "--speed", 300)
    kafka.all_events(30)
    broker.stop()
    try:
        kafka.wait_for(lambda: "cannot be reached" in kafka.log.read_text(), 30)
        kafka.wait_for(lambda: worker.get("/readyz") == (503, "Kafka does not answer\n"), 30)
        kafka.wait_for(lambda: worker.get("/healthz")[1].startswith(("no progress", "stuck")), 30)
    finally:
        broker.start()
    assert kafka.all_events(len(expected)) == expected
    kafka.wait_for(worker.is_ready)


def test_an_interrupted_replay_sends_its_end_marks(service, fleet):
    kafka = service(ROUTES)
    replay = kafka.start("replay", fleet[1], "--to-kafka", "--speed", 60)
    kafka.wait_for(lambda: len(kafka.records(kafka.topics.points)) > 20)
    replay.terminate()
    assert replay.wait(30) != 0
    last = {record.partition: orjson.loads(record.value) for record in kafka.records(kafka.topics.points)}
    assert [message.get("mark") for message in last.values()] == ["end"] * 3
    assert "Traceback" not in kafka.log.read_text()
