"""A method as a graph of its calls."""

import struct

import pytest

import vgf_adapter
from tests.helpers import program
from tests.helpers.graphs import DATA, codes, load
from tests.helpers.program import Program, bundle, ptd_file
from tests.helpers.vgf import weighted_vgf
from vgf_adapter import ReadError, UsageError

FOUR = struct.pack("<4f", 1, 2, 3, 4)


def method_of(source):
    return load(source).methods[0]


def wiring(method):
    return {operator.id: [value.id for value in operator.inputs] for operator in method.graph.operators}


def results(method):
    return [port.resource.origin.id for port in method.graph.outputs]


def test_a_kernels_arguments_are_named_and_its_weights_are_constants():
    plan = Program().method()
    arguments = [plan.input("fp32[4]"), plan.constant("fp32[4]", FOUR), plan.literal(3)]
    method = method_of(plan.returns(plan.kernel("aten::add", arguments, "fp32[4]")))
    (call,) = method.graph.operators
    assert (call.name, call.input_names, call.attributes["alpha"]) == ("aten::add", ("self", "other"), 3)
    assert call.input("other").constant.head(9) == [1, 2, 3, 4]
    assert (results(method), method.planned_bytes) == (["call_0"], 96)


@pytest.mark.parametrize(
    ("literal", "attribute"),
    [(-7, -7), (True, True), (0.25, 0.25), ("tanh", "tanh"), (None, None), ([2, -1], (2, -1)), ([], ())],
)
def test_scalar_arguments(literal, attribute):
    plan = Program().method()
    result = plan.kernel("my::op", [plan.input("fp32[4]"), plan.literal(literal)], "fp32[4]")
    assert method_of(plan.returns(result)).graph.operators[0].attributes["arg1"] == attribute


def test_a_list_of_tensors_is_a_list_of_inputs():
    plan = Program().method()
    tensors = plan.value(program.TENSOR_LIST, {0: ("i", [plan.input("fp32[4]"), plan.input("fp32[2]")])})
    (call,) = method_of(plan.returns(plan.kernel("aten::cat", [tensors, plan.literal(0)], "fp32[6]"))).graph.operators
    assert dict(zip(call.input_names, (value.id for value in call.inputs), strict=True)) == {
        "tensors[0]": "input_0",
        "tensors[1]": "input_1",
    }


@pytest.mark.parametrize(
    ("number", "dtype"),
    [
        (0, "uint8"),
        (2, "int16"),
        (5, "fp16"),
        (7, "fp64"),
        (9, "complex64"),
        (15, "bf16"),
        (23, "fp8e5m2"),
        (24, "fp8e4m3"),
    ],
)
def test_scalar_types(number, dtype):
    plan = Program().method()
    model = load(plan.returns(plan.input(f"type{number}[3]")))
    assert (model.methods[0].inputs[0].type.dtype, model.warnings) == (dtype, [])


def test_a_scalar_type_that_we_do_not_know_is_said_so():
    plan = Program().method()
    model = load(plan.returns(plan.input("type99[3]")))
    assert (model.methods[0].inputs[0].type.dtype, codes(model)) == ("unknown(99)", ["unknown-value"])


def test_a_buffer_is_read_before_it_is_written():
    method = method_of("programs/mutable.pte")
    (buffer,) = method.buffers
    assert buffer.node_id in wiring(method)["call_3"]
    assert wiring(method)["call_4"][0] == buffer.node_id
    updated = next(resource for resource in method.graph.resources if resource.id == f"{buffer.node_id}_updated")
    assert updated.origin.producer.name == "aten::copy_"


def test_a_conds_result_comes_from_both_branches():
    method = method_of("programs/cond.pte")
    assert wiring(method)["cond_0"] == ["call_0", "call_1", "call_2"]
    assert results(method) == ["cond_0"]
    assert [method.calls[f"call_{n}"].branch for n in range(3)] == [None, ("cond_0", True), ("cond_0", False)]


def test_the_calls_in_a_loop_run_an_unknown_number_of_times():
    plan = Program().method()
    before = plan.kernel("aten::abs", [plan.input("fp32[4]")], "fp32[4]")
    inside = plan.kernel("aten::any.all_out", [before], "bool[]")
    plan.jump_false(inside, 1)
    method = method_of(plan.returns(plan.kernel("aten::neg", [before], "fp32[4]")))
    runs = {node_id: call.runs for node_id, call in method.calls.items()}
    assert runs == {"call_0": "once", "call_1": "unknown", "jump_0": "unknown", "call_2": "once"}


def test_another_backends_outputs_are_the_arguments_that_hold_nothing_yet():
    plan = Program().method()
    first = plan.tensor("fp32[2]")
    second = plan.delegate(b"opaque", [plan.input("fp32[4]"), plan.constant("fp32[4]", FOUR), first], "fp32[3]", "Npu")
    method = method_of(plan.returns(first, second))
    assert (wiring(method), results(method)) == ({"call_0": ["input_0", "constant_0"]}, ["call_0", "call_0:1"])


def test_the_interface_has_bounds_and_the_cpus_scales():
    (port,) = method_of("programs/dynamic_nhwc.pte").inputs
    assert (port.max_shape, port.dim_order, port.scale) == ((1, 3, 64, 64), (0, 2, 3, 1), None)
    method = method_of("programs/conv_on_cpu.pte")
    found = [(port.scale, port.zero_point) for port in method.inputs + method.outputs]
    assert found == [(pytest.approx(0.0249341, rel=1e-5), 6), (pytest.approx(0.00133843, rel=1e-5), 45)]


@pytest.mark.parametrize("scales", [(0.5, 0.25), (float("nan"),), (float("inf"),)])
def test_an_input_has_no_scale_unless_there_is_one_number_for_it(scales):
    plan = Program().method()
    x, name = plan.input("fp32[4]"), "quantized_decomposed::quantize_per_tensor"
    outputs = [plan.kernel(name, [x, *map(plan.literal, (scale, 0, -128, 127, 1))], "int8[4]") for scale in scales]
    method = method_of(plan.returns(*outputs))
    assert "scale" in method.graph.operators[0].attributes
    assert method.inputs[0].scale is None


def test_a_shared_blob_is_read_once_however_many_call_it():
    plan, blob = Program().method(), weighted_vgf(bytes(1 << 20), (1 << 18,))
    value = plan.input("fp32[4]")
    for _ in range(200):
        value = plan.delegate(blob, [value], "fp32[4]")
    model = load(plan.returns(value))
    assert len({graph.id for graph in model.graphs}) == 200
    assert len(set(model.operators)) == 1


def test_a_bundle_is_its_program_and_a_folder_search_finds_it(cli, saved):
    saved(bundle((DATA / "programs" / "conv_on_cpu.pte").read_bytes()), "models/m.bpte")
    assert "81% of the MACs" in cli("inspect", "models").out
    with pytest.raises(ReadError, match="holds no ExecuTorch program"):
        load(bundle(b"something else"))


@pytest.fixture
def with_external_weight(saved):
    plan = Program().method()
    return saved(plan.returns(plan.external("fp32[4]", "w")), "m.pte")


@pytest.mark.parametrize("name", ["m.ptd", "_default_external_constant.ptd"])
def test_weights_in_a_ptd(with_external_weight, saved, name):
    saved(ptd_file("w", "fp32[4]", FOUR), name)
    model = load(with_external_weight)
    assert (model.methods[0].graph.constants[0].head(9), model.warnings) == ([1, 2, 3, 4], [])


def test_a_ptd_that_executorch_wrote():
    model = load("programs/external.pte")
    assert (len(model.methods[0].graph.constants[0].data), model.warnings) == (32, [])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "m.ptd is missing"),
        (b"junk" * 20, "m.ptd cannot be read"),
        (ptd_file("w", "fp32[4]", FOUR)[:-1], "m.ptd cannot be read"),
        (ptd_file("v", "fp32[4]", FOUR), "may be from another export"),
        (ptd_file("w", "fp32[8]", FOUR * 2), "may be from another export"),
        (ptd_file("w", "int32[4]", FOUR), "may be from another export"),
    ],
    ids=["missing", "junk", "cut", "name", "shape", "type"],
)
def test_weights_that_are_not_found_are_unknown_and_said_so(with_external_weight, saved, content, reason):
    if content:
        saved(content, "m.ptd")
    model = load(with_external_weight)
    assert (model.methods[0].graph.constants[0].data, codes(model)) == (None, ["not-read"])
    assert reason in model.warnings[0].message


def test_a_ptd_alone_is_named():
    with pytest.raises(ReadError, match="only the weights of an ExecuTorch program"):
        load("programs/external.ptd")


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (lambda plan: plan.kernel("aten::abs", [999], "fp32[4]"), "index-range"),
        (lambda plan: plan.step(program.KERNEL_CALL, {0: ("I", 9)}), "index-range"),
        (lambda plan: plan.step(program.DELEGATE_CALL, {0: ("I", 9)}), "index-range"),
        (lambda plan: plan.step(77, {}), "unknown-operator"),
        (lambda plan: plan.kernel("aten::abs", [plan.constant("fp32[4]", b"short")], "fp32[4]"), "constant-size"),
        (lambda plan: plan.delegate(b"no VGF", [0], "fp32[4]"), "delegate-broken"),
    ],
)
def test_a_fault_in_one_call_leaves_the_others(damage, code):
    plan = Program().method()
    x = plan.input("fp32[4]")
    damage(plan)
    model = load(plan.returns(plan.kernel("aten::neg", [x], "fp32[4]")))
    assert (codes(model), model.methods[0].graph.operators[-1].name) == ([code], "aten::neg")
    assert not vgf_adapter.inspect(model).complete


def test_a_program_that_is_cut_short_is_never_read_as_sound():
    data = (DATA / "programs" / "conv_on_cpu.pte").read_bytes()
    for size in range(9, len(data), 997):
        with pytest.raises(ReadError):
            load(data[:size])


def test_conds_nested_very_deep_still_open():
    plan = Program().method()
    x, condition = plan.input("fp32[4]"), plan.input("bool[]")

    def nested(depth):
        if not depth:
            return plan.kernel("aten::abs", [x], "fp32[4]")
        return plan.cond(condition, lambda: nested(depth - 1), lambda: x, "fp32[4]")

    assert vgf_adapter.inspect(load(plan.returns(nested(200)))).methods[0].macs == 0


def test_every_operator_of_a_top_level_forward_has_its_source_line():
    assert [operator.location.line is not None for operator in load("programs/cnn_int8.pte").operators] == [True] * 18


def test_one_method_is_picked_with_its_delegates():
    path = DATA / "programs" / "kv_two_methods.pte"
    model = vgf_adapter.load(path, method="prefill")
    assert [graph.id for graph in model.graphs] == ["prefill delegate 0", "prefill delegate 1"]
    with pytest.raises(UsageError, match="no method 'other'; it has decode, prefill, get_max_seq_len"):
        vgf_adapter.load(path, method="other")
    with pytest.raises(UsageError, match="only an ExecuTorch program has methods"):
        vgf_adapter.load(DATA / "multi_io.vgf", method="forward")
