"""The map of a running service, and the demo that runs one."""

import asyncio
import os
import secrets
import signal
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stream_miner.cli.display import say
from stream_miner.cli.logs import run_kafka
from stream_miner.cli.remote import publish_log
from stream_miner.cli.viewing import Serving, served, wait_for_ctrl_c
from stream_miner.config.notation import as_toml
from stream_miner.engine.logs import WholeLog
from stream_miner.errors import ServiceError
from stream_miner.kafka.client.topics import Topics, create_topics, partition_counts
from stream_miner.kafka.monitor import watch_points, watch_status
from stream_miner.kafka.subscriber import subscribe
from stream_miner.model.events import Event
from stream_miner.model.patterns import Json
from stream_miner.model.points import Points
from stream_miner.plan import Plan, load_config
from stream_miner.web.board import Board

_TICK_S = 1.0
_WORKER_STOPS_WITHIN_S = 15


def map_topics(config_file: Path | None, serving: Serving) -> None:
    """`stream-miner map`."""
    config = load_config(config_file)
    run_kafka(
        partition_counts(config, Topics.of(config).patterns)
    )  # so that no browser opens on a map that cannot work
    board = _board(config.name, config, "No slide has closed yet. Is a worker running, and are points arriving?")
    with suppress(KeyboardInterrupt), served(board, serving):
        run_kafka(_follow(config, board, lambda: True))


def demo_through_kafka(
    title: str, points: Points, source: Path | Json, folder: Path, serving: Serving, speed: float | None
) -> None:
    """`source` is a configuration's file or its tables. The topics are new, because a name's clock never goes back."""
    file = source if isinstance(source, Path) else folder / "demo.toml"
    if not isinstance(source, Path):
        file.write_text(as_toml(source), encoding="utf-8")
    config = load_config(file).model_copy(update={"name": f"demo-{secrets.token_hex(4)}"})
    run_kafka(create_topics(config))
    say(f"Created the topics {config.name}.*, which stay on the broker afterwards.")
    board = _board(title, config, "Starting a worker. A first run compiles the kernels, which takes a minute or two.")
    with suppress(KeyboardInterrupt), served(board, serving), _worker(file, config.name) as worker:
        board.trace(points)
        with _following(config, board, worker):
            publish_log(WholeLog(points), config, speed or config.window.slide_ms / 1000)
            wait_for_ctrl_c()


def _board(title: str, config: Plan, note: str) -> Board:
    board = Board(title, "live")
    board.configure(config)
    board.report(note=note)
    return board


async def _follow(config: Plan, board: Board, go_on: Callable[[], bool]) -> None:
    """Moves what the topics bring onto the board once a tick, so that a backlog makes few steps."""
    events: list[Event] = []
    points: list[Points] = []

    async def drain[T](source: AsyncIterator[T], take: Callable[[T], None]) -> None:
        async for item in source:
            take(item)

    readers = [
        asyncio.create_task(drain(subscribe(config), events.extend)),
        asyncio.create_task(drain(watch_points(config), points.append)),
        asyncio.create_task(drain(watch_status(config), lambda status: board.report(**status))),
    ]
    try:
        while go_on():
            for failed in (await asyncio.wait(readers, timeout=_TICK_S, return_when=asyncio.FIRST_EXCEPTION))[0]:
                failed.result()
            board.show(events)
            board.move(Points.join(points))
            events.clear()
            points.clear()
    finally:
        for reader in readers:
            reader.cancel()
        await asyncio.wait(readers)


@contextmanager
def _following(config: Plan, board: Board, worker: subprocess.Popen[bytes]) -> Iterator[None]:
    """Follows the topics in a thread. If that fails, or the worker does, the block ends with the error."""
    ending, errors = threading.Event(), []

    def follow() -> None:
        try:
            run_kafka(_follow(config, board, lambda: not ending.is_set() and worker.poll() is None))
            if not ending.is_set():
                raise ServiceError(f"the demo's worker stopped with exit code {worker.returncode}")
        except Exception as error:
            if not ending.is_set():
                errors.append(error)
                os.kill(os.getpid(), signal.SIGINT)

    thread = threading.Thread(target=follow, name="topics", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join(5 * _TICK_S)
        if errors:
            raise errors[0]


@contextmanager
def _worker(config_file: Path, name: str) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "stream_miner", "worker", "--config", str(config_file)]
    # In a session of its own, so that Ctrl-C reaches only us, and the replay's end marks go out before it stops.
    worker = subprocess.Popen(command, env={**os.environ, "STREAM_MINER_NAME": name}, start_new_session=True)
    if hasattr(signal, "SIGHUP"):  # nor does the closing of the terminal reach it
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        yield worker
    finally:
        try:
            worker.terminate()
            with suppress(subprocess.TimeoutExpired):
                worker.wait(_WORKER_STOPS_WITHIN_S)
        finally:
            worker.kill()
            worker.wait()
