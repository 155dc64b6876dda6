"""What a check gives back. What was not checked is read off the findings, so the two cannot disagree."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from vgf_adapter.conformance.rules import RULES, SEVERITIES, Severity
from vgf_adapter.ir import Graph, Model, Operator
from vgf_adapter.ir.text import location_text
from vgf_adapter.support.units import listed, plural


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that is wrong with a model, was not checked, or could be better."""

    rule: str
    """A stable id from `docs/reference/rules.md`."""
    severity: Severity
    message: str
    op: str | None = None
    """The operator's name, such as `CONV2D`."""
    node_id: str | None = None
    graph: str | None = None
    """The id of the graph that holds the node."""
    source: str | None = None
    """Where the operator came from, if the file has debug info."""
    source_file: str | None = None
    source_line: int | None = None
    line: int | None = None
    """In the model itself, if that is text."""
    module: str | None = None
    """The path of the module that the operator belongs to, if the file has debug info."""
    cause: str | None = None
    """What it shares with findings on other operators, if one thing, such as a missing profile, explains them all."""


class Fault(NamedTuple):
    """A finding that has not been given its place yet."""

    rule: str
    message: str
    cause: str | None = None


@dataclass(frozen=True, slots=True)
class Reason:
    """The operators that force one part of the smallest target."""

    part: str
    """A profile, an extension, `TOSA-1.1`, or `level none`."""
    operators: dict[str, int]
    first_node_id: str
    first_graph: str
    first_source: str | None

    def __str__(self) -> str:
        source = f" ({self.first_source})" if self.first_source else ""
        return f"{self.part}: {operators_text(self.operators)}, first at {self.first_node_id}{source}"


@dataclass(frozen=True, slots=True)
class Requirements:
    """The smallest target that serves a model."""

    target: str
    """Such as `TOSA-1.0+INT+int16`."""
    profiles: tuple[str, ...]
    extensions: tuple[str, ...]
    level: Literal["8k", "none"]
    reasons: tuple[Reason, ...]
    complete: bool
    """False if the model may need more: some operators could not be counted in, or dynamic sizes may pass the level."""

    def __str__(self) -> str:
        return f"{self.target}, level {self.level}" + ("" if self.complete else ", and perhaps more")


@dataclass(frozen=True, slots=True)
class BudgetUse:
    """A budget of a target file, and how much of it a model takes."""

    key: str
    method: str | None
    limit: int
    value: int | None
    """None if it is unknown."""


@dataclass(frozen=True, slots=True)
class AccuracyFloor:
    """A least accuracy of a target file, and that of a model's worst output."""

    key: str
    limit: float
    value: float | None
    """None if it could not be measured."""


@dataclass(frozen=True, slots=True)
class CheckResult:
    """What a model needs, what is wrong with it, and what could not be checked."""

    requires: Requirements
    findings: tuple[Finding, ...]
    unchecked: tuple[str, ...] = ()
    """What was not checked, each in a few words, such as `1 CUSTOM operator`."""
    budgets: tuple[BudgetUse, ...] = ()
    accuracy: tuple[AccuracyFloor, ...] = ()

    @property
    def complete(self) -> bool:
        """Whether every part of the model was checked."""
        return not self.unchecked

    @property
    def verdict(self) -> str:
        """`pass`, `pass, in part` or `fail`."""
        if not self.passed:
            return "fail"
        return "pass" if self.complete else "pass, in part"

    @property
    def summary(self) -> str:
        """The verdict and its reason: `fail (2 errors)`, or `pass, in part (not checked: 1 CUSTOM operator)`."""
        if not self.passed:
            errors = sum(finding.severity == "error" for finding in self.findings)
            return f"{self.verdict} ({plural(errors, 'error')})"
        return self.verdict if self.complete else f"{self.verdict} (not checked: {listed(self.unchecked, 3, '; ')})"

    @property
    def passed(self) -> bool:
        """Whether no finding is an error."""
        return all(finding.severity != "error" for finding in self.findings)


def finding(
    rule: str, message: str, graph: Graph | None = None, at: Operator | str | None = None, cause: str | None = None
) -> Finding:
    """A finding of the rule's usual severity. `at` is an operator, or the id of another node."""
    severity, graph_id = RULES[rule].severity, graph.id if graph else None
    if not isinstance(at, Operator):
        return Finding(rule, severity, message, node_id=at, graph=graph_id, cause=cause)
    return Finding(
        rule,
        severity,
        message,
        op=at.name,
        node_id=at.id,
        graph=graph_id,
        source=location_text(at),
        source_file=at.location.file if at.location else None,
        source_line=at.location.line if at.location else None,
        line=at.line,
        cause=cause,
    )


def operators_text(counts: Mapping[str, int]) -> str:
    """Such as `3 TABLE operators`, or `5 operators (3 TABLE, 2 MUL)`."""
    total = sum(counts.values())
    if len(counts) == 1:
        return plural(total, f"{next(iter(counts))} operator")
    commonest = sorted(counts, key=lambda name: -counts[name])
    return f"{total:,} operators ({listed([f'{counts[name]:,} {name}' for name in commonest], 3)})"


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
    "not-checked.accuracy": "the accuracy of other methods",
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
