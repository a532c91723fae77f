"""How a command talks to Kafka, and what it logs. A worker's log is text on a terminal, and elsewhere JSON lines."""

import asyncio
import logging
import sys
import time
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

import orjson

from stream_miner.cli.console import progress_bar
from stream_miner.config import Config
from stream_miner.kafka.client.connections import own_errors
from stream_miner.model.window import format_time
from stream_miner.write.escapes import printable

if TYPE_CHECKING:
    from stream_miner.engine.logs import OrderedLog

log = logging.getLogger("stream_miner.worker")

_OUTAGE = "A Kafka broker cannot be reached. Waiting for it to return."


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": format_time(int(1000 * record.created)), "level": record.levelname.lower()}
        line |= {"logger": record.name, "message": record.getMessage()}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return orjson.dumps({key: text.encode(errors="replace").decode() for key, text in line.items()}).decode()


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def start_log(log_format: str | None) -> None:
    handler = logging.StreamHandler()
    is_text = log_format == "text" if log_format else sys.stderr.isatty()
    handler.setFormatter(_Text("%(asctime)s %(levelname)s %(name)s: %(message)s") if is_text else _Json())
    logging.basicConfig(handlers=[handler], level=logging.ERROR)
    # Faust raises alarms at a busy thread.
    logging.getLogger("stream_miner.kafka.runtime.fetches").setLevel(logging.CRITICAL)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)


class _OutageNotice(logging.Handler):
    """aiokafka logs every failed retry. Say only that the broker is gone, and only now and then."""

    quiet_until_s = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Unable connect to node") and time.monotonic() > self.quiet_until_s:
            self.quiet_until_s = time.monotonic() + 30
            log.warning(_OUTAGE)


def run_kafka[T](work: Coroutine[Any, Any, T]) -> T:
    """Run a command's coroutine, with Kafka's errors as ours and without its chatter."""
    logging.getLogger("aiokafka").handlers = [_OutageNotice()]
    logging.getLogger("aiokafka").propagate = False
    with own_errors():
        return asyncio.run(work)


def publish_log(opened: OrderedLog, config: Config, speed: float | None) -> None:
    from stream_miner.kafka import publisher

    with progress_bar("Publishing", opened.count) as done:
        run_kafka(publisher.publish_log(opened, config, speed, done))
