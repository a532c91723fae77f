"""The records that the steps of the encounter miner hand to each other."""

import numpy as np

from stream_miner.jit.decorators import inline
from stream_miner.model.geodesy import XYZ

FIRST, SECOND = 1, 2
"""The bits of `roles`: one for each filter of `between`."""

PARTY_FIX = np.dtype(
    [
        ("object", "i8"),
        ("time_ms", "i8"),
        *XYZ,
        ("leg_ms", "i8"),  # how long the leg to this fix took, or 0 if there is none
        ("line_start_ms", "i8"),  # the time since which its object's legs are unbroken
        ("roles", "i1"),
        ("follows_unseen", "?"),
        ("is_fast", "?"),
        ("is_crowded", "?"),
    ]
)

LEG = np.dtype([("object", "i8"), ("time_ms", "i8"), *XYZ, ("roles", "i1")])
"""A leg runs from its row to the next. A row with no roles is only the end of one."""

MEETING = np.dtype(
    [
        ("pair", "i8"),  # a hash of the two objects
        ("one", "i8"),
        ("other", "i8"),
        ("start_ms", "i8"),
        ("end_ms", "i8"),
        ("closest_m", "f8"),
        *XYZ,  # half-way between them when they were closest
        ("has_parted", "?"),  # whether they were seen to move out of reach at its end
        ("is_changed", "?"),  # whether the latest slide added to it
    ]
)
"""A time in which two objects were near each other, however short."""


@inline
def can_meet(roles: int, other_roles: int) -> bool:
    return bool((roles & FIRST and other_roles & SECOND) or (roles & SECOND and other_roles & FIRST))
