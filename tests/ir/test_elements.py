"""Both of our decoders of stored bytes, against numpy and ml_dtypes."""

import numpy as np
import pytest

from tests.helpers.tosa import NUMPY_TYPES, PACKED_TYPES, encode
from vgf_adapter.ir import Constant, TensorType
from vgf_adapter.ir.constant import chunks
from vgf_adapter.ir.text import element_text, preview_text


def both_readings(constant):
    return constant.head(1 << 20), np.concatenate(list(chunks(constant))).tolist()


@pytest.mark.parametrize("dtype", [name for name in NUMPY_TYPES if name != "bool"])
def test_any_bytes_read_as_numpy_reads_them(dtype):
    data = bytes(range(256)) + np.random.default_rng(0).bytes(4096)
    with np.errstate(invalid="ignore"):
        expected = np.frombuffer(data, NUMPY_TYPES[dtype])
        expected = expected.tolist() if "int" in dtype or dtype == "shape" else expected.astype(np.float64)
    for values in both_readings(Constant("c", TensorType(dtype, (len(expected),)), data)):
        np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize("dtype", PACKED_TYPES)
def test_packed_elements(dtype):
    bits, small_float = PACKED_TYPES[dtype]
    if small_float:
        expected = np.arange(1 << bits, dtype=np.uint8).view(small_float).astype(float).tolist()[1:]
    else:
        expected = [-(1 << bits - 1), -1, 0, 1, (1 << bits - 1) - 1]
    constant = Constant("c", TensorType(dtype, (len(expected),)), encode(dtype, expected), packed=True)
    assert both_readings(constant) == (expected, expected)


def test_any_nonzero_byte_is_true():
    assert both_readings(Constant("c", TensorType("bool", (3,)), b"\xff\0\1")) == ([True, False, True],) * 2


@pytest.mark.parametrize("value", [0.1, 1e-5, 16777216.0, 1 / 3, 3.4028234663852886e38, 1e-45, -0.0])
def test_a_float_shows_digits_that_give_it_back(value):
    text = element_text(float(np.float32(value)))
    assert np.float32(text) == np.float32(value)
    assert len(text) <= len("3.4028235e+38")


@pytest.mark.parametrize(("limit", "text"), [(0, "[...]"), (2, "[7, 7, ...]"), (3, "[7, 7, 7]"), (9, "[7, 7, 7]")])
def test_preview_of_a_splat(limit, text):
    assert preview_text(Constant("c", TensorType("int8", (3,)), b"\7", splat=True), limit) == text
