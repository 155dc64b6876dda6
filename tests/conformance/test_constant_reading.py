"""Large constants are read with NumPy, a chunk at a time, and must give what small ones give."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers.graphs import load
from tests.helpers.tosa import single
from vgf_adapter.conformance.checker import check_model
from vgf_adapter.conformance.constant_data import ConstantReader, zero_meets_non_positive
from vgf_adapter.ir import Constant, TensorType

LARGE = 3 << 20


def constant(array):
    dtype = {"i": "int", "f": "fp"}[array.dtype.kind] + str(8 * array.itemsize)
    return Constant("c", TensorType(dtype, array.shape), memoryview(array).cast("B"))


def reader_of(constant):
    reader = ConstantReader(math.inf)
    assert reader.can_read(constant)
    return reader


@pytest.mark.parametrize("size", [70_000, LARGE])
@pytest.mark.parametrize("place", [0, -1])
@pytest.mark.parametrize(("value", "expected"), [(-3, (-3, 2, False)), (0, (0, 2, True)), (9, (2, 9, False))])
def test_extremes(size, place, value, expected):
    array = np.full(size, 2, np.int8)
    array[place] = value
    data = constant(array)
    assert reader_of(data).extremes(data) == expected


@pytest.mark.parametrize("size", [4, LARGE])
def test_a_nan_is_both_extremes(size):
    array = np.ones(size, np.float16)
    array[-2] = np.nan
    data = constant(array)
    assert all(map(math.isnan, reader_of(data).extremes(data)[:2]))


@pytest.mark.parametrize("rows", [2, LARGE // 3])
def test_only_a_repeat_within_one_row_counts(rows):
    array = np.tile(np.array([7, 5, 6], np.int32), (rows, 1))
    data = constant(array)
    assert reader_of(data).repeated_in_a_row(data, 3) is None
    array[-1, -1] = 7
    assert reader_of(data).repeated_in_a_row(data, 3) == 7


@pytest.mark.parametrize(("width", "expected"), [(1, None), (2, 5)])
def test_a_splat_repeats_itself(width, expected):
    data = Constant("c", TensorType("int32", (3, width)), np.int32(5).tobytes(), splat=True)
    assert reader_of(data).repeated_in_a_row(data, width) == expected


def test_memory_does_not_grow_with_the_constant():
    data = constant(np.ones(64 << 20, np.int8))
    tracemalloc.start()
    extremes = reader_of(data).extremes(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert extremes == (1, 1, False)
    assert peak < 8 << 20


@given(st.lists(st.sampled_from([(1, 1), (1, 3), (2, 1), (2, 2)]), min_size=1, max_size=3), st.integers(0, 1000))
def test_zeros_meet_exponents_as_numpy_broadcasts_them(extents, seed):
    random = np.random.default_rng(seed)
    base, exponent = (random.integers(0, 4, shape).astype(np.float32) for shape in zip(*extents, strict=True))
    assert zero_meets_non_positive(constant(base), constant(exponent)) == ((base == 0) & (exponent <= 0)).any()


def test_a_zero_in_a_later_chunk_meets_its_own_exponent():
    base, exponent = np.ones((2, LARGE), np.float16)
    base[-1] = exponent[(1 << 20) - 1] = 0
    assert not zero_meets_non_positive(constant(base), constant(exponent))
    exponent[-1] = 0
    assert zero_meets_non_positive(constant(base), constant(exponent))


@pytest.mark.parametrize(("limit", "rule"), [(8, "intdiv.zero"), (7, "not-checked.value")])
def test_a_constant_past_the_limit_is_noted_as_not_checked(limit, rule):
    model = load(single("INTDIV", ["int32[2]", ("int32[2]", [1, 0])], "int32[2]"))
    assert [finding.rule for finding in check_model(model, max_constant_bytes=limit).findings] == [rule]


def test_the_limit_is_for_all_constants_together():
    first, second = (constant(np.ones(4, np.int8)) for _ in range(2))
    reader = ConstantReader(7)
    assert [reader.can_read(each) for each in (first, first, second)] == [True, True, False]
