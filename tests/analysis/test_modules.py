"""Operators are placed in modules by the dataflow, where an exporter's debug info is missing or wrong."""

import json

import pytest

from tests.helpers.graphs import load
from tests.helpers.tosa import Region, tosa_file
from vgf_adapter.analysis.grouping import group_operators
from vgf_adapter.ir.source_modules import operator_modules

TYPE = "fp32[4]"
CLASSES = {"q": "Linear", "k": "Linear", "fc1": "Linear", "fc2": "Linear", "norm": "LayerNorm", "act": "SiLU"}


def within(path, line=None):
    """ExecuTorch's debug info for an operator of a module. The root's path is empty."""
    stack = {"root": ["", "__main__.Net"]}
    names = path.split(".") if path else []
    for depth, name in enumerate(names):
        class_name = f"torch.nn.modules.{CLASSES[name]}" if name in CLASSES else "__main__.Block"
        stack[name] = [".".join(names[: depth + 1]), class_name]
    trace = [f'  File "net.py", line {line}, in forward', "    code"] if line else []
    return json.dumps({"aten_info": {}, "torch_info": {"nn_module_stack": stack, "stack_trace": trace}})


def placed(*steps):
    """Each step is (operator, the steps that it reads, location). Step 0 is the input, and -1 a constant."""
    region = Region()
    values = [region.input(TYPE)]
    for name, reads, location in steps:
        inputs = [values[step] if step >= 0 else region.constant(TYPE, [1] * 4) for step in reads]
        values.append(region.op(name, inputs, TYPE, location))
    (graph,) = load(tosa_file(region.returns(values[-1]))).graphs
    return [stack[-1].path if stack else "" for stack in operator_modules(graph).values()]


@pytest.mark.parametrize("line", [7, None], ids=["with source lines", "without"])
@pytest.mark.parametrize("lost", [within(""), None], ids=["left at the root", "left with none"])
def test_the_mean_of_a_layer_norm_joins_it_but_the_roots_own_addition_does_not(line, lost):
    found = placed(
        ("ADD", [0, 0], within("", line)),
        ("RESCALE", [-1], lost),
        ("REDUCE_SUM", [1], lost),
        ("MUL", [3, 2], lost),
        ("SUB", [1, 4], within("block.norm", line)),
        ("ADD", [1, 5], within("block", line)),
    )
    assert found == ["", *["block.norm"] * 4, "block"]


@pytest.mark.parametrize("line", [7, None], ids=["with source lines", "without"])
def test_what_the_root_does_between_modules_stays_there(line):
    found = placed(
        ("ABS", [0], within("act", line)),
        ("ABS", [1], within("fc1", line)),
        ("ADD", [1, 2], within("", line)),
        ("ABS", [3], within("act", line)),
    )
    assert found == ["act", "fc1", "", "act"]


def test_an_input_that_several_modules_share_belongs_to_their_parent():
    found = placed(
        ("ABS", [0], within("norm")),
        ("TRANSPOSE", [1], within("attn.q")),
        ("RESHAPE", [2], within("attn.q")),
        ("MUL", [3, -1], within("attn.q")),
        ("MUL", [3, -1], within("attn.k")),
        ("ADD", [4, 5], within("attn")),
    )
    assert found == ["norm", "attn", "attn", "attn.q", "attn.k", "attn"]


def test_a_modules_result_stays_in_it_however_many_read_it():
    found = placed(
        ("RESHAPE", [0], within("flatten")),
        ("ABS", [1], within("encoder")),
        ("RESHAPE", [2], within("encoder")),
        ("ABS", [3], within("encoder")),
        ("CONCAT", [1, 3, 4], within("decoder")),
    )
    assert found == ["flatten", "encoder", "encoder", "encoder", "decoder"]


@pytest.mark.parametrize(
    ("before", "after", "module"),
    [
        ("mlp.fc1", "mlp.fc2", "mlp"),
        ("stem.fc1", "head.fc2", "stem"),
        ("norm", "norm", "norm"),
        ("block", "head", "block"),
    ],
)
def test_a_quantised_activation(before, after, module):
    found = placed(("ABS", [0], within(before)), ("TABLE", [1, -1], None), ("ABS", [2], within(after)))
    assert found == [before, module, after]


def test_the_sigmoid_of_a_quantised_silu_is_part_of_it():
    act = within("act")
    steps = [("TABLE", [1, -1], None), ("RESCALE", [1], act), ("RESCALE", [2], act), ("MUL", [3, 4], act)]
    assert placed(("ABS", [0], within("fc1")), *steps) == ["fc1", *["act"] * 4]


def test_a_last_operator_with_no_module_joins_its_producer():
    assert placed(("ABS", [0], within("a")), ("ABS", [1], within("fc1")), ("TRANSPOSE", [2], None))[-1] == "fc1"


def test_location_names_are_modules_too():
    found = placed(("ABS", [0], "net/stem/conv"), ("ABS", [1], "net/head/fc"), ("ABS", [2], "net/head/fc"))
    assert found == ["net/stem", "net/head/fc", "net/head/fc"]


@pytest.mark.parametrize(("steps", "is_nested"), [(15, False), (16, True)])
def test_a_float_graph_is_nested_if_its_quantised_twin_is(steps, is_nested):
    for per_step in (["ABS"], ["ABS", "RESCALE"]):
        region = Region()
        value = region.input(TYPE)
        for step in range(steps):
            for name in per_step:
                value = region.op(name, [value], TYPE, within(f"block{step // 4}"))
        (graph,) = load(tosa_file(region.returns(value))).graphs
        assert any(group_operators(graph, "auto").values()) == is_nested


def test_a_table_that_names_its_module_stays_there():
    assert placed(("ABS", [0], within("fc1")), ("TABLE", [1, -1], within("act"))) == ["fc1", "act"]


def test_an_operator_with_no_neighbour_in_a_module_is_at_the_root():
    assert placed(("ABS", [0], within("fc1")), ("EXP", [0], None)) == ["fc1", ""]


def test_where_others_have_a_source_line_a_root_operator_without_one_has_lost_its_module():
    assert placed(("ABS", [0], within("")), ("EXP", [1], within("norm", 7))) == ["norm", "norm"]
    assert placed(("ABS", [0], within("")), ("EXP", [1], within("norm"))) == ["", "norm"]


def test_what_two_modules_compute_from_constants_belongs_to_their_parent():
    shared = ("ABS", [-1], within("attn.q")), ("EXP", [1], within("attn.q"))
    found = placed(*shared, ("MUL", [0, 2], within("attn.q")), ("MUL", [0, 2], within("attn.k")))
    assert found == ["attn", "attn", "attn.q", "attn.k"]


def test_a_table_at_either_end_of_the_graph():
    assert placed(("TABLE", [0, -1], None), ("ABS", [1], within("fc1"))) == ["fc1", "fc1"]
    assert placed(("ABS", [0], within("mlp.fc1")), ("TABLE", [1, -1], None)) == ["mlp.fc1", "mlp"]
