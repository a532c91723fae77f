"""A convoy as one episode: a set of members, from the start of one of its `runs` to the end.

1. An episode begins with a run of a closed set. It follows that run from then on, whether or not the set stays
   closed, and remembers its start when that has left the window.
2. It is *open* while a member that could still lengthen the run has not reported, for up to `trips.gap`.
3. It is not reported if an episode with further members, which is or was reported, *covers* it: starts at most
   `max_gap` later, and ends at most `max_gap` sooner. It is *held* back while another may still come to do so. Once
   it is reported, it stays so.
4. It ends when it is neither open nor within `active_within`, when its run has no core left in the window, or when its
   members begin a new one. It never ends in a slide that lengthened it, so its last event tells all of it.

All times here are numbers of bins, unless they end in `_ms`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from stream_miner.miners.groups.runs import Members, Party, Run, companions
from stream_miner.miners.groups.state import State
from stream_miner.miners.groups.tiles import Tiler
from stream_miner.model.properties import Why

type Status = Literal["held", "reported", "covered", "ended"]
_SETTLED = ("covered", "ended")
"""Such an episode is looked at again only if it grows."""


@dataclass(slots=True)
class Episode:
    members: Members
    started: int
    last: int
    status: Status = "held"
    reason: Why | None = None
    """Why a reported one is over, from when it is no longer open."""


class Rules(NamedTuple):
    bin_ms: int
    gap: int
    core: int
    """How many bins a core needs at the most, if each has one tile and a cell of its own."""
    silence_ms: int


class Moment(NamedTuple):
    end_ms: int
    heard_ms: Mapping[int, int]
    """When each member's object last reported."""
    first_active: int
    """An episode that reaches this bin is within `active_within`."""
    first_new: int
    """A run that does not reach this bin is too old to begin an episode."""
    is_takeover: bool
    """Whether other settings mined the slides before. What is no longer active has then had its events."""


class _ByMember:
    def __init__(self, episodes: Iterable[Episode] = ()) -> None:
        self._of_member: dict[int, list[Episode]] = defaultdict(list)
        for episode in episodes:
            self.add(episode)

    def add(self, episode: Episode) -> None:
        for member in episode.members:
            self._of_member[member].append(episode)

    def larger_than(self, members: Members) -> Iterator[Episode]:
        fewest = min(map(self._of_member.__getitem__, members), key=len)
        return (other for other in fewest if members < other.members)


def _covers(larger: Episode, episode: Episode, gap: int) -> bool:
    return larger.started <= episode.started + gap and larger.last >= episode.last - gap


def whole_episodes(parties: Iterable[Party], gap: int, enough: int) -> list[tuple[int, Episode, Run]]:
    """Those of a whole log, in which nothing is open, each with its set's key.

    Once there are more than `enough`, the smaller sets are left out.
    """
    reported = _ByMember()
    found: list[tuple[int, Episode, Run]] = []
    for party in parties:
        if len(found) > enough and len(party.members) < len(found[-1][1].members):
            break
        larger = list(reported.larger_than(party.members))
        for run in party.runs:
            episode = Episode(party.members, run.first, run.last, "reported")
            if not any(_covers(other, episode, gap) for other in larger):
                reported.add(episode)
                found.append((party.key, episode, run))
    return found


class Episodes:
    """The latest episode of each set of members, by the set's key."""

    def __init__(self, rules: Rules, tiler: Tiler) -> None:
        self._rules = rules
        self._tiler = tiler
        self._episodes: dict[int, Episode] = {}

    def memory(self) -> list[Any]:
        return [
            (key, tuple(one.members), one.started, one.last, one.status, one.reason)
            for key, one in self._episodes.items()
        ]

    def recall(self, memory: list[Any]) -> None:
        self._episodes = {key: Episode(frozenset(members), *rest) for key, members, *rest in memory}

    def followed(self) -> dict[int, Members]:
        """The sets whose runs `update` needs, even if they are no longer groups."""
        return {key: one.members for key, one in self._episodes.items() if one.status not in _SETTLED}

    def settled(self) -> dict[int, int]:
        """The last bin of each episode that `update` needs no runs for, unless it has grown."""
        return {key: one.last for key, one in self._episodes.items() if one.status in _SETTLED}

    def settle_all(self) -> None:
        for episode in self._episodes.values():
            episode.status = "ended" if episode.status in ("reported", "ended") else "covered"

    def reported(self, parties: Iterable[Party]) -> list[tuple[int, Episode, Run]]:
        found = []
        for party in parties:
            episode = self._episodes.get(party.key)
            if episode and episode.status == "reported" and (run := self._run_of(episode, party)):
                found.append((party.key, episode, run))
        return found

    def update(self, state: State, parties: list[Party], now: Moment) -> dict[int, Why]:
        """Take the parties of a new window, the largest first. Returns why each reported episode that ends does so."""
        endings = {party.key: reason for party in parties if (reason := self._follow(party, now))}
        told = _ByMember(one for one in self._episodes.values() if one.status in ("reported", "ended"))
        held = _ByMember()
        for party in parties:
            episode = self._episodes.get(party.key)
            if (not episode or episode.status in _SETTLED) and (run := self._next_run(episode, party, now)):
                # A larger convoy knows how long these members were together before the window.
                starts = [other.started for other in told.larger_than(party.members) if other.last >= run.first]
                episode = self._episodes[party.key] = Episode(party.members, min([run.first, *starts]), run.last)
                if now.is_takeover and run.last < now.first_active:
                    episode.status = "ended"
                    told.add(episode)
            if episode and episode.status == "held":
                episode.status = self._judge(state, episode, party, (told, held), now)
                if episode.status != "covered":
                    (held if episode.status == "held" else told).add(episode)
        oldest = now.first_new - self._rules.gap  # such an episode can still cover a new one
        self._episodes = {
            key: one for key, one in self._episodes.items() if one.status not in _SETTLED or one.last >= oldest
        }
        return endings

    def _follow(self, party: Party, now: Moment) -> Why | None:
        """Lengthen the party's episode, or end it and say why."""
        episode = self._episodes.get(party.key)
        if not episode:
            return None
        run = self._run_of(episode, party)
        if run and run.last > episode.last:
            episode.last = run.last
            episode.reason = None
            if episode.status in _SETTLED:
                episode.status = "held"
            return None
        if episode.status != "reported":
            return None
        if run and not episode.reason and not self._is_open(episode.members, episode.last, now):
            episode.reason = self._reason(episode, now)
        is_over = episode.reason and episode.last < now.first_active
        if run and not is_over and not self._next_run(episode, party, now):
            return None
        episode.status = "ended"
        return episode.reason or "below_threshold"

    def _judge(
        self, state: State, episode: Episode, party: Party, others: tuple[_ByMember, _ByMember], now: Moment
    ) -> Status:
        """`others` are the episodes that are or were reported, and the larger ones that are held back."""
        gap = self._rules.gap
        told, held = others
        run = self._run_of(episode, party)
        if not run:
            return "covered"
        reported = []
        for other in told.larger_than(episode.members):
            if _covers(other, episode, gap):
                return "covered"
            if other.status == "reported":
                reported.append(other)
        still_open = (one for one in reported if self._is_open(one.members, one.last, now))
        for other in chain(still_open, held.larger_than(episode.members)):
            if other.started - gap <= episode.started <= other.last + gap + 1:
                return "held"
        for companion, last in companions(state, run, episode.started, gap, self._rules.core):
            if companion not in episode.members and self._is_open([companion, *episode.members], last, now):
                return "held"
        return "reported"

    def _run_of(self, episode: Episode, party: Party) -> Run | None:
        for run in party.runs:
            if run.first - self._rules.gap - 1 <= episode.last <= run.last:
                return run
        return None

    def _next_run(self, episode: Episode | None, party: Party, now: Moment) -> Run | None:
        """The first that can begin a new episode."""
        for run in party.runs if party.is_group else ():
            if run.last >= now.first_new and (not episode or run.first > episode.last + self._rules.gap + 1):
                return run
        return None

    def _is_open(self, members: Iterable[int], last: int, now: Moment) -> bool:
        """The last bin that could lengthen a run is known once every member has reported from its end or later."""
        heard_ms = min(map(now.heard_ms.__getitem__, members))
        return now.end_ms - self._rules.silence_ms <= heard_ms < (last + self._rules.gap + 2) * self._rules.bin_ms

    def _reason(self, episode: Episode, now: Moment) -> Why:
        """The first thing that kept its members from going on. If they stayed together, they stopped."""
        heard_ms = min(map(now.heard_ms.__getitem__, episode.members))
        members = np.array(sorted(episode.members), np.int64)
        for number in range(episode.last + 1, episode.last + self._rules.gap + 3):
            if heard_ms < number * self._rules.bin_ms:
                return "silent"
            if reason := self._tiler.parting(members, number):
                return reason
        return "stopped"
