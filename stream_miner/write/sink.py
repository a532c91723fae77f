"""The interface of everything that takes results: a file, the terminal, the map."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stream_miner.miners.registry import best_first
from stream_miner.model.events import Event

if TYPE_CHECKING:  # these bring numba, which `subscribe` does without
    from stream_miner.model.slides import MinedSlide
    from stream_miner.model.window import Window
    from stream_miner.plan import Plan
    from stream_miner.read.tally import Tally


class Course(NamedTuple):
    """What a run knows of itself once it has read its source."""

    plan: Plan
    span: Window
    sliding: bool
    """False if the whole source is one window."""
    tally: Tally
    """It grows with each slide."""


class Sink:
    """Use it within `opened`. Only `take` has to be written, and only a sink that draws points needs the last two."""

    path: Path | None = None
    """The file that it writes, if any. A run refuses one that it reads."""

    def open(self) -> None:
        """Before any work. Raises `InputError` if the results could not go here."""

    def take(self, features: Iterable[Event]) -> None:
        """A slide's events, or other GeoJSON Features."""
        raise NotImplementedError

    def close(self) -> None:
        """Everything has come. Until now, nothing may take the place of an earlier result."""

    def release(self) -> None:
        """Comes last, even after an error. Drops whatever is incomplete."""

    def start(self, course: Course) -> None:
        """Before a run's first slide."""

    def take_slide(self, slide: MinedSlide, course: Course) -> None:
        """Of a whole log, only the patterns are wanted."""
        self.take(slide.events if course.sliding else best_first(slide.events))


@contextmanager
def opened(sinks: Sequence[Sink]) -> Iterator[None]:
    """Closes the sinks, in their order, only if the block ends without an error."""
    with ExitStack() as stack:
        for sink in sinks:
            stack.callback(sink.release)
            sink.open()
        yield
        for sink in sinks:
            sink.close()
