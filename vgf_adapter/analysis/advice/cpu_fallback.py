"""Operators of an ExecuTorch program that run on the CPU, where that splits a delegate or costs MACs."""

from __future__ import annotations

from collections.abc import Iterator

from vgf_adapter.analysis.advice.dataflow import Dataflow, connected_groups
from vgf_adapter.analysis.advice.piece import Advice, names_text
from vgf_adapter.analysis.cost.figures import Cost, total
from vgf_adapter.analysis.cost.macs import does_macs
from vgf_adapter.analysis.cost.totals import EntryCost, tensor_bytes
from vgf_adapter.ir import Graph, Operator
from vgf_adapter.support.units import count_text, share_text

# Each backend takes a pass over the method. A real program has a few, but a file can name any number.
_MOST_BACKENDS = 8


def cpu_fallbacks(flow: Dataflow, cost: EntryCost, costs: dict[Operator, Cost]) -> Iterator[Advice]:
    """Each connected group of CPU calls that lie between two delegates of one backend, or that do MACs."""
    splitting: set[Operator] = set()
    for backend in list(dict.fromkeys(call.name for call in cost.delegate_calls))[:_MOST_BACKENDS]:
        calls = [call for call in cost.delegate_calls if call.name == backend]
        splitting |= flow.between(calls)
    costly = [call for call in cost.cpu_operators if call in splitting or _costs_macs(call, costs)]
    for connected in connected_groups(costly + [each for each in flow.operators if each.is_view]):
        if group := [call for call in connected if not call.is_view]:
            yield _advice(flow.graph, cost, costs, group, splits=not splitting.isdisjoint(group))


def _costs_macs(call: Operator, costs: dict[Operator, Cost]) -> bool:
    """A dynamic shape or a missing formula makes the number unknown, but not 0."""
    return does_macs(call.name) and costs[call].macs != 0


def _advice(graph: Graph, cost: EntryCost, costs: dict[Operator, Cost], group: list[Operator], splits: bool) -> Advice:
    # The calls that quantise around an operator are there because of it, so it is the one to name.
    causes = [call for call in group if not call.is_quantising] or group
    effects = ["splits a delegate in two"] if splits else []
    if macs := total([costs[call].macs for call in group]):
        share = share_text(macs, cost.macs)
        effects.append(f"does {count_text(macs)} MACs" + (f", {share} of the method's" if share else ""))
    elif any(_costs_macs(call, costs) for call in group):
        effects.append("does MACs that cannot be counted")
    problem = f"the CPU runs {names_text(causes)}, which {' and '.join(effects)}"
    remedy = "see the partitioner's log for why it was left out, and rewrite it in operators that the backend takes"
    if not cost.delegate_calls:
        remedy = "the method calls no delegate, so see that it was exported with a partitioner"
    at = max(causes, key=lambda call: (costs[call].macs or 0, does_macs(call.name)))
    size = tensor_bytes(graph, [value for call in group for value in call.inputs + call.outputs])
    return Advice("cpu-fallback", graph, at, problem, remedy, len(group), size, "read and written by the CPU")
