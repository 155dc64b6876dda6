"""Lets a WHILE_LOOP run to its end. The reference model leaves one after 10,000 turns, and says nothing.

`while c: b` computes the same as `while c: (while c: b)`, in which the outer loop takes up what the inner one left.
"""

from __future__ import annotations

from vgf_adapter.ir import Graph, Operator, Port, Resource, Segment, Value
from vgf_adapter.ir.walk import walk
from vgf_adapter.transforms.tosa_terms import in_tosa_terms

_ADDED_LOOPS = 2
"""They allow 10,000 ** 3 turns, which no machine makes within the longest time limit."""


def with_whole_loops(graph: Graph) -> Graph:
    """A graph that computes the same, provided that no loop's condition writes a variable."""
    if not any(operator.subgraphs for operator in graph.operators):
        return graph
    copy = in_tosa_terms(graph)
    loops = [
        operator for each in reversed(walk([copy])) for operator in each.operators if operator.name == "WHILE_LOOP"
    ]
    for number, loop in enumerate(loops * _ADDED_LOOPS):
        condition = dict(loop.subgraphs)["cond_graph"]
        loop.subgraphs = (("cond_graph", condition), ("body_graph", _as_region(loop, f"__turns_{number}")))
    return copy


def _as_region(loop: Operator, name: str) -> Graph:
    """A region that holds only a copy of the loop."""
    inputs = [Resource(f"{name}__input_{place}", "input", value.type) for place, value in enumerate(loop.inputs)]
    operands = [resource.origin for resource in inputs]
    inner = Operator(name, loop.name, loop.kind, operands, loop.input_names, loop.attributes, subgraphs=loop.subgraphs)
    inner.outputs = [Value(value.name, value.type, inner, value.index) for value in loop.outputs]
    return Graph(
        name,
        "tosa",
        inputs=[Port(resource.id, resource) for resource in inputs],
        outputs=[Port(value.id, Resource(value.id, "output", value.type, value)) for value in inner.outputs],
        segments=[Segment(0, name, "graph", [inner])],
    )
