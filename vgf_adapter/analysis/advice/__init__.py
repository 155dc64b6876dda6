"""What could be better in a model. The function of each kind says when it stays silent.

To add a kind, write a function from a `Dataflow` to pieces of `Advice`, and call it from `_pieces`.

An operator that the reader has a warning about gets no advice on what it computes. Delegates that share one blob get
their advice once. In a model that shows no sign of PyTorch, no advice is put down to the exporter.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from vgf_adapter.analysis.advice import needless_work
from vgf_adapter.analysis.advice.converter import not_in_vgf
from vgf_adapter.analysis.advice.cpu_calls import cpu_advice
from vgf_adapter.analysis.advice.dataflow import Dataflow
from vgf_adapter.analysis.advice.duplicates import duplicate_constants, duplicate_operators
from vgf_adapter.analysis.advice.float_regions import float_regions, quantised_graphs
from vgf_adapter.analysis.advice.overflow import overflows
from vgf_adapter.analysis.advice.piece import Advice, AdviceKind
from vgf_adapter.analysis.advice.transposes import needless_transposes
from vgf_adapter.analysis.cost import ModelCost
from vgf_adapter.ir import Graph, Model, Operator

__all__ = ["Advice", "AdviceKind", "advise"]

_RULES_FOR_EVERY_GRAPH = (
    needless_transposes,
    needless_work.rescale_chains,
    needless_work.constant_expressions,
    needless_work.no_ops,
    needless_work.unused_results,
    needless_work.discarded_work,
    duplicate_operators,
    overflows,
)
_KINDS_THAT_BREAK_A_MODEL = ("not-in-vgf", "overflow")


def advise(model: Model, cost: ModelCost) -> list[Advice]:
    """All advice on a model: what breaks it, then what its author can change, and last what the exporter made.

    Within each, the piece that concerns the largest share of the model's MACs or bytes comes first.
    """
    all_macs = sum(each.macs or 0 for each in cost.entries.values())
    all_bytes = sum((each.constant_bytes or 0) + (each.activation_bytes or 0) for each in cost.entries.values())

    def rank(piece: Advice) -> tuple[bool, bool, float, int]:
        share = max(piece.macs / (all_macs or 1), (piece.size or 0) / (all_bytes or 1))
        return piece.kind not in _KINDS_THAT_BREAK_A_MODEL, piece.by_exporter, -share, -piece.operators

    pieces = _pieces(model, cost)
    if not _is_exported(model):
        pieces = (replace(piece, by_exporter=False) for piece in pieces)
    return sorted(pieces, key=rank)


def _pieces(model: Model, cost: ModelCost) -> Iterator[Advice]:
    flows = [Dataflow(graph) for graph in _distinct_graphs(model)]
    outermost, quantised = set(model.outermost_graphs), quantised_graphs(model, flows)
    yield from duplicate_constants([flow.graph for flow in flows], model.methods)
    for flow in flows:
        for rule in _RULES_FOR_EVERY_GRAPH:
            yield from rule(flow)
        if flow.graph in quantised:
            yield from float_regions(flow)
        # A region must take whatever its caller passes, and the converter stops at that caller.
        if flow.graph in outermost:
            yield from needless_work.unused_inputs(flow)
            if model.format in ("tosa", "mlir"):
                yield from not_in_vgf(flow)
    for method in model.methods:
        flow = Dataflow(method.graph)
        yield from cpu_advice(flow, cost.entries[method], cost.operators)
        if not method.graph.warnings:
            yield from needless_work.unused_inputs(flow)


def _distinct_graphs(model: Model) -> list[Graph]:
    """Delegates that share a blob are stored once, and one change mends them all."""
    first_graphs: dict[object, Graph] = {}
    for graph in model.graphs:
        first_graphs.setdefault(model.storage_of[graph], graph)
    return list(first_graphs.values())


def _is_exported(model: Model) -> bool:
    """Whoever holds TOSA or MLIR may have written the graph, and can then change any of it, unless PyTorch made it."""
    if model.format not in ("tosa", "mlir"):
        return True
    return any(map(_is_from_pytorch, model.operators))


def _is_from_pytorch(operator: Operator) -> bool:
    """Without debug info, ExecuTorch still names each tensor after its ATen operator."""
    if operator.location and (operator.location.aten_operator or operator.location.modules):
        return True
    return any(result.name.startswith("aten_") for result in operator.outputs)
