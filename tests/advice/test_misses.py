import pytest

from stream_miner.advice.excerpts import busiest, longest, thinned
from stream_miner.advice.misses import near_miss
from stream_miner.engine.logs import mine_points, replay_points
from stream_miner.plan import load_config
from stream_miner.run.summary import Findings
from tests.support import T0_MS, drive, fix, named, place, points_of, replayed, route_config

ROAD = points_of([row for number in range(7) for row in drive(f"v{number}", 600 * number)])
"""Seven trips along 900 m, ten minutes apart."""
TRIO = points_of([row for name in "abc" for row in drive(name, 0, fixes=25)])
"""Together for four minutes."""


def advice(points, miner, sliding=False, **tables):
    """Of a miner that does find nothing."""
    config = load_config({"miners": {"m": miner}, **tables})
    slides = replay_points(points, config) if sliding else [mine_points(points, config)]
    assert not named([event for slide in slides for event in slide.events], "appeared")
    return near_miss(points, config, "m", sliding=sliding, seconds=60)


def lanes(apart_m, fixes=10):
    return points_of([*drive("a", 0, fixes=fixes), *drive("b", 0, apart_m, fixes=fixes)])


def test_a_route_is_told_its_busiest_stretch():
    expected = "no route: `min_support` is 40 and the busiest 300m stretch has 7 trips"
    assert advice(ROAD, {"kind": "route", "min_support": 40}) == expected


def test_a_share_is_answered_with_a_share():
    points = points_of([*drive("a", 0), *drive("b", 0), *drive("c", 0, 5000), *drive("d", 0, 9000)])
    assert "is 80% and the busiest 300m stretch has 2 trips (50%)" in advice(
        points, {"kind": "route", "min_support": "80%"}
    )


def test_a_share_that_is_held_up_by_the_floor_is_told_to_be_a_count():
    assert advice(TRIO, {"kind": "route"}, sliding=True) == (
        "no route: `min_support` is 2.5% and the busiest 300m stretch has 3 trips; "
        "a share comes to at least 5 trips in a live window, but the count `min_support = 3` goes lower"
    )
    assert named(replayed(TRIO, route_config(min_support=3)), "appeared")
    assert "live window" not in advice(TRIO, {"kind": "route", "min_support": 4}, sliding=True)
    assert "`min_support` 2 and `tolerance`" in advice(lanes(150), {"kind": "route"}, sliding=True)


@pytest.mark.parametrize(
    ("points", "miner", "expected"),
    [
        (lanes(150), {"kind": "route"}, "`tolerance` is 50m, and setting it to 200m finds 1"),
        (ROAD, {"kind": "route", "min_length": "1500m"}, "`min_length` is 1.5km, and setting it to 750m finds 1"),
        (TRIO, {"kind": "convoy", "min_tiles": 3, "min_members": 9}, "the largest group has 3 members"),
        (TRIO, {"kind": "convoy", "min_tiles": 30}, "`min_tiles` is 30 and the best group has 4 bins"),
        (TRIO, {"kind": "convoy", "min_tiles": 30, "min_members": 9}, "with `min_members` 3 and `min_tiles` 4"),
        (lanes(300, 60), {"kind": "convoy"}, '`space` is "near:200m", and setting it to "near:400m" finds 1'),
        (TRIO, {"kind": "flow", "space": "grid:1km", "min_tiles": 1, "min_places": 9}, "`min_places` is 9 and"),
        (points_of(drive("a", 0)), {"kind": "route"}, "find none either, in 1 object and 1 trip"),
        (ROAD, {"kind": "sequence", "places": "grid:100m"}, '`visit` is "stay", and setting it to "trip_ends" finds 1'),
    ],
)
def test_the_setting_in_the_way_is_named(points, miner, expected):
    assert expected in advice(points, miner)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"min_support": 9}, "`min_support` is 9 and the commonest sequence has 7 trips"),
        ({"radius": "20m"}, "`radius` is 20m, and setting it to 40m finds 1"),
        ({"query": "[ID='east'].[ID='west']"}, "`query` is set, and setting it to no query finds 1"),
    ],
)
def test_sequences_over_a_layer(tmp_path, keys, expected):
    rows = ["{},{},{}".format(name, *place(east_m, 30)) for name, east_m in (("west", 0), ("east", 900))]
    (tmp_path / "ends.csv").write_text("\n".join(["id,lat,lon", *rows]))
    miner = {"kind": "sequence", "places": "ends", "visit": "trip_ends", **keys}
    assert expected in advice(ROAD, miner, layers={"ends": {"path": tmp_path / "ends.csv"}})


def test_a_replay_is_told_of_its_busiest_window_and_of_a_longer_one():
    said = advice(ROAD, {"kind": "route", "min_support": 4}, sliding=True, window={"size": "25min"})
    assert "has 3 trips; also, the window is 25min and one of 50min finds 1 (mined from 2024-01-01T08:00:00Z" in said


def test_a_convoy_between_two_slides():
    miner = {"kind": "convoy", "max_gap": "0s"}
    said = advice(lanes(10, 60), miner, sliding=True, window={"size": "2h", "slide": "1h"})
    assert "`window.slide` is 1h; raise `active_within`" in said


@pytest.mark.parametrize(
    ("fixes", "expected"),
    [
        (
            [fix("a", 10 * n, 2400 * n) for n in range(30)],
            'is 300km/h and 100% of the moving steps are faster; set it to "1500km/h"',
        ),
        ([fix("a", n, 9000 * (n % 2)) for n in range(30)], "faster; check `input.id`"),
        ([fix("a", 1800 * n, 9000 * n) for n in range(30)], "`trips.gap` is 15min and objects report every 30min"),
        ([fix(str(n), n, 10 * n) for n in range(30)], "no object has two points"),
    ],
)
def test_what_keeps_points_from_forming_trips_comes_first(fixes, expected):
    assert expected in advice(points_of(fixes), {"kind": "route"})


def test_with_no_time_there_is_no_claim():
    config = load_config({"miners": {"m": {"kind": "route", "min_support": 40}}})
    assert near_miss(ROAD, config, "m", sliding=False, seconds=0) is None


def test_the_summary_measures_only_with_points_and_says_when_they_are_a_part():
    miners = {"strict": {"kind": "route", "min_support": 40}, "loose": {"kind": "route"}}
    findings = Findings(config := load_config({"miners": miners}))
    findings.add(mine_points(ROAD, config).events)
    (general, loose), (whole, _), (part, _) = (findings.lines(False, points) for points in (None, ROAD, ROAD[:30]))
    assert "lower its `min_support`" in general and loose == "loose: 1 route on 1 road"
    assert whole == "strict: 0 patterns; no route: `min_support` is 40 and the busiest 300m stretch has 7 trips"
    assert part.endswith("has 3 trips (mined from 2024-01-01T08:00:00Z to 2024-01-01T08:21:30Z)")


def test_excerpts_are_the_busiest_part_and_keep_objects_whole():
    rush = [row for number in range(100) for row in drive(f"r{number}", 7200)]
    points = points_of([*drive("early", 0), *rush, *drive("late", 20_000)])
    assert len(busiest(points, 600_000)) == 1000
    assert longest(points, 10_000, limit=500).points.time_ms[0] == T0_MS + 7_200_000
    for some in (thinned(points, limit=300), longest(points, 600_000, limit=300)):
        assert some.one_in == 4 and 100 < len(some.points) == 10 * len(set(some.points.id)) < 400
