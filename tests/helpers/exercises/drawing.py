"""Draws a model in every way."""

import json

from tests.helpers.exercises.invariants import assert_clean, assert_drawable
from vgf_adapter.builder.drawing import ViewOptions
from vgf_adapter.builder.heat_maps import preloaded_heat_maps
from vgf_adapter.builder.layout import draw_model
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.export.graph_json import graph_json
from vgf_adapter.export.pictures import dot_text, outline, picture_text

VIEWS = (ViewOptions("blocks", "inline"), ViewOptions("source", "nodes", statistics="all", interactive=True))


def exercise_drawing(model):
    facts = ModelFacts(model)
    for options in VIEWS:
        drawing = draw_model(facts, options)
        assert_drawable(_with_links_checked(json.loads(b"".join(graph_json(drawing)))))
    assert_clean(dot_text(drawing).decode())
    assert_clean(picture_text(drawing, [outline(graph, 1, 30) for graph in drawing.graphs]).decode())
    json.dumps(preloaded_heat_maps(facts), allow_nan=False)


def _with_links_checked(collection):
    """Takes out the attributes that are links, after checking that each leads to a node."""
    for graph in collection["graphs"]:
        node_ids = {node["id"] for node in graph["nodes"]}
        for node in graph["nodes"]:
            links = [item for item in node["attrs"] if isinstance(item["value"], dict)]
            assert all(set(link["value"]["nodeIds"]) <= node_ids for link in links)
            node["attrs"] = [item for item in node["attrs"] if item not in links]
    return collection
