"""The commands that talk to Kafka."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from stream_miner.cli.destinations import Destination, check_destinations
from stream_miner.cli.display import EventPrinter, compile_notice, progress_bar
from stream_miner.cli.logs import log, run_kafka, start_log
from stream_miner.config import Config
from stream_miner.errors import InputError, ServiceError
from stream_miner.kafka.client.topics import Topics, wanted_topics
from stream_miner.kafka.subscriber import rejections, subscribe
from stream_miner.kafka.topic_setup import set_up_topics
from stream_miner.model.events import Event, apply_event
from stream_miner.plan import load_config
from stream_miner.settings import read_settings
from stream_miner.write.attractiveness import attractiveness_writer
from stream_miner.write.files import FEATURE_SUFFIXES, write_ndjson

if TYPE_CHECKING:
    from stream_miner.engine.logs import OrderedLog


def create(config_file: Path | None) -> None:
    for name, outcome in run_kafka(set_up_topics(read_settings(config_file))).items():
        print(f"{name}: {outcome}")


def check(config_file: Path | None) -> None:
    from stream_miner.kafka.client.topic_check import check_topics

    config = load_config(config_file)
    problems = run_kafka(check_topics(config))
    for name in wanted_topics(config):
        own = [f"{'error' if fatal else 'warning'}: it {text}" for topic, text, fatal in problems if topic == name]
        print("\n".join(f"{name}: {line}" for line in own or ["ok"]))
    if any(problem.fatal for problem in problems):
        raise InputError("a worker would refuse these topics")


def publish(logs: list[Path], config_file: Path | None, speed: float | None) -> None:
    from stream_miner.cli.summary import say_rows
    from stream_miner.read.logs import open_logs
    from stream_miner.read.tally import Tally

    config, tally = load_config(config_file), Tally()
    with open_logs(logs, config, tally) as opened:
        publish_log(opened, config, speed)
        tally.accepted = opened.count
    say_rows(tally, f"published to {Topics.of(config).points}")


def publish_log(opened: OrderedLog, config: Config, speed: float | None) -> None:
    from stream_miner.kafka import publisher

    with progress_bar("Publishing", opened.count) as done:
        run_kafka(publisher.publish_log(opened, config, speed, done))


def worker(config_file: Path | None) -> None:
    from stream_miner.kafka.worker import run_worker

    config = load_config(config_file)
    start_log(config.worker.log_format)
    try:
        with compile_notice(tell=log.info):
            run_kafka(run_worker(config))
    except Exception as error:
        is_ours = isinstance(error, InputError | ServiceError)
        log.error("%s", error, exc_info=not is_ours)
        sys.exit(2 if isinstance(error, InputError) else 1)
    log.info("the worker has stopped")


def print_events(
    config_file: Path | None,
    miner: str | None,
    names: list[str] | None,
    from_beginning: bool,
    follow: bool,
    attractiveness: Path | None,
) -> None:
    config = load_config(config_file)
    check_destinations([Destination(attractiveness, FEATURE_SUFFIXES)], config)
    write_attractiveness = attractiveness_writer(attractiveness, config)
    standing: dict[str, Event] = {}

    async def run() -> None:
        printer = None
        async for events in subscribe(config, miner=miner, events=names, from_beginning=from_beginning, follow=follow):
            printer = printer or EventPrinter()
            printer.print(events)
            for event in events if attractiveness else ():
                apply_event(standing, event)

    run_kafka(run())
    write_attractiveness(standing.values())


def print_rejections(config_file: Path | None, from_beginning: bool, follow: bool) -> None:
    config = load_config(config_file)
    check_destinations([], config)

    async def run() -> None:
        async for batch in rejections(config, from_beginning=from_beginning or not follow, follow=follow):
            write_ndjson(batch, sys.stdout.buffer)
            sys.stdout.flush()

    run_kafka(run())
