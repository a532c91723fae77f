"""A trip that the input names is one member, with one origin and one destination, however it is cut."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_miner.engine.logs import mine_points, replay_points
from stream_miner.miners.sequences.answer import answer
from stream_miner.model.panes import Pane
from stream_miner.model.points import FOREVER_MS
from stream_miner.plan import load_config
from stream_miner.read.logs import read_logs
from stream_miner.read.tally import Tally
from stream_miner.track.trips import Tracks, cut_trips
from tests.engine.test_repeatability import fed, rebuilt_before_every_pane
from tests.miners import slow_sequences as slow
from tests.support import T0_MS, apply_events, fix, named, place, points_of, real_data, replayed

EAST_M = {"a": 0, "b": 1000, "c": 2000, "d": 30_000, "e": 31_000, "between": 15_000}
PLACES = {name: {"ID": name} for name in EAST_M}
ANY_STOPS = ("+", ("test", []))
SELECTIONS = [{}, {"where": {"load": "full"}}, {"split_by": "load"}]


@pytest.fixture(scope="module")
def config_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("places") / "places.csv"
    path.write_text("\n".join(["id,lat,lon", *(f"{name},%s,%s" % place(east, 0) for name, east in EAST_M.items())]))

    def config_of(size="2h", **miner):
        miners = {"m": {"kind": "sequence", "places": "p", "visit": "trip_ends", "min_support": 1, **miner}}
        window = {"size": size, "slide": "5min"}
        return load_config({"layers": {"p": {"path": path}}, "window": window, "miners": miners})

    return config_of


def cut_trip(silence_s, start_s=0, name="bus"):
    """From a to b, and after the silence from d to e."""
    visits = [(0, "a"), (60, "b"), (60 + silence_s, "d"), (120 + silence_s, "e")]
    return [fix(name, start_s + time_s, EAST_M[where], trip="t", load="full") for time_s, where in visits]


def supports(events):
    found = (event["properties"] for event in apply_events({}, events).values())
    return {"".join(own["places"]): own["support"] for own in found}


def stops_of(points, config):
    settings, fixes = config.miners["m"], cut_trips(Tracks(), points, config.trips, 0, FOREVER_MS).fixes
    return [stop["properties"] for stop in answer(fixes, settings, config.resources, config.trips.gap_ms).stops]


@pytest.mark.parametrize("selection", SELECTIONS, ids=str)
@pytest.mark.parametrize("silence_s", [60, 1800], ids=["jump", "tunnel"])
def test_a_cut_trip_has_one_origin_and_one_destination(config_of, silence_s, selection):
    points, config = points_of([*cut_trip(silence_s), fix("clock", 4000, 5000)]), config_of(**selection)
    assert supports(mine_points(points, config).events) == supports(replayed(points, config)) == {"ae": 1}
    found = [(stop["member"], stop["place"]) for stop in stops_of(points, config)]
    assert found == [("bus@2024-01-01T08:00:00Z", "a"), ("bus@2024-01-01T08:00:00Z", "e")]


def test_a_silent_trip_counts_as_finished_until_it_goes_on(config_of):
    events = replayed(points_of([*cut_trip(1800), fix("clock", 4000, 5000)]), config_of())
    found = [(own["event"], "".join(own["places"])) for own in named(events, "appeared", "changed", "ended")]
    assert found == [("appeared", "ab"), ("ended", "ab"), ("appeared", "ae")]


@pytest.mark.parametrize("selection", SELECTIONS, ids=str)
def test_the_end_of_a_silence_longer_than_the_window_is_no_origin(config_of, selection):
    clock = [fix("clock", 300 * n, 5000) for n in range(80)]
    events = replayed(points_of(cut_trip(6 * 3600) + clock), config_of("30min", query="[]+", **selection))
    assert {"".join(own["places"]) for own in named(events, "appeared")} == {"a", "b", "ab", "e"}


def test_a_trip_id_that_comes_again_the_next_day_is_another_trip(config_of):
    points = points_of([*cut_trip(1800), *cut_trip(1800, 86_400), fix("clock", 90_000, 5000)])
    config = config_of("2d")
    assert supports(mine_points(points, config).events) == supports(replayed(points, config)) == {"ae": 2}


@pytest.mark.parametrize("silence_s", [60, 1800], ids=["jump", "tunnel"])
def test_stays_and_passages_are_the_whole_trips_and_no_line_crosses_the_cut(config_of, silence_s):
    for miner in ({"visit": "pass"}, {"visit": "stay", "member": "trip", "min_stay": "0s"}):
        found = stops_of(points_of(cut_trip(silence_s)), config_of(**miner))
        assert [stop["place"] for stop in found] == list("abde")
        assert len({stop["member"] for stop in found}) == 1


@pytest.mark.parametrize("silence_s", [60, 1800], ids=["jump", "tunnel"])
def test_a_group_has_the_whole_trip_and_neither_it_nor_a_route_crosses_the_cut(silence_s):
    group = {"kind": "colocation", "space": "grid:500m", "member": "trip", "min_members": 2}
    config = load_config({"miners": {"group": group, "route": {"kind": "route", "min_support": 2}}})
    events = mine_points(points_of(cut_trip(silence_s, name="x") + cut_trip(silence_s, name="y")), config).events
    (together,) = [own for own in named(events, "appeared") if own["miner"] == "group"]
    assert (together["members"], together["support"]) == (["x@2024-01-01T08:00:00Z", "y@2024-01-01T08:00:00Z"], 6)
    assert [round(own["length_m"]) for own in named(events, "appeared") if own["miner"] == "route"] == [1000, 1000]


def random_visits(seed):
    """Each of four objects' (time, place, trip id, load), with jumps and silences. No fix is a lone spike."""
    random, visits = np.random.default_rng(seed), {}
    for name in "wxyz":
        time_s, trip, visits[name] = int(random.integers(300)), 0, []
        while time_s < 9000:
            trip += random.random() < 0.3
            for where in random.choice(list(random.choice(["abc", "de"])), random.integers(2, 4)):
                load = "full" if random.random() < 0.7 else "empty"
                visits[name].append((time_s, str(where), f"t{trip % 2}", load))
                time_s += 100
            time_s += int(random.choice([0, 0, 400, 1000, 4500]))
    return visits


def points_at(visits):
    rows = [(name, *visit) for name, own in visits.items() for visit in own]
    return points_of([fix(name, at_s, EAST_M[where], trip=trip, load=load) for name, at_s, where, trip, load in rows])


def expected_supports(visits, settings, window_s):
    """By split and places."""
    found = {}
    for load in ("full", "empty") if settings.split_by else ("full" if settings.where else None,):
        members = {}
        for name, own in visits.items():
            trips = slow.trip_ends(own, window_s[1], wanted=lambda visit, load=load: load in (None, visit[3]))
            for number, ends in enumerate(trips):
                stops = members.setdefault((name, number if settings.member == "trip" else 0), [])
                stops += [stop for stop in ends if stop.tf_s >= window_s[0]]
        for places, legs_s in slow.sequences(members, ANY_STOPS, PLACES, settings).items():
            found[settings.split_by and load, places] = len(legs_s)
    return found


@given(st.integers(0, 10**6), st.sampled_from(SELECTIONS), st.sampled_from(["trip", "object"]))
def test_trip_ends_are_right_after_every_slide(config_of, seed, selection, member):
    config, visits = config_of("30min", query="[]+", member=member, max_stops=3, **selection), random_visits(seed)
    standing, accepted = {}, set()
    for slide in replay_points(points_at(visits), config):
        assert not len(slide.rejected)
        accepted |= set(zip(slide.fixes.points.id, (slide.fixes.points.time_ms - T0_MS) // 1000, strict=True))
        known = {name: [visit for visit in own if (name, visit[0]) in accepted] for name, own in visits.items()}
        end_s, found = (slide.end_ms - T0_MS) // 1000, apply_events(standing, slide.events).values()
        reported = {(own["split"], tuple(own["places"])): own["support"] for own in named(found, "appeared", "changed")}
        assert reported == expected_supports(known, config.miners["m"], (end_s - 1800, end_s))


@given(st.integers(0, 10**6), st.sampled_from(SELECTIONS), st.sampled_from(["trip_ends", "pass", "stay"]))
def test_a_restart_changes_nothing(config_of, seed, selection, visit):
    stay = {"min_stay": "0s"} if visit == "stay" else {}
    config = config_of("30min", query="[]+", visit=visit, member="trip", **stay, **selection)
    points = points_at(random_visits(seed))
    panes = [Pane(points[start:stop]) for start, stop in pairwise(np.linspace(0, len(points), 9).astype(int))]
    assert rebuilt_before_every_pane(config, panes) == fed(config, panes)


def test_portos_trips_count_once():
    config = load_config({"miners": {"m": {"kind": "sequence", "places": "h3:8", "visit": "trip_ends"}}})
    points = read_logs([real_data("porto/porto_7733_trips.csv.gz")], config, Tally())
    # The file has 7,700 trip ids. Where two trips of one taxi overlap in time, the id changes back and forth.
    assert len({stop["member"] for stop in stops_of(points, config)}) == 7741
