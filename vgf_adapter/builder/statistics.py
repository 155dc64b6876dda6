"""Chooses the constants whose statistics the side panel shows."""

from __future__ import annotations

from collections.abc import Iterator

from vgf_adapter.builder.options import ViewOptions
from vgf_adapter.ir import Constant, Graph, Model

# Within this budget the viewer still opens at once.
_BUDGET_BYTES, _BUDGET_CONSTANTS = 64 << 20, 2000


def choose_constants(model: Model, options: ViewOptions) -> tuple[set[Constant], bool]:
    """The constants that get statistics, and whether the budget left any out."""
    if options.statistics == "none":
        return set(), False
    if options.statistics == "all":
        return set(_summarisable(model)), False
    if sum(len(graph.constants) for graph in model.graphs) > _BUDGET_CONSTANTS:
        return set(), True
    sizes = _summarisable(model)
    chosen, bytes_left = set(), _BUDGET_BYTES
    for constant, size in sizes.items():
        if size <= bytes_left:
            chosen.add(constant)
            bytes_left -= size
    return chosen, len(chosen) < len(sizes)


def _summarisable(model: Model) -> dict[Constant, int]:
    """The stored bytes of each constant that has several known values, in the order of their first use."""
    sizes = {}
    for graph in model.all_graphs:
        for constant in _constants(graph):
            has_several = (constant.type.element_count or 0) > 1
            if constant.stored is not None and has_several and constant.type.dtype != "shape":
                sizes[constant] = len(constant.stored)
    return sizes


def _constants(graph: Graph) -> Iterator[Constant]:
    values = [value for operator in graph.operators for value in operator.inputs]
    values += [value for declaration in graph.declarations for value in declaration.outputs]
    values += [resource.origin for resource in graph.resources]
    yield from (value.constant for value in values if value.constant is not None)
    yield from graph.constants


def statistics_text(constant: Constant) -> str:
    """Only this needs NumPy, which is slow to import."""
    from vgf_adapter.analysis.weights import statistics

    return str(statistics(constant))
