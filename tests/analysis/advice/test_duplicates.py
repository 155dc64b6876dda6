import random

import pytest

from tests.helpers import vgf
from tests.helpers.advice import Net, advice, summary
from tests.helpers.graphs import DATA, load

WEIGHTS = random.Random(0).randbytes(1024)
KIND = "duplicate-constant"


def holding(*constants):
    net = Net()
    for type_text, data in constants:
        net.returns(net.same("BITWISE_AND", net.input(type_text), net.constant(type_text, data)))
    return net


def test_weights_that_are_stored_three_times():
    (piece,) = advice(holding(*[("int8[1024]", WEIGHTS)] * 3))
    assert (piece.kind, piece.at.id) == (KIND, "0__op_1")
    assert piece.message == (
        "the weights of 0__const_0, int8[1024], are stored 3 times: also as 0__const_2, 0__const_4"
        " (cost: 2.0 KiB of the file); let their readers share one constant"
    )


def test_the_shape_does_not_matter():
    (piece,) = advice(holding(("int8[1024]", WEIGHTS), ("int8[32,32]", WEIGHTS)))
    assert piece.remedy.startswith("let their readers share one constant, through a RESHAPE")


def test_a_constant_that_nothing_reads_is_its_own_place():
    net = Net()
    net.returns(net.constant("int8[1024]", WEIGHTS), net.constant("int8[1024]", WEIGHTS))
    assert summary(net) == [(KIND, "0__const_0", 0, 1024)]


@pytest.mark.parametrize(
    "constants",
    [
        [("int8[1024]", WEIGHTS), ("int8[1024]", WEIGHTS[:-1] + b"\0")],
        [("int8[1024]", WEIGHTS), ("int16[512]", WEIGHTS)],
        [("int8[1023]", WEIGHTS[:-1])] * 2,
        [("int8[1024]", None)] * 2,
    ],
    ids=["last byte differs", "other type", "small", "unknown"],
)
def test_silent_on(constants):
    assert advice(holding(*constants), KIND) == []


def test_silent_on_one_constant_with_two_readers():
    net = Net()
    x, weights = net.input("int8[1024]"), net.constant("int8[1024]", WEIGHTS)
    assert advice(net.returns(net.same("BITWISE_OR", net.same("BITWISE_AND", x, weights), weights))) == []


def test_silent_on_the_starting_values_of_variables():
    net = Net()
    net.returns(*[net.same("ABS", net.tensor("fp32[256]", bytes(1024), variable=name)) for name in "ab"])
    assert advice(net, KIND) == []


def test_across_the_methods_of_a_program():
    pieces = advice(DATA / "programs" / "kv_two_methods.pte", KIND)
    assert [piece.size for piece in pieces] == [50 * 16 * 4, 48 * 16 * 4]
    assert "also as mrt_0 in prefill delegate 1" in pieces[0].problem
    assert pieces[0].remedy.startswith("each graph has its own constants")


def test_between_the_cpu_and_a_delegate_but_not_where_they_share_a_place():
    model = load(DATA / "programs" / "conv_on_cpu.pte")
    (method,) = model.methods
    first, second = method.graph.constants[:2]
    inside = model.graphs[0].constants[0]
    for constant in (first, second, inside):
        constant.type, constant.stored = inside.type, WEIGHTS
    assert [piece.size for piece in advice(model, KIND)] == [2048]
    method.graph.tensors[second.id] = method.graph.tensors[first.id]
    assert [piece.size for piece in advice(model, KIND)] == [1024]


def with_constants_in_the_code(count, segments):
    module = vgf.Assembler((256,))
    parts, x = [module.constant("OpConstant", module.f32, number) for number in range(256)], module.x
    for _ in range(count):
        x = module.op(vgf.ADD, x, module.constant("OpConstantComposite", module.tensor, *parts))
    resources = [vgf.resource(kind, (256,)) for kind in (vgf.INPUT, vgf.OUTPUT)]
    return vgf.vgf_file([vgf.module(module.finish(x))], resources, [vgf.segment()] * segments)


@pytest.mark.parametrize(("count", "segments", "wasted"), [(2, 1, [1024]), (2, 3, [1024]), (1, 3, [])])
def test_a_module_is_stored_once_however_often_it_runs(count, segments, wasted):
    assert [piece.size for piece in advice(with_constants_in_the_code(count, segments), KIND)] == wasted


def test_delegates_that_share_a_blob_are_stored_once():
    payload = with_constants_in_the_code(1, 1)
    twins = [("VgfBackend", payload, "TOSA-1.0+FP"), ("VgfBackend", bytes(bytearray(payload)), "TOSA-1.0+FP")]
    assert len(advice(vgf.pte_file(*twins), KIND)) == 1
    assert advice(vgf.pte_file(twins[0], twins[0]), KIND) == []


def test_the_unsigned_view_of_a_constant_is_no_second_copy():
    module = vgf.Assembler((1024,))
    byte, flag = module.type("OpTypeInt", 8, 0), module.type("OpTypeBool")
    yes, no = module.constant("OpConstantTrue", flag), module.constant("OpConstantFalse", flag)
    weights = module.constant("OpGraphConstantARM", module.tensor_type(byte, [1024]), 0)
    zero = module.constant("OpConstantNull", module.tensor_type(byte, [1]))
    code = module.finish(module.op(vgf.RESCALE, yes, module.integer(1), no, yes, no, weights, *[zero] * 4))
    resources = [vgf.resource(kind, (1024,)) for kind in (vgf.INPUT, vgf.OUTPUT)]
    resources.append(vgf.resource(vgf.CONSTANT, (1024,), vgf.INT8_FORMAT))
    model = load(vgf.vgf_file([vgf.module(code)], resources, [vgf.segment(constants=[0])], [(2, WEIGHTS)]))
    assert model.operators[0].inputs[0].type.dtype == "uint8"
    assert advice(model, KIND) == []
