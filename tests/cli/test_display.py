"""Events as people see them: the table on a terminal, and the steps of a file on the map."""

import sys

import pytest

from stream_miner.cli.commands.map import _by_slide
from stream_miner.miners.registry import best_first
from stream_miner.write.terminal import standard_output
from tests.web.scenes import Story, ranked, route


@pytest.fixture
def rows(capsys, monkeypatch):
    def printed(events):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        standard_output().take(events)
        return capsys.readouterr().out.splitlines()[1:]

    return printed


def test_a_route_has_its_rank_or_its_road(rows):
    events = Story()(busy={"a": ranked(route(8), branch_of="b"), "b": ranked(route(9), 1), "old": route(2)})
    first, old, branch = rows(best_first(events))
    assert "  rank 1, 2.0 km, peak 18, " in first
    assert "  2.0 km, peak 4, " in old
    assert "  branch of busy/b, 2.0 km, peak 16, " in branch


def test_standing_patterns_in_any_order_and_a_repeated_slide_make_no_steps_of_their_own():
    story = Story()
    older, newer = story(busy={"a": route(2)})[0], story(busy={"b": route(9)})[0]
    (slide,) = story(busy={})
    assert list(_by_slide([newer, older, newer, slide, slide])) == [[newer, older, newer], [slide, slide]]


def test_a_slide_tells_of_silence_and_losses(rows):
    (slide,) = Story()(busy={})
    assert rows([slide])[0].endswith("  0 patterns, 100 points")
    slide["properties"] |= {"silent_s": 180, "rejected": {"late": 2, "malformed": 1200}, "lost": 7}
    assert rows([slide])[0].endswith(
        "100 points, feed silent for 3min, 1,202 rejected (1,200 malformed, 2 late), 7 messages lost"
    )
