"""A delegate call must have the tensors of its VGF."""

import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.graphs import DATA, load
from tests.helpers.program import Program

CHANNELS_LAST = {3: ("B", (0, 2, 3, 1))}


def abs_vgf(shape, **options):
    module = vgf.Assembler(shape)
    resources = [vgf.resource(category, shape) for category in (vgf.INPUT, vgf.OUTPUT)]
    return vgf.vgf_file([vgf.module(module.finish(module.op(vgf.ABS, module.x)))], resources, **options)


def faults(program):
    findings = vgf_adapter.check(load(program)).findings
    return [found.message for found in findings if found.rule == "program.delegate-call" and found.severity == "error"]


@pytest.mark.parametrize(
    ("passed", "options", "shape", "fault"),
    [
        ("fp32[4]", {}, (4,), None),
        ("fp32[]", {}, (1,), None),
        ("fp32[1, 4]", {}, (4,), None),
        ("fp32[1, 3, 4, 5]", {"fields": CHANNELS_LAST}, (1, 4, 5, 3), None),
        ("fp32[8]", {"bounded": True}, (4,), None),
        ("fp32[8]", {}, (4,), "is fp32[8] in the call, but fp32[4] in its VGF"),
        ("int32[4]", {}, (4,), "is int32[4] in the call, but fp32[4] in its VGF"),
        ("fp32[2, 3]", {}, (3, 2), "is fp32[2, 3] in the call, but fp32[3, 2] in its VGF"),
        ("fp32[2, 2]", {}, (4,), "is fp32[2, 2] in the call, but fp32[4] in its VGF"),
        ("fp32[1, 3, 4, 5]", {}, (1, 4, 5, 3), "is fp32[1, 3, 4, 5] in the call, but"),
        ("fp32[1, 3, 4, 5]", {"fields": CHANNELS_LAST}, (1, 3, 4, 5), "is fp32[1, 4, 5, 3] in the call (in memory"),
        ("fp32[2]", {"bounded": True}, (4,), "is at most [2] in the call, but fp32[4] in its VGF"),
    ],
)
def test_an_input_must_fit(passed, options, shape, fault):
    plan = Program().method()
    found = faults(plan.returns(plan.delegate(abs_vgf(shape), [plan.input(passed, **options)], f"fp32{list(shape)}")))
    assert [message.startswith(f"input 0 {fault}") for message in found] == ([True] if fault else []), found


def test_an_output_must_fit():
    plan = Program().method()
    program = plan.returns(plan.delegate(abs_vgf((4,)), [plan.input("fp32[4]")], "int8[4]"))
    assert faults(program) == ["output 0 is int8[4] in the call, but fp32[4] in its VGF"]


@pytest.mark.parametrize(("count", "tensors"), [(0, "1 tensor"), (2, "3 tensors")])
def test_the_number_of_tensors_must_fit(count, tensors):
    plan = Program().method()
    program = plan.returns(plan.delegate(abs_vgf((4,)), [plan.input("fp32[4]") for _ in range(count)], "fp32[4]"))
    assert faults(program) == [f"the call has {tensors}, but its VGF has 1 input and 1 output"]


def test_a_number_is_no_tensor():
    plan = Program().method()
    program = plan.returns(plan.delegate(abs_vgf((4,)), [plan.literal(3)], "fp32[4]"))
    assert faults(program) == ["input[0] is no tensor, and a VGF takes only tensors"]


@pytest.mark.parametrize(
    ("types", "count"), [(["fp32[4]", "int8[9]"], 0), (["int8[9]", "fp32[4]"], 1), (["fp32[4]"], 1)]
)
def test_an_input_that_the_converter_dropped_is_still_passed(types, count):
    plan = Program().method()
    blob = abs_vgf((4,), names=("x", "unused", "y"))
    assert len(faults(plan.returns(plan.delegate(blob, list(map(plan.input, types)), "fp32[4]")))) == count


@pytest.mark.parametrize("path", sorted((DATA / "programs").glob("*.pte")), ids=lambda path: path.stem)
def test_real_exports_fit(path):
    assert faults(path) == []


def test_an_int64_that_only_the_delegate_narrowed_comes_with_its_remedy():
    """ExecuTorch 1.6 writes such a call for the `torch.arange` in Whisper's encoder."""
    int32_format = 99
    resources = [vgf.resource(category, vk_format=int32_format) for category in (vgf.INPUT, vgf.OUTPUT)]
    payload = vgf.vgf_file([vgf.module(vgf.abs_module())], resources)
    plan = Program().method()
    (message,) = faults(plan.returns(plan.delegate(payload, [plan.input("int32[4]")], "int64[4]")))
    assert message.startswith("output 0 is int64[4] in the call, but int32[4] in its VGF; ")
    assert "dtype=torch.int32" in message
