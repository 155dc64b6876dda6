"""What became of each file of a `convert`, and the `--report` that says so. The index page is made from the same."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from vgf_adapter.analysis.cost import Cost, EntryCost
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.findings import Finding, Requirements
from vgf_adapter.ir import Entry


class MethodFigures(NamedTuple):
    """What one run of a method of an ExecuTorch program costs, on the CPU and in its delegates."""

    name: str
    delegation: str
    """How much of it runs where, in words."""
    cpu_macs: int | None
    vgf_macs: int | None
    macs: int | None
    constant_bytes: int | None
    peak_activation_bytes: int | None


class ConvertedFigures(NamedTuple):
    """The figures of one converted model. It does not hold the model."""

    operators: int
    cost: Cost
    methods: tuple[MethodFigures, ...]
    requires: Requirements
    errors: int
    """Findings of that severity."""
    first_error: Finding | None
    unchecked: tuple[str, ...]
    """Why the check is only partial. Empty if it is complete."""


class Outcome(NamedTuple):
    """Either `outputs` or `error` is set."""

    path: str
    outputs: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """The reader's, and then the writer's."""
    notes: tuple[str, ...] = ()
    summary: ConvertedFigures | None = None
    """Of a file that was converted, if there is a report or an index page to show it."""
    error: str | None = None


def summarise(facts: ModelFacts) -> ConvertedFigures:
    """This checks and costs the model, unless drawing it has done so."""
    errors = [finding for finding in facts.check.findings if finding.severity == "error"]
    return ConvertedFigures(
        operators=len(facts.model.operators),
        cost=facts.cost.total,
        methods=tuple(_method_figures(method, facts.cost.entries[method]) for method in facts.model.methods),
        requires=facts.check.requires,
        errors=len(errors),
        first_error=errors[0] if errors else None,
        unchecked=tuple(facts.check.unchecked),
    )


def _method_figures(method: Entry, cost: EntryCost) -> MethodFigures:
    return MethodFigures(
        method.name,
        cost.delegation or "",
        cost.cpu_macs,
        cost.vgf_macs,
        cost.macs,
        cost.constant_bytes,
        cost.peak_activation_bytes,
    )


def batch_json(outcomes: Sequence[Outcome]) -> bytes:
    """A file's `status` is `pass` if it was converted, whatever its findings."""
    from vgf_adapter.export.reports.document import json_report

    return json_report({"files": [_entry(outcome) for outcome in outcomes]})


def _entry(outcome: Outcome) -> dict[str, object]:
    summary = outcome.summary
    if summary is None:
        return {"path": outcome.path, "status": "error", "error": outcome.error}
    entry: dict[str, object] = {
        "path": outcome.path,
        "status": "pass",
        "output": outcome.outputs[0],
        "outputs": outcome.outputs,
        "operator_count": summary.operators,
        **summary.cost._asdict(),
        "requires": asdict(summary.requires),
        "conformance_errors": summary.errors,
        "complete": not summary.unchecked,
        "warnings": outcome.warnings,
    }
    if summary.methods:
        entry["methods"] = [
            {"name": method.name, "macs": method.macs, "cpu_macs": method.cpu_macs, "vgf_macs": method.vgf_macs}
            for method in summary.methods
        ]
    return entry
