"""Faults, restarts with other settings, and state that must be refused."""

import time

import orjson
import pytest
from aiokafka import TopicPartition
from aiokafka.admin import NewPartitions, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from tests.kafka.faults import FAULTS, MINERS, FaultRun
from tests.kafka.service import in_order
from tests.support import apply_events, named, replayed

WINDOW = '[window]\nsize = "20min"\n'
BUSY = '[miners.busy]\nkind = "route"\nmin_support = 4\n'
CROSSINGS = '[miners.crossings]\nkind = "sequence"\nplaces = "h3:7"\nvisit = "pass"\n'


def test_no_fault_loses_doubles_or_changes_an_event(service, broker):
    assert FaultRun(service(MINERS), broker, len(FAULTS), seed=3).run() > 1000


def test_a_restart_ends_a_removed_miner_and_gives_a_new_one_the_whole_window(service, fleet, tmp_path):
    kafka = service(WINDOW + BUSY + '[miners.gone]\nkind = "route"\nmin_support = 3\n')
    points, (header, *lines) = fleet[0], fleet[1].read_text().splitlines(keepends=True)
    half = int((points.time_ms < points.time_ms[0] // 60_000 * 60_000 + 50 * 60_000).sum())
    for name, part in (("first", lines[:half]), ("second", lines[half:])):
        (tmp_path / f"{name}.csv").write_text(header + "".join(part))
    worker = kafka.start("worker")
    kafka.run("replay", tmp_path / "first.csv", "--to-kafka")
    before = kafka.all_events(len(replayed(points[:half], kafka.config)))
    worker.terminate()
    assert worker.wait(30) == 0

    kafka.configure(WINDOW + BUSY.replace("4", '6\nslack = "0%"') + CROSSINGS)
    kafka.start("worker")
    kafka.run("replay", tmp_path / "second.csv", "--to-kafka")
    afresh = in_order(replayed(points, kafka.config))
    last = named(afresh, "slide")[-1]["window_end"]
    kafka.wait_for(lambda: sum(slide["window_end"] == last for slide in named(kafka.events(), "slide")) == 2)
    events = in_order(kafka.events())
    removed = {event["id"] for event in events if event["properties"].get("reason") == "miner_removed"}
    assert removed == {key for key in apply_events({}, before) if key.startswith("gone/")} != set()
    assert kafka.current() == apply_events({}, events)
    assert all(
        route["support"] >= 6
        for route in named(kafka.current().values(), "appeared", "changed")
        if route["miner"] == "busy"
    )
    first = next(slide for slide in named(events, "slide") if slide["miner"] == "crossings")
    twin = next(
        slide
        for slide in named(afresh, "slide")
        if (slide["miner"], slide["window_end"]) == ("crossings", first["window_end"])
    )
    assert (first["points"], first["patterns"]) == (twin["points"], twin["patterns"])


def refusal(kafka):
    result = kafka.run("worker")
    last = orjson.loads(result.stderr.splitlines()[-1])
    assert (result.returncode > 0, last["level"], "traceback" in last) == (True, "error", False)
    return last["message"]


@pytest.mark.parametrize("lost", ["panes", "slides", "lanes"])
def test_old_records_are_deleted_and_lost_ones_are_refused(service, fleet, lost):
    kafka = service(WINDOW + BUSY)
    worker = kafka.start("worker")
    kafka.run("replay", fleet[1], "--to-kafka", "--speed", 1000)
    kafka.all_events(len(replayed(fleet[0], kafka.config)))
    mined_ms = 1000 * time.time()  # two panes that say "idle" follow, which no snapshot has taken in
    kafka.wait_for(lambda: sum(pane.timestamp > mined_ms for pane in kafka.records(kafka.topics.panes)) > 1)
    worker.terminate()
    assert worker.wait(30) == 0
    records = kafka.records(topic := getattr(kafka.topics, lost))
    assert records[0].offset > 0
    kafka.administer(
        lambda admin: admin.delete_records({TopicPartition(topic, 0): RecordsToDelete(records[-1].offset)})
    )
    assert "lost to retention" in refusal(kafka)


def test_topics_check_names_each_setting_that_loses_data(service):
    kafka = service()
    assert kafka.run("topics", "check").stdout.count(": ok") == 8
    wrong = {kafka.topics.panes: {"retention.ms": "1000"}, kafka.topics.current: {"max.message.bytes": "1000"}}
    resources = [ConfigResource(ConfigResourceType.TOPIC, name, settings) for name, settings in wrong.items()]
    kafka.administer(lambda admin: admin.alter_configs(resources))
    kafka.administer(lambda admin: admin.create_partitions({kafka.topics.lanes: NewPartitions(17)}))
    result = kafka.run("topics", "check")
    assert result.returncode == 2
    for cause in ("retention.ms=1000", "max.message.bytes=1000", "cleanup.policy=delete", "must have more partitions"):
        assert cause in result.stdout
    assert "retention.ms=1000" in refusal(kafka)
