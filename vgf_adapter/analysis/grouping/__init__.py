"""Nests operators into layers. A layer is a path of names, outermost first."""

from __future__ import annotations

from typing import Literal

from vgf_adapter.analysis.grouping.blocks import block_layers
from vgf_adapter.analysis.grouping.modules import has_source_layers, operator_modules, source_layers
from vgf_adapter.ir import Graph, Operator

Grouping = Literal["auto", "source", "blocks", "none"]
LayerPath = tuple[str, ...]

SMALL_GRAPH = 30
"""`auto` leaves up to this many operators flat: they fit on a screen."""


def group_operators(graph: Graph, grouping: Grouping) -> dict[Operator, LayerPath]:
    """Each operator's layer, in program order. With several segments, each is a layer, whatever the grouping."""
    chosen = [_choose(graph, segment.operators) if grouping == "auto" else grouping for segment in graph.segments]
    modules = operator_modules(graph) if "source" in chosen else {}
    leaving = {resource.source.producer for resource in graph.resources if resource.source}
    paths: dict[Operator, LayerPath] = {}
    for segment, choice in zip(graph.segments, chosen, strict=True):
        layers = {}
        if choice == "source":
            layers = source_layers(segment.operators, modules)
        elif choice == "blocks":
            layers = block_layers(segment.operators, leaving)
        is_boxed = len(graph.segments) > 1 and segment.kind == "graph"
        box = (f"segment {segment.index}: {segment.name}",) if is_boxed else ()
        for operator in segment.operators:
            paths[operator] = box + layers.get(operator, ())
    return paths


def _choose(graph: Graph, operators: list[Operator]) -> Grouping:
    if graph.encoding == "executorch":
        return "none"
    is_small = len(operators) <= SMALL_GRAPH
    # RESCALEs about double a quantised graph. Its float twin is nested too, so that the two look alike.
    if is_small and sum(operator.name != "RESCALE" for operator in operators) <= SMALL_GRAPH // 2:
        return "none"
    if has_source_layers(operators):
        return "source"
    return "none" if is_small else "blocks"
