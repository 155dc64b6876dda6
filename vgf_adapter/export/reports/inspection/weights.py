"""The tables of `inspect --weights`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vgf_adapter.analysis.summary.fields import WeightSummary
from vgf_adapter.export.reports.document import Table
from vgf_adapter.export.reports.inspection.wording import Row, type_text
from vgf_adapter.ir.text import element_text
from vgf_adapter.support.units import UNKNOWN, bytes_text

_TITLES = {
    "weight": "Weights",
    "bias": "Biases",
    "table": "Lookup tables",
    "quantisation": "Quantisation parameters",
    "other": "Constants that no operator reads",
}
_STATISTICS = (">Min", ">Max", ">Mean", ">Zeros", ">NaN", ">Inf", "2:4")


def weight_tables(weights: Sequence[WeightSummary]) -> Iterator[Table]:
    """One for each role."""
    several_graphs = len({weight.graph for weight in weights}) > 1
    for role, title in _TITLES.items():
        rows = [_row(weight, several_graphs) for weight in weights if weight.role == role]
        yield Table(title, ("Module", "Constant", "Graph", "Type", ">Size", *_STATISTICS), rows)


def _row(weight: WeightSummary, name_graph: bool) -> Row:
    name = f"{weight.op} {weight.node_id} {weight.operand}" if weight.op else weight.id
    graph = weight.graph if name_graph else ""
    return (weight.module or "", name, graph, type_text(weight), bytes_text(weight.bytes), *_statistics(weight))


def _statistics(weight: WeightSummary) -> Row:
    if weight.zero_share is None:
        return (UNKNOWN,) * len(_STATISTICS)
    return (
        "" if weight.min is None else element_text(weight.min),
        "" if weight.max is None else element_text(weight.max),
        "" if weight.mean is None else f"{weight.mean:.4g}",
        f"{weight.zero_share:.1%}",
        str(weight.nan_count),
        str(weight.inf_count),
        "yes" if weight.sparse_2_4 else "no",
    )
