"""A target file's `advice.forbidden`: the kinds of advice that are errors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from vgf_adapter.analysis.advice.convolution import CONVOLUTIONS
from vgf_adapter.analysis.cost.macs import NOT_UNDERSTOOD, does_macs, is_counted_kernel
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.conformance.policy.subjects import Subject
from vgf_adapter.ir import Method, Model
from vgf_adapter.ir.types import is_float

_KEY = "advice.forbidden"
_ADVICE_ON_WEIGHTS = {"advice.overflow", "advice.duplicate-constant"}


def advice_findings(facts: ModelFacts, subject: Subject) -> Iterator[Finding]:
    """Advice is silent on what could not be read, so there the rule is not judged."""
    forbidden = subject.policy.advice.forbidden
    if not forbidden:
        return
    graph_ids = _advised_graph_ids(facts.model, subject)
    for piece, concerned_ids in facts.advice.items():
        if piece.rule in forbidden and not graph_ids.isdisjoint(concerned_ids):
            yield replace(piece, severity="error")
    yield from subject.not_judged(_KEY, (*NOT_UNDERSTOOD, "tosa-draft"), by_backends=True)
    if subject.method and "advice.cpu-fallback" in forbidden:
        yield from _unknown_kernel(facts, subject.method)
    if "advice.overflow" in forbidden:
        yield from _convolution_of_inputs(subject)
    if _ADVICE_ON_WEIGHTS.intersection(forbidden) and _lacks_weights(subject):
        yield subject.finding(
            "policy.not-judged", f"{_KEY} cannot be judged, as the values of some weights are missing"
        )


def _lacks_weights(subject: Subject) -> bool:
    """A SPIR-V file has no table of constants, so only its operators show that their data is elsewhere."""
    in_tables = [constant for graph in subject.graphs for constant in graph.constants]
    operands = [value.constant for _, operator in subject.operators for value in operator.inputs if value.constant]
    return any(constant.stored is None for constant in in_tables + operands)


def _convolution_of_inputs(subject: Subject) -> Iterator[Finding]:
    """One finding if an integer convolution gets its weights, bias or zero points only as the model runs."""
    for graph, operator in subject.operators:
        is_integer = operator.name in CONVOLUTIONS and not any(is_float(each.type.dtype) for each in operator.outputs)
        if is_integer and not all(value.constant for value in operator.inputs[1:]):
            message = f"{_KEY} cannot be judged, as this convolution's weights, bias or zero points are not constants"
            yield finding("policy.not-judged", message, graph, operator)
            return


def _unknown_kernel(facts: ModelFacts, method: Method) -> Iterator[Finding]:
    """One finding if a CPU call may or may not do MACs."""
    for call in facts.cost.entries[method].cpu_operators:
        if not (is_counted_kernel(call.name) or does_macs(call.name)):
            message = f"{_KEY} cannot be judged, as we do not know whether this kernel does MACs"
            yield finding("policy.not-judged", message, method.graph, call)
            return


def _advised_graph_ids(model: Model, subject: Subject) -> set[str]:
    """Delegates that share a blob get their advice once, which may be in another method."""
    blobs = {delegate.blob for delegate in subject.delegates}
    sharing = [delegate.graph for delegate in model.delegates if delegate.blob and delegate.blob in blobs]
    return {graph.id for graph in (*subject.graphs, *sharing) if graph}
