"""What a worker counts, for Prometheus. Counters move only once their transaction is committed."""

from collections import Counter as Counts
from collections.abc import Iterable

from aiokafka import TopicPartition
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from stream_miner.model.patterns import Json
from stream_miner.model.reasons import Reason

_SLIDE_BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_PLACE = ("topic", "partition")


class Metrics:
    def __init__(self, slide_ms: int) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._placed: list[Gauge] = []
        own: Json = {"namespace": "stream_miner", "registry": self.registry}
        Gauge("slide_length_seconds", "The setting `window.slide`.", **own).set(slide_ms / 1000)
        self.ready = Gauge("ready", "1 while /readyz answers 200.", **own)
        self.points = Counter("points", "Points that were decoded.", ["topic"], **own)
        self.lost = Counter("lost", "Messages that retention deleted before they were read.", ["topic"], **own)
        self.events = Counter("events", "Events that were published.", ["miner", "event"], **own)
        self.slide_s = Histogram("slide_seconds", "Time to mine one slide.", buckets=_SLIDE_BUCKETS_S, **own)
        self._rejections = Counter("rejections", "Points and messages that were not mined.", ["reason"], **own)
        for reason in Reason:  # a series that starts at 1 has no rate
            self._rejections.labels(reason.name)
        self.lag = self._gauge("lag_records", "Offsets that are yet to be processed.", own)
        self.held = self._gauge("held", "1 while an input partition waits for the track stage or for others.", own)
        self.delay_s = self._gauge("event_clock_delay_seconds", "Wall clock less the last mined slide's end.", own)
        self.waiting = self._gauge("waiting_points", "Points whose slide has not closed.", own)
        self.restore_s = self._gauge("restore_seconds", "Time that taking over the partition took.", own)
        self._of_slides = {
            "patterns": self._gauge("patterns", "Standing patterns.", own, "miner"),
            "points": self._gauge("window_points", "Points in the window.", own, "miner"),
            "truncated": self._gauge("truncated", "Splits cut short by `max_patterns`.", own, "miner"),
            "overloaded": self._gauge("overloaded", "Splits whose search passed its limit.", own, "miner"),
        }

    def reject(self, counts: Counts[int]) -> None:
        for reason, count in counts.items():
            self._rejections.labels(Reason(reason).name).inc(count)

    def show_slide(self, partition: TopicPartition, miners: Iterable[str], summaries: list[Json]) -> None:
        """`summaries` are the properties of one slide's `slide` events."""
        for miner in miners:
            for name, gauge in self._of_slides.items():
                gauge.labels(*partition, miner).set(sum(split[name] for split in summaries if split["miner"] == miner))

    def forget(self, partition: TopicPartition) -> None:
        """Another worker reports on it from now on."""
        for gauge in self._placed:
            gauge.remove_by_labels(dict(zip(_PLACE, map(str, partition), strict=True)))

    def _gauge(self, name: str, text: str, options: Json, *labels: str) -> Gauge:
        self._placed.append(Gauge(name, text, [*_PLACE, *labels], **options))
        return self._placed[-1]
