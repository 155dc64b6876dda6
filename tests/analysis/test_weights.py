import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers.graphs import shown
from tests.helpers.tosa import NUMPY_TYPES, PACKED_TYPES, Region, tosa_file
from vgf_adapter.analysis import weights
from vgf_adapter.ir import Constant, TensorType, arrays
from vgf_adapter.ir.constant import elements


def test_statistics_agree_with_numpy_on_the_extracted_constants(cli, saved, tmp_path):
    region, random = Region(), np.random.default_rng(0)
    dtypes = [dtype for dtype in (*NUMPY_TYPES, *PACKED_TYPES, "mxint8") if dtype != "shape"]
    for dtype in dtypes:
        # Past one chunk, with enough zeros to count.
        count = 1_200_000 if dtype in ("int4", "bf16", "fp6e2m3") else 4000
        region.constant(f"{dtype}[{count // 8},8]", bytes(48) + random.bytes(8 * count))
    path = saved(tosa_file(region))
    cli("extract", path, "-o", "parts")
    manifest = json.loads((tmp_path / "parts" / "manifest.json").read_text())["constants"]
    reported = json.loads(cli("inspect", path, "--weights", "--format", "json").out)["files"][0]["weights"]
    assert [entry["dtype"] for entry in reported] == dtypes
    for entry, figures in zip(manifest, reported, strict=True):
        array = np.load(tmp_path / "parts" / entry["file"])
        finite = array[np.isfinite(array)]
        assert (figures["min"], figures["max"]) == (finite.min().item(), finite.max().item())
        assert figures["mean"] == pytest.approx(finite.mean(dtype=np.float64), rel=1e-6)
        assert figures["zero_share"] == (array == 0).mean()
        assert (figures["nan_count"], figures["inf_count"]) == (np.isnan(array).sum(), np.isinf(array).sum())


def test_a_splat_counts_every_element():
    figures = weights.statistics(Constant("c", TensorType("fp16", (1 << 40, 4)), b"\0\x7c", splat=True))
    assert figures == (None, None, None, 0.0, 0, 1 << 42, False)


@given(
    st.lists(st.integers(1, 9), min_size=1, max_size=3),
    st.integers(0, 2),
    st.integers(0, 999),
    st.sampled_from([4, 16, 999]),
)
def test_sparsity_against_a_plain_loop(shape, dimension, seed, chunk):
    dimension %= len(shape)
    array = (np.random.default_rng(seed).random(shape) < 0.3).astype(np.int8)
    rows = np.moveaxis(array, dimension, -1).reshape(-1, shape[dimension])
    expected = all(row[start : start + 4].sum() <= 2 for row in rows for start in range(0, len(row), 4))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(weights, "CHUNK_ELEMENTS", chunk)
        assert (
            weights.is_sparse_2_4(Constant("c", TensorType("int8", tuple(shape)), array.tobytes()), dimension)
            == expected
        )


def test_the_converters_sparse_weights_show_as_sparse():
    assert shown("sparse_2_4.vgf", "CONV2D", stats=True)["weight statistics"].endswith("2:4 sparse")
    assert "weight statistics" not in shown("sparse_2_4.vgf", "CONV2D")


def of(values, dtype="fp32", **options):
    array = np.array(values, {"fp64": np.float64, **NUMPY_TYPES}[dtype])
    return weights.statistics(Constant("c", TensorType(dtype, array.shape), array.tobytes(), **options))


def test_statistics_of_the_finite_values_across_chunks(monkeypatch):
    monkeypatch.setattr(arrays, "CHUNK_ELEMENTS", 2)
    figures = of([np.nan, np.inf, 3, 0, -1, np.nan, 8, 0, -np.inf, np.inf])
    assert figures == (-1, 8, 2, 0.2, 2, 3, False)
    assert str(figures) == "min -1.0, max 8.0, mean 2, 20.0% zeros, 2 NaN, 3 infinite"


def test_truth_values_count_as_0_and_1():
    assert str(of([True, False, True, True], "bool")) == "min 0, max 1, mean 0.75, 25.0% zeros"


def test_a_mean_that_overflows_is_unknown():
    assert str(of([1e308, 1e308], "fp64")) == "min 1e+308, max 1e+308, 0.0% zeros"


def test_no_values_give_no_statistics():
    assert of([]) is None
    assert weights.statistics(Constant("c", TensorType("int8", (4,)), None)) is None
    assert str(of([np.nan])) == "0.0% zeros, 1 NaN"


@pytest.mark.parametrize(
    ("values", "dimension", "is_sparse"),
    [
        ([[1, 1, 0, 0]] * 4, None, True),
        ([[1, 1, 0, 0]] * 4, 0, False),
        ([[1] * 4] * 2 + [[0] * 4] * 2, 0, True),
        ([[1, 1, 0, 0]] * 4, 2, False),
        ([[1, 1, 0, 0]] * 4, -1, False),
        ([[1, 0, 0]] * 4, None, False),
    ],
)
def test_sparsity_is_along_the_claimed_dimension_if_that_is_long_enough(values, dimension, is_sparse):
    assert of(values, "int8", sparsity_dimension=dimension).sparse_2_4 is is_sparse


@pytest.mark.parametrize(("element", "length", "is_sparse"), [(7, 8, True), (0, 8, False), (0, 2, True), (0, 3, False)])
def test_a_splat_is_sparse_if_it_is_the_zero_point(element, length, is_sparse):
    splat = Constant("c", TensorType("int8", (length,)), bytes([element]), splat=True)
    assert weights.is_sparse_2_4(splat, 0, zero=7) is is_sparse


@pytest.mark.parametrize(("shape", "dimension"), [((64, 64), 1), ((64, 64), 0), ((4096,), 0), ((8, 512), 1)])
def test_sparsity_is_read_a_chunk_at_a_time(monkeypatch, shape, dimension):
    counts = []

    def counted(constant, start, count):
        counts.append(count)
        return elements(constant, start, count)

    monkeypatch.setattr(weights, "CHUNK_ELEMENTS", 256)
    monkeypatch.setattr(weights, "elements", counted)
    assert weights.is_sparse_2_4(Constant("c", TensorType("int8", shape), bytes(4096)), dimension)
    assert counts == [256] * 16


def test_an_empty_constant_is_sparse():
    assert weights.is_sparse_2_4(Constant("c", TensorType("int8", (8, 0)), b""), 0)
