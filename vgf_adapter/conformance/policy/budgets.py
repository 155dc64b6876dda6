"""A target file's budgets."""

from __future__ import annotations

from collections.abc import Iterator

from vgf_adapter.analysis.cost import EntryCost
from vgf_adapter.analysis.cost.figures import largest
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.findings import Finding
from vgf_adapter.conformance.policy.subjects import Subject


def budget_findings(facts: ModelFacts, subject: Subject) -> Iterator[Finding]:
    """A cost that is over its budget is an error, and so is one that is unknown."""
    budgets = subject.policy.budgets.model_dump(exclude_none=True)
    if not budgets:
        return
    cost = EntryCost(facts.cost, subject.entries)
    figures = _budgeted_figures(cost, subject)
    for name, budget in budgets.items():
        figure = figures[name]
        if figure is None and not subject.has_illegal_size:
            message = f"{name} has a budget of {budget:,}, but is unknown: {'; '.join(cost.unknown_reasons)}"
            yield subject.finding("policy.not-judged", message)
        elif figure is not None and figure > budget:
            message = f"{name} is {figure:,}, which is {figure - budget:,} over the budget of {budget:,}"
            yield subject.finding("policy.budget", message)


def _budgeted_figures(cost: EntryCost, subject: Subject) -> dict[str, int | None]:
    """The figure that each budget limits."""
    planned = [entry.planned_bytes or 0 for entry in subject.entries]
    calls_in_a_loop = any(call.call and call.call.runs == "unknown" for call in cost.delegate_calls)
    return {
        "macs": cost.macs,
        "constant_bytes": cost.constant_bytes,
        "peak_activation_bytes": largest([cost.peak_activation_bytes, *planned]),
        "float_macs": cost.float_macs,
        # Another backend may run on the CPU, as XNNPACK does.
        "cpu_macs": None if subject.other_backend else cost.cpu_macs,
        "delegates": None if calls_in_a_loop else len(cost.delegate_calls),
    }
