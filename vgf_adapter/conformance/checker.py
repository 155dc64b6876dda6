"""Checks a whole model: every operator, the container, and the targets that it is held to."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from vgf_adapter.conformance.constant_data import ConstantRules
from vgf_adapter.conformance.control_flow import nesting_depths, region_faults, variable_findings
from vgf_adapter.conformance.dispatch import dispatch_findings
from vgf_adapter.conformance.findings import CheckResult, Fault, Finding, check_result, finding
from vgf_adapter.conformance.graph_targets import Device, GraphTargets
from vgf_adapter.conformance.judge import Judge, Judgement, draft_feature, judge_idle_input
from vgf_adapter.conformance.operator_check import Measure, level_faults
from vgf_adapter.conformance.requirements import Judged, requirements
from vgf_adapter.conformance.rules import RULES
from vgf_adapter.ir import Graph, Model, ModelWarning, Operator, Value, WarningCode
from vgf_adapter.ir.types import MX_ONLY_TYPES
from vgf_adapter.support.units import plural
from vgf_adapter.tosa import specification

_ANY_DEVICE = Device()


def check_model(
    model: Model,
    device: Device = _ANY_DEVICE,
    method_devices: Mapping[str, Device] | None = None,
    max_constant_bytes: float = math.inf,
) -> CheckResult:
    """Holds a model to TOSA and a device. A `.pte` is also held to the targets that it declares.

    A method that `method_devices` names is held to its own device instead.
    """
    checker = _GraphChecker(model, max_constant_bytes)
    findings = list(_warning_findings(model.file_warnings, None, [], set()))
    for method in model.methods:
        findings += _warning_findings(method.graph.warnings, method.graph, [], set())
    for graph in model.graphs:
        if delegate := model.delegate_of.get(graph):
            targets = GraphTargets(graph, (method_devices or {}).get(delegate.method, device), delegate.target)
            if graph is not delegate.graph:
                # What there is to say of the targets has been said of the delegate's own graph.
                targets.findings.clear()
        else:
            targets = GraphTargets(graph, device, None)
        findings += checker.findings(graph, targets)
        findings += dispatch_findings(graph)
    if checker.used_draft:
        message = f"judged by the draft of TOSA 1.1, which may still change ({specification.draft_edition()})"
        findings.append(finding("target.draft", message))
    findings += variable_findings(model.graphs)
    if model.methods:
        from vgf_adapter.conformance.programs import program_findings

        findings += program_findings(model)
    if model.format == "mlir":
        findings += _quantised_type_findings(model)
    return check_result(model, requirements(model, checker.judged), _without_cascade(model, findings))


class _GraphChecker:
    """Checks the graphs of one model, and keeps each operator's judgement for the smallest target."""

    def __init__(self, model: Model, max_constant_bytes: float) -> None:
        self._judge = Judge()
        self._constants = ConstantRules(max_constant_bytes)
        self._depths = nesting_depths(model)
        self._has_draft_features = any(draft_feature(op) for graph in model.graphs for op in graph.operators)
        self._entry_graphs = {entry.graph for entry in model.entries}
        self.judged: Judged = []
        self.used_draft = False

    def findings(self, graph: Graph, targets: GraphTargets) -> list[Finding]:
        """Those of the graph's operators, and of the reader's warnings that do not only follow from them."""
        by_draft = self._has_draft_features if targets.is_draft is None else targets.is_draft
        self.used_draft |= by_draft
        found = [*targets.findings, *_interface_findings(graph), *self._idle_input_findings(graph, targets, by_draft)]
        miscounted: set[Operator] = set()
        blamed_constants: set[Value] = set()
        implied = _implied_identities(graph, by_draft)
        for operator in graph.operators + graph.declarations + list(implied):
            faults = self._faults(graph, operator, targets, by_draft)
            # A constant's type or size is one cause with that of the operator that it breaks.
            if not faults or blamed_constants.intersection(operator.outputs):
                continue
            why = implied.get(operator, "")
            found += [finding(rule, message + why, graph, operator, cause) for rule, message, cause in faults]
            if any(RULES[fault.rule].severity == "error" for fault in faults):
                blamed_constants.update(value for value in operator.inputs if value.constant)
            if faults[0].rule == "operand.count":
                miscounted.add(operator)
        return [*_warning_findings(graph.warnings, graph, found, miscounted), *self._constants.sparsity(graph), *found]

    def _idle_input_findings(self, graph: Graph, targets: GraphTargets, by_draft: bool) -> Iterator[Finding]:
        """The inputs that no operator's rules reach. A VGF's may be meant for shaders, which TOSA does not bind."""
        if graph.encoding != "tosa" or graph not in self._entry_graphs:
            return
        used = {value for operator in graph.operators if operator.name != "CUSTOM" for value in operator.inputs}
        used.update(port.resource.origin for port in graph.outputs)
        for resource in (port.resource for port in graph.inputs if port.resource.origin not in used):
            judgement = judge_idle_input(resource.type, by_draft)
            self.judged.append((graph, Operator(resource.id, "input", "tosa", [], (), {}), judgement))
            for rule, message, _ in targets.faults(judgement):
                yield finding(rule, message, graph, resource.id)

    def _faults(self, graph: Graph, operator: Operator, targets: GraphTargets, by_draft: bool) -> tuple[Fault, ...]:
        judgement = self._judge.judge(operator, graph.encoding == "spirv", by_draft)
        if judgement.has_all_operands and operator.name in ("COND_IF", "WHILE_LOOP"):
            judgement = _with_regions(judgement, operator, self._depths[graph] + 1)
        self.judged.append((graph, operator, judgement))
        faults = targets.faults(judgement)
        if judgement.is_sound:
            if operator.name in ConstantRules.OPERATORS:
                faults += self._constants.operator_faults(operator)
            if judgement.has_padded_types:
                faults += self._constants.range_faults(operator)
        return faults


def _interface_findings(graph: Graph) -> Iterator[Finding]:
    for side, ports in (("input", graph.inputs), ("output", graph.outputs)):
        for port in ports:
            if port.type.dtype == "shape":
                message = f"{side} '{port.name}' is a shape; a graph's {side}s must be tensors"
                yield finding("graph.interface", message, graph, port.resource.id)


def _quantised_type_findings(model: Model) -> Iterator[Finding]:
    """One for each graph, on the first operator that has such a type."""
    for graph in model.graphs:
        quantised = [op for op in graph.operators if any(v.origin.quantisation for v in op.inputs + op.outputs)]
        if quantised:
            message = (
                f"the !quant.uniform types of {plural(len(quantised), 'operator')} are judged as their storage types;"
                " tosa-opt --tosa-validate and model-converter take only those"
            )
            yield finding("mlir.quantised-type", message, graph, quantised[0])


def _implied_identities(graph: Graph, by_draft: bool) -> dict[Operator, str]:
    """An output that is an input would meet no rule. Nor would a constant one in SPIR-V, which has no CONST.

    Each gets an operator that is not in the file, and the words that explain it in a message.
    """
    identities = {}
    for resource in dict.fromkeys(port.resource for port in graph.outputs):
        origin = resource.origin
        is_input = origin.resource is not None and origin.resource.role == "input"
        # The draft has some types that IDENTITY does not take.
        is_exempt = origin.type.dtype == "shape" or (by_draft and origin.type.dtype in MX_ONLY_TYPES)
        if not is_exempt and (is_input or (origin.constant and graph.encoding == "spirv")):
            outputs = [Value(resource.id, origin.type)]
            identity = Operator(resource.id, "IDENTITY", "tosa", [origin], ("input1",), {}, outputs)
            identities[identity] = (
                f" (this output is {'an input' if is_input else 'a constant'}, judged as an IDENTITY)"
            )
    return identities


def _with_regions(judgement: Judgement, operator: Operator, depth: int) -> Judgement:
    """Adds what sets one control-flow operator apart from another of its signature: its regions and its depth."""
    too_deep = level_faults([Measure("MAX_NESTING", "the depth of nesting", depth)])
    for level, faults in judgement.level_faults.items():
        too_deep.setdefault(level, []).extend(faults)
    of_regions = tuple(Fault(rule, message) for rule, message in region_faults(operator))
    return replace(judgement, faults=judgement.faults + of_regions, level_faults=too_deep)


_RULES_ON_SIZES = (
    "block-scale.",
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
    "shape.",
    "slice.",
    "transpose.",
    "variable.type",
    "window.",
)


def _without_cascade(model: Model, findings: list[Finding]) -> list[Finding]:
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
    "form-invalid": "mlir.form",
    "unsigned-operand": "mlir.unsigned-type",
}
# An operator's own error says the same as these.
_ALSO_JUDGED = ("unknown-operator", "unknown-value", "dimension-invalid")


def _warning_findings(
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
