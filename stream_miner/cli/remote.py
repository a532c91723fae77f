"""The commands that talk to Kafka."""

import asyncio
import logging
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar

from aiokafka.errors import KafkaError

from stream_miner.cli.display import EventPrinter, compile_notice, progress_bar, say
from stream_miner.config import load_config
from stream_miner.errors import InputError, ServiceError
from stream_miner.kafka.subscribing import subscribe
from stream_miner.kafka.topics import Topics, create_topics

_T = TypeVar("_T")


def create(config_file: Path | None) -> None:
    for name, created in _run(create_topics(load_config(config_file))).items():
        print(f"{name}: {'created' if created else 'exists'}")


def publish(logs: list[Path], config_file: Path | None, speed: float | None) -> None:
    from stream_miner.cli.local import summarise
    from stream_miner.inputs.logs import read_logs
    from stream_miner.inputs.tally import Tally
    from stream_miner.kafka.publishing import publish_log

    config, tally = load_config(config_file), Tally()
    points = read_logs(logs, config, tally)
    with progress_bar("Publishing", len(points)) as done:
        _run(publish_log(points, config, speed, done))
    tally.accepted = len(points)
    summarise(tally, f"published to {Topics.of(config).points}")


def worker(config_file: Path | None) -> None:
    from stream_miner.kafka.worker import run_worker

    config = load_config(config_file)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", level=logging.ERROR)
    logging.getLogger("stream_miner.worker").setLevel(logging.INFO)
    with compile_notice():
        _run(run_worker(config))
    say("The worker has stopped.")


def print_events(config_file: Path | None, miner: str | None, from_beginning: bool, follow: bool) -> None:
    config = load_config(config_file)
    if miner and config_file and miner not in config.miners:
        raise InputError(f"--miner {miner}: the configured miners are {', '.join(config.miners)}")

    async def run() -> None:
        printer = None
        async for events in subscribe(config, from_beginning=from_beginning, follow=follow):
            printer = printer or EventPrinter()
            printer.print(event for event in events if miner in (None, event["properties"]["miner"]))

    _run(run())


def _run(work: Coroutine[Any, Any, _T]) -> _T:
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs each error that it also raises or retries
    try:
        return asyncio.run(work)
    except KafkaError as error:
        raise ServiceError(f"Kafka failed: {error}") from error
