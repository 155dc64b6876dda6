"""Memory as a driver would have it: an accumulator is fused with its RESCALE and its CLAMP, and never stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from vgf_adapter.analysis.cost.figures import largest, total
from vgf_adapter.analysis.cost.totals import live_bytes
from vgf_adapter.ir import Entry, Graph, Operator, Value
from vgf_adapter.ir.graph import CONVOLUTIONS
from vgf_adapter.ir.walk import walk

_ACCUMULATING = (*CONVOLUTIONS, "MATMUL")
_FOLLOWERS = ("RESCALE", "CLAMP")


@dataclass(frozen=True)
class MemoryUse:
    """A figure that cannot be known is None."""

    peak_activation_bytes: int | None
    traffic_bytes: int | None
    """The activations that operators read, plus those that they write."""


_UNKNOWN = MemoryUse(None, None)


def memory_use(entries: Sequence[Entry], fused: bool) -> MemoryUse:
    """Of one call of each entry, as written or fused. Of a method, only what is inside its delegates counts."""
    uses: dict[Graph, MemoryUse] = {}
    for graph in reversed(walk(entry.graph for entry in entries)):
        uses[graph] = _of_graph(graph, _chains(graph) if fused else [], uses)
    peaks = [uses[entry.graph].peak_activation_bytes for entry in entries]
    traffic = [uses[entry.graph].traffic_bytes for entry in entries]
    return MemoryUse(largest(peaks), total(traffic)) if entries else _UNKNOWN


def _chains(graph: Graph) -> list[list[Value]]:
    """The results of each run of operators that becomes one. Only the last of them is stored."""
    stored = {resource.origin for resource in graph.resources}
    chains = []
    for operator in graph.operators:
        if operator.name in _ACCUMULATING and len(operator.outputs) == 1:
            chain = [operator.outputs[0]]
            for name in _FOLLOWERS:
                uses = graph.users(chain[-1]) if chain[-1] not in stored else ()
                if len(uses) == 1 and uses[0].operator.name == name and uses[0].position == 0:
                    chain += uses[0].operator.outputs[:1]
            chains.append(chain)
    return chains


def _of_graph(graph: Graph, chains: list[list[Value]], callees: dict[Graph, MemoryUse]) -> MemoryUse:
    operators = graph.operators
    live: Sequence[int | None] = [0] * (len(operators) + 2) if graph.is_method else live_bytes(graph, chains)
    unstored = {value for chain in chains for value in chain[:-1]}
    peaks, traffic = [live[0], live[-1]], []
    for operator, alive in zip(operators, live[1:-1], strict=True):
        if operator.subgraphs or operator.delegate or operator.kind == "placeholder":
            inside = _inside(operator, callees)
            peaks.append(total([alive, inside.peak_activation_bytes]))
            traffic.append(inside.traffic_bytes)
        elif not graph.is_method:
            moved = {value.origin for value in operator.inputs + operator.outputs} - unstored
            traffic += [each.type.byte_size for each in moved if not each.constant and each.type.dtype != "shape"]
        peaks.append(alive)
    return MemoryUse(largest(peaks), total(traffic))


def _inside(operator: Operator, callees: dict[Graph, MemoryUse]) -> MemoryUse:
    """Of two regions, the one that needs more counts. How often a loop or a method's branch runs is unknown."""
    if operator.call and operator.call.runs == "never":
        return MemoryUse(0, 0)
    uses = [callees[graph] for _, graph in operator.subgraphs] or [_UNKNOWN]
    runs_once = operator.runs_once and operator.name != "WHILE_LOOP"
    traffic = largest([each.traffic_bytes for each in uses]) if runs_once else None
    return MemoryUse(largest([each.peak_activation_bytes for each in uses]), traffic)
