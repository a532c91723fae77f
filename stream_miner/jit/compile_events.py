"""When numba is compiling, and for how long it has."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from numba.core import event

_COMPILE = "numba:compile"


class _Stopwatch(event.Listener):  # type: ignore[misc]
    """Processor time spent on compiling. A kernel's time includes that of those it calls."""

    seconds = 0.0
    _depth = 0

    def on_start(self, _: Any) -> None:
        if not self._depth:
            self.seconds -= time.thread_time()
        self._depth += 1

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self.seconds += time.thread_time()


_STOPWATCH = _Stopwatch()
event.register(_COMPILE, _STOPWATCH)


def working_time_s() -> float:
    """The process's processor time, less what it has spent on compiling since this module was imported."""
    return time.process_time() - _STOPWATCH.seconds


@dataclass
class _Notice(event.Listener):  # type: ignore[misc]
    tell: Callable[[], None]

    def on_start(self, _: Any) -> None:
        self.tell()

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def on_compiling(tell: Callable[[], None]) -> Iterator[None]:
    """Within the block, calls `tell` as each kernel starts to be compiled."""
    with event.install_listener(_COMPILE, _Notice(tell)):
        yield
