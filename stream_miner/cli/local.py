"""The commands that need no broker."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from stream_miner.cli.destinations import Destination, check_destinations
from stream_miner.cli.display import EventPrinter, compile_notice, progress_bar
from stream_miner.cli.summary import Findings, say_rows
from stream_miner.cli.viewing import Serving, Viewer, title_of, viewing
from stream_miner.engine.logs import OrderedLog, log_span, mine_points, replay_log, replay_points, slides_between
from stream_miner.miners.registry import best_first
from stream_miner.model.events import Event
from stream_miner.model.points import NO_POINTS, Points
from stream_miner.model.slides import MinedSlide
from stream_miner.plan import Plan, load_config
from stream_miner.read.logs import count_cleaned, open_logs, read_logs
from stream_miner.read.tally import Tally
from stream_miner.write.attractiveness import attractiveness_writer
from stream_miner.write.files import FEATURE_SUFFIXES, NDJSON_SUFFIXES, REPORT_SUFFIX, write_events

_MINE_SUFFIXES = (*FEATURE_SUFFIXES, REPORT_SUFFIX)
_REPLAY_SUFFIXES = (*NDJSON_SUFFIXES, REPORT_SUFFIX)
_SAMPLE_POINTS = 1_000_000
"""How much of a replay is kept, to explain an empty result."""
_DEMO_TITLE = "A simulated city"


class _Run:
    """What `mine` and `replay` share: the count during the work, and the files and the summary after it."""

    def __init__(self, config: Plan, out: Path | None, attractiveness: Path | None) -> None:
        self._write_attractiveness = attractiveness_writer(attractiveness, config)
        self._out = out
        self.findings = Findings(config)
        self.tally = Tally()

    def events(self, slides: Iterable[MinedSlide], viewer: Viewer, *, moving: bool = True) -> Iterator[Event]:
        for slide in slides:
            count_cleaned(self.tally, slide.accepted, slide.rejected, slide.reasons)
            self.findings.add(slide.events)
            viewer.show(slide, self.tally, moving=moving)
            yield from slide.events

    def write(self, events: Iterable[Event], viewer: Viewer) -> None:
        if self._out and self._out.suffix.lower() != REPORT_SUFFIX:
            write_events(events, self._out)
        elif viewer.boards:
            deque(events, maxlen=0)  # they have been shown as they passed
        else:
            EventPrinter().print(events)

    def finish(self, points: Points, *, sliding: bool) -> None:
        self._write_attractiveness(self.findings.standing.values())
        say_rows(self.tally, "accepted")
        self.findings.say(sliding, points)


def mine(logs: list[Path], config_file: Path | None, out: Path | None, attractiveness: Path | None) -> None:
    config = load_config(config_file)
    check_destinations(
        [Destination(out, _MINE_SUFFIXES), Destination(attractiveness, FEATURE_SUFFIXES)], config, logs=logs
    )
    run = _Run(config, out, attractiveness)
    with viewing(title_of(config, logs), out, None) as viewer, compile_notice():
        points = read_logs(logs, config, run.tally)
        slide = mine_points(points, config)
        viewer.start(config, log_span(points, config.window.slide_ms))
        viewer.trace(slide.fixes.points)
        run.write(best_first(run.events([slide], viewer, moving=False)), viewer)
        run.finish(points, sliding=False)
    if run.findings.overloaded:  # its file has no `slide` event to say so, and would pass for one with no patterns
        sys.exit(1)


def replay(
    logs: list[Path],
    config_file: Path | None,
    files: tuple[Path | None, Path | None],
    serving: Serving | None,
    speed: float | None,
) -> None:
    """`files` are for the events and for the attractiveness."""
    config, (out, attractiveness) = load_config(config_file), files
    check_destinations(
        [Destination(out, _REPLAY_SUFFIXES), Destination(attractiveness, FEATURE_SUFFIXES)], config, logs=logs
    )
    run = _Run(config, out, attractiveness)
    with (
        viewing(title_of(config, logs), out, serving) as viewer,
        compile_notice(viewer.compiling),
        ExitStack() as stack,
    ):
        viewer.note("Reading the logs.")
        with progress_bar("Reading", None) as read:
            log = stack.enter_context(open_logs(logs, config, run.tally, read))
        viewer.start(config, slides_between(log.first_ms, log.last_ms, config.window.slide_ms), speed)
        sample = _Sampled(log)
        with progress_bar("Replaying", log.count, bool(out or serving) or not sys.stdout.isatty()) as done:

            def slides() -> Iterator[MinedSlide]:
                for slide in replay_log(sample, config):
                    yield slide
                    done(run.tally.accepted)

            run.write(run.events(slides(), viewer), viewer)
        run.finish(sample.points, sliding=True)


class _Sampled:
    """A log that keeps the start of its first batch as it passes."""

    def __init__(self, log: OrderedLog) -> None:
        self._log, self.count, self.first_ms, self.last_ms = log, log.count, log.first_ms, log.last_ms
        self.points = NO_POINTS

    def batches(self) -> Iterator[Points]:
        for batch in self._log.batches():
            self.points = self.points or batch[:_SAMPLE_POINTS]
            yield batch


def demo(config_file: Path | None, out: Path | None, serving: Serving | None, speed: float | None) -> None:
    from stream_miner.simulate.demo import demo_scene

    given = load_config(config_file) if config_file else None
    check_destinations([Destination(out, _REPLAY_SUFFIXES)], given)
    usual_end = suppress(KeyboardInterrupt) if serving else nullcontext()
    with usual_end, viewing(_DEMO_TITLE, out, serving) as viewer, compile_notice(viewer.compiling):
        viewer.note("Building the city.")
        with TemporaryDirectory() as folder:
            points, tables = demo_scene(Path(folder))
            config = given or load_config(tables)
        run = _Run(config, out, None)
        run.tally.rows, run.tally.objects = len(points), len(points.id.compact().values)
        viewer.start(config, log_span(points, config.window.slide_ms), speed)
        viewer.trace(points)
        run.write(run.events(replay_points(points, config), viewer), viewer)
        run.finish(points, sliding=True)


def demo_with_kafka(config_file: Path | None, serving: Serving, speed: float | None) -> None:
    from stream_miner.cli.watching import demo_through_kafka
    from stream_miner.simulate.demo import demo_scene

    with TemporaryDirectory() as folder, compile_notice():
        points, tables = demo_scene(Path(folder))
        demo_through_kafka(_DEMO_TITLE, points, config_file or tables, Path(folder), serving, speed)
