"""A target file's `[accuracy]`: runs a model beside its reference, and adds the verdict to the model's check."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from vgf_adapter.accuracy.comparison import check_accuracy
from vgf_adapter.accuracy.request import AccuracyOptions
from vgf_adapter.analysis.numerics import GateResult, Numerics
from vgf_adapter.api.sources import ReadOptions, open_model
from vgf_adapter.conformance.findings import AccuracyFloor, CheckResult, Finding, check_result, finding
from vgf_adapter.conformance.gate import strict_finding
from vgf_adapter.conformance.target_file import AccuracyRules
from vgf_adapter.errors import UsageError, VgfAdapterError
from vgf_adapter.execution.interface import methods_left_out
from vgf_adapter.ir import Model
from vgf_adapter.support.escaping import shell_word


def with_accuracy(
    result: CheckResult, model: Model, path: str, rules: AccuracyRules, folder: Path, reading: ReadOptions, strict: bool
) -> CheckResult:
    """`folder` is the target file's. An accuracy that cannot be measured is an error."""
    floors: tuple[AccuracyFloor, ...] = ()
    try:
        numerics = _measure(model, rules, folder, reading)
    except VgfAdapterError as error:
        findings = [finding("policy.not-judged", f"accuracy cannot be judged: {error}")]
    else:
        floors = tuple(AccuracyFloor(gate.key, gate.limit, gate.value) for gate in numerics.gates)
        words = [str(folder / (rules.reference or "")), path, "--samples", str(folder / (rules.samples or ""))]
        command = f"vgf-adapter diff {' '.join(map(shell_word, words))}"
        findings = [_breach(gate, numerics, command) for gate in numerics.gates if not gate.passed]
        if left_out := methods_left_out(model):
            findings.append(finding("not-checked.accuracy", left_out))
    judged = check_result(model, result.requires, [*result.findings, *findings])
    if strict and judged.passed and not judged.complete:
        judged = check_result(model, result.requires, [*judged.findings, strict_finding(judged)])
    return replace(judged, budgets=result.budgets, accuracy=floors)


def _measure(model: Model, rules: AccuracyRules, folder: Path, reading: ReadOptions) -> Numerics:
    if rules.reference is None or rules.samples is None or (rules.min_sqnr_db, rules.min_agreement) == (None, None):
        raise UsageError("[accuracy] needs reference, samples, and min_sqnr_db or min_agreement, for this model")
    reference = open_model(folder / rules.reference, ReadOptions(reading.decoder))
    if reference.methods:
        reference = open_model(reference, ReadOptions(method=reading.method))
    options = AccuracyOptions(
        samples=folder / rules.samples,
        labels=None if rules.labels is None else folder / rules.labels,
        min_sqnr_db=rules.min_sqnr_db,
        min_agreement=rules.min_agreement,
    )
    return check_accuracy(reference, model, options)


def _breach(gate: GateResult, numerics: Numerics, command: str) -> Finding:
    if gate.value is None:
        return finding("policy.not-judged", f"{gate.key} cannot be measured on these outputs; `{command}` says why")
    if gate.key == "min_sqnr_db":
        shortfall = f"the SQNR is {gate.value:.1f} dB, and must be {gate.limit:g} dB"
    else:
        shortfall = f"the top class agrees on {gate.value:.1%}, and must on {gate.limit:.1%}"
    return finding("policy.accuracy", f"over {numerics.samples:,} samples, {shortfall}; `{command}` finds the cause")
