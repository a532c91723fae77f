"""The limits that a crowd meets."""

from itertools import pairwise

from stream_miner.miners.groups import near, shortlist
from stream_miner.miners.groups.miner import GroupMiner
from stream_miner.plan import load_config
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


def test_a_search_out_of_steps_is_tried_again_every_ten_minutes_also_after_a_restart(monkeypatch):
    crowd = [row for car in range(12) for row in drive(f"car {car}", 60, 30 * car, fixes=60)]
    points = points_of(crowd + drive("a", 0, 5000, fixes=240) + drive("b", 1, 5000, fixes=240))
    config = load_config({"window": {"size": "10min"}, "miners": {"m": {"kind": "convoy"}}})
    unlimited = replayed(points, config)
    monkeypatch.setattr(shortlist, "MOST_STEPS", 10_000)
    monkeypatch.setattr(shortlist, "MORE_STEPS_A_MEMBERSHIP", 0)
    events = replayed(points, config)
    slides = named(events, "slide")
    back = next(now for before, now in pairwise(slides) if before["overloaded"] and not now["overloaded"])
    assert back["window_end"].endswith("0:00Z")
    assert apply_events({}, events).keys() == apply_events({}, unlimited).keys() != set()

    def mine_as_if_restarted(miner, mine=GroupMiner.mine):
        changes, memory = mine(miner), miner.memory()
        miner._shortlist.allow_retry()
        miner.recall(memory)
        return changes

    monkeypatch.setattr(GroupMiner, "mine", mine_as_if_restarted)
    assert named(replayed(points, config), "slide") == slides
