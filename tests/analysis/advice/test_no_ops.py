import math

import pytest

from tests.helpers import vgf
from tests.helpers.advice import Net, advice

WINDOW = {"kernel": [1, 1], "stride": [1, 1], "pad": [0] * 4}
FLOATS, BYTES, WORDS = "fp32[1,2,3,1]", "int8[1,2,3,1]", "int32[1,2,3,1]"


def with_number(name, number, first=False):
    def build(net, x):
        operands = [net.scalar(x, number), x] if first else [x, net.scalar(x, number)]
        return net.op(name, operands + [net.constant("int8[1]", [0])] * (name == "MUL"), net.types[x])

    return build


def average(*zero_points, **window):
    def build(net, x):
        operands = [net.constant("int8[1]", [number]) for number in zero_points]
        return net.same("AVG_POOL2D", x, *operands, acc_type="INT32", **WINDOW | window)

    return build


def rescale(*arguments, **options):
    return lambda net, x: net.rescale(x, "int8", *arguments, **options)


def table(values):
    return lambda net, x: net.same("TABLE", x, net.constant("int8[256]", list(values)))


DO_NOTHING = [
    (FLOATS, lambda net, x: net.same("IDENTITY", x), "it only copies"),
    (FLOATS, lambda net, x: net.cast(x, "fp32"), "has the type of its input"),
    (FLOATS, lambda net, x: net.same("CONCAT", x, axis=0), "it has one input"),
    (FLOATS, lambda net, x: net.same("RESHAPE", x, net.shape(1, 2, 3, 1)), "has the shape of its input"),
    ("fp32[1]", lambda net, x: net.same("RESHAPE", x, net.shape(1)), "has the shape of its input"),
    ("fp32[4]", lambda net, x: net.same("SLICE", x, net.shape(0), net.shape(4)), "has the shape of its input"),
    ("fp32[?]", lambda net, x: net.same("PAD", x, net.shape(0, 0), net.scalar(x, 5)), "its padding is 0"),
    ("fp32[?]", lambda net, x: net.same("TILE", x, net.shape(1)), "its multiples are 1"),
    (FLOATS, lambda net, x: net.transpose(x, 0, 1, 2, 3), "its perms are in order"),
    (FLOATS, lambda net, x: net.same("REVERSE", x, axis=0), "its axis has one element"),
    (FLOATS, lambda net, x: net.same("REDUCE_SUM", x, axis=3), "its axis has one element"),
    (FLOATS, lambda net, x: net.same("MAX_POOL2D", x, nan_mode="PROPAGATE", **WINDOW), "kernel and stride are 1"),
    (BYTES, average(3, 3), "kernel and stride are 1"),
    (BYTES, lambda net, x: net.clamp(x, -128, 127), "span the whole type"),
    ("int16[2]", lambda net, x: net.clamp(x, -32768, 32767), "span the whole type"),
    (FLOATS, lambda net, x: net.clamp(x, -math.inf, math.inf), "span the whole type"),
    (BYTES, table(range(-128, 128)), "maps each value to itself"),
    (BYTES, rescale((1 << 30,), 30, (5, 5)), "its scale is 1"),
    ("int8[2]", rescale((4, 4), 2), "its scale is 1"),
    ("fp32[?]", with_number("ADD", 0), "its other operand is 0"),
    (FLOATS, lambda net, x: net.same("ADD", x, net.constant(FLOATS, [0] * 6)), "its other operand is 0"),
    *[(WORDS, with_number(name, 0, first=True), "operand is 0") for name in ("ADD", "BITWISE_OR", "BITWISE_XOR")],
    *[(WORDS, with_number(name, 0), "operand is 0") for name in ("SUB", "ARITHMETIC_RIGHT_SHIFT")],
    *[(WORDS, with_number(name, 0), "operand is 0") for name in ("LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT")],
    (FLOATS, with_number("MUL", 1, first=True), "its other operand is 1"),
    (WORDS, with_number("INTDIV", 1), "its other operand is 1"),
]
DO_SOMETHING = [
    (FLOATS, lambda net, x: net.cast(x, "fp16")),
    ("fp32[?]", lambda net, x: net.same("CONCAT", x, x, axis=0)),
    (FLOATS, lambda net, x: net.op("RESHAPE", [x, net.shape(6)], "fp32[6]")),
    ("fp32[?]", lambda net, x: net.same("SLICE", x, net.shape(1), net.shape(-1))),
    ("fp32[?]", lambda net, x: net.same("PAD", x, net.shape(0, 1), net.scalar(x, 0))),
    ("fp32[?]", lambda net, x: net.same("TILE", x, net.shape(2))),
    ("fp32[2,2]", lambda net, x: net.transpose(x, 1, 0)),
    ("fp32[2,2]", lambda net, x: net.same("TRANSPOSE", x, perms=[0, 0])),
    *[(FLOATS, lambda net, x, axis=axis: net.same("REVERSE", x, axis=axis)) for axis in (1, 4, -1)],
    (BYTES, average(3, 4)),
    (BYTES, average(3, 3, kernel=[3, 3], pad=[1] * 4)),
    (BYTES, lambda net, x: net.same("AVG_POOL2D", x, net.input("int8[1]"), net.input("int8[1]"), **WINDOW)),
    (BYTES, lambda net, x: net.clamp(x, -127, 127)),
    (BYTES, lambda net, x: net.clamp(x, -128, 126)),
    (FLOATS, lambda net, x: net.clamp(x, -(2**31), 2**31 - 1)),
    ("fp16[2]", lambda net, x: net.clamp(x, -65504, 65504)),
    (FLOATS, lambda net, x: net.clamp(x, -math.inf, math.inf, "IGNORE")),
    (BYTES, table([*range(-128, 127), 0])),
    (BYTES, lambda net, x: net.same("TABLE", x, net.input("int8[256]"))),
    (BYTES, rescale((1 << 30,), 31)),
    (BYTES, rescale((1 << 30,), -1)),
    (BYTES, rescale((1 << 30,), 30, (5, 6))),
    (BYTES, rescale((1 << 30,), 30, input_unsigned=True)),
    (BYTES, rescale((1 << 30,), 30, input_unsigned=True, output_unsigned=True)),
    ("int8[2]", rescale((4, 5), 2)),
    (FLOATS, with_number("ADD", 1)),
    (FLOATS, with_number("MUL", 0)),
    *[(WORDS, with_number(name, 0, first=True)) for name in ("SUB", "ARITHMETIC_RIGHT_SHIFT")],
    *[(WORDS, with_number(name, 0, first=True)) for name in ("LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT")],
    (WORDS, with_number("INTDIV", 1, first=True)),
    (WORDS, lambda net, x: net.mul(x, net.scalar(x, 1), shift=1)),
    (BYTES, lambda net, x: net.op("MUL", [x, net.scalar(x, 1), net.constant("int8[1]", [0])], WORDS)),
    ("fp32[1]", lambda net, x: net.op("ADD", [x, net.constant("fp32[2]", [0, 0])], "fp32[2]")),
    ("fp32[?]", lambda net, x: net.same("ADD", x, net.constant("fp32[2]", [0, 0]))),
    ("fp32[70000]", lambda net, x: net.same("ADD", x, net.constant("fp32[70000]", [0] * 69_999 + [1]))),
    (FLOATS, lambda net, x: net.same("ADD", x, net.constant(FLOATS, None))),
    (FLOATS, lambda net, x: net.same("ADD", x)),
]


def no_ops(type_text, build):
    net = Net()
    return advice(net.returns(net.same("ABS", build(net, net.input(type_text)))), "no-op")


@pytest.mark.parametrize(("type_text", "build", "reason"), DO_NOTHING)
def test_an_operator_that_does_nothing(type_text, build, reason):
    (piece,) = no_ops(type_text, build)
    assert reason in piece.problem
    assert (piece.operators, piece.size, piece.remedy) == (1, piece.at.outputs[0].type.byte_size, "remove it")


@pytest.mark.parametrize(("type_text", "build"), DO_SOMETHING)
def test_silent_on_one_that_does_something(type_text, build):
    assert no_ops(type_text, build) == []


def test_a_copy_is_needed_only_from_one_output_to_another():
    net = Net()
    x = net.input(FLOATS)
    y = net.same("ABS", x)
    net.returns(y, net.same("IDENTITY", y), net.same("EXP", net.same("IDENTITY", y)), net.same("IDENTITY", x))
    assert [piece.at.id for piece in advice(net, "no-op")] == ["0__op_2", "0__op_4"]


@pytest.mark.parametrize(("extent", "count"), [(1, 0), (2, 1)])
def test_spirv_may_hide_a_reshape_to_rank_0(extent, count):
    module = vgf.Assembler((extent,))
    shape = module.constant("OpConstantComposite", module.tensor_type(module.u32, [1]), module.integer(extent))
    assert len(advice(module.finish(module.op(vgf.ABS, module.op(vgf.RESHAPE, module.x, shape))))) == count


@pytest.mark.parametrize("flag", ["input_unsigned", "output_unsigned"])
def test_silent_on_a_rescale_that_changes_the_sign_of_a_tensor_which_others_read_as_unsigned(flag):
    net = Net()
    x = net.input(BYTES)
    y = net.rescale(x, "int8", (1 << 30,), 30, **{flag: True})
    net.returns(*[net.rescale(value, "int16", input_unsigned=True) for value in (x, y)])
    assert advice(net, "no-op") == []


def test_of_two_copies_that_are_outputs_only_one_can_go():
    net = Net()
    y = net.same("ABS", net.input(FLOATS))
    assert [piece.at.id for piece in advice(net.returns(net.same("IDENTITY", y), net.same("IDENTITY", y)))] == [
        "0__op_1"
    ]
