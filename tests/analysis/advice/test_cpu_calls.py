import pytest

from tests.helpers import vgf
from tests.helpers.advice import advice
from tests.helpers.graphs import DATA, load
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


def vgf_of_one_operator():
    module = vgf.Assembler()
    return vgf.vgf_file([vgf.module(module.finish(module.op(vgf.ABS, module.x)))])


BLOB = vgf_of_one_operator()


def method_with(build):
    """A method that runs some CPU calls, and gives their result to a delegate."""
    plan = Program().method()
    return plan.returns(plan.delegate(BLOB, [build(plan)], "int8[1,10]"))


def table(plan):
    return plan.constant("fp32[64,16]", bytes(4096))


def embedded(plan, ids, weights=None):
    return plan.kernel("aten::embedding", [table(plan) if weights is None else weights, ids], "fp32[4,16]")


def test_int64_ids_keep_an_embedding_on_the_cpu():
    (piece,) = advice(method_with(lambda plan: embedded(plan, plan.input("int64[4]"))))
    assert (piece.kind, piece.at.name, piece.size) == ("int64-input", "aten::embedding", 4096)
    assert piece.problem == "input 0 is int64, which keeps the embedding on the CPU"
    assert piece.gain == "1 operator fewer on the CPU, of 1, and 4.0 KiB of weights move into a delegate"


def test_ids_are_followed_through_a_slice():
    def build(plan):
        return embedded(plan, plan.kernel("aten::slice_copy", [plan.input("int64[8]")], "int64[4]"))

    assert len(advice(method_with(build), "int64-input")) == 1


def test_a_table_that_another_call_reads_is_not_promised():
    def build(plan):
        weights = table(plan)
        return plan.kernel("aten::mul", [embedded(plan, plan.input("int64[4]"), weights), weights], "fp32[4,16]")

    (piece,) = advice(method_with(build), "int64-input")
    assert piece.gain == "1 operator fewer on the CPU, of 2"


@pytest.mark.parametrize(("result", "count"), [("int32[4]", 1), ("fp32[4]", 0)])
def test_a_cast_of_an_int64_input_to_int32(result, count):
    program = method_with(
        lambda plan: plan.kernel("dim_order_ops::_to_dim_order_copy", [plan.input("int64[4]")], result)
    )
    assert len(advice(program, "int64-input")) == count


def test_silent_on_ids_that_are_int32_or_no_input():
    def computed(plan):
        return embedded(plan, plan.kernel("aten::argmax", [plan.input("fp32[4,8]")], "int64[4]"))

    for build in (lambda plan: embedded(plan, plan.input("int32[4]")), computed):
        assert advice(method_with(build), "int64-input") == []


def test_arms_causes_are_not_given_for_another_backend():
    plan = Program().method()
    ids = plan.input("int64[4]")
    assert advice(plan.returns(plan.delegate(b"xnn", [embedded(plan, ids)], "fp32[4]", "XnnpackBackend"))) == []


@pytest.mark.parametrize(
    ("type_text", "words"),
    [("int64[4]", "no int64"), ("type7[4]", "no fp64"), ("fp32[1,1,1,1,1,2,2]", "no rank above 6"), ("fp32[4]", None)],
)
def test_the_cause_that_the_file_shows(type_text, words):
    pieces = advice(method_with(lambda plan: plan.kernel("aten::abs", [plan.input(type_text)], type_text)))
    expected = [("left-on-cpu", f"the CPU runs aten::abs, and the backend takes {words}")] if words else []
    assert [(piece.kind, piece.problem) for piece in pieces] == expected


@pytest.mark.parametrize(("target", "count"), [("TOSA-1.0+INT", 1), ("TOSA-1.0+INT+FP", 0)])
def test_floats_are_a_cause_only_under_a_target_without_them(target, count):
    model = load(method_with(lambda plan: plan.kernel("aten::abs", [plan.input("fp32[4]")], "fp32[4]")))
    model.delegates[0].target = target
    assert ["takes no floats" in piece.problem for piece in advice(model)] == [True] * count


@pytest.mark.parametrize(("kernel", "count"), [("aten::arange", 1), ("aten::rand", 0), ("mine::clock", 0)])
def test_calls_that_depend_on_no_input_could_be_stored(kernel, count):
    pieces = advice(method_with(lambda plan: plan.kernel("aten::abs", [plan.kernel(kernel, [], "fp32[4]")], "fp32[4]")))
    assert [piece.gain for piece in pieces] == ["2 operators fewer on the CPU, of 2"] * count


def test_a_call_that_splits_a_delegate_gets_its_cause_in_that_advice_alone():
    plan = Program().method()
    first = plan.delegate(BLOB, [plan.input("int8[1,3,16,16]")], "int8[1,10]")
    between = plan.kernel("aten::argmax", [first], "int64[1]")
    (piece,) = advice(plan.returns(plan.delegate(BLOB, [between], "int8[1,10]")))
    assert piece.kind == KIND
    assert piece.remedy.startswith("the backend takes no int64, so use torch.int32")


def test_the_module_that_reads_the_result_is_named():
    blob = (DATA / "small_cnn_v2_int8_debug.vgf").read_bytes()
    plan = Program().method()
    wide = plan.kernel("aten::abs", [plan.input("int64[4]")], "int64[4]")
    (piece,) = advice(plan.returns(plan.delegate(blob, [wide], "int8[1,10]")), "left-on-cpu")
    assert "aten::abs (feeding stem.0)" in piece.problem
