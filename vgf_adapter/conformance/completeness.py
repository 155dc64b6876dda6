"""Makes a check's result. What was not checked is read off the findings, so the two cannot disagree."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from vgf_adapter.conformance.findings import CheckResult, Finding, Requirements, operators_text
from vgf_adapter.conformance.rules import SEVERITIES
from vgf_adapter.ir import Model
from vgf_adapter.support.units import plural

# For each rule whose findings mean that something was not checked, the words for that something.
_UNCHECKED = {
    "program.no-vgf": "the whole program",
    "operator.unknown": "{count} that TOSA does not have",
    "not-checked.operator": "{operators}",
    "not-checked.cpu": "{count} on the CPU",
    "not-checked.backend": "the work of another backend",
    "not-checked.dynamic-shape": "the dynamic sizes of {count}",
    "input.illegal-size": "the sizes that follow the illegal one",
    "not-checked.value": "values that are not known",
    "not-checked.target": "a part of the target",
    "policy.not-judged": "a rule of the target file",
    "file.newer-version": "what a newer format may add",
    "file.unknown": "parts that the file lacks or that we do not know",
}


def check_result(model: Model, requires: Requirements, findings: Iterable[Finding]) -> CheckResult:
    """Lists each finding once, errors first."""
    ordered = tuple(sorted(dict.fromkeys(findings), key=lambda found: SEVERITIES.index(found.severity)))
    unchecked = list(_unchecked_parts(ordered))
    warnings = model.warnings
    if any(warning.is_damage for warning in warnings):
        unchecked.append("what the damage hides")
    if not unchecked and any(warning.is_unread for warning in warnings):
        unchecked.append("a part that was not read")
    if not (unchecked or requires.complete) and all(found.severity != "error" for found in ordered):
        unchecked.append("operators whose types are not known")
    return CheckResult(requires, ordered, tuple(unchecked))


def _unchecked_parts(findings: tuple[Finding, ...]) -> Iterator[str]:
    places: dict[str, dict[object, str]] = defaultdict(dict)
    for found in findings:
        if found.rule in _UNCHECKED:
            places[found.rule][found.graph, found.node_id] = found.op or "unread"
    for rule, words in _UNCHECKED.items():
        if names := places[rule].values():
            yield words.format(operators=operators_text(Counter(names)), count=plural(len(names), "operator"))
