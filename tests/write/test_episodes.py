"""Episodes from events, for patterns that come and go, that date themselves, and that have phases."""

import tracemalloc
from typing import Literal, TypedDict
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_miner
from stream_miner.config.miners import SETTINGS_OF_KIND
from stream_miner.engine.ledger import Ledger, Origin
from stream_miner.miners import registry
from stream_miner.model.patterns import Changes, Ending, Pattern
from stream_miner.model.properties import Time
from stream_miner.model.window import Window, format_time
from stream_miner.write import episodes
from stream_miner.write.formats import file_sink
from stream_miner.write.sink import opened
from tests.hotspots import Hotspots, HotspotSettings
from tests.support import T0_MS
from tests.write import slow_exports


class ToySettings(HotspotSettings):
    kind: Literal["plain", "dated"]


class PhasedSettings(HotspotSettings):
    kind: Literal["phased"]


class ToyProperties(TypedDict):
    support: int
    delay: float | None
    duration_s: float
    state: Literal["normal", "slow"]
    started: Time
    last_seen: Time


class Toys(Hotspots):
    settings = ToySettings
    properties = ToyProperties


class Phased(Toys):
    settings = PhasedSettings
    phase = "state"
    peak = "delay"


@pytest.fixture(autouse=True, scope="module")
def _toys():
    with patch.dict(registry._FAMILIES), patch.dict(SETTINGS_OF_KIND):
        registry.register(Toys())
        registry.register(Phased())
        yield


def random_slides(seed, kind, count, keys="abc"):
    """Each slide's events. A pattern may end, and appear again at once or later."""
    random, ledger, started = np.random.default_rng(seed), Ledger(Origin("m", kind, "")), {}
    for end_ms in range(T0_MS, T0_MS + 60_000 * count, 60_000):
        changes = Changes(ended={key: Ending("parted") for key in started if random.random() < 0.25})
        started = {key: time for key, time in started.items() if key not in changes.ended}
        for key in (key for key in keys if random.random() < 0.6):
            properties = {
                "support": int(random.integers(1, 5)),
                "delay": [None, 0.5, 1.0, 2.0][random.integers(4)],
                "duration_s": random.random(),
                "state": "slow" if random.random() < 0.3 else "normal",
            }
            started.setdefault(key, format_time(end_ms - 90_250))
            if kind == "dated":
                properties |= {"started": started[key], "last_seen": format_time(end_ms - 5000)}
            changes.patterns[key] = Pattern(1, {"type": "Point", "coordinates": [random.random(), 1]}, properties, True)
        yield ledger.close_slide(changes, Window(0, end_ms), 1, len(keys))


@settings(max_examples=settings().max_examples // 2)
@given(st.integers(0, 10**6), st.sampled_from(["plain", "dated", "phased"]), st.sampled_from([2, 1000]))
def test_they_equal_their_slow_twin_after_every_slide(seed, kind, batch_rows):
    peak, phase, events = *(("delay", "state") if kind == "phased" else ("support", None)), []
    for slide in random_slides(seed, kind, 10):
        events += slide
        with patch.object(episodes, "_BATCH_ROWS", batch_rows):
            rows = list(stream_miner.episodes(events))
        names = "id", "start_time", "end_time", "reason", "peak", "peak_time", "pattern_duration_s", "state"
        found = [(*(row["properties"][name] for name in names), row["geometry"]) for row in rows]
        expected = [
            (*common, state["properties"]["duration_s"], state["properties"]["state"], state["geometry"])
            for *common, state in slow_exports.episodes(events, peak, phase)
        ]
        assert sorted(found, key=lambda row: row[:2]) == sorted(expected, key=lambda row: row[:2])


def test_an_episode_whose_beginning_is_gone_still_has_its_start():
    events = [event for slide in random_slides(1, "plain", 12, "a") for event in slide]
    first = next(number for number, event in enumerate(events) if event["properties"]["event"] == "changed")
    start = stream_miner.episodes(events[first:])[0]["properties"]["start_time"]
    assert start == events[first]["properties"]["since"] < events[first]["properties"]["window_end"]


def test_one_table_can_hold_every_kind():
    kinds = [kind for family in registry.families() for kind in family.kinds]
    slides = [Ledger(Origin(kind, kind, "")).slide_event(Window(0, T0_MS), 0, {}) for kind in kinds]
    schema = pa.table(stream_miner.episodes(slides)).schema
    assert (schema.field("members").type, schema.field("rank").type) == (pa.list_(pa.string()), pa.int64())
    assert "tiles" not in schema.names and schema.names[-1] == "geometry"


def test_memory_does_not_grow_with_the_events_or_the_episodes(tmp_path):
    def held_bytes():
        return tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes()

    sink, held = episodes.EpisodeSink(file_sink(tmp_path / "e.parquet")), []
    with patch.object(episodes, "_BATCH_ROWS", 50), opened([sink]):
        for number, events in enumerate(random_slides(1, "plain", 400, [f"key{key}" for key in range(30)])):
            if number == 50:
                tracemalloc.start()
            sink.take(events)
            format_time.cache_clear()  # which is bounded, but would take more slides than these to fill
            held.append(held_bytes())
        tracemalloc.stop()
    assert pyarrow.parquet.read_metadata(tmp_path / "e.parquet").num_rows > 2000
    assert max(held[300:]) < max(held[100:200]) + 100_000
