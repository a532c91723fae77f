"""Joins contacts into meetings, and says when one is over. A table of meetings is sorted by pair and then by time.

The rules:

1. A contact continues its pair's meeting if it starts less than `max_gap` after that ended. Each object's legs arrive
   in order of time, so a pair's contacts do too, and the start of a meeting never changes.
2. A party is *accounted for* up to its latest fix, or else up to `trips.gap` ago. While it has a point that is held for
   another to confirm, that is twice `trips.gap`: one for the point to come, and one for its verdict.
3. A meeting is over once both parties are accounted for until more than `max_gap` after its end. But it is not over in
   a slide that added to it, because an `ended` event only repeats what was last reported.
4. They have `parted` if they were seen to move out of reach, or if both went on in unbroken lines for `max_gap`.
   Otherwise one of them fell `silent`. But if one is now in a crowd, the miner gave up on them: `overloaded`.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Record, Records, grown, plain
from stream_miner.jit.decorators import inline, kernel, leaf
from stream_miner.jit.hash_table import probe, table_of
from stream_miner.jit.prefetch import prefetch
from stream_miner.miners.encounters.records import MEETING

_LOOK_AHEAD = 24


class Waits(NamedTuple):
    now_ms: int
    gap_ms: int
    max_gap_ms: int
    min_duration_ms: int


@inline
def extend(meeting: Record, contact: Record) -> None:
    """By a contact that starts no earlier. Of two approaches that are equally close, the first is kept."""
    if contact["end_ms"] > meeting["end_ms"]:
        meeting["end_ms"] = contact["end_ms"]
        meeting["has_parted"] = contact["has_parted"]
    elif contact["end_ms"] == meeting["end_ms"]:
        meeting["has_parted"] |= contact["has_parted"]
    if contact["closest_m"] < meeting["closest_m"]:
        meeting["closest_m"] = contact["closest_m"]
        meeting["x"], meeting["y"], meeting["z"] = contact["x"], contact["y"], contact["z"]
    meeting["is_changed"] = True


class Joiner:
    """Rule 1. It writes to two arrays in turn, because fresh memory of this size is slow to touch."""

    def __init__(self, max_gap_ms: int) -> None:
        self._max_gap_ms = max(max_gap_ms, 1)
        self._used = self._spare = np.empty(0, MEETING)

    def join(self, meetings: Records, contacts: Records) -> Records:
        """The new table, which is good until the call after the next."""
        self._used, self._spare = grown(self._spare, len(meetings) + len(contacts)), self._used
        order = np.argsort(plain(contacts["pair"]))
        return self._used[: _merge(meetings, contacts, order, self._max_gap_ms, self._used)]


@leaf
def _merge(old: Records, contacts: Records, order: Ints, max_gap_ms: int, meetings: Records) -> int:
    """`order` sorts the contacts by pair. Fills in `meetings`, and counts them."""
    known = count = sorted_until = 0
    for at in range(len(order)):
        prefetch(contacts, order[min(at + _LOOK_AHEAD, len(order) - 1)])
        if at == sorted_until:
            sorted_until = _sort_pair(contacts, order, at)
        contact = contacts[order[at]]
        while known < len(old) and old[known]["pair"] <= contact["pair"]:
            meetings[count] = old[known]
            known += 1
            count += 1
        last = meetings[max(count - 1, 0)]
        if count and last["pair"] == contact["pair"] and contact["start_ms"] - last["end_ms"] < max_gap_ms:
            extend(last, contact)
        else:
            meetings[count] = contact
            count += 1
    for row in range(known, len(old)):
        meetings[count] = old[row]
        count += 1
    return count


@inline
def _sort_pair(contacts: Records, order: Ints, first: int) -> int:
    """Put the few contacts of the pair at `first` in order of time. Returns where the next pair begins."""
    stop = first + 1
    while stop < len(order) and contacts[order[stop]]["pair"] == contacts[order[first]]["pair"]:
        at = stop
        while at > first and contacts[order[at - 1]]["start_ms"] > contacts[order[at]]["start_ms"]:
            order[at - 1], order[at] = order[at], order[at - 1]
            at -= 1
        stop += 1
    return stop


@kernel
def long_or_old(meetings: Records, min_duration_ms: int, until_ms: int) -> Ints:
    """The rows of those that have lasted `min_duration_ms`, or had started by `until_ms`."""
    rows = np.empty(len(meetings), np.int64)
    count = 0
    for row in range(len(meetings)):
        meeting = meetings[row]
        rows[count] = row
        count += meeting["end_ms"] - meeting["start_ms"] >= min_duration_ms or meeting["start_ms"] <= until_ms
    return rows[:count]


def close(meetings: Records, latest: Records, held: Ints, waits: Waits) -> tuple[Records, Records]:
    """Rules 2 and 3. Returns those that go on, in place; and those that are over and lasted `min_duration`.

    `latest` has each object's latest fix.
    """
    return _close(meetings, latest, (table_of(plain(latest["object"])), table_of(plain(held))), waits)


def reasons(over: Records, crowded: Ints) -> list[str]:
    """Rule 4, given the objects that are in a crowd."""
    is_crowded = np.isin(over["one"], crowded) | np.isin(over["other"], crowded)
    words: list[str] = np.select([over["has_parted"], is_crowded], ["parted", "overloaded"], "silent").tolist()
    return words


@inline
def _account(
    latest: Records, tables: tuple[Ints, Ints], party: int, meeting: Record, waits: Waits
) -> tuple[bool, bool]:
    """Whether a party is accounted for until `max_gap` after a meeting, and whether it was followed until then."""
    numbers, held = tables
    until_ms = meeting["end_ms"] + waits.max_gap_ms
    number = numbers[probe(numbers, party), 1]
    if number and latest[number - 1]["time_ms"] > until_ms:
        fix = latest[number - 1]
        return True, fix["line_start_ms"] <= meeting["end_ms"] and not fix["is_crowded"]
    wait_ms = 2 * waits.gap_ms if held[probe(held, party), 1] else waits.gap_ms
    return waits.now_ms - wait_ms > until_ms, False


@kernel
def _close(meetings: Records, latest: Records, tables: tuple[Ints, Ints], waits: Waits) -> tuple[Records, Records]:
    over = np.empty(len(meetings), MEETING)
    kept = count = 0
    for row in range(len(meetings)):
        meeting = meetings[row]
        if not meeting["is_changed"] and meeting["end_ms"] + waits.max_gap_ms < waits.now_ms:
            is_known, went_on = _account(latest, tables, meeting["one"], meeting, waits)
            is_other_known, other_went_on = _account(latest, tables, meeting["other"], meeting, waits)
            if is_known and is_other_known:
                if meeting["end_ms"] - meeting["start_ms"] >= waits.min_duration_ms:
                    meeting["has_parted"] |= went_on and other_went_on
                    over[count] = meeting
                    count += 1
                continue
        meetings[kept] = meeting
        kept += 1
    return meetings[:kept], over[:count].copy()
