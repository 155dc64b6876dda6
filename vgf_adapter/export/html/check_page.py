"""The page of `check`: its report, beside the graph that its findings link to."""

from __future__ import annotations

from collections.abc import Iterable

from vgf_adapter.builder.layout import draw_model
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.findings import CheckResult
from vgf_adapter.export.html.page import model_page, page_options
from vgf_adapter.export.reports.document import Block
from vgf_adapter.ir import Model


def check_page(model: Model, result: CheckResult, report: Iterable[Block], max_values: int | None) -> bytes:
    """The graph is marked with the findings of `result`, and so follows its target."""
    facts = ModelFacts(model)
    facts.check = result
    return model_page(draw_model(facts, page_options(max_values)), report=report)
