"""What `subscribe` gives of the topics, which these tests fill themselves."""

import asyncio
import csv

import orjson
import pytest
from aiokafka import AIOKafkaProducer
from typer.testing import CliRunner

import stream_miner
from stream_miner.cli.commands import app
from stream_miner.kafka.client.connections import connected
from tests.web.scenes import Story, ranked, route


async def publish(kafka, events):
    async with connected(AIOKafkaProducer, kafka.config) as producer:
        for event in events:
            name, key, value = event["properties"]["event"], event["id"].encode(), orjson.dumps(event)
            await producer.send(kafka.topics.patterns, value, key, partition=0)
            if name != "slide":
                await producer.send(kafka.topics.current, None if name == "ended" else value, key)


def brief(event):
    return event["properties"]["event"], event["id"].removeprefix("busy/")


@pytest.fixture
def story():
    return Story()


@pytest.fixture
def kafka(service, story):
    """Road `c` leads, and has changed since it appeared. `a` is its branch, `b` a quieter road, and `d` has ended."""
    kafka = service('[miners.busy]\nkind = "route"')
    roads = {"b": ranked(route(3, 900), 2), "c": ranked(route(9), 1), "d": ranked(route(2, 1800), 3)}
    events = story(busy={"a": ranked(route(8), branch_of="c"), **roads})
    asyncio.run(publish(kafka, events + story(busy={"c": ranked(route(9, 20), 1), "d": None})))
    return kafka


def test_ranked_routes_lead_and_a_filter_hides_none_that_stand(kafka):
    def printed(*options):
        result = CliRunner().invoke(app, ["subscribe", "--config", str(kafka.file), "--no-follow", *options])
        assert result.exit_code == 0, result.exception
        return [brief(orjson.loads(line)) for line in result.stdout.splitlines()]

    assert printed() == [("changed", "c"), ("appeared", "b"), ("appeared", "a")]
    assert printed("--event", "appeared,ended") == [("appeared", "c"), ("appeared", "b"), ("appeared", "a")]
    assert printed("--event", "ended") == []
    assert printed("--from-beginning", "--event", "changed", "--event", "ended") == [("ended", "d"), ("changed", "c")]


def test_the_episodes_of_a_topic_are_written(kafka, tmp_path):
    options = ["--config", str(kafka.file), "--from-beginning", "--no-follow", "--episodes", str(tmp_path / "e.csv")]
    assert CliRunner().invoke(app, ["subscribe", *options], catch_exceptions=False).exit_code == 0
    reasons = {row["id"]: row["reason"] for row in csv.DictReader((tmp_path / "e.csv").read_text().splitlines())}
    assert reasons == {"busy/d": "below_threshold", **{f"busy/{key}": "end_of_log" for key in "abc"}}


def test_python_follows_only_the_events_that_it_names(kafka, story):
    async def follow():
        events = stream_miner.subscribe(kafka.config, events=["appeared", "ended"])
        standing = [await anext(events) for _ in range(3)]
        await publish(kafka, story(busy={"c": ranked(route(10, 20), 1)}) + story(busy={"b": None}))
        following = await anext(events)
        await events.aclose()
        return standing, following

    standing, following = asyncio.run(asyncio.wait_for(follow(), 60))
    assert (brief(standing[0]), "reason" in standing[0]["properties"]) == (("appeared", "c"), False)
    assert brief(following) == ("ended", "b")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["appeared,end"], "there is no event 'end'; the events are appeared, changed, ended, slide"),
        ([""], "there is no event ''"),
        (["ended", "--rejected"], "--event cannot go with"),
        (["ended", "--no-follow", "--attractiveness", "cells.csv"], "--event cannot go with"),
        (["ended", "--no-follow", "--from-beginning", "--episodes", "e.csv"], "--episodes needs"),
    ],
)
def test_a_filter_that_cannot_work_is_refused(options, message, broker, monkeypatch):
    monkeypatch.setenv("STREAM_MINER_KAFKA__BOOTSTRAP_SERVERS", broker.address)
    with pytest.raises(stream_miner.InputError, match=message):
        CliRunner().invoke(app, ["subscribe", "--event", *options], catch_exceptions=False)
