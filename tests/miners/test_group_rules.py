"""The same groups as the slow twin finds in each window alone."""

from collections import Counter

import jsonschema
import shapely
from hypothesis import given, settings

from stream_miner.engine.logs import mine_points, replay_points
from stream_miner.miners.schema import event_schema
from stream_miner.model.patterns import number_key
from stream_miner.model.texts import text_key
from stream_miner.track.trips import trip_key
from tests.miners.slow_groups import SlowMiner, lines, prepare
from tests.miners.streams import group_cases
from tests.support import apply_events, points_of

SCHEMA = jsonschema.Draft7Validator(event_schema())
CASES = group_cases().filter(lambda case: not case.config.miners["m"].has_episodes)


def check(standing, events, expected, slow, fixes):
    starts_ms = {fix.trip: fix.time_ms for fix in reversed(fixes)}

    def key(member):
        return trip_key(text_key(member.split("@")[0]), starts_ms[member]) if "@" in member else text_key(member)

    limit = slow.settings.max_patterns
    best = sorted(expected, key=lambda members: (-len(members), number_key(sum(map(key, members)))))[:limit]
    found = {tuple(event["properties"]["members"]): event["properties"] for event in standing.values()}
    assert found.keys() == set(best)
    assert events[-1]["properties"]["truncated"] == (len(expected) > limit)
    for members, group in found.items():
        cells = Counter(None if slow.near else slow.space.name(tile[0]) for tile in expected[members])
        assert (group["member_count"], group["support"]) == (len(members), len(expected[members]))
        assert Counter(tile["cell"] for tile in group["tiles"]) == cells
    for event in events[:3]:
        SCHEMA.validate(event)
        assert event["geometry"] is None or shapely.geometry.shape(event["geometry"]).is_valid


def released(fixes, end_ms):
    """A trip's first fix is held until its object's next fix has come."""
    later = {b for _, b in lines(fixes)}
    name = [fix.trip.split("@")[0] for fix in fixes] + [None]
    return [
        fix
        for at, fix in enumerate(fixes)
        if fix.time_ms < end_ms and (fix in later or (name[at + 1] == name[at] and fixes[at + 1].time_ms < end_ms))
    ]


@settings(max_examples=2 * settings().max_examples)
@given(CASES)
def test_the_groups_are_right_after_every_slide(case):
    config, standing = case.config, {}
    slow = SlowMiner(config)
    fixes, slides = prepare(case.fixes, slow.settings), list(replay_points(points_of(case.fixes), config))
    for slide in slides:
        known = fixes if slide is slides[-1] else released(fixes, slide.end_ms)
        expected = slow.groups(
            [fix for fix in known if fix.time_ms >= slide.end_ms - config.window.size_ms], slide.end_ms
        )
        check(apply_events(standing, slide.events), slide.events, expected, slow, fixes)
        for event in slide.events:
            if successor := event["properties"].get("replaced_by"):
                assert set(event["properties"]["members"]) < set(standing[successor]["properties"]["members"])


@given(CASES)
def test_the_groups_are_right_for_a_whole_log(case):
    slow, events = SlowMiner(case.config), mine_points(points_of(case.fixes), case.config).events
    fixes = prepare(case.fixes, slow.settings)
    check(apply_events({}, events), events, slow.groups(fixes), slow, fixes)
