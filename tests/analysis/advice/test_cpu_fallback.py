import pytest

from tests.helpers.advice import advice
from tests.helpers.graphs import load
from tests.helpers.program import Program
from vgf_adapter.ir.graph import Call, Delegate

KIND = "cpu-fallback"


def test_an_operator_that_splits_a_delegate():
    (piece,) = advice("graph_break_fp32.pte", KIND)
    assert piece.problem == "the CPU runs aten::sort, which splits a delegate in two"
    assert (piece.at.name, piece.operators) == ("aten::sort", 1)
    assert piece.size == sum(value.type.byte_size for value in piece.at.inputs + piece.at.outputs)
    assert "partitioner's log" in piece.remedy


def test_a_convolution_before_the_delegate_costs_macs():
    (piece,) = advice("programs/conv_on_cpu.pte", KIND)
    assert piece.problem == "the CPU runs aten::convolution, which does 55.3 k MACs, 81.0% of the method's"


def test_a_method_with_no_delegate():
    pieces = advice("programs/cpu_only.pte", KIND)
    assert len(pieces) == 4
    assert all("calls no delegate" in piece.remedy for piece in pieces)


def test_each_method_is_judged():
    pieces = advice("programs/kv_two_methods.pte", KIND)
    assert sorted(piece.graph.id.split()[0] for piece in pieces) == ["decode", "decode", "prefill", "prefill"]


def test_silent_between_delegates_of_two_backends():
    model = load("graph_break_fp32.pte")
    model.methods[0].graph.operators[0].name = model.delegates[0].backend = "XnnpackBackend"
    assert advice(model, KIND) == []


@pytest.mark.parametrize("name", ["cnn_int8.pte", "xnn_vgf.pte", "cond.pte", "float_island.pte"])
def test_silent_on_conversions_and_conditions(name):
    assert advice(f"programs/{name}", KIND) == []


def with_delegates_at(names):
    """A program that runs on the CPU, with some of its calls taken for those of delegates."""
    model = load("programs/cpu_only.pte")
    (method,) = model.methods
    for position, name in names.items():
        call = method.graph.operators[position]
        call.name = name
        call.call = Call("delegate", Delegate(name, method.name, position))
    return model


def test_a_group_is_one_piece_at_its_costliest_call_and_does_not_name_conversions():
    model = with_delegates_at({0: "Mine", 5: "Mine", 6: "Another"})
    model.methods[0].graph.operators[3].name = "quantized_decomposed::dequantize_per_tensor"
    piece = advice(model, KIND)[0]
    assert (piece.at.id, piece.operators) == ("call_4", 4)
    assert piece.problem == (
        "the CPU runs aten::relu, 2 aten::convolution, which splits a delegate in two and does 12.8 k MACs"
    )
    assert "read and written by the CPU" in piece.message


@pytest.mark.parametrize(("kernel", "is_dynamic"), [("aten::mm", True), ("llama::custom_sdpa", False)])
def test_macs_that_cannot_be_counted_are_still_macs(kernel, is_dynamic):
    plan = Program().method()
    x = plan.input("fp32[4,4]", bounded=is_dynamic)
    (piece,) = advice(plan.returns(plan.kernel(kernel, [x, x], "fp32[4,4]", bounded=is_dynamic)), KIND)
    assert piece.problem == f"the CPU runs {kernel}, which does MACs that cannot be counted"
