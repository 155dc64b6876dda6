"""Chooses the operators of a slice."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from vgf_adapter.ir import Graph, Operator
from vgf_adapter.transforms.variables import feeding_writers


class Selection(NamedTuple):
    """The operators to cut out of one graph."""

    graph: Graph
    operators: Collection[Operator]
    shown: Collection[Operator] = ()
    """Those whose results are outputs of the slice even if only its own operators read them."""


def operators_between(
    graph: Graph, starts: Collection[Operator] | None, ends: Collection[Operator] | None
) -> set[Operator]:
    """The operators on a path from a start to an end, with both. None stands for anywhere.

    A path may lead through a variable.
    """
    operators, writers = graph.operators, feeding_writers(graph)
    after = set(operators if starts is None else starts)
    for operator in operators:
        if not after.isdisjoint(_producers(operator) + writers.get(operator, [])):
            after.add(operator)
    before = set(operators if ends is None else ends)
    for operator in reversed(operators):
        if operator in before:
            before.update(_producers(operator), writers.get(operator, ()))
    return after & before


def with_helpers(graph: Graph, chosen: Collection[Operator]) -> set[Operator]:
    """Adds the operators that prepare constants, compute shapes or write variables for the chosen ones.

    Weights must not become inputs, and TOSA lets no shape be one.
    """
    helpers: set[Operator] = set()
    for operator in graph.operators:
        origins = [value.origin for value in operator.inputs]
        reads_only_constants = all(value.constant is not None or value.producer in helpers for value in origins)
        gives_shape = any(result.type.dtype == "shape" for result in operator.outputs)
        if gives_shape or (origins and reads_only_constants and _is_plain_tosa(operator)):
            helpers.add(operator)
    kept, writers = set(chosen), feeding_writers(graph)
    for operator in reversed(graph.operators):
        if operator in kept:
            kept.update(helpers.intersection(_producers(operator)), writers.get(operator, ()))
    return kept


def _producers(operator: Operator) -> list[Operator]:
    return [producer for value in operator.inputs if (producer := value.origin.producer)]


def _is_plain_tosa(operator: Operator) -> bool:
    return operator.kind in ("tosa", "tosa-draft") and operator.name != "CUSTOM" and not operator.subgraphs
