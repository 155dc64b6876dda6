"""The report of `inspect` for people. A program gets a part for each method, since their costs do not add up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

from vgf_adapter.analysis.summary.fields import (
    CallSummary,
    EntrySummary,
    Figures,
    MethodSummary,
    PortSummary,
    SummaryOptions,
)
from vgf_adapter.export.reports.document import Block, Heading, Table
from vgf_adapter.export.reports.inspection.result import InspectResult
from vgf_adapter.export.reports.inspection.tables import CostTables
from vgf_adapter.export.reports.inspection.weights import weight_tables
from vgf_adapter.export.reports.inspection.wording import (
    MAX_ROWS,
    Row,
    counts_text,
    figure_text,
    first_rows,
    macs_by_dtype_text,
    peak_place_text,
    type_text,
    types_text,
)
from vgf_adapter.ir.shader import Descriptor
from vgf_adapter.ir.types import shape_text
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import bytes_text, count_text, listed, plural, share_text


def inspection_document(result: InspectResult, options: SummaryOptions) -> Iterator[Block]:
    """`options` are those that the result was made with."""
    yield Heading(f"{result.path}: {result.format_name}")
    of_file = list(_check_rows(result))
    if len(result.methods) > 1:
        yield from _several_methods(result, options, of_file)
    else:
        if result.delegation:
            yield f"  {result.delegation}"
        yield from _entry_blocks(result, result, options, of_file)
    yield from weight_tables(result.weights or ())


def _several_methods(result: InspectResult, options: SummaryOptions, of_file: list[Row]) -> Iterator[Block]:
    working = [method for method in result.methods if not _is_constant(method)]
    rows: list[Row] = [(f"Method {method.name}", method.delegation or "") for method in working]
    rows += [(f"Method {method.name}", _constant_text(method)) for method in result.methods if _is_constant(method)]
    yield Table("", ("", ""), first_rows(rows) + of_file)
    for method in working[:MAX_ROWS]:
        yield Heading(f"{method.name}: {method.delegation}")
        yield from _entry_blocks(result, method, options, [])
    if len(working) > MAX_ROWS:
        yield Heading(f"{plural(len(working) - MAX_ROWS, 'more method')}; pick one with --method")


def _is_constant(method: MethodSummary) -> bool:
    """Whether it only hands back stored values, as `get_max_seq_len` does."""
    return not method.calls and not method.inputs


def _constant_text(method: MethodSummary) -> str:
    results = [type_text(port) if port.value is None else shortened(port.value, 100) for port in method.outputs or ()]
    return f"returns {listed(results, 5) or 'nothing'}"


def _entry_blocks(
    result: InspectResult, entry: EntrySummary, options: SummaryOptions, of_file: list[Row]
) -> Iterator[Block]:
    """`entry` is the whole model or one of its methods. `of_file` has the rows that hold for all methods."""
    segments, modules = list(result.segments), list(result.modules)
    if isinstance(entry, MethodSummary):
        called = {call.graph for call in entry.calls}
        segments = [segment for segment in segments if segment.graph in called]
        modules = [module for module in modules if module.graph == entry.graph]
    graph_count = len({segment.graph for segment in segments})
    tables = CostTables(entry, options, several_graphs=graph_count > 1)
    # The operators of a program lie in its delegates, which have a table of their own.
    title, where = ("Interface and cost", " in VGFs") if entry.delegation else ("", "")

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
            types_text(call.inputs, 3),
            types_text(call.outputs, 2),
        )
        for call in calls
    ]
    columns = ("Operator", *_cost_columns(options), "Inputs", "Outputs")
    return Table("On the CPU", columns, first_rows(rows, max(MAX_ROWS, options.top)))


def _delegate_table(result: InspectResult, entry: EntrySummary, options: SummaryOptions) -> Table:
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
    return Table("Delegates", columns, first_rows(rows, max(MAX_ROWS, options.top)))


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
    if on_cpu.total() > MAX_ROWS:
        yield "Operators on the CPU", counts_text(dict(on_cpu.most_common()))
    if entry.operators or not entry.delegation:
        yield "Operators in VGFs" if entry.delegation else "Operators", counts_text(entry.operators or {})
    yield "MACs", text(lambda figures: figures.macs, count_text)
    if has_delegates:
        yield "MACs on the CPU", text(lambda figures: figures.cpu_macs, count_text)
    if has_delegates and entry.operators:
        yield "MACs in VGFs", text(lambda figures: figures.vgf_macs, count_text)
    if by_dtype := macs_by_dtype_text(entry.macs_by_dtype):
        yield "MACs by type", by_dtype
    elif bound and (by_dtype := macs_by_dtype_text(bound.macs_by_dtype)):
        yield "MACs by type", f"{by_dtype} at the upper bound"
    yield "Constants", text(lambda figures: figures.constant_bytes, bytes_text)
    if has_delegates:
        yield "Constants outside delegates", text(lambda figures: figures.cpu_constant_bytes, bytes_text)
        yield "Into and out of delegates", text(lambda figures: figures.boundary_bytes, bytes_text)
    if has_delegates or not entry.delegation:
        peak = text(lambda figures: figures.peak_activation_bytes, bytes_text)
        heading = "Peak inside a delegate" if has_delegates else "Peak activations"
        yield heading, peak + peak_place_text(entry.peak, several_graphs)
    if entry.planned_bytes is not None:
        yield "Planned memory", figure_text(entry.planned_bytes, bytes_text)
    yield from first_rows([("Note", note) for note in entry.notes])


def _check_rows(result: InspectResult) -> Iterator[Row]:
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
    if result.advice_count:
        yield "Advice", f"{plural(result.advice_count, 'piece')}; run `vgf-adapter check --advice`"
    else:
        yield "Advice", "none" if result.complete else "none on what was checked"
    yield from first_rows([("Warning", message) for message in result.warnings])
