"""Several workers, several input topics, and backlogs."""

import shutil
import time
from dataclasses import replace

import jsonschema
import numpy as np
import orjson
from confluent_kafka import Consumer

from stream_miner.kafka.stages.back_pressure import CREDIT_POINTS
from stream_miner.kafka.state.records import decode_fixes
from stream_miner.write.logs import write_log
from tests.kafka.service import in_order, messages
from tests.support import ROOT, T0_MS, drive, named, replayed

SPLIT = '[window]\nsize = "20min"\n[miners.busy]\nkind = "route"\nmin_support = 2\nsplit_by = "operator"\n'
CHEAP = '[window]\nsize = "5min"\n[miners.cells]\nkind = "colocation"\nmin_members = 100000\n'


def read_with_librdkafka(kafka, topics, is_enough):
    options = {"bootstrap.servers": kafka.config.kafka.bootstrap_servers, "group.id": f"{kafka.config.name}-reader"}
    consumer = Consumer({**options, "auto.offset.reset": "earliest", "isolation.level": "read_committed"})
    consumer.subscribe(topics)
    found = {topic: [] for topic in topics}

    def read():
        for message in consumer.consume(10_000, 0.2):
            found[message.topic()].append((message.key(), message.value()))
        return is_enough(found)

    try:
        kafka.wait_for(read)
    finally:
        consumer.close()
    return found


def test_two_workers_share_the_splits_and_another_client_reads_their_events(service, fleet, tmp_path):
    kafka = service(f'{SPLIT}[miners.together]\nkind = "convoy"\n')
    workers = [kafka.start("worker"), kafka.start("worker")]
    kafka.wait_for(lambda: all(worker.is_ready() and 0 < len(worker.metric("lag_records")) < 20 for worker in workers))
    kafka.send([b"{bad"])
    kafka.run("replay", fleet[1], shutil.copy(fleet[1], tmp_path), "--to-kafka")  # every point twice
    expected = in_order(replayed(fleet[0], kafka.config))
    assert kafka.all_events(len(expected)) == expected
    slides = [worker.metric("events_total", miner="busy", event="slide")[0] for worker in workers]
    assert 0.4 < slides[0] / sum(slides) < 0.6

    topics = {kafka.topics.patterns: "event", kafka.topics.current: "event", kafka.topics.rejected: "rejection"}
    counts = {topic: len(kafka.records(topic)) for topic in topics}
    assert counts[kafka.topics.rejected] == 1 + len(fleet[0])
    found = read_with_librdkafka(kafka, list(topics), lambda found: {t: len(found[t]) for t in topics} == counts)
    assert in_order([orjson.loads(value) for _, value in found[kafka.topics.patterns]]) == expected
    for topic, name in topics.items():
        validator = jsonschema.Draft202012Validator(
            orjson.loads((ROOT / "topics" / f"{name}.schema.json").read_bytes())
        )
        for key, value in found[topic]:
            if value is not None:
                validator.validate(message := orjson.loads(value))
                assert key == (message["id"].encode() if name == "event" else None)


def test_each_fix_is_stored_once_and_partitions_can_be_added_for_new_lanes(service, fleet, tmp_path):
    kafka = service(f"mining_partitions = 1\n{CHEAP.replace('5min', '2h')}")
    kafka.run("replay", fleet[1], "--to-kafka")
    worker = kafka.start("worker")
    kafka.all_events(len(replayed(fleet[0], kafka.config)))
    worker.terminate()
    worker.wait(30)

    kafka.configure(f"mining_partitions = 4\n{SPLIT.replace('20min', '2h')}")
    assert f"{kafka.topics.lanes}: now has 4 partitions" in kafka.run("topics", "create").stdout
    kafka.start("worker")
    later = replace(fleet[0], time_ms=fleet[0].time_ms + 7_200_000)
    write_log([later], tmp_path / "later.csv")
    kafka.run("replay", tmp_path / "later.csv", "--to-kafka")
    last = named(replayed(later, kafka.config), "slide")[-1]["window_end"]
    kafka.wait_for(lambda: sum(slide["window_end"] == last for slide in named(kafka.events(), "slide")) == 9)
    assert {record.partition for record in kafka.records(kafka.topics.lanes)} == {0, 1, 2, 3}
    fixes = [decode_fixes(record.value) for record in kafka.records(kafka.topics.slides)]
    assert sum(map(len, fixes)) == 2 * len(fleet[0])


def test_sources_have_their_own_formats_and_objects_and_any_compression(service):
    tables = """
    [sources.porto]
    [sources.braga]
    topic = "braga-buses"
    id = "bus.number"
    time = "at"
    [miners.together]
    kind = "convoy"
    [miners.apart]
    kind = "route"
    min_support = 1
    split_by = "source"
    """
    kafka, fixes = service(tables), drive("7", 0, fixes=48)
    for number, compression in enumerate(("gzip", "snappy", "lz4", "zstd")):
        kafka.send(messages(fixes[12 * number :][:12]), compression=compression, partition=0)
    buses = [{"bus": {"number": name}, "at": time_ms, "lat": lat, "lon": lon} for name, time_ms, lat, lon, *_ in fixes]
    kafka.send(map(orjson.dumps, buses), "braga-buses", partition=1)
    kafka.start("worker")
    convoy = kafka.wait_for(lambda: [new for new in named(kafka.events(), "appeared") if new["miner"] == "together"])
    assert convoy[0]["members"] == ["braga/7", "porto/7"]
    assert {new["split"] for new in named(kafka.events(), "appeared") if new["miner"] == "apart"} == {"braga", "porto"}
    assert kafka.records(kafka.topics.rejected) == []


def backlog(name, start_ms, minutes):
    """Messages that each hold a fix of 1,000 vehicles."""
    for time_ms in range(start_ms, start_ms + 60_000 * minutes, 10_000):
        lon = np.linspace(1, 2, 1000) + (time_ms - start_ms) * 1e-8
        yield orjson.dumps(
            [{"id": f"{name}{n}", "time": time_ms, "lat": 45.0, "lon": x} for n, x in enumerate(lon.tolist())]
        )


def test_a_partition_far_ahead_waits_in_kafka_and_nothing_is_late(service):
    kafka = service(CHEAP)
    kafka.send(backlog("ahead", T0_MS + 7_200_000, 100), partition=0)
    kafka.send(backlog("behind", T0_MS, 100), partition=1)
    worker, waiting, held = kafka.start("worker"), [0], [0]

    def is_done():
        waiting.extend(worker.metric("waiting_points"))
        held.extend(worker.metric("held"))
        return sum(worker.metric("points_total")) == 1_200_000 and worker.metric("waiting_points")[0] < 10_000

    kafka.wait_for(is_done)
    assert max(held) == 1
    assert CREDIT_POINTS < max(waiting) < 4 * CREDIT_POINTS
    assert kafka.records(kafka.topics.rejected) == []


def test_partitions_that_were_idle_before_an_outage_are_waited_for(service):
    kafka = service(CHEAP)
    kafka.send(messages(drive("early", -200)), partition=0)
    worker = kafka.start("worker")
    kafka.wait_for(kafka.events)
    time.sleep(1.5)
    worker.terminate()
    worker.wait(30)
    for partition in range(3):
        kafka.send(backlog(f"p{partition}-", T0_MS, 20), partition=partition)
    kafka.start("worker")
    kafka.wait_for(lambda: named(kafka.events(), "slide")[-1]["window_end"] >= "2024-01-01T08:19:00Z")
    slides = {slide["window_end"][11:16]: slide["points"] for slide in named(kafka.events(), "slide")}
    assert [slides[f"08:{minute:02}"] for minute in range(5, 20)] == [3 * 30_000] * 15


def test_a_partition_of_garbage_or_of_a_stuck_clock_holds_nothing_up(service):
    kafka = service('[window]\nsize = "1min"\nslide = "1s"\nlateness = "0s"\n[miners.together]\nkind = "convoy"\n')
    worker, start_ms = kafka.start("worker"), round(1000 * time.time())

    def has_moved_on():
        kafka.send([b"garbage"], partition=0)
        kafka.send(messages([("parked", start_ms, 45.0, 1.0)]), partition=1)
        kafka.send(messages([("moving", round(1000 * time.time()), 46.0, 1.0)]), partition=2)
        return (
            sum(worker.metric("events_total", event="slide")) > 3 and worker.metric("event_clock_delay_seconds")[0] < 3
        )

    kafka.wait_for(has_moved_on, 60)
    assert worker.get("/healthz") == worker.get("/readyz") == (200, "ok\n")
    assert len(worker.metric("lag_records")) == 3 + 1 + 16
