"""The registration of groups."""

import re
from typing import TYPE_CHECKING, Any

from stream_miner.config import notation
from stream_miner.config.resources import Resources
from stream_miner.config.tessellation import SpaceSpec
from stream_miner.miners.advice import Advice, Limit, Looser
from stream_miner.miners.family import Family, Setup
from stream_miner.miners.groups.properties import GroupProperties
from stream_miner.miners.groups.settings import GroupSettings
from stream_miner.miners.look import Look
from stream_miner.model.events import Event, parse_time_ms
from stream_miner.model.patterns import Json, Supporter

if TYPE_CHECKING:
    from stream_miner.miners.interface import Miner

_MOST_MEMBERS_ON_MAP = 1000
_TRIP_START = re.compile(r"@\d{4}-\d\d-\d\dT[\d:.]+Z$")


class Groups(Family[GroupSettings]):
    settings = GroupSettings
    properties = GroupProperties
    look = Look(
        colours=("#00876a", "#a8518a", "#6b7a12"),
        weight="member_count",
        weight_name="members",
        support_name="Tiles shared",
        drawn=5,
        drawn_areas=1,
        apart=True,
        nouns={"colocation": "co-location"},
        titles=("{trip_count:#trip} through {support:#tile}", "{members,member_count:few}"),
        hints=("{started,last_seen:period}", "{first_seen,last_seen:period}", "{tile_count:#tile}"),
        facts={
            "Members": "{member_count:count}",
            "Shared tiles": "{support:count}",
            "Seen": "{first_seen,last_seen:period}",
            "Together": "{started,last_seen:period}",
            "Lasted": "{duration_s:duration}",
        },
        badge="{kind:noun} of {member_count:count}",
        legend={"area": "The cells that a group shares", "path": "A group's way together", "spot": "Where a group met"},
        searched=("members",),
    )

    def new_miner(self, settings: GroupSettings, setup: Setup) -> Miner:
        from stream_miner.miners.groups.miner import GroupMiner

        return GroupMiner(settings, setup)

    def supporters(self, miner: Any, key: str, pattern: Json) -> list[Supporter]:
        """A convoy's members take part from its start to the end of its last bin. Other groups have no one period."""
        period: list[int] = []
        if "started" in pattern:
            period = [parse_time_ms(pattern["started"]), parse_time_ms(pattern["last_seen"])]
            period[1] += miner.settings.time.size_ms
        is_object = miner.settings.member == "object"
        return [Supporter(name, name if is_object else name.rpartition("@")[0], *period) for name in pattern["members"]]

    def advice(self, settings: GroupSettings) -> Advice:
        space, near = settings.space, settings.space.kind == "near"
        can_be_missed = settings.kind == "convoy" and not settings.has_episodes
        return Advice(
            cure="lower its `min_members` or its other thresholds, or enlarge its `space` or window",
            limits=[
                Limit("min_members", 2, "the largest group has {:,} members"),
                Limit("min_tiles", 1, f"the best group has {{:,}} {'bins' if near else 'tiles'}"),
                *[Limit("min_places", 1, "the best group is in {:,}")] * (not near),
                *[Limit("min_bins", 1, "the best group is in {:,}")] * (settings.time is not None),
            ],
            loosers=[
                Looser("space", _spelled(space), [(_spelled(other), {"space": other}) for other in _larger(space)]),
                Looser("features", "set", [("an empty list", {"features": []})] * bool(settings.features)),
                Looser("min_speed", notation.speed(settings.min_speed_mps), [("0km/h", {"min_speed_mps": 0.0})] * near),
            ],
            lifetime=("active_within", settings.active_within_ms) if can_be_missed else None,
            probes_live=False,  # so that the convoys count that parted earlier in the window
        )

    def details(self, event: Event) -> str:
        group = event["properties"]
        more = f" and {group['member_count'] - 4:,} more" if group["member_count"] > 4 else ""
        start = group.get("started", group["first_seen"])
        return f"{', '.join(group['members'][:4])}{more}, {start} to {group['last_seen']}"

    def for_map(self, pattern: Json, settings: GroupSettings | None, resources: Resources) -> Json:
        """Trips have long names, which make no title. So the title counts them and the tiles, and the hint does not."""
        group = {name: value for name, value in pattern.items() if name != "tiles"}
        if "started" in group:
            del group["first_seen"]
        group["members"] = group["members"][:_MOST_MEMBERS_ON_MAP]
        if any(map(_TRIP_START.search, group["members"][:1])):
            return group | {"trip_count": group["member_count"]}
        return group | {"tile_count": group["support"]}

    def tiled_space(self, settings: GroupSettings) -> SpaceSpec | None:
        return None if settings.space.kind == "near" else settings.space


def _larger(space: SpaceSpec) -> list[SpaceSpec]:
    if space.kind == "h3":
        return [SpaceSpec("h3", space.size - less) for less in (1, 2) if space.size >= less]
    return [SpaceSpec(space.kind, space.size * times) for times in (2, 5) if 0 < space.size * times <= 1e6]


def _spelled(space: SpaceSpec) -> str:
    return f'"{space.kind}:{space.layer or (int(space.size) if space.kind == "h3" else notation.distance(space.size))}"'
