"""The limit on a window's `near` memberships."""

from stream_miner.config import load_config
from stream_miner.miners.groups import near
from tests.support import apply_events, drive, named, points_of, replayed


def test_a_crowded_window_is_overloaded_and_then_exact_again(monkeypatch):
    crowd = [row for car in range(20) for row in drive(f"car {car}", 300, fixes=40)]
    points = points_of(crowd + drive("a", 0, 5000, fixes=180) + drive("b", 1, 5000, fixes=180))
    config = load_config({"window": {"size": "10min"}, "miners": {"m": {"kind": "convoy"}}})
    unlimited = replayed(points, config)
    monkeypatch.setattr(near, "MOST_IN_WINDOW", 60)
    events = replayed(points, config)
    slides = named(events, "slide")
    assert "over 60 memberships" in next(slide["advice"] for slide in slides if slide["overloaded"])
    for ours, exact in zip(slides, named(unlimited, "slide"), strict=True):
        assert ours["overloaded"] or ours["patterns"] == exact["patterns"]
    assert apply_events({}, events).keys() == apply_events({}, unlimited).keys() != set()
