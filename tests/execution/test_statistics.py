import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from vgf_adapter.accuracy.similarity import best_sqnr
from vgf_adapter.analysis.numerics import LOWEST_DB
from vgf_adapter.execution import tensors
from vgf_adapter.execution.statistics import distance, fitted_sqnr, in_units_of, measure
from vgf_adapter.execution.tensors import Workspace

NUMPY_TYPES = {"int8": np.int8, "uint8": np.uint8, "int16": np.int16, "int32": np.int32, "fp32": np.float32}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("tensors"))
    return lambda array, dtype: workspace.store(array, dtype, None, "x")


@given(st.data(), st.sampled_from(list(NUMPY_TYPES)), st.integers(1, 40))
def test_figures_are_numpys_however_the_tensor_is_cut(stored, data, dtype, chunk_elements):
    array = data.draw(arrays(NUMPY_TYPES[dtype], st.integers(1, 60)))
    limits = (np.finfo if dtype == "fp32" else np.iinfo)(array.dtype)
    finite = array[np.isfinite(array)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tensors, "CHUNK_ELEMENTS", chunk_elements)
        found = measure(stored(array, dtype))
    assert found == (
        min(finite.tolist(), default=None),
        max(finite.tolist(), default=None),
        len(np.unique(finite)),
        np.sum(array == limits.min),
        np.sum(array == limits.max),
        np.isnan(array).sum(),
        np.isinf(array).sum(),
    )


@pytest.mark.parametrize("dtype", ["int8", "int32"])
@pytest.mark.parametrize("place", [2, 32_767, 32_768, 99_999])
def test_a_value_that_occurs_once_is_counted_wherever_it_stands(stored, dtype, place):
    array = np.resize(np.array([-1, 1], NUMPY_TYPES[dtype]), 100_000)
    array[place] = 0
    assert measure(stored(array, dtype)).distinct == 3


@pytest.mark.parametrize(
    ("reference", "other", "wanted"),
    [
        ([3.0, 4.0], [3.0, 4.5], (0.5, pytest.approx(20), 1)),
        ([3.0, 4.0], [3.25, 4.0], (0.25, pytest.approx(10 * math.log10(400)), 0)),
        ([math.nan, math.inf, 0.0], [math.nan, math.inf, -0.0], (0, None, 0)),
        ([1.0, 2.0], [1.0, math.nan], (None, LOWEST_DB, 1)),
        ([math.inf], [-math.inf], (None, LOWEST_DB, 1)),
        ([0, 0], [0, 1], (1, LOWEST_DB, 1)),
        ([2**60], [2**60 + 1], (1, 300, 1)),
    ],
)
def test_distance(reference, other, wanted):
    assert distance([(np.array(reference), np.array(other))], tolerance=0.25) == wanted


def test_narrow_integers_do_not_wrap():
    assert distance([(np.array([-128], np.int8), np.array([127], np.int8))]).largest_error == 255


def test_the_fit_is_that_of_least_squares():
    signal = np.random.RandomState(0).standard_normal(500) + 3
    quantised = np.rint(signal * 5 - 40).astype(np.int8)
    residual = signal - np.polyval(np.polyfit(quantised, signal, 1), quantised)
    assert fitted_sqnr(signal, in_units_of(signal, quantised)) == pytest.approx(
        10 * math.log10(signal.var() / residual.var())
    )
    for unrelated in (-quantised, np.zeros(500)):
        assert fitted_sqnr(signal, in_units_of(signal, unrelated)) == 0


def test_the_order_of_axes_is_found(stored):
    signal = np.random.RandomState(0).standard_normal((1, 4, 4, 4)).astype(np.float32)
    quantised = np.rint(signal * 30)
    in_place = best_sqnr(stored(signal, "fp32"), stored(quantised, "int8"))
    assert in_place > 35
    assert best_sqnr(stored(signal, "fp32"), stored(quantised.transpose(0, 2, 3, 1), "int8")) == in_place


def test_two_floats_are_not_fitted(stored):
    signal = np.arange(8, dtype=np.float32)
    assert best_sqnr(stored(signal, "fp32"), stored(signal * 1.1, "fp32")) == pytest.approx(20, abs=0.01)
    assert best_sqnr(stored(signal, "fp32"), stored(signal, "fp16")) is None
