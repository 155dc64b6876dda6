"""What a model costs. `docs/cost.md` defines each figure. One that cannot be known is None."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from graphlib import TopologicalSorter
from itertools import accumulate
from typing import Any, NamedTuple

from vgf_adapter.ir import Graph, Model, Operator, Value

# For each: the tensor that has an element for every dot product or scatter, and the dimensions of
# the second input that are walked for each of those elements.
_MAC_LAYOUTS = {
    "CONV2D": ("output", slice(1, 4)),
    "CONV3D": ("output", slice(1, 5)),
    "DEPTHWISE_CONV2D": ("output", slice(0, 2)),
    "TRANSPOSE_CONV2D": ("input", slice(0, 3)),
    "MATMUL": ("output", slice(1, 2)),
}
_DRAFT_MAC_OPERATORS = ("MATMUL_T", "MATMUL_T_BLOCK_SCALED", "CONV2D_BLOCK_SCALED")


class Cost(NamedTuple):
    macs: int | None
    constant_bytes: int | None
    activation_bytes: int | None
    peak_activation_bytes: int | None


class ModelCost:
    def __init__(self, model: Model) -> None:
        self.operators: dict[Operator, Cost] = {}
        self.graphs: dict[Graph, Cost] = {}
        self._constants: dict[Operator, dict[str, int | None]] = {}
        callees = {g: [callee for op in g.operators for _, callee in op.subgraphs] for g in model.graphs}
        for graph in TopologicalSorter(callees).static_order():
            self._measure(graph)
        every, entries = self.graphs.values(), [self.graphs[graph] for graph in model.entry_graphs]
        self.total = Cost(
            _sum([cost.macs for cost in entries]),
            _sum([cost.constant_bytes for cost in every]),
            _sum([cost.activation_bytes for cost in every]),
            _max([cost.peak_activation_bytes for cost in entries]),
        )
        if model.has_unread_delegate:
            self.total = Cost(None, None, None, None)
        self.notes = self._notes(model)
        """Why a figure is unknown, or what it leaves out."""

    def of(self, operators: Sequence[Operator]) -> Cost:
        """Some operators of one graph. A constant that several share counts once."""
        constants: dict[str, int | None] = {}
        for operator in operators:
            constants |= self._constants[operator]
        costs = [self.operators[operator] for operator in operators]
        macs, _, activations, peaks = zip(*costs, strict=True) if costs else ((), (), (), ())
        return Cost(_sum(macs), _sum(constants.values()), _sum(activations), _max(peaks))

    def _measure(self, graph: Graph) -> None:
        operators = graph.operators
        live = _live_bytes(graph, operators)
        for operator, peak in zip(operators, live[1:-1], strict=True):
            constants = self._constants[operator] = {}
            for value in operator.inputs:
                if value.constant is not None and value.type.dtype != "shape":
                    constants[value.constant.id] = value.type.byte_size
            outputs = operator.outputs
            made = outputs[0].type.byte_size if len(outputs) == 1 else _sum([v.type.byte_size for v in outputs])
            cost = Cost(_macs(operator), _sum(constants.values()) if constants else 0, made, peak)
            if operator.subgraphs:
                cost = self._with_regions(operator, cost)
            elif operator.kind == "placeholder":
                constants[operator.id] = None
                cost = Cost(None, None, None, None)
            self.operators[operator] = cost
        total = self.of(operators)
        variables = [value for op in graph.declarations if op.name == "VARIABLE" for value in op.outputs]
        others = [resource.origin for resource in graph.resources] + variables
        stored = {value.constant.id: value.type.byte_size for value in others if value.constant}
        for operator in operators if stored else ():
            stored.update(self._constants[operator])
        self.graphs[graph] = total._replace(
            constant_bytes=_sum(stored.values()) if stored else total.constant_bytes,
            peak_activation_bytes=_max([total.peak_activation_bytes, live[0], live[-1]]),
        )

    def _with_regions(self, operator: Operator, cost: Cost) -> Cost:
        regions = [self.graphs[graph] for _, graph in operator.subgraphs]
        macs = _max([region.macs for region in regions])
        inside = _max([region.peak_activation_bytes for region in regions])
        return cost._replace(
            macs=None if operator.name == "WHILE_LOOP" and macs else macs,
            peak_activation_bytes=_sum([cost.peak_activation_bytes, inside]),
        )

    def _notes(self, model: Model) -> list[str]:
        notes: dict[str, None] = {}
        for operator, cost in self.operators.items():
            if operator.kind == "placeholder":
                notes["unknown: a segment's module cannot be read"] = None
            elif operator.kind in ("shader", "extended", "unknown") or operator.name == "CUSTOM":
                notes["MACs leave out shaders and custom operators"] = None
            elif operator.name == "COND_IF" and cost.macs:
                notes["a COND_IF counts as its costlier branch"] = None
            if None in cost and operator.kind != "placeholder" and (reason := _why_unknown(operator, cost)):
                notes[f"unknown: {reason}"] = None
        if model.has_unread_delegate:
            notes["unknown: a delegate cannot be read"] = None
        if None in self.total and not any(note.startswith("unknown") for note in notes):
            notes["unknown: an input or output has a dynamic shape or an unknown type"] = None
        if model.format == "pte":
            notes["only the VGF delegates are counted"] = None
        return list(notes)


def _why_unknown(operator: Operator, cost: Cost) -> str | None:
    types = [value.type for value in operator.inputs + operator.outputs]
    if any(t.dtype.startswith("unknown") for t in types):
        return "a tensor's type is unknown"
    if any(t.element_count is None for t in types):
        return "the model has dynamic shapes"
    if cost.macs is not None or operator.name == "COND_IF":
        return None
    if operator.name == "WHILE_LOOP":
        return "the number of a loop's iterations is not known"
    return f"the MACs of this {operator.name} cannot be counted"


def _macs(operator: Operator) -> int | None:
    if operator.name not in _MAC_LAYOUTS:
        return None if operator.name in _DRAFT_MAC_OPERATORS else 0
    if len(operator.inputs) < 2 or not operator.outputs:
        return None
    side, walked = _MAC_LAYOUTS[operator.name]
    count = (operator.outputs if side == "output" else operator.inputs)[0].type.element_count
    extents = [extent for extent in (operator.inputs[1].type.shape or ())[walked] if extent is not None]
    if count is None or len(extents) != walked.stop - walked.start:
        return None
    return count * math.prod(extents)


def _live_bytes(graph: Graph, operators: list[Operator]) -> list[int | None]:
    """The bytes of activations alive before the first operator, during each, and after the last."""
    end = len(operators) + 1
    first: dict[Value, int] = {port.resource.origin: 0 for port in graph.inputs}
    last = dict(first)
    for step, operator in enumerate(operators, 1):
        for value in operator.inputs:
            if value.constant is None:
                last[value.origin] = step
        for value in operator.outputs:
            first[value] = last[value] = step
    last.update({port.resource.origin: end for port in graph.outputs})

    changes, unknown = [0] * (end + 2), [0] * (end + 2)
    for value, stop in last.items():
        if value.constant is None:
            size = value.type.byte_size
            counter, amount = (unknown, 1) if size is None else (changes, size)
            counter[first.get(value, 0)] += amount
            counter[stop + 1] -= amount
    totals = zip(accumulate(changes[:-1]), accumulate(unknown[:-1]), strict=True)
    return [None if hidden else size for size, hidden in totals]


def _sum(figures: Collection[Any]) -> int | None:
    # Searching for None first would take longer than the sum.
    try:
        total: int = sum(figures)
    except TypeError:
        return None
    return total


def _max(figures: Collection[Any]) -> int | None:
    try:
        largest: int | None = max(figures, default=0)
    except TypeError:
        return None
    return largest
