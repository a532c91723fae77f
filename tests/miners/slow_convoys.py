"""The episodes of convoys, written the slow and obvious way. Each slide starts from the window's fixes alone."""

from dataclasses import dataclass

from tests.miners.slow_groups import SlowMiner


@dataclass
class Episode:
    members: frozenset
    started: int
    last: int
    status: str = "held"
    reason: str | None = None
    support: int = 0


def series(bins, gap):
    found = []
    for number in sorted(set(bins)):
        if found and number - found[-1][-1] - 1 <= gap:
            found[-1].append(number)
        else:
            found.append([number])
    return found


class SlowConvoys(SlowMiner):
    def __init__(self, config):
        super().__init__(config)
        self.config = config
        self.bin_ms = self.settings.time.size_ms
        self.gap = self.settings.max_gap_ms // self.bin_ms
        self.episodes = {}

    def runs(self, members):
        """The first and last bin of each, and how many tiles it has."""
        shared = [tile for tile, inside in self.window_tiles.items() if members <= inside]
        for bins in series([tile[1] for tile in shared], self.gap):
            own = [tile for tile in shared if tile[1] in bins]
            if any(self.is_core(part, None) for part in self.parts(own)):
                yield bins[0], bins[-1], len(own)

    def covers(self, larger, episode):
        return (
            episode.members < larger.members
            and larger.started - episode.started <= self.gap
            and episode.last - larger.last <= self.gap
        )

    def whole(self, fixes):
        self.window_tiles, found = self.tiles(fixes), []
        for members in sorted(map(frozenset, self.groups(fixes)), key=len, reverse=True):
            for first, last, support in self.runs(members):
                episode = Episode(members, first, last, support=support)
                if not any(self.covers(larger, episode) for larger in found):
                    found.append(episode)
        return found

    def slide(self, fixes, end_ms):
        """Returns the reported episodes, and why each one that ends does so."""
        self.fixes, self.end_ms, self.window_tiles = fixes, end_ms, self.tiles(fixes)
        groups = {
            frozenset(members)
            for members, tiles in self.groups(fixes).items()
            if any(self.is_core(part, None) and self.is_news(max(t[1] for t in part)) for part in self.parts(tiles))
        }
        followed = {members for members, episode in self.episodes.items() if episode.status in ("held", "reported")}
        endings, self.replaced = {}, []
        for members in sorted(groups | followed, key=len, reverse=True):
            episode = self.episodes.get(members)
            coming = [
                run
                for run in self.runs(members)
                if members in groups and self.is_news(run[1]) and (not episode or run[0] - episode.last - 1 > self.gap)
            ]
            if episode and (reason := self.follow(episode, coming)):
                endings[members] = reason
            if coming and (not episode or episode.status in ("covered", "ended")):
                first, last, _ = coming[0]
                self.replaced += [episode] if episode else []
                starts = [
                    one.started
                    for one in self.having("reported", "ended")
                    if members < one.members and one.last >= first
                ]
                episode = self.episodes[members] = Episode(members, min([first, *starts]), last)
            if episode and episode.status == "held":
                episode.status = self.judge(episode)
        for members, episode in list(self.episodes.items()):
            if episode.status in ("covered", "ended") and not self.is_news(episode.last + self.gap):
                del self.episodes[members]
        for episode in self.having("reported"):
            episode.support = self.run_of(episode)[2]
        return self.having("reported"), endings

    def having(self, *statuses):
        return [episode for episode in [*self.episodes.values(), *self.replaced] if episode.status in statuses]

    def run_of(self, episode):
        runs = self.runs(episode.members)
        return next((run for run in runs if run[1] >= episode.last and run[0] - episode.last - 1 <= self.gap), None)

    def follow(self, episode, coming):
        run = self.run_of(episode)
        if run and run[1] > episode.last:
            episode.last, episode.reason = run[1], None
            episode.status = "reported" if episode.status == "reported" else "held"
        elif episode.status == "reported":
            if run and not episode.reason and not self.is_open(episode.members, episode.last):
                episode.reason = self.reason(episode)
            if not run or coming or (episode.reason and not self.is_active(episode.last)):
                episode.status = "ended"
                return episode.reason or "below_threshold"
        return None

    def judge(self, episode):
        run = self.run_of(episode)
        if not run or any(self.covers(larger, episode) for larger in self.having("reported", "ended")):
            return "covered"
        for larger in self.having("reported", "held"):
            in_time = larger.started - self.gap <= episode.started <= larger.last + self.gap + 1
            is_rival = episode.members < larger.members and in_time
            if is_rival and (larger.status == "held" or self.is_open(larger.members, larger.last)):
                return "held"
        needed = max(self.settings.min_tiles, self.settings.min_bins, 1 if self.near else self.settings.min_places)
        for other in {fix.member for fix in self.fixes} - episode.members:
            members = episode.members | {other}
            shared = [tile[1] for tile, inside in self.window_tiles.items() if members <= inside]
            for bins in series([number for number in shared if run[0] <= number <= run[1]], self.gap)[:1]:
                if bins[0] - episode.started <= self.gap and len(bins) < needed and self.is_open(members, bins[-1]):
                    return "held"
        return "reported"

    def heard_ms(self, members):
        objects = [member.split("@")[0] for member in members]
        return min(max(fix.time_ms for fix in self.fixes if fix.trip.split("@")[0] == name) for name in objects)

    def decided_ms(self, last):
        """When the last bin ends that could still lengthen a run."""
        return (last + self.gap + 2) * self.bin_ms

    def is_open(self, members, last):
        heard_ms = self.heard_ms(members)
        return heard_ms < self.decided_ms(last) and self.end_ms - heard_ms <= self.config.trips.gap_ms

    def is_active(self, last):
        return self.end_ms - (last + 1) * self.bin_ms <= max(self.settings.active_within_ms, 2 * self.bin_ms)

    def is_news(self, last):
        """It is active, or may have been open a slide ago."""
        before_ms = self.end_ms - self.config.window.slide_ms
        return self.is_active(last) or self.decided_ms(last) > before_ms - self.config.trips.gap_ms

    def reason(self, episode):
        positions = self.positions(self.fixes)
        for number in range(episode.last + 1, episode.last + self.gap + 3):
            if self.heard_ms(episode.members) < number * self.bin_ms:
                return "silent"
            if not self.near:
                there = {fix.member for fix in self.fixes if fix.time_ms >= number * self.bin_ms}
                return "parted" if episode.members <= there else "trip_ended"
            if not episode.members <= positions[number].keys():
                return "trip_ended"
            own = {member: positions[number][member] for member in episode.members}
            if self.near_sets(own) != [episode.members] or any(features is None for _, features in own.values()):
                return "parted"
        return "stopped"
