"""Constants in each of MLIR's forms."""

import math
import struct

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vgf_adapter
from tests.helpers.graphs import codes
from tests.helpers.mlir import constant_function, function, parsed
from vgf_adapter.parser.mlir import constant_values


def constant(values, tensor_type, after=""):
    model = parsed(constant_function(values, tensor_type) + after)
    assert codes(model) == (["form-invalid"] if "xsi" in tensor_type else [])
    return model.graphs[0].constants[0]


def resources(name, data):
    """A resource's first four bytes are its alignment."""
    return f'{{-#\n dialect_resources: {{ builtin: {{ {name}: "0x04000000{data.hex()}" }} }}\n#-}}'


@pytest.mark.parametrize(
    ("values", "tensor_type", "expected"),
    [
        ("dense<[[1, -2], [0x10, 255]]>", "tensor<2x2xi8>", [1, -2, 16, -1]),
        ("dense<[1, // one\n 255]>", "tensor<2xui8>", [1, 255]),
        ("dense<-3>", "tensor<3xi16>", [-3, -3, -3]),
        ("dense<7>", "tensor<i32>", [7]),
        ("dense<>", "tensor<0xi32>", []),
        ("dense<[true, false]>", "tensor<2xi1>", [True, False]),
        ("dense<[-8, 7]>", "tensor<2xi4>", [-8, 7]),
        ("dense<[-140737488355328, 5]>", "tensor<2xi48>", [-(1 << 47), 5]),
        ("dense<[1.5, 0xFF800000, 1.0e+40]>", "tensor<3xf32>", [1.5, -math.inf, math.inf]),
        ("dense<0.1>", "tensor<1xf64>", [0.1]),
        ('dense<"0x0100FEFF">', "tensor<2xi16>", [1, -2]),
        ('dense<"0x0000C03F">', "tensor<2xf32>", [1.5, 1.5]),
        ('dense<"0x0F07">', "tensor<2xi4>", [-1, 7]),
        ('dense<"0xFEFFFFFFFFFF010000000000">', "tensor<2xi48>", [-2, 1]),
        ('dense<"0x0501">', "tensor<9xi1>", [True, False, True, *[False] * 5, True]),
        ('dense<"0x010001">', "tensor<3xi1>", [True, False, True]),
        ('dense<"0xFF">', "tensor<9xi1>", [True] * 9),
        ('dense<"0x01">', "tensor<6xi1>", [True] * 6),
        ('dense<"0x02">', "tensor<3xi1>", [True] * 3),
        ('dense<"0x00">', "tensor<3xi1>", [False] * 3),
        ("dense<[0x1, 0, -1]>", "tensor<3xi1>", [True, False, True]),
        ("dense<[-128, 0x7F]>", "tensor<2xsi8>", [-128, 127]),
        ("dense<[3.0, 6.0]>", "tensor<2xf8E8M0FNU>", [4, 8]),
        ("sparse<[[0, 1], [1, 0]], [5, 6]>", "tensor<2x2xi32>", [0, 5, 6, 0]),
        ("sparse<[ [0, 0x1],\n [1, 0] ], 5>", "tensor<2x2xi32>", [0, 5, 5, 0]),
        ("sparse<1, 5>", "tensor<2x2xi32>", [0, 0, 0, 5]),
        ("sparse<[2, 0], [5, 6]>", "tensor<3xi32>", [6, 0, 5]),
        ("sparse<[[1], [1]], [5, 6]>", "tensor<2xi32>", [0, 5]),
    ],
)
def test_values(values, tensor_type, expected):
    assert constant(values, tensor_type).head(99) == expected


def test_values_after_their_type():
    line = "%y = tosa.const values(dense<tensor<2xi8> : [127 : i8, -1 : i8]>) : () -> tensor<2xi8>"
    assert parsed(function(line, returns="%y : tensor<2xi8>")).graphs[0].constants[0].head(2) == [127, -1]


def test_a_block_scaled_constant_costs_only_itself():
    element = "!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f8E4M3FN"
    tensor = f"tensor<32x{element}>>"
    line = f"%y = tosa.const values(dense<tensor<32x{element}, {{2.0}}>> : 1.0 : f8E4M3FN>) : () -> {tensor}"
    model = parsed(function(line, returns=f"%y : {tensor}"))
    assert codes(model) == ["unknown-value"]
    assert not vgf_adapter.check(model).complete


@pytest.mark.parametrize("count", [3, 30000])
@pytest.mark.parametrize("form", ["list", "hex", "resource"])
def test_large_and_small_read_alike(form, count):
    array = np.arange(-count, count, dtype="<i4").reshape(2, count)
    written = {"list": f"dense<{array.tolist()}>", "hex": f'dense<"0x{array.tobytes().hex()}">'}
    after = resources("w.0", array.tobytes())
    read = constant(written.get(form, "dense_resource<w.0>"), f"tensor<2x{count}xi32>", after)
    assert read.head(2) == [-count, 1 - count]
    np.testing.assert_array_equal(read.numpy(), array)


@pytest.mark.parametrize(
    ("values", "tensor_type", "message"),
    [
        ("dense<200>", "tensor<2xsi8>", "'200' is no int8 value"),
        ("dense<[1, 0xF]>", "tensor<2xsi4>", "'0xF' is no int4 value"),
        ("sparse<[[0]], [40000]>", "tensor<2xsi16>", "'40000' is no int16 value"),
        (f"dense<[{'1, ' * 50000}200]>", "tensor<50001xsi8>", "'200' is no int8 value"),
        ("dense<0x1F>", "tensor<2xf4E2M1FN>", "'0x1F' is no fp4e2m1 value"),
        ("dense<-2.0>", "tensor<2xf8E8M0FNU>", "'-2.0' is no fp8ue8m0 value"),
        ("dense<1_0>", "tensor<2xi8>", "cannot hold '_'"),
        ("dense<[[1, 2]3, [4, 5]]>", "tensor<2x2xi8>", "'2 3' is no int8 value"),
        ("sparse<[[0, -1]], [5]>", "tensor<2x2xi8>", "the index -1 is outside its shape"),
        ("sparse<[[0], [1]], [5]>", "tensor<2x2xi8>", "one number for each dimension"),
        ("sparse<[0, 1, 1, 0], [5, 6]>", "tensor<2x2xi8>", "one number for each dimension"),
        ("sparse<[[0, 1], [1, 0]], [5]>", "tensor<2x2xi8>", "a value for each index"),
        ("sparse<[[1]], [5 6]>", "tensor<2xi8>", "'5 6' is no int8 value"),
    ],
    ids=lambda value: value[:30],
)
def test_what_tosa_opt_refuses_gets_no_values_and_fails_the_check(values, tensor_type, message):
    model = parsed(constant_function(values, tensor_type))
    assert model.graphs[0].constants[0].head(4) is None
    assert message in model.warnings[0].message
    assert "error" in [finding.severity for finding in vgf_adapter.check(model).findings]


def test_a_resource_that_is_cut_short_is_no_splat():
    assert codes(parsed(constant_function("dense_resource<w>", "tensor<2xi8>") + resources("w", b"\1"))) == [
        "constant-size"
    ]


def test_a_resource_may_be_given_again_only_with_the_same_contents():
    first = resources("w", b"\1\2")
    assert constant("dense_resource<w>", "tensor<2xi8>", first + first).head(2) == [1, 2]
    with pytest.raises(vgf_adapter.ReadError, match="the resource 'w' is given twice"):
        constant("dense_resource<w>", "tensor<2xi8>", first + resources("w", b"\3\4"))


def test_a_quantised_constant_takes_the_bits_of_its_literals():
    result = "tensor<2x!quant.uniform<u8:f32, 0.5:3>>"
    line = f'%y = "tosa.const"() <{{values = dense<[-1, 3]> : tensor<2xi8>}}> : () -> {result}'
    assert parsed(function(line, returns=f"%y : {result}")).graphs[0].constants[0].head(2) == [255, 3]


def test_attributes_are_read_by_their_types():
    pair = "tensor<2xsi8>"
    clamp = f"%y = tosa.clamp %x {{min_val = 0 : si8, max_val = 200 : si8}} : ({pair}) -> {pair}"
    shift = f"%z = tosa.arithmetic_right_shift %x, %x {{round = 0x0 : i1}} : ({pair}, {pair}) -> {pair}"
    model = parsed(function(clamp, shift, arguments=f"%x: {pair}", returns=f"%y : {pair}"))
    assert [code for code in codes(model) if code != "form-invalid"] == ["attribute-invalid"]
    assert model.operators[1].attributes == {"round": False}


@pytest.mark.parametrize("values", ["dense_resource<__elided__>", 'opaque<"elided_large_const", "0xDEADBEEF">'])
def test_elided_values_are_unknown(values):
    assert constant(values, "tensor<4xi8>").head(4) is None


@pytest.mark.parametrize(
    ("values", "code", "message"),
    [
        ("dense<[1, 2, 3]>", "constant-size", "has 3 values, but int8[2, 2] takes 4"),
        ("dense<[[1], [2, 3, 4]]>", "constant-size", "is not nested as its shape"),
        ('dense<"0x010203">', "constant-size", "has 3 bytes"),
        ('dense<"0x012">', "constant-invalid", "odd number of hex digits"),
        ("dense<256>", "constant-invalid", "'256' is no int8 value"),
        ("dense<1.5>", "constant-invalid", "'1.5' is no int8 value"),
        ("sparse<[[0, 2]], [5]>", "constant-invalid", "the index 2 is outside its shape"),
        ("dense_resource<absent>", "not-read", "the resource 'absent', which the file leaves out"),
        ('dense<[["0x00", "0x01"], ["0x02", "0x03"]]>', "not-read", "is written as strings"),
    ],
)
def test_values_that_cannot_be_had_cost_only_their_constant(values, code, message):
    model = parsed(constant_function(values, "tensor<2x2xi8>"))
    (warning,) = model.warnings
    assert (warning.code, warning.line, model.graphs[0].constants[0].head(4)) == (code, 2, None)
    assert message in warning.message


@pytest.mark.parametrize(
    ("dtype", "oracle"),
    [("bf16", ml_dtypes.bfloat16), ("fp8e4m3", ml_dtypes.float8_e4m3fn), ("fp8e5m2", ml_dtypes.float8_e5m2)],
)
@given(value=st.floats(width=32, allow_nan=False) | st.floats(-500, 500, width=16))
def test_narrow_floats_round_as_in_ml_dtypes(dtype, oracle, value):
    assert constant_values.encode([repr(value)], dtype) == np.float32(value).astype(oracle).tobytes()


def test_a_nan_keeps_its_bits():
    assert bytes(constant("dense<0x7FC00001>", "tensor<f32>").stored) == struct.pack("<I", 0x7FC00001)
