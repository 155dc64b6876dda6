"""Sums that overflow. The reference model's own results on small numbers tell how far a bias may go."""

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import EXAMPLE, load
from tests.helpers.tosa import single
from vgf_adapter.execution import accumulators

pytestmark = pytest.mark.vendor
CONVOLUTIONS = {
    "CONV2D": ((2, 6, 5, 3), (4, 2, 3, 3), (2, 4, 3, 4), {"pad": [1, 2, 0, 0], "stride": [2, 1], "dilation": [2, 1]}),
    "DEPTHWISE_CONV2D": (
        (1, 5, 6, 2),
        (3, 2, 2, 2),
        (1, 4, 3, 4),
        {"pad": [1, 0, 0, 1], "stride": [1, 2], "dilation": [1, 2]},
    ),
    "CONV3D": (
        (1, 3, 4, 3, 2),
        (4, 2, 2, 2, 2),
        (1, 3, 2, 2, 4),
        {"pad": [1, 0, 0, 0, 0, 1], "stride": [1, 2, 1], "dilation": [1, 1, 2]},
    ),
    "TRANSPOSE_CONV2D": ((1, 3, 2, 2), (4, 3, 2, 2), (1, 7, 6, 4), {"out_pad": [-1, 1, 1, 0], "stride": [2, 3]}),
}
"""The shapes of the input, the weights and the output, and the attributes."""


def run(model, *arrays):
    return vgf_adapter.run(load(model), list(arrays))


def failures(result):
    return [(found.rule, found.op) for found in result.findings]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("dtype", "bits"), [("int8", 32), ("int16", 48)])
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_a_convolution_fails_exactly_when_a_sum_is_past_the_limit(monkeypatch, name, dtype, bits, sign):
    monkeypatch.setattr(accumulators, "CHUNK_ELEMENTS", 64)
    input_shape, weight_shape, output_shape, attributes = CONVOLUTIONS[name]
    generator = np.random.RandomState(1)
    image, weights = generator.randint(-128, 128, input_shape, dtype), generator.randint(-127, 128, weight_shape)

    def convolve(bias):
        operands = [f"{dtype}{list(input_shape)}", (f"int8{list(weight_shape)}", weights.ravel())]
        operands += [(f"int{bits}[4]", bias), (f"{dtype}[1]", [7 * (dtype == "int8")]), ("int8[1]", [-3])]
        output = f"int{bits}{list(output_shape)}"
        return run(single(name, operands, output, acc_type=f"INT{bits}", **attributes), image)

    sums = convolve([0] * 4).numpy().reshape(-1, 4).astype(np.int64)
    limit = 2 ** (bits - 1) - 1 if sign > 0 else -(2 ** (bits - 1))
    bias = limit - (sums.max(axis=0) if sign > 0 else sums.min(axis=0))
    assert limit in convolve(bias).numpy()
    for channel in np.eye(4, dtype=int):
        result = convolve(bias + sign * channel)
        assert failures(result) == [("run.require", name)]
        assert f"{limit + sign:,}" in result.findings[0].message


def matmul(left, right, zero_point=0):
    dtype, output = ("int8", "int32") if left.dtype == np.int8 else ("int16", "int48")
    operands = [f"{dtype}[1, 1, {left.size}]", f"{dtype}[1, {left.size}, 1]", *[(f"{dtype}[1]", [zero_point])] * 2]
    return run(single("MATMUL", operands, f"{output}[1, 1, 1]"), left.reshape(1, 1, -1), right.reshape(1, -1, 1))


@pytest.mark.parametrize(("dtype", "zero_point", "most"), [(np.int8, 127, 33025), (np.int16, 0, 2**17 - 1)])
def test_a_matmul_fails_from_the_first_term_too_many(dtype, zero_point, most):
    least = np.full(most + 1, np.iinfo(dtype).min, dtype)
    assert matmul(least[1:], least[1:], zero_point).numpy().item() == most * (int(least[0]) - zero_point) ** 2
    assert failures(matmul(least, least, zero_point)) == [("run.require", "MATMUL")]


def test_a_partial_sum_counts_though_the_total_fits():
    left, signs = np.full(300_000, 127, np.int8), np.array([127, -127], np.int8)
    assert matmul(left, np.tile(signs, 150_000)).numpy().item() == 0
    assert failures(matmul(left, np.repeat(signs, 150_000))) == [("run.require", "MATMUL")]


def test_a_pool_fails_when_its_sum_is_past_int32():
    operands = ["int16[1, 300, 300, 2]", *[("int16[1]", [0])] * 2]
    window = {"kernel": [300, 300], "stride": [1, 1], "pad": [0] * 4, "acc_type": "INT32"}
    model, most = single("AVG_POOL2D", operands, "int16[1, 1, 1, 2]", **window), 2**31 // 90_000
    assert run(model, np.full((1, 300, 300, 2), most, np.int16)).numpy().ravel().tolist() == [most, most]
    assert failures(run(model, np.full((1, 300, 300, 2), [0, most + 1], np.int16))) == [("run.require", "AVG_POOL2D")]


def test_the_drafts_transposed_matmul_and_adaptive_pool_are_checked_too():
    operands = ["int8[2, 1, 40000]", "int8[1, 3, 40000]", *[("int8[1]", [127])] * 2]
    product, left = single("MATMUL_T", operands, "int32[2, 1, 3]"), np.full((2, 1, 40000), -128, np.int8)
    assert run(product, left, np.zeros((1, 3, 40000), np.int8)).passed
    assert failures(run(product, left, np.full((1, 3, 40000), -128, np.int8))) == [("run.require", "MATMUL_T")]
    window = [("shape[2]", [300, 300]), ("shape[2]", [1, 1]), ("shape[4]", [0] * 4)]
    operands = ["int16[1, 300, 300, 1]", *[("int16[1]", [0])] * 2, *window]
    pool = single("AVG_POOL2D_ADAPTIVE", operands, "int16[1, 1, 1, 1]", acc_type="INT32")
    assert run(pool, np.full((1, 300, 300, 1), 20000, np.int16)).numpy().item() == 20000
    assert failures(run(pool, np.full((1, 300, 300, 1), 30000, np.int16))) == [("run.require", "AVG_POOL2D_ADAPTIVE")]


def test_an_ordinary_model_needs_no_sums_of_ours():
    assert not any(map(accumulators.can_overflow, load(EXAMPLE).operators))
