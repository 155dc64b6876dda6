"""What each instruction of a method reads and writes, and which jumps are a `torch.cond`."""

import pytest

from tests.helpers import program
from tests.helpers.flat import flatbuffer
from tests.helpers.graphs import codes, load
from tests.helpers.program import DELEGATE_CALL, KERNEL_CALL, MOVE_CALL, Program
from tests.helpers.vgf import ABS, Assembler, module, vgf_file
from vgf_adapter import LimitError

FREE_CALL = 5
ONE = "fp32[1]"


def at(offset):
    return {"fields": {6: {0: ("I", 1), 1: ("I", offset)}}}


def operators(plan, *results):
    return load(plan.returns(*results)).methods[0].graph.operators


def wiring(plan, *results):
    return [(each.id, *(value.id for value in each.inputs)) for each in operators(plan, *results)]


def call(plan, name, indexes, overload="out"):
    plan.kernels.append({0: name, 1: overload})
    plan.step(KERNEL_CALL, {0: ("I", len(plan.kernels) - 1), 1: ("i", indexes)})


def move(plan, source, target):
    plan.step(MOVE_CALL, {0: ("i", source), 1: ("i", target)})


def call_another_backend(plan, *indexes):
    plan.declare_delegate(b"blob", "Npu")
    plan.step(DELEGATE_CALL, {0: ("I", len(plan.delegates) - 1), 1: ("i", indexes)})


@pytest.mark.parametrize(
    ("name", "overload", "indexes", "reads", "writes"),
    [
        ("my::one", "out", "x a a", "x", "a"),
        ("my::two", "out", "x a b both", "x", "a b"),
        ("my::list_of_none", "out", "x empty empty", "x", ""),
        ("my::list", "out", "x both both", "x", "a b"),
        ("my::equal_list", "out", "x again both", "x", "a b"),
        ("my::returns", "", "x y a", "x y", "a"),
        ("my::returns_list", "", "x y both", "x y", "a b"),
        ("my::returns_nothing", "", "x y empty", "x y", ""),
        ("my::takes_nothing", "", "a", "", "a"),
        ("my::bare", "", "", "", ""),
        ("my::in_place_", "", "y x x", "y x", "x"),
        ("my::named_so_", "out", "x a a", "x", "a"),
        ("my::__and__", "", "x a a", "x", "a"),
        ("executorch_prim::et_copy_index", "tensor", "x y", "x y", "x"),
    ],
)
def test_the_arguments_and_results_of_a_kernel(name, overload, indexes, reads, writes):
    plan = Program().method()
    values = {"x": plan.input(ONE), "y": plan.input(ONE), "a": plan.tensor(ONE), "b": plan.tensor(ONE)}
    for key, items in (("both", [2, 3]), ("again", [2, 3]), ("empty", [])):
        values[key] = plan.value(program.TENSOR_LIST, {0: ("i", items)})
    call(plan, name, [values[key] for key in indexes.split()], overload)
    (operator,) = operators(plan)
    assert [value.id for value in operator.inputs] == [f"input_{values[key]}" for key in reads.split()]
    assert [value.name for value in operator.outputs] == [f"value {values[key]}" for key in writes.split()]
    assert operator.attributes == ({"overload": overload} if overload else {})


def test_a_number_that_the_method_computes_is_an_input():
    plan = Program().method()
    x, size, three = plan.input("fp32[6]", bounded=True), plan.literal(0), plan.literal(3)
    call(plan, "aten::sym_size", [x, plan.literal(0), size], "int")
    result = plan.kernel("my::op", [size, plan.value(program.INT_LIST, {0: ("q", [three, size])})], ONE)
    method = load(plan.returns(result, size)).methods[0]
    user = method.graph.operators[1]
    assert (user.input_names, [value.id for value in user.inputs]) == (("arg0", "arg1[1]"), ["call_0", "call_0"])
    assert (user.attributes["arg1"].items, method.outputs[1].value) == ((3, ...), None)


def test_a_number_that_the_method_is_given_is_an_input():
    plan = Program().method()
    plan.inputs.append(plan.literal(4))
    assert wiring(plan, plan.kernel("my::op", plan.inputs, ONE)) == [("call_0", "scalar_input_0")]


def test_instructions_that_are_not_understood_are_counted_by_kind():
    plan = Program().method()
    plan.declare_delegate(b"blob", "Npu")
    call(plan, "my::op", [])
    for kind, fields in [(KERNEL_CALL, {0: ("I", 1)}), (KERNEL_CALL, {0: ("I", 256)}), (DELEGATE_CALL, {0: ("I", 1)})]:
        plan.step(kind, fields)
    for kind, fields in [(FREE_CALL, {}), (77, {}), (KERNEL_CALL, None)]:
        plan.step(kind, fields)
    model = load(plan.returns())
    assert [(each.id, each.name) for each in model.methods[0].graph.operators] == [
        ("call_0", "my::op"),
        *[(node_id, "UNKNOWN") for node_id in ("call_1", "call_2", "call_3", "instruction_0", "instruction_1")],
        ("delegate_0", "Npu"),
    ]
    assert [warning.message for warning in model.warnings] == [
        "the method forward has 3 calls of what is not in its tables",
        "the method forward has 2 instructions of a kind that we do not know",
    ]


def test_chains_run_one_after_another():
    plan = Program().method()
    plan.outputs.append(plan.kernel("aten::neg", [plan.kernel("aten::abs", [plan.input(ONE)], ONE)], ONE))
    table = plan.table() | {5: [{2: [step]} for step in plan.instructions]}
    first, second = load(flatbuffer({1: [table]}, b"ET12")).methods[0].graph.operators
    assert second.inputs == first.outputs


def test_a_delegate_that_nothing_calls_never_runs():
    plan = Program().method()
    plan.declare_delegate(vgf_file())
    called, idle = operators(plan, plan.delegate(vgf_file(), [plan.input("fp32[4]")], "fp32[4]"))
    assert [(each.id, each.call.runs, each.subgraphs[0][1].id) for each in (called, idle)] == [
        ("call_0", "once", "forward delegate 1"),
        ("delegate_0", "never", "forward delegate 0"),
    ]


def test_a_vgf_tells_where_its_outputs_begin_even_if_its_input_holds_nothing_yet():
    plan = Program().method()
    assert wiring(plan, plan.delegate(vgf_file(), [plan.tensor("fp32[4]")], "fp32[4]")) == [("call_0", "buffer_0")]


def test_a_call_that_does_not_fit_its_vgf_is_split_by_content():
    plan = Program().method()
    result = plan.delegate(vgf_file(), [plan.input(ONE), plan.input(ONE)], ONE)
    assert wiring(plan, result) == [("call_0", "input_0", "input_1")]


@pytest.mark.parametrize(
    ("make", "input_count"),
    [
        (lambda plan: plan.tensor(ONE), 0),
        (lambda plan: plan.literal(3), 1),
        (lambda plan: plan.tensor(ONE, fields={9: {1: "cache"}}), 1),
        (lambda plan: plan.kernel("my::op", [], ONE), 1),
    ],
    ids=["empty", "number", "named buffer", "result"],
)
def test_another_backend_reads_what_has_content(make, input_count):
    plan = Program().method()
    call_another_backend(plan, make(plan), plan.tensor(ONE))
    assert len(operators(plan)[-1].outputs) == 2 - input_count


def test_another_backend_reads_a_buffer_that_is_later_changed_in_place():
    plan = Program().method()
    buffer, result = plan.tensor(ONE), plan.tensor(ONE)
    call_another_backend(plan, buffer, result)
    call(plan, "aten::copy_", [buffer, result, plan.literal(False), buffer], "")
    assert wiring(plan) == [("call_0", "buffer_0"), ("call_1", "buffer_0", "call_0")]


def test_another_backend_may_take_no_arguments():
    plan = Program().method()
    call_another_backend(plan)
    assert [(each.inputs, each.outputs) for each in operators(plan)] == [([], [])]


@pytest.mark.parametrize(
    ("shape", "base_is_read", "is_used_later", "is_view"),
    [
        ("2, 3", True, True, False),
        ("2, 3", True, False, True),
        ("2, 3", False, True, True),
        ("6", False, True, False),
        ("5", False, True, False),
    ],
)
def test_a_tensor_in_anothers_place_is_a_view_unless_it_replaces_it(shape, base_is_read, is_used_later, is_view):
    plan = Program().method()
    base = plan.input("fp32[6]", **at(0))
    plan.kernel("my::op", [base] * base_is_read, ONE, **at(32))
    doubtful = plan.tensor(f"fp32[{shape}]", **at(0))
    call_another_backend(plan, doubtful, plan.tensor(ONE, **at(64)))
    assert len(operators(plan, *[doubtful] * is_used_later)[-1].inputs) == int(is_view)


@pytest.mark.parametrize(
    ("dynamism", "view", "source"),
    [(1, "fp32[5]", "view_0"), (1, "fp32[7]", "unknown_0"), (2, "fp32[6]", "unknown_0")],
)
def test_a_view_may_take_less_than_the_bound_of_a_dynamic_base(dynamism, view, source):
    plan = Program().method()
    plan.input("fp32[6]", fields=at(0)["fields"] | {8: ("B", dynamism)})
    assert wiring(plan, plan.kernel("my::op", [plan.tensor(view, **at(0))], ONE, **at(32)))[-1] == ("call_0", source)


@pytest.mark.parametrize(
    ("make", "source"),
    [
        (lambda plan: plan.tensor(ONE, **at(0)), "scratch_0"),
        (lambda plan: plan.input(ONE, **at(0)), "input_0"),
        (lambda plan: plan.constant("uint8[1]", b"a"), "constant_0"),
    ],
)
def test_working_memory_keeps_a_source_that_it_has(make, source):
    plan = Program().method()
    call(plan, "executorch_prim::et_copy_index", [make(plan), plan.literal(0)], "tensor")
    assert wiring(plan) == [("call_0", source)]


def test_only_conversions_of_the_interface_are_marked():
    plan = Program().method()

    def convert(name, value, result):
        settings = map(plan.literal, (0.5, 0, -128, 127, 1))
        return plan.kernel(f"quantized_decomposed::{name}_per_tensor", [value, *settings], result)

    value = convert("dequantize", convert("quantize", plan.input(ONE), "int8[1]"), ONE)
    convert("quantize", plan.tensor(ONE), "int8[1]")
    value = convert("dequantize", convert("quantize", value, "int8[1]"), ONE)
    found = operators(plan, value, plan.kernel("aten::abs", plan.inputs, ONE))
    assert [each.call.converts_interface for each in found] == [True, False, False, False, True, False]


def test_a_move_outside_a_cond_is_an_operator():
    plan = Program().method()
    plan.values += [{0: ("B", program.NULL)}] * 300
    x, y, target = plan.input(ONE), plan.input(ONE), plan.tensor(ONE)
    move(plan, x, target)
    move(plan, y, target)
    assert wiring(plan, target) == [("move_0", "input_0"), ("move_1", "input_1", "move_0")]
    assert operators(plan)[1].input_names == ("source", "replaces")


def method_with(*steps):
    """A step is a call, or a jump as (condition, destination)."""
    plan = Program().method()
    conditions = {"given": plan.input("bool[]"), False: plan.literal(False), True: plan.literal(True)}
    conditions["computed"] = plan.literal(False)
    for step in steps:
        if step == "call":
            plan.kernel("my::op", [], ONE)
        elif step == "compute":
            call(plan, "my::flag", [conditions["computed"]], "")
        elif step == "move":
            move(plan, conditions["given"], plan.tensor("bool[]"))
        else:
            plan.jump_false(conditions[step[0]], step[1])
    return operators(plan)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("given", 3), "call", (False, 4), "call", "call"], "call_0+ call_1- cond_0 call_2"),
        ([("given", 2), (False, 3), "call"], "call_0- cond_0"),
        ([("given", 3), "call", (False, 3), "call"], "call_0+ cond_0 call_1"),
        ([("given", 3), "call", (True, 4), "call", "call"], "jump_0? call_0? jump_1? call_1? call_2"),
        (["compute", ("given", 3), ("computed", 4), "call"], "call_0 jump_0? jump_1? call_1?"),
        ([("given", 3), "call", (False, 0), "call"], "jump_0? call_0? jump_1? call_1"),
        ([("given", 3), "call", (False, 5), "call"], "jump_0? call_0? jump_1? call_1?"),
        ([("given", 2), "call", "call"], "jump_0? call_0? call_1"),
        (["call", ("given", 256), "call"], "call_0 jump_0? call_1?"),
        (["call", (False, 2), "call"], "call_0 jump_0? call_1"),
        ([("given", 4), "move", ("given", 1), (False, 5), "call"], "move_0+? jump_0+? call_0- cond_0"),
        ([("given", 5), ("given", 4), "call", (False, 4), (False, 6), "call"], "call_0+ cond_1+ call_1- cond_0"),
    ],
)
def test_which_jumps_are_a_cond(steps, expected):
    """`+` marks a true branch, `-` a false one, and `?` what runs an unknown number of times."""

    def marked(operator):
        branch = "" if operator.call.branch is None else "+" if operator.call.branch[1] else "-"
        return operator.id + branch + "?" * (operator.call.runs == "unknown")

    assert " ".join(map(marked, method_with(*steps))) == expected


def test_a_jump_says_how_far_it_goes():
    back, ahead = method_with("call", "call", ("given", 1), (False, 5), "call")[2:4]
    assert [each.attributes["instructions_ahead"] for each in (back, ahead)] == [-1, 2]
    assert (back.inputs[0].id, ahead.attributes["condition"]) == ("input_0", False)


def test_a_cond_that_changes_a_tensor_in_one_branch_passes_it_on_from_the_other():
    plan = Program().method()
    condition, x = plan.input("bool[]"), plan.input(ONE)
    plan.jump_false(condition, 4)
    plan.kernel("my::private", [x], ONE)
    call(plan, "aten::abs_", [x, x], "")
    plan.jump_false(plan.literal(False), 4)
    assert wiring(plan, x)[-1] == ("cond_0", "input_0", "call_1", "input_1")
    assert (operators(plan)[-1].input_names, codes(load(plan.returns()))) == (("condition", "true[0]", "false[0]"), [])


@pytest.mark.parametrize("nests_if", [True, False])
def test_conds_are_folded_to_a_depth_of_64(nests_if):
    plan = Program().method()
    x, condition = plan.input(ONE), plan.input("bool[]")

    def nested(depth):
        branches = [lambda: nested(depth - 1), lambda: x]
        return plan.cond(condition, *branches[:: 1 if nests_if else -1], ONE) if depth else x

    kinds = [each.call.kind for each in operators(plan, nested(65))]
    assert (kinds.count("cond"), kinds.count("jump")) == (64, 2)


@pytest.mark.parametrize(("read", "source"), [(0, "input_0"), (1, "unknown_0")])
def test_a_tensor_without_a_bound_is_itself_and_no_view(read, source):
    plan = Program().method()
    unbounded = {"fields": at(0)["fields"] | {8: ("B", 2)}}
    plan.input("fp32[6]", **unbounded)
    plan.tensor("fp32[2, 3]", **unbounded)
    assert wiring(plan, plan.kernel("my::op", [read], ONE, **at(32))) == [("call_0", source)]


def test_a_tensor_that_a_list_names_later_has_replaced_the_dead_one_in_its_place():
    plan = Program().method()
    plan.kernel("my::op", [plan.input("fp32[6]", **at(0))], ONE, **at(32))
    result = plan.tensor("fp32[2, 3]", **at(0))
    call_another_backend(plan, result, plan.tensor(ONE, **at(64)))
    plan.kernel("my::op", [plan.value(program.TENSOR_LIST, {0: ("i", [result])})], ONE, **at(32))
    assert wiring(plan)[1:] == [("call_1",), ("call_2", "call_1")]


def test_a_tensor_is_a_view_if_the_same_call_reads_its_base():
    plan = Program().method()
    base, view = plan.input("fp32[6]", **at(0)), plan.tensor("fp32[2, 3]", **at(0))
    call_another_backend(plan, base, view, plan.tensor(ONE, **at(64)))
    assert wiring(plan, view) == [("view_0", "input_0"), ("call_0", "input_0", "view_0")]


def test_each_use_of_a_shared_blob_counts_against_the_limits():
    code = Assembler()
    for _ in range(1000):
        result = code.op(ABS, code.x)
    plan, blob = Program().method(), vgf_file([module(code.finish(result))])
    for _ in range(1001):
        plan.declare_delegate(blob)
    with pytest.raises(LimitError):
        load(plan.returns())
