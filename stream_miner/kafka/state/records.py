"""What the stages hand each other through Kafka: panes, slides and jobs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stream_miner.engine.jobs import Dispatcher, Job, Jobs
from stream_miner.engine.splits import Admission
from stream_miner.kafka.client.messages import MAX_VALUE_BYTES, Message, chunks
from stream_miner.kafka.runtime.clients import Record
from stream_miner.kafka.state.codec import compressed, decompressed, pack, unpack
from stream_miner.model.panes import Mark, Pane
from stream_miner.model.patterns import Json
from stream_miner.model.points import Fixes
from stream_miner.model.slides import Slide
from stream_miner.track.tracker import Tracker
from stream_miner.track.trips import with_trips


def encode_pane(pane: Pane) -> Iterator[bytes]:
    """As one value, or as several that each fit in a message."""
    value = pack(vars(pane))
    if len(value) <= MAX_VALUE_BYTES:
        yield value
        return
    assert pane.received_ms is not None
    half = len(pane.points) // 2
    first = replace(pane, points=pane.points[:half], received_ms=pane.received_ms[:half], mark=None, caught_up=False)
    yield from encode_pane(replace(first, rejected={}, lost=0))
    yield from encode_pane(replace(pane, points=pane.points[half:], received_ms=pane.received_ms[half:]))


def decode_pane(record: Record) -> Pane:
    fields = unpack(record.value or b"", f"the record at offset {record.offset} of the panes topic")
    return Pane(**{**fields, "mark": fields["mark"] and Mark(*fields["mark"])})


def slide_messages(topic: str, slide: Slide) -> Iterator[Message]:
    """A slide's fixes, in chunks keyed `END_MS/CHUNKS_LEFT`. A repeat has none."""
    if slide.is_repeat:
        return
    rows = slide.fixes.rows
    is_first = np.ones(len(rows), np.bool_)
    is_first[1:] = (rows["trip"][1:] != rows["trip"][:-1]) | (rows["trip_start_ms"][1:] != rows["trip_start_ms"][:-1])
    firsts = np.flatnonzero(is_first)
    trips = {"trip": rows["trip"][firsts], "start_ms": rows["trip_start_ms"][firsts], "first": firsts}
    parts = chunks(pack({"points": slide.fixes.points, "trips": trips, "held": slide.fixes.held}))
    for number, part in enumerate(parts, 1):
        yield Message(topic, 0, f"{slide.end_ms}/{len(parts) - number}".encode(), part)


def decode_fixes(data: bytes) -> Fixes:
    """From the joined chunks of a slide."""
    stored = unpack(data, "a record of the slides topic")
    points, trips = stored["points"], stored["trips"]
    lengths = np.diff(trips["first"], append=len(points))
    fixes = with_trips(points, np.repeat(trips["trip"], lengths), np.repeat(trips["start_ms"], lengths))
    return replace(fixes, held=stored["held"])


def job_messages(topic: str, jobs: Jobs, slide_offset: int) -> Iterator[Message]:
    """Their slide is at `slide_offset` of the slides topic, or soon after."""
    for partition, job in jobs.items():
        yield Message(topic, partition, None, compressed({**job._asdict(), "slide_offset": slide_offset}))


def decode_job(record: Record) -> tuple[Job, int]:
    """With its `slide_offset`."""
    stored = decompressed(record.value or b"", f"the record at offset {record.offset} of the lanes topic")
    admissions = {name: Admission(*admission) for name, admission in stored["admissions"].items()}
    return Job(stored["task"], stored["end_ms"], admissions, stored["news"]), stored["slide_offset"]


def track_memory(tracker: Tracker, dispatcher: Dispatcher, last_slide_ms: int) -> Json:
    """What the track stage keeps in its checkpoint's head."""
    return {"slide_count": tracker.slide_count, "last_slide_ms": last_slide_ms, "dispatcher": dispatcher.memory()}
