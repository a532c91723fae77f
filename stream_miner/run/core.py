"""A run reads its source, cleans and mines it as the plan says, and hands each slide to its sinks."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack

from stream_miner.config.notation import counted
from stream_miner.engine.logs import OrderedLog, log_span, mine_points, replay_log, slides_between
from stream_miner.model.points import FOREVER_MS, NEVER_MS, NO_POINTS, Fixes, Points
from stream_miner.model.slides import MinedSlide
from stream_miner.model.window import Window
from stream_miner.plan import Plan
from stream_miner.read.files.sources import Progress
from stream_miner.read.logs import count_cleaned
from stream_miner.read.tally import Tally
from stream_miner.run.outputs import check_outputs
from stream_miner.run.sources import Source
from stream_miner.run.summary import Findings, row_summary, skipped_files
from stream_miner.track.trips import Tracks, cut_trips
from stream_miner.write.sink import Course, Sink, opened

_SAMPLE_POINTS = 1_000_000
"""How much of a replay is kept, to explain an empty result."""


class Run:
    """Call one of `mine`, `replay`, `trips` and `clean`, once."""

    def __init__(self, source: Source, plan: Plan, sinks: Sequence[Sink] = ()) -> None:
        if sinks:
            check_outputs([sink.path for sink in sinks], plan, logs=source.paths)
        self._source = source
        self._plan = plan
        self._sinks = sinks
        self._sliding = False
        self._points: Points | None = None
        """Once the run has ended: its points, or the first of them."""
        self._trip_count: int | None = None
        """Set if it has listed trips, and so has mined nothing."""
        self.tally = Tally()
        self.findings = Findings(plan)
        self.count = 0
        """How many points a replay will go through."""

    def mine(self) -> MinedSlide:
        """The whole source as one window."""
        with opened(self._sinks):
            points = self._source.read(self._plan, self.tally)
            course = self._start(log_span(points, self._plan.window.slide_ms))
            slide = mine_points(points, self._plan)
            self._deliver(slide, course)
        self._points = points
        return slide

    def replay(self, progress: Progress | None = None) -> Generator[MinedSlide]:
        """Reads the source now, so that a bad one raises here. Each slide is mined when it is asked for.

        The sinks are closed after the last slide. Closing the generator before that drops what they have.
        """
        self._sliding = True
        with ExitStack() as stack:
            stack.enter_context(opened(self._sinks))
            log = stack.enter_context(self._source.open(self._plan, self.tally, progress))
            self.count = log.count
            course = self._start(slides_between(log.first_ms, log.last_ms, self._plan.window.slide_ms))
            return self._slides(_SampledLog(log), course, stack.pop_all())

    def trips(self) -> None:
        """Gives the sinks a row for each cleaned trip of the whole source."""
        from stream_miner.write.trips import TripList

        with opened(self._sinks):
            trips = TripList(self.clean())
            for rows in trips.tables():
                for sink in self._sinks:
                    sink.take_rows(rows)
        self._trip_count = len(trips)

    def clean(self) -> Fixes:
        """The fixes of the whole source, for a caller that makes its own results and hands them to the sinks."""
        cut = cut_trips(Tracks(), self._source.read(self._plan, self.tally), self._plan.trips, NEVER_MS, FOREVER_MS)
        count_cleaned(self.tally, len(cut.fixes), cut.rejected, cut.reasons)
        return cut.fixes

    def summary(self) -> Iterator[str]:
        """Its lines. After the run's end, that of a miner that found nothing takes seconds of search for the cause."""
        yield from row_summary(self.tally)
        if self._trip_count is not None:
            yield counted(self._trip_count, "trip")
        elif self._points is None:
            yield from self.findings.lines_so_far()
        else:
            yield from self.findings.lines(self._sliding, self._points)

    def warnings(self) -> list[str]:
        """The lines of the summary that tell of skipped files or of a miner in trouble. They take no search."""
        return [*skipped_files(self.tally), *self.findings.warnings(self._sliding)]

    def _slides(self, log: _SampledLog, course: Course, stack: ExitStack) -> Generator[MinedSlide]:
        with stack:
            for slide in replay_log(log, self._plan):
                self._deliver(slide, course)
                yield slide
        self._points = log.sample

    def _start(self, span: Window) -> Course:
        course = Course(self._plan, span, self._sliding, self.tally)
        for sink in self._sinks:
            sink.start(course)
        return course

    def _deliver(self, slide: MinedSlide, course: Course) -> None:
        count_cleaned(self.tally, slide.accepted, slide.rejected, slide.reasons)
        self.findings.add(slide.events)
        for sink in self._sinks:
            sink.take_slide(slide, course)


class _SampledLog:
    """A log that keeps the start of its first batch as it passes."""

    def __init__(self, log: OrderedLog) -> None:
        self._log = log
        self.count = log.count
        self.first_ms, self.last_ms = log.first_ms, log.last_ms
        self.sample = NO_POINTS

    def batches(self) -> Iterator[Points]:
        for batch in self._log.batches():
            self.sample = self.sample or batch[:_SAMPLE_POINTS]
            yield batch
