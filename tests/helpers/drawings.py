"""Short ways to draw a model as a viewer gets it, and to spoil one."""

import json

from tests.helpers.graphs import load
from vgf_adapter.builder.drawing import ViewOptions
from vgf_adapter.builder.layout import draw_model
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.export.graph_json import graph_json
from vgf_adapter.ir import Model


def facts_of(source):
    return ModelFacts(source if isinstance(source, Model) else load(source))


def graphs_of(source, **options):
    """The graphs' JSON by id, each with its nodes by id and with its own `panel`."""
    drawing = draw_model(facts_of(source), ViewOptions(**options))
    graphs = json.loads(b"".join(graph_json(drawing)))["graphs"]
    for graph in graphs:
        graph["panel"] = graph["groupNodeAttributes"][""]
        graph["nodes"] = {node["id"]: node for node in graph["nodes"]}
    return {graph["id"]: graph for graph in graphs}


def with_error(name, graph_id):
    """The model, in which the first operator of one graph has become a MATMUL, and so has the wrong operands."""
    model = load(name)
    (graph,) = [graph for graph in model.graphs if graph.id == graph_id]
    graph.operators[0].name = "MATMUL"
    return model
