"""`stream-miner feed`."""

import os
import signal
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from stream_miner.cli.console import say
from stream_miner.cli.options import ConfigFile, parsed
from stream_miner.errors import InputError

if TYPE_CHECKING:
    from stream_miner.kafka.feeder import Feed

URL_VARIABLE, HEADERS_VARIABLE = "STREAM_MINER_FEED_URL", "STREAM_MINER_FEED_HEADERS"
_HEADER_HELP = f"Send this header. Repeat it, or put one on each line of ${HEADERS_VARIABLE}, which `ps` does not show."
_SHORTEST_INTERVAL_MS = 100
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def feed(
    context: typer.Context,
    url: Annotated[str, typer.Argument(metavar="URL", envvar=URL_VARIABLE, help="A feed of vehicle positions.")],
    config: ConfigFile = None,
    header: Annotated[
        list[str] | None, typer.Option("--header", "-H", metavar="'NAME: VALUE'", help=_HEADER_HELP)
    ] = None,
    interval: Annotated[str, typer.Option(metavar="DURATION", help="From one poll to the next.")] = "15s",
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Publish to this source's topic.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Poll once and stop.")] = False,
) -> None:
    """Poll a GTFS-realtime feed into the points topic until it is stopped."""
    if context.args:
        raise InputError("feed takes one URL; put quotes round it, and round each --header 'Name: value'")
    from stream_miner.cli.broker import run_kafka
    from stream_miner.config.notation import counted
    from stream_miner.config.units import parse_duration_ms
    from stream_miner.kafka.feeder import Feed
    from stream_miner.plan import load_config
    from stream_miner.read.messages.poller import Address

    address = Address(url, [*filter(str.strip, os.environ.get(HEADERS_VARIABLE, "").splitlines()), *(header or [])])
    interval_ms = parsed("--interval", interval, parse_duration_ms)
    if interval_ms < _SHORTEST_INTERVAL_MS:
        raise InputError(f"--interval must be at least {_SHORTEST_INTERVAL_MS}ms")
    polled = Feed(load_config(config), source, address, say)
    run_kafka(_until_stopped(polled, None if once else interval_ms / 1000))
    counts = polled.counts
    say(
        f"{counted(counts.polls, 'poll')}, {counts.failures:,} failed: "
        f"{counts.published:,} fixes published to {polled.topic}, "
        f"{counts.repeated:,} repeated, {counts.not_a_point:,} not_a_point, {counts.too_large:,} too_large"
    )


async def _until_stopped(polled: Feed, interval_s: float | None) -> None:
    import asyncio

    loop, running = asyncio.get_running_loop(), asyncio.create_task(polled.run(interval_s))
    for number in _STOP_SIGNALS:
        # Stopping waits for the broker to take what was sent. A second signal cancels that wait as well.
        loop.add_signal_handler(number, running.cancel)
    with suppress(asyncio.CancelledError):
        await running
