import pytest

from tests.helpers import vgf
from tests.helpers.advice import Net, advice, summary
from tests.helpers.graphs import DATA, load

KIND = "float-region"


def quantise(net, x):
    scaled = net.mul(x, net.scalar(x, 40))
    is_positive = net.op("GREATER_EQUAL", [scaled, net.scalar(x, 0)], net.retyped(x, "bool"))
    up = net.same("FLOOR", net.same("ADD", scaled, net.scalar(x, 0.5)))
    down = net.same("CEIL", net.same("SUB", scaled, net.scalar(x, 0.5)))
    rounded = net.op("SELECT", [is_positive, up, down], net.types[x])
    return net.cast(net.clamp(rounded, -128, 127), "int8")


def quantise_half_to_even(net, x):
    scaled, as_bool = net.mul(x, net.scalar(x, 40)), net.retyped(x, "bool")
    down, up = net.same("FLOOR", scaled), net.same("CEIL", scaled)
    fraction, half = net.same("SUB", scaled, down), net.scalar(x, 0.5)
    whole = net.cast(down, "int32")
    is_even = net.op("EQUAL", [net.same("BITWISE_AND", whole, net.scalar(whole, 1)), net.scalar(whole, 0)], as_bool)
    is_even_tie = net.same("LOGICAL_AND", net.op("EQUAL", [fraction, half], as_bool), is_even)
    goes_down = net.same("LOGICAL_OR", net.op("GREATER", [half, fraction], as_bool), is_even_tie)
    return net.cast(net.op("SELECT", [goes_down, down, up], net.types[x]), "int8")


def dequantise(net, x):
    floats = net.cast(x, "fp32")
    return net.mul(floats, net.scalar(floats, 0.1))


def integers(net, x):
    return net.rescale(x, "int8")


def step(name):
    return lambda net, x: net.same(name, x)


def chain(*steps, type_text="fp32[2,2]"):
    net = Net()
    x = net.input(type_text)
    for each in steps:
        x = each(net, x)
    return net.returns(x)


def test_a_float_convolution_in_an_exported_model():
    (piece,) = advice(DATA / "programs" / "float_island.pte", KIND)
    assert (piece.at.name, piece.operators) == ("CONV2D", 13)
    assert piece.problem == "the model is quantised, but computes CONV2D in fp32, with 8.2 k MACs"
    assert piece.remedy.endswith("with `set_module_name('pw', config)`")


def test_work_between_quantised_parts():
    net = chain(integers, dequantise, step("EXP"), quantise, integers, type_text="int8[2,2]")
    (piece,) = advice(net, KIND)
    assert (piece.at.name, piece.operators, piece.size) == ("EXP", 12, 10 * 16 + 2 * 4)
    assert piece.problem == "the model is quantised, but computes EXP in fp32"


def test_a_trip_through_floats_with_no_work():
    (piece,) = advice(chain(integers, dequantise, quantise, integers, type_text="int8[2,2]"), KIND)
    assert piece.problem.startswith("a quantised tensor goes to fp32 and back, through 2 CAST, 2 MUL")
    assert piece.at.name == "CAST"


def test_work_before_the_first_quantised_operator_or_after_the_last():
    net = chain(step("TANH"), quantise, integers, dequantise, step("EXP"))
    assert [(name, operators) for _, name, operators, _ in summary(net, KIND)] == [("TANH", 10), ("EXP", 3)]


def test_adding_two_tensors_is_work():
    net = chain(quantise, integers, dequantise, lambda net, x: net.same("ADD", x, net.inputs[0]))
    assert [piece.at.name for piece in advice(net, KIND)] == ["ADD"]


def test_the_operator_with_the_most_macs_is_the_place():
    def matmul(net, x):
        return net.same("MATMUL", x, x, *[net.constant("fp32[1]", [0])] * 2)

    net = chain(integers, dequantise, step("EXP"), matmul, step("TANH"), type_text="int8[1,2,2]")
    assert [piece.at.name for piece in advice(net, KIND)] == ["MATMUL"]


def test_a_float_delegate_counts_only_in_a_method_that_is_quantised():
    quantised = (DATA / "small_cnn_int8.vgf").read_bytes()
    module = vgf.Assembler()
    floats = vgf.vgf_file([vgf.module(module.finish(module.op(vgf.EXP, module.x)))])
    model = load(vgf.pte_file(*[("VgfBackend", payload, "TOSA-1.0+INT+FP") for payload in (quantised, floats)]))
    assert [piece.at.name for piece in advice(model, KIND)] == ["EXP"]
    model.delegates[1].method = "another"
    assert advice(model, KIND) == []


def custom(net, x):
    return net.same("CUSTOM", x, operator_name="warp", domain_name="com.arm.VulkanCustomShader")


def joined(net, x):
    return net.op("CONCAT", [x, net.input("fp32[2,2]")], "fp32[4,2]", axis=0)


SILENT = {
    "conversions at the edges": (quantise, integers, dequantise),
    "a quantiser that rounds half to even": (quantise_half_to_even, integers),
    "moves at the edges": (joined, quantise, integers, dequantise, lambda net, x: net.transpose(x, 1, 0)),
    "a float model": (step("EXP"), step("TANH")),
    "a float model that rounds": (step("EXP"), quantise, dequantise, step("TANH")),
    "a float model with int32 arithmetic": (step("EXP"), lambda net, x: net.rescale(net.cast(x, "int32"), "int32")),
    "conversions for a shader": (quantise, integers, dequantise, custom, quantise, integers),
    "an input that is converted twice": (quantise, dequantise, quantise, integers),
    "an output that is converted twice": (quantise, integers, dequantise, quantise),
}


@pytest.mark.parametrize("case", SILENT)
def test_silent_on(case):
    assert advice(chain(*SILENT[case]), KIND) == []


def test_silent_on_weights_that_alone_are_quantised():
    net = Net()
    weights = dequantise(net, integers(net, net.constant("int8[2]", [1, 2])))
    assert advice(net.returns(net.same("POW", net.input("fp32[2]"), weights)), KIND) == []


@pytest.mark.parametrize("name", ["programs/cnn_int8.pte", "small_cnn_int8.pte", "grid_sample_fp32_debug.vgf"])
def test_silent_on_exported_models(name):
    assert advice(name, KIND) == []


def test_adding_two_tensors_that_were_each_dequantised_is_work():
    net = Net()
    terms = [dequantise(net, integers(net, net.input("int8[2,2]"))) for _ in range(2)]
    assert [piece.at.name for piece in advice(net.returns(net.same("ADD", *terms)), KIND)] == ["ADD"]


def test_bf16_is_a_float():
    net = chain(integers, lambda net, x: net.cast(x, "bf16"), step("EXP"), type_text="int8[2,2]")
    assert advice(net, KIND)[0].problem.endswith("EXP in bf16")


def test_a_select_by_another_tensor_is_work():
    def masked(net, x):
        return net.op("SELECT", [net.same("LOGICAL_NOT", net.input("bool[2,2]")), x, net.scalar(x, 0)], net.types[x])

    assert [piece.at.name for piece in advice(chain(masked, quantise, integers), KIND)] == ["SELECT"]
