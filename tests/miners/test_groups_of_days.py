"""Groups whose members are objects' local days."""

from datetime import datetime

from hypothesis import given
from hypothesis import strategies as st

from stream_miner.engine.logs import mine_points, replay_points
from stream_miner.plan import load_config
from tests.miners.slow_groups import SlowMiner, prepare
from tests.miners.streams import random_herds
from tests.miners.test_group_rules import released
from tests.support import apply_events, fix, named, points_of

DAY_S = 86_400
TO_MIDNIGHT_MS = (10 * 60 + 15) * 60_000
"""From `T0_MS` to midnight in Kathmandu."""


def config_of(**miner):
    window = {"size": "7min", "slide": "1min"}
    return load_config({"timezone": "Asia/Kathmandu", "window": window, "miners": {"m": {"member": "day", **miner}}})


def test_one_objects_days_on_the_same_way_are_a_group():
    north_m = [0, 0, 5000, 0]
    fixes = [fix("ann", day * DAY_S + 60 * n, 500 * n, north) for day, north in enumerate(north_m) for n in range(12)]
    (group,) = named(mine_points(points_of(fixes), config_of(kind="flow", min_members=2)).events, "appeared")
    assert group["members"] == ["ann@2024-01-01", "ann@2024-01-02", "ann@2024-01-04"]


TILES = [{"kind": "colocation", "space": "grid:500m"}, {"kind": "swarm", "space": "near:200m", "min_bins": 1}]


@given(st.integers(0, 10**6), st.sampled_from(TILES))
def test_the_groups_are_right_across_midnight(seed, tiles):
    config, standing = config_of(min_members=2, min_tiles=2, **tiles), {}
    rows = [(name, time_ms + TO_MIDNIGHT_MS - 360_000, *rest) for name, time_ms, *rest in random_herds(seed)]
    slow = SlowMiner(config)
    fixes = [
        own._replace(member=f"{own.member}@{datetime.fromtimestamp(own.time_ms / 1000, config.zone).date()}")
        for own in prepare(rows, slow.settings)
    ]
    assert len({own.member.split("@")[1] for own in fixes}) == 2
    slides = list(replay_points(points_of(rows), config))
    for slide in slides:
        known = fixes if slide is slides[-1] else released(fixes, slide.end_ms)
        expected = slow.groups([own for own in known if own.time_ms >= slide.end_ms - config.window.size_ms])
        found = named(apply_events(standing, slide.events).values(), "appeared", "changed")
        assert {tuple(group["members"]): group["support"] for group in found} == {
            members: len(shared) for members, shared in expected.items()
        }
