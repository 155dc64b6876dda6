"""Names what keeps a model from running, and the part of it that can run."""

from __future__ import annotations

import shlex

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.entry import Entry
from vgf_adapter.execution.methods import is_runnable, made_calls
from vgf_adapter.execution.regions import operators_within
from vgf_adapter.ir import Graph, Method, Operator
from vgf_adapter.support.units import listed, plural

_WHAT_IT_IS = {
    "shader": "is a shader",
    "placeholder": "stands for a module that could not be read",
    "tosa": "is computed by code that the application supplies",
}
"""By the operator's kind. Of TOSA's own operators, only CUSTOM cannot run."""


def require_runnable(entry: Entry, path: str) -> None:
    """Raises `UsageError` if the reference model cannot compute all of it. Advice calls the model's file `path`."""
    for warning in entry.model.file_warnings:
        if warning.is_damage:
            raise UsageError(f"cannot run, as a part of it is damaged: {warning.message}")
    convert = f"vgf-adapter convert {shlex.quote(path)}"
    if entry.method:
        _require_runnable_calls(entry.method, convert)
    graphs = entry.graphs[1:] if entry.method else entry.graphs
    for graph in graphs:
        if obstacles := _obstacles(graph):
            first = _obstacle_within(obstacles[0]) or obstacles[0]
            what = _WHAT_IT_IS.get(first.kind, "is not an operator that TOSA defines")
            advice = _slice_advice(graph, obstacles, convert, names_graph=len(entry.model.graphs) > 1)
            raise UsageError(f"cannot run: {first.name} {first.id} {what}{_and_others(obstacles)}; {advice}")


def _require_runnable_calls(method: Method, convert: str) -> None:
    calls = made_calls(method)
    obstacles = [call for call in calls if not is_runnable(call)]
    if not obstacles:
        return
    first = next((call for call in obstacles if call.is_cpu_call or call.delegate), obstacles[0])
    what = "is not a VGF delegate" if first.delegate else "runs on the CPU"
    runnable = [call.id for call in calls for _, graph in call.subgraphs if not _obstacles(graph)]
    advice = "only a VGF delegate of TOSA operators can run, and the method has none"
    if runnable:
        command = f"`{convert} --format tosa`"
        advice = f"each VGF delegate ({listed(runnable, 3)}) can run alone, from the file that {command} writes for it"
    raise UsageError(f"cannot run: {first.name} ({first.id}) {what}{_and_others(obstacles)}; {advice}")


def _obstacles(graph: Graph) -> list[Operator]:
    return [operator for operator in graph.operators if _obstacle_within(operator)]


def _obstacle_within(operator: Operator) -> Operator | None:
    """The operator, or one in the regions that it calls, that the reference model cannot compute."""
    for each in [operator, *operators_within(operator)]:
        if each.kind not in ("tosa", "tosa-draft") or each.name == "CUSTOM":
            return each
    return None


def _and_others(obstacles: list[Operator]) -> str:
    return f" ({plural(len(obstacles) - 1, 'other')} cannot run either)" if len(obstacles) > 1 else ""


def _slice_advice(graph: Graph, obstacles: list[Operator], convert: str, names_graph: bool) -> str:
    before = [value.origin.producer for value in obstacles[0].inputs]
    after = [use.operator for value in obstacles[-1].outputs for use in graph.users(value)]
    prefix = f"{graph.id}/" if names_graph else ""
    slices = []
    for side, option, operators in (("before", "--to", before), ("after", "--from", after)):
        node_ids = dict.fromkeys(prefix + operator.id for operator in operators if operator)
        if node_ids:
            slices.append((side, " ".join(f"{option} {shlex.quote(node_id)}" for node_id in node_ids)))
    if not slices:
        return "no TOSA operator comes before or after it"
    side, options = slices[0]
    advice = f"the part {side} it can: `{convert} {options} -o part.tosa`"
    return advice + (f", or `{slices[1][1]}` for the part after" if len(slices) > 1 else "")
