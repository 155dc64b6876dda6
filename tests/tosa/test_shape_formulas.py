"""Each formula, through both of its uses: it infers the right output, and the checker takes no other."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers.graphs import load
from tests.helpers.shapes import errors
from tests.helpers.tosa import single
from vgf_adapter.transforms.shapes import bind_input_shapes, infer_shapes

ZERO = ("fp32[1]", [0])


def tensor(sizes, dtype="fp32"):
    return f"{dtype}[{','.join('?' if size is None else str(size) for size in sizes)}]"


def shape(*values):
    return f"shape[{len(values)}]", list(values)


def operator(name, *inputs, dtype="fp32", results=1, **attributes):
    """Gives a function from the declared shape of the output to a model. An input is a list of sizes, or a constant."""
    operands = [tensor(each) if isinstance(each, list) else each for each in inputs]

    def with_output(sizes):
        output = f"{dtype}[*]" if sizes is None else tensor(sizes, dtype)
        return load(single(name, operands, [output] * results, **{"nan_mode": "PROPAGATE"} | attributes))

    return with_output


def conv(sizes, weight=(5, 3, 2, 4), bias=1, name="CONV2D", **changes):
    axes = len(sizes) - 2
    attributes = {"pad": [0] * 2 * axes, "out_pad": [0] * 4, "stride": [1] * axes, "dilation": [1] * axes}
    return operator(name, sizes, list(weight), [bias], ZERO, ZERO, acc_type="FP32", **attributes | changes)


def transposed(sizes, **changes):
    return conv(sizes, name="TRANSPOSE_CONV2D", **changes)


def pool(sizes, **changes):
    return operator("MAX_POOL2D", sizes, **{"kernel": [3, 2], "stride": [1, 1], "pad": [0] * 4} | changes)


def resize(sizes, scale=(2, 1, 3, 1), offset=(0, 0), border=(0, 0)):
    return operator("RESIZE", sizes, shape(*scale), shape(*offset), shape(*border), mode="NEAREST")


def rescale(sizes, channels, per_channel):
    scales = [(f"int32[{channels}]", [1] * channels), (f"int8[{channels}]", [10] * channels)]
    flags = {"scale32": True, "rounding_mode": "SINGLE_ROUND", "per_channel": per_channel}
    return operator("RESCALE", tensor(sizes, "int8"), *scales, *[("int8[1]", [0])] * 2, dtype="int8", **flags)


def pad(sizes, *padding):
    return operator("PAD", sizes, shape(*padding), ZERO)


def reshape(sizes, *new):
    return operator("RESHAPE", sizes, shape(*new))


def sliced(sizes, start, size):
    return operator("SLICE", sizes, shape(*start), shape(*size))


def inferred(build):
    model = infer_shapes(build(None))
    assert errors(model) == []
    return model.outputs[0].type.shape


def assert_only_output(build, expected):
    expected = tuple(expected)
    assert inferred(build) == expected
    assert errors(build(expected)) == []
    for axis, size in enumerate(expected):
        assert len(errors(build((*expected[:axis], size + 1, *expected[axis + 1 :])))) == 1
    assert len(errors(build((*expected, 1)))) == 1


X = np.zeros((2, 3, 4))
S = list(X.shape)


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (operator("ABS", S), X),
        (operator("ADD", [2, 1, 4], [1, 3, 4]), X),
        (operator("ADD", [1, 1], [1, 1]), np.zeros((1, 1))),
        (operator("SELECT", "bool[2,1,1]", [1, 3, 1], [1, 1, 4]), X),
        (operator("GREATER", [1, 3, 4], [2, 3, 1], dtype="bool"), X),
        (operator("TABLE", "int8[2,3,4]", ("int8[256]", [0] * 256), dtype="int8"), X),
        (operator("REDUCE_SUM", S, axis=0), X.sum(0, keepdims=True)),
        (operator("REDUCE_MAX", S, axis=2), X.max(2, keepdims=True)),
        (operator("ARGMAX", S, axis=1, dtype="int32"), X.argmax(1)),
        (operator("ARGMAX", [4], axis=0, dtype="int32"), np.zeros(4).argmax(0)),
        (operator("MATMUL", S, [2, 4, 5], ZERO, ZERO), X @ np.zeros((2, 4, 5))),
        (operator("GATHER", S, "int32[2,7]"), X[:, [0] * 7]),
        (operator("RFFT2D", [3, 2, 8], results=2), np.fft.rfft2(np.zeros((3, 2, 8)))),
        (operator("FFT2D", [3, 1, 8], [3, 1, 8], results=2), np.zeros((3, 1, 8))),
        (operator("CONCAT", S, [2, 5, 4], S, axis=1), np.concatenate([X, np.zeros((2, 5, 4)), X], 1)),
        (operator("CONCAT", S, axis=0), X),
        (pad(S, 1, 2, 0, 4, 7, 0), np.pad(X, [(1, 2), (0, 4), (7, 0)])),
        (reshape(S, 6, 4), X.reshape(6, 4)),
        (operator("REVERSE", S, axis=2), X),
        (sliced(S, (0, 1, 3), (2, 2, 1)), X[0:2, 1:3, 3:4]),
        (operator("TILE", S, shape(3, 1, 2)), np.tile(X, (3, 1, 2))),
        (operator("TRANSPOSE", S, perms=[1, 2, 0]), X.transpose(1, 2, 0)),
        (rescale(S, 4, True), X),
        (rescale(S, 1, False), X),
        (rescale([], 1, False), np.zeros(())),
    ],
)
def test_the_output_is_numpys(build, expected):
    assert_only_output(build, expected.shape)


def places(size, before, after, kernel, stride, dilation):
    """Lays the window along the padded input. None unless it fits, and its last place is flush with the end."""
    cells = range(-before, size + after)
    windows = [cells[start::dilation][:kernel] for start in range(0, len(cells), stride)]
    whole = [window for window in windows if len(window) == kernel]
    return len(whole) if whole and whole[-1][-1] == cells[-1] else None


small = st.integers(1, 3)
axes = st.tuples(st.integers(1, 12), st.integers(0, 2), st.integers(0, 2), small, small, small)


def window_attributes(chosen):
    sizes, before, after, kernel, stride, dilation = map(list, zip(*chosen, strict=True))
    padding = [amount for pair in zip(before, after, strict=True) for amount in pair]
    return sizes, kernel, {"pad": padding, "stride": stride, "dilation": dilation}


def assert_window(build, chosen, channels):
    counts = [places(*axis) for axis in chosen]
    if None in counts:
        assert [rule for rule, _ in errors(build([None] * (len(counts) + 2)))] in (
            ["window.remainder"],
            ["operand.dimension"],
        )
    else:
        assert_only_output(build, [2, *counts, channels])


@given(axes, axes, st.sampled_from(["CONV2D", "DEPTHWISE_CONV2D"]))
def test_a_convolution_has_an_output_for_each_place_of_its_window(height, width, name):
    sizes, kernel, attributes = window_attributes([height, width])
    weight, channels = ([5, *kernel, 4], 5) if name == "CONV2D" else ([*kernel, 4, 3], 12)
    assert_window(conv([2, *sizes, 4], weight, channels, name, **attributes), [height, width], channels)


def test_dilation_widens_the_window_of_each_axis():
    assert_only_output(conv([1, 9, 9, 4], dilation=[2, 3]), [1, 5, 6, 5])
    chosen = [(9, 1, 0, 2, 2, 3), (7, 0, 2, 3, 1, 2), (8, 2, 1, 2, 3, 1)]
    sizes, kernel, attributes = window_attributes(chosen)
    assert_only_output(conv([2, *sizes, 4], [5, *kernel, 4], name="CONV3D", **attributes), [2, 4, 5, 4, 5])


@given(*[axes.filter(lambda axis: max(axis[1:3]) < axis[3]).map(lambda axis: (*axis[:5], 1))] * 2)
def test_a_pool_has_an_output_for_each_place_of_its_window(height, width):
    sizes, kernel, attributes = window_attributes([height, width])
    assert_window(pool([2, *sizes, 4], kernel=kernel, **attributes), [height, width], 4)


# Worked out from the specification's formulas.
@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (transposed([1, 4, 6, 4], stride=[2, 3], out_pad=[1, 2, -1, 5]), [1, 12, 21, 5]),
        (transposed([1, 4, 6, 4], out_pad=[-2, -2, 0, -1]), [1, 2, 6, 5]),
        (operator("AVG_POOL2D", [1, 4, 6, 2], ZERO, ZERO, kernel=[2, 3], stride=[2, 3], pad=[0] * 4, acc_type="FP32"),
         [1, 2, 2, 2]),
        (transposed([1, 4, 6, 4], weight=(5, 1, 3, 4), out_pad=[0, 0, -2, 0]), [1, 4, 6, 5]),
        (resize([1, 4, 5, 2]), [1, 7, 13, 2]),
        (resize([1, 4, 5, 2], (4, 2, 6, 3), (-1, 3), (1, -6)), [1, 8, 6, 2]),
        (resize([1, 3, 17, 2], (2048, 2048, 2, 31), (0, 0), (0, -1)), [1, 3, 2, 2]),
        (resize([1, 40, 40, 2], (2, 1, 2, 1), (-2, 31), (-32, 1)), [1, 49, 49, 2]),
    ],
)  # fmt: skip
def test_known_outputs(build, expected):
    assert_only_output(build, expected)


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (conv([None, None, 6, 4]), (None, None, 5, 5)),
        (conv([1, 6, 6, 4], (5, None, 2, 4), None), (1, None, 5, 5)),
        (conv([1, 6, 6, None], (3, 2, None, 2), 8, "DEPTHWISE_CONV2D"), (1, 4, 5, None)),
        (operator("MAX_POOL2D", "fp32[*]", kernel=[1, 1], stride=[1, 1], pad=[0] * 4), (None,) * 4),
        (operator("ABS", "fp32[*]"), None),
        (transposed([1, None, 6, 4]), (1, None, 7, 5)),
        (transposed([1, 4, 6, 4], weight=(5, None, 2, 4)), (1, None, 7, 5)),
        (resize([1, None, 5, 2]), (1, None, 13, 2)),
        (resize([1, 16383, 1, 1], (1, 1, 1, 1)), (1, 16383, 1, 1)),
        (operator("RESIZE", [1, 4, 5, 2], "shape[4]", shape(0, 0), shape(0, 0), mode="NEAREST"), (1, None, None, 2)),
        (operator("ADD", [None, None, None, 1], [3, 1, None, 1]), (3, None, None, 1)),
        (operator("MATMUL", [None, 3, None], [2, 4, None], ZERO, ZERO), (2, 3, None)),
        (operator("RFFT2D", [1, None, None], results=2), (1, None, None)),
        (operator("CONCAT", [None, 2, None], [5, None, None], [None, 2, 7], axis=1), (5, None, 7)),
        (operator("TILE", [None, 3], shape(2, 2)), (None, 6)),
        (operator("TILE", [None, 3, 2], shape(2, -1, 2)), (None, None, 4)),
        (operator("TILE", [2, 3], "shape[2]"), (None, None)),
        (pad([None, 3], 1, 1, 2, 0), (None, 5)),
        (pad([None, 3], 1, 1, -1, 0), (None, None)),
        (reshape(S, 2, -1, 2), (2, 6, 2)),
        (reshape(S, -1), (24,)),
        (reshape([None, 3], 3, -1), (3, None)),
        (sliced(S, (0, 1, 1), (1, -1, -1)), (1, 2, 3)),
        (sliced([None, 3], (5, 0), (-1, 2)), (None, 2)),
        (operator("SLICE", [1, 3], "shape[2]", shape(1, -1)), (1, None)),
        (operator("SLICE", [1, 3], shape(0, 2), "shape[2]"), (None, None)),
        (rescale([2, None], 4, True), (2, None)),
    ],
)
def test_what_is_not_known_stays_open(build, expected):
    model = infer_shapes(build(None))
    assert model.outputs[0].type.shape == expected
    assert {rule for rule, _ in errors(model)} <= {"graph.interface"}


NHWC = [1, 6, 6, 4]
OPEN = [None] * 4


@pytest.mark.parametrize(
    ("build", "output", "rule", "message"),
    [
        (conv(NHWC, (5, 3, 2)), OPEN, "operand.rank", "weight is [5, 3, 2], of rank 3; it must be 4"),
        (operator("REVERSE", [], axis=0), [], "operand.rank", "of rank 0; it must be at least 1"),
        (conv([1, 6, 6, 3]), OPEN, "operand.shape", "must be [OC,KH,KW,IC], and IC is 3 in input"),
        (operator("ABS", [2]), [3], "operand.shape", "output is [3], but must match input1, [2]"),
        (pad([2], 1, 1, 1), [4], "operand.shape", "padding is [3], but must be [2*rank(shape1)], and"),
        (conv(NHWC, bias=4), OPEN, "convolution.bias", "has 4 elements; it must have 1 or 5"),
        (transposed(NHWC, bias=4), OPEN, "convolution.bias", "has 4 elements"),
        (conv(NHWC, stride=[1, 0]), OPEN, "window.parameter", "stride is [1, 0]; each must be at least 1"),
        (conv(NHWC, dilation=[0, 1]), [1, 9, 9, 5], "window.parameter", "dilation is [0, 1]"),
        (conv(NHWC, pad=[0, 0, 0, -1]), OPEN, "window.pad", "each must be at least 0"),
        (conv(NHWC, stride=[2, 3]), OPEN, "window.remainder", "IH 6 + padding 0 - window 3 is 3, which the stride 2"),
        (conv(NHWC), [1, 5, 9, 5], "window.output-shape", "(IH 6 + padding 0 - window 3) / stride 1 + 1 is 4"),
        (conv([1, 2, 1, 4]), OPEN, "operand.dimension", "which is 0; every dimension must be at least 1"),
        (transposed(NHWC, stride=[0, 1]), [1, 9, 9, 5], "window.parameter", "stride is [0, 1]"),
        (transposed(NHWC, out_pad=[0, -3, 0, 0]), [1, 9, 9, 5], "window.pad", "kernel's size, [3, 2]"),
        (transposed(NHWC, out_pad=[0, 0, -2, 0]), OPEN, "window.pad", "out_pad is [0, 0, -2, 0]"),
        (transposed(NHWC, out_pad=[0, 0, 0, -2]), OPEN, "window.pad", "out_pad is [0, 0, 0, -2]"),
        (transposed(NHWC), [1, 9, 9, 5], "window.output-shape", "OH is 9, but (IH 6 - 1) * stride 1 + padding"),
        (pool(NHWC, kernel=[0, 1]), OPEN, "window.parameter", "kernel is [0, 1]"),
        (pool(NHWC, stride=[1, 0]), OPEN, "window.parameter", "stride is [1, 0]"),
        (pool(NHWC, pad=[-1, 0, 0, 0]), OPEN, "window.pad", "at least 0"),
        (pool(NHWC, pad=[0, 3, 0, 0]), OPEN, "window.pad", "below the kernel's size, [3, 2]"),
        (pool(NHWC, pad=[0, 0, 2, 0]), OPEN, "window.pad", "pad is [0, 0, 2, 0]"),
        (operator("ADD", [2], [2, 1]), [2], "broadcast.inputs", "[2] and [2, 1]; they must have the same rank"),
        (operator("ADD", [1, 2], [1, 3]), [1, 3], "broadcast.inputs", "dimension 1 must be equal, or 1"),
        (operator("ADD", [1], [2]), [1], "broadcast.output-shape", "but [1] and [2] broadcast to [2]"),
        (operator("REDUCE_SUM", S, axis=-1), S, "operand.axis", "axis is -1; for an input of rank 3 it must be 0 to 2"),
        (operator("REDUCE_SUM", S, axis=0), S, "reduction.output-shape", "axis 0 gives [1, 3, 4]"),
        (operator("REVERSE", S, axis=3), S, "operand.axis", "axis is 3"),
        (operator("CONCAT", S, S, axis=3), S, "operand.axis", "axis is 3"),
        (operator("CONCAT", S, [2, 3, 5], axis=0), S, "concat.inputs", "input1[1] is [2, 3, 5], but off axis 0"),
        (operator("CONCAT", [1, None], [1, 2], [1, 3], axis=0), [3, 2], "concat.inputs", "before it are [?, 2]"),
        (operator("RFFT2D", [1, 4, 6], results=2), [1, 4, 4], "fft.size", "W is 6; it must be a power of two"),
        (operator("FFT2D", [1, 3, 4], [1, 3, 4], results=2), [1, 3, 4], "fft.size", "H is 3"),
        (rescale([], 1, True), [], "rescale.mode", "per_channel needs an input of rank 1 or more"),
        (rescale(S, 3, True), S, "operand.shape", "have 3 elements; they must have 4, the input's last dimension"),
        (rescale(S, 4, False), S, "operand.shape", "they must have 1, as per_channel is not set"),
        (pad([4], 0, -2), [9], "pad.padding", "padding is [0, -2]; each must be at least 0"),
        (pad([4], 0, -1), [3], "pad.padding", "padding is [0, -1]; MLIR reads -1 as a size to infer"),
        (pad([4], 0, -1), [None], "pad.padding", "MLIR reads -1 as a size to infer"),
        (pad([4], 1, 2), [6], "layout.output-shape", "the output is [6], but [4] padded by [1, 2] gives [7]"),
        (pad([4], 2**62, 2**62 - 4), [None], "operand.dimension", "every dimension must be below 2^63"),
        (reshape(S, 5, 5), [5, 5], "reshape.size", "[2, 3, 4] has 24 elements, but [5, 5] has 25"),
        (reshape(S, 5, 5), [None, None], "reshape.size", "but [5, 5] has 25"),
        (reshape(S, 5, -1), [None, None], "reshape.size", "[5, -1] needs a multiple of 5"),
        (operator("RESHAPE", S, "shape[2]"), [5, 5], "reshape.size", "but [5, 5] has 25"),
        (reshape([None, 3], -1, 2), [4, 3], "layout.output-shape", "the shape operand is [?, 2]"),
        (operator("TILE", [4], "shape[1]"), [4, 1], "layout.output-shape", "the input's rank gives [?]"),
        (reshape(S, 0, -1), [None, None], "operand.dimension", "at least 1"),
        (reshape(S, 4, 6), [6, 4], "layout.output-shape", "the shape operand is [4, 6]"),
        (reshape(S, 4, -1), [4, 6], "layout.output-shape", "shape is [4, -1]; MLIR reads -1 as a size to infer"),
        (sliced([4], [-2], [2]), [2], "slice.bounds", "start is [-2] and size is [2]"),
        (sliced([4], [-1], [2]), [2], "slice.bounds", "MLIR reads -1"),
        (sliced([4], [1], [-1]), [3], "slice.bounds", "MLIR reads -1"),
        (sliced([4], [1], [0]), [1], "slice.bounds", "they must pick at least one element, inside [4]"),
        (sliced([4], [3], [2]), [2], "slice.bounds", "inside [4]"),
        (sliced([4], [4], [-1]), [None], "slice.bounds", "size is [0]"),
        (operator("TILE", [4], shape(0)), [None], "operand.dimension", "[4] times [0] gives [0]"),
        (operator("TRANSPOSE", S, perms=[0, 1, 1]), S, "transpose.perms", "it must hold each of 0 to 2 once"),
        (operator("TRANSPOSE", S, perms=[1, 2, 0]), [4, 2, 3], "layout.output-shape", "[1, 2, 0] is [3, 4, 2]"),
        (resize([1, 16384, 16384, 1], (1, 2, 1, 2), (1, 1)), OPEN, "resize.size", "each must be at most 16383"),
        (resize([1, 1, 16384, 1], (1, 1, 1, 2), (0, 1)), OPEN, "resize.size", "is 16384"),
        (resize([1, 16384, 1, 1], (1, 2, 1, 1), (1, 0)), OPEN, "resize.size", "is 16384"),
        (resize([1, 8192, 1, 1], border=(1, 0)), OPEN, "resize.size", "is 16384"),
        (resize([1, 1, 5462, 1]), OPEN, "resize.size", "is 16384"),
        (resize(NHWC, (0, 1, 1, 1)), OPEN, "resize.parameter", "scale_y_n is 0; it must be 1 to 2048"),
        (resize(NHWC, (1, 1, 2, 32)), OPEN, "resize.parameter", "scale_x_d is 32; it must be 1 to 31"),
        (resize(NHWC, offset=(-3, -9)), OPEN, "resize.parameter", "offset_y is -3; it must be -2 to 31"),
        (resize(NHWC, border=(0, 3)), OPEN, "resize.parameter", "border_x is 3; it must be -48 to 2"),
        (resize(NHWC, (1, 2, 1, 2)), OPEN, "resize.output-shape", "offset 0 + border 0) / 2 + 1 is no whole"),
    ],
)  # fmt: skip
def test_each_fault_is_one_finding_that_says_what_is_wrong(build, output, rule, message):
    for model in (build(output), infer_shapes(build(output))):
        found = [error for error in errors(model) if error[0] != "graph.interface"]
        assert {each for each, _ in found} == {rule}
        assert message in found[0][1]
        assert len(found) == 1


def as_spirv(model):
    model.graphs[0].encoding = "spirv"
    return model


def test_spirv_writes_rank_0_as_one_element_and_a_shape_as_int32():
    for build in (operator("ARGMAX", [4], axis=0, dtype="int32"), operator("RESHAPE", [1, 1], shape())):
        assert errors(as_spirv(build([1]))) == []
        assert len(errors(as_spirv(build([2])))) == 1
    for model in (
        reshape([1, 1])([1]),
        as_spirv(operator("TILE", [1], shape())([1])),
        as_spirv(reshape([1], 1, 1)([1])),
    ):
        assert [rule for rule, _ in errors(model)] == ["operand.shape"]
    tile = operator("TILE", [4], ("int32[1]", [3]))
    assert infer_shapes(as_spirv(tile(None))).outputs[0].type.shape == (12,)
    assert [rule for rule, _ in errors(as_spirv(tile([11])))] == ["layout.output-shape"]
    assert [rule for rule, _ in errors(operator("TILE", [4], ("fp32[1]", [2.5]))([11]))] == ["operand.type"]


@pytest.mark.parametrize(
    ("build", "size", "message"),
    [
        (operator("CAST_TO_BLOCK_SCALED", [None], results=2, block_size="BLOCK_SIZE_32"), [33], "block size, 32"),
        (
            operator("MATMUL_T", [None, 1, 1], ("fp32[3,1,1]", [0] * 3), ZERO, ZERO),
            [2, 1, 1],
            "their batch dimensions must be equal, or 1",
        ),
    ],
)
def test_a_draft_operator_can_refuse_a_size(build, size, message):
    (warning,) = bind_input_shapes(build(None), [size]).warnings
    assert message in warning.message


def draft(name, *inputs, results=1, **attributes):
    model = infer_shapes(operator(name, *inputs, results=results, **{"block_size": "BLOCK_SIZE_32"} | attributes)(None))
    return [port.type.shape for port in model.outputs]


def test_shapes_pass_through_the_drafts_operators():
    window = shape(2, 3), shape(2, 1), shape(0, 0, 1, 0)
    rows = "int32[2,5]", ("int32[1]", [3])
    assert draft("ARGMIN", S, axis=1) == [(2, 4)]
    assert draft("MAX_POOL2D_ADAPTIVE", NHWC, *window) == [(1, 3, 5, 4)]
    assert draft("AVG_POOL2D_ADAPTIVE", NHWC, ZERO, ZERO, *window) == [(1, 3, 5, 4)]
    assert draft("MAX_POOL2D_ADAPTIVE", NHWC, "shape[2]", *window[1:]) == [(1, None, None, 4)]
    operands = (
        [1, 6, 6, 32],
        [1, 6, 6, 1],
        [5, 3, 2, 32],
        [5, 3, 2, 1],
        [5],
        shape(0, 1, 0, 0),
        shape(2, 1),
        shape(1, 2),
    )
    assert draft("CONV2D_BLOCK_SCALED", *operands) == [(1, 3, 4, 5)]
    assert draft("MATMUL_T", S, [1, 5, 4], ZERO, ZERO) == draft("MATMUL_T", S, [2, 5, 4], ZERO, ZERO) == [(2, 3, 5)]
    assert draft("MATMUL_T", S, [3, 5, 4], ZERO, ZERO) == [None]
    assert draft("MATMUL_T", [None, 3, 4], [3, 5, 4], ZERO, ZERO) == [(3, 3, 5)]
    assert draft("MATMUL_T", [3, 3, 4], [None, 5, 4], ZERO, ZERO) == [(3, 3, 5)]
    assert draft("MATMUL_T_BLOCK_SCALED", [2, 3, 32], [2, 3, 1], [1, 5, 32], [1, 5, 1]) == [(2, 3, 5)]
    assert draft("CAST_FROM_BLOCK_SCALED", [2, 64], [2, 2]) == [(2, 64)]
    assert str(draft("CAST_TO_BLOCK_SCALED", [3, 64], results=2)) == "[(3, 64), (3, 2)]"
    assert draft("CAST_TO_BLOCK_SCALED", [3, None], results=2) == [(3, None), (3, None)]
    assert draft("CAST_TO_BLOCK_SCALED", [3, 64], results=2, block_size="UNKNOWN") == [None, None]
    assert draft("CAST_TO_BLOCK_SCALED", [3, 65], results=2) == [None, None]
    assert draft("RESHAPE_BLOCK_SCALED", [2, 64], shape(128), block_size="BLOCK_SIZE_1") == [(128,)]
    assert draft("RESHAPE_BLOCK_SCALED", [2, 64], [2, 2], shape(4, 32), results=2) == [(4, 32), (4, 1)]
    assert draft("ROW_GATHER", S, *rows) == [(2, 15, 4)]
    assert draft("ROW_GATHER_BLOCK_SCALED", S, *rows, block_size="BLOCK_SIZE_1") == [(2, 15, 4)]
    assert draft("ROW_GATHER", S, rows[0], ("int32[1]", [1])) == [(2, 5, 4)]
    assert draft("ROW_GATHER", S, rows[0], ("int32[1]", [0])) == [None]
    assert draft("ROW_GATHER", S, rows[0], "int32[1]") == [(2, None, 4)]
    assert draft("ROW_GATHER_BLOCK_SCALED", [2, 3, 64], [2, 3, 2], *rows, results=2) == [(2, 15, 64), (2, 15, 2)]


@pytest.mark.parametrize(
    "build",
    [
        operator("ABS", S, S),
        operator("ABS", S, results=2),
        operator("CONCAT", axis=0),
        operator("CUSTOM", S),
        operator("MAX_POOL2D", NHWC),
        operator("ARGMIN", S, S, axis=0),
        conv(NHWC, stride=[1]),
    ],
)
def test_nothing_is_inferred_of_a_malformed_or_custom_operator(build):
    assert infer_shapes(build(None)).outputs[0].type.shape is None


@pytest.mark.parametrize(
    ("build", "attribute"),
    [(conv(NHWC), "stride"), (operator("REDUCE_SUM", S, axis=0), "axis"), (rescale(S, 1, False), "per_channel")],
)
def test_nothing_is_inferred_without_an_attribute_that_the_formula_reads(build, attribute):
    model = build(None)
    (only,) = model.operators
    only.attributes = {name: value for name, value in only.attributes.items() if name != attribute}
    assert infer_shapes(model).outputs[0].type.shape is None
