"""Which values of a miner's `split_by` are mined: the first `max_splits` to come, for as long as they have fixes."""

from typing import NamedTuple

from stream_miner.config import Config
from stream_miner.model.points import NEVER_MS, Fixes
from stream_miner.model.window import Window
from stream_miner.track.selection import newest_by_split

_TOO_MANY = "`split_by` has more values than `max_splits`, and the further ones are not mined; raise it"
_NO_MATCH = "no point matches `where`; check its names and values"


class Admission(NamedTuple):
    """The lanes of one miner that take part in a slide. Each is named by its split, with "" for no value."""

    splits: list[str]
    advice: str = ""
    """For the `slide` event of the lane "": why some fixes, or all, are in no lane."""


def forget_before_ms(window: Window, config: Config) -> int:
    """No fix that may still come can continue a trip whose last fix is older than this."""
    return window.start_ms - 2 * config.trips.gap_ms


class Splits:
    """It sees every slide, so the limit holds however the lanes are shared among workers."""

    def __init__(self, config: Config, name: str, newest_ms: dict[str, int] | None = None) -> None:
        self._config = config
        self._settings = config.miners[name]
        self.newest_ms = dict(newest_ms or {})
        """The latest fix of each admitted split. This is all of its state."""

    def admit(self, fixes: Fixes, window: Window) -> Admission:
        if not self._settings.attributes:
            return Admission([""])
        found = newest_by_split(fixes, self._settings)
        room = max(self._settings.max_splits - len(self.newest_ms.keys() - {""}), 0)
        refused = set(sorted(found.keys() - self.newest_ms.keys() - {""})[room:])
        for split in found.keys() - refused:
            self.newest_ms[split] = max(self.newest_ms.get(split, NEVER_MS), found[split])
        advice = _TOO_MANY if refused else ""
        if len(fixes) and found.keys() == refused and max(self.newest_ms.values(), default=NEVER_MS) < window.start_ms:
            advice = _NO_MATCH
        oldest_ms = forget_before_ms(window, self._config)
        self.newest_ms = {split: time_ms for split, time_ms in sorted(self.newest_ms.items()) if time_ms >= oldest_ms}
        return Admission(sorted({"", *self.newest_ms}), advice)
