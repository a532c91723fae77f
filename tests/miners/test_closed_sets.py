"""The search for closed sets alone, beside pyfim."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.memberships import Window, lists_by, tdrive_rows, tdrive_witnesses
from stream_miner.miners.groups.relation import Witnesses
from tests.support import real_data


def pyfim_sets(witnesses, min_members, min_tiles):
    fim = pytest.importorskip("fim", reason="pyfim is absent: run `make peers`")
    # pyfim leaves out a set that every transaction has, so add one that has nothing in common.
    transactions = [*lists_by(witnesses.member, witnesses.tile), [-1]]
    found = fim.fpgrowth(transactions, target="c", supp=-min_members, zmin=min_tiles)
    return {(frozenset(tiles), members) for tiles, members in found if -1 not in tiles}


@given(st.integers(0, 10**6), st.sampled_from([(12, 30), (150, 25), (3000, 12)]), st.integers(1, 9), st.integers(1, 6))
def test_every_slide_has_pyfims_closed_sets(seed, shape, min_members, min_tiles):
    """The shapes reach one word, several words, and the nodes that are too large for bitsets."""
    random, count = np.random.default_rng(seed), 9 * shape[0]
    tiles = (shape[1] * random.random(count) ** 2).astype(np.int32)
    times_ms = np.where(tiles % 4 == 0, random.integers(0, 6, count), 2)  # most tiles stand still for a while
    every = Witnesses(random.integers(shape[0], size=count, dtype=np.int32), tiles, times_ms)
    window = Window.over(every, min_members, min_tiles)
    for now_ms in range(7):
        window.slide(Witnesses(*(column[times_ms == now_ms] for column in every)), now_ms - 3)
        inside = Witnesses(*(column[(times_ms <= now_ms) & (times_ms >= now_ms - 3)] for column in every))
        assert len(window.closed.sets) == len(window.as_set())
        assert window.as_set() == pyfim_sets(inside, min_members, min_tiles)


def test_tdrive_has_pyfims_swarms():
    real_data("tdrive/tdrive_all_taxis_2008-02-04.tar.gz")
    witnesses = tdrive_witnesses(tdrive_rows(), (10, 14), 7, 600_000)
    found = Window.over(witnesses, 5, 5).slide(witnesses, 0).as_set()
    assert len(found) == 15_164
    assert found == pyfim_sets(witnesses, 5, 5)
