"""Shares the lanes out. Each lane belongs to one *partition*, and each partition gets a *job* for each slide.

A lane goes to the partition that has the fewest, and stays there, because that is where its state is. A hash would
share a handful of lanes unevenly.
"""

from collections import Counter
from typing import Literal, NamedTuple

from stream_miner.config import Config
from stream_miner.engine.splits import Admission, Splits
from stream_miner.model.patterns import Json
from stream_miner.model.slides import Slide


class Job(NamedTuple):
    """What one partition is to do with one slide."""

    task: Literal["mine", "repeat", "empty", "refill"]
    """A miner that is new, or now chooses other fixes, must `empty` its window and `refill` it from old slides."""
    end_ms: int
    admissions: dict[str, Admission]
    """By miner: its lanes in this partition."""
    news: Json

    @property
    def needs_fixes(self) -> bool:
        return self.task in ("mine", "refill") and bool(self.admissions)


type Jobs = dict[int, Job]
"""By partition."""


class Dispatcher:
    def __init__(self, config: Config, partitions: int, memory: Json | None = None) -> None:
        memory = memory or {"homes": {}, "miners": {}}
        self._config = config
        self.partitions = partitions
        """How many there are. It may grow."""
        self._homes: dict[str, dict[str, int]] = memory["homes"]
        """The partition of every lane there has been, by miner and split."""
        self._loads = Counter(home for homes in self._homes.values() for home in homes.values())
        known = {name: old for name, old in memory["miners"].items() if old["choice"] == choice_of(config, name)}
        self._splits = {name: Splits(config, name, known.get(name, {}).get("newest_ms")) for name in config.miners}
        self.new_miners = [name for name in config.miners if name not in known]
        """Those that `memory` lacks, or has with another choice of fixes."""

    @property
    def used_partitions(self) -> list[int]:
        return sorted(self._loads)

    def memory(self) -> Json:
        miners = {
            name: {"choice": choice_of(self._config, name), "newest_ms": splits.newest_ms}
            for name, splits in self._splits.items()
        }
        return {"homes": self._homes, "miners": miners}

    def jobs(self, slide: Slide) -> Jobs:
        """Even a partition whose miners are all gone gets one, so that it lets go of its old slides."""
        if slide.is_repeat:
            admissions = dict.fromkeys(self._splits, Admission([]))
            return self._shared(Job("repeat", slide.end_ms, admissions, slide.news))
        admissions = {name: self._admit(name, slide) for name in self._splits}
        return self._shared(Job("mine", slide.end_ms, admissions, slide.news))

    def empty(self, end_ms: int) -> Jobs:
        """For the `new_miners`, before `refill`."""
        return self._shared(Job("empty", end_ms, dict.fromkeys(self.new_miners, Admission([])), {}))

    def refill(self, slide: Slide) -> Jobs:
        """For the `new_miners`, from each slide of the window in turn."""
        admissions = {name: self._admit(name, slide) for name in self.new_miners}
        return self._shared(Job("refill", slide.end_ms, admissions, {}))

    def settle(self, miner: str, split: str, partition: int) -> None:
        """Give a lane its partition, unless it has one."""
        homes = self._homes.setdefault(miner, {})
        if split not in homes:
            homes[split] = partition
            self._loads[partition] += 1

    def _admit(self, name: str, slide: Slide) -> Admission:
        admission = self._splits[name].admit(slide.fixes, self._config.window_of(name, slide.end_ms))
        homes = self._homes.get(name, {})
        for split in admission.splits:
            if split not in homes:
                self.settle(name, split, min(range(self.partitions), key=self._loads.__getitem__))
        return admission

    def _shared(self, whole: Job) -> Jobs:
        jobs = {partition: whole._replace(admissions={}) for partition in self.used_partitions}
        for name, admission in whole.admissions.items():
            homes = self._homes.get(name, {})
            for partition in set(homes.values()):  # a lane that is no longer admitted may have patterns to end
                jobs[partition].admissions[name] = admission._replace(splits=[])
            for split in admission.splits:
                jobs[homes[split]].admissions[name].splits.append(split)
        return jobs


def choice_of(config: Config, name: str) -> str | None:
    """The settings that decide which fixes a miner's lanes get."""
    settings = config.miners.get(name)
    return settings.model_dump_json(include={"where", "split_by", "max_splits"}) if settings else None
