"""The nodes of a program's method: what each call runs on, and what it costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from vgf_adapter.analysis.cost.totals import ModelCost, tensor_bytes
from vgf_adapter.builder import palette
from vgf_adapter.builder.drawing import Node
from vgf_adapter.builder.host_text import label
from vgf_adapter.ir import Call, Entry, Graph, Operator, Parameter
from vgf_adapter.ir.text import element_text, fixed_value_text
from vgf_adapter.ir.types import shape_text
from vgf_adapter.support.units import count_text, exact, listed, share_text

_MAX_NAMES = 50
_HOW_OFTEN = {"unknown": "in a loop", "never": "never called"}


def describe_calls(method: Entry, nodes: dict[str, Node], cost: ModelCost) -> None:
    """Gives the nodes of a method's graph their labels, colours and figures."""
    graph = method.graph
    for operator in graph.operators:
        _name_call(nodes[operator.id], operator)
        if operator.call:
            _describe_call(nodes[operator.id], operator, operator.call, graph, cost)
    for resource in graph.resources:
        if resource.role == "intermediate":
            nodes[resource.id].label = resource.id
    for port in method.inputs + method.outputs:
        _describe_port(nodes[port.node_id], port)


def _describe_call(node: Node, operator: Operator, call: Call, graph: Graph, cost: ModelCost) -> None:
    own, details = cost.operators[operator], []
    if own.macs != 0 or call.delegate:
        details.append(_macs_text(own.macs, cost.graphs[graph].macs if call.runs == "once" else None))
    if call.kind == "cond":
        details.append(operator.id)
    if call.branch is not None:
        details.append(f"if {call.branch.cond_id} is {'true' if call.branch.when else 'false'}")
    if call.runs in _HOW_OFTEN:
        details.append(_HOW_OFTEN[call.runs])
    node.details = details
    figures = {
        "MACs": own.macs,
        "constant bytes": own.constant_bytes,
        "input bytes": tensor_bytes(graph, operator.inputs) if operator.is_cpu_call or call.delegate else 0,
        "output bytes": own.activation_bytes,
    }
    remarks = [(heading, exact(figure)) for heading, figure in figures.items() if figure != 0]
    if call.kind == "kernel":
        remarks.append(("runs_on", "CPU, outside any delegate"))
    if call.delegate:
        remarks.append(("delegate", str(call.delegate.index)))
    if call.delegate and call.delegate.target:
        remarks.append(("declared_target", call.delegate.target))
    node.remarks = remarks


def calls_text(calls: Iterable[Operator], cost: ModelCost) -> str:
    """Such as `aten::convolution, 2 aten::sort`, with the costliest first."""
    costliest_first = sorted(calls, key=lambda call: -(cost.operators[call].macs or 0))
    counts = Counter(call.name for call in costliest_first)
    return listed([name if count == 1 else f"{count} {name}" for name, count in counts.items()], _MAX_NAMES)


def _name_call(node: Node, operator: Operator) -> None:
    """Quantising the interface and control flow are plumbing: no backend would take them."""
    if delegate := operator.delegate:
        node.label, node.style = f"{node.label}: delegate {delegate.index}", palette.DELEGATE
    elif operator.is_view:
        node.style = palette.CPU_PLUMBING
    else:
        node.label = f"CPU: {node.label}"
        node.style = palette.CPU_WORK if operator.falls_back else palette.CPU_PLUMBING


def _macs_text(macs: int | None, method_macs: int | None) -> str:
    if macs is None:
        return "MACs unknown"
    if macs == 0:
        return "no MACs"
    share = share_text(macs, method_macs)
    return f"{count_text(macs)} MACs" + (f", {share}" if share else "")


def _describe_port(node: Node, port: Parameter) -> None:
    remarks, value = [], fixed_value_text(port)
    if port.max_shape is not None:
        remarks.append(("largest shape", shape_text(port.max_shape)))
    if port.scale is not None:
        remarks += [("scale", element_text(port.scale)), ("zero point", str(port.zero_point))]
    if value is not None:
        remarks.append(("value", value))
    node.remarks = remarks
    if not port.is_tensor:
        node.label = label(f"{node.kind}: {port.type.dtype if value is None else value}")
