"""What readers get from a board, and that its memory is bounded."""

import numpy as np
import orjson
from hypothesis import given
from hypothesis import strategies as st

from stream_miner.plan import load_config
from stream_miner.web import fleet
from stream_miner.web.board import Board, Cursor
from stream_miner.web.history import History
from tests.support import T0_MS, drive, fix, points_of
from tests.web.scenes import Story, flow, new_board, route, sequence


def news(board, cursor=None):
    return [orjson.loads(b"".join(message)) for message in board.news(cursor or Cursor())]


def of_type(messages, kind):
    return [message for message in messages if message["type"] == kind]


def standing(board, item):
    return [each for each in of_type(news(board), "history")[0]["base"] if each["item"] == item]


@given(st.lists(st.dictionaries(st.sampled_from("abcd"), st.integers(0, 2)), max_size=40), st.booleans())
def test_every_step_that_is_kept_shows_what_stood_then(slides, whole):
    """A value of 0 ends an item."""
    history, truth, truths = History(5, 1500, whole=whole), {}, []
    for end_ms, changes in enumerate(slides):
        items = {key: orjson.dumps({"id": key, "value": value}) for key, value in changes.items() if value}
        ended = {key: orjson.dumps({"id": key, "value": 0}) for key, value in changes.items() if not value}
        history.add(end_ms, items, ended, b"null")
        truths.append(truth := {key: value for key, value in (truth | changes).items() if value})
        assert len(history.steps) <= 5 and history.size_bytes <= 1500
    past = orjson.loads(b"".join(history.past()))
    shown = {item["id"]: item["value"] for item in past["base"]}
    for step in past["steps"]:
        assert all(item["value"] or item["id"] in shown for item in step["changes"])
        shown |= {item["id"]: item["value"] for item in step["changes"]}
        shown = {key: value for key, value in shown.items() if value}
        assert shown == truths[step["end_ms"]]
    assert shown == truth
    assert not whole or (sum(step.slides for step in history.steps), past["base"]) == (len(slides), [])


def test_a_reader_gets_the_present_first_and_starts_again_if_it_falls_behind():
    board, story, cursor = new_board(), Story(), Cursor()
    board.history = History(3, 1 << 20, whole=False)
    board.show(story(busy={"a": route(5)}))
    present, past = of_type(news(board, cursor), "history")
    assert ([item["id"] for item in present["base"]], past["base"]) == (["busy/a", "busy/slide"], [])
    assert news(board, cursor) == []
    board.show(story(busy={"a": route(6)}))
    assert [message["type"] for message in news(board, cursor)] == ["step"]
    for support in range(7, 12):
        board.show(story(busy={"a": route(support)}))
    present, past = news(board, cursor)
    assert (present["base"][0]["support"], past["base"][0]["support"], len(past["steps"])) == (11, 8, 3)


def test_attractiveness_follows_the_standing_groups():
    board, story = new_board(), Story()
    board.show(story(flows={"a": flow(["x", "y"], 0), "b": flow(["x", "z"], 0), "c": flow(["y", "z"], 5000)}))
    assert sorted(cell["share"] for cell in standing(board, "cell")) == [0.33, 0.67]
    board.show(story(flows={"c": None}))
    assert [cell["share"] for cell in standing(board, "cell")] == [1]


def test_groups_from_another_configuration_are_shown_unshaded():
    board = Board("Test", "recorded")
    board.configure(load_config({"miners": {"flows": {"kind": "flow", "space": "grid:500m"}}}))
    board.show(Story()(flows={"a": flow(["x", "y"], 0)}))
    assert (len(standing(board, "pattern")), standing(board, "cell")) == (1, [])


def test_places_go_by_their_names(tmp_path):
    (tmp_path / "inns.csv").write_text("id,Name,lat,lon\n1,The Bell,41.15,-8.61\n2,,41.16,-8.61\n")
    layers, board = {"inns": {"path": str(tmp_path / "inns.csv")}}, Board("Test", "live")
    board.configure(load_config({"layers": layers, "miners": {"visits": {"kind": "sequence", "places": "inns"}}}))
    board.show(Story()(visits={"s": sequence(["1", "2", "gone"], 5, 0)}))
    assert standing(board, "pattern")[0]["names"] == ["The Bell", "2", "gone"]
    assert of_type(news(board), "about")[0]["places"] == [{"name": "The Bell", "at": [-8.61, 41.15]}]


def test_vehicles_go_on_from_where_they_were_and_leave_when_silent():
    board, story = new_board(), Story()

    def rows():
        return {row[0]: np.reshape(row[1:], (-1, 2)) for row in of_type(news(board), "vehicles")[0]["vehicles"]["rows"]}

    board.move(points_of([*drive("van", 0), fix("wrong clock", 10**8, 0)]))
    (first,) = rows().values()
    board.move(points_of([fix("van", 100, 1000)]))
    assert rows()["van"][0].tolist() == first.sum(axis=0).tolist()
    story.end_ms = T0_MS + 600_000
    board.show(story(busy={}))
    board.move(points_of(drive("van", 0))[:0])
    assert rows() == {}


def test_the_backdrop_keeps_a_street_once_and_forgets_the_oldest(monkeypatch):
    monkeypatch.setattr(fleet, "MOST_SEGMENTS", 30)
    traces = fleet.Traces()
    for name in ("van", "bus"):
        traces.add(points_of(drive(name, 0)))
    assert [len(chunk.cells) for chunk in traces.chunks] == [9]
    for north_m in range(100, 2000, 100):
        traces.add(points_of(drive("van", 0, north_m)))
    assert (traces.count, [len(chunk.cells) for chunk in traces.chunks]) == (20, [9, 9, 9])
