"""`stream-miner map`."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from stream_miner.cli.options import LOOPBACK, AllowHost, Basemap, ConfigFile, Credit, Host, Open, Port, Serving
from stream_miner.errors import InputError
from stream_miner.model.events import Event


def show_map(
    events: Annotated[
        Path | None, typer.Argument(metavar="[EVENTS]", help="An .ndjson or .geojson file. Default: the topics.")
    ] = None,
    config: ConfigFile = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write EVENTS as an .html report instead.")] = None,
    host: Host = LOOPBACK,
    port: Port = None,
    allow_host: AllowHost = None,
    open_browser: Open = True,
    basemap: Basemap = None,
    basemap_credit: Credit = None,
) -> None:
    """Serve the live map from the topics, or from a file of events."""
    if out and not events:
        raise InputError("--out needs a file of events; `subscribe --no-follow > now.ndjson` writes one")
    serving = Serving(host, port, allow_host, open_browser, basemap, basemap_credit)
    if events:
        _map_file(events, config, out, serving)
    else:
        _map_topics(config, serving)


def _map_topics(config: Path | None, serving: Serving) -> None:
    from stream_miner.cli.broker import run_kafka
    from stream_miner.cli.maps import served
    from stream_miner.cli.service_map import follow_topics, live_board
    from stream_miner.kafka.client.topics import Topics, partition_counts
    from stream_miner.plan import load_config

    plan = load_config(config)
    run_kafka(partition_counts(plan, Topics.of(plan).patterns))  # so that no browser opens on a map that cannot work
    board = live_board(plan.name, plan, "No slide has closed yet. Is a worker running, and are points arriving?")
    with suppress(KeyboardInterrupt), served(board, serving):
        run_kafka(follow_topics(plan, board, lambda: True))


def _map_file(path: Path, config: Path | None, out: Path | None, serving: Serving) -> None:
    from stream_miner.cli.maps import MapSink, ReportSink, watched
    from stream_miner.cli.results import REPORT_SUFFIX, title_of
    from stream_miner.plan import load_config
    from stream_miner.read.events import read_events
    from stream_miner.run.outputs import check_outputs
    from stream_miner.write.files import check_suffix
    from stream_miner.write.sink import opened

    plan = load_config(config)
    check_outputs([out], plan, logs=[path])
    check_suffix(out, [REPORT_SUFFIX])
    slides = _by_slide(read_events(path))
    first = next(slides, None)  # so that the wrong file is refused before a browser opens
    if first is None:
        raise InputError(f"{path}: it has no events")
    title = title_of(plan, [path])
    sink = ReportSink(out, title) if out else MapSink(title)
    sink.board.configure(plan)
    with nullcontext() if out else watched(sink.board, serving), opened([sink]):
        for events in chain([first], slides):
            sink.take(events)


def _by_slide(events: Iterable[Event]) -> Iterator[list[Event]]:
    """Only a later window starts a new slide, since `subscribe` prints the standing patterns in no order of time."""
    from stream_miner.model.points import NEVER_MS
    from stream_miner.web.board import window_end_ms

    slide: list[Event] = []
    end_ms = NEVER_MS
    for event in events:
        own_end_ms = window_end_ms(event)
        if slide and own_end_ms > end_ms:
            yield slide
            slide = []
        slide.append(event)
        end_ms = max(end_ms, own_end_ms)
    if slide:
        yield slide
