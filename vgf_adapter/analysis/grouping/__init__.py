"""Nests operators into layers. A layer is a path of names, outermost first."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Literal

from vgf_adapter.analysis.grouping.blocks import block_layers
from vgf_adapter.ir import Graph, Operator
from vgf_adapter.ir.source_modules import ModuleStack, common_modules, operator_modules, stated_modules

Grouping = Literal["auto", "source", "blocks", "none"]
LayerPath = tuple[str, ...]

SMALL_GRAPH = 30
"""`auto` leaves up to this many operators flat: they fit on a screen."""
_MAX_DEPTH = 12


def group_operators(graph: Graph, grouping: Grouping) -> dict[Operator, LayerPath]:
    """Each operator's layer, in program order. With several segments, each is a layer, whatever the grouping."""
    chosen = [_choose(graph, segment.operators) if grouping == "auto" else grouping for segment in graph.segments]
    modules = operator_modules(graph) if "source" in chosen else {}
    leaving = {resource.source.producer for resource in graph.resources if resource.source}
    paths: dict[Operator, LayerPath] = {}
    for segment, choice in zip(graph.segments, chosen, strict=True):
        layers = {}
        if choice == "source":
            layers = _source_layers(segment.operators, modules)
        elif choice == "blocks":
            layers = block_layers(segment.operators, leaving)
        is_boxed = len(graph.segments) > 1 and segment.kind == "graph"
        box = (f"segment {segment.index}: {segment.name}",) if is_boxed else ()
        for operator in segment.operators:
            paths[operator] = box + layers.get(operator, ())
    return paths


def _choose(graph: Graph, operators: list[Operator]) -> Grouping:
    if graph.is_method:
        return "none"
    is_small = len(operators) <= SMALL_GRAPH
    # RESCALEs about double a quantised graph. Its float twin is nested too, so that the two look alike.
    if is_small and sum(operator.name != "RESCALE" for operator in operators) <= SMALL_GRAPH // 2:
        return "none"
    if _has_source_layers(operators):
        return "source"
    return "none" if is_small else "blocks"


def _has_source_layers(operators: list[Operator]) -> bool:
    """Whether the debug info would nest a quarter of the operators, not counting those that quantisation adds."""
    counted = [operator for operator in operators if operator.name != "RESCALE"] or operators
    stated = stated_modules(operators)
    if not stated:
        return False
    shared = len(common_modules(stated.values()))
    return 4 * sum(len(stated.get(operator, ())) > shared for operator in counted) >= len(counted)


def _source_layers(
    operators: list[Operator], modules: Mapping[Operator, ModuleStack]
) -> dict[Operator, tuple[str, ...]]:
    """A module around everything is left out, as it would be one closed box."""
    if not operators:
        return {}
    shared = len(common_modules(modules[operator] for operator in operators))
    names = cache(_layer_names)
    return {operator: names(modules[operator])[shared : shared + _MAX_DEPTH] for operator in operators}


def _layer_names(stack: ModuleStack) -> tuple[str, ...]:
    """Each module by its name in its parent. One that has only a number gets its class too."""
    names, parent = [], ""
    for path, class_name in stack:
        name = path.removeprefix(f"{parent}.") if class_name else path.rpartition("/")[2]
        names.append(f"{name} ({class_name.rpartition('.')[2]})" if class_name and name.isdigit() else name)
        parent = path
    return tuple(names)
