"""`stream-miner demo`."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from stream_miner.cli.console import compile_notice
from stream_miner.cli.options import (
    LOOPBACK,
    AllowHost,
    Basemap,
    ConfigFile,
    Credit,
    Host,
    Open,
    Port,
    Serving,
    check_speed,
)
from stream_miner.errors import InputError

if TYPE_CHECKING:
    from stream_miner.plan import Plan
    from stream_miner.write.sink import Sink

_TITLE = "A simulated city"


def demo(
    config: ConfigFile = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve nothing, and write an .html report or .ndjson events.")
    ] = None,
    kafka: Annotated[bool, typer.Option("--kafka", help="Go through new topics and a worker.")] = False,
    speed: Annotated[float | None, typer.Option(help="Times real time. Default: a slide a second.")] = None,
    host: Host = LOOPBACK,
    port: Port = None,
    allow_host: AllowHost = None,
    open_browser: Open = True,
    basemap: Basemap = None,
    basemap_credit: Credit = None,
) -> None:
    """Show a simulated city on the live map, with every kind of miner and no broker."""
    if kafka and out:
        raise InputError("--kafka writes no file; leave out --kafka or --out")
    check_speed(speed, not out, "the map, which --out replaces")
    serving = Serving(host, port, allow_host, open_browser, basemap, basemap_credit)
    if kafka:
        _through_kafka(config, serving, speed)
        return
    from stream_miner.cli.maps import PacedMap, watched
    from stream_miner.cli.results import EVENT_SUFFIXES, out_sink
    from stream_miner.plan import load_config
    from stream_miner.run.outputs import check_outputs

    plan = load_config(config) if config else None
    check_outputs([out], plan)  # the run would, but only once the city is built
    if out:
        with compile_notice():
            _replay_city(plan, out_sink(out, EVENT_SUFFIXES, _TITLE))
    else:
        shown = PacedMap(_TITLE, speed)
        with suppress(KeyboardInterrupt), watched(shown.board, serving, "Building the city."):
            _replay_city(plan, shown)


def _replay_city(plan: Plan | None, sink: Sink) -> None:
    from stream_miner.cli.maps import MapSink
    from stream_miner.cli.results import show_replay
    from stream_miner.plan import load_config
    from stream_miner.run.core import Run
    from stream_miner.run.sources import PointSource
    from stream_miner.simulate.demo import demo_scene

    with TemporaryDirectory() as folder:
        points, tables = demo_scene(Path(folder))
        plan = plan or load_config(tables)
    if isinstance(sink, MapSink):
        sink.board.trace(points)
    show_replay(Run(PointSource(points), plan, [sink]), prints_events=False)


def _through_kafka(config: Path | None, serving: Serving, speed: float | None) -> None:
    from stream_miner.cli.demo_service import demo_through_kafka
    from stream_miner.simulate.demo import demo_scene

    with TemporaryDirectory() as folder, compile_notice():
        points, tables = demo_scene(Path(folder))
        demo_through_kafka(_TITLE, points, config or tables, Path(folder), serving, speed)
