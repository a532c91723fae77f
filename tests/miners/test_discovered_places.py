"""Stays that need stillness, the places that are found from them, and days as members."""

from collections import defaultdict
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_miner.engine.logs import log_span, mine_points, replay_points
from stream_miner.errors import InputError
from stream_miner.miners.family import Setup
from stream_miner.miners.registry import family_of
from stream_miner.miners.sequences.query import places_of
from stream_miner.model.panes import Pane
from stream_miner.model.points import FOREVER_MS
from stream_miner.model.window import format_time
from stream_miner.plan import load_config
from stream_miner.track.trips import Tracks, cut_trips
from tests.engine.stages import Stages
from tests.engine.test_repeatability import fed, rebuilt_before_every_pane
from tests.miners import slow_sequences as slow
from tests.miners.streams import sequence_cases
from tests.miners.test_named_trips import stops_of
from tests.support import PORTO, T0_MS, apply_events, fix, named, place, points_of, replayed

HOUR_S, DAY_S = 3600, 86_400
MIDNIGHT_S = 16 * HOUR_S
"""The first one after `T0_MS`, in UTC."""
HOME, WORK = "41.15000N 8.61000W", slow.place_id(*place(3000, 0))
ANY_STOPS = ("+", ("test", []))


def config_of(window=None, timezone="UTC", **miner):
    miners = {"m": {"kind": "sequence", "places": "discover", "min_support": 1, **miner}}
    return load_config({"timezone": timezone, "window": window or {}, "miners": miners})


def stays_of(fixes, **miner):
    """(place, seconds)"""
    return [(stop["place"], stop["duration_s"]) for stop in stops_of(points_of(fixes), config_of(**miner))]


def rest(name, start_s, end_s, east_m, every_s=60):
    return [fix(name, time_s, east_m) for time_s in range(start_s, end_s + 1, every_s)]


def test_a_walker_who_crosses_a_cell_has_not_stopped_there():
    walk = [fix("a", 10 * step, 14 * step) for step in range(200)]
    assert stays_of(walk, places="h3:8") == stays_of(walk) == []
    assert len(stays_of(walk, places="h3:8", still_within="any")) >= 2
    pause = [*walk[:96], *rest("a", 960, 1560, 1344), *(fix("a", 1570 + 10 * n, 1358 + 14 * n) for n in range(99))]
    assert [seconds for _, seconds in stays_of(pause, places="h3:8")] == [pytest.approx(670, abs=10)]


@pytest.mark.parametrize(
    ("silence_s", "back_at_m", "miner", "expected"),
    [
        (9 * HOUR_S, 30, {}, [(HOME, 9 * HOUR_S + 120)]),
        (9 * HOUR_S, 400, {}, [(HOME, 9 * HOUR_S + 60)]),
        (9 * HOUR_S, 600, {}, []),
        (5 * DAY_S, 30, {}, []),
        (9 * HOUR_S, 30, {"max_silence": "8h"}, []),
        (600, 30, {"max_silence": "5min"}, []),
        (9 * HOUR_S, 30, {"places": "h3:8"}, []),
    ],
)
def test_a_silence_is_a_stay_if_the_object_is_still_there(silence_s, back_at_m, miner, expected):
    assert stays_of(rest("a", 0, 60, 0) + rest("a", 60 + silence_s, 120 + silence_s, back_at_m), **miner) == expected


def test_a_home_between_two_other_places_is_not_shared_out_between_them():
    neighbours = rest("a", 0, 600, -70) + rest("b", 0, 600, 70)
    nights = [fix for n in range(1, 9) for fix in rest("c", 2000 * n, 2000 * n + 600, [15, 3000, -15, 3000][n % 4])]
    places = [place for place, _ in stays_of(neighbours + nights)]
    assert (len(set(places[:2])), len(set(places[2:])), len(set(places))) == (2, 2, 3)


def commute(days, error_m=0.0, silent=False):
    """To work at 08:00 and home at 17:00, in 10 min. A `silent` device reports only on the way."""
    random = np.random.default_rng(1)
    times_s = np.arange(0, days * DAY_S, 60)
    east_m = np.interp(times_s % DAY_S / 60, [480, 490, 1020, 1030], [0, 3000, 3000, 0])
    kept = (np.gradient(east_m) != 0) | (not silent)
    rows = zip(times_s[kept], east_m[kept], random.normal(0, error_m, (kept.sum(), 2)), strict=True)
    return points_of([fix("ann", MIDNIGHT_S + time_s, east + error[0], error[1]) for time_s, east, error in rows])


def supports(events):
    return {tuple(own["places"]): own["support"] for own in named(events, "appeared")}


@pytest.mark.parametrize(("silent", "out", "back", "both"), [(False, 6, 6, 6), (True, 5, 5, 4)])
def test_one_persons_commute_is_frequent_by_days(silent, out, back, both):
    points = commute(6, silent=silent)
    events = mine_points(points, config_of(member="day", min_support=4)).events
    assert supports(events) == {(HOME, WORK): out, (WORK, HOME): back, (HOME, WORK, HOME): both}
    (whole,) = [event for event in events if len(event["properties"].get("places", ())) == 3]
    assert whole["properties"]["legs_s"] == [600, 600]
    assert np.array(whole["geometry"]["coordinates"]) == pytest.approx(
        np.array([place(east_m, 0)[::-1] for east_m in (0, 3000, 0)]), abs=1e-5
    )
    assert supports(mine_points(points, config_of(min_support=2)).events) == {}


def test_trip_ends_are_places_too():
    events = mine_points(commute(3, silent=True), config_of(member="day", visit="trip_ends")).events
    assert supports(events)[HOME, WORK, HOME] == 3


def test_ids_hold_while_the_window_slides_past_the_stays_that_gave_them():
    config = config_of({"size": "3d", "slide": "3h"}, member="day", min_support=2, query="[ID=@home].[].[ID=@home]")
    events = replayed(commute(10, error_m=15), config)
    assert len(named(events, "appeared")) == 1
    assert not named(events, "ended")


@pytest.mark.parametrize(("size", "is_advised"), [("6h", True), ("3d", False)])
def test_a_window_that_is_too_short_for_days_is_pointed_out(size, is_advised):
    events = replayed(commute(1), config_of({"size": size, "slide": "6h"}, member="day", min_support=2))
    assert {"members are days" in (slide.get("advice") or "") for slide in named(events, "slide")} == {is_advised}


def test_places_and_open_stays_are_forgotten():
    fixes = [fix for n in range(150) for fix in rest(f"car-{n // 2}", 600 * n, 600 * n + 360, 300 * n, 120)]
    config = config_of({"size": "1h", "slide": "30min"})
    miner = family_of("sequence").new_miner(config.miners["m"], Setup(config.resources, 900_000, 1_800_000, True, {}))
    sizes = []
    for slide in replay_points(points_of(fixes), config):
        miner.slide(slide.fixes, config.window_of("m", slide.end_ms))
        sizes.append(sum(map(len, miner.carry().values())))
    assert 0 < max(sizes[10:]) <= max(sizes[:10])


def test_a_stay_is_in_every_local_day_that_it_touches():
    fixes = rest("a", 0, 2 * DAY_S, 0, 600)
    found = stops_of(points_of(fixes), config_of(timezone="Pacific/Honolulu", member="day"))
    assert [(stop["member"], stop["duration_s"]) for stop in found] == [
        (f"a@{date}", 2 * DAY_S) for date in ("2023-12-31", "2024-01-01", "2024-01-02")
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (f"[ID='{WORK}' AND categoryName='discovered']", {(WORK,): 2}),
        ("[duration > '8h' AND ts_time > '07:00' AND ts_time < '10:00']", {(WORK,): 2}),
        ("[].[duration > '4h' AND ts_time < '12:00']", {(HOME, WORK): 2}),
        ("[].[within_distance(geom, town.geom, '200m')]", {(WORK, HOME): 2}),
        ("[containedBy(geom, town.geom)].[]", {(HOME, WORK): 2}),
    ],
)
def test_queries_test_discovered_places(tmp_path, query, expected):
    ring = [[-8.62, 41.14], [-8.6, 41.14], [-8.6, 41.16], [-8.62, 41.16], [-8.62, 41.14]]
    (tmp_path / "town.geojson").write_text(f'{{"type": "Polygon", "coordinates": [{ring}]}}')
    miner = {"kind": "sequence", "places": "discover", "member": "day", "min_support": 2, "query": query}
    config = load_config({"layers": {"town": {"path": tmp_path / "town.geojson"}}, "miners": {"m": miner}})
    assert supports(mine_points(commute(2), config).events) == expected


@pytest.mark.parametrize(
    ("miner", "message"),
    [
        ({"visit": "pass"}, "needs a layer or cells"),
        ({"still_within": "any"}, "must be a distance"),
        ({"still_within": "0m"}, "still_within"),
        ({"places": ["discover", "shops"]}, "is a list of layers"),
        ({"visit": "trip_ends", "max_silence": "1h"}, "apply only to"),
        ({"level": "name"}, "must be one of ID, categoryName"),
    ],
)
def test_settings_that_make_no_sense_are_refused(miner, message):
    with pytest.raises(InputError, match=message):
        config_of(**miner)


def test_a_layer_named_discover_is_not_passed_over_in_silence(tmp_path):
    (tmp_path / "p.csv").write_text("lat,lon\n1,1\n")
    miners = {"m": {"kind": "sequence", "places": "discover"}}
    with pytest.raises(InputError, match="another name"):
        load_config({"layers": {"discover": {"path": tmp_path / "p.csv"}}, "miners": miners})


def test_a_stay_brings_no_place_along_into_other_settings():
    window = {"size": "20min", "slide": "5min"}
    stages, points = Stages(config_of(window, places="h3:8", query="[]")), points_of(rest("a", 0, 2 * HOUR_S, 0))
    events = [event for slide in stages.feed(Pane(points[:60])) for event in slide.events]
    stages.restart(config_of(window, query="[]"))
    events += [event for slide in stages.feed(Pane(points[60:])) for event in slide.events]
    assert [event["properties"]["places"] for event in apply_events({}, events).values()] == [[HOME]]


def mined_with_supporters(points, config):
    """By places: the pattern's support, and its supporters."""
    family, span = family_of("sequence"), log_span(points, 60_000)
    miner = family.new_miner(config.miners["m"], Setup(config.resources, config.trips.gap_ms, 60_000, False, {}))
    miner.slide(cut_trips(Tracks(), points, config.trips, 0, FOREVER_MS).fixes, span)
    return {
        tuple(pattern.properties["places"]): (pattern.rank, family.supporters(miner, key, pattern.properties))
        for key, pattern in miner.mine().patterns.items()
    }


@pytest.mark.parametrize(
    ("miner", "places", "expected"),
    [
        ({"member": "day"}, (HOME, WORK, HOME), [(f"ann@2024-01-0{d}", f"0{d}T08:00", f"0{d}T17:10") for d in (2, 3)]),
        ({"member": "object"}, (WORK, HOME), [("ann", "02T17:00", "02T17:10")]),
        ({"member": "object", "query": "[]"}, (WORK,), [("ann", "02T08:10", "02T17:00")]),
    ],
)
def test_a_supporter_takes_part_from_leaving_the_first_place_to_reaching_the_last(miner, places, expected):
    _, supporters = mined_with_supporters(commute(2), config_of(**miner))[places]
    assert {supporter.object for supporter in supporters} == {"ann"}
    found = [(own.member, format_time(own.start_ms)[8:16], format_time(own.end_ms)[8:16]) for own in supporters]
    assert found == expected


def test_a_trip_supports_under_its_own_name():
    _, supporters = mined_with_supporters(commute(2, silent=True), config_of(visit="trip_ends"))[WORK, HOME]
    assert [supporter.member for supporter in supporters] == ["ann@2024-01-02T17:00:00Z", "ann@2024-01-03T17:00:00Z"]


@given(sequence_cases(), st.sampled_from(["[]+", "[ID=@a].[]*.[ID!=@a]"]))
def test_a_member_that_matches_in_many_ways_is_one_supporter(case, query):
    config = case._replace(miner=case.miner | {"query": query}).config
    for support, supporters in mined_with_supporters(points_of(case.fixes), config).values():
        assert len({supporter.member for supporter in supporters}) == len(supporters) == support
        assert all(supporter.start_ms <= supporter.end_ms for supporter in supporters)


WINDOW_S = 4200
SITES_M = [(0, 0), (130, 0), (60, 110), (420, 0), (1500, 300)]


@cache
def random_rests(seed, origin):
    """Three objects for four hours around Kathmandu's midnight, among sites that crowd each other, with silences."""
    random, fixes = np.random.default_rng(seed), []
    error_m = random.choice([5, 35])
    for number, name in enumerate("xyz"):
        time_s = 8 * HOUR_S + number  # no two objects share a time, so the order of their stops is plain
        while time_s < 12 * HOUR_S:
            site_m = SITES_M[random.integers(len(SITES_M))]
            for _ in range(random.integers(1, 9)):
                fixes.append(fix(name, time_s, *(site_m + random.normal(0, error_m, 2)), "t", origin))
                time_s += int(random.choice([60, 150, 330, 1200, 3000, 6000], p=[0.4, 0.3, 0.2, 0.07, 0.02, 0.01]))
    return points_of(fixes)


LOGS = st.tuples(st.integers(0, 10**6), st.sampled_from([PORTO, (-17.0, 179.9995), (0.0, 0.0)]))
STAYS = st.fixed_dictionaries(
    {
        "places": st.sampled_from(["discover", "discover", "grid:200m"]),
        "min_stay": st.sampled_from(["0s", "5min", "25min"]),
        "leave_after": st.sampled_from(["0s", "4min"]),
    },
    optional={"still_within": st.just("60m"), "max_silence": st.just("30min"), "radius": st.just("150m")},
)
TRIP_ENDS = st.just({"visit": "trip_ends"})
MEMBERS = st.sampled_from(["day", "object"])


def random_config(miner, member):
    window = {"size": f"{WINDOW_S}s", "slide": "15min"}
    return config_of(window, "Asia/Kathmandu", member=member, query="[]+", max_stops=2, **miner)


class Twin:
    def __init__(self, config):
        self.config, self.settings = config, config.miners["m"]
        self.discovery, self.fixes = slow.Discovery(self.settings.radius_m), defaultdict(list)

    def members(self, points, start_s, now_s):
        """Each member's stops in the window, once it has taken in a slide's accepted points."""
        for name, time_ms, lat, lon in zip(points.id, points.time_ms.tolist(), points.lat, points.lon, strict=True):
            self.fixes[name].append(((time_ms - T0_MS) // 1000, (float(lat), float(lon))))
        stops = {name: self.stops(own, now_s, now_s - start_s) for name, own in self.fixes.items()}
        if self.settings.discovers:
            stops = self.discovery.placed(stops, start_s - 1800)
        else:
            stops = {name: list(map(self.in_cell, own)) for name, own in stops.items()}
        if self.settings.member == "day":
            return slow.days(stops, start_s, self.config.zone, T0_MS // 1000)
        return {name: [stop for stop in own if stop.tf_s >= start_s] for name, own in stops.items()}

    def stops(self, fixes, now_s, window_s):
        if self.settings.visit == "trip_ends":
            return [stop for ends in slow.trip_ends([(*own, "t") for own in fixes], now_s) for stop in ends]
        return slow.still_stays(fixes, now_s, self.settings, min((self.settings.max_silence_ms or 0) / 1000, window_s))

    def in_cell(self, stop):
        cells = places_of(self.settings, self.config.resources)
        (cell,) = cells.locate(np.array(stop.place[1:]), np.array(stop.place[:1]), None).tolist()
        return stop._replace(place=cells.attribute(cell, "ID"))

    def sequences(self, members):
        places = {stop.place: {"ID": stop.place} for stops in members.values() for stop in stops}
        return slow.sequences(members, ANY_STOPS, places, self.settings)


@given(LOGS, STAYS, MEMBERS)
def test_the_sequences_are_right_after_every_slide(log, miner, member):
    config = random_config(miner, member)
    twin, standing = Twin(config), {}
    for slide in replay_points(random_rests(*log), config):
        end_s = (slide.end_ms - T0_MS) // 1000
        expected = twin.sequences(twin.members(slide.fixes.points, end_s - WINDOW_S, end_s))
        reported = named(apply_events(standing, slide.events).values(), "appeared", "changed")
        assert {tuple(own["places"]): (own["support"], own["legs_s"]) for own in reported} == {
            places: (len(legs_s), np.median(legs_s, axis=0).tolist()) for places, legs_s in expected.items()
        }


@given(LOGS, STAYS | TRIP_ENDS, MEMBERS)
def test_a_whole_logs_supporters_are_the_members_that_make_each_sequence(log, miner, member):
    config, points = random_config(miner, member), random_rests(*log)
    twin, expected = Twin(config), defaultdict(set)
    for name, stops in twin.members(points, 0, 10**9).items():
        for places in twin.sequences({name: stops}):
            expected[places].add(name)
    found = mined_with_supporters(points, config)
    assert {places: (support, sorted(one.member for one in own)) for places, (support, own) in found.items()} == {
        places: (len(names), sorted(names)) for places, names in expected.items()
    }


@given(LOGS, STAYS | TRIP_ENDS, MEMBERS)
def test_a_restart_changes_nothing(log, miner, member):
    config, points = random_config(miner, member), random_rests(*log)
    panes = [Pane(points[start:stop]) for start, stop in pairwise(np.linspace(0, len(points), 6).astype(int))]
    assert rebuilt_before_every_pane(config, panes) == fed(config, panes)
