"""The one home of a model's cost and findings. Each is worked out when first asked for, and only once."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING

from vgf_adapter.conformance.findings import CheckResult, Finding, finding
from vgf_adapter.conformance.rules import ADVICE_PREFIX, MADE_BY_EXPORTER
from vgf_adapter.ir import Model

if TYPE_CHECKING:
    from vgf_adapter.analysis.cost import ModelCost

_CONSTANT_BYTES_WHILE_DRAWING = 8 << 20


class ModelFacts:
    """Make one for each model, and pass it to whatever needs the model's cost or findings.

    Drawing must be instant, so for `check` and `findings` the rules on constants read only a few megabytes, and
    note what they skip. A `Gate` reads everything.
    """

    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def cost(self) -> ModelCost:
        """What the model and each of its parts cost."""
        from vgf_adapter.analysis.cost import ModelCost

        return ModelCost(self.model)

    @cached_property
    def check(self) -> CheckResult:
        """The result of `check` with no target."""
        from vgf_adapter.conformance.checker import check_model

        return check_model(self.model, max_constant_bytes=_CONSTANT_BYTES_WHILE_DRAWING)

    @cached_property
    def advice(self) -> dict[Finding, set[str]]:
        """What could be better, as notes, in the order of their rank. Some kinds read every weight.

        Each comes with the ids of all the graphs that have a part in it.
        """
        from vgf_adapter.analysis.advice import advise

        notes = {}
        for piece in advise(self.model, self.cost):
            cause = MADE_BY_EXPORTER if piece.by_exporter else None
            note = finding(ADVICE_PREFIX + piece.kind, piece.message, piece.graph, piece.at, cause)
            notes[note] = {graph.id for graph in (piece.graph, *piece.also_in)}
        return notes

    @cached_property
    def findings(self) -> dict[str | None, dict[str | None, list[Finding]]]:
        """The findings of `check`, by graph id and then by node id. Any graph id can be looked up."""
        by_graph: dict[str | None, dict[str | None, list[Finding]]] = defaultdict(dict)
        for found in self.check.findings:
            by_graph[found.graph].setdefault(found.node_id, []).append(found)
        return by_graph
