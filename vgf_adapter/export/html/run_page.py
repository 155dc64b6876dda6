"""The page of `run`: its report, beside the graph with each tensor's figures as heat maps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from vgf_adapter.builder.layout import draw_model
from vgf_adapter.builder.overlay import Figure, Overlay
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.execution.run_result import ExpectedTensor, RunResult, TensorResult
from vgf_adapter.export.html.page import model_page, page_options
from vgf_adapter.export.reports.run_report import run_document
from vgf_adapter.ir import Model


def run_page(model: Model, result: RunResult, max_values: int | None = None) -> bytes:
    """The run's findings are marked on their nodes, beside those of `check`."""
    if max_values == 0:
        result = _without_weights(model, result)
    facts = ModelFacts(model)
    for found in result.findings:
        facts.findings[found.graph].setdefault(found.node_id, []).insert(0, found)
    drawing = draw_model(facts, page_options(max_values))
    # A graph with no finding of its own must not look as if the run had passed.
    for graph in drawing.graphs:
        graph.remarks = [("run", result.status)]
    overlays = _sqnr_overlays(result.expected) + run_overlays(result.tensors)
    report = run_document(model.name, result, list_all=True)
    # Any other map would paint over the node at fault, and draw the eye to another.
    return model_page(drawing, overlays, report=report, findings_first=not result.passed)


def _without_weights(model: Model, result: RunResult) -> RunResult:
    """The least and the greatest value of a result that comes from constants alone, as by a RESHAPE, are weights."""
    fixed: set[tuple[str, str]] = set()
    for graph in model.all_graphs:
        for operator in graph.operators:
            sources = [value.origin for value in operator.inputs]
            if all(each.constant or (each.producer and (graph.id, each.producer.id) in fixed) for each in sources):
                fixed.add((graph.id, operator.id))
    tensors = [
        replace(each, minimum=None, maximum=None) if (each.graph, each.node_id) in fixed else each
        for each in result.tensors
        if each.suspicion or (each.graph, each.node_id) not in fixed
    ]
    return replace(result, tensors=tuple(tensors))


def run_overlays(tensors: Sequence[TensorResult]) -> list[Overlay]:
    """The first is the one that shows. A map that would colour no node is left out."""
    overlays = [
        _overlay("NaN and infinity (count)", tensors, lambda each: each.nan_count + each.infinity_count or None, max),
        _overlay("Suspicious", tensors, lambda each: 1 if each.suspicion else None, max),
        _overlay("At the type's limits (%)", tensors, _percentage_at_limits, max),
        _overlay("Distinct values", tensors, lambda each: each.distinct, min),
        _overlay("Minimum", tensors, lambda each: each.minimum, min),
        _overlay("Maximum", tensors, lambda each: each.maximum, max),
    ]
    return [overlay for overlay in overlays if overlay.figures]


def _sqnr_overlays(expected: Sequence[ExpectedTensor]) -> list[Overlay]:
    figures: dict[str, dict[str, float]] = {}
    for each in expected:
        if each.graph and each.node_id and each.sqnr_db is not None:
            figures.setdefault(each.graph, {}).setdefault(each.node_id, round(each.sqnr_db, 1))
    return [Overlay("SQNR against the expected (dB)", figures, additive=False, low_is_hot=True)] if figures else []


def _overlay(
    name: str,
    tensors: Sequence[TensorResult],
    figure_of: Callable[[TensorResult], Figure],
    worst: Callable[[Iterable[float]], float],
) -> Overlay:
    """`worst` is `min` or `max`. It tells which end is hot, and which figure a node with several results shows."""
    figures: dict[str, dict[str, float]] = {}
    for tensor in tensors:
        figure = figure_of(tensor)
        if figure is not None:
            by_node = figures.setdefault(tensor.graph, {})
            by_node[tensor.node_id] = worst([figure, by_node.get(tensor.node_id, figure)])
    return Overlay(name, figures, additive=False, low_is_hot=worst is min)


def _percentage_at_limits(tensor: TensorResult) -> Figure:
    return round(100 * tensor.share_at_limits, 3) if tensor.share_at_limits else None
