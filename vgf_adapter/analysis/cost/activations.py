"""Which activations are alive as a graph's operators run one at a time.

Step 0 is before the first operator, step n is during the nth, and one more step follows the last.
"""

from __future__ import annotations

from itertools import accumulate

from vgf_adapter.ir import Graph, Value


def live_bytes(graph: Graph) -> list[int | None]:
    """The bytes alive at each step. None while a tensor of unknown size is."""
    steps = len(graph.operators) + 2
    byte_changes, unknown_changes = [0] * (steps + 1), [0] * (steps + 1)
    first, last = _lifetimes(graph)
    for value, stop in last.items():
        size = value.type.byte_size
        changes, amount = (unknown_changes, 1) if size is None else (byte_changes, size)
        changes[first.get(value, 0)] += amount
        changes[stop + 1] -= amount
    totals = zip(accumulate(byte_changes[:steps]), accumulate(unknown_changes[:steps]), strict=True)
    return [None if unknown_count else size for size, unknown_count in totals]


def alive_at(graph: Graph, step: int) -> list[Value]:
    """The tensors that make up one step's figure in `live_bytes`."""
    first, last = _lifetimes(graph)
    return [value for value, stop in last.items() if first.get(value, 0) <= step <= stop]


def _lifetimes(graph: Graph) -> tuple[dict[Value, int], dict[Value, int]]:
    """The step that makes each result, and the last step that needs each tensor. What nothing makes is there from 0."""
    operators = graph.operators
    first: dict[Value, int] = {}
    last = {port.resource.origin: 0 for port in graph.inputs}
    for step, operator in enumerate(operators, 1):
        for value in operator.inputs:
            if value.constant is None:
                last[value.origin] = step
        for value in operator.outputs:
            first[value] = last[value] = step
    for port in graph.outputs:
        last[port.resource.origin] = len(operators) + 1
    return first, {value: step for value, step in last.items() if value.constant is None}
