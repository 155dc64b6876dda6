"""Lists a model's constants with their statistics, the real weights first. Importing this imports numpy."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from vgf_adapter.analysis.summary.by_module import Modules
from vgf_adapter.analysis.summary.fields import WeightRole, WeightSummary
from vgf_adapter.analysis.weights import statistics
from vgf_adapter.ir import Constant, Graph, Model
from vgf_adapter.ir.graph import Use

_ROLES: tuple[WeightRole, ...] = get_args(WeightRole)
# TOSA's names for these operands, and those of ExecuTorch's kernels.
_QUANTISATION_OPERANDS = ("_zp", "multiplier", "multipliers", "shift", "shifts", "scale", "scales", "zero_points")


def weight_summaries(model: Model, modules: Modules) -> tuple[WeightSummary, ...]:
    """By role, and then largest first. Data that delegates or methods share is listed once."""
    entries = [*_in_graphs(model, modules), *_outside_delegates(model, modules)]
    return tuple(sorted(entries, key=_order))


def _order(entry: WeightSummary) -> tuple[int, int]:
    # What no operator reads keeps the file's order, which is all that tells it apart.
    size = 0 if entry.role == "other" else entry.bytes
    return _ROLES.index(entry.role), -(size or 0)


def _in_graphs(model: Model, modules: Modules) -> Iterator[WeightSummary]:
    """The stored constants, and those inside a SPIR-V module that are more than a scalar or a shape."""
    listed: set[Constant] = set()
    for graph in model.graphs:
        constants = {constant.id: constant for constant in graph.constants}
        for operator in graph.operators:
            for value in operator.inputs:
                if value.constant and value.type.dtype != "shape" and value.type.element_count != 1:
                    constants.setdefault(value.constant.id, value.constant)
        for constant in constants.values():
            if constant not in listed:
                listed.add(constant)
                yield _entry(graph, constant, modules)


def _outside_delegates(model: Model, modules: Modules) -> Iterator[WeightSummary]:
    listed: set[object] = set()
    for method in model.methods:
        for constant in method.graph.constants:
            details = method.graph.tensors[constant.id]
            if (details.storage, constant.type) not in listed:
                listed.add((details.storage, constant.type))
                yield replace(_entry(method.graph, constant, modules), module=details.name, bytes=details.max_bytes)


def _entry(graph: Graph, constant: Constant, modules: Modules) -> WeightSummary:
    # Converters merge equal constants, so one can be both a weight and a zero point.
    use = min(graph.users(constant), key=lambda each: _ROLES.index(_role(each)), default=None)
    figures = statistics(constant)
    return WeightSummary(
        dtype=constant.type.dtype,
        shape=constant.type.shape,
        id=constant.id,
        graph=graph.id,
        role=_role(use) if use else "other",
        op=use.operator.name if use else None,
        node_id=use.operator.id if use else None,
        operand=_operand(use) if use else None,
        module=modules.path(use.operator) if use else None,
        bytes=constant.type.byte_size,
        **(figures._asdict() if figures else {}),
    )


def _operand(use: Use) -> str:
    return use.operator.input_names[use.position]


def _role(use: Use) -> WeightRole:
    operand = _operand(use)
    if operand == "bias":
        return "bias"
    if operand == "table":
        return "table"
    return "quantisation" if operand.endswith(_QUANTISATION_OPERANDS) else "weight"
