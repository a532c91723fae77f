"""The limits on objects and on the values of `split_by`."""

from collections import Counter

from stream_miner.engine.logs import replay_points
from stream_miner.model.reasons import Reason
from tests.support import drive, named, points_of, replayed, route_config


def test_objects_past_the_limit_are_counted_and_the_known_ones_go_on():
    flood = [row for number in range(50) for row in drive(f"new {number}", 70, fixes=2)]
    points = points_of(drive("a", 0, fixes=20) + drive("b", 1, fixes=20) + flood + drive("later", 20_000))
    slides = list(replay_points(points, route_config(trips={"max_objects": 5})))
    accepted = Counter(name for slide in slides for name in slide.fixes.points.id)
    assert (accepted["a"], accepted["b"], accepted["later"], len(accepted)) == (20, 20, 10, 6)
    assert [reason for slide in slides for reason in slide.reasons] == [Reason.too_many_objects] * 2 * 47


def test_values_past_the_limit_are_not_mined_and_the_slide_says_so():
    points = points_of([row for number in range(5) for row in drive(f"car {number}", 60 * number, city=f"c{number}")])
    slides = named(replayed(points, route_config(split_by="city", max_splits=3)), "slide")
    assert {slide["split"] for slide in slides} == {None, "c0", "c1", "c2"}
    assert any("max_splits" in slide.get("advice", "") for slide in slides)
