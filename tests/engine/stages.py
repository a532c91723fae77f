"""A worker's track and mine stages with their topics in memory, so that a test can restart them thousands of times."""

from collections import defaultdict

from stream_miner.engine.jobs import Dispatcher
from stream_miner.engine.miners import Miners
from stream_miner.kafka.state.codec import pack, unpack
from stream_miner.kafka.state.records import decode_fixes, slide_messages
from stream_miner.model.points import NEVER_MS, NO_FIXES
from stream_miner.model.slides import MinedSlide, Slide
from stream_miner.track.tracker import Tracker, TrackRules


def stored(value):
    return unpack(pack(value), "it")


class Partition:
    def __init__(self, config):
        self.miners, self.jobs, self.end_ms = Miners(config), [], NEVER_MS
        self.snapshots = [(0, NEVER_MS, {})]

    def do(self, job, fixes):
        events = self.miners.do(job, fixes)
        self.jobs.append((job, fixes))
        self.end_ms = job.end_ms if job.task == "mine" else self.end_ms
        self.snapshots.append((len(self.jobs), self.end_ms, stored(self.miners.carry())))
        return events

    def restart(self, config):
        memory, start_ms = stored(self.miners.memory()), self.end_ms - config.longest_window_ms
        since, _, carry = ([old for old in self.snapshots if old[1] <= start_ms] or self.snapshots[:1])[-1]
        self.miners = Miners(config, stored(carry))
        for job, fixes in self.jobs[since:]:
            self.miners.catch_up(job, fixes)
        return self.miners.recall(memory, self.end_ms)


class Stages:
    def __init__(self, config, partitions=1):
        self.config, self.tracker = config, Tracker(TrackRules.of(config))
        self._dispatcher = Dispatcher(config, partitions)
        self._partitions = defaultdict(lambda: Partition(self.config))
        self._snapshot, self._panes, self._slides = stored(self.tracker.snapshot()), [], {}

    def feed(self, pane):
        """The slides that it closes. Their events are in the order of the partitions."""
        self.tracker.take(pane)
        self._panes.append(pane)
        mined = []
        for slide in self.tracker.slides():
            if data := b"".join(message.value for message in slide_messages("slides", slide)):
                self._slides[slide.end_ms] = decode_fixes(data)
            mined.append(MinedSlide.of(slide, self._do(self._dispatcher.jobs(slide))))
        return mined

    def restart(self, config=None):
        """From an old snapshot, the records since, and the last memory. Returns the endings of removed miners."""
        self.config = config = config or self.config
        slide_count, tracker = self.tracker.slide_count, Tracker.restored(self._snapshot)
        for pane in self._panes:
            tracker.take(pane)
            tracker.catch_up(slide_count)
        self.tracker = Tracker.restored(tracker.snapshot(), TrackRules.of(config))
        if len(self._panes) > 3 or tracker.rules.stored() != self.tracker.rules.stored():
            self._snapshot, self._panes = stored(self.tracker.snapshot()), []
        events = [event for partition in self._partitions.values() for event in partition.restart(config)]
        self._dispatcher = Dispatcher(config, self._dispatcher.partitions, stored(self._dispatcher.memory()))
        if self._dispatcher.new_miners and self._slides:
            self._do(self._dispatcher.empty(max(self._slides)))
            for end_ms, fixes in self._slides.items():
                if end_ms > max(self._slides) - config.longest_window_ms:
                    self._do(self._dispatcher.refill(Slide(end_ms, fixes)))
        return events

    def _do(self, jobs):
        return [
            event
            for number, job in jobs.items()
            for event in self._partitions[number].do(job, self._slides[job.end_ms] if job.needs_fixes else NO_FIXES)
        ]
