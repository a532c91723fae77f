"""The encounter miner against its slow twin, against `mine`, and against itself after a restart."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_miner.engine.logs import mine_points
from stream_miner.model.geodesy import geocentric
from stream_miner.model.window import format_time
from stream_miner.plan import load_config
from tests.engine.test_repeatability import fed, rebuilt_before_every_pane
from tests.miners.harbours import SPOTS, events_of, last_states, panes_of, random_boats, slides_of
from tests.miners.slow_encounters import SlowEncounters
from tests.support import GEOD, PORTO, apply_events, named, place, points_of

PORT_M = 120
PARTIES = [{"type": "tug"}, {"type": ["tanker", "tug"], "flag": "a"}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ports")


@st.composite
def cases(draw, crowds=(30, 30, 1, 2)):
    miner = {
        "kind": "encounter",
        "distance": draw(st.sampled_from(["100m", "200m", "350m"])),
        "min_duration": draw(st.sampled_from(["0s", "20s", "2min", "6min"])),
        "max_gap": draw(st.sampled_from(["0s", "1min", "5min"])),
        "max_crowd": draw(st.sampled_from(crowds)),
        **draw(st.sampled_from([{}, {}, {"max_speed": "1m/s"}])),
        **draw(st.sampled_from([{}, {}, {"between": PARTIES}])),
        **draw(st.sampled_from([{}, {}, {"away_from": {"layer": "ports", "distance": f"{PORT_M}m"}}])),
        **draw(st.sampled_from([{}, {}, {"where": {"flag": "a"}}, {"split_by": "flag"}])),
    }
    window = {"size": draw(st.sampled_from(["4min", "10min"])), "slide": draw(st.sampled_from(["25s", "1min", "4min"]))}
    origin = draw(st.sampled_from([PORTO, (-17.0, 179.999), (89.998, 10.0)]))
    return draw(st.integers(0, 10**6)), origin, window, miner


def prepared(case, folder):
    seed, origin, window, miner = case
    lat, lon = place(*SPOTS[1], origin)
    port = {"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": [lon, lat]}}
    (folder / "ports.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [port]}))
    layers = {"ports": {"path": folder / "ports.geojson"}} if "away_from" in miner else {}
    config = load_config({"window": window, "trips": {"gap": "3min"}, "layers": layers, "miners": {"m": miner}})
    return random_boats(seed, origin), config


def late_panes(fixes, config):
    """One boat's batches come within `trips.gap`, and another's too late to be waited for."""
    return panes_of(fixes, config.window.slide_ms, {"boat-0": 120, "boat-1": 500})


def roles_in(case, split):
    _, origin, _, miner = case
    port_lat, port_lon = place(*SPOTS[1], origin)

    def roles_of(points, row):
        kind, flag = points.attribute("type")[row], points.attribute("flag")[row]
        if ("where" in miner and flag != "a") or (split and flag != split):
            return None
        if "away_from" in miner and GEOD.inv(port_lon, port_lat, points.lon[row], points.lat[row])[2] <= PORT_M:
            return set()
        fits = {1: kind == "tug", 2: kind != "yacht" and flag == "a"}
        return {role for role in fits if fits[role] or "between" not in miner}

    return roles_of


def key_of(properties):
    return properties["split"], *properties["members"], properties["started"]


@settings(max_examples=settings().max_examples * 3 // 4)
@given(cases())
def test_every_slide_agrees_with_the_twin(folder, case):
    fixes, config = prepared(case, folder)
    splits = ["a", "b"] if config.miners["m"].split_by else [None]
    twins, standing = {split: SlowEncounters(config, roles_in(case, split)) for split in splits}, {}
    for slide in slides_of(late_panes(fixes, config), config):
        endings = {(split, *key): why for split, twin in twins.items() for key, why in twin.slide(slide).items()}
        assert {key_of(event): event["reason"] for event in named(slide.events, "ended")} == endings
        expected = {(split, *key): one for split, twin in twins.items() for key, one in twin.standing().items()}
        found = {key_of(event["properties"]): event for event in apply_events(standing, slide.events).values()}
        assert found.keys() == expected.keys()
        for key, meeting in expected.items():
            properties, (lon, lat) = found[key]["properties"], found[key]["geometry"]["coordinates"]
            assert properties["last_seen"] == format_time(meeting.end_ms // 1000 * 1000)
            assert properties["duration_s"] == meeting.end_ms // 1000 - meeting.start_ms // 1000
            assert properties["closest_m"] == pytest.approx(meeting.closest_m, abs=0.051)
            assert math.dist(np.ravel(geocentric(np.array([lat]), np.array([lon]))), meeting.place) < 0.5


@given(cases(crowds=[30]))
def test_mine_and_replay_find_the_same_meetings(folder, case):
    fixes, config = prepared(case, folder)
    replayed = events_of(panes_of(fixes, config.window.slide_ms), config)
    assert last_states(replayed) == last_states(mine_points(points_of(fixes), config).events)


@settings(max_examples=settings().max_examples // 3)
@given(cases())
def test_a_restart_before_every_slide_changes_nothing(folder, case):
    fixes, config = prepared(case, folder)
    panes = late_panes(fixes, config)
    assert rebuilt_before_every_pane(config, panes) == fed(config, panes)


def test_the_random_boats_meet_and_end_for_every_reason(folder):
    miner = {"kind": "encounter", "min_duration": "20s", "max_gap": "1min", "max_crowd": 2}
    fixes, config = prepared((1, PORTO, {}, miner), folder)
    ended = named(events_of(late_panes(fixes, config), config), "ended")
    assert {event["reason"] for event in ended} == {"parted", "silent", "overloaded"}
