"""What a viewer has to know before it opens a drawing."""

from __future__ import annotations

from vgf_adapter.builder.drawing import Drawing
from vgf_adapter.builder.findings import node_findings
from vgf_adapter.builder.host_text import Json
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.ir import Graph
from vgf_adapter.ir.program import Method

_FILLER = "hidden filler"
_MAX_FILLERS = 20_000


def first_graph(facts: ModelFacts) -> Graph:
    """The graph to open on. Of those that nothing calls: one that holds an error, else the largest.

    A program opens on a method, unless all that the program does is to call one delegate between quantise calls.
    """
    model = facts.model
    has_errors = not facts.check.passed

    def rank(graph: Graph, method: Method | None = None) -> tuple[bool, bool, int]:
        by_node = node_findings(graph, method, facts) if has_errors else {}
        holds_error = any(findings[0].severity == "error" for findings in by_node.values())
        falls_back = method is not None and bool(method.calls) and _lone_delegate(method) is None
        return holds_error, falls_back, len(graph.operators)

    if not model.methods:
        return max(model.entry_graphs, key=rank)
    method = max(model.methods, key=lambda method: rank(method.graph, method))
    is_only_work = not any(other.calls for other in model.methods if other is not method)
    delegate_graph = _lone_delegate(method)
    return delegate_graph if delegate_graph and is_only_work else method.graph


def _lone_delegate(method: Method) -> Graph | None:
    """The graph of the delegate that does all of a method's work, if one does."""
    work = [call for call in method.graph.operators if not (method.converts_interface(call) or method.is_view(call))]
    delegate = method.delegate(work[0]) if len(work) == 1 else None
    return delegate.graph if delegate else None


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
