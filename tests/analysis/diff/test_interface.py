"""What an application relies on, apart from what a model computes: names, and who holds which memory."""

import json

import pytest

import vgf_adapter
from tests.helpers.comparing import diff
from tests.helpers.graphs import DATA, load
from tests.helpers.program import Program
from tests.helpers.tosa import Region, tosa_file

T = "fp32[4]"


def network(outputs=("scores", "boxes"), inputs=("a", "b")):
    region = Region()
    for operator, given, result in zip(("ABS", "EXP"), inputs, outputs, strict=True):
        region.connect(operator, [region.input(T, given)], [region.tensor(T, name=result)])
    return tosa_file(region.returns(*outputs))


def changes(old, new):
    return [(change.field, change.old, change.new) for change in diff(old, new).interface]


@pytest.mark.parametrize("names", [("scores", "boxes"), ("t1", "t2")])
def test_outputs_that_swapped_names(names):
    first, second = names
    assert changes(network(names), network(names[::-1])) == [
        ("output 0 name", first, second),
        ("output 1 name", second, first),
    ]


@pytest.mark.parametrize("swapped", [{"outputs": ("boxes", "scores")}, {"inputs": ("b", "a")}])
def test_names_that_swapped_between_two_formats(tmp_path, swapped):
    exported = tmp_path / "model.mlir"
    vgf_adapter.convert(load(network()), exported)
    assert vgf_adapter.diff(load(network()), exported).identical
    assert len(vgf_adapter.diff(load(network(**swapped)), exported).interface) == 2


@pytest.mark.parametrize(("old", "new"), [("scores", "logits"), ("head1", "head2"), ("scores", "t7")])
def test_an_output_that_lost_a_chosen_name(old, new):
    assert changes(network((old, "x")), network((new, "x"))) == [("output 0 name", old, new)]


@pytest.mark.parametrize(
    ("old", "new"),
    [(("t1", "t2"), ("t2", "t3")), (("result-0", "aten_add_tensor"), ("TosaOutput_0", "tosa_clamp_default_3"))],
)
def test_generated_names_are_no_difference(old, new):
    assert diff(network(old), network(new)).identical


def test_the_entry_point_of_a_bare_module():
    module = (DATA / "spv_graph_minimal.spv").read_bytes()
    assert changes(module, module.replace(b"main", b"mean")) == [("graph", "main", "mean")]


def program(keys=(), input_fields=None, buffer_fields=None):
    plan = Program().method()
    leaves = [{"type": None, "context": None, "children_spec": []}] * len(keys)
    tree = {"type": "builtins.dict", "context": json.dumps(keys), "children_spec": leaves}
    plan.pytrees = {1: json.dumps([1, tree])}
    buffer, given = plan.tensor(T, fields=buffer_fields), plan.input(T, fields=input_fields)
    return plan.returns(plan.kernel("aten::abs", [given], T), plan.kernel("aten::exp", [buffer], T))


def test_a_programs_dictionary_of_outputs_with_swapped_keys():
    assert changes(program(["scores", "boxes"]), program(["boxes", "scores"])) == [
        ("forward output keys", "'scores', 'boxes'", "'boxes', 'scores'")
    ]


@pytest.mark.parametrize(
    ("options", "field", "now"),
    [
        ({"input_fields": {6: None}}, "input 0 memory", "the application's"),
        ({"buffer_fields": {6: {0: ("I", 2)}}}, "state 0 memory", "shared by the methods, at offset 0"),
        ({"buffer_fields": {9: {1: "cache"}}}, "state 0 name", "cache"),
    ],
)
def test_how_an_application_reaches_a_programs_memory(options, field, now):
    assert changes(program(), program(**options)) == [(field, None, now)]
