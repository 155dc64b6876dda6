"""`vgf_adapter.inspect`, and the JSON that is made of its result."""

import gc
import json
from dataclasses import fields

import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, EXAMPLE, load
from tests.helpers.program import Program
from tests.helpers.tosa import Region, chain, single, tosa_file
from tests.helpers.vgf import weighted_vgf
from vgf_adapter import UsageError, inspect
from vgf_adapter.ir import Graph

PROGRAMS = DATA / "programs"


def in_module(path):
    """ExecuTorch's debug info for an operator of that module."""
    parts = path.split(".") if path else []
    paths = [".".join(parts[:depth]) for depth in range(len(parts) + 1)]
    stack = {each: [each, f"Class{depth}"] for depth, each in enumerate(paths)}
    return json.dumps({"torch_info": {"nn_module_stack": stack, "stack_trace": ['  File "net.py", line 1, in f']}})


def network():
    """Its embedding has the most weights, `up` the largest output, and `body` the most MACs."""
    region = Region()

    def product(x, rows, columns, module):
        weights = region.constant(f"int8[1,{rows},{columns}]", bytes(rows * columns))
        return region.op("MATMUL", [x, weights], f"int8[1,1,{columns}]", in_module(module))

    table = region.constant("int8[1,1000,4]", bytes(4000))
    x = region.op("GATHER", [table, region.input("int32[1,1]")], "int8[1,1,4]", in_module("embed"))
    x = product(product(product(x, 4, 5, "body.a.x"), 5, 6, "body.a.y"), 6, 7, "body.b")
    x = region.op("ABS", [product(x, 7, 8, "head")], "int8[1,1,8]", in_module(""))
    return load(tosa_file(region.returns(region.op("CUSTOM", [x], "int8[900]", in_module("up")))))


def test_the_fields_are_the_json_keys(cli):
    (entry,) = json.loads(cli("inspect", EXAMPLE, "--weights", "--bindings", "--format", "json").out)["files"]
    result = inspect(EXAMPLE, weights=True)
    assert set(entry) == {field.name for field in fields(vgf_adapter.InspectResult)}
    assert (entry["path"], entry["macs"]) == (result.path, result.macs) == (str(EXAMPLE), 354_896)
    assert entry["modules"][0]["class"] == result.modules[0].class_ == "__main__.Block"
    assert "weights" not in json.loads(cli("inspect", EXAMPLE, "--format", "json").out)["files"][0]


@pytest.mark.parametrize("options", [{"by": "size"}, {"top": -1}, {"depth": 0}])
def test_options_that_mean_nothing(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        inspect(EXAMPLE, **options)


def test_a_result_does_not_keep_its_model():
    def graph_count():
        gc.collect()
        return sum(type(thing) is Graph for thing in gc.get_objects())

    before = graph_count()
    result = inspect(PROGRAMS / "kv_two_methods.pte", weights=True)
    assert (len(result.methods), graph_count()) == (3, before)


def test_the_interface_has_sets_and_bindings():
    result = inspect(EXAMPLE)
    ports = [
        (port.name, port.dtype, port.shape, port.descriptors[0].binding) for port in result.inputs + result.outputs
    ]
    assert ports == [("input_0", "int8", (1, 3, 32, 32), 0), ("output_0", "int8", (1, 10), 1)]
    explicit = inspect(DATA / "descriptor_sets_explicit.vgf")
    assert len({each.set for port in explicit.inputs + explicit.outputs for each in port.descriptors}) > 1


def test_shaders_are_segments_and_not_operators():
    result = inspect(DATA / "shader_only.vgf")
    assert (result.operators, [(each.kind, each.operator_count) for each in result.segments]) == ({}, [("compute", 1)])


def test_a_segment_that_was_not_read_is_listed_with_unknown_figures():
    result = inspect(DATA / "graph_placeholder.vgf")
    assert (result.operators, result.costliest_operators[0].constant_bytes) == ({}, None)


def test_the_outcome_of_the_check():
    failing = inspect(load(chain("EXP", type_text="int8[4]")))
    assert (failing.status, failing.conformance_errors, failing.path) == ("fail", 1, "model")
    assert failing.first_error.startswith("input1 is int8")
    partial = inspect(PROGRAMS / "conv_on_cpu.pte")
    assert (partial.status, partial.complete, partial.unchecked) == ("pass", False, ("3 operators on the CPU",))


def test_a_parent_includes_its_children():
    tree = [
        (each.module, each.parent, each.depth, each.macs, each.operator_count) for each in inspect(network()).modules
    ]
    assert tree == [
        ("body", None, 1, 20 + 30 + 42, 3),
        ("body.a", "body", 2, 20 + 30, 2),
        ("body.a.y", "body.a", 3, 30, 1),
        ("body.a.x", "body.a", 3, 20, 1),
        ("body.b", "body", 2, 42, 1),
        ("head", None, 1, 56, 1),
        ("embed", None, 1, 0, 1),
        ("up", None, 1, 0, 1),
        ("(root)", None, 1, 0, 1),
    ]


def test_a_parents_bytes():
    body, *_, root = inspect(network()).modules
    assert (body.constant_bytes, body.activation_bytes, body.peak_activation_bytes) == (92, 5 + 6 + 7, 6 + 7)
    assert (body.class_, root.class_) == ("Class1", "Class0")


@pytest.mark.parametrize(
    ("depth", "costliest"),
    [(None, {"head": 56, "body.b": 42}), (2, {"head": 56, "body.a": 50}), (1, {"body": 92, "head": 56})],
)
def test_depth(depth, costliest):
    result = inspect(network(), depth=depth, top=2)
    assert {each.module: each.macs for each in result.costliest_modules} == costliest
    assert result.costliest_modules[1].class_ == ("Class1" if depth == 1 else "Class2")
    assert max(each.depth for each in result.modules) == (depth or 3)


@pytest.mark.parametrize(
    ("by", "operator", "module"),
    [("macs", "MATMUL", "head"), ("constants", "GATHER", "embed"), ("activations", "CUSTOM", "up")],
)
def test_ranking(by, operator, module):
    result = inspect(network(), by=by, top=1)
    assert [(each.op, each.module) for each in result.costliest_operators] == [(operator, module)]
    assert [each.module for each in result.costliest_modules] == [module]
    assert result.modules[0].module == ("body" if by == "macs" else module)


def test_location_names_are_modules_too():
    result = inspect(load(chain("ABS", "EXP", "LOG", "SIN", locations=["stem/conv", "stem/conv", "stem/act", None])))
    tree = [(each.module, each.operator_count, each.class_) for each in result.modules]
    assert tree == [("stem", 4, None), ("stem/conv", 2, None), ("stem/act", 1, None)]


def test_a_lone_name_is_a_module_and_a_lone_position_is_none():
    result = inspect(load(chain("ABS", "EXP", locations=["net.py:3:1", "head"])))
    assert [each.module for each in result.modules] == ["head"]


def test_no_debug_info_gives_no_modules():
    result = inspect(load(chain("ABS")))
    assert (result.modules, result.costliest_modules, result.costliest_operators[0].module) == ((), (), None)


def test_a_module_spans_the_delegates_of_its_method_and_no_others():
    modules = inspect(PROGRAMS / "kv_two_methods.pte").modules
    heads = {each.graph: each.macs for each in modules if each.module == "head"}
    assert heads == {"decode overview": 16 * 50, "prefill overview": 4 * 16 * 50}
    assert sum(each.operator_count for each in modules if each.graph == "decode overview") == 21


def test_a_module_in_a_shared_blob_stores_its_weights_once():
    blob = bytes(load("programs/cnn_int8.pte").delegates[0].payload)
    plan = Program().method()
    x = plan.input("int8[1,3,16,16]")
    twice = inspect(load(plan.returns(*[plan.delegate(blob, [x], "int8[1,10]") for _ in range(2)])), weights=True)
    once = inspect(PROGRAMS / "cnn_int8.pte", weights=True)
    assert twice.modules[0].macs == 2 * once.modules[0].macs
    assert twice.modules[0].constant_bytes == once.modules[0].constant_bytes
    assert twice.methods[0].activation_bytes == 2 * once.activation_bytes
    assert twice.weights == once.weights


def test_the_peak_names_its_operator_and_what_is_alive():
    result = inspect(EXAMPLE)
    assert (result.peak.op, result.peak.module) == ("ADD", "block")
    assert [tensor.op for tensor in result.peak.tensors] == ["RESCALE", "RESCALE", "ADD"]
    assert sum(tensor.bytes for tensor in result.peak.tensors) == result.peak_activation_bytes == 3 * 4 * 16 * 16 * 8


def test_an_input_that_is_alive_at_the_peak():
    peak = inspect(load(single("ADD", ["fp32[1]", "fp32[9]"], "fp32[9]"))).peak
    assert [(tensor.input, tensor.op, tensor.bytes) for tensor in peak.tensors] == [
        (1, None, 36),
        (None, "ADD", 36),
        (0, None, 4),
    ]


def test_there_is_no_place_for_a_peak_that_is_unknown():
    assert inspect(load(chain("ABS", type_text="fp32[?]"))).peak is None
    assert inspect(PROGRAMS / "xnn_vgf.pte").methods[0].peak is None
    plan = Program().method()
    sound = plan.delegate(weighted_vgf(), [plan.input("fp32[4]")], "fp32[4]")
    assert inspect(load(plan.returns(plan.delegate(b"no VGF", [sound], "fp32[4]")))).peak is None


def test_a_peak_before_the_first_operator():
    region = Region()
    peak = inspect(load(tosa_file(region.returns(region.input("int8[4]"))))).peak
    assert (peak.op, peak.node_id, [tensor.bytes for tensor in peak.tensors]) == (None, None, [4])


def test_constants_that_nothing_reads_come_last_in_the_files_order():
    region = Region()
    for size in (2, 9):
        region.constant(f"int8[{size}]", bytes(size))
    region.op("ABS", [region.constant("int8[3]", bytes(3))], "int8[3]")
    model = load(tosa_file(region))
    found = [(each.role, each.bytes, each.op) for each in inspect(model, weights=True).weights]
    assert found == [("weight", 3, "ABS"), ("other", 2, None), ("other", 9, None)]
    assert inspect(model).weights is None


def test_a_weight_whose_data_is_missing_has_a_size_and_no_statistics():
    plan = Program().method()
    (weight,) = inspect(load(plan.returns(plan.external("fp32[4]", "w"))), weights=True).weights
    assert (weight.bytes, weight.min, weight.zero_share) == (16, None, None)


def test_real_weights_come_first_and_the_largest_of_them_first():
    weights = inspect(EXAMPLE, weights=True).weights
    assert [(each.module, each.operand, each.bytes) for each in weights[:3]] == [
        ("block.conv1", "weight", 576),
        ("block.conv2", "weight", 576),
        ("stem.0", "weight", 216),
    ]
    assert list(dict.fromkeys(each.role for each in weights)) == ["weight", "bias", "table", "quantisation"]
    assert {each.operand for each in weights if each.role == "quantisation"} == {"multiplier", "shift"}


def test_a_constant_that_is_a_zero_point_and_a_weight_is_a_weight():
    region = Region()
    x, one = region.input("int8[1]"), region.constant("int8[1]", [1])
    region.op("MUL", [region.op("NEGATE", [x, one, one], "int8[1]"), one], "int32[1]")
    (weight,) = inspect(load(tosa_file(region)), weights=True).weights
    assert (weight.role, weight.op, weight.operand) == ("weight", "MUL", "input2")


def test_weights_outside_delegates_are_listed_once_with_their_names():
    weights = inspect(PROGRAMS / "kv_two_methods.pte", weights=True).weights
    assert [(each.bytes, each.graph) for each in weights if each.op == "aten::embedding"] == [(3200, "decode overview")]
    assert [each.module for each in inspect(PROGRAMS / "external.pte", weights=True).weights] == ["w"]


def test_a_methods_calls():
    (method,) = inspect(PROGRAMS / "conv_on_cpu.pte").methods
    assert [(call.op.split("::")[-1], call.runs_on, call.fallback, call.macs) for call in method.calls] == [
        ("quantize_per_tensor", "cpu", False, 0),
        ("dequantize_per_tensor", "cpu", True, 0),
        ("convolution", "cpu", True, 55_296),
        ("quantize_per_tensor", "cpu", True, 0),
        ("VgfBackend", "VgfBackend", False, 12_960),
        ("dequantize_per_tensor", "cpu", False, 0),
    ]
    call = method.calls[4]
    assert (call.delegate, call.graph, call.target) == (0, "forward delegate 0", "TOSA-1.0+INT")
    assert (call.input_bytes, call.output_bytes, call.constant_bytes) == (2048, 10, 690)
    assert (method.peak.op, method.peak.graph) == ("RESCALE", "forward delegate 0")
    assert (method.planned_bytes, method.at_upper_bound) == (11_264, None)


def test_what_is_no_tensor_has_no_shape():
    (port,) = inspect(PROGRAMS / "kv_two_methods.pte", method="get_max_seq_len").methods[0].outputs
    assert (port.dtype, port.shape, port.value) == ("int64", None, "16")


def test_a_delegate_that_is_never_called_is_no_call():
    plan = Program().method()
    plan.declare_delegate(b"?", "Npu")
    result = inspect(load(plan.returns()))
    assert (result.methods[0].calls, [each.backend for each in result.delegates]) == ((), ["Npu"])


def test_the_cost_at_the_upper_bound():
    (method,) = inspect(PROGRAMS / "dynamic_nhwc.pte").methods
    assert (method.macs, method.inputs[0].max_shape) == (None, (1, 3, 64, 64))
    assert method.at_upper_bound.macs == 64 * 64 * 4 * 27
    (sized,) = inspect(PROGRAMS / "dynamic_nhwc.pte", input_shapes=["1x3x16x16"]).methods
    assert (sized.macs, sized.inputs[0].max_shape, sized.at_upper_bound) == (16 * 16 * 4 * 27, None, None)


def test_only_a_dynamic_method_has_a_bound_and_the_option_names_it():
    program = Program()
    for name, bounded in (("fixed", False), ("open", True)):
        plan = program.method(name)
        operands = [plan.input("fp32[9,4]", bounded=bounded), plan.input("fp32[4,5]")]
        data = plan.returns(plan.kernel("aten::mm", operands, "fp32[9,5]", bounded=bounded))
    fixed, dynamic = inspect(load(data)).methods
    assert (fixed.macs, fixed.at_upper_bound, dynamic.macs, dynamic.at_upper_bound.macs) == (180, None, None, 180)
    assert "give --method open --input-shape input_0=?x?" in dynamic.notes[0]


def test_advice_is_counted_as_check_gives_it():
    path = PROGRAMS / "float_island.pte"
    advice = [each for each in vgf_adapter.check(path, advice=True).findings if each.rule.startswith("advice.")]
    assert inspect(path).advice_count == len(advice) > 0
    assert inspect(load(chain("ABS"))).advice_count == 0
