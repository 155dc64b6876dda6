"""All that `check` holds a model to: TOSA, a target or a target file, and strictness."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from vgf_adapter.conformance.checker import check_model
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.findings import CheckResult, Finding, check_result, finding
from vgf_adapter.conformance.graph_targets import Device
from vgf_adapter.conformance.rules import ADVICE_PREFIX
from vgf_adapter.conformance.target import Level, Target
from vgf_adapter.ir import Model
from vgf_adapter.ir.source_modules import operator_modules

if TYPE_CHECKING:
    from vgf_adapter.conformance.target_file import ModelRules


class Gate(NamedTuple):
    """It is made once, and then checks any number of models."""

    target: Target | ModelRules | None
    level: Level | None
    """It overrides the target's."""
    strict: bool
    advice: bool

    def check(self, model: Model, other_methods: Collection[str] = ()) -> CheckResult:
        """The model's findings, errors first. `other_methods` are those that were left out of the program."""
        gate = self
        if not (self.target is None or isinstance(self.target, Target)):
            gate = self._replace(target=self.target.without_methods(other_methods))
        return gate.check_facts(ModelFacts(self.at_checked_sizes(model)))

    def at_checked_sizes(self, model: Model) -> Model:
        """A dynamic model at the sizes of a target file's `check_at`. Any other model is given back."""
        if self.target is None or isinstance(self.target, Target):
            return model
        from vgf_adapter.conformance.policy import at_checked_sizes

        return at_checked_sizes(model, self.target)

    def check_facts(self, facts: ModelFacts) -> CheckResult:
        """As `check`, for a caller that also wants the model's cost. The model is judged at the sizes that it has."""
        model = facts.model
        if self.target is None or isinstance(self.target, Target):
            result = check_model(model, Device.of(self.target, self.level))
        else:
            from vgf_adapter.conformance.policy import check_with_target_file

            result = check_with_target_file(facts, self.target, self.level)
        findings = list(result.findings)
        if self.advice:
            # What the target file forbids is there already, as errors.
            forbidden = {replace(found, severity="note") for found in findings if found.rule.startswith(ADVICE_PREFIX)}
            findings += [piece for piece in facts.advice if piece not in forbidden]
        if self.strict and not result.complete:
            findings.append(strict_finding(result))
        placed = _with_lines(model, with_modules(model, findings))
        return replace(check_result(model, result.requires, placed), budgets=result.budgets)


def strict_finding(result: CheckResult) -> Finding:
    """What `--strict` makes of a partial check."""
    return finding("policy.strict", f"the check is strict, and did not cover {'; '.join(result.unchecked)}")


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


def _with_lines(model: Model, findings: list[Finding]) -> list[Finding]:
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
