"""`stream-miner replay`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from stream_miner.cli.console import compile_notice, say_all
from stream_miner.cli.options import (
    LOOPBACK,
    AllowHost,
    Attractiveness,
    Basemap,
    ConfigFile,
    Credit,
    Episodes,
    Host,
    Logs,
    Open,
    Port,
    Serving,
    check_speed,
)
from stream_miner.errors import InputError


def replay(
    logs: Logs,
    config: ConfigFile = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The events as .ndjson, or an .html report. Default: print.")
    ] = None,
    episodes: Episodes = None,
    to_kafka: Annotated[bool, typer.Option("--to-kafka", help="Publish the points for workers to mine.")] = False,
    on_map: Annotated[bool, typer.Option("--map", help="Watch it on the live map.")] = False,
    speed: Annotated[
        float | None, typer.Option(help="Times real time. Default: flat out to Kafka, a slide a second on the map.")
    ] = None,
    attractiveness: Attractiveness = None,
    host: Host = LOOPBACK,
    port: Port = None,
    allow_host: AllowHost = None,
    open_browser: Open = True,
    basemap: Basemap = None,
    basemap_credit: Credit = None,
) -> None:
    """Slide the window through logs, here or through Kafka."""
    if to_kafka and (out or episodes or attractiveness or on_map):
        raise InputError("--to-kafka writes no file and serves no map; see the results with `subscribe` or `map`")
    if not on_map and (host != LOOPBACK or port is not None or allow_host or basemap or basemap_credit):
        raise InputError("--host, --port, --allow-host and --basemap need --map")
    check_speed(speed, to_kafka or on_map, "--to-kafka or --map")
    serving = Serving(host, port, allow_host, open_browser, basemap, basemap_credit)
    if to_kafka:
        _publish(logs, config, speed)
    else:
        _replay(logs, config, out, episodes, attractiveness, serving if on_map else None, speed)


def _replay(
    logs: list[Path],
    config: Path | None,
    out: Path | None,
    episodes: Path | None,
    attractiveness: Path | None,
    serving: Serving | None,
    speed: float | None,
) -> None:
    from stream_miner.cli.results import EVENT_SUFFIXES, out_sink, show_replay, title_of
    from stream_miner.plan import load_config
    from stream_miner.run.core import Run
    from stream_miner.run.sources import LogSource
    from stream_miner.write.attractiveness import AttractivenessSink
    from stream_miner.write.formats import file_sink

    plan = load_config(config)
    title = title_of(plan, logs)
    # Someone who asks for the episodes does not want every event to scroll by.
    prints_events = not (out or serving or (episodes and sys.stdout.isatty()))
    sinks = [out_sink(out, EVENT_SUFFIXES, title)] if out or prints_events else []
    if episodes:
        from stream_miner.write.episodes import EpisodeSink

        sinks.append(EpisodeSink(file_sink(episodes)))
    if attractiveness:
        sinks.append(AttractivenessSink(attractiveness, plan))
    if serving:
        from stream_miner.cli.maps import PacedMap, watched

        shown = PacedMap(title, speed)
        sinks.append(shown)
    run = Run(LogSource(logs), plan, sinks)
    with watched(shown.board, serving, "Reading the logs.") if serving else compile_notice():
        show_replay(run, prints_events=prints_events)


def _publish(logs: list[Path], config: Path | None, speed: float | None) -> None:
    from stream_miner.cli.broker import publish_log
    from stream_miner.kafka.client.topics import Topics
    from stream_miner.plan import load_config
    from stream_miner.read.logs import open_logs
    from stream_miner.read.tally import Tally
    from stream_miner.run.summary import row_summary

    plan, tally = load_config(config), Tally()
    with open_logs(logs, plan, tally) as log:
        publish_log(log, plan, speed)
        tally.accepted = log.count
    say_all(row_summary(tally, f"published to {Topics.of(plan).points}"))
