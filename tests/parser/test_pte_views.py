"""A view for which ExecuTorch writes no instruction is wired to its base, and every command takes it."""

import struct

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, codes, load
from tests.helpers.program import DELEGATE_CALL, KERNEL_CALL, Program, ptd_file
from vgf_adapter import UsageError

PROGRAMS = DATA / "programs"
SIX = struct.pack("<6f", *range(6))


def at(offset, memory_id=1):
    return {"fields": {6: {0: ("I", memory_id), 1: ("I", offset)}}}


def wiring(source):
    method = load(source).methods[0]
    return [(operator.id, *(value.id for value in operator.inputs)) for operator in method.graph.operators]


def copy_in_place(plan, target, source):
    plan.kernels.append({0: "aten::copy_", 1: ""})
    arguments = [target, source, plan.literal(False), target]
    plan.step(KERNEL_CALL, {0: ("I", len(plan.kernels) - 1), 1: ("i", arguments)})


def cpu_calls_around_a_view():
    plan = Program().method()
    first = plan.kernel("aten::abs", [plan.input("fp32[6]", **at(0))], "fp32[6]", **at(32))
    second = plan.kernel("aten::neg", [first], "fp32[6]", **at(0))
    view = plan.tensor("fp32[2, 3]", **at(0))
    third = plan.kernel("aten::mul", [view, view], "fp32[2, 3]", **at(32))
    assert second < view
    return plan.returns(plan.kernel("aten::exp", [third], "fp32[2, 3]", **at(0)))


def test_the_base_is_the_latest_of_the_tensors_in_that_place():
    assert wiring(cpu_calls_around_a_view()) == [
        ("call_0", "input_0"),
        ("call_1", "call_0"),
        ("view_0", "call_1"),
        ("call_2", "view_0", "view_0"),
        ("call_3", "call_2"),
    ]


def test_the_same_offset_in_another_memory_is_another_place():
    plan = Program().method()
    plan.input("fp32[6]", **at(0))
    plan.input("fp32[6]", **at(0, memory_id=2))
    source = plan.returns(plan.kernel("aten::abs", [plan.tensor("fp32[2, 3]", **at(0))], "fp32[2, 3]", **at(32)))
    assert wiring(source)[0] == ("view_0", "input_0")


def test_a_view_of_a_buffer_sees_each_write_to_it():
    plan = Program().method()
    buffer, given = plan.tensor("fp32[6]", **at(0)), plan.input("fp32[6]", **at(32))
    view = plan.tensor("fp32[2, 3]", **at(0))
    before = plan.kernel("aten::abs", [view], "fp32[2, 3]", **at(64))
    copy_in_place(plan, buffer, given)
    source = plan.returns(before, plan.kernel("aten::neg", [view], "fp32[2, 3]", **at(96)))
    assert wiring(source) == [
        ("view_0", "buffer_0"),
        ("call_0", "view_0"),
        ("call_1", "buffer_0", "input_0"),
        ("view_1", "call_1"),
        ("call_2", "view_1"),
    ]
    assert len(load(source).methods[0].buffers) == 1


def test_a_write_through_a_view_updates_the_buffer():
    plan = Program().method()
    plan.tensor("fp32[6]", **at(0))
    given = plan.input("fp32[2, 3]", **at(32))
    copy_in_place(plan, plan.tensor("fp32[2, 3]", **at(0)), given)
    method = load(plan.returns(given)).methods[0]
    (updated,) = [resource for resource in method.graph.resources if resource.id == "buffer_0_updated"]
    assert updated.origin.base.id == "call_0"


def test_a_branch_does_not_see_what_the_other_put_in_a_place():
    plan = Program().method()
    given, condition = plan.input("fp32[6]", **at(0)), plan.input("bool[]", **at(32))
    view = plan.tensor("fp32[2, 3]", **at(0))

    def if_true():
        plan.kernel("aten::abs", [given], "fp32[6]", **at(0))
        return plan.tensor("fp32[2, 3]", **at(0))

    result = plan.cond(condition, if_true, lambda: view, "fp32[2, 3]")
    plan.values[result][1] |= at(64)["fields"]
    source = plan.returns(plan.kernel("aten::neg", [plan.tensor("fp32[6]", **at(64))], "fp32[6]", **at(96)))
    assert wiring(source) == [
        ("call_0", "input_0"),
        ("view_0", "call_0"),
        ("view_1", "input_0"),
        ("cond_0", "input_1", "view_0", "view_1"),
        ("view_2", "cond_0"),
        ("call_1", "view_2"),
    ]
    calls = load(source).methods[0].calls
    assert [calls[f"view_{n}"].branch for n in range(3)] == [("cond_0", True), ("cond_0", False), None]


def test_a_view_that_is_a_call_leaves_its_base_in_place():
    plan = Program().method()
    given = plan.input("fp32[6]", bounded=True, **at(0))
    view = plan.kernel("executorch_prim::et_view", [given, plan.literal([2, 3])], "fp32[2, 3]", bounded=True, **at(0))
    source = plan.returns(plan.kernel("my::op", [given, view], "fp32[6]", **at(32)))
    assert wiring(source) == [("call_0", "input_0"), ("call_1", "input_0", "call_0")]


def test_another_backend_reads_a_view_and_writes_over_a_dead_tensor():
    plan = Program().method()
    plan.kernel("aten::abs", [plan.input("fp32[6]", **at(0))], "fp32[6]", **at(32))
    view, *results = (plan.tensor("fp32[2, 3]", **at(offset)) for offset in (32, 0, 64))
    plan.declare_delegate(b"blob", "XnnpackBackend")
    plan.step(DELEGATE_CALL, {0: ("I", 0), 1: ("i", [view, *results])})
    assert wiring(plan.returns(*results)) == [("call_0", "input_0"), ("view_0", "call_0"), ("call_1", "view_0")]


def test_a_view_of_an_external_weight_has_its_values(tmp_path):
    plan = Program().method()
    plan.external("fp32[6]", "w")
    (tmp_path / "m.pte").write_bytes(
        plan.returns(plan.kernel("aten::abs", [plan.external("fp32[2, 3]", "w")], "fp32[2, 3]"))
    )
    (tmp_path / "m.ptd").write_bytes(ptd_file("w", "fp32[6]", SIX))
    (call,) = vgf_adapter.load(tmp_path / "m.pte").methods[0].graph.operators
    assert call.inputs[0].constant.numpy().tolist() == [[0, 1, 2], [3, 4, 5]]


def test_scratch_memory_is_no_view_and_no_buffer():
    plan = Program().method()
    given = plan.kernel("aten::abs", [plan.input("uint8[6]", **at(0))], "uint8[6]", **at(32))
    arguments = [given, *(plan.literal(0) for _ in range(7)), plan.tensor("uint8[6]", **at(0))]
    source = plan.returns(plan.kernel("cortex_m::quantized_avg_pool2d", arguments, "uint8[6]", **at(64)))
    assert (wiring(source)[-1], codes(load(source))) == (("call_1", "call_0", "scratch_0"), [])


@pytest.mark.parametrize(("read", "offset"), [("int32[6]", 0), ("fp32[5]", 0), ("fp32[6]", 64)])
def test_a_tensor_without_an_origin_is_unknown(tmp_path, read, offset):
    plan = Program().method()
    plan.input("fp32[6]", **at(0))
    later = plan.tensor("fp32[6]", **at(64))
    first = plan.kernel("aten::abs", [plan.tensor(read, **at(offset))], read, **at(32))
    plan.step(KERNEL_CALL, {0: ("I", 0), 1: ("i", [first, later, later])})
    source = plan.returns(later)
    assert (wiring(source)[0], codes(load(source))) == (("call_0", "unknown_0"), ["unknown-value"])
    assert not vgf_adapter.diff(load(source), load(source)).complete
    assert not [each for each in vgf_adapter.check(load(source), advice=True).findings if each.rule == "advice.unused"]


@pytest.mark.vendor
def test_a_tensor_without_an_origin_does_not_run():
    plan = Program().method()
    plan.input("fp32[6]", **at(0))
    with pytest.raises(UsageError, match="unknown_0"):
        vgf_adapter.run(load(plan.returns(plan.tensor("int32[6]", **at(0)))), inputs=[np.zeros(6, np.float32)])


def test_a_call_that_quantises_a_view_of_an_input_belongs_to_the_interface():
    plan = Program().method()
    plan.input("fp32[6]", **at(0))
    arguments = [plan.tensor("fp32[2, 3]", **at(0)), *map(plan.literal, (0.5, 3, -128, 127, 1))]
    source = plan.returns(plan.kernel("quantized_decomposed::quantize_per_tensor", arguments, "int8[2, 3]", **at(32)))
    (method,) = vgf_adapter.inspect(load(source)).methods
    assert ([call.fallback for call in method.calls], method.inputs[0].scale) == ([False], 0.5)


def test_diff_sees_inputs_that_changed_places_behind_views():
    result = vgf_adapter.diff(PROGRAMS / "view_pair_ab.pte", PROGRAMS / "view_pair_ba.pte")
    assert result.changed
    assert {kind for change in result.changed for kind in change.kinds} == {"wiring"}


def test_a_view_is_no_work_for_the_cpu(tmp_path):
    path, target = PROGRAMS / "view_input.pte", tmp_path / "target.toml"
    target.write_text("version = 2\n[operators]\nallowed_on_cpu = []\n")
    (method,) = vgf_adapter.inspect(path).methods
    assert (method.delegation, len(method.calls)) == ("1 delegate; no operators on the CPU", 1)
    rules = {each.rule for each in vgf_adapter.check(path, advice=True, target=target).findings}
    assert not rules & {"advice.unused", "not-checked.cpu", "policy.cpu-operator"}


@pytest.mark.vendor
def test_a_view_runs_as_executorch_does():
    result = vgf_adapter.run(PROGRAMS / "view_input.pte", inputs=[np.load(PROGRAMS / "view_input_in0.npy")])
    np.testing.assert_allclose(result.numpy(), np.load(PROGRAMS / "view_input_out0.npy"), atol=1e-4)


@pytest.mark.vendor
def test_a_view_of_a_channels_last_tensor_reads_its_memory_in_order():
    plan = Program().method()
    plan.input("fp32[2, 3]", fields=at(0)["fields"] | {3: ("B", [1, 0])})
    source = plan.returns(plan.tensor("fp32[6]", **at(0)))
    result = vgf_adapter.run(load(source), inputs=[np.arange(6, dtype=np.float32).reshape(2, 3)])
    assert result.numpy().tolist() == [0, 3, 1, 4, 2, 5]


@pytest.mark.vendor
def test_a_channels_last_weight_runs_in_pytorchs_shape():
    plan = Program().method()
    weight = plan.constant("fp32[2, 3]", SIX)
    plan.values[weight][1][3] = ("B", [1, 0])
    assert vgf_adapter.run(load(plan.returns(weight)), inputs=[]).numpy().tolist() == [[0, 2, 4], [1, 3, 5]]


@pytest.mark.vendor
def test_a_delegate_that_takes_another_shape_gets_the_elements_in_order():
    blob = bytes(vgf_adapter.load(PROGRAMS / "view_input.pte").delegates[0].payload)
    plan = Program().method()
    source = plan.returns(plan.delegate(blob, [plan.input("fp32[2, 1, 12]")], "fp32[2, 4]"))
    result = vgf_adapter.run(load(source), inputs=[np.load(PROGRAMS / "view_input_in0.npy").reshape(2, 1, 12)])
    np.testing.assert_allclose(result.numpy(), np.load(PROGRAMS / "view_input_out0.npy"), atol=1e-4)


def test_another_backend_reads_a_view_of_a_tensor_that_is_still_needed():
    plan = Program().method()
    given = plan.input("fp32[6]", **at(0))
    plan.kernel("aten::abs", [given], "fp32[6]", **at(32))
    view = plan.tensor("fp32[2, 3]", **at(0))
    result = plan.delegate(b"blob", [view], "fp32[6]", "XnnpackBackend")
    source = plan.returns(plan.kernel("my::op", [given, view, result], "fp32[6]", **at(64)))
    assert wiring(source)[2:] == [("call_1", "view_0"), ("call_2", "input_0", "view_0", "call_1")]
