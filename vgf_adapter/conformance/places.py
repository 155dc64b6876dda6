"""Completes the places of findings: the module of each operator, and the line of what is no operator."""

from __future__ import annotations

from dataclasses import replace

from vgf_adapter.analysis.grouping.modules import operator_modules
from vgf_adapter.conformance.findings import Finding
from vgf_adapter.ir import Model

_Place = tuple[str | None, str | None]
"""The ids of a graph and of a node in it."""


def with_modules(model: Model, findings: list[Finding]) -> list[Finding]:
    """The same findings, in the same order. A report can then say where in the network a cause lies."""
    with_findings = {found.graph for found in findings if found.op}
    modules: dict[_Place, str] = {}
    for graph in model.graphs:
        if graph.id in with_findings:
            stacks = operator_modules(graph)
            modules |= {(graph.id, operator.id): stack[-1].path for operator, stack in stacks.items() if stack}
    if not modules:
        return findings
    return [replace(found, module=modules.get((found.graph, found.node_id))) for found in findings]


def with_lines(model: Model, findings: list[Finding]) -> list[Finding]:
    """In a model that is text, a finding with no line gets that of its input or output, or else of its function."""
    if model.format != "mlir" or not model.entries:
        return findings
    lines: dict[_Place, int | None] = {}
    for graph in model.graphs:
        lines[graph.id, None] = graph.line
        lines |= {(graph.id, resource.id): resource.line for resource in graph.resources}

    def line_of(found: Finding) -> int | None:
        graph_id = found.graph or model.entries[0].graph.id
        return found.line or lines.get((graph_id, found.node_id)) or lines.get((graph_id, None))

    return [replace(found, line=line_of(found)) for found in findings]
