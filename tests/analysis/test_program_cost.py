import pytest

import vgf_adapter
from tests.helpers.graphs import load
from tests.helpers.program import Program
from tests.helpers.vgf import weighted_vgf
from vgf_adapter.analysis.cost import ModelCost


def cost(source):
    return next(iter(ModelCost(load(source)).entries.values()))


def calls_of(source):
    return vgf_adapter.inspect(load(source)).calls


def product(plan, x, columns, dtype="fp32"):
    """Of a [1, 4] input, so it has 4 MACs for each column."""
    return plan.kernel("aten::mm", [x, plan.input(f"{dtype}[4,{columns}]")], f"{dtype}[1,{columns}]")


@pytest.mark.parametrize(
    ("name", "inputs", "output", "macs"),
    [
        ("aten::mm", ["fp32[2,3]", "fp32[3,5]"], "fp32[2,5]", 2 * 3 * 5),
        ("aten::bmm", ["fp32[7,2,3]", "fp32[7,3,5]"], "fp32[7,2,5]", 7 * 2 * 3 * 5),
        ("aten::linear", ["fp32[7,2,3]", "fp32[5,3]"], "fp32[7,2,5]", 7 * 2 * 3 * 5),
        ("aten::addmm", ["fp32[5]", "fp32[2,3]", "fp32[3,5]"], "fp32[2,5]", 2 * 3 * 5),
        ("aten::baddbmm", ["fp32[5]", "fp32[7,2,3]", "fp32[7,3,5]"], "fp32[7,2,5]", 7 * 2 * 3 * 5),
        ("cortex_m::quantized_conv2d", ["int8[1,3,5,5]", "int8[7,2,2,3]"], "int8[1,7,4,4]", 7 * 16 * 12),
        ("cortex_m::quantized_conv2d_nhwc", ["int8[1,5,5,3]", "int8[7,2,2,3]"], "int8[1,4,4,7]", 7 * 16 * 12),
        ("cortex_m::quantized_depthwise_conv2d_nhwc", ["int8[1,5,5,3]", "int8[1,2,2,3]"], "int8[1,4,4,3]", 3 * 16 * 4),
        ("cortex_m::quantized_transpose_conv2d_nhwc", ["int8[1,5,5,3]", "int8[7,2,2,3]"], "int8[1,6,6,7]", 75 * 28),
        ("cortex_m::quantized_conv2d", ["int8[1,3,5,5]"], "int8[1,7,4,4]", None),
        ("aten::relu", ["fp32[5]"], "fp32[5]", 0),
        ("aten::addmm", ["fp32[5]"], "fp32[2,5]", None),
        ("aten::mm", ["fp32[]"], "fp32[2,5]", None),
        ("aten::convolution", ["fp32[1,3,5,5]"], "fp32[1,3,5,5]", None),
        ("aten::convolution", ["fp32[1,3,5,5]", "fp32[3,3,1,1]"], "fp32[1,3,5,5]", None),
        ("aten::scaled_dot_product_attention", ["fp32[2,3]"], "fp32[2,3]", None),
        ("llama::custom", ["fp32[2,3]"], "fp32[2,3]", None),
    ],
)
def test_macs_of_kernels(name, inputs, output, macs):
    plan = Program().method()
    assert cost(plan.returns(plan.kernel(name, list(map(plan.input, inputs)), output))).cpu_macs == macs


@pytest.mark.parametrize(
    ("input_type", "weight", "transposed", "output", "macs"),
    [
        ("fp32[2,3,5,5]", "fp32[7,3,2,2]", False, "fp32[2,7,4,4]", 2 * 7 * 16 * (3 * 4)),
        ("fp32[1,6,5,5]", "fp32[6,1,2,2]", False, "fp32[1,6,4,4]", 6 * 16 * 4),
        ("fp32[1,3,9]", "fp32[7,3,2]", False, "fp32[1,7,8]", 7 * 8 * (3 * 2)),
        ("fp32[1,3,5,5]", "fp32[3,7,2,2]", True, "fp32[1,7,10,10]", 3 * 25 * (7 * 4)),
        ("fp32[1,3,5,5]", "fp32[0,3,2,2]", False, "fp32[1,0,4,4]", 0),
        ("fp32[1,3]", "fp32[7,3]", False, "fp32[1,7]", None),
    ],
)
def test_macs_of_convolutions(input_type, weight, transposed, output, macs):
    plan = Program().method()
    options = map(plan.literal, (None, [1], [0], [1], transposed, [0], 1))
    result = plan.kernel("aten::convolution", [plan.input(input_type), plan.input(weight), *options], output)
    assert cost(plan.returns(result)).cpu_macs == macs


def test_a_convolution_that_fell_back():
    found = cost("programs/conv_on_cpu.pte")
    assert (found.macs, found.cpu_macs, found.vgf_macs) == (68_256, 55_296, 12_960)
    assert (found.macs_by_dtype, found.float_macs) == ({"fp32": 55_296, "int8": 12_960}, 55_296)
    assert (found.cpu_constant_bytes, found.vgf_constant_bytes) == (4 * (8 * 27 + 8), 690)
    assert (found.constant_bytes, found.boundary_bytes) == (896 + 690, 8 * 16 * 16 + 10)
    assert (found.peak_activation_bytes, found.notes) == (5124, [])


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("conv_on_cpu", "1 delegate; 3 operators on the CPU, 81% of the MACs"),
        ("cnn_int8", "1 delegate; the CPU only quantises and dequantises the inputs and outputs"),
        ("cpu_only", "no delegate; 9 operators on the CPU, 100% of the MACs"),
        ("mutable", "2 delegates; 3 operators on the CPU, none of the MACs"),
        ("xnn_vgf", "2 delegates (1 XnnpackBackend, 1 VgfBackend); besides XNNPACK's work, no operators on the CPU"),
    ],
)
def test_delegation(name, line):
    assert cost(f"programs/{name}.pte").delegation == line


@pytest.mark.parametrize(("columns", "share"), [(1, "under 1%"), (17_064, "50%"), (10**8, "over 99%")])
def test_a_share_is_never_rounded_to_none_or_all(columns, share):
    blob = bytes(load("programs/cnn_int8.pte").delegates[0].payload)
    plan = Program().method()
    delegated = plan.delegate(blob, [plan.input("int8[1,3,16,16]")], "int8[1,10]")
    found = cost(plan.returns(delegated, product(plan, plan.input("fp32[1,4]"), columns)))
    assert found.delegation == f"1 delegate; 1 operator on the CPU, {share} of the MACs"


def test_another_backends_work_is_unknown_and_said_so():
    plan = Program().method()
    found = cost(plan.returns(product(plan, plan.delegate(b"?", [plan.input("fp32[2]")], "fp32[1,4]", "Npu"), 3)))
    assert (found.macs, found.cpu_macs, found.vgf_macs, found.float_macs) == (None, 12, 0, None)
    assert (found.constant_bytes, found.vgf_constant_bytes, found.peak_activation_bytes) == (None, 0, None)
    assert found.boundary_bytes == 8 + 16
    assert found.notes == ["unknown: the work and weights inside Npu are not read"]
    assert found.delegation == "1 delegate (Npu); 1 operator on the CPU, 12 MACs"


def test_a_kernel_that_we_cannot_count():
    plan = Program().method()
    found = cost(plan.returns(plan.kernel("my::lstm", [plan.input("fp32[2]")], "fp32[2]")))
    assert found.delegation == "no delegate; 1 operator on the CPU, with an unknown number of MACs"
    assert (found.macs_by_dtype, found.notes) == (
        {"unknown": None},
        ["unknown: the MACs of my::lstm cannot be counted"],
    )


def test_an_instruction_that_we_do_not_know_may_do_anything():
    plan = Program().method()
    plan.step(77, {})
    found = cost(plan.returns())
    assert (found.macs, len(found.cpu_operators)) == (None, 1)


def test_an_unreadable_delegate_hides_the_cost():
    plan = Program().method()
    model = ModelCost(load(plan.returns(plan.delegate(b"no VGF", [plan.input("fp32[2]")], "fp32[2]"))))
    (found,) = model.entries.values()
    assert (found.vgf_macs, found.notes) == (None, ["unknown: a delegate cannot be read"])
    assert (model.total.macs, model.main.macs_by_dtype) == (None, {"unknown": None})


@pytest.mark.parametrize("columns", [(2, 5), (5, 2)])
def test_a_cond_counts_its_costlier_branch(columns):
    plan = Program().method()
    x = plan.input("fp32[1,4]")
    branches = [lambda count=count: product(plan, x, count) for count in columns]
    found = cost(plan.returns(product(plan, x, 100), plan.cond(plan.input("bool[]"), *branches, "fp32[1,5]")))
    assert (found.macs, found.macs_by_dtype) == (400 + 20, {"fp32": 420})
    assert found.notes == ["for each figure, a torch.cond counts the branch that has more of it"]
    assert [operator.name for operator in found.cpu_operators] == ["aten::mm"] * 3


@pytest.mark.parametrize(("loop_start", "macs"), [(0, None), (1, 12)])
def test_a_loop_hides_only_the_macs_inside_it(loop_start, macs):
    plan = Program().method()
    result = product(plan, plan.input("fp32[1,4]"), 3)
    plan.jump_false(plan.kernel("aten::any.all_out", [result], "bool[]"), loop_start)
    found = cost(plan.returns(result))
    assert found.macs == macs
    assert found.notes == ([] if macs else ["unknown: the number of a loop's iterations is not known"])


def test_a_delegate_in_a_loop_crosses_the_boundary_an_unknown_number_of_times():
    plan = Program().method()
    result = plan.delegate(weighted_vgf(), [plan.input("fp32[4]")], "fp32[4]")
    plan.jump_false(plan.input("bool[]"), 0)
    found = cost(plan.returns(result))
    assert (found.macs, found.boundary_bytes) == (0, None)
    assert found.notes == ["unknown: the number of a loop's iterations is not known"]


def test_a_shared_blob_does_its_work_at_each_call_and_is_stored_once():
    model = ModelCost(load("programs/shared_layer_4.pte"))
    (found,) = model.entries.values()
    weights = 4 * (64 * 64 + 64 + 1)
    assert (found.macs, found.constant_bytes, model.total.constant_bytes) == (4 * 64 * 64, weights, weights)
    assert found.notes == ["4 delegates share their data with another, and shared weights count once"]


def test_a_weight_that_two_calls_share_counts_once():
    plan = Program().method()
    calls = [plan.kernel("aten::abs", [plan.constant("fp32[4]", bytes(16))], "fp32[4]") for _ in range(2)]
    program = plan.returns(*calls)
    found = cost(program)
    assert (found.cpu_constant_bytes, [call.constant_bytes for call in calls_of(program)]) == (16, [16, 16])


def test_a_delegate_that_is_never_called_is_stored_but_does_no_work():
    plan = Program().method()
    plan.declare_delegate(bytes(load("programs/cnn_int8.pte").delegates[0].payload))
    found = cost(plan.returns())
    assert (found.macs, found.delegate_calls, found.constant_bytes > 0) == (0, [], True)
    assert found.notes == ["the method holds 1 delegate that it never calls"]


def test_the_size_of_a_type_that_only_pytorch_has():
    plan = Program().method()
    found = cost(plan.returns(plan.delegate(b"?", [plan.input("complex64[3]")], "int8[1]", "Npu")))
    assert found.boundary_bytes == 3 * 8 + 1


@pytest.mark.parametrize("dynamic", ["input", "weight", "output"])
@pytest.mark.parametrize(("name", "needed"), [("aten::bmm", "input"), ("cortex_m::quantized_conv2d", "weight")])
def test_a_kernels_macs_are_unknown_if_a_size_that_they_need_is(name, needed, dynamic):
    plan = Program().method()
    operands = [plan.input("fp32[2,2,2]", bounded=dynamic == each) for each in ("input", "weight")]
    found = cost(plan.returns(plan.kernel(name, operands, "fp32[2,2,2]", bounded=dynamic == "output")))
    assert (found.cpu_macs is None) == (dynamic in (needed, "output"))


def test_a_dynamic_delegate_is_not_counted_at_its_bound():
    found = cost("programs/dynamic_nhwc.pte")
    assert (found.macs, found.boundary_bytes) == (None, None)
    assert [note.split(";")[0] for note in found.notes] == ["unknown: the model has dynamic shapes"]


def test_each_dynamic_method_shows_its_own_option():
    program = Program()
    for name, shape in (("a", "1,9"), ("b c", "9,1")):
        plan = program.method(name)
        data = plan.returns(plan.kernel("aten::abs", [plan.input(f"fp32[{shape}]", bounded=True)], "fp32[9]"))
    notes = [each.notes[0] for each in ModelCost(load(data)).entries.values()]
    assert "give --method a --input-shape 1x?," in notes[0]
    assert "give --method 'b c' --input-shape ?x1," in notes[1]


def test_control_flow_costs_nothing_itself_and_two_delegates_can_share():
    plan = Program().method()
    x = plan.input("fp32[4]")
    branches = [lambda: plan.delegate(weighted_vgf(), [x], "fp32[4]")] * 2
    program = plan.returns(plan.cond(plan.input("bool[]"), *branches, "fp32[4]"))
    found, last = cost(program), calls_of(program)[-1]
    assert (last.macs, last.constant_bytes, last.input_bytes, last.output_bytes) == (0, 0, 0, 0)
    assert found.boundary_bytes == 32
    assert found.notes[-1].startswith("2 delegates share their data")
    assert cost("programs/cpu_only.pte").boundary_bytes == 0
