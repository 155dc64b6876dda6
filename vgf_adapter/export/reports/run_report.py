"""The report of `run`, for people and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields

from vgf_adapter.execution.run_result import MAX_DISTINCT, OutputResult, RunResult, TensorResult
from vgf_adapter.export.reports.check_report import finding_line, place, short_source
from vgf_adapter.export.reports.document import Block, Heading, Table, json_report
from vgf_adapter.ir.types import shape_text
from vgf_adapter.support.units import plural

_SHOWN_TENSORS = 20
_OUTPUT_COLUMNS = ("Output", "Type", ">Minimum", ">Maximum", ">Largest error", ">SQNR (dB)", "File")
_TENSOR_COLUMNS = (
    *("Operator", "Node", "Type", ">Minimum", ">Maximum", ">Distinct", ">At limits", ">NaN", ">Infinite"),
    *("Looks wrong", "Source"),
)


def run_json(path: str, result: RunResult) -> bytes:
    """Every field of the result."""
    return json_report({"files": [{"path": path, **asdict(result)}]})


def run_error_json(path: str, error: str) -> bytes:
    """The same keys, for a model that did not run."""
    empty: dict[str, object] = {field.name: [] for field in fields(RunResult)}
    entry = {"path": path, **empty, "status": "error", "method": None, "seed": None, "error": error}
    return json_report({"files": [entry]})


def run_document(path: str, result: RunResult, list_all: bool) -> Iterator[Block]:
    """The outcome, the outputs, then the tensors: all of them with `list_all`, else the first few."""
    suspicious = [tensor for tensor in result.tensors if tensor.suspicion]
    others = [tensor for tensor in result.tensors if not tensor.suspicion]
    yield Heading(f"{path}: {result.status} ({_reason(result, len(suspicious))})")
    for found in result.findings:
        yield f"  {finding_line(found.severity, found.rule, place(found) if found.op else '', found.message)}"
    if result.method not in (None, "forward"):
        yield f"  The method that ran is {result.method}."
    if result.seed is not None:
        yield f"  The inputs that were not given are random, from the seed {result.seed}."
    yield from (f"  {note}" for note in result.notes)

    # Each delegate numbers its nodes afresh.
    names_graph = len({tensor.graph for tensor in result.tensors}) > 2
    limit = None if list_all else _SHOWN_TENSORS
    yield from _tensor_table("Suspicious tensors", suspicious, limit, names_graph)
    yield Table("Outputs", _OUTPUT_COLUMNS, [_output_row(*each) for each in enumerate(result.outputs)])
    yield from _tensor_table("Other tensors" if suspicious else "Tensors", others, limit, names_graph)


def _reason(result: RunResult, suspicious_count: int) -> str:
    compared = [output for output in result.outputs if output.as_expected is not None]
    wrong = [output for output in compared if not output.as_expected]
    if wrong:
        reason = f"{plural(len(wrong), 'output')} not as expected"
    elif result.findings:
        reason = "a run-time rule is broken"
    elif not compared:
        reason = "no run-time rule is broken"
    elif len(compared) < len(result.outputs):
        reason = f"{len(compared):,} of {len(result.outputs):,} outputs compared, and as expected"
    else:
        reason = f"{plural(len(compared), 'output')} as expected"
    return f"{reason}; {plural(suspicious_count, 'suspicious tensor')}" if suspicious_count else reason


def _output_row(position: int, output: OutputResult) -> list[str]:
    comparison = ["", ""]
    if output.largest_error == 0:
        comparison = ["0", "equal"]
    elif output.largest_error is not None:
        comparison = [_number(output.largest_error), f"{output.sqnr_db:.1f}"]
    elif output.as_expected is not None:
        comparison = ["unknown", "unknown"]
    figures = [_number(output.minimum), _number(output.maximum), *comparison]
    return [output.name or f"output_{position}", output.dtype + shape_text(output.shape), *figures, output.file or ""]


def _tensor_table(title: str, tensors: Sequence[TensorResult], limit: int | None, names_graph: bool) -> Iterator[Block]:
    shown = tensors[:limit]
    yield Table(title, _TENSOR_COLUMNS, [_tensor_row(tensor, names_graph) for tensor in shown])
    if len(shown) < len(tensors):
        yield f"  and {len(tensors) - len(shown):,} more; --all lists each one."


def _tensor_row(tensor: TensorResult, names_graph: bool) -> list[str]:
    return [
        tensor.op or "input",
        f"{tensor.id} in {tensor.graph}" if names_graph else tensor.id,
        tensor.dtype + shape_text(tensor.shape),
        _number(tensor.minimum),
        _number(tensor.maximum),
        f"{tensor.distinct:,}" + ("+" if tensor.distinct == MAX_DISTINCT else ""),
        _share(tensor.share_at_limits),
        f"{tensor.nan_count:,}" if tensor.nan_count else "",
        f"{tensor.infinity_count:,}" if tensor.infinity_count else "",
        tensor.suspicion or "",
        short_source(tensor.source) or "",
    ]


def _share(share: float | None) -> str:
    if not share:
        return ""
    return "<0.1%" if share < 0.001 else f"{share:.1%}"


def _number(figure: int | float | None) -> str:
    if figure is None:
        return "none"
    return f"{figure:,}" if isinstance(figure, int) else f"{figure:.4g}"
