"""Keeps an input size that breaks the model to one finding: that on the first operator which it breaks."""

from __future__ import annotations

from vgf_adapter.conformance.findings import Finding
from vgf_adapter.ir import Model, Operator

_RULES_ON_SIZES = (
    "broadcast.",
    "concat.",
    "control-flow.condition",
    "control-flow.signature",
    "convolution.bias",
    "fft.",
    "layout.",
    "not-checked.dynamic-shape",
    "not-checked.value",
    "operand.axis",
    "operand.dimension",
    "operand.rank",
    "operand.shape",
    "reduction.",
    "reshape.",
    "resize.",
    "slice.",
    "transpose.",
    "variable.type",
    "window.",
)


def without_cascade(model: Model, findings: list[Finding]) -> list[Finding]:
    """Inference stops at an illegal size. What is found on the sizes from there on would only follow from it."""
    unsized = {(found.graph, found.node_id) for found in findings if found.rule == "input.illegal-size"}
    if not unsized:
        return findings
    for graph in model.graphs:
        unsized.update((graph.id, operator.id) for operator in graph.operators if _has_open_size(operator))
        unsized.update((graph.id, each.id) for each in graph.resources if each.type.element_count is None)
    return [
        found
        for found in findings
        if (found.graph, found.node_id) not in unsized or not found.rule.startswith(_RULES_ON_SIZES)
    ]


def _has_open_size(operator: Operator) -> bool:
    return any(value.type.element_count is None for value in operator.inputs + operator.outputs)
