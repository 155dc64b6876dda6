"""The nodes of a program's method: what each call runs on, and what it costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from vgf_adapter.builder import palette
from vgf_adapter.builder.drawing import Node
from vgf_adapter.builder.host_text import label
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.ir import Method, Operator
from vgf_adapter.ir.program import MethodPort
from vgf_adapter.ir.text import element_text
from vgf_adapter.ir.types import shape_text
from vgf_adapter.support.units import count_text, exact, listed, share_text

if TYPE_CHECKING:
    from vgf_adapter.analysis.cost.program import MethodCost

_MAX_NAMES = 50
_HOW_OFTEN = {"unknown": "in a loop", "never": "never called"}


def describe_calls(method: Method, nodes: dict[str, Node], facts: ModelFacts) -> None:
    """Gives the nodes of a method's graph their labels, colours and figures."""
    cost = facts.cost.methods[method]
    fallen_back = set(cost.cpu_operators)
    for operator, call_cost in cost.calls.items():
        node, call = nodes[operator.id], method.calls[operator.id]
        _name_call(node, method, operator, operator in fallen_back)
        details = []
        if call_cost.macs != 0 or call.kind == "delegate":
            details.append(_macs_text(call_cost.macs, cost.macs if call.runs == "once" else None))
        if call.kind == "cond":
            details.append(operator.id)
        if call.branch is not None:
            details.append(f"if {call.branch.cond_id} is {'true' if call.branch.when else 'false'}")
        if call.runs in _HOW_OFTEN:
            details.append(_HOW_OFTEN[call.runs])
        node.details = details
        figures = {
            "MACs": call_cost.macs,
            "constant bytes": call_cost.constant_bytes,
            "input bytes": call_cost.input_bytes,
            "output bytes": call_cost.output_bytes,
        }
        node.remarks = [(heading, exact(figure)) for heading, figure in figures.items() if figure != 0]

    for resource in method.graph.resources:
        if resource.role == "intermediate":
            nodes[resource.id].label = resource.id
    for port in method.inputs + method.outputs:
        _describe_port(nodes[port.node_id], port)


def run_once(method: Method, calls: Iterable[Operator]) -> bool:
    """Whether each call runs exactly once. With a branch or a loop, their sum is not what one run costs."""
    return all(method.calls[call.id].runs == "once" and method.calls[call.id].branch is None for call in calls)


def calls_text(calls: Iterable[Operator], cost: MethodCost) -> str:
    """Such as `aten::convolution, 2 aten::sort`, with the costliest first."""
    costliest_first = sorted(calls, key=lambda call: -(cost.calls[call].macs or 0))
    counts = Counter(call.name for call in costliest_first)
    return listed([name if count == 1 else f"{count} {name}" for name, count in counts.items()], _MAX_NAMES)


def _name_call(node: Node, method: Method, operator: Operator, has_fallen_back: bool) -> None:
    """Quantising the interface and control flow are plumbing: no backend would take them."""
    if delegate := method.delegate(operator):
        node.label, node.style = f"{node.label}: delegate {delegate.index}", palette.DELEGATE
    elif method.is_view(operator):
        node.style = palette.CPU_PLUMBING
    else:
        node.label = f"CPU: {node.label}"
        node.style = palette.CPU_WORK if has_fallen_back else palette.CPU_PLUMBING


def _macs_text(macs: int | None, method_macs: int | None) -> str:
    if macs is None:
        return "MACs unknown"
    if macs == 0:
        return "no MACs"
    share = share_text(macs, method_macs)
    return f"{count_text(macs)} MACs" + (f", {share}" if share else "")


def _describe_port(node: Node, port: MethodPort) -> None:
    remarks = []
    if port.max_shape is not None:
        remarks.append(("largest shape", shape_text(port.max_shape)))
    if port.scale is not None:
        remarks += [("scale", element_text(port.scale)), ("zero point", str(port.zero_point))]
    if port.value is not None:
        remarks.append(("value", port.value))
    node.remarks = remarks
    if not port.is_tensor:
        node.label = label(f"{node.kind}: {port.type.dtype if port.value is None else port.value}")
