"""Input shapes as users give them, and what follows from them in a whole model."""

import json
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.graphs import DATA, EXAMPLE, MODELS, load
from tests.helpers.networks import residual_network
from tests.helpers.shapes import all_graphs, assert_shapes_come_back, erased, errors, shapes
from tests.helpers.tosa import Region, single, tosa_file
from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Resource, TensorType
from vgf_adapter.ir.editing import copy_graph, copy_model
from vgf_adapter.transforms.shapes import at_upper_bound, bind_input_shapes, infer_shapes, input_shape_hint
from vgf_adapter.transforms.shapes.inference import Inference, alias_shape

FILES = DATA / "shapes"
UNET, ATTENTION = FILES / "unet_int8.vgf", FILES / "attention_two_inputs.tosa"
PROGRAMS = sorted((DATA / "programs").glob("*.pte"))
DYNAMIC_PROGRAM = DATA / "programs" / "dynamic_nhwc.pte"
# What Arm's infer_shapes and MLIR's verifier say of each file.
RECORDED = [json.loads(line) for line in (FILES / "expected.jsonl").read_text(encoding="utf-8").splitlines()]


def outputs(model):
    return [port.type.shape for port in model.outputs]


def sized(source, *input_shapes):
    return bind_input_shapes(infer_shapes(load(source)), input_shapes)


def findings(model):
    return [(found.rule, found.op) for found in vgf_adapter.check(model).findings]


@pytest.mark.parametrize("case", [case for case in RECORDED if case["legal"]], ids=lambda case: case["file"])
def test_every_shape_and_the_cost_are_as_arms_tool_infers(case):
    model = vgf_adapter.load(FILES / case["file"], input_shapes=case["input_shapes"])
    found = defaultdict(list)
    for operator in model.operators:
        found[operator.name].append(list(operator.outputs[0].type.shape))
    assert {name: sorted(found[name]) for name in case["shapes"]} == {
        name: sorted(wanted) for name, wanted in case["shapes"].items()
    }
    assert outputs(model) == list(map(tuple, case["outputs"]))
    assert vgf_adapter.inspect(model).macs == case["macs"]
    assert errors(model) == []
    assert not any(operator.name.endswith(("_SHAPE", "DIM")) for operator in model.operators)


@pytest.mark.parametrize("case", [case for case in RECORDED if not case["legal"]], ids=lambda case: case["file"])
def test_an_illegal_size_is_one_finding_and_its_example_works(case):
    result = vgf_adapter.check(FILES / case["file"], input_shapes=case["input_shapes"])
    (found,) = result.findings
    assert (found.rule, found.op, result.complete) == ("input.illegal-size", case["first_fault"], False)
    example = found.message.rpartition(", as in ")[2].split(" and ")
    assert vgf_adapter.check(FILES / case["file"], input_shapes=example).findings == ()


def strided(*strides, branches=1):
    """Pools whose strides must divide the height, then the width."""
    region = Region()
    source = region.input("fp32[1,?,?,1]", "image")
    for _ in range(branches):
        value = source
        for stride in strides:
            window = {"kernel": [stride] * 2, "stride": [stride] * 2, "pad": [0] * 4, "nan_mode": "PROPAGATE"}
            value = region.op("MAX_POOL2D", [value], "fp32[?,?,?,?]", **window)
        region.returns(value)
    return tosa_file(region)


@pytest.mark.parametrize(
    ("size", "advice"),
    [
        ("1x540x960x1", "sizes that work are 536 or 544 for dimension 1, as in 1x544x960x1"),
        ("1x16x17x1", "sizes that work are 16 or 24 for dimension 2, as in 1x16x16x1"),
        ("1x9x23x1", "sizes that work are 8 or 16 for dimension 1, and 16 or 24 for dimension 2, as in 1x8x24x1"),
        ("1x1x8x1", "size that works is 8 for dimension 1, as in 1x8x8x1"),
    ],
)
def test_the_nearest_sizes_suit_every_operator_and_not_only_the_first(size, advice):
    ((_, message),) = errors(sized(strided(2, 2, 2), size))
    assert message.startswith(f"at {size}, MAX_POOL2D 0__op_")
    assert message.endswith(f"; the nearest {advice}")


def test_a_second_branch_that_breaks_is_no_second_finding():
    assert findings(sized(strided(2, branches=2), "1x3x2x1")) == [("input.illegal-size", "MAX_POOL2D")]


def test_no_size_is_suggested_if_none_is_near():
    assert errors(sized(strided(64, 64), "1x2048x2048x1"))[0][1].endswith("no size that works was found nearby")


def test_a_fault_at_any_size_is_the_models_own():
    model = sized(single("TRANSPOSE", ["fp32[?,2]"], "fp32[?,?]", perms=[0, 0]), "3x2")
    assert [rule for rule, _ in errors(model)] == ["transpose.perms"]


def test_a_size_must_give_the_output_that_the_file_declares():
    ((rule, message),) = errors(sized(single("CONCAT", ["fp32[?]", "fp32[2]"], "fp32[9]", axis=0), "4"))
    assert (rule, message.rpartition("; ")[2]) == (
        "input.illegal-size",
        "the nearest size that works is 7 for dimension 0, as in 7",
    )


def test_levels_apply_at_the_given_size():
    model = load(single("ABS", ["fp32[?,?]"], "fp32[?,?]"))
    assert vgf_adapter.check(model, level="8k", input_shapes=["8x8"]).complete
    too_large = vgf_adapter.check(model, level="8k", input_shapes=["65536x65536"])
    assert {found.rule for found in too_large.findings} == {"level.max-size"}


@pytest.mark.parametrize(
    "given",
    [
        *[[text] for text in ("1x16x24x4", "1,16,24,4", "[1, 16, 24, 4]", " (1, 16, 24, 4,) ", "1 16 24 4")],
        *[[text] for text in ("1X16X24X4", "1 \N{MULTIPLICATION SIGN} 16 \N{MULTIPLICATION SIGN} 24 x 4")],
        "1x16x24x4",
        (1, 16, 24, 4),
        np.array([1, 16, 24, 4]),
        [np.zeros((1, 16, 24, 4)).shape],
    ],
    ids=str,
)
def test_a_shape_as_people_type_it(given):
    assert vgf_adapter.load(UNET, input_shapes=given).inputs[0].type.shape == (1, 16, 24, 4)


@pytest.mark.parametrize(
    "given",
    [
        ["1x5x8", "1x7x8"],
        ["TosaInput_1=1x7x8", "TosaInput_0 = [1, 5, 8]"],
        ["TosaInput_1=1x7x8", "1x5x8"],
        ["1x7x8", "0__input_0=1x5x8"],
        {"TosaInput_1": "1x7x8", "TosaInput_0": [1, 5, 8]},
    ],
    ids=str,
)
def test_shapes_go_by_name_or_else_by_position(given):
    assert [port.type.shape for port in vgf_adapter.load(ATTENTION, input_shapes=given).inputs] == [
        (1, 5, 8),
        (1, 7, 8),
    ]


def test_a_static_input_may_be_passed_over_or_given():
    model = single("ADD", ["fp32[1]", "fp32[?]"], "fp32[?]")
    assert outputs(sized(model, "5")) == outputs(sized(model, "1", "5")) == [(5,)]


def test_an_unranked_input_takes_any_rank():
    model = single("ABS", ["fp32[*]"], "fp32[*]")
    assert outputs(sized(model, "2x3")) + outputs(sized(model, "[]")) == [(2, 3), ()]


@pytest.mark.parametrize(
    ("path", "given", "message"),
    [
        (UNET, ["1x16x24x3"], r"cannot be 1x16x24x3: it is \[.*, 4\], so dimension 3 must be 4"),
        (UNET, ["16x24x4"], "of rank 4"),
        (UNET, ["y=1x16x24x4"], "has no input 'y'; it has '"),
        (UNET, ["1x16x24x4"] * 2, "has 1 input, but is given 2 shapes"),
        (ATTENTION, ["TosaInput_0=1x5x8"] * 2, "is given two shapes"),
        (DATA / "names_duplicate.vgf", None, "several inputs are called"),
        (EXAMPLE, ["1x1x1x1"], "so dimension 1 must be"),
        (DYNAMIC_PROGRAM, ["1x3x65x8"], "exported for at most 1x3x64x64"),
        (DYNAMIC_PROGRAM, ["1x4x8x8"], "dimension 1 must be 3"),
        *[(UNET, [text], "is no input shape; write") for text in ("", "1x?x?x4", "1,024x768", "[1,", "1x1.5", "x=")],
        *[(UNET, [text], "each size must be 1 to") for text in ("1x0x8x4", "1x-1x8x4", f"1x{2**31}x8x4")],
        (UNET, [[1, None, 8, 4]], "is no input shape"),
    ],
)
def test_usage_errors(path, given, message):
    given = given or [f"{vgf_adapter.load(path).inputs[0].name}=4"]
    with pytest.raises(UsageError, match=message) as caught:
        vgf_adapter.load(path, input_shapes=given)
    assert caught.value.path == str(path)


@pytest.mark.parametrize("command", ["check", "inspect", "convert", "diff", "extract"])
def test_every_command_takes_the_option(cli, command):
    arguments = {"diff": [UNET], "convert": ["-o", "-"], "extract": ["-o", "out"]}.get(command, [])
    assert cli(command, UNET, *arguments, "--input-shape", "[1, 16, 24, 4]").returncode == 0
    refused = cli(command, UNET, *arguments, "--input-shape", "1x16x24x5")
    assert (refused.returncode, "dimension 3 must be 4" in refused.out + refused.err) == (2, True)


def test_what_can_be_known_is_known_without_the_option():
    in_file = load(UNET.read_bytes())
    assert in_file.operators[6].outputs[0].type.shape[3] is None
    assert load(UNET).operators[6].outputs[0].type.shape == (1, None, None, 14)


def test_a_given_model_is_not_changed():
    model = load(FILES / "shape_ops_flatten.tosa")
    before = shapes(model), list(model.warnings)
    assert vgf_adapter.check(model, input_shapes=["1x3x8x6"]).complete
    assert (shapes(model), model.warnings) == before


def test_a_static_model_imports_no_inference():
    script = f"import sys, vgf_adapter; vgf_adapter.convert({str(EXAMPLE)!r}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "vgf_adapter.ir.model" in modules
    assert "transforms.shapes" not in modules
    assert "slicing" not in modules


def test_each_operator_is_visited_once():
    model = erased(load(residual_network(500)), keep_ranks=False)
    assert Inference(model, {}).steps == len(model.operators)


@pytest.mark.parametrize("path", MODELS + PROGRAMS, ids=lambda path: path.name)
def test_erased_shapes_come_back(path):
    model = load(path)
    if not errors(model) or model.methods:
        assert_shapes_come_back(model)


def with_open_inputs(model):
    """As `erased`, with the inputs' sizes gone too."""
    entry = model.methods[0].graph if model.methods else model.graphs[0]
    inputs = {port.resource.id for port in entry.inputs}

    def open_input(tensor_id, old):
        return TensorType(old.dtype, (None,) * len(old.shape)) if tensor_id in inputs else old

    copy = erased(model, keep_ranks=True)
    copy = copy_model(copy, lambda graph: copy_graph(graph, open_input if graph.id == entry.id else None))
    return copy, [port.type.shape for port in entry.inputs]


@pytest.mark.parametrize(
    "name",
    [
        "module_shared_by_two_segments.vgf",
        "tosa_cond_if_v0_11.tosa",
        "tosa_while_loop_v0_11.tosa",
        "graph_break_fp32.pte",
        *[f"programs/{name}.pte" for name in ("cnn_int8", "cond", "conv_on_cpu", "cpu_only", "mutable")],
    ],
)
def test_sizes_cross_segments_regions_delegates_and_cpu_calls(name):
    original = load(name)
    dynamic, sizes = with_open_inputs(original)
    assert shapes(infer_shapes(dynamic)) != shapes(original)
    assert shapes(bind_input_shapes(dynamic, sizes)) == shapes(original)


def test_a_size_that_breaks_a_cpu_call_is_a_finding_on_that_call():
    dynamic, _ = with_open_inputs(load("programs/conv_on_cpu.pte"))
    result = vgf_adapter.check(dynamic, input_shapes=["1x4x16x16"])
    (found,) = [found for found in result.findings if found.severity == "error"]
    assert (found.rule, found.op, found.graph) == ("input.illegal-size", "aten::convolution", "forward overview")
    assert found.message.endswith("is 3 for dimension 1, as in 1x3x16x16")


def test_sizes_cross_an_alias():
    module = vgf.Assembler()
    module.tensor = module.type("OpTypeTensorARM", module.f32, module.integer(2))
    resources = [
        vgf.resource(vgf.INPUT, (-1, 4)),
        vgf.resource(vgf.INTERMEDIATE, (-1, 4), alias=7),
        vgf.resource(vgf.INTERMEDIATE, (2, -1), alias=7),
        vgf.resource(vgf.OUTPUT, (2, -1)),
    ]
    code = vgf.module(module.finish(module.op(vgf.ABS, module.x)))
    data = vgf.vgf_file([code], resources, [vgf.segment((0,), (1,)), vgf.segment((2,), (3,))], outputs=(3,))
    assert outputs(sized(data, "3x4")) == [(2, 6)]
    assert findings(sized(data, "3x4")) == []


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (TensorType("fp32", (None, None, 4)), (5, 6, 4)),
        (TensorType("int8", (None,)), (480,)),
        (TensorType("fp32", (7, None)), (7, None)),
        (TensorType("fp32", (None, None)), (None, None)),
        (TensorType("fp32", None), None),
    ],
)
def test_an_alias_has_the_same_bytes(view, expected):
    source = TensorType("fp32", (1, None, None, 4))
    assert alias_shape(Resource("view", "intermediate", view), source, (1, 5, 6, 4)) == expected


def doubling(name):
    region = Region(name)
    source = region.input("fp32[?]")
    return region.returns(region.op("CONCAT", [source, source], "fp32[?]", axis=0))


def unchanged(name):
    region = Region(name)
    return region.returns(region.op("ABS", [region.input("fp32[?]")], "fp32[?]"))


def branching(then_graph, else_graph, inputs=1):
    main = Region()
    for _ in range(inputs):
        operands = [main.constant("bool[1]", [True]), main.input("fp32[?]")]
        main.returns(main.op("COND_IF", operands, "fp32[?]", then_graph=then_graph, else_graph=else_graph))
    return tosa_file(
        main, *(make(make.__name__) for make in (doubling, unchanged) if make.__name__ in (then_graph, else_graph))
    )


def test_both_branches_must_give_one_shape():
    assert outputs(sized(branching("doubling", "doubling"), "3")) == [(6,)]
    ((rule, message),) = errors(sized(branching("doubling", "unchanged"), "3"))
    assert rule == "input.illegal-size"
    assert "result 0 is [6] in then_graph, but [3] in else_graph" in message


def test_a_region_that_is_called_with_two_sizes_has_neither():
    model = sized(branching("doubling", "doubling", inputs=2), "3", "4")
    assert outputs(model) == [(6,), (8,)]
    assert model.graphs[1].outputs[0].type.shape == (None,)


def test_a_minus_one_is_filled_in_so_that_the_model_can_be_written(tmp_path):
    reshaping = single("RESHAPE", ["fp32[?,4]", ("shape[2]", [2, -1])], "fp32[?,?]")
    (operator,) = sized(reshaping, "3x4").operators
    assert operator.inputs[1].constant.head(2) == [2, 6]
    (declaration,) = sized(reshaping, "3x4").graphs[0].declarations
    assert declaration.outputs[0].constant.head(2) == [2, 6]
    for name, size in (("layout_reshape.tosa", "1x6x5x3"), ("shape_ops_flatten.tosa", "1x3x8x6")):
        written = tmp_path / name
        command = [sys.executable, "-m", "vgf_adapter", "convert", FILES / name, "--input-shape", size, "-o", written]
        subprocess.run(command, check=True, capture_output=True)
        assert vgf_adapter.check(written, target="TOSA-1.0+INT+FP").findings == ()


def test_a_shape_operator_can_refuse_a_size():
    region = Region()
    source = region.input("fp32[?]")
    region.op(
        "ASSERT_EQUAL_SHAPE", [region.op("DIM", [source], "shape[1]", axis=0), region.constant("shape[1]", [6])], []
    )
    data = tosa_file(region.returns(source), version=(1, 1, 0))
    assert findings(sized(data, "6")) == []
    assert ("input.illegal-size", "ASSERT_EQUAL_SHAPE") in findings(sized(data, "5"))


def test_a_variable_holds_a_size_to_its_own():
    region = Region()
    state = region.tensor("fp32[4]", [0] * 4, variable="state")
    region.connect("IDENTITY", [region.input("fp32[?]")], [state])
    assert findings(sized(tosa_file(region), "4")) == []
    assert findings(sized(tosa_file(region), "5")) == [("input.illegal-size", "VARIABLE_WRITE")]


def test_the_result_of_a_custom_operator_can_be_given_by_its_id():
    region = Region()
    custom = region.op("CUSTOM", [region.input("fp32[?]", "x")], "fp32[?]", operator_name="crop", domain_name="test")
    data = tosa_file(region.returns(region.op("ABS", [custom], "fp32[?]")))
    assert input_shape_hint(load(data)) == "--input-shape ?"
    assert outputs(sized(data, "8")) == [(None,)]
    assert input_shape_hint(sized(data, "8")) == "--input-shape 0__op_0=?"
    assert outputs(sized(data, "8", "0__op_0=5")) == [(5,)]


@pytest.mark.parametrize("given", ["1x3x8x10", "1x8x10x3", "input_0=1x3x8x10"])
def test_a_channels_last_program_takes_either_order(given):
    model = vgf_adapter.load(DYNAMIC_PROGRAM, input_shapes=[given])
    assert [graph.outputs[0].type.shape for graph in all_graphs(model)] == [(1, 8, 10, 4), (1, 4, 8, 10)]
    assert model.delegates[0].graph is model.graphs[0]
    assert vgf_adapter.inspect(model).macs == 8 * 10 * 4 * 27


def test_a_program_at_its_upper_bound():
    assert at_upper_bound(load(DYNAMIC_PROGRAM)).methods[0].outputs[0].type.shape == (1, 4, 64, 64)
    assert at_upper_bound(load("small_cnn_int8.pte")) is None


def test_a_method_is_chosen_before_shapes_are_given():
    path = DATA / "programs" / "kv_two_methods.pte"
    last = [method for method in load(path).methods if method.calls][-1]
    sizes = [port.type.shape for port in last.graph.inputs]
    assert [method.name for method in vgf_adapter.load(path, method=last.name, input_shapes=sizes).methods] == [
        last.name
    ]
