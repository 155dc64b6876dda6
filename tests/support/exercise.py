"""Puts any bytes through everything that convert, check, inspect and diff do, and checks the invariants."""

import graphlib
import json
from xml.etree import ElementTree

from vgf_adapter.analysis.diff.changes import Comparison
from vgf_adapter.api.comparing import summarise
from vgf_adapter.builder.diff_panes import build_panes
from vgf_adapter.builder.facts import ModelFacts
from vgf_adapter.builder.graphs import build_collection
from vgf_adapter.builder.heat_maps import preloaded_heat_maps
from vgf_adapter.builder.options import ViewOptions
from vgf_adapter.errors import VgfAdapterError
from vgf_adapter.export.dot import dot_text
from vgf_adapter.export.graph_json import graph_json
from vgf_adapter.export.reports.check import Checked, check_document, check_json
from vgf_adapter.export.reports.diff import diff_document, diff_json
from vgf_adapter.export.reports.document import as_markdown, as_text, json_report
from vgf_adapter.export.reports.inspection import Inspection
from vgf_adapter.export.reports.junit import check_junit
from vgf_adapter.export.reports.sarif import check_sarif
from vgf_adapter.parser.loading import read_model
from vgf_adapter.parser.source import unpacked

VIEWS = (ViewOptions("blocks", "inline"), ViewOptions("source", "nodes", statistics="all"))


def read(data):
    return read_model("model", unpacked(memoryview(data)))


def exercise(data, reference):
    """Returns the model, or None if the bytes were refused with one clean line."""
    try:
        model = read(data)
    except VgfAdapterError as error:
        assert str(error).isprintable()
        return None
    facts = ModelFacts(model)
    for options in VIEWS:
        collection = build_collection(facts, options)
        assert_drawable(json.loads(b"".join(graph_json(collection))))
    assert_clean(dot_text(collection).decode())
    json.dumps(preloaded_heat_maps(facts), allow_nan=False)

    checked = [Checked("model", facts.check)]
    json.loads(check_json(checked))
    json.loads(check_sarif(checked, "0"))
    ElementTree.fromstring(check_junit(checked))
    inspection = Inspection("model", model, top=3, weights=True)
    json.loads(json_report(inspection.data), parse_constant=_refuse)

    comparison = Comparison(reference, model)
    result = summarise(comparison)
    json.loads(diff_json("old", "new", result))
    for pane in build_panes(comparison, result):
        assert_drawable(pane)
    itself = summarise(Comparison(model, model))
    assert itself.identical == itself.complete

    blocks = [*check_document(checked, True), *inspection.document(), *diff_document("a", "b", result, True)]
    assert_clean(as_text(blocks, colour=False))
    assert_clean(as_markdown(blocks))
    return model


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def assert_clean(text):
    assert text.replace("\n", "").isprintable()


def assert_drawable(collection):
    """What Model Explorer needs, or it hangs or drops things without a word."""
    graph_ids = [graph["id"] for graph in collection["graphs"]]
    assert len(set(graph_ids)) == len(graph_ids)
    calls = {}
    for graph in collection["graphs"]:
        nodes = {node["id"]: node for node in graph["nodes"]}
        assert len(nodes) == len(graph["nodes"])
        for node in nodes.values():
            assert node["id"] and isinstance(node["namespace"], str)
            assert all(isinstance(item["value"], str) for item in node["attrs"])
            for edge in node["incomingEdges"]:
                assert int(edge["sourceNodeOutputId"]) < len(nodes[edge["sourceNodeId"]]["outputsMetadata"])
        sources = {key: [edge["sourceNodeId"] for edge in node["incomingEdges"]] for key, node in nodes.items()}
        graphlib.TopologicalSorter(sources).prepare()
        calls[graph["id"]] = [callee for node in nodes.values() for callee in node.get("subgraphIds", ())]
        assert set(calls[graph["id"]]) <= set(graph_ids)
    graphlib.TopologicalSorter(calls).prepare()
