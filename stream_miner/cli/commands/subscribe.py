"""`stream-miner subscribe`."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Annotated

import typer

from stream_miner.cli.options import Attractiveness, ConfigFile, Episodes
from stream_miner.errors import InputError
from stream_miner.model.events import Event

if TYPE_CHECKING:
    from stream_miner.write.sink import Sink


def subscribe(
    config: ConfigFile = None,
    miner: Annotated[str | None, typer.Option(metavar="NAME", help="Only this miner's events.")] = None,
    event: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME,...",
            help="Only these of appeared, changed, ended and slide. Standing patterns then count as appeared.",
        ),
    ] = None,
    from_beginning: Annotated[bool, typer.Option("--from-beginning", help="Every event that Kafka has.")] = False,
    follow: Annotated[bool, typer.Option(help="Keep waiting for new events.")] = True,
    rejected: Annotated[bool, typer.Option("--rejected", help="Print rejected messages instead.")] = False,
    episodes: Episodes = None,
    attractiveness: Attractiveness = None,
) -> None:
    """Print the standing patterns, then each change: a table on a terminal, NDJSON in a pipe."""
    if attractiveness and (follow or rejected):
        raise InputError("--attractiveness needs --no-follow, and cannot go with --rejected")
    if event and (attractiveness or rejected):
        raise InputError("--event cannot go with --attractiveness, which needs every event, or with --rejected")
    if episodes and (follow or not from_beginning or event or rejected):
        raise InputError("--episodes needs --from-beginning and --no-follow, and cannot go with --event or --rejected")
    from stream_miner.cli.broker import run_kafka
    from stream_miner.kafka import subscriber
    from stream_miner.run.outputs import check_outputs
    from stream_miner.settings import read_settings
    from stream_miner.write.ndjson import NdjsonPrinter
    from stream_miner.write.sink import opened
    from stream_miner.write.terminal import standard_output

    settings = read_settings(config)
    sinks = [NdjsonPrinter() if rejected else standard_output()]
    if episodes:
        from stream_miner.write.episodes import EpisodeSink
        from stream_miner.write.formats import file_sink

        sinks.append(EpisodeSink(file_sink(episodes)))
    if attractiveness:  # it alone needs the layers, and numba
        from stream_miner.plan import load_config
        from stream_miner.write.attractiveness import AttractivenessSink

        sinks.append(AttractivenessSink(attractiveness, load_config(config)))
    check_outputs([sink.path for sink in sinks], settings)
    if rejected:
        batches = subscriber.rejections(settings, from_beginning=from_beginning or not follow, follow=follow)
    else:
        batches = subscriber.subscribe(
            settings, miner=miner, events=event, from_beginning=from_beginning, follow=follow
        )
    with opened(sinks):
        run_kafka(_deliver(batches, sinks))


async def _deliver(batches: AsyncIterator[list[Event]], sinks: list[Sink]) -> None:
    async for batch in batches:
        for sink in sinks:
            sink.take(batch)
