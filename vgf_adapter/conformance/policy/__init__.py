"""Holds a model to a target file: to its target, and to its rules that go beyond TOSA."""

from __future__ import annotations

from collections.abc import Iterator

from vgf_adapter.conformance.checker import check_model
from vgf_adapter.conformance.completeness import check_result
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.findings import CheckResult, Finding, finding
from vgf_adapter.conformance.graph_targets import Device
from vgf_adapter.conformance.policy.advice import advice_findings
from vgf_adapter.conformance.policy.budgets import budget_findings
from vgf_adapter.conformance.policy.operators import operator_findings
from vgf_adapter.conformance.policy.subjects import Subject, subjects
from vgf_adapter.conformance.policy.tensors import dynamic_shape_findings, interface_findings
from vgf_adapter.conformance.target import Level, parse_level, parse_target
from vgf_adapter.conformance.target_file import Policy, TargetFile
from vgf_adapter.ir import Model
from vgf_adapter.support.units import listed


def check_with_target_file(facts: ModelFacts, file: TargetFile, level: Level | None) -> CheckResult:
    """`level` overrides every level in the file."""
    model = facts.model
    method_devices = {name: _device(file.for_method(name), level) for name in file.methods}
    result = check_model(model, _device(file, level), method_devices)
    held = subjects(model, file)
    # The rule on `allowed_on_cpu` judges each CPU operator, one way or the other.
    judged_on_cpu = {s.method.graph.id for s in held if s.method and s.policy.operators.allowed_on_cpu is not None}
    findings = [f for f in result.findings if f.rule != "not-checked.cpu" or f.graph not in judged_on_cpu]
    for subject in held:
        findings += _subject_findings(facts, subject)
    findings += _absent_methods(model, file)
    return check_result(model, result.requires, findings)


def _device(policy: Policy, level: Level | None) -> Device:
    target = None if policy.target is None else parse_target(policy.target)
    return Device.of(target, level or (parse_level(policy.level) if policy.level else None))


def _subject_findings(facts: ModelFacts, subject: Subject) -> Iterator[Finding]:
    yield from operator_findings(subject)
    yield from budget_findings(facts, subject)
    yield from interface_findings(subject)
    yield from advice_findings(facts, subject)
    if not (subject.policy.allow_dynamic_shapes or subject.has_illegal_size):
        yield from dynamic_shape_findings(subject)


def _absent_methods(model: Model, file: TargetFile) -> Iterator[Finding]:
    """A misspelt name must not switch a method's rules off."""
    names = [method.name for method in model.methods]
    for name in file.methods:
        if name not in names:
            has = f"has {listed(names, 10)}" if names else "is no ExecuTorch program"
            yield finding("policy.interface", f"the target file has rules for the method '{name}', but the model {has}")
