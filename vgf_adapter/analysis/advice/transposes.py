"""TRANSPOSEs that cancel or merge, side by side or across elementwise operators."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vgf_adapter.analysis.advice.dataflow import Dataflow, Pattern
from vgf_adapter.analysis.advice.piece import Advice, names_text, written_bytes
from vgf_adapter.ir import Operator
from vgf_adapter.support.units import listed
from vgf_adapter.tosa import specification

_ELEMENTWISE_GROUPS = (
    "activation",
    "comparison",
    "elementwise-binary",
    "elementwise-ternary",
    "elementwise-unary",
    "type-conversion",
)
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
    """Each place where TRANSPOSEs can go. No TRANSPOSE is counted at two places."""
    taken: set[Operator] = set()
    for stretch in [*_side_by_side(flow), *_across_elementwise(flow)]:
        transposes = stretch.opening + stretch.closing
        if taken.isdisjoint(transposes) and (advice := _advice(flow, stretch)):
            taken.update(transposes)
            yield advice


def _side_by_side(flow: Dataflow) -> Iterator[_Stretch]:
    for first in _TRANSPOSE.find(flow):
        readers = [use.operator for use in flow.uses(first.outputs[0])]
        following = [op for op in readers if _TRANSPOSE.matches(flow, op) and op.inputs[0].producer is first]
        if following:
            yield _Stretch([first], [], following)


def _across_elementwise(flow: Dataflow) -> Iterator[_Stretch]:
    names = specification.operator_names(*_ELEMENTWISE_GROUPS)
    elementwise = Pattern(*names, "IDENTITY", where=lambda operator: operator.outputs[0].type.element_count != 1)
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
    return Advice("transposes", flow.graph, at, problem, remedy, len(removable), written_bytes(removable))


def _is_read_only_by(flow: Dataflow, transpose: Operator, readers: set[Operator]) -> bool:
    uses = flow.graph.users(transpose.outputs[0])
    # The count spares a walk over the uses of a TRANSPOSE that opens thousands of stretches.
    if flow.is_stored(transpose.outputs[0]) or len(uses) > len(_DATA_OPERANDS) * len(readers):
        return False
    return all(use.operator in readers or use.operator not in flow.needed for use in uses)


def _ids(operators: list[Operator]) -> str:
    return listed([operator.id for operator in operators], _IDS_SHOWN)
