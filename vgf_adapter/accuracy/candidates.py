"""Lists the float tensors that a rounded tensor may stand for, from the two graphs alone, the likeliest first.

Their order matters. The step of a tensor's integers is not known, so any multiple of its counterpart fits them too.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from vgf_adapter.accuracy.tensor_graph import (
    TensorGraph,
    TensorNode,
    downstream,
    is_activation_table,
    is_rounded,
    only_converts,
    sums_products,
    upstream,
)
from vgf_adapter.execution.interface import TensorKey

_SPARE = 10
"""A TABLE stands for several float operators."""


class Candidates:
    """Takes the float model, and the keys of the tensors that its run has computed."""

    def __init__(self, flow: TensorGraph, computed: Collection[TensorKey]) -> None:
        self._computed = computed
        self._sources = [node for node in flow.nodes if not node.operands]
        from_inputs = {*flow.inputs, *downstream(flow.inputs, lambda _: True)}
        self._without_inputs = [node for node in flow.nodes if node not in from_inputs]

    def of_constant(self, constant: TensorNode) -> list[TensorNode]:
        """The float model may work out what the quantiser has stored, such as resized position embeddings."""
        return [node for node in self._without_inputs if self._may_pair(node, constant)]

    def of_result(
        self,
        result: TensorNode,
        work: Sequence[TensorNode],
        parents: Mapping[TensorNode, TensorNode],
        rounded: Collection[TensorNode],
    ) -> list[TensorNode]:
        """`work` computes `result` from the `parents`, which are given with their counterparts.

        `rounded` has the float tensors that are known to be rounded. No candidate lies beyond one of those.
        """
        most = _SPARE + sum(node.size == result.size for node in work)
        # Depth limits the search, and number does not: a convolution may be cut into any number of groups.
        depths: dict[TensorNode, int] = {}
        for node in self._computed_from(parents.values(), rounded):
            depths[node] = max((depths.get(each, 0) for each in node.operands.values()), default=0)
            depths[node] += self._may_pair(node, result)
        found = [node for node, depth in depths.items() if depth <= most and self._may_pair(node, result)]
        if len(parents) == 1:
            ((parent, counterpart),) = parents.items()
            again = [counterpart] if counterpart.size == result.size else []
            found = again + found if all(map(only_converts, work)) else found + again
            if _is_only_path(parent, work):
                found = _bypassed_last(found, counterpart)
        known = {*rounded, *parents.values()}
        if is_activation_table(result):
            # All of a small tensor may fall on one entry, and anything fits that.
            found.sort(key=lambda node: all(map(_is_linear, _between(known, node))))
        # At the end of a faint residual branch lies a tensor much like the one at its start.
        has_products = any(map(sums_products, work))
        found.sort(key=lambda node: any(map(sums_products, _between(known, node))) != has_products)
        return found

    def _may_pair(self, node: TensorNode, quantised: TensorNode) -> bool:
        is_alike = node.size == quantised.size and node.dtype == "fp32" and not node.is_layout
        return is_alike and node.key in self._computed

    def _computed_from(self, parents: Collection[TensorNode], rounded: Collection[TensorNode]) -> list[TensorNode]:
        """From all of the parents, in running order. If there are none, from nothing that is rounded."""
        if not parents:
            beyond = set(downstream(rounded, lambda _: True))
            return [node for node in [*self._sources, *downstream(self._sources, lambda _: True)] if node not in beyond]
        first, *others = (downstream([parent], lambda node: node not in rounded) for parent in parents)
        shared = set(first).intersection(*others)
        return [node for node in first if node in shared]


def _between(known: set[TensorNode], result: TensorNode) -> list[TensorNode]:
    """The results that lead from some known tensors to this one, with itself."""
    nodes = [] if result in known else [*upstream([result], lambda node: node not in known), result]
    return [node for node in nodes if node.operator and node not in known]


def _is_linear(node: TensorNode) -> bool:
    has_constant = any(operand.value.constant for operand in list(node.operands.values())[:2])
    return node.is_layout or (node.name in ("ADD", "SUB", "MUL") and has_constant)


def _is_only_path(operand: TensorNode, work: Sequence[TensorNode]) -> bool:
    """Whether the operand goes through these operators one after the other, and nowhere else."""
    path = {operand, *downstream([operand], lambda each: not is_rounded(each))}
    is_read_once = all(sum(each in path for each in node.operands.values()) <= 1 for node in work)
    return is_read_once and path <= {operand, *work}


def _bypassed_last(candidates: list[TensorNode], operand: TensorNode) -> list[TensorNode]:
    """Clipped, GELU's `x / sqrt(2)` looks like GELU's result. But `x` has a way around it, and none around that."""
    end = max((node.place for node in candidates), default=0)

    def is_bypassed(node: TensorNode) -> bool:
        around = downstream([operand], lambda each: each is not node and each.place < end)
        after = downstream([node], lambda each: each.place < end)
        return node is not operand and bool(set(candidates).intersection(around, after))

    return sorted(candidates, key=is_bypassed)
