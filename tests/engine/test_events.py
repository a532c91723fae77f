import jsonschema
import orjson
import pytest

from stream_miner.engine import ledger as events_module
from stream_miner.engine.lanes import end_miner
from stream_miner.engine.logs import mine_points
from stream_miner.kafka.schemas import documents
from stream_miner.miners.registry import best_first
from stream_miner.model.panes import Pane
from stream_miner.model.window import Window
from stream_miner.plan import load_config
from stream_miner.read.events import read_events
from stream_miner.write.formats import write_events
from tests.engine.stages import Stages
from tests.support import ROOT, apply_events, drive, fix, named, points_of, replayed, route_config

STANDING = ("rank", "branch_of", "peak_range")
THREE_ROADS = [
    row for road in range(3) for car in range(2 + road) for row in drive(f"{road}-{car}", 60 * road + car, 1000 * road)
]


def test_the_topics_folder_is_what_the_code_generates():
    assert {path.name: orjson.loads(path.read_bytes()) for path in (ROOT / "topics").glob("*.json")} == documents()


def test_events_fit_their_schema_and_are_numbered():
    events = replayed(points_of(THREE_ROADS + drive("last", 900, 9000)), route_config({"size": "5min"}))
    for event in events:
        jsonschema.validate(event, documents()["event.schema.json"])
    assert {event["properties"]["event"] for event in events} >= {"appeared", "ended", "slide"}
    assert [event["properties"]["seq"] for event in events] == list(range(1, len(events) + 1))


def test_a_stored_route_may_lack_its_standing_and_a_later_one_may_say_more(tmp_path):
    event = mine_points(points_of(THREE_ROADS), route_config()).events[0]
    older = {name: value for name, value in event["properties"].items() if name not in STANDING}
    events = [{**event, "properties": older}, {**event, "bbox": [], "properties": {**older, "later": [1]}}]
    write_events(events, tmp_path / "e.ndjson")
    assert list(read_events(tmp_path / "e.ndjson")) == orjson.loads(orjson.dumps(events))
    schema = jsonschema.Draft7Validator(documents()["event.schema.json"])
    assert all(map(schema.is_valid, events))
    del older["share"]
    assert not schema.is_valid(events[0])


def test_patterns_of_a_kind_that_is_not_registered_can_be_ended_and_ranked():
    reported = {
        key: ["2024-01-01T08:00:00Z", None, {"support": support}, None] for key, support in (("a", 1), ("b", 2))
    }
    events, _ = end_miner("m", {"kind": "later", "ledgers": {"": [7, reported]}}, Window(0, 60_000))
    assert [(event["id"], event["properties"]["reason"]) for event in best_first(events)] == [
        ("m/b", "miner_removed"),
        ("m/a", "miner_removed"),
    ]


def test_a_slide_event_counts_patterns_events_and_points():
    points, standing, count = points_of(THREE_ROADS + drive("last", 900, 9000)), {}, 0
    for event in replayed(points, route_config({"size": "150s"})):
        slide = event["properties"]
        apply_events(standing, [event])
        if slide["event"] == "slide":
            end_ms = points.time_ms[0] + 60_000 * int(slide["window_end"][14:16])
            inside = (points.time_ms >= end_ms - 150_000) & (points.time_ms < end_ms)
            assert (slide["patterns"], slide["events"], slide["points"]) == (len(standing), count, inside.sum())
        count = 0 if slide["event"] == "slide" else count + 1


def test_a_share_that_changes_alone_sends_nothing():
    fixes = drive("a", 0) + drive("b", 1) + drive("c", 200, 5000) + drive("d", 400, 9000)
    events = replayed(points_of(fixes), route_config())
    assert [
        event for event in named(events, "appeared", "changed") if event["window_end"] > "2024-01-01T08:02:00Z"
    ] == []


def test_max_patterns_keeps_the_best_supported():
    events = replayed(points_of(THREE_ROADS), route_config(max_patterns=2))
    assert sorted(event["properties"]["support"] for event in apply_events({}, events).values()) == [3, 4]
    assert "truncated" in [event["reason"] for event in named(events, "ended")]
    assert [slide["truncated"] for slide in named(events, "slide")] == [False, False, True, True]


def test_a_replay_skips_runs_of_empty_windows():
    events = replayed(points_of(drive("a", 0, fixes=2) + drive("a", 86_400, fixes=2)), route_config({"size": "2min"}))
    assert [slide["points"] for slide in named(events, "slide")] == [2, 2, 0, 2]


def test_long_lists_are_cut_and_counts_stay_exact(monkeypatch):
    monkeypatch.setattr(events_module, "MAX_LIST", 4)
    event = mine_points(points_of(drive("a", 0) + drive("b", 1)), route_config()).events[0]
    route = event["properties"]
    assert (len(event["geometry"]["coordinates"]), route["segment_support"]) == (4, [2] * 4)
    assert (route["cut"], route["length_m"]) == (True, 900.0)


def test_a_huge_group_with_long_names_fits_a_message():
    fixes = [fix(f"{name:0250}", 0, 0) for name in range(6000)]
    miner = {"kind": "colocation", "min_tiles": 1, "min_places": 1}
    event = mine_points(points_of(fixes), load_config({"miners": {"m": miner}})).events[0]
    assert (event["properties"]["member_count"], event["properties"]["cut"]) == (6000, True)
    assert len(orjson.dumps(event)) < 400_000


def test_split_by_mines_each_value_alone():
    fixes = [
        row for n, firm in enumerate(["x", "x", "y", "y", "y", "z", "", ""]) for row in drive(str(n), n, firm=firm)
    ]
    events = mine_points(points_of(fixes), route_config(split_by="firm")).events
    found = {event["id"].rpartition("/")[0]: event["properties"] for event in events if event["geometry"]}
    assert {name: (route["split"], route["support"]) for name, route in found.items()} == {
        "r": (None, 2),
        "r/x": ("x", 2),
        "r/y": ("y", 3),
    }


@pytest.mark.parametrize(("wanted", "support"), [(60, 2), ("60", 1), ([60, 31], 3), ({"min": 40}, 3), (True, 1)])
def test_where_selects_by_text_number_range_or_flag(wanted, support):
    fixes = [
        row for n, kind in enumerate(["60", "60.0", "31", "70", "", "True"]) for row in drive(str(n), n, kind=kind)
    ]
    events = mine_points(points_of(fixes), route_config(where={"kind": wanted}, min_support=1)).events
    assert [route["support"] for route in named(events, "appeared")] == [support]


def test_a_where_that_matches_nothing_says_so():
    events = replayed(points_of(drive("a", 0, kind="bus")), route_config(where={"kind": "tram"}))
    assert "no point matches `where`" in named(events, "slide")[0]["advice"]


def test_no_line_is_drawn_across_fixes_that_where_leaves_out():
    fixes = [fix(car, 10 * n, 100 * n, hired="no" if 4 <= n < 6 else "yes") for car in "ab" for n in range(11)]
    events = mine_points(points_of(fixes), route_config(where={"hired": "yes"}, min_length="250m")).events
    assert sorted(route["length_m"] for route in named(events, "appeared")) == [300.0, 400.0]


def test_a_miner_can_have_its_own_window():
    miners = {
        "long": {"kind": "route", "min_support": 2},
        "short": {"kind": "route", "min_support": 2, "window": "3min"},
    }
    events = replayed(points_of(drive("a", 0) + drive("b", 1) + drive("c", 600, 5000)), load_config({"miners": miners}))
    assert [event["properties"]["miner"] for event in apply_events({}, events).values()] == ["long"]


@pytest.mark.parametrize(
    ("miners", "reasons", "supports"),
    [
        ({"r": {"kind": "route", "min_support": 3}}, {"below_threshold"}, [3, 4]),
        ({"r": {"kind": "convoy"}}, {"miner_removed"}, []),
        ({"other": {"kind": "route", "min_support": 4}}, {"miner_removed"}, [4]),
    ],
)
def test_changed_settings_end_what_no_longer_holds(miners, reasons, supports):
    first, second = (Pane(points_of(THREE_ROADS + drive("x", 300, 7000))), Pane(points_of(drive("y", 400, 9000))))
    stages = Stages(route_config())
    standing = apply_events({}, [event for slide in stages.feed(first) for event in slide.events])
    events = stages.restart(load_config({"miners": miners}))
    events += [event for slide in stages.feed(second) for event in slide.events]
    assert {event["reason"] for event in named(events, "ended")} == reasons
    numbers = [event["properties"]["seq"] for event in events if event["properties"]["miner"] == "r"]
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    assert sorted(event["properties"]["support"] for event in apply_events(standing, events).values()) == supports
