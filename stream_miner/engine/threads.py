"""Runs miners side by side. Their kernels release the interpreter's lock, and they share no state."""

import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor

_CORES = os.cpu_count() or 1
_WORTH_A_THREAD = 2000
"""New points. With fewer, a miner's time is mostly Python's."""


def side_by_side[T, R](work: Callable[[T], R], miners: Collection[T], points: int) -> list[R]:
    threads = min(len(miners), _CORES)
    if threads < 2 or points < _WORTH_A_THREAD:
        return list(map(work, miners))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, miners))
