"""The service that `demo --kafka` runs for itself: new topics, a worker, and their map."""

import os
import secrets
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stream_miner.cli.broker import publish_log, run_kafka
from stream_miner.cli.console import say
from stream_miner.cli.maps import served, wait_for_ctrl_c
from stream_miner.cli.options import Serving
from stream_miner.cli.service_map import TICK_S, follow_topics, live_board
from stream_miner.config.notation import as_toml
from stream_miner.engine.logs import WholeLog
from stream_miner.errors import ServiceError
from stream_miner.kafka.client.topics import create_topics
from stream_miner.model.patterns import Json
from stream_miner.model.points import Points
from stream_miner.plan import Plan, load_config
from stream_miner.web.board import Board

_WORKER_STOPS_WITHIN_S = 15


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
    board = live_board(
        title, config, "Starting a worker. A first run compiles the kernels, which takes a minute or two."
    )
    with suppress(KeyboardInterrupt), served(board, serving), _worker(file, config.name) as worker:
        board.trace(points)
        with _following(config, board, worker):
            publish_log(WholeLog(points), config, speed or config.window.slide_ms / 1000)
            wait_for_ctrl_c()


@contextmanager
def _following(config: Plan, board: Board, worker: subprocess.Popen[bytes]) -> Iterator[None]:
    """Follows the topics in a thread. If that fails, or the worker does, the block ends with the error."""
    ending, errors = threading.Event(), []

    def follow() -> None:
        try:
            run_kafka(follow_topics(config, board, lambda: not ending.is_set() and worker.poll() is None))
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
        thread.join(5 * TICK_S)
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
