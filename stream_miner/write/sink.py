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
    from stream_miner.write.tables import Table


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

    def take_rows(self, rows: Table, layer: str = "") -> None:
        """A batch of trips, supporters or episodes. A sink gets either these or features."""
        from stream_miner.write.tables import features_of

        self.take(features_of(rows))

    def close(self) -> None:
        """Everything has come. Until now, nothing may take the place of an earlier result."""

    def release(self) -> None:
        """Comes last, even after an error. Drops whatever is incomplete."""

    def start(self, course: Course) -> None:
        """Before a run's first slide."""

    def take_slide(self, slide: MinedSlide, course: Course) -> None:
        """Of a whole log, only the patterns are wanted."""
        self.take(slide.events if course.sliding else best_first(slide.events))


class Relay(Sink):
    """Makes results of its own from what it takes, and gives them to its `target`, which opens and closes with it."""

    def __init__(self, target: Sink) -> None:
        self.target = target
        self.path = target.path

    def open(self) -> None:
        self.target.open()

    def close(self) -> None:
        self.target.close()

    def release(self) -> None:
        self.target.release()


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
