"""Nests operators into layers. A layer is a path of names, outermost first."""

from __future__ import annotations

from typing import Literal

from vgf_adapter.analysis.grouping.blocks import block_layers
from vgf_adapter.analysis.grouping.source import has_source_layers, source_layers
from vgf_adapter.ir import Graph, Operator

Grouping = Literal["auto", "source", "blocks", "none"]
LayerPath = tuple[str, ...]

SMALL_GRAPH = 30
"""`auto` leaves up to this many operators flat: they fit on a screen."""


def group_operators(graph: Graph, grouping: Grouping) -> dict[Operator, LayerPath]:
    """With several segments, each is a layer, whatever the grouping."""
    paths: dict[Operator, LayerPath] = {}
    leaving = {resource.source.producer for resource in graph.resources if resource.source}
    for segment in graph.segments:
        operators, chosen = segment.operators, grouping
        if grouping == "auto":
            small = len(operators) <= SMALL_GRAPH or graph.encoding == "executorch"
            chosen = "none" if small else "source" if has_source_layers(operators) else "blocks"
        layers = {}
        if chosen != "none":
            layers = source_layers(operators) if chosen == "source" else block_layers(operators, leaving)
        boxed = len(graph.segments) > 1 and segment.kind == "graph"
        box = (f"segment {segment.index}: {segment.name}",) if boxed else ()
        paths.update({operator: box + layers.get(operator, ()) for operator in operators})
    return paths
