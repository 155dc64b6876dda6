"""The readers meet a container's faults as they link it. This turns their warnings into findings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.ir import Graph, ModelWarning, Operator, WarningCode
from vgf_adapter.tosa import specification

_RULES: dict[WarningCode, str] = {
    "newer-version": "file.newer-version",
    "unknown-operator": "file.unknown",
    "unknown-value": "file.unknown",
    "not-read": "file.unknown",
    "specialization": "not-checked.value",
    "constant-invalid": "container.constant",
    "constant-undeclared": "graph.constant-undeclared",
    "module-missing": "not-checked.operator",
    "module-broken": "container.module",
    "delegate-broken": "container.module",
    "index-range": "container.index",
    "binding-mismatch": "container.binding",
    "type-mismatch": "container.type",
    "constant-size": "container.constant-size",
    "constant-unbound": "container.constant-unbound",
    "constant-renumbered": "container.constant-ids",
    "resource-unwritten": "container.unwritten",
    "attribute-invalid": "operand.attribute",
    "dimension-invalid": "operand.dimension",
    "illegal-size": "input.illegal-size",
    "value-undefined": "graph.undefined",
    "value-redefined": "graph.redefined",
    "cycle": "graph.cycle",
    "region-missing": "control-flow.region",
    "region-recursive": "control-flow.region",
    "region-not-isolated": "control-flow.isolation",
    "unsigned-operand": "mlir.unsigned-type",
}
# An operator's own error says the same as these.
_ALSO_JUDGED = ("unknown-operator", "unknown-value", "dimension-invalid")


def warning_findings(
    warnings: list[ModelWarning], graph: Graph | None, found: list[Finding], miscounted: set[Operator]
) -> Iterator[Finding]:
    """Leaves out the warnings that only follow from what has been `found`."""
    if not warnings:
        return
    operators = graph.operators if graph else []
    owners = {operator.id: operator for operator in operators + (graph.declarations if graph else [])}
    # A constant is drawn inside the operator that uses it, so that is where its faults belong.
    owners |= {value.constant.id: op for op in reversed(operators) for value in op.inputs if value.constant}
    faulty = {each.node_id for each in found if each.severity == "error"}
    output_lost = any(_lacks_outputs(operator) for operator in miscounted)
    for warning in warnings:
        owner = owners.get(warning.node_id or "")
        if owner in miscounted or (warning.code == "value-undefined" and output_lost):
            continue
        if warning.code not in _ALSO_JUDGED or warning.node_id not in faulty:
            made = finding(_RULES[warning.code], warning.message, graph, owner or warning.node_id)
            yield replace(made, line=warning.line) if warning.line else made


def _lacks_outputs(operator: Operator) -> bool:
    info = specification.operator_info(operator.name)
    return info is not None and len(operator.outputs) < len(info.outputs)
