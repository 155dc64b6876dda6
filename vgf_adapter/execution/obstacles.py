"""Names what keeps a model from running, before any of it runs: an operator, a fault, or tensors that do not fit."""

from __future__ import annotations

import math
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence

from vgf_adapter.conformance.checker import check_model
from vgf_adapter.conformance.findings import Finding
from vgf_adapter.conformance.graph_targets import Device
from vgf_adapter.conformance.target import parse_target
from vgf_adapter.errors import UsageError
from vgf_adapter.execution.interface import TensorKey, made_calls, shown_graphs
from vgf_adapter.execution.kernels import require_kernel
from vgf_adapter.ir import Entry, Graph, Model, Operator, Value
from vgf_adapter.ir.arrays import numpy_type
from vgf_adapter.ir.walk import walk
from vgf_adapter.support.escaping import shell_word
from vgf_adapter.support.limits import MAX_TENSOR_BYTES
from vgf_adapter.support.units import bytes_text, listed, plural
from vgf_adapter.transforms.tosa_terms import declares_draft

_WHAT_IT_IS = {
    "shader": "is a shader, which only --backend vulkan runs",
    "placeholder": "stands for a module that could not be read",
    "tosa": "is computed by code that the application supplies",
}
"""By the operator's kind. Of TOSA's own operators, only CUSTOM cannot run."""
_DRAFT_TARGET = "TOSA-1.1+INT+FP+int64+mxfp"
"""A model that says it is TOSA 1.1 may use the types of the draft."""
_RULES_ON_DEPLOYMENT = ("mlir.form", "program.no-vgf", "target.")
"""These say where a graph may run, and not whether it has a result."""
_RULES_ON_VALUES = (
    *("indices.", "intdiv.zero", "integer.overflow", "mul.shift", "pow.domain", "rescale.scale", "shift.amount"),
)
_LEAST_BYTES_IN_MEMORY = 4
"""The reference model holds even an int8 in this many."""


def require_runnable(model: Model, entry: Entry, path: str, on_vulkan: bool = False) -> None:
    """Raises `UsageError` if there is a part that we cannot compute. Advice calls the model's file `path`."""
    for warning in model.file_warnings + (entry.graph.warnings if entry.graph.is_method else []):
        if warning.is_damage:
            raise UsageError(f"cannot run, as a part of it is damaged: {warning.message}")
    convert = f"vgf-adapter convert {shell_word(path)}"
    _require_runnable_calls(entry.graph, convert)
    for graph in shown_graphs(entry):
        if graph.is_method:
            continue
        if on_vulkan and (graph.encoding != "spirv" or model.format not in ("vgf", "pte")):
            raise UsageError("cannot run: Vulkan needs a VGF, which says what to bind and holds the weights")
        if obstacles := [each for each in _obstacles(graph) if not (on_vulkan and _runs_on_vulkan(each))]:
            first = _obstacle_within(obstacles[0]) or obstacles[0]
            what = _WHAT_IT_IS.get(first.kind, "is not an operator that TOSA defines")
            if first.shader and first.shader.code is None:
                what = "is a shader whose code the application supplies"
            advice = _slice_advice(graph, obstacles, convert, names_graph=len(model.graphs) > 1)
            raise UsageError(f"cannot run: {first.name} {first.id} {what}{_and_others(obstacles)}; {advice}")


def _require_runnable_calls(method: Graph, convert: str) -> None:
    calls = made_calls(method)
    if obstacles := [call for call in calls if _why_not(call)]:
        first = obstacles[0]
        runnable = [call for call in calls for _, graph in call.subgraphs if not _obstacles(graph)]
        sides = [f"{call.id} {'before' if calls.index(call) < calls.index(first) else 'after'} it" for call in runnable]
        advice = "the method has no VGF or TOSA delegate to run without it"
        if runnable:
            command = f"`{convert} --format tosa` writes a file of each to run"
            advice = f"the delegates around it can run alone ({listed(sides, 3)}): {command}"
        raise UsageError(f"cannot run: {first.name} ({first.id}) {_why_not(first)}{_and_others(obstacles)}; {advice}")
    for call in calls:
        if call.is_cpu_call:
            require_kernel(call)
    read = [value for call in calls for value in call.inputs] + [port.resource.origin for port in method.outputs]
    for value in read:
        resource = value.origin.resource
        constant = resource.buffer.initial if resource and resource.buffer else value.origin.constant
        if (constant and constant.stored is None) or (resource and resource.memory == "unknown"):
            reasons = "".join(f"; {warning.message}" for warning in method.warnings[:1])
            raise UsageError(f"cannot run: the method reads {value.id}, whose value is not in the program{reasons}")


def _why_not(call: Operator) -> str | None:
    assert call.call is not None
    if call.delegate and call.delegate.graph is None:
        return "is too damaged to read" if call.delegate.holds_tosa else "is a delegate that only its own backend runs"
    if call.call.kind == "jump" or call.call.runs == "unknown":
        return "is a part of a loop, and of a method's control flow only torch.cond can run"
    if call.call.kind == "unknown" or (call.call.kind == "move" and call.input("source") is None):
        return "is an instruction that we do not know"
    return None


def _runs_on_vulkan(operator: Operator) -> bool:
    return operator.shader is not None and operator.shader.code is not None


def _obstacles(graph: Graph) -> list[Operator]:
    return [operator for operator in graph.operators if _obstacle_within(operator)]


def _obstacle_within(operator: Operator) -> Operator | None:
    """The operator, or one in the regions that it calls, that the reference model cannot compute."""
    for each in [operator, *operators_within(operator)]:
        if each.kind not in ("tosa", "tosa-draft") or each.name == "CUSTOM":
            return each
    return None


def operators_within(operator: Operator) -> list[Operator]:
    """Those of the regions that it calls, however deeply."""
    if not operator.subgraphs:
        return []
    return [inner for graph in reversed(walk(called for _, called in operator.subgraphs)) for inner in graph.operators]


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
            slices.append((side, " ".join(f"{option} {shell_word(node_id)}" for node_id in node_ids)))
    if not slices:
        return "no TOSA operator comes before or after it"
    side, options = slices[0]
    advice = f"the part {side} it can: `{convert} {options} -o part.tosa`"
    return advice + (f", or `{slices[1][1]}` for the part after" if len(slices) > 1 else "")


def faults(model: Model, entry: Entry) -> list[Finding]:
    """The errors that `check` finds in what runs. The reference model computes something for many an invalid graph."""
    running = set(walk(shown_graphs(entry)))
    idle = {graph.id for graph in model.graphs if graph not in running}
    device = Device(parse_target(_DRAFT_TARGET) if declares_draft(model) else None)
    return [
        found
        for found in check_model(model, device).findings
        if found.severity == "error"
        and not found.rule.startswith(_RULES_ON_DEPLOYMENT)
        # A variable is declared for all graphs, wherever its declaration stands.
        and (found.graph not in idle or found.op == "VARIABLE")
    ]


def is_rule_on_values(fault: Finding) -> bool:
    """Whether it is a run-time rule, which `check` can judge because a constant breaks it."""
    return fault.rule.startswith(_RULES_ON_VALUES)


def refuse(errors: Sequence[Finding]) -> None:
    """Raises `UsageError` for the first, if there is any."""
    if errors:
        place = " ".join(filter(None, (errors[0].op, errors[0].node_id)))
        message = f"{errors[0].message} [{errors[0].rule}]"
        raise UsageError(f"cannot run: {message}" if place in message else f"cannot run: {place}: {message}")


def has_static_shapes(graph: Graph) -> bool:
    """Whether the size of every input and result is known."""
    results = [value for operator in graph.operators for value in operator.outputs]
    types = [port.type for port in graph.inputs] + [value.type for value in results]
    return all(each.element_count is not None for each in types)


def require_room(entry: Entry, wanted: Collection[TensorKey] = ()) -> None:
    """Raises `UsageError` if what the run needs at the least is too much. A tiny file can describe vast tensors.

    An unknown size counts as none.
    """
    graphs = walk(shown_graphs(entry))[::-1]
    for graph in graphs:
        for value in _tensors(graph):
            if _file_bytes(value) > MAX_TENSOR_BYTES:
                size = f"{value.id} is {value.type}, which takes {bytes_text(_file_bytes(value))}"
                raise UsageError(f"cannot run: {size}, and the limit for a tensor is 2 GiB")
    at_once = [operator.inputs + operator.outputs for graph in graphs for operator in graph.operators]
    at_once.append([port.resource.origin for port in entry.graph.inputs + entry.graph.outputs])
    _require(max(map(_memory_bytes, at_once)), _memory(), "of memory")
    on_disk = [_disk_bytes(graph, wanted) for graph in graphs]
    folder = tempfile.gettempdir()
    _require(max(on_disk), shutil.disk_usage(folder).free, f"free in {folder} (TMPDIR names another folder)")


def _require(needed: int, available: float, where: str) -> None:
    if needed > available:
        sizes = f"{bytes_text(needed)}, and there is {bytes_text(int(available))}"
        raise UsageError(f"cannot run: its tensors are too large; they need at least {sizes} {where}")


def _tensors(graph: Graph) -> Iterator[Value]:
    yield from (port.resource.origin for port in graph.inputs + graph.outputs)
    for operator in graph.declarations + graph.operators:
        # A constant that nothing reads is never expanded.
        if operator.name not in ("CONST", "CONST_SHAPE"):
            yield from operator.inputs + operator.outputs


def _file_bytes(value: Value) -> int:
    return (value.type.element_count or 0) * numpy_type(value.type.dtype).itemsize


def _memory_bytes(values: Iterable[Value]) -> int:
    distinct = {value.id: value for value in values}.values()
    return sum(max(_file_bytes(value), _LEAST_BYTES_IN_MEMORY * (value.type.element_count or 0)) for value in distinct)


def _disk_bytes(graph: Graph, wanted: Collection[TensorKey]) -> int:
    """The most at one time. Inputs, outputs and variables stay, and a result goes after its last reader."""
    lasting = [port.resource.origin for port in graph.inputs + graph.outputs]
    lasting += [value for each in graph.declarations if each.name == "VARIABLE" for value in each.outputs]
    lasting += [value for operator in graph.operators for value in operator.outputs if (graph.id, value.id) in wanted]
    lasting_sizes = {value.id: _file_bytes(value) for value in lasting}
    sizes: dict[str, int] = {}
    size = peak = 0
    for operator in reversed(graph.operators):
        for value in operator.inputs + operator.outputs:
            if value.origin.producer and value.id not in sizes and value.id not in lasting_sizes:
                sizes[value.id] = _file_bytes(value)
                size += sizes[value.id]
        peak = max(peak, size)
        size -= sum(sizes.pop(value.id, 0) for value in operator.outputs)
    return peak + sum(lasting_sizes.values())


def _memory() -> float:
    """The machine's, or less under `ulimit -v`. On Windows, an allocation that is too large fails at once."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return installed if limit == resource.RLIM_INFINITY else min(installed, limit)
