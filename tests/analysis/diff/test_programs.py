import struct
from dataclasses import astuple

import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.comparing import counts, diff, fields, report
from tests.helpers.graphs import DATA
from tests.helpers.program import Program

T = "fp32[4]"


def program(alpha=1, weight=1.0, payload=b"first", tail=None, name="forward", delegate=None):
    plan = Program().method(name)
    weights = plan.constant(T, struct.pack("<4f", 0, 0, 0, weight))
    value = plan.kernel("aten::add", [plan.input(T), weights, plan.literal(alpha)], T)
    value = plan.delegate(payload, [value], T, "OtherBackend")
    value = plan.delegate(delegate or vgf.weighted_vgf(), [value], T)
    return plan.returns(plan.kernel(tail, [value], T) if tail else value)


def test_the_same_program():
    assert report(diff(program(), program())) == ["old to new: no differences"]


def test_an_argument_of_a_cpu_call():
    ((_, old, new),) = fields(diff(program(), program(alpha=2)))
    assert (old, new) == ("1", "2")


def test_a_weight_on_the_cpu():
    (change,) = diff(program(), program(weight=3.0)).changed
    assert (change.op, change.kinds, change.values[0].largest_difference) == ("aten::add", ("values",), 2)


def test_another_backends_payload_is_compared_by_content():
    result = diff(program(), program(payload=b"other"))
    assert [(change.op, change.kinds) for change in result.changed] == [("OtherBackend", ("code",))]
    assert report(result)[1:4] == [
        "Changed code or payload: OtherBackend.",
        "The payload of OtherBackend is compared as bytes; its operators and MACs are unknown.",
        "The CPU operators and the other delegates are the same.",
    ]
    assert "MACs unknown unknown" in report(result)


def test_a_change_in_a_delegate_is_reported_there():
    result = diff(program(), program(delegate=vgf.weighted_vgf(struct.pack("<4f", 1, 2, 3, 4))))
    assert [change.op for change in result.changed] == ["ADD"]
    assert "The CPU operators and the other delegates are the same." not in report(result)


def test_a_new_cpu_operator():
    added, removed = diff(program(), program(tail="aten::relu")), diff(program(tail="aten::relu"), program())
    assert (counts(added), added.methods[0].added_on_cpu, added.methods[0].removed_from_cpu) == (
        (1, 0, 0, 0),
        ("aten::relu",),
        (),
    )
    assert "New on the CPU: aten::relu." in report(added)
    assert "No longer on the CPU: aten::relu." in report(removed)


def test_methods_match_by_name():
    result = diff(program(), program(name="decode"))
    assert [astuple(change) for change in result.interface] == [("method", "forward", None), ("method", None, "decode")]


def test_named_data_is_compared():
    old, new = (vgf_adapter.load(DATA / "programs/xnn_vgf.pte") for _ in range(2))
    key = next(iter(new.named_data))
    new.named_data[key] = bytes(len(new.named_data[key]) + 4)
    result = vgf_adapter.diff(old, new)
    assert ([change.field for change in result.named_data], counts(result)) == ([key], (0, 0, 0, 0))
    assert result.named_data_bytes["new"] - result.named_data_bytes["old"] == 4
    assert report(result)[0].endswith("1 change to named data")


def test_work_that_moves_to_the_cpu_is_no_saving():
    result = diff("programs/cnn_int8.pte", "programs/conv_on_cpu.pte")
    (method,) = result.methods
    assert (method.cost["macs"], method.cost["cpu_macs"]) == ({"old": 68_256, "new": 68_256}, {"old": 0, "new": 55_296})
    assert result.cost["macs"] == {"old": 68_256, "new": 68_256}
    assert astuple(result.modules[-1])[:5] == ("stem", 0, 3, 0, {"old": 55_296, "new": 0})
    assert result.delegate_interface == result.interface != ()
    lines = report(result)
    assert lines[1:4] == [
        "55,296 of 68,256 MACs moved from the delegates to the CPU (stem).",
        "Before: 1 delegate; the CPU only quantises and dequantises the inputs and outputs.",
        "Now: 1 delegate; 3 operators on the CPU, 81% of the MACs.",
    ]
    assert {"MACs 68,256 68,256", "on the CPU 0 55,296 +55,296", "Cost by module, in TOSA only"} <= set(lines)
    back = report(diff("programs/conv_on_cpu.pte", "programs/cnn_int8.pte"))
    assert back[1] == "55,296 of 68,256 MACs moved from the CPU to the delegates (stem)."


def test_a_float_island_is_named():
    lines = report(diff("programs/cnn_int8.pte", "programs/float_island.pte"))
    assert {"Weights went from int8 to fp32 in 1 operator (pw).", "of type fp32 0 8,192 +8,192"} <= set(lines)


@pytest.mark.parametrize("name", ["cond", "kv_two_methods", "mutable", "shared_layer_4", "external"])
def test_a_program_equals_itself(name):
    assert diff(f"programs/{name}.pte", f"programs/{name}.pte").identical


def test_one_method_against_a_model_without_methods(saved):
    model = saved(vgf.vgf_file(), "model.vgf")
    both = Program()
    for name, blob in (("plain", vgf.vgf_file()), ("weighted", vgf.weighted_vgf())):
        plan = both.method(name)
        plan.returns(plan.delegate(blob, [plan.input(T)], T))
    path = saved(both.file(), "both.pte")
    assert vgf_adapter.diff(path, model, method="plain").identical
    assert vgf_adapter.diff(model, path, method="weighted").differs
    assert [(entry.op, entry.graph) for entry in vgf_adapter.diff(model, path).added] == [
        ("ADD", "weighted delegate 0")
    ]
    with pytest.raises(vgf_adapter.UsageError, match="only an ExecuTorch program has methods"):
        vgf_adapter.diff(model, model, method="plain")


def test_the_costs_of_methods_are_not_added_up():
    def two_methods(tail):
        both = Program()
        for name in ("first", "second"):
            plan = both.method(name)
            value = plan.delegate(vgf.vgf_file(), [plan.input(T)], T)
            plan.returns(plan.kernel("aten::relu", [value], T) if name == tail else value)
        return both.file()

    lines = report(diff(two_methods(None), two_methods("second")))
    assert {"second: New on the CPU: aten::relu.", "second MACs 0 0"} <= set(lines)
    assert not [line for line in lines if line.startswith("first")]


def test_swapped_branches_of_a_cond():
    def conditional(first, second):
        plan = Program().method()
        condition, x = plan.input("bool[1]"), plan.input(T)
        return plan.returns(
            plan.cond(condition, lambda: plan.kernel(first, [x], T), lambda: plan.kernel(second, [x], T), T)
        )

    result = diff(conditional("aten::abs", "aten::exp"), conditional("aten::exp", "aten::abs"))
    assert ("runs if the condition is", "true", "false") in fields(result)


def test_the_scale_of_a_cpu_call():
    def quantising(scale):
        plan = Program().method()
        arguments = [plan.input(T), *map(plan.literal, (scale, 0, -128, 127, 1))]
        return plan.returns(plan.kernel("quantized_decomposed::quantize_per_tensor", arguments, "int8[4]"))

    lines = report(diff(quantising(0.5), quantising(0.505)))
    assert lines[1] == "The same structure; scales moved by at most 1%, in 1 operator."
    assert lines[-3].endswith("call_0 by at most 1%: 0.5 -> 0.505")


@pytest.mark.parametrize("order", [1, -1])
def test_a_lone_graph_is_compared_with_the_delegate_most_like_it(order):
    plan = Program().method()
    value = plan.input(T)
    for blob in [vgf.vgf_file(), vgf.weighted_vgf()][::order]:
        value = plan.delegate(blob, [value], T)
    result = diff(vgf.weighted_vgf(), plan.returns(value))
    assert ([entry.op for entry in result.added], result.removed, result.changed) == (["ABS"], (), ())
