"""TRANSPOSEs that cancel or merge, side by side or across elementwise operators, or that a RESHAPE could do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from vgf_adapter.analysis.advice.dataflow import ELEMENTWISE, Dataflow, Pattern
from vgf_adapter.analysis.advice.piece import Advice, names_text, written_bytes
from vgf_adapter.ir import Operator
from vgf_adapter.support.units import listed

# The other operands, such as a zero point or a table, are the same in every layout.
_DATA_OPERANDS = ("input", "input1", "input2", "input3")
_IDS_SHOWN = 3


def permutation(transpose: Operator) -> tuple[int, ...]:
    """A TRANSPOSE's `perms`, or nothing if they are no permutation of its input's dimensions."""
    perms, shape = transpose.attributes.get("perms"), transpose.inputs[0].type.shape
    return perms if isinstance(perms, tuple) and sorted(perms) == list(range(len(shape or ()))) else ()


def is_identity(perms: Sequence[int]) -> bool:
    """Whether a permutation leaves every dimension where it is."""
    return list(perms) == sorted(perms)


def composed(first: Sequence[int], second: Sequence[int]) -> tuple[int, ...]:
    """The one permutation that does both, which must be of one length."""
    return tuple(first[axis] for axis in second)


_TRANSPOSE = Pattern("TRANSPOSE", where=lambda operator: not is_identity(permutation(operator)))


class _Stretch(NamedTuple):
    """Operators that could work in the layout from before the `opening` TRANSPOSEs, with no new TRANSPOSE."""

    opening: list[Operator]
    """They all have the same permutation."""
    between: list[Operator]
    closing: list[Operator]


def needless_transposes(flow: Dataflow) -> Iterator[Advice]:
    """Each place where TRANSPOSEs can go. No TRANSPOSE is counted at two places.

    It is silent if removing them would need a new TRANSPOSE, or would move a per-channel RESCALE's last dimension.
    """
    if "TRANSPOSE" not in flow.names:
        return
    taken: set[Operator] = set()
    for stretch in [*_side_by_side(flow), *_across_elementwise(flow)]:
        transposes = stretch.opening + stretch.closing
        if taken.isdisjoint(transposes) and (advice := _advice(flow, stretch)):
            taken.update(transposes)
            yield advice
    for row in [*_around_reshapes(flow), *([transpose] for transpose in _TRANSPOSE.find(flow))]:
        if taken.isdisjoint(row) and _keeps_order(row):
            taken.update(row)
            yield _reshape_advice(flow, row)


def _around_reshapes(flow: Dataflow) -> Iterator[list[Operator]]:
    """Each TRANSPOSE, RESHAPE and TRANSPOSE in a row, where nothing else reads what lies between."""
    reshape = Pattern("RESHAPE")
    closing = dict(reshape.find_feeding_only(flow, _TRANSPOSE))
    for first, middle in _TRANSPOSE.find_feeding_only(flow, reshape):
        if middle in closing:
            yield [first, middle, closing[middle]]


class _Run(NamedTuple):
    """Some elements of a tensor that lie evenly apart in the tensor that it was made from."""

    length: int
    stride: int


def _keeps_order(row: list[Operator]) -> bool:
    """Whether TRANSPOSEs and RESHAPEs in a row leave each element at its place in memory."""
    count = row[0].inputs[0].type.element_count
    if not count or any(operator.outputs[0].type.element_count != count for operator in row):
        return False
    runs = [_Run(count, 1)]
    for transpose in (operator for operator in row if operator.name == "TRANSPOSE"):
        axes = _runs_by_axis(runs, cast("tuple[int, ...]", transpose.inputs[0].type.shape))
        if axes is None:
            return False
        runs = _joined([run for axis in permutation(transpose) for run in axes[axis]])
    return len(runs) <= 1


def _runs_by_axis(runs: list[_Run], shape: tuple[int, ...]) -> list[list[_Run]] | None:
    """Shares the runs, outermost first, among the axes of a shape. None if an axis ends partway through a step."""
    pending, axes = runs[::-1], []
    for size in shape:
        axis, left = [], size
        while left > 1:
            length, stride = pending.pop()
            taken = min(length, left)
            if length % taken or left % taken:
                return None
            if length > taken:
                pending.append(_Run(length // taken, stride))
            axis.append(_Run(taken, stride * (length // taken)))
            left //= taken
        axes.append(axis)
    return axes


def _joined(runs: list[_Run]) -> list[_Run]:
    joined: list[_Run] = []
    for length, stride in runs:
        outer = joined.pop().length if joined and joined[-1].stride == length * stride else 1
        joined.append(_Run(outer * length, stride))
    return joined


def _reshape_advice(flow: Dataflow, row: list[Operator]) -> Advice:
    last, shape = row[-1], list(row[-1].outputs[0].type.shape or ())
    problem, remedy = "it moves only axes of size 1", f"use a RESHAPE to {shape}, which moves no element"
    if len(row) > 1:
        problem = f"it undoes TRANSPOSE {row[0].id} across RESHAPE {row[1].id}"
        remedy = f"use one RESHAPE to {shape} for all three"
    transposes = row[::2]
    size = written_bytes(transposes)
    return Advice("transposes", flow.graph, last, problem, remedy, len(transposes), size, by_exporter=True)


def _side_by_side(flow: Dataflow) -> Iterator[_Stretch]:
    for first in _TRANSPOSE.find(flow):
        readers = [use.operator for use in flow.uses(first.outputs[0])]
        following = [op for op in readers if _TRANSPOSE.matches(flow, op) and op.inputs[0].producer is first]
        if following:
            yield _Stretch([first], [], following)


def _across_elementwise(flow: Dataflow) -> Iterator[_Stretch]:
    elementwise = Pattern(*ELEMENTWISE, where=lambda operator: operator.outputs[0].type.element_count != 1)
    for group in elementwise.find_groups(flow):
        opening, closing = _opening_transposes(flow, group), _closing_transposes(flow, group)
        perms = {permutation(transpose) for transpose in opening}
        if closing and len(perms) == 1 and _works_in_either_layout(group, perms.pop()):
            yield _Stretch(opening, group, closing)


def _opening_transposes(flow: Dataflow, group: list[Operator]) -> list[Operator]:
    """Nothing, if a tensor whose layout matters comes from elsewhere. A constant can be stored in any layout."""
    members, opening = set(group), []
    for operator in group:
        for name, value in zip(operator.input_names, operator.inputs, strict=True):
            if name not in _DATA_OPERANDS or flow.is_fixed(value) or value.type.element_count == 1:
                continue
            if value.producer is not None and _TRANSPOSE.matches(flow, value.producer):
                opening.append(value.producer)
            elif value.producer not in members:
                return []
    return list(dict.fromkeys(opening))


def _closing_transposes(flow: Dataflow, group: list[Operator]) -> list[Operator]:
    """Nothing, if anything else sees a result of the group."""
    members, closing = set(group), []
    for operator in group:
        if flow.is_stored(operator.outputs[0]):
            return []
        for reader, _ in flow.uses(operator.outputs[0]):
            if _TRANSPOSE.matches(flow, reader):
                closing.append(reader)
            elif reader not in members:
                return []
    return closing


def _works_in_either_layout(group: list[Operator], perms: tuple[int, ...]) -> bool:
    """A RESCALE's channels are its last dimension, so that must stay last."""
    return perms[-1] == len(perms) - 1 or not any(operator.attributes.get("per_channel") for operator in group)


def _advice(flow: Dataflow, stretch: _Stretch) -> Advice | None:
    opening, between, closing = stretch
    before = permutation(opening[0])
    if any(len(permutation(transpose)) != len(before) for transpose in closing):
        return None
    combined = {transpose: composed(before, permutation(transpose)) for transpose in closing}
    cancelled = [transpose for transpose in closing if is_identity(combined[transpose])]
    merged = [transpose for transpose in closing if not is_identity(combined[transpose])]
    inside = {*between, *closing}
    removable = [transpose for transpose in opening if _is_read_only_by(flow, transpose, inside)] + cancelled
    if not removable or not set(opening).isdisjoint(closing):
        return None
    across = f" across {names_text(between)}" if between else ""
    problem = f"it {'undoes' if cancelled else 'merges with'} TRANSPOSE {_ids(opening)}{across}"
    steps = [f"remove {_ids(removable)}"]
    if merged:
        changes = [f"{transpose.id} the perms {list(combined[transpose])}" for transpose in merged]
        steps.append(f"give {listed(changes, _IDS_SHOWN)}")
    if between:
        steps.append("let the operators between, and their constants, keep the earlier layout")
    at, remedy = (cancelled or merged)[0], ", and ".join(steps)
    return Advice(
        "transposes", flow.graph, at, problem, remedy, len(removable), written_bytes(removable), by_exporter=True
    )


def _is_read_only_by(flow: Dataflow, transpose: Operator, readers: set[Operator]) -> bool:
    uses = flow.graph.users(transpose.outputs[0])
    # The count spares a walk over the uses of a TRANSPOSE that opens thousands of stretches.
    if flow.is_stored(transpose.outputs[0]) or len(uses) > len(_DATA_OPERANDS) * len(readers):
        return False
    return all(use.operator in readers or use.operator not in flow.needed for use in uses)


def _ids(operators: list[Operator]) -> str:
    return listed([operator.id for operator in operators], _IDS_SHOWN)
