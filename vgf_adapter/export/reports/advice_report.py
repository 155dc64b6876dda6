"""Advice in the report of `check`. What the exporter made takes one line, so that the rest stands out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from vgf_adapter.conformance.findings import CheckResult, Finding
from vgf_adapter.conformance.rules import ADVICE_PREFIX, MADE_BY_EXPORTER
from vgf_adapter.support.units import plural


def without_exporter_notes(findings: Sequence[Finding]) -> list[Finding]:
    """The findings that are worth lines of their own. Advice that a target file forbids is one of them."""
    return [found for found in findings if not _is_exporter_note(found)]


def closing_advice_lines(result: CheckResult, list_all: bool) -> Iterator[str]:
    """Says that there is no advice, or else counts the pieces that `without_exporter_notes` leaves out."""
    advice = [found for found in result.findings if found.rule.startswith(ADVICE_PREFIX)]
    counts = Counter(found.rule for found in advice if _is_exporter_note(found))
    if not advice:
        yield "  No advice." if result.complete else "  No advice on what was checked."
    elif counts and not list_all:
        kinds = ", ".join(f"{count:,} [{rule}]" for rule, count in counts.most_common())
        pieces = plural(counts.total(), "piece")
        yield f"  note: {pieces} of advice on what the exporter made, which the model's code does not decide: {kinds}"


def _is_exporter_note(found: Finding) -> bool:
    return found.severity == "note" and found.cause == MADE_BY_EXPORTER
