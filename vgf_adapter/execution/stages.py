"""Cuts a graph into stages, each of which is one call of the reference model.

That program holds every result in memory until it ends, and names no operator when it fails. Short stages bound its
memory, show progress, and can be halved until the operator at fault is alone.
"""

from __future__ import annotations

from vgf_adapter.execution.accumulators import can_overflow
from vgf_adapter.execution.regions import operators_within
from vgf_adapter.execution.variables import VARIABLE_ACCESSES
from vgf_adapter.ir import Graph, Operator, Port, Resource, Segment, Value

_STAGE_BYTES = 12 << 20
"""Each call has a cost of its own, but the last stage's tensors are measured only after it has ended."""
_STAGE_OPERATORS = 400


def stage_ranges(graph: Graph) -> list[range]:
    """The places, in program order, of each stage's operators. One that we may have to act on is a stage by itself."""
    operators = graph.operators
    if not operators:
        return []
    alone = {place for place, operator in enumerate(operators) if needs_attention(operator) or can_overflow(operator)}
    ranges, start, size = [], 0, 0
    for place, operator in enumerate(operators):
        weights = [value for value in operator.inputs if value.constant]
        added = sum(value.type.byte_size or 0 for value in operator.outputs + weights)
        is_full = size + added > _STAGE_BYTES or place - start == _STAGE_OPERATORS
        if place > start and (is_full or place in alone or start in alone):
            ranges.append(range(start, place))
            start, size = place, 0
        size += added
    return [*ranges, range(start, len(operators))]


def needs_attention(operator: Operator) -> bool:
    """Whether it uses a variable, or its regions use one or have a sum that can overflow."""
    within = operators_within(operator)
    return any(each.name in VARIABLE_ACCESSES for each in [operator, *within]) or any(map(can_overflow, within))


def computes_shape(operator: Operator) -> bool:
    """A shape cannot pass from one call to the next, so each stage that needs it computes it again."""
    return any(value.type.dtype == "shape" for value in operator.outputs)


def stage_graph(graph: Graph, operators: list[Operator], results: list[Value]) -> Graph:
    """Some operators of a graph in TOSA's terms. Each tensor that enters or is wanted is a port, named by its id."""
    operators = _with_shape_operators(graph, operators)
    inside = set(operators)
    entering = {
        value.id: value
        for operator in operators
        for value in operator.inputs
        if value.constant is None and value.producer not in inside
    }
    return Graph(
        graph.id,
        "tosa",
        inputs=[Port(name, Resource(name, "input", value.type)) for name, value in entering.items()],
        outputs=[Port(value.id, Resource(value.id, "output", value.type, value)) for value in results],
        segments=[Segment(0, graph.id, "graph", operators)],
    )


def _with_shape_operators(graph: Graph, operators: list[Operator]) -> list[Operator]:
    needed, waiting = set(operators), list(operators)
    while waiting:
        for value in waiting.pop().inputs:
            if value.type.dtype == "shape" and value.producer and value.producer not in needed:
                needed.add(value.producer)
                waiting.append(value.producer)
    return operators if len(needed) == len(operators) else [each for each in graph.operators if each in needed]
