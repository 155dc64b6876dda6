"""Runs every rule over a model, and ranks what they find."""

from __future__ import annotations

from vgf_adapter.analysis.advice.converter import not_in_vgf
from vgf_adapter.analysis.advice.cpu_fallback import cpu_fallbacks
from vgf_adapter.analysis.advice.dataflow import Dataflow
from vgf_adapter.analysis.advice.duplicates import duplicate_constants
from vgf_adapter.analysis.advice.float_regions import float_regions, quantised_graphs
from vgf_adapter.analysis.advice.needless_work import (
    constant_expressions,
    no_ops,
    rescale_chains,
    unused_inputs,
    unused_results,
)
from vgf_adapter.analysis.advice.overflow import overflows
from vgf_adapter.analysis.advice.piece import Advice
from vgf_adapter.analysis.advice.transposes import needless_transposes
from vgf_adapter.analysis.cost import ModelCost
from vgf_adapter.ir import Graph, Model

_RULES_FOR_EVERY_GRAPH = (needless_transposes, rescale_chains, constant_expressions, no_ops, unused_results, overflows)
_KINDS_THAT_BREAK_A_MODEL = ("not-in-vgf", "overflow")


def advise(model: Model, cost: ModelCost) -> list[Advice]:
    """All advice on a model: first what breaks it, then the rest by bytes, and then by operators."""
    flows = [Dataflow(graph) for graph in _distinct_graphs(model)]
    outermost, quantised = set(model.outermost_graphs), quantised_graphs(model, flows)
    found = list(duplicate_constants([flow.graph for flow in flows], model.methods))
    for flow in flows:
        for rule in _RULES_FOR_EVERY_GRAPH:
            found += rule(flow)
        if flow.graph in quantised:
            found += float_regions(flow)
        # A region must take whatever its caller passes, and the converter stops at that caller.
        if flow.graph in outermost:
            found += unused_inputs(flow)
            if model.format in ("tosa", "mlir"):
                found += not_in_vgf(flow)
    for method in model.methods:
        flow = Dataflow(method.graph)
        found += cpu_fallbacks(flow, cost.entries[method], cost.operators)
        if not method.graph.warnings:
            found += unused_inputs(flow)
    return sorted(found, key=_rank)


def _distinct_graphs(model: Model) -> list[Graph]:
    """Delegates that share a blob are stored once, and one change mends them all."""
    first_graphs: dict[object, Graph] = {}
    for graph in model.graphs:
        first_graphs.setdefault(model.storage_of[graph], graph)
    return list(first_graphs.values())


def _rank(advice: Advice) -> tuple[bool, int, int]:
    return advice.kind not in _KINDS_THAT_BREAK_A_MODEL, -(advice.size or 0), -advice.operators
