"""What a viewer has to know before it opens a drawing."""

from __future__ import annotations

from vgf_adapter.builder.drawing import Drawing
from vgf_adapter.builder.host_text import Json
from vgf_adapter.builder.node_findings import node_findings
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.ir import Entry, Graph

_FILLER = "hidden filler"
_MAX_FILLERS = 20_000


def first_graph(facts: ModelFacts) -> Graph:
    """The graph to open on. Of the entries: one that holds an error, else one with work on the CPU, else the largest.

    If all that a program does is to call one delegate between quantise calls, it opens on that delegate.
    """
    has_errors = not facts.check.passed

    def rank(entry: Entry) -> tuple[bool, bool, int]:
        by_node = node_findings(entry.graph, facts) if has_errors else {}
        holds_error = any(findings[0].severity == "error" for findings in by_node.values())
        return holds_error, entry.does_work and _lone_delegate(entry.graph) is None, len(entry.graph.operators)

    chosen = max(facts.model.entries, key=rank)
    is_only_work = not any(other.does_work for other in facts.model.entries if other is not chosen)
    return (_lone_delegate(chosen.graph) if is_only_work else None) or chosen.graph


def _lone_delegate(graph: Graph) -> Graph | None:
    """The graph of the delegate that does all of a method's work, if one does."""
    work = [call for call in graph.operators if not (call.converts_interface or call.is_view)]
    return work[0].delegate.graph if len(work) == 1 and work[0].delegate else None


def make_largest(graphs: list[Json], graph_id: str) -> None:
    """Left to itself, the host opens the graph with the most nodes, hidden ones included. This adds hidden ones."""
    chosen = next(graph for graph in graphs if graph["id"] == graph_id)
    needed = max((len(graph["nodes"]) + 1 for graph in graphs if graph is not chosen), default=0)
    missing = needed - len(chosen["nodes"])
    if 0 < missing <= _MAX_FILLERS:
        chosen["nodeLabelsToHide"] = [_FILLER]
        chosen["nodes"] += [{"id": f"filler_{number}", "label": _FILLER, "namespace": ""} for number in range(missing)]


def has_non_ascii_text(drawing: Drawing) -> bool:
    """Whether a label has characters that the host draws as `?` unless its SVG text is turned on."""
    for graph in drawing.graphs:
        if not all(node.label.isascii() for node in graph.nodes.values()):
            return True
        if not all(path[-1].isascii() for path in graph.layers):
            return True
    return False
