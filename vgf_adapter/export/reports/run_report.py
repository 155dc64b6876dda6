"""The report of `run`, for people and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields

from vgf_adapter.analysis.numerics import LOWEST_DB
from vgf_adapter.conformance.findings import Finding
from vgf_adapter.execution.run_result import MAX_DISTINCT, ExpectedTensor, OutputResult, RunResult, TensorResult
from vgf_adapter.export.reports.check_report import finding_line, place, short_source
from vgf_adapter.export.reports.document import Block, Heading, Sentence, Table, json_report, linked
from vgf_adapter.ir.types import shape_text
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import listed, plural

_SHOWN_TENSORS = 20
_OUTPUT_COLUMNS = ("Output", "Type", ">Minimum", ">Maximum", ">Largest error", ">SQNR (dB)", "File")
_EXPECTED_COLUMNS = ("Name", "Result", ">Largest error", ">SQNR (dB)", "Measured at", "Note")
_BEFORE_FIRST_DIFFERENCE = 5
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
    entry = {
        "path": path,
        **empty,
        "status": "error",
        "method": None,
        "seed": None,
        "first_difference": None,
        "samples": 0,
        "device": None,
        "error": error,
    }
    return json_report({"files": [entry]})


def run_document(path: str, result: RunResult, list_all: bool) -> Iterator[Block]:
    """The outcome, the outputs, then the tensors: all of them with `list_all`, else the first few."""
    suspicious = [tensor for tensor in result.tensors if tensor.suspicion]
    others = [tensor for tensor in result.tensors if not tensor.suspicion]
    yield Heading(run_verdict(path, result))
    for found in result.findings:
        yield Sentence("  ", _finding_line(found))
    yield from (f"  {line}" for position, each in enumerate(result.outputs) for line in _over_samples(position, each))
    if result.method not in (None, "forward"):
        yield f"  The method that ran is {result.method}."
    if result.seed is not None:
        yield f"  The inputs that were not given are random, from the seed {result.seed}."
    if uncompared := [shortened(each.name, 100) for each in result.expected if each.as_expected is None]:
        yield f"  Not compared, as no tensor of the run stands for it: {listed(uncompared, 5)}."
    yield from (f"  {note}" for note in result.notes)

    # Each delegate numbers its nodes afresh.
    names_graph = len({tensor.graph for tensor in result.tensors}) > 2
    limit = None if list_all else _SHOWN_TENSORS
    yield from _expected_table(result.expected, limit, names_graph)
    yield from _tensor_table("Suspicious tensors", suspicious, limit, names_graph)
    yield Table("Outputs", _OUTPUT_COLUMNS, [_output_row(*each) for each in enumerate(result.outputs)])
    yield from _tensor_table("Other tensors" if suspicious else "Tensors", others, limit, names_graph)


def _over_samples(position: int, output: OutputResult) -> Iterator[str]:
    figures = []
    if output.sqnr_db is not None and output.worst_sample and output.worst_sample.sqnr_db is not None:
        worst = f"sample {output.worst_sample.index} is the worst, at {output.worst_sample.sqnr_db:.1f} dB"
        figures.append(f"the SQNR is {output.sqnr_db:.1f} dB, and {worst}")
    shares = {"agreement": output.top1_agreement, "accuracy": output.top1_accuracy}
    figures += [f"top-1 {name} is {share:.1%}" for name, share in shares.items() if share is not None]
    if figures:
        yield f"For {output.name or f'output_{position}'}, {'; '.join(figures)}."


def run_verdict(path: str, result: RunResult) -> str:
    """One line: whether the run passed, and why."""
    return f"{path}: {result.status} ({_reason(result, sum(bool(each.suspicion) for each in result.tensors))})"


def _finding_line(found: Finding) -> str:
    if found.op:
        return finding_line(found.severity, found.rule, place(found), found.message)
    # The message names the input or the output.
    return linked(finding_line(found.severity, found.rule, "", found.message), found.graph, found.node_id)


def _reason(result: RunResult, suspicious_count: int) -> str:
    compared = [output for output in result.outputs if output.as_expected is not None]
    inner = [each for each in result.expected if each.as_expected is not None]
    noun = "module" if all(each.is_module for each in result.expected) else "inner tensor"
    reasons = []
    if result.first_difference is not None:
        reasons.append(f"{shortened(result.first_difference, 100)} is the first {noun} that differs")
    elif inner:
        reasons.append(f"{plural(len(inner), noun)} as expected")
    if len(inner) < len(result.expected):
        reasons.append(f"{plural(len(result.expected) - len(inner), noun)} not compared")
    if wrong := [output for output in compared if not output.as_expected]:
        reasons.append(f"{plural(len(wrong), 'output')} not as expected")
    elif any(found.rule == "run.require" for found in result.findings):
        reasons.append("a run-time rule is broken")
    elif compared and len(compared) < len(result.outputs):
        reasons.append(f"{len(compared):,} of {len(result.outputs):,} outputs compared, and as expected")
    elif compared:
        reasons.append(f"{plural(len(compared), 'output')} as expected")
    suspicions = [plural(suspicious_count, "suspicious tensor")] if suspicious_count else []
    if result.device is not None:
        reasons.append("ran on Vulkan")
    if result.unmeasured:
        reasons.append(f"{plural(len(result.unmeasured), 'tensor')} not measured")
    return "; ".join((reasons or ["no run-time rule is broken"]) + suspicions)


def _comparison(compared: OutputResult | ExpectedTensor) -> list[str]:
    if compared.largest_error is None:
        is_known = compared.sqnr_db not in (None, LOWEST_DB)
        return (
            ["", ""]
            if compared.as_expected is None
            else ["unknown", f"{compared.sqnr_db:.1f}" if is_known else "unknown"]
        )
    return [_number(compared.largest_error), "equal" if compared.sqnr_db is None else f"{compared.sqnr_db:.1f}"]


def _output_row(position: int, output: OutputResult) -> list[str]:
    figures = [_number(output.minimum), _number(output.maximum), *_comparison(output)]
    return [output.name or f"output_{position}", output.dtype + shape_text(output.shape), *figures, output.file or ""]


def _expected_table(expected: Sequence[ExpectedTensor], limit: int | None, names_graph: bool) -> Iterator[Block]:
    """A short table shows the way into the first difference."""
    first = next((place for place, each in enumerate(expected) if each.as_expected is False), 0)
    start = 0 if limit is None else max(min(first - _BEFORE_FIRST_DIFFERENCE, len(expected) - limit), 0)
    rows = []
    for each in expected[start:][:limit]:
        verdict = {True: "as expected", False: "differs", None: "not compared"}[each.as_expected]
        node = f"{each.op or 'input'} {each.node_id}" + (f" in {each.graph}" if names_graph else "")
        name = linked(each.name, each.graph, each.node_id)
        rows.append([name, verdict, *_comparison(each), node if each.node_id else "", each.note or ""])
    yield Table("Expected inside the model, in the order that it runs", _EXPECTED_COLUMNS, rows)
    if len(rows) < len(expected):
        yield f"  and {len(expected) - len(rows):,} more; --all lists each one."


def _tensor_table(title: str, tensors: Sequence[TensorResult], limit: int | None, names_graph: bool) -> Iterator[Block]:
    shown = tensors[:limit]
    yield Table(title, _TENSOR_COLUMNS, [_tensor_row(tensor, names_graph) for tensor in shown])
    if len(shown) < len(tensors):
        yield f"  and {len(tensors) - len(shown):,} more; --all lists each one."


def _tensor_row(tensor: TensorResult, names_graph: bool) -> list[str]:
    return [
        linked(tensor.op or "input", tensor.graph, tensor.node_id),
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
