"""The commands that talk to Kafka."""

import logging
import signal
import sys
import time
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar

from stream_miner.cli.display import EventPrinter, compile_notice, progress_bar, say
from stream_miner.config import Config, load_config
from stream_miner.errors import InputError
from stream_miner.kafka import clients
from stream_miner.kafka.subscribing import rejections, subscribe
from stream_miner.kafka.topics import Topics, create_topics
from stream_miner.outputs.attractiveness import attractiveness_writer
from stream_miner.outputs.events import Event, apply_event
from stream_miner.outputs.files import write_ndjson
from stream_miner.tracks.points import Points

_T = TypeVar("_T")


def create(config_file: Path | None) -> None:
    for name, created in _run(create_topics(load_config(config_file))).items():
        print(f"{name}: {'created' if created else 'exists'}")


def publish(logs: list[Path], config_file: Path | None, speed: float | None) -> None:
    from stream_miner.cli.summary import say_rows
    from stream_miner.inputs.logs import read_logs
    from stream_miner.inputs.tally import Tally

    config, tally = load_config(config_file), Tally()
    points = read_logs(logs, config, tally)
    publish_points(points, config, speed)
    tally.accepted = len(points)
    say_rows(tally, f"published to {Topics.of(config).points}")


def publish_points(points: Points, config: Config, speed: float | None) -> None:
    from stream_miner.kafka.publishing import publish_log

    # Treat SIGTERM as Ctrl-C, so that the end marks are sent.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with progress_bar("Publishing", len(points)) as done:
        _run(publish_log(points, config, speed, done))


def worker(config_file: Path | None) -> None:
    from stream_miner.kafka.worker import run_worker

    config = load_config(config_file)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", level=logging.ERROR)
    logging.getLogger("stream_miner.worker").setLevel(logging.INFO)
    with compile_notice():
        _run(run_worker(config))
    say("The worker has stopped.")


def print_events(
    config_file: Path | None, miner: str | None, from_beginning: bool, follow: bool, attractiveness: Path | None
) -> None:
    config = load_config(config_file)
    if miner and miner not in config.miners:
        raise InputError(f"--miner {miner}: the configured miners are {', '.join(config.miners)}; see --config")
    write_attractiveness = attractiveness_writer(attractiveness, config, [])
    standing: dict[str, Event] = {}

    async def run() -> None:
        printer = None
        async for batch in subscribe(config, from_beginning=from_beginning, follow=follow):
            events = [event for event in batch if miner in (None, event["properties"]["miner"])]
            printer = printer or EventPrinter()
            printer.print(events)
            for event in events if attractiveness else ():
                apply_event(standing, event)

    _run(run())
    write_attractiveness(standing.values())


def print_rejections(config_file: Path | None, from_beginning: bool, follow: bool) -> None:
    async def run() -> None:
        async for batch in rejections(
            load_config(config_file), from_beginning=from_beginning or not follow, follow=follow
        ):
            write_ndjson(batch, sys.stdout.buffer)
            sys.stdout.flush()

    _run(run())


class _OutageNotice(logging.Handler):
    """aiokafka logs every failed retry. Say only that the broker is gone, and only now and then."""

    quiet_until_s = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Unable connect to node") and time.monotonic() > self.quiet_until_s:
            self.quiet_until_s = time.monotonic() + 30
            say("A Kafka broker cannot be reached. Waiting for it to return.")


def _run(work: Coroutine[Any, Any, _T]) -> _T:
    logging.getLogger("aiokafka").addHandler(_OutageNotice())
    logging.getLogger("aiokafka").propagate = False
    return clients.run(work)
