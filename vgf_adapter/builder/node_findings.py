"""Which findings each node answers for, how the side panel lists them, and the box that links to them.

The host has links to nodes only in a node's panel, and not in the graph's.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, partial

from vgf_adapter.builder import palette
from vgf_adapter.builder.drawing import DrawnGraph
from vgf_adapter.builder.host_text import Json, attribute, panel_text, style_json
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.conformance.rules import SEVERITIES
from vgf_adapter.ir import Graph
from vgf_adapter.ir.walk import walk
from vgf_adapter.support.units import plural

_MAX_LISTED = 20


def node_findings(graph: Graph, facts: ModelFacts) -> dict[str, list[Finding]]:
    """By node id, worst first. A node that calls other graphs has their findings too."""
    by_node = {node_id: found for node_id, found in facts.findings[graph.id].items() if node_id is not None}
    within = cache(partial(_findings_within, facts))
    for operator in graph.operators:
        inside = []
        if operator.subgraphs:
            inside = within(*[callee for _, callee in operator.subgraphs])
        elif operator.call and operator.delegate and operator.delegate.is_unread:
            inside = [finding("container.module", "the delegate's data cannot be read", graph, operator)]
        if inside:
            own = by_node.get(operator.id)
            by_node[operator.id] = worst_first(own + inside) if own else inside
    return by_node


def _findings_within(facts: ModelFacts, *graphs: Graph) -> list[Finding]:
    """The findings of some graphs, and of every graph that they call."""
    return worst_first(each for graph in walk(graphs) for found in facts.findings[graph.id].values() for each in found)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Errors, then warnings, then notes, each in the order given."""
    return sorted(findings, key=lambda each: SEVERITIES.index(each.severity))


def counts_text(findings: Iterable[Finding]) -> str:
    """Such as `2 errors, 1 note`, or `none`."""
    counts = Counter(each.severity for each in findings)
    return ", ".join(plural(counts[severity], severity) for severity in SEVERITIES if counts[severity]) or "none"


def _finding_text(found: Finding, graph_id: str, node_id: str | None = None) -> str:
    """A finding in the panel of a graph or a node. It starts with its place, unless that is the panel's own."""
    place = []
    if found.graph not in (None, graph_id):
        place.append(str(found.graph))
    if found.node_id is not None and (found.graph, found.node_id) != (graph_id, node_id):
        place.append(f"{found.op} {found.node_id}" if found.op else found.node_id)
    text = f"{found.message} ({found.rule})"
    return f"{', '.join(place)}: {text}" if place else text


def finding_texts(findings: Sequence[Finding], graph_id: str, node_id: str | None = None) -> dict[str, str]:
    """Plain text by heading. The host keeps only the last of a repeated heading, so each severity has one."""
    lines: dict[str, list[str]] = {}
    for found in findings[:_MAX_LISTED]:
        lines.setdefault(found.severity, []).append(_finding_text(found, graph_id, node_id))
    texts = {severity: "\n".join(listed) for severity, listed in lines.items()}
    if len(findings) > _MAX_LISTED:
        texts["more findings"] = f"{len(findings) - _MAX_LISTED}; run `vgf-adapter check`"
    return texts


NODE_ID = "findings"
_MAX_LINKS = 100


def links_node(graph: DrawnGraph) -> Json | None:
    """In the host's schema. None if no node has an error or a warning."""
    places: dict[Finding, str] = {}
    for subject_id, node in graph.nodes.items():
        for found in node.findings:
            if found.severity != "note":
                places.setdefault(found, subject_id)
    if not places:
        return None
    findings = worst_first(places)
    attributes: list[Json] = []
    for number, found in enumerate(findings[:_MAX_LINKS], 1):
        node = graph.nodes[places[found]]
        text = _finding_text(found, graph.graph.id, places[found])
        attributes.append({"key": f"{number}. {node.label}", "value": {"type": "node_ids", "nodeIds": [node.id]}})
        attributes.append(attribute(f"{found.severity} {number}", panel_text(text)))
    if len(findings) > _MAX_LINKS:
        attributes.append(attribute("more findings", f"{len(findings) - _MAX_LINKS}; run `vgf-adapter check`"))
    return {
        "id": NODE_ID,
        "label": f"{counts_text(findings)}\nselect this for links",
        "namespace": "",
        "attrs": attributes,
        "incomingEdges": [],
        "outputsMetadata": [],
        "style": style_json(palette.ERROR if findings[0].severity == "error" else palette.WARNING),
    }
