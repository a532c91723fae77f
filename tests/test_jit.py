"""What `jit` takes from numba's internals. Each test fails if a new numba ignores one of those uses.

The cache's are in `test_caching`.
"""

import time

import numba
import numpy as np
import pytest
from numba.core.errors import NumbaError

from stream_miner.jit import decorators
from stream_miner.jit.compile_events import on_compiling, working_time_s
from stream_miner.jit.decorators import inline, kernel, leaf, vectorised
from stream_miner.jit.prefetch import prefetch

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


@pytest.fixture(autouse=True)
def _compile_afresh(monkeypatch):
    monkeypatch.setattr(decorators, "keep_compiled", lambda compiled, function: None)


def list_length(count):
    return len([0] * count)


@pytest.mark.parametrize("decorator", [leaf, vectorised])
def test_a_leaf_is_compiled_without_the_runtime_that_counts_references(decorator):
    with pytest.raises(NumbaError, match="NRT"):
        decorator(list_length)(3)


def test_a_kernel_may_allocate_also_when_a_leaf_is_the_first_to_call_it():
    allocating = kernel(list_length)
    assert leaf(lambda count: allocating(count))(3) == 3


def test_an_inline_step_counts_no_references_even_in_a_kernel():
    @inline
    def step(count):
        return len([0] * count)

    with pytest.raises(NumbaError, match="NRT"):
        kernel(lambda count: step(count))(3)


def test_a_kernel_is_compiled_once_for_all_the_constants_that_it_is_given():
    doubled = leaf(lambda number: 2 * number)
    assert leaf(lambda number: doubled(1) + doubled(2) + doubled(number))(3) == 12
    assert len(doubled.signatures) == 1


def test_a_prefetch_is_a_hint_to_the_processor_and_may_point_past_the_array():
    @leaf
    def first(numbers, ahead):
        prefetch(numbers, ahead)
        return numbers[0]

    assert first(np.array([7, 8]), 2**40) == 7
    assert "call void @llvm.prefetch" in first.inspect_llvm(first.signatures[0])


def test_compiling_is_announced_only_within_the_block_and_running_is_not():
    notices = []
    negated = leaf(lambda number: -number)
    with on_compiling(lambda: notices.append("compiling")):
        negated(1)
        negated(2)
    negated(1.5)
    assert notices == ["compiling"]


def test_working_time_leaves_out_compiling():
    inner = kernel(list_length)
    outer = kernel(lambda count: inner(count))
    working_s = working_time_s()
    total_s = time.process_time()
    outer(3)
    assert 0 <= working_time_s() - working_s < (time.process_time() - total_s) / 2
