"""What `inspect` gives back, as JSON and for people. A program has a part for each method, as costs do not add up."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Literal

from vgf_adapter.analysis.bindings import BindingsSummary
from vgf_adapter.analysis.cost.figures import UNKNOWN_TYPE, total
from vgf_adapter.analysis.summarising import ROOT
from vgf_adapter.analysis.summary_fields import (
    CallSummary,
    EntrySummary,
    Figures,
    LiveTensor,
    MethodSummary,
    ModelSummary,
    ModuleTotal,
    OperatorSummary,
    PartCost,
    PeakSummary,
    PortSummary,
    SegmentSummary,
    SummaryOptions,
    TensorSummary,
    WeightSummary,
)
from vgf_adapter.conformance.findings import Requirements
from vgf_adapter.export.reports.bindings_report import bindings_document
from vgf_adapter.export.reports.document import SCHEMA_VERSION, Block, Heading, Table, json_text
from vgf_adapter.ir.shader import Descriptor
from vgf_adapter.ir.text import element_text
from vgf_adapter.ir.types import shape_text
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import UNKNOWN, bytes_text, count_text, exact, listed, plural, share_text

Row = tuple[str, ...]
_MAX_ROWS = 20
_ROUNDED_FROM = 1000
_DEFAULT_LEVELS = 2
# Markdown would drop spaces.
_INDENT = "- "
_WEIGHT_TITLES = {
    "weight": "Weights",
    "bias": "Biases",
    "table": "Lookup tables",
    "quantisation": "Quantisation parameters",
    "other": "Constants that no operator reads",
}
_STATISTICS = (">Min", ">Max", ">Mean", ">Zeros", ">NaN", ">Inf", "2:4")


@dataclass(frozen=True, kw_only=True)
class CheckedSummary(ModelSummary):
    """A model's interface, contents and cost, and the outcome of checking it."""

    path: str
    status: Literal["pass", "fail"]
    """That of `check` with no target."""
    requires: Requirements
    conformance_errors: int
    first_error: str | None
    """The message of the first of those."""
    complete: bool
    """False if a part of the model was not checked."""
    unchecked: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class InspectResult(CheckedSummary):
    """What `inspect` gives: the same and the count of advice, which the text does without. Its fields are JSON keys."""

    advice_count: int
    """How many pieces of advice `check --advice` has."""


def result_json(result: CheckedSummary) -> bytes:
    """One entry of the report's `files`."""
    entry = asdict(result, dict_factory=lambda fields: {name.removesuffix("_"): value for name, value in fields})
    for key in ("weights", *(field.name for field in fields(BindingsSummary))):
        if entry[key] is None:
            del entry[key]
    return _entry_json({"path": result.path, "status": result.status} | entry)


def error_json(path: str, error: str | None) -> bytes:
    """The entry of a file that could not be read."""
    return _entry_json({"path": path, "status": "error", "error": error})


def json_chunks(entries: Sequence[bytes]) -> Iterator[bytes]:
    """The report that holds these entries."""
    yield b'{\n  "schema_version": %d,\n  "files": [' % SCHEMA_VERSION
    for position, entry in enumerate(entries):
        yield (b",\n" if position else b"\n") + entry
    yield b"\n  ]\n}\n"


def _entry_json(entry: dict[str, object]) -> bytes:
    return textwrap.indent(json_text(entry).decode(), "    ").encode()


def inspection_document(result: CheckedSummary, options: SummaryOptions) -> Iterator[Block]:
    """`options` are those that the result was made with."""
    yield Heading(f"{result.path}: {result.format_name}")
    of_file = list(_check_rows(result))
    if len(result.methods) > 1:
        yield from _several_methods(result, options, of_file)
    else:
        if result.delegation:
            yield f"  {result.delegation}"
        yield from _entry_blocks(result, result, options, of_file)
    yield from bindings_document(result)
    yield from _weight_tables(result.weights or ())


def _several_methods(result: CheckedSummary, options: SummaryOptions, of_file: list[Row]) -> Iterator[Block]:
    working = [method for method in result.methods if not _is_constant(method)]
    rows: list[Row] = [(f"Method {method.name}", method.delegation or "") for method in working]
    rows += [(f"Method {method.name}", _constant_text(method)) for method in result.methods if _is_constant(method)]
    yield Table("", ("", ""), first_rows(rows) + of_file)
    for method in working[:_MAX_ROWS]:
        yield Heading(f"{method.name}: {method.delegation}")
        yield from _entry_blocks(result, method, options, [])
    if len(working) > _MAX_ROWS:
        yield Heading(f"{plural(len(working) - _MAX_ROWS, 'more method')}; pick one with --method")


def _is_constant(method: MethodSummary) -> bool:
    """Whether it only hands back stored values, as `get_max_seq_len` does."""
    return not method.calls and not method.inputs


def _constant_text(method: MethodSummary) -> str:
    results = [type_text(port) if port.value is None else shortened(port.value, 100) for port in method.outputs or ()]
    return f"returns {listed(results, 5) or 'nothing'}"


def _entry_blocks(
    result: CheckedSummary, entry: EntrySummary, options: SummaryOptions, of_file: list[Row]
) -> Iterator[Block]:
    """`entry` is the whole model or one of its methods. `of_file` has the rows that hold for all methods."""
    segments, modules = list(result.segments), list(result.modules)
    if isinstance(entry, MethodSummary):
        called = {call.graph for call in entry.calls}
        segments = [segment for segment in segments if segment.graph in called]
        modules = [module for module in modules if module.graph == entry.graph]
    graph_count = len({segment.graph for segment in segments})
    tables = _CostTables(entry, options, several_graphs=graph_count > 1)
    # The operators of a program lie in its delegates, which have a table of their own.
    title, where = ("Interface and cost", " in TOSA") if entry.delegation else ("", "")

    yield _cpu_table(entry, options)
    yield Table(title, ("", ""), [*_interface_rows(entry), *_cost_rows(entry, graph_count > 1), *of_file])
    yield _delegate_table(result, entry, options)
    if len(segments) > (graph_count if entry.delegation else 1):
        yield tables.segments(segments)
    yield tables.operators(f"Costliest operators{where}", entry.costliest_operators)
    yield tables.modules(f"Costliest modules{where}", modules)
    yield tables.alive(entry.peak)


def _cpu_table(entry: EntrySummary, options: SummaryOptions) -> Table:
    def rank(call: CallSummary) -> float:
        figure = {"macs": call.macs, "constants": call.constant_bytes, "activations": call.output_bytes}[options.by]
        # What could not be counted may be the costliest of all.
        return float("inf") if figure is None else figure

    calls = sorted([call for call in entry.calls if call.fallback], key=rank, reverse=True)
    rows = [
        (
            f"{call.op} {call.node_id}",
            *_cost_cells(call, entry, options),
            _types_text(call.inputs, 3),
            _types_text(call.outputs, 2),
        )
        for call in calls
    ]
    columns = ("Operator", *_cost_columns(options), "Inputs", "Outputs")
    return Table("On the CPU", columns, first_rows(rows, max(_MAX_ROWS, options.top)))


def _delegate_table(result: CheckedSummary, entry: EntrySummary, options: SummaryOptions) -> Table:
    method = entry if isinstance(entry, MethodSummary) else next(iter(result.methods), None)
    rows = [
        (
            f"{method.name} delegate {call.delegate}",
            call.node_id,
            call.runs_on,
            *_cost_cells(call, entry, options),
            bytes_text(call.input_bytes),
            bytes_text(call.output_bytes),
            call.target or "",
        )
        for call in entry.calls
        if method and call.delegate is not None
    ]
    columns = ("Delegate", "Call", "Backend", *_cost_columns(options), ">In", ">Out", "Declared target")
    return Table("Delegates", columns, first_rows(rows, max(_MAX_ROWS, options.top)))


def _cost_columns(options: SummaryOptions) -> Row:
    return (">MACs", ">Constants", ">Share") if options.by == "constants" else (">MACs", ">Share", ">Constants")


def _cost_cells(call: CallSummary, entry: EntrySummary, options: SummaryOptions) -> Row:
    """The share stands after the figure that it is a share of. A method has no total of its calls' activations."""
    macs, constants = count_text(call.macs), bytes_text(call.constant_bytes)
    if options.by == "constants":
        return macs, constants, share_text(call.constant_bytes, entry.constant_bytes)
    return macs, share_text(call.macs, entry.macs), constants


def _interface_rows(entry: EntrySummary) -> Iterator[Row]:
    inputs, outputs = entry.inputs or (), entry.outputs or ()
    several_graphs = len({port.graph for port in inputs + outputs}) > 1
    for heading, ports in (("Input", inputs), ("Output", outputs)):
        yield from first_rows([(heading, _port_text(entry, port, several_graphs)) for port in ports])


def _port_text(entry: EntrySummary, port: PortSummary, name_graph: bool) -> str:
    # A method's ports have no names, and options take their ids. Nor has any of them an unknown rank.
    if entry.delegation:
        parts = [f"{port.node_id} {port.dtype if port.shape is None else type_text(port)}"]
    else:
        parts = [f"{port.name} {type_text(port)}".strip()]
    if port.descriptors:
        parts.append(listed([str(Descriptor(each.set, each.binding)) for each in port.descriptors], 4, " and "))
    if port.value is not None:
        parts.append(f"always {shortened(port.value, 100)}")
    if port.max_shape is not None:
        parts.append(f"up to {shape_text(port.max_shape)}")
    if port.dim_order is not None:
        parts.append(f"dim order {shape_text(port.dim_order)}")
    if port.scale is not None:
        parts.append(f"scale {port.scale:.6g}, zero point {port.zero_point}")
    if name_graph:
        parts.append(f"of {port.graph}")
    return ", ".join(parts)


def _cost_rows(entry: EntrySummary, several_graphs: bool) -> Iterator[Row]:
    bound = entry.at_upper_bound

    def text(figure_of: Callable[[Figures], int | None], rounded: Callable[[int | None], str]) -> str:
        figure, at_bound = figure_of(entry), figure_of(bound) if bound else None
        if figure is None and at_bound is not None:
            return f"{rounded(figure)}; {figure_text(at_bound, rounded)} at the upper bound"
        return figure_text(figure, rounded)

    has_delegates = any(call.delegate is not None for call in entry.calls)
    if bound and bound.delegation and bound.delegation != entry.delegation:
        yield "At the upper bound", bound.delegation
    on_cpu = Counter(call.op for call in entry.calls if call.fallback)
    # Fewer are all in the table above.
    if on_cpu.total() > _MAX_ROWS:
        yield "Operators on the CPU", counts_text(dict(on_cpu.most_common()))
    if entry.operators or not entry.delegation:
        yield "Operators in TOSA" if entry.delegation else "Operators", counts_text(entry.operators or {})
    yield "MACs", text(lambda figures: figures.macs, count_text)
    if has_delegates:
        yield "MACs on the CPU", text(lambda figures: figures.cpu_macs, count_text)
    if has_delegates and entry.operators:
        yield "MACs in TOSA", text(lambda figures: figures.vgf_macs, count_text)
    if by_dtype := _macs_by_dtype_text(entry.macs_by_dtype):
        yield "MACs by type", by_dtype
    elif bound and (by_dtype := _macs_by_dtype_text(bound.macs_by_dtype)):
        yield "MACs by type", f"{by_dtype} at the upper bound"
    yield "Constants", text(lambda figures: figures.constant_bytes, bytes_text)
    if has_delegates:
        yield "Constants outside delegates", text(lambda figures: figures.cpu_constant_bytes, bytes_text)
        yield "Into and out of delegates", text(lambda figures: figures.boundary_bytes, bytes_text)
    if has_delegates or not entry.delegation:
        peak = text(lambda figures: figures.peak_activation_bytes, bytes_text)
        heading = "Peak inside a delegate" if has_delegates else "Peak activations"
        yield heading, peak + _peak_place_text(entry.peak, several_graphs)
        traffic = text(lambda figures: figures.traffic_bytes, bytes_text)
        traffic += ", with every result stored as the graph is written" if entry.traffic_bytes else ""
        yield "Traffic inside delegates" if has_delegates else "Activation traffic", traffic
        if any(each.fused.traffic_bytes != each.traffic_bytes for each in (entry, bound or entry)):
            fused = "if each accumulator is fused with its RESCALE and CLAMP"
            yield "Peak, fused", f"{text(lambda figures: figures.fused.peak_activation_bytes, bytes_text)}, {fused}"
            yield "Traffic, fused", text(lambda figures: figures.fused.traffic_bytes, bytes_text)
    if entry.planned_bytes is not None:
        yield "Planned memory", figure_text(entry.planned_bytes, bytes_text)
    yield from first_rows([("Note", note) for note in entry.notes])


def _check_rows(result: CheckedSummary) -> Iterator[Row]:
    # A program without a VGF needs no TOSA target.
    if result.segments or not result.methods:
        yield "Smallest target", str(result.requires)
    if result.first_error is not None:
        errors = plural(result.conformance_errors, "error")
        first = shortened(result.first_error, 100) + (", ..." if result.conformance_errors > 1 else "")
        yield "Conformance", f"{errors} ({first}); run `vgf-adapter check`"
    elif result.unchecked:
        yield "Conformance", f"no errors in what was checked (not checked: {listed(result.unchecked, 3, '; ')})"
    else:
        yield "Conformance", "no errors"
    yield from first_rows([("Warning", message) for message in result.warnings])


class _CostTables:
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
                _types_text(each.outputs, 2),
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


def _weight_tables(weights: Sequence[WeightSummary]) -> Iterator[Table]:
    """One for each role."""
    several_graphs = len({weight.graph for weight in weights}) > 1
    for role, title in _WEIGHT_TITLES.items():
        rows = [_weight_row(weight, several_graphs) for weight in weights if weight.role == role]
        yield Table(title, ("Module", "Constant", "Graph", "Type", ">Size", *_STATISTICS), rows)


def _weight_row(weight: WeightSummary, name_graph: bool) -> Row:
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


def first_rows(rows: Sequence[Row], limit: int = _MAX_ROWS) -> list[Row]:
    """The first rows, and one that counts the rest."""
    if len(rows) <= limit:
        return list(rows)
    blanks = [""] * (len(rows[0]) - 1)
    return [*rows[:limit], (f"and {len(rows) - limit:,} more", *blanks)]


def type_text(tensor: TensorSummary) -> str:
    """Such as `int8[1, 4]`."""
    return tensor.dtype + shape_text(tensor.shape)


def _types_text(tensors: Sequence[TensorSummary], limit: int) -> str:
    """The types of the first tensors."""
    return listed([type_text(tensor) for tensor in tensors], limit)


def figure_text(figure: int | None, rounded: Callable[[int | None], str]) -> str:
    """A large figure is given both ways, as in `354.9 k (354,896)`."""
    if figure is None or figure < _ROUNDED_FROM:
        return rounded(figure)
    return f"{rounded(figure)} ({exact(figure)})"


def counts_text(counts: dict[str, int]) -> str:
    """Such as `3: 2 ADD, 1 MUL`."""
    if not counts:
        return "none"
    return f"{sum(counts.values()):,}: " + ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _macs_by_dtype_text(macs: dict[str, int | None]) -> str:
    """Such as `int8 60.1 k (88.0%), fp32 8.2 k (12.0%)`. Empty if it would add nothing to their sum."""
    if not any(macs.values()):
        return ""
    if len(macs) == 1:
        return f"all {next(iter(macs))}"
    whole, parts = total(macs.values()), []
    for dtype in sorted(macs, key=lambda each: -(macs[each] or 0)):
        share = f" ({share_text(macs[dtype], whole)})" if whole else ""
        parts.append(f"the rest {UNKNOWN}" if dtype == UNKNOWN_TYPE else f"{dtype} {count_text(macs[dtype])}{share}")
    return ", ".join(parts)


def _peak_place_text(peak: PeakSummary | None, name_graph: bool) -> str:
    """What follows the figure of the peak, such as `, at ADD 0__op_7 (block)`."""
    if peak is None:
        return ""
    place = f"at {peak.op} {peak.node_id}" if peak.op else "at the start"
    if name_graph:
        place += f" of {peak.graph}"
    return f", {place}, in {peak.module}" if peak.module else f", {place}"
