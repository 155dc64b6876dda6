"""Finds the first operator whose result differs between the runs of two models."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from vgf_adapter.accuracy.similarity import best_sqnr, direct_distance
from vgf_adapter.analysis.numerics import FirstDifference
from vgf_adapter.execution.interface import counterpart_positions, interface
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir import Entry
from vgf_adapter.ir.text import location_text

NodeKey = tuple[str, str]
"""A graph's id and a node's."""


class CompleteRun(NamedTuple):
    """A run that ended, with the file of every tensor still in place."""

    entry: Entry
    tensors: Sequence[Tensor]
    """In program order, so the inputs come first."""
    outputs: Sequence[Tensor]


def first_difference(
    old: CompleteRun, new: CompleteRun, old_nodes: Mapping[NodeKey, NodeKey]
) -> FirstDifference | None:
    """`old_nodes` gives the old model's counterpart of each node of the new one that has any.

    An added operator has none. It is compared with what the old model has in its place: the same operand of the first
    matched operator that differs, or the same output.
    """
    paired = counterparts(old, new, old_nodes)
    positions = counterpart_positions(interface(new.entry, "output"), interface(old.entry, "output"))
    suspects = {new.outputs[ours]: old.outputs[theirs] for ours, theirs in positions.items()}
    for tensor, counterpart in paired.items():
        if _differ(counterpart, tensor):
            suspects |= _operands_in_the_same_place(counterpart, tensor)
            suspects[tensor] = counterpart
            break
    for tensor in new.tensors:
        if tensor.operator is not None and tensor in suspects:
            counterpart = paired.get(tensor, suspects[tensor])
            if _differ(counterpart, tensor):
                return _described(counterpart, tensor)
    return None


def rewired_outputs(old: CompleteRun, new: CompleteRun) -> Iterator[str]:
    """A note for each output that differs though there is no first difference, as when the last operator is removed."""
    outputs = interface(new.entry, "output")
    for ours, theirs in counterpart_positions(outputs, interface(old.entry, "output")).items():
        old_tensor, new_tensor = old.outputs[theirs], new.outputs[ours]
        if _differ(old_tensor, new_tensor):
            origins = f"{_origin(old_tensor)} in the old model, and from {_origin(new_tensor)} in the new"
            yield f"the operators that both models have agree, but {outputs[ours]} comes from {origins}"


def _origin(tensor: Tensor) -> str:
    return f"{tensor.operator.name} {tensor.node_id}" if tensor.operator else tensor.node_id


def counterparts(old: CompleteRun, new: CompleteRun, old_nodes: Mapping[NodeKey, NodeKey]) -> dict[Tensor, Tensor]:
    """The old tensor for each result of a matched operator, in the order that the new model runs."""
    old_results = _results_by_node(old.tensors)
    paired: dict[Tensor, Tensor] = {}
    for node, results in _results_by_node(new.tensors).items():
        if node in old_nodes:
            paired |= zip(results, old_results.get(old_nodes[node], []), strict=False)
    return paired


def _results_by_node(tensors: Sequence[Tensor]) -> dict[NodeKey, list[Tensor]]:
    results = defaultdict(list)
    for tensor in tensors:
        if tensor.operator is not None:
            results[tensor.graph.id, tensor.node_id].append(tensor)
    return results


def _operands_in_the_same_place(old: Tensor, new: Tensor) -> dict[Tensor, Tensor]:
    """One of another type or size, as after an added CAST or PAD, may be harmless, so it is left out."""
    if len(new.sources) != len(old.sources):
        return {}
    pairs = zip(new.sources, old.sources, strict=True)
    return {ours: theirs for ours, theirs in pairs if (ours.type.dtype, ours.size) == (theirs.type.dtype, theirs.size)}


def _differ(old: Tensor, new: Tensor) -> bool:
    """The same values in another layout are no difference."""
    apart = direct_distance(old, new)
    if apart is not None:
        return apart.sqnr_db is not None
    return old.size != new.size or best_sqnr(old, new) is not None


def _described(old: Tensor, new: Tensor) -> FirstDifference:
    assert new.operator is not None
    apart = direct_distance(old, new)
    return FirstDifference(
        op=new.operator.name,
        old_node_id=old.node_id,
        new_node_id=new.node_id,
        old_graph=old.graph.id,
        new_graph=new.graph.id,
        source=location_text(new.operator),
        largest_error=apart.largest_error if apart else None,
        sqnr_db=apart.sqnr_db if apart else None,
    )
