"""The value that each spelling of a type, an attribute or a literal stands for."""

import math

import ml_dtypes
import numpy as np
import pytest

from tests.helpers.graphs import codes
from tests.helpers.mlir import PAIR, constant_function, function, parsed, unary
from vgf_adapter import ReadError
from vgf_adapter.ir import TensorType, Unknown
from vgf_adapter.ir.stored import CHUNK_BYTES
from vgf_adapter.ir.types import UniformQuantisation


def operator_with(text, before="", element="f32"):
    tensor = f"tensor<2x{element}>"
    line = f"%y = {text} : ({tensor}) -> {tensor}"
    # The constant shows that this is TOSA 1.0, whatever the number of operands.
    shift = "%s = tosa.const values(dense<0> : tensor<1xi8>) : () -> tensor<1xi8>"
    return parsed(before + function(shift, line, arguments=f"%x: {tensor}", returns=f"%y : {tensor}")).operators[0]


def input_of(written):
    return parsed(function(arguments=f"%x: {written}", returns=f"%x : {written}")).graphs[0].inputs[0].resource.origin


def constant(values, tensor_type, after=""):
    return parsed(constant_function(values, tensor_type) + after).graphs[0].constants[0]


@pytest.mark.parametrize("bits", [4, 8, 16, 32, 48, 64])
def test_integer_types(bits):
    found = [input_of(f"tensor<2x{sign}i{bits}>").type.dtype for sign in ("", "s", "u")]
    assert found == [f"int{bits}", f"int{bits}", f"uint{bits}" if bits > 4 else "unknown(ui4)"]


@pytest.mark.parametrize(
    ("written", "dtype", "shape"),
    [
        ("tensor<3xf16>", "fp16", (3,)),
        ("!tosa.shape<12>", "shape", (12,)),
        ("i32", "int32", ()),
        ("memref<2xf32>", "unknown(memref<2xf32>)", None),
        ("!other.token", "unknown(!other.token)", ()),
        ("(i8) -> i8", "unknown((i8)->i8)", None),
        ("tensor<2x // a note\n i8>", "int8", (2,)),
    ],
)
def test_other_types(written, dtype, shape):
    assert input_of(written).type == TensorType(dtype, shape)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("uniform<i8:f32, 0x3FD0000000000000:-7>", ((0.25,), (-7,), None, "fp32")),
        ("uniform<i8:f16:1, {0.5, 2.0:3}>", ((0.5, 2.0), (0, 3), 1, "fp16")),
        ("uniform<i8, 0.5>", ((0.5,), (0,), None, "unknown()")),
        ("uniform<i8:f32, half>", None),
        ("uniform<i8:f32>", None),
        ("other<i8:f32, 0.5>", None),
    ],
)
def test_scales_and_zero_points(written, expected):
    stated = input_of(f"tensor<2x2x!quant.{written}>").quantisation
    assert stated == (expected and UniformQuantisation(*expected, None))


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("-12 : i32", -12),
        ("0x1F", 31),
        ("18446744073709551615", (1 << 64) - 1),
        ("18446744073709551616", "18446744073709551616"),
        ("1.5 : f32", "1.5 : f32"),
        ("true", True),
        ("false", False),
        ("unit", True),
        (r'"a\n\t\41\\"', "a\n\tA\\"),
        ('"text" : i8', "text"),
        ('[1, [true, "b"], 2 : i8]', '[1, [true, "b"], 2 : i8]'),
        ("array<i64>", "[]"),
        ("array<i64: 3, -4>", "[3, -4]"),
        ("{a = 1, b, c = @f}", "{a = 1, b = true, c = @f}"),
        ('@outer::@"in ner"', "@outer::in ner"),
        ("(i8, i16) -> i32", "(i8, i16) -> (i32)"),
        ("dense<[1, 2]> : tensor<2xi8>", "dense<[1, 2]> : tensor<2xi8>"),
        ('dense<"0x0A"> : tensor<1xi8>', 'dense<"0x0A"> : tensor<1xi8>'),
        ("dense_resource< w > : tensor<1xi8>", "dense_resource<w> : tensor<1xi8>"),
        ("#other.mode<a<b>> : i8", "#other.mode<a<b>>"),
        ("#other.flag", "#other.flag"),
        ("#here", "#here"),
        ("#seven", 7),
        ("tensor<2x!byte>", "tensor<2xi8>"),
        ("affine_set<(d0) : (d0 >= 0)>", "affine_set<(d0) : (d0 >= 0)>"),
        ("distinct[0]<1>", "distinct[0]<1>"),
        ('loc("a")', 'loc("a")'),
        ("distinct", "distinct"),
        ("loc", "loc"),
        ("dense<!bytes : [1 : i8]>", "dense<[1 ]> : tensor<1xi8>"),
        (f'["{"a" * 300}"]', '["' + "a" * 195 + "..."),
    ],
)
def test_an_attribute_of_another_dialect(written, shown):
    aliases = '#seven = 7\n!byte = i8\n!bytes = tensor<1xi8>\n#here = loc("a")\n'
    found = operator_with(f'"other.op"(%x) {{key = {written}}}', aliases).attributes
    assert repr(found) == repr({"key": shown})


@pytest.mark.parametrize(
    ("operator", "name", "written", "expected"),
    [
        ("reverse", "axis", "-10 : i32", -10),
        ("reverse", "axis", "1.5", Unknown("1.5")),
        ("transpose", "perms", "[10, 0x10]", (10, 16)),
        ("transpose", "perms", '[1, "a"]', Unknown('[1, "a"]')),
        ("transpose", "perms", "1", Unknown("1")),
        ("arithmetic_right_shift", "round", "1 : i1", True),
        ("arithmetic_right_shift", "round", "-1 : i1", True),
        ("arithmetic_right_shift", "round", "2 : i1", Unknown("2 : i1")),
        ("arithmetic_right_shift", "round", "1 : i32", Unknown("1 : i32")),
        ("resize", "mode", "NEAREST_NEIGHBOR", "NEAREST_NEIGHBOR"),
        ("resize", "mode", "#tosa<resize_mode BILINEAR>", "BILINEAR"),
        ("resize", "mode", "CUBIC", Unknown("CUBIC")),
        ("resize", "mode", "3", Unknown("3")),
        ("resize", "mode", "NONE", Unknown("NONE")),
        ("conv2d", "acc_type", "i48", "INT48"),
        ("conv2d", "acc_type", "index", Unknown("index")),
        ("conv2d", "local_bound", None, False),
        ("custom", "operator_name", '"mine"', "mine"),
        ("custom", "implementation_attrs", f'"0x{"AB" * 200}"', b"0x" + b"AB" * 200),
        ("custom", "implementation_attrs", f'"0x{"AB" * 200}-z"', b"0x" + b"AB" * 200 + b"-z"),
        ("clamp", "min_val", "-1.5", -1.5),
        ("clamp", "min_val", "1 : i8", Unknown("1 : i8")),
        ("clamp", "min_val", "1 : index", Unknown("1 : index")),
        ("clamp", "min_val", '"low"', Unknown('"low"')),
        ("cast", "input_unsigned", "true", True),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_attribute_of_tosa(operator, name, written, expected):
    given = "" if written is None else f"{{{name} = {written}}}"
    assert repr(operator_with(f"tosa.{operator} %x {given}").attributes[name]) == repr(expected)


def test_attributes_come_in_the_order_of_the_specification():
    given = "{acc_type = f32, dilation = [1, 1], pad = [0, 0, 0, 0], stride = [1, 1]}"
    found = operator_with(f"tosa.conv2d %x {given}").attributes
    assert list(found) == ["pad", "stride", "dilation", "acc_type", "local_bound"]
    assert operator_with("tosa.cast %x {input_unsigned = false}").attributes == {}


@pytest.mark.parametrize(("bound", "expected"), [("3 : i8", 3), ("3", Unknown("3"))])
def test_a_bound_needs_its_own_type_if_the_input_has_none_that_we_know(bound, expected):
    assert operator_with(f"tosa.clamp %x {{min_val = {bound}}}", element="index").attributes["min_val"] == expected


@pytest.mark.parametrize(
    ("element", "oracle"),
    [
        ("f4E2M1FN", ml_dtypes.float4_e2m1fn),
        ("f6E2M3FN", ml_dtypes.float6_e2m3fn),
        ("f6E3M2FN", ml_dtypes.float6_e3m2fn),
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn),
        ("f8E5M2", ml_dtypes.float8_e5m2),
        ("bf16", ml_dtypes.bfloat16),
        ("f16", np.float16),
    ],
)
def test_ties_zeros_and_extremes_round_as_in_ml_dtypes(element, oracle):
    limits = ml_dtypes.finfo(oracle)
    least, step, most = float(limits.smallest_subnormal), float(limits.eps), float(limits.max)
    below_most = float(np.nextafter(oracle(most), oracle(0)))
    magnitudes = [0.0, least / 2, least, least * 1.5, 1 + step / 2, 1 + step * 1.5, most, math.inf]
    magnitudes += [most + (most - below_most) * share for share in (0.25, 0.5, 0.75)]
    values = [sign * each for each in magnitudes for sign in (1, -1)]
    with np.errstate(over="ignore"):
        expected = np.array(values).astype(oracle)
    assert bytes(constant(f"dense<{values}>", f"tensor<{len(values)}x{element}>").stored) == expected.tobytes()


@pytest.mark.parametrize("element", ["f8E4M3FN", "f8E5M2", "f8E8M0FNU", "bf16"])
def test_nan_stays_nan(element):
    assert math.isnan(constant("dense<nan>", f"tensor<{element}>").head(1)[0])


@pytest.mark.parametrize(
    ("values", "tensor_type", "expected"),
    [
        ("dense<[0.0, 0.5]>", "tensor<2xf8E8M0FNU>", [2.0**-127, 0.5]),
        ("dense<[0x10, 10]>", "tensor<2xui16>", [16, 10]),
        ("dense<[128, 127, 10]>", "tensor<3xi8>", [-128, 127, 10]),
        ("dense<[-2147483648, 1]>", "tensor<2xi32>", [-(1 << 31), 1]),
        ("dense<[-4294967296, 1]>", "tensor<2xi64>", [-(1 << 32), 1]),
        ('dense<"0xFEFFFFFFFFFFFFFF0100000000000000">', "tensor<2xi48>", [-2, 1]),
        ('dense<"0x0008">', "tensor<2xi4>", [0, -8]),
        ('dense<"0x8001">', "tensor<16xi1>", [*[False] * 7, True, True, *[False] * 7]),
        ('dense<"0x0100">', "tensor<2xi1>", [True, False]),
        ('dense<"0x07">', "tensor<0xi8>", []),
        ("dense<7>", "tensor<0xi8>", []),
        ("dense<[[], []]>", "tensor<2x0xi8>", []),
        ("dense<[7]>", "tensor<1xi8>", [7]),
        ("sparse<>", "tensor<2xi16>", [0, 0]),
        ("sparse<0, 5>", "tensor<i16>", [5]),
        ("sparse<[[1, 0], [0, 2]], [-5, 6]>", "tensor<2x3xi16>", [0, 0, 6, -5, 0, 0]),
    ],
)
def test_values(values, tensor_type, expected):
    assert constant(values, tensor_type).head(99) == expected


@pytest.mark.parametrize(
    ("values", "tensor_type", "code"),
    [
        ("dense<-129>", "tensor<2xi8>", "constant-invalid"),
        ("dense<128>", "tensor<2xsi8>", "constant-invalid"),
        ("dense<-1>", "tensor<2xui8>", "constant-invalid"),
        ("dense<2>", "tensor<2xi1>", "constant-invalid"),
        ("dense<1>", "tensor<?xi8>", "constant-invalid"),
        ("dense<1>", "tensor<2xindex>", "unknown-value"),
        ("dense<1, 2>", "tensor<2xi8>", "constant-size"),
        ("dense<[1]>", "tensor<2xi8>", "constant-size"),
        ("dense<>", "tensor<2xi8>", "constant-size"),
        ('dense<"0x0102">', "tensor<9xi8>", "constant-size"),
        ('dense<"text">', "tensor<2xi8>", "not-read"),
        ('sparse<[[0]], "0x01">', "tensor<2xi8>", "not-read"),
        ("sparse<[[0, 1], [1]], 5>", "tensor<3xi8>", "constant-invalid"),
        ("sparse<[1], 5>", "tensor<2x2xi8>", "constant-invalid"),
        ("sparse<0, 5>", "tensor<0xi8>", "constant-invalid"),
        ("sparse<1, 5>", "tensor<i8>", "constant-invalid"),
        ("7", "i8", "constant-invalid"),
    ],
)
def test_values_that_cannot_be_had(values, tensor_type, code):
    model = parsed(constant_function(values, tensor_type))
    assert [each for each in codes(model) if each != "form-invalid"] == [code]
    assert model.graphs[0].constants[0].stored is None


@pytest.mark.parametrize(
    ("values", "result", "expected"),
    [
        ("dense<[3, -1]> : tensor<2xindex>", "!tosa.shape<2>", [3, -1]),
        ("dense<[3, 4]> : tensor<2xindex>", "!tosa.shape<3>", None),
        ("dense<[3, 4]> : tensor<2xi8>", "!tosa.shape<2>", None),
        ("dense<[3, 4]> : tensor<2xi8>", "tensor<1x2xi8>", None),
        ("dense<[3, 4]> : tensor<2xi8>", "tensor<2xi16>", None),
    ],
)
def test_values_must_have_the_type_of_their_constant(values, result, expected):
    is_shape = result.startswith("!")
    line = f"%y = tosa.const{'_shape' * is_shape} {{values = {values}}} : () -> {result}"
    model = parsed(function(line, returns=f"%y : {result}"))
    assert model.graphs[0].outputs[0].resource.origin.constant.head(9) == expected
    assert (codes(model), len(model.graphs[0].constants)) == ([] if expected else ["type-mismatch"], int(not is_shape))


@pytest.mark.parametrize(("count", "is_splat"), [(1, False), (2, True)])
def test_only_a_value_that_repeats_is_a_splat(count, is_splat):
    assert constant("dense<1>", f"tensor<{count}xi8>").splat is is_splat


@pytest.mark.parametrize(("blob", "expected"), [("0x040000000102", [1, 2]), ("0x04000000zz02", None)])
def test_a_resource_with_a_quoted_name(blob, expected):
    after = f'{{-# dialect_resources: {{ builtin: {{ "a b": "{blob}" }} }}, other: {{ flag: true }} #-}}'
    assert constant('dense_resource<"a b">', "tensor<2xi8>", after).head(2) == expected


@pytest.mark.parametrize("element", ["i1", "i4", "i8"])
def test_any_part_of_a_large_constant_reads_as_numpy_does(element):
    numbers = np.random.default_rng(0).integers(*((0, 2) if element == "i1" else (-8, 8)), 2003, np.int8)
    written = {"i1": np.packbits(numbers, bitorder="little"), "i4": numbers & 15, "i8": numbers}[element]
    stored = constant(f'dense<"0x{written.tobytes().hex()}">', f"tensor<2003x{element}>").stored
    for start, stop in [(0, 2003), (3, 9), (8, 17), (13, 2001), (9, 9), (9, 3)]:
        part, expected = stored[start:stop], numbers[start:stop].tobytes()
        assert (len(part), bytes(part), bytes(part[1:4])) == (len(expected), expected, expected[1:4])


def test_long_hex_across_two_chunks_of_the_file_keeps_its_values_and_the_lines():
    data = bytes(range(256)) * 5
    text = constant_function(f'dense<"0x{data.hex()}">', "tensor<1280xui8>")
    padding = "module {}" + " " * (CHUNK_BYTES - text.index('"0x') - 100) + "\n"
    model = parsed(padding + text + function(unary("abs")).replace("@main", "@last"))
    assert (bytes(model.graphs[0].constants[0].stored), model.operators[0].line) == (data, 7)


def test_a_constant_has_its_position_in_its_id_and_no_producer():
    line = f'%y = "tosa.const"() <{{values = dense<0.5> : {PAIR}}}> : () -> {PAIR}'
    (graph,) = parsed(function(unary("abs", "%a"), line)).graphs
    value = graph.outputs[0].resource.origin
    assert (value.id, value.producer, value.index, graph.declarations[0].name) == ("0__const_1", None, 0, "CONST")


def test_true_is_stored_as_one():
    assert bytes(constant("dense<[true, false, -1]>", "tensor<3xi1>").stored) == b"\1\0\1"


def test_a_bound_of_48_bits_keeps_its_sign():
    assert operator_with("tosa.clamp %x {min_val = -2 : i48}", element="i48").attributes["min_val"] == -2


def test_too_few_bytes_are_counted_against_what_the_type_takes():
    (warning,) = parsed(constant_function('dense<"0x010203">', "tensor<5xi16>")).warnings
    assert warning.message.endswith("has 3 bytes, but int16[5] takes 10")


def test_a_long_resource_that_is_given_twice_is_compared():
    def resource(byte):
        return f'{{-# dialect_resources: {{ builtin: {{ w: "0x04000000{byte * 200}" }} }} #-}}'

    assert constant("dense_resource<w>", "tensor<200xi8>", resource("07") * 2).head(1) == [7]
    with pytest.raises(ReadError, match="given twice"):
        constant("dense_resource<w>", "tensor<200xi8>", resource("07") + resource("08"))
