"""What the map showed at each step, in bounded memory.

An item is anything with an id that stands for a while: a pattern, a shaded cell, a miner's last slide. A step holds the
items that changed in it, already encoded. Steps never change once made, so a reader needs no lock to send them.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

_ITEM_OVERHEAD_BYTES = 120


@dataclass(frozen=True)
class Step:
    end_ms: int
    items: dict[str, bytes]
    ended: dict[str, bytes] = field(default_factory=dict)
    vehicles: bytes = b"null"
    fresh: frozenset[str] = frozenset()
    """The items that did not stand before it."""
    slides: int = 1

    @cached_property
    def size_bytes(self) -> int:
        changes = [*self.items.values(), *self.ended.values()]
        return sum(map(len, changes)) + _ITEM_OVERHEAD_BYTES * len(changes) + len(self.vehicles)

    def apply(self, standing: dict[str, bytes]) -> None:
        for key in self.ended:
            standing.pop(key, None)
        standing.update(self.items)

    def then(self, later: Step) -> Step:
        """One step with the effect of both. What came and went within it leaves no trace."""
        items = dict(self.items)
        later.apply(items)
        ended = {key: why for key, why in (self.ended | later.ended).items() if key not in items}
        fresh = self.fresh | (later.fresh - self.ended.keys())
        ended = {key: why for key, why in ended.items() if key not in fresh}
        return Step(later.end_ms, items, ended, later.vehicles, fresh & frozenset(items), self.slides + later.slides)

    def encode(self) -> bytes:
        changes = b",".join([*self.ended.values(), *self.items.values()])
        return b'{"end_ms":%d,"vehicles":%b,"changes":[%b]}' % (self.end_ms, self.vehicles, changes)

    def message(self, kept: int) -> Iterator[bytes]:
        """A `step` message, which also tells the page how many steps to keep."""
        yield b'{"type":"step","kept":%d,"step":%b}' % (kept, self.encode())


class History:
    """Over its limits it forgets its oldest steps, or with `whole` it keeps its span and makes its steps longer."""

    def __init__(self, most_steps: int, most_bytes: int, *, whole: bool) -> None:
        self._most_steps, self._most_bytes, self._whole = most_steps, most_bytes, whole
        self.standing: dict[str, bytes] = {}
        self.steps: deque[Step] = deque()
        self.count = 0
        """How many steps were ever added."""
        self.size_bytes = 0
        self._base: dict[str, bytes] = {}
        self._slides_a_step = 1

    def add(self, end_ms: int, items: dict[str, bytes], ended: dict[str, bytes], vehicles: bytes) -> None:
        ended = {key: why for key, why in ended.items() if key in self.standing}
        items = {key: item for key, item in items.items() if self.standing.get(key) != item}
        step = Step(end_ms, items, ended, vehicles, frozenset(key for key in items if key not in self.standing))
        step.apply(self.standing)
        if self.steps and self.steps[-1].slides < self._slides_a_step:
            self.size_bytes -= self.steps[-1].size_bytes
            step = self.steps.pop().then(step)
        self.steps.append(step)
        self.count += 1
        self.size_bytes += step.size_bytes
        while len(self.steps) > 1 and (len(self.steps) > self._most_steps or self.size_bytes > self._most_bytes):
            self._halve() if self._whole else self._forget()

    def since(self, count: int) -> list[Step] | None:
        """The steps that a reader of the first `count` lacks, or None if they are no longer here as they were."""
        lacking = self.count - count
        if lacking > len(self.steps) or (lacking and self._slides_a_step > 1):
            return None
        return list(islice(self.steps, len(self.steps) - lacking, None))

    def present(self) -> Iterator[bytes]:
        """A `history` message with only what stands now."""
        last = [Step(step.end_ms, {}, vehicles=step.vehicles) for step in islice(reversed(self.steps), 1)]
        return _message(list(self.standing.values()), last)

    def past(self) -> Iterator[bytes]:
        """A `history` message with every step."""
        return _message(list(self._base.values()), list(self.steps))

    def _forget(self) -> None:
        oldest = self.steps.popleft()
        oldest.apply(self._base)
        self.size_bytes -= oldest.size_bytes

    def _halve(self) -> None:
        steps = list(self.steps)
        pairs = [first.then(second) for first, second in zip(steps[::2], steps[1::2], strict=False)]
        self.steps = deque(pairs + steps[2 * len(pairs) :])
        self.size_bytes = sum(step.size_bytes for step in self.steps)
        self._slides_a_step *= 2


def _message(base: list[bytes], steps: list[Step]) -> Iterator[bytes]:
    """In pieces, so that each reader holds no copy of the whole."""
    yield b'{"type":"history","base":['
    for start in range(0, len(base), 500):
        yield b"," * (start > 0) + b",".join(base[start : start + 500])
    yield b'],"steps":['
    for number, step in enumerate(steps):
        yield b"," * (number > 0) + step.encode()
    yield b"]}"
