"""The `feed` command."""

import asyncio
import os
import signal
from contextlib import suppress
from pathlib import Path

from stream_miner.cli.commands.feeds import HEADERS_VARIABLE
from stream_miner.cli.display import say
from stream_miner.cli.logs import run_kafka
from stream_miner.config.units import parse_duration_ms
from stream_miner.errors import InputError
from stream_miner.kafka.feeder import Feed
from stream_miner.plan import load_config
from stream_miner.read.messages.poller import Address

_SHORTEST_INTERVAL_MS = 100
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def feed(url: str, config_file: Path | None, source: str | None, headers: list[str], interval: str, once: bool) -> None:
    address = Address(url, [*filter(str.strip, os.environ.get(HEADERS_VARIABLE, "").splitlines()), *headers])
    interval_s = _interval_s(interval)
    polled = Feed(load_config(config_file), source, address, say)
    run_kafka(_until_stopped(polled, None if once else interval_s))
    counts = polled.counts
    say(
        f"{counts.polls:,} polls, {counts.failures:,} failed: {counts.published:,} fixes published to {polled.topic}, "
        f"{counts.repeated:,} repeated, {counts.not_a_point:,} not_a_point, {counts.too_large:,} too_large"
    )


def _interval_s(interval: str) -> float:
    try:
        interval_ms = parse_duration_ms(interval)
    except ValueError as error:
        raise InputError(f"--interval: {error}") from None
    if interval_ms < _SHORTEST_INTERVAL_MS:
        raise InputError(f"--interval must be at least {_SHORTEST_INTERVAL_MS}ms")
    return interval_ms / 1000


async def _until_stopped(polled: Feed, interval_s: float | None) -> None:
    loop, running = asyncio.get_running_loop(), asyncio.create_task(polled.run(interval_s))
    for number in _STOP_SIGNALS:
        # Stopping waits for the broker to take what was sent. A second signal cancels that wait as well.
        loop.add_signal_handler(number, running.cancel)
    with suppress(asyncio.CancelledError):
        await running
