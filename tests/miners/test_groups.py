from datetime import datetime
from itertools import pairwise

import numpy as np
import orjson
import pytest

from stream_miner.engine.logs import mine_points
from stream_miner.miners.groups import miner, shortlist
from stream_miner.plan import load_config
from stream_miner.read.logs import read_logs
from stream_miner.read.tally import Tally
from stream_miner.write.attractiveness import Attractiveness
from tests.support import GEOD, apply_events, drive, fix, named, place, points_of, real_data, replayed

PAPERS_RULES = {"between_fixes": False, "min_places": 1}


def config_of(window=None, layers=None, timezone="UTC", **settings):
    tables = {"window": window or {}, "layers": layers or {}, "timezone": timezone}
    return load_config({**tables, "miners": {"m": {"kind": "convoy", **settings}}})


def groups(fixes, **settings):
    found = named(mine_points(points_of(fixes), config_of(**settings)).events, "appeared")
    return {"".join(group["members"]): group["support"] for group in found}


@pytest.fixture
def row_of_cells(tmp_path):
    """Squares 1 to 5, each 100 m, side by side."""
    (south, _), (north, _) = place(0, -50), place(0, 50)
    edges = [place(100 * cell - 50, 0)[1] for cell in range(1, 7)]
    rings = [[(a, south), (b, south), (b, north), (a, north), (a, south)] for a, b in pairwise(edges)]
    features = [
        {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": {"id": number}}
        for number, ring in enumerate(rings, 1)
    ]
    (tmp_path / "row.geojson").write_bytes(orjson.dumps({"type": "FeatureCollection", "features": features}))
    return {"layers": {"row": {"path": tmp_path / "row.geojson"}}, "space": "layer:row", **PAPERS_RULES}


def in_cells(tiles):
    return [fix(member, 60 * cell, 100 * cell) for cell, members in tiles.items() for member in members]


def in_bins(tiles):
    return [fix(member, 60 * number, 100) for number, members in tiles.items() for member in members]


def test_the_published_examples(row_of_cells):
    first = in_cells({1: "134", 2: "235", 3: "1235", 4: "25", 5: "1235"})
    expected = {"3": 4, "13": 3, "134": 1, "25": 4, "235": 3, "1235": 2}
    assert groups(first, kind="colocation", min_members=1, min_tiles=1, **row_of_cells) == expected
    second = in_cells({1: "12345", 2: "2346", 3: "2347", 4: "89"})
    assert groups(second, kind="colocation", min_members=1, min_tiles=3, **row_of_cells) == {"234": 3}
    third = in_bins({1: "1234", 2: "124", 3: "123"})
    assert groups(third, min_members=2, min_tiles=3, min_bins=1, **row_of_cells) == {"12": 3}


def test_a_gap_leaves_a_swarm_or_a_colocation_but_no_convoy_or_flow(row_of_cells):
    tiles, rules = dict.fromkeys([1, 2, 4, 5], "12"), {"min_members": 2, "min_tiles": 3, **row_of_cells}
    assert groups(in_bins(tiles), kind="swarm", min_bins=1, **rules) == {"12": 4}
    assert [groups(in_bins(tiles), max_gap=gap, min_bins=1, **rules) for gap in ("0s", "1min")] == [{}, {"12": 4}]
    assert [groups(in_cells(tiles), kind=kind, **rules) for kind in ("colocation", "flow")] == [{"12": 4}, {}]
    assert groups(in_cells(tiles), kind="flow", **{**rules, "between_fixes": True}) == {"12": 5}


def test_attractiveness_is_the_share_of_groups_in_a_cell(row_of_cells):
    config = config_of(kind="swarm", min_members=2, min_tiles=1, min_bins=1, **row_of_cells)
    events = mine_points(
        points_of([*in_cells({1: "ab", 2: "abc"}), fix("x", 600, 200), fix("y", 600, 200)]), config
    ).events
    rows = [feature["properties"] for feature in Attractiveness(config).features(events[:-1])]
    assert [(row["cell"], row["bin"] and row["bin"][11:16], row["groups"], row["attractiveness"]) for row in rows] == [
        ("1", None, 1, 0.333333),
        ("1", "08:01", 1, 0.333333),
        ("2", None, 3, 1.0),
        ("2", "08:02", 2, 0.666667),
        ("2", "08:10", 1, 0.333333),
    ]


@pytest.mark.parametrize("space", ["near:200m", "h3:9", "grid:300m"])
def test_companions_that_report_at_different_moments_are_one_group(space):
    fixes = [
        fix(name, second, 15 * second) for name, offset in (("a", 0), ("b", 30)) for second in range(offset, 600, 60)
    ]
    assert list(groups(fixes, space=space, min_members=2)) == ["ab"]


def test_daily_bins_are_local_and_wrap_round_midnight():
    evening_s = 13 * 3600 + 50 * 60  # 23:50 in Athens
    fixes = [fix(name, day * 86_400 + evening_s + 120 * n, 500 * n) for day, name in enumerate("ab") for n in range(10)]
    settings = {
        "space": "grid:500m",
        "time": "daily:2min",
        "timezone": "Europe/Athens",
        "min_tiles": 10,
        **PAPERS_RULES,
    }
    event = mine_points(points_of(fixes), config_of(**settings)).events[0]
    assert [tile["bin"] for tile in event["properties"]["tiles"]][::9] == ["00:00", "23:58"]
    assert event["geometry"]["coordinates"] == sorted(event["geometry"]["coordinates"])  # due east all the way
    assert groups(fixes, **{**settings, "time": "weekly:2min"}) == {}


def test_points_that_lack_a_feature_are_counted():
    fixes = drive("a", 0, mode="bus") + drive("b", 0, mode="")
    assert (
        mine_points(points_of(fixes), config_of(features=["mode"])).events[-1]["properties"]["missing_features"] == 10
    )


@pytest.mark.parametrize(("gap", "reason"), [("0s", "inactive"), ("3min", "parted")])
def test_a_convoy_has_its_path_and_ends_soon_after_its_members_part(gap, reason):
    together = [
        fix(name, 20 * n + offset, 200 * n + 10 * offset, offset)
        for name, offset in (("a", 0), ("b", 7))
        for n in range(31)
    ]
    apart = [fix(name, 620 + 20 * n, 6200, 200 * n * side) for name, side in (("a", 1), ("b", -1)) for n in range(60)]
    events = replayed(points_of(together + apart), config_of(max_gap=gap))
    (ended,) = [event for event in events if event["properties"]["event"] == "ended"]
    convoy, path = ended["properties"], ended["geometry"]["coordinates"]
    assert [convoy[name][11:16] for name in ("first_seen", "last_seen", "window_end")] == ["08:01", "08:10", "08:22"]
    assert (convoy["reason"], len(path)) == (reason, 10)
    assert GEOD.inv(*path[0], *place(600, 0)[::-1])[2] < 10


def test_a_group_is_replaced_by_the_larger_one_that_is_left():
    fixes = [fix(name, 30 * n, 300 * n) for name, first in (("a", 0), ("b", 0), ("c", 8)) for n in range(first, 40)]
    events = replayed(points_of(fixes), config_of({"size": "10min"}, max_gap="0s"))
    (ended,), (standing,) = named(events, "ended"), apply_events({}, events)
    assert (ended["members"], ended["reason"], ended["replaced_by"]) == (["a", "b"], "replaced", standing)


def test_planted_convoys_are_found_amid_noise():
    random, fixes, planted = np.random.default_rng(1), [], set()
    for herd in range(330):
        names = [f"{herd}.{member}" for member in range(random.integers(2, 6) if herd < 30 else 1)]
        corners = random.uniform(0, 30_000, 2) + np.cumsum(random.normal(0, 1500, (8, 2)), axis=0)
        planted |= {tuple(names)} if herd < 30 else set()
        for name in names:
            times_s = np.cumsum(random.uniform(5, 30, 100))
            east, north = (
                np.interp(times_s, np.arange(8) * 300, axis) + random.normal(0, 15, 100) for axis in corners.T
            )
            fixes += [fix(name, *row) for row in zip(times_s, east, north, strict=True)]
    found = {tuple(group["members"]) for group in named(replayed(points_of(fixes), config_of()), "appeared")}
    assert found >= planted
    # Members stop reporting at different times, so parts of a herd are groups too. Nothing else is.
    assert all(len({name.split(".")[0] for name in group}) == 1 for group in found)


def test_the_harbour_has_ships_that_travel_together_and_no_moored_neighbours():
    config = config_of()
    points = read_logs([real_data("ny-harbor/NYHarbor_2020_12_first_week.csv.gz")], config, Tally())
    found = named(mine_points(points, config).events, "appeared")
    assert len(found) == 57
    assert not any({"367791540", "367797260"} <= set(group["members"]) for group in found)
    endings = named(replayed(points[:40_000], config), "ended")
    waits = [
        datetime.fromisoformat(ended["window_end"]) - datetime.fromisoformat(ended["last_seen"]) for ended in endings
    ]
    assert len(waits) > 3
    assert max(waits).total_seconds() <= 12 * 60


def everyone_but_one(count):
    """Each bin lacks another member, so every subset is closed."""
    return [fix(f"{member:02}", 120 * bin_, 0) for bin_ in range(count) for member in range(count) if member != bin_]


EXPLOSIVE = {"space": "grid:500m", "time": "2min", "min_members": 2, "min_tiles": 2, "min_bins": 1, **PAPERS_RULES}


def test_max_patterns_prunes_what_could_never_be_listed():
    events = mine_points(
        points_of(everyone_but_one(60)), config_of(kind="swarm", max_patterns=2000, **EXPLOSIVE)
    ).events
    assert sorted(group["member_count"] for group in named(events, "appeared")) == [57] * 230 + [58] * 1770
    assert events[-1]["properties"]["truncated"]


@pytest.mark.parametrize(
    ("settings", "limit"), [({"min_places": 2}, "1,000,000 closed sets;"), ({"min_tiles": 30}, "closed sets")]
)
def test_settings_without_end_are_overloaded(settings, limit):
    (slide,) = mine_points(points_of(everyone_but_one(60)), config_of(**{**EXPLOSIVE, **settings})).events
    assert slide["properties"]["overloaded"]
    assert limit in slide["properties"]["advice"]
    assert "raise `min_members`" in slide["properties"]["advice"]


@pytest.mark.parametrize("gap", ["0s", "1s"])
def test_an_overloaded_miner_ends_its_groups_and_recovers_while_the_others_go_on(monkeypatch, gap):
    monkeypatch.setattr(shortlist, "MOST_SETS", 50)
    monkeypatch.setattr(miner, "_FEWEST_CANDIDATES", 1)
    heavy = {"kind": "convoy", **EXPLOSIVE, "min_tiles": 1, "max_patterns": 12, "active_within": "1s", "min_bins": 3}
    heavy["max_gap"] = gap
    fixes = everyone_but_one(9) + [row for name in "ab" for row in drive(name, 1500, 5000, fixes=120)]
    config = load_config(
        {"window": {"size": "20min"}, "miners": {"heavy": heavy, "routes": {"kind": "route", "min_support": 2}}}
    )
    events = replayed(points_of(fixes), config)
    overloaded = [slide["overloaded"] for slide in named(events, "slide") if slide["miner"] == "heavy"]
    assert (overloaded[0], any(overloaded), overloaded[-1]) == (False, True, False)
    assert "overloaded" in {ended["reason"] for ended in named(events, "ended")}
    assert {event["properties"]["miner"] for event in apply_events({}, events).values()} >= {"routes"}


def test_a_crowd_with_no_end_of_cliques_is_overloaded():
    """Each is near all but the one opposite, which makes 2**30 cliques."""
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    ring = list(enumerate(zip(100.05 * np.cos(angles), 100.05 * np.sin(angles), strict=True)))
    fixes = [fix(str(name), 60 * n, east + 100 * n, north) for name, (east, north) in ring for n in range(3)]
    assert "`chain = true`" in mine_points(points_of(fixes), config_of()).events[-1]["properties"]["advice"]
