"""Who makes the sequences of a whole log, by name, and when."""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.miners.members import MemberKind, day_names, member_keys, member_names
from stream_miner.miners.sequences.counter import SequenceCounter
from stream_miner.miners.sequences.database import WindowStops
from stream_miner.model.patterns import Supporter, number_key
from stream_miner.model.points import Fixes
from stream_miner.model.texts import Texts


class Names(NamedTuple):
    """Of each member of a database, and of its object."""

    members: Texts
    objects: Texts


def names_of(window: WindowStops, fixes: Fixes, kind: MemberKind) -> Names:
    """`fixes` are those in which the window's stops were found. A day that one long stop covers may have none."""
    stops = window.stops.take(np.searchsorted(window.stops["member"], window.database.members))
    owner: MemberKind = "trip" if kind == "trip" else "object"
    keys, firsts = np.unique(member_keys(fixes.rows, owner), return_index=True)
    rows = firsts[np.searchsorted(keys, stops[owner])]
    objects = member_names(fixes, rows, "object")
    return Names(day_names(objects, stops["day"]) if kind == "day" else member_names(fixes, rows, kind), objects)


class Supporters:
    """Each supporter's match that ends first, from leaving its first place to reaching its last.

    A sequence of one place has no leg, so there it is the time at that place.
    """

    def __init__(self, counter: SequenceCounter, nodes: Ints, names: Names) -> None:
        matches = counter.matches(nodes)
        stops, tree = counter.stops, counter.tree.nodes
        depths = tree["depth"][matches[:, 0]]
        first = matches[np.arange(len(matches)), depths]
        last = matches[:, 1]
        self._names = names
        self._members = np.searchsorted(stops.starts, last, "right") - 1
        self._start_ms = np.where(depths > 1, stops.departure_ms[first], stops.arrival_ms[first])
        self._end_ms = np.where(depths > 1, stops.arrival_ms[last], stops.departure_ms[last])
        listed, starts, counts = np.unique(matches[:, 0], return_index=True, return_counts=True)
        keys = map(number_key, tree["key"][listed].tolist())
        self._rows = dict(zip(keys, map(slice, starts, starts + counts, strict=True), strict=True))

    def of(self, key: str) -> list[Supporter]:
        """In order of time."""
        rows = self._rows[key]
        members = self._members[rows]
        names = self._names.members[members], self._names.objects[members]
        found = map(Supporter, *names, self._start_ms[rows].tolist(), self._end_ms[rows].tolist(), strict=True)
        return sorted(found, key=lambda supporter: (supporter.start_ms, supporter.member))
