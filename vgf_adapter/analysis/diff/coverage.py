"""Says what a comparison could not look at. No such comparison may call two models identical."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from vgf_adapter.analysis.diff.nodes import Node
from vgf_adapter.analysis.diff.pairing import Pairing
from vgf_adapter.ir import Model, ModelWarning, Value
from vgf_adapter.support.escaping import shortened

# These are about bytes that the file does hold, so they hide no difference between two copies of one file.
_NOT_UNDERSTOOD = ("newer-version", "unknown-operator", "unknown-value")
_MAX_QUOTED = 200


class Coverage(NamedTuple):
    """How much of two models was compared."""

    notes: tuple[str, ...]
    complete: bool
    damaged: bool
    left_to_application: bool
    """Whether both files leave code or weights for the application to supply. That does not make it incomplete."""


def coverage(pairing: Pairing, are_copies: Callable[[], bool]) -> Coverage:
    """`are_copies` tells whether the two files have the same bytes. It is asked only if that matters."""
    models = {"old": pairing.old.model, "new": pairing.new.model}
    damage = [note for label, model in models.items() for note in _damage_notes(label, model)]
    gaps = [note for label, model in models.items() for note in _unread_notes(label, model, are_copies)]
    if any(map(_has_other_dialect, models.values())) and not are_copies():
        gaps.append("of another MLIR dialect's operators, long attributes and regions without TOSA are not compared")
    has_warned = any(w.is_damage or w.is_unread for model in models.values() for w in model.warnings)

    lacks_values = any(_is_unknown(old) or _is_unknown(new) for old, new in _constant_pairs(pairing))
    if lacks_values and not has_warned:
        gaps.append("the values of some constants are not in the file, so they are not compared")

    supplied = []
    if lacks_values and not damage and not gaps and pairing.new.model.format == "spirv":
        supplied.append("the application supplies the graph constants of these two copies of one module")
    if any(node.operator and node.operator.shader and not node.operator.shader.code for node in pairing.new_operators):
        supplied.append("the application supplies some shaders, which are compared by name alone")
    remarks = list(supplied)
    calls = (call for model in models.values() for method in model.methods for call in method.graph.operators)
    if not pairing.form.both_programs and any(call.converts_interface for call in calls):
        remarks.append("only one model is a program, so the CPU calls that quantise its interface are left out")
    return Coverage((*damage, *gaps, *remarks), not damage and not gaps, bool(damage), bool(supplied))


def _damage_notes(label: str, model: Model) -> Iterator[str]:
    if found := [warning for warning in model.warnings if warning.is_damage]:
        yield f"part of the {label} model is damaged, so it is not compared: {_first_of(found)}"


def _unread_notes(label: str, model: Model, are_copies: Callable[[], bool]) -> Iterator[str]:
    found = [warning for warning in model.warnings if warning.is_unread]
    if found and not (all(warning.code in _NOT_UNDERSTOOD for warning in found) and are_copies()):
        yield f"part of the {label} model was not read, so it is not compared: {_first_of(found)}"


def _has_other_dialect(model: Model) -> bool:
    """A `func.call` hides nothing, as the function that it calls is a graph of the model."""
    return any(each.kind == "foreign" and each.name != "func.call" for each in model.operators)


def _first_of(warnings: list[ModelWarning]) -> str:
    first = shortened(warnings[0].message, _MAX_QUOTED)
    return first if len(warnings) == 1 else f"{first} (and {len(warnings) - 1:,} more)"


def _constant_pairs(pairing: Pairing) -> Iterator[tuple[Value, Value]]:
    """The constants that stand in the same place in both models."""
    ports = [pair.new for pairs in pairing.ports.values() for pair in pairs if pair.new]
    for node in pairing.new_operators + ports:
        if node.match is not None:
            for old, new in zip(_tensors(node.match), _tensors(node), strict=False):
                if old.constant is not None and new.constant is not None:
                    yield old, new


def _tensors(node: Node) -> list[Value]:
    """A variable's starting value is the result of its declaration."""
    return node.inputs + node.operator.outputs if node.operator else node.inputs


def _is_unknown(value: Value) -> bool:
    return value.constant is not None and value.constant.stored is None
