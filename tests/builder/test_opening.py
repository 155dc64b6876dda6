"""Which graph a viewer opens on, and how it must draw text."""

from dataclasses import replace

import pytest

from tests.helpers import vgf
from tests.helpers.drawings import facts_of, with_error
from tests.helpers.graphs import load
from tests.helpers.tosa import chain
from vgf_adapter.builder.drawing import ViewOptions
from vgf_adapter.builder.layout import draw_model
from vgf_adapter.builder.opening import first_graph, has_non_ascii_text, make_largest


@pytest.mark.parametrize(
    ("name", "opened"),
    [
        ("programs/cnn_int8.pte", "forward delegate 0"),
        ("programs/float_island.pte", "forward delegate 0"),
        ("programs/conv_on_cpu.pte", "forward overview"),
        ("programs/cond.pte", "forward overview"),
        ("programs/xnn_vgf.pte", "forward overview"),
        ("programs/cpu_only.pte", "forward overview"),
        ("programs/kv_two_methods.pte", "decode overview"),
        ("tosa_while_loop_v0_11.tosa", "main"),
    ],
)
def test_the_graph_that_opens(name, opened):
    assert first_graph(facts_of(name)).id == opened


def test_a_method_with_an_error_opens_before_the_others():
    model = with_error("programs/kv_two_methods.pte", "prefill delegate 1")
    assert first_graph(facts_of(model)).id == "prefill overview"


@pytest.mark.parametrize(("other", "opened"), [("float_island", 0), ("xnn_vgf", 1)])
def test_of_two_methods_one_with_more_than_a_lone_delegate_opens_else_the_larger(other, opened):
    model, second = load("programs/cnn_int8.pte"), load(f"programs/{other}.pte")
    model = replace(model, entries=model.entries + second.entries)
    assert first_graph(facts_of(model)) is model.methods[opened].graph


@pytest.mark.parametrize("position", [0, 1])
def test_an_entry_point_with_an_error_opens_before_the_other(position):
    graph_id = facts_of("spv_two_graphs.spv").model.graphs[position].id
    assert first_graph(facts_of(with_error("spv_two_graphs.spv", graph_id))).id == graph_id


@pytest.mark.parametrize(("chosen", "sizes"), [("small", [4, 3, 1]), ("large", [1, 3, 1])])
def test_hidden_nodes_make_the_chosen_graph_the_largest(chosen, sizes):
    graphs = [{"id": "small", "nodes": [{}]}, {"id": "large", "nodes": [{}] * 3}, {"id": "other", "nodes": [{}]}]
    make_largest(graphs, chosen)
    assert [len(graph["nodes"]) for graph in graphs] == sizes
    assert all(node["label"] in graph["nodeLabelsToHide"] for graph in graphs for node in graph["nodes"] if node)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (vgf.vgf_file(), False),
        (vgf.vgf_file(names=("größe", "y")), True),
        (chain("ABS", "ABS", locations=["a/x", "größe/x"]), True),
    ],
    ids=["plain", "a node", "a layer"],
)
def test_names_that_need_svg_text(model, expected):
    assert has_non_ascii_text(draw_model(facts_of(model), ViewOptions("source"))) is expected
