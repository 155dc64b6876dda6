"""The report of `check`, for people and as JSON. Findings that have one cause are grouped."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.conformance.findings import (
    AccuracyFloor,
    BudgetUse,
    CheckResult,
    Finding,
    Requirements,
    operators_text,
)
from vgf_adapter.conformance.rules import ADVICE_PREFIX, RULES
from vgf_adapter.export.reports.advice_report import closing_advice_lines, without_exporter_notes
from vgf_adapter.export.reports.document import Block, Heading, Sentence, Table, json_report, linked
from vgf_adapter.support.units import UNKNOWN, exact, plural

STATUSES = ("pass", "fail", "error")
"""In the order of the exit statuses that they give."""


class Checked(NamedTuple):
    """One file of a report. It has a result, or the error that kept it from being read."""

    path: str
    result: CheckResult | None
    error: str | None = None

    @property
    def status(self) -> str:
        """One of `STATUSES`."""
        if self.result is None:
            return "error"
        return "pass" if self.result.passed else "fail"

    @property
    def findings(self) -> tuple[Finding, ...]:
        """None for a file that could not be read."""
        return self.result.findings if self.result else ()


def check_json(files: list[Checked]) -> bytes:
    """Every finding of every file."""
    entries = [
        {
            "path": file.path,
            "status": file.status,
            **({"error": file.error} if file.error else {}),
            "complete": file.result is not None and file.result.complete,
            "unchecked": file.result.unchecked if file.result else ["the whole file"],
            "requires": file.result and asdict(file.result.requires),
            "findings": [{key: getattr(found, key) for key in Finding.__slots__} for found in file.findings],
            "accuracy": [asdict(floor) for floor in file.result.accuracy] if file.result else [],
            "budgets": [asdict(use) for use in file.result.budgets] if file.result else [],
        }
        for file in files
    ]
    return json_report({"files": entries})


def check_document(
    files: list[Checked], as_table: bool, list_all: bool = False, with_advice: bool = False
) -> Iterator[Block]:
    """Findings are grouped by cause, unless `list_all`. `as_table` suits Markdown.

    `with_advice` tells that advice was asked for, so that a file which has none can say so.
    """
    if as_table:
        # Markdown that is too long loses its end, so what failed comes first.
        files = sorted(files, key=lambda file: file.status == "pass")
    for file in files:
        if file.result is None:
            yield Heading(f"{file.path}: {file.status}")
            yield f"  {file.error}"
            continue
        yield Heading(check_verdict([file]))
        if not any(found.rule == "program.no-vgf" for found in file.findings):
            yield from _requirement_lines(file.result.requires)
        told = file.findings if list_all else without_exporter_notes(file.findings)
        found_causes = causes(file.path, told, list_all)
        if as_table:
            yield Table("", ("Severity", "Rule", "Where", "Message"), [row for c in found_causes for row in _rows(c)])
        else:
            yield from (line for cause in found_causes for line in _lines(cause))
        if with_advice:
            yield from closing_advice_lines(file.result, list_all)
        if len(told) < len(file.findings) or any(cause.left_out for cause in found_causes):
            yield f"  {plural(len(file.findings), 'finding')} in all; --all lists each one."
        yield Table("Budgets", ("Budget", "Method", ">Value", ">Limit", ">Headroom"), _budget_rows(file.result))
        yield Table("Accuracy", ("Key", ">Measured", ">At least"), list(map(_accuracy_row, file.result.accuracy)))
    if len(files) > 1:
        yield Heading(check_verdict(files))


def _budget_rows(result: CheckResult) -> list[tuple[str, ...]]:
    has_several_methods = len({use.method for use in result.budgets}) > 1
    return [
        (
            use.key,
            str(use.method) if has_several_methods else "",
            exact(use.value),
            exact(use.limit),
            headroom_text(use),
        )
        for use in result.budgets
    ]


def _accuracy_row(floor: AccuracyFloor) -> tuple[str, ...]:
    return floor.key, UNKNOWN if floor.value is None else f"{floor.value:.4g}", f"{floor.limit:g}"


def headroom_text(use: BudgetUse) -> str:
    """What is left of a budget, such as `1,744 (2.5%)`. It is negative if the budget is broken."""
    if use.value is None:
        return UNKNOWN
    left = use.limit - use.value
    return f"{left:,} ({left / use.limit:.1%})" if use.limit else f"{left:,}"


def _requirement_lines(requires: Requirements) -> Iterator[str]:
    yield f"  Smallest target: {requires}"
    for reason in requires.reasons:
        yield f"    {replace(reason, first_source=short_source(reason.first_source))}"
    if not any(reason.part in requires.profiles for reason in requires.reasons):
        yield "    No checked operator needs this profile, so either one will do."


def _lines(cause: FindingGroup) -> Iterator[str]:
    yield Sentence("  ", finding_line(cause.severity, cause.rule, cause.where, cause.message))
    if cause.modules:
        yield f"    in {cause.modules}"
    for where, message in cause.examples:
        yield Sentence("    at ", where, message and f": {message}") if where else f"    {message}"
    if cause.examples and cause.left_out:
        yield f"    and {cause.left_out:,} more"


def _rows(cause: FindingGroup) -> Iterator[tuple[str, str, str, str]]:
    where = f"{cause.where}, in {cause.modules}" if cause.modules else cause.where
    yield cause.severity, cause.rule, where, cause.message
    for place, message in cause.examples:
        yield "", "", place and f"at {place}", message
    if cause.examples and cause.left_out:
        yield "", "", f"and {cause.left_out:,} more", ""


def check_verdict(files: list[Checked]) -> str:
    """One line: the status of a lone file, or the tally of several."""
    if len(files) == 1:
        (file,) = files
        return f"{file.path}: {file.result.summary if file.result and file.result.passed else file.status}"
    counts = Counter(file.status for file in files)
    in_part = sum(file.result is not None and file.result.passed and not file.result.complete for file in files)
    passed = f"{counts['pass']:,} passed" + (f" ({in_part:,} in part)" if in_part else "")
    unread = f", {counts['error']:,} could not be read" if counts["error"] else ""
    return f"{plural(len(files), 'file')}: {passed}, {counts['fail']:,} failed{unread}"


_EXAMPLES = 3
_MODULES = 3
_MOST_TOLD_SINGLY = 6
"""Findings that differ, such as those on each budget, are worth a line each until there are more than this."""
_OUTER_FOLDERS = re.compile(r"^[^(]*[/\\](?=[^/\\(]+[/\\][^/\\(]+:\d)")


class FindingGroup(NamedTuple):
    """One finding, or several that are told as one."""

    severity: str
    rule: str
    where: str
    """The place of a single finding, or the count of several."""
    message: str
    modules: str = ""
    examples: Sequence[tuple[str, str]] = ()
    """The first few places, each with its own message if that says more than `message`."""
    left_out: int = 0


def causes(path: str, findings: Sequence[Finding], list_all: bool) -> list[FindingGroup]:
    """In the order of their first findings. With `list_all`, each finding stands alone."""
    if list_all:
        return [_single(path, found) for found in findings]
    groups: dict[tuple[str, str, str | None], list[Finding]] = defaultdict(list)
    for found in findings:
        groups[found.severity, found.rule, found.cause].append(found)
    # By the finding at whose place in the order each is told.
    told: dict[Finding, FindingGroup] = {}
    for group in groups.values():
        if len(group) > 1 and _is_one_remark(group):
            told[group[0]] = _remark(path, group)
        elif len(group) > (_EXAMPLES if _says_one_thing(group) else _MOST_TOLD_SINGLY):
            told[group[0]] = _several(path, group)
        else:
            told |= {found: _single(path, found) for found in group}
    return [told[found] for found in findings if found in told]


def place(finding: Finding, path: str | None = None) -> str:
    """Such as `CONV2D 0__op_12, net.py:14 (stem)`. With the model's `path`, a finding in text starts with its line."""
    line = f"{path}:{finding.line}" if path and finding.line else None
    graph = None if finding.graph == "main" else finding.graph
    name = " ".join(filter(None, (finding.op, finding.node_id)))
    node = " in ".join(filter(None, (name, graph)))
    source = None if path and is_its_own_source(finding, path) else short_source(finding.source)
    return linked(", ".join(filter(None, (line, node, source))), finding.graph, finding.node_id)


def is_its_own_source(finding: Finding, path: str) -> bool:
    """An MLIR operator that names no other location has its own line as its source."""
    return finding.line is not None and (finding.source_file, finding.source_line) == (Path(path).name, finding.line)


def short_source(source: str | None) -> str | None:
    """Of the folders in a `file:line`, only the last."""
    return source and _OUTER_FOLDERS.sub("", source)


def finding_line(severity: str, rule: str, where: str, message: str) -> str:
    """Such as `error: EXP 0__op_0: input1 is int8 [operand.type]`."""
    return Sentence(f"{severity}: ", where, ": " if where else "", f"{message} [{rule}]")


def _single(path: str, finding: Finding) -> FindingGroup:
    return FindingGroup(finding.severity, finding.rule, place(finding, path), finding.message)


def _says_one_thing(group: list[Finding]) -> bool:
    return group[0].cause is not None or all(found.message == group[0].message for found in group)


def _is_one_remark(group: list[Finding]) -> bool:
    """Whether the findings are one note that several places share. There is nothing to fix at any of them."""
    first = group[0]
    is_note = first.severity == "note" and not first.rule.startswith(ADVICE_PREFIX)
    return is_note and all(found.message == first.message for found in group)


def _remark(path: str, group: list[Finding]) -> FindingGroup:
    first = group[0]
    where = f"{_count(group)}, first at {place(first, path)}"
    return FindingGroup(first.severity, first.rule, where, first.message, left_out=len(group) - 1)


def _count(group: list[Finding]) -> str:
    operators = {(found.graph, found.node_id): found.op for found in group if found.op}
    is_one_each = len(operators) == len(group)
    return operators_text(Counter(operators.values())) if is_one_each else plural(len(group), "finding")


def _several(path: str, group: list[Finding]) -> FindingGroup:
    first = group[0]
    if all(found.message == first.message for found in group):
        message, examples = first.message, [(place(found, path), "") for found in group[:_EXAMPLES]]
    elif first.cause and not first.rule.startswith(ADVICE_PREFIX):
        message, examples = f"each {first.cause}", [(place(found, path), "") for found in group[:_EXAMPLES]]
    else:
        message = RULES[first.rule].summary.replace("`", "").removesuffix(".")
        examples = [(place(found, path), found.message) for found in _examples(group)]
    left_out = len(group) - len(examples)
    return FindingGroup(first.severity, first.rule, _count(group), message, _modules(group), examples, left_out)


def _examples(group: list[Finding]) -> list[Finding]:
    """Advice is ranked, so its first pieces matter most. Of other findings, those that differ tell the most."""
    if group[0].rule.startswith(ADVICE_PREFIX):
        return group[:_EXAMPLES]
    by_message: dict[str, Finding] = {}
    for found in group:
        by_message.setdefault(found.message, found)
    return list(by_message.values())[:_EXAMPLES]


def _modules(group: list[Finding]) -> str:
    counts = Counter(found.module for found in group if found.module)
    named = ", ".join(f"{module} ({count:,})" for module, count in counts.most_common(_MODULES))
    return f"{named} and {plural(len(counts) - _MODULES, 'more module')}" if len(counts) > _MODULES else named
