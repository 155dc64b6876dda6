"""Draws a model: lists the nodes of each graph, and nests them into layers."""

from __future__ import annotations

from vgf_adapter.builder import palette
from vgf_adapter.builder.calls import describe_calls
from vgf_adapter.builder.drawing import Drawing, DrawnGraph, Node
from vgf_adapter.builder.findings import node_findings
from vgf_adapter.builder.layers import nest_in_layers
from vgf_adapter.builder.nodes import list_nodes
from vgf_adapter.builder.options import ViewOptions
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.findings import Finding
from vgf_adapter.ir import Graph


def draw_model(facts: ModelFacts, options: ViewOptions) -> Drawing:
    """A new drawing, which the caller may recolour, rename and add remarks to before it is written."""
    graphs = [_draw_graph(graph, facts, options) for graph in facts.model.all_graphs]
    return Drawing(facts.model.name, graphs, facts, options)


def _draw_graph(graph: Graph, facts: ModelFacts, options: ViewOptions) -> DrawnGraph:
    findings = node_findings(graph, facts)
    nodes = list_nodes(graph, findings.keys(), options)
    if graph.is_method:
        describe_calls(next(entry for entry in facts.model.entries if entry.graph is graph), nodes, facts.cost)
    for node_id, found in findings.items():
        if node_id in nodes:
            _mark(nodes[node_id], found)
    layers = nest_in_layers(list(nodes.values()), facts.cost, split=options.group != "none")
    return DrawnGraph(graph.id, graph, nodes, layers, options.constants == "nodes")


def _mark(node: Node, findings: list[Finding]) -> None:
    node.findings = findings
    worst, operator = findings[0], node.operator
    if worst.severity == "error":
        node.style = palette.ERROR
    elif worst.severity == "warning" or (operator is not None and operator.kind == "placeholder"):
        node.style = palette.WARNING
    # A call hides a whole graph, so it says what is wrong in there.
    if operator is not None and (operator.subgraphs or (operator.kind == "executorch" and worst.severity != "note")):
        more = f", and {len(findings) - 1:,} more" if len(findings) > 1 else ""
        node.details = [*node.details, f"{worst.severity}: {worst.rule}{more}"]
