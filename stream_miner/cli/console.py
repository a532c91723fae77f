"""What a command says on standard error, and its progress."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from stream_miner.write.escapes import printable

COMPILING = "Compiling the kernels. This takes a minute or two, and only the first time."


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def say_all(lines: Iterable[str]) -> None:
    for line in lines:
        say(line)


@contextmanager
def progress_bar(title: str, total: int | None, shown: bool = True) -> Iterator[Any]:
    """Yields a function that takes how much is done, and the total if that was unknown. Only a terminal shows it."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    disabled = not (shown and console.is_terminal)
    with Progress(console=console, transient=True, disable=disabled, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done, total=None: bar.update(task, completed=done, total=total)


@contextmanager
def compile_notice(each_time: Callable[[], None] = lambda: None, tell: Callable[[str], None] = say) -> Iterator[None]:
    """Says once that numba is at work, which only the first run after an install needs."""
    from stream_miner.jit.compile_events import on_compiling

    is_said = False

    def notice() -> None:
        nonlocal is_said
        each_time()
        if not is_said:
            is_said = True
            tell(COMPILING)

    with on_compiling(notice):
        yield
