"""The tables that rank the parts of a model, or of one method."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from vgf_adapter.analysis.summary.fields import (
    LiveTensor,
    ModuleTotal,
    OperatorSummary,
    PartCost,
    PeakSummary,
    SegmentSummary,
    SummaryOptions,
)
from vgf_adapter.analysis.summary.modules import ROOT
from vgf_adapter.export.reports.document import Table
from vgf_adapter.export.reports.inspection.wording import Row, first_rows, type_text, types_text
from vgf_adapter.support.units import bytes_text, count_text, share_text

_DEFAULT_LEVELS = 2
# Markdown would drop spaces.
_INDENT = "- "


class CostTables:
    """Shares are of `whole`, in the figure that the parts are ranked by.

    Node ids repeat from graph to graph, so with `several_graphs` each row names its graph.
    """

    def __init__(self, whole: PartCost, options: SummaryOptions, several_graphs: bool) -> None:
        self._whole = whole
        self._options = options
        self._several_graphs = several_graphs

    def segments(self, segments: Sequence[SegmentSummary]) -> Table:
        """In the order that they run."""
        rows = [
            (
                f"{each.index}: {each.name}",
                "" if each.graph == each.name else self._graph(each.graph),
                each.kind,
                f"{each.operator_count:,}",
                *self._cost(each),
            )
            for each in segments
        ]
        return Table("Segments", ("Segment", "Graph", "Kind", ">Operators", *self._cost_columns()), first_rows(rows))

    def operators(self, title: str, operators: Sequence[OperatorSummary]) -> Table:
        """In the order given."""
        rows = [
            (
                f"{each.op} {each.node_id}",
                self._graph(each.graph),
                *self._cost(each),
                types_text(each.outputs, 2),
                each.module or "",
            )
            for each in operators
        ]
        return Table(title, ("Operator", "Graph", *self._cost_columns(), "Output", "Module"), rows)

    def modules(self, title: str, modules: Sequence[ModuleTotal]) -> Table:
        """A tree, with the top children of each parent."""
        has_several_trees = len({module.graph for module in modules}) > 1
        rows: list[Row] = []
        for module, later_siblings in _top_modules(modules, self._options):
            indent = _INDENT * (module.depth - 1)
            graph = module.graph if has_several_trees else ""
            if later_siblings is None:
                rows.append((indent + module.module, graph, *self._cost(module), module.class_ or ""))
            else:
                rows.append((f"{indent}and {later_siblings + 1:,} more", graph, "", "", "", "", ""))
        return Table(title, ("Module", "Graph", *self._cost_columns(), "Class"), rows)

    def alive(self, peak: PeakSummary | None) -> Table:
        """The largest tensors that are alive at the peak."""
        tensors = peak.tensors if peak and self._options.top else ()
        spans_graphs = len({tensor.graph for tensor in tensors}) > 1
        rows = [
            (
                _source_text(each),
                each.graph if spans_graphs else "",
                bytes_text(each.bytes),
                type_text(each),
                each.module or "",
            )
            for each in tensors
        ]
        columns = ("Tensor from", "Graph", ">Size", "Type", "Module")
        return Table("Alive at the peak", columns, first_rows(rows, self._options.top))

    def _graph(self, graph_id: str) -> str:
        return graph_id if self._several_graphs else ""

    def _cost_columns(self) -> Row:
        return self._with_share([">MACs", ">Constants", ">Activations"], ">Share")

    def _cost(self, part: PartCost) -> Row:
        cells = [count_text(part.macs), bytes_text(part.constant_bytes), bytes_text(part.activation_bytes)]
        return self._with_share(cells, share_text(self._options.figure(part), self._options.figure(self._whole)))

    def _with_share(self, cells: list[str], share: str) -> Row:
        """The share stands after the figure that it is a share of."""
        after = ("macs", "constants", "activations").index(self._options.by) + 1
        return (*cells[:after], share, *cells[after:])


def _source_text(tensor: LiveTensor) -> str:
    if tensor.op:
        return f"{tensor.op} {tensor.node_id}"
    return tensor.node_id if tensor.input is None else f"input {tensor.input} ({tensor.node_id})"


def _top_modules(modules: Sequence[ModuleTotal], options: SummaryOptions) -> list[tuple[ModuleTotal, int | None]]:
    """The modules to show. The first child that is left out comes too, with the number of those after it."""
    max_depth = options.depth or _default_depth(modules)
    child_counts = Counter((module.graph, module.depth, module.parent) for module in modules)
    seen: Counter[tuple[str, int, str | None]] = Counter()
    shown: list[tuple[ModuleTotal, int | None]] = []
    open_depth = 0
    for module in modules:
        if not options.top or module.depth > min(max_depth, open_depth + 1):
            continue
        family = module.graph, module.depth, module.parent
        seen[family] += 1
        is_in_top = seen[family] <= options.top
        open_depth = module.depth if is_in_top else module.depth - 1
        if is_in_top:
            shown.append((module, None))
        elif seen[family] == options.top + 1:
            shown.append((module, child_counts[family] - seen[family]))
    return shown


def _default_depth(modules: Sequence[ModuleTotal]) -> int:
    """Exporters often wrap a network in one module. Such a level tells nothing, so it does not count."""
    counts = Counter(module.depth for module in modules if module.module != ROOT)
    wrappers = 0
    while counts[wrappers + 1] == 1:
        wrappers += 1
    return wrappers + _DEFAULT_LEVELS
