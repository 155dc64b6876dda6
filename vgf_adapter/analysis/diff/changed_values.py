"""Says what an operator's changed numbers are for, such as weights or scales, and how far they moved."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator
from typing import get_args

from vgf_adapter.analysis.diff.common_form import CommonForm
from vgf_adapter.analysis.diff.result import ValueChange, ValueRole
from vgf_adapter.analysis.diff.tally import Tally, tally_constants, tally_numbers, tally_scales
from vgf_adapter.ir import Constant, Operator, Value

_SCALE_OPERANDS = ("multiplier", "shift")
_BOUNDS = ("min_val", "max_val")
_OPERAND_ROLES: dict[str, ValueRole] = {
    "weight": "weights",
    "bias": "bias",
    "table": "table",
    "zero_points": "zero point",
}
_Measured = tuple[ValueRole, tuple[str, ...], Tally]


class ValueMeter:
    """Measures operator by operator, and keeps the totals. A constant that operators share is read once."""

    def __init__(self, form: CommonForm) -> None:
        self._form = form
        self._tallies: dict[ValueRole, dict[Hashable, Tally]] = {role: {} for role in get_args(ValueRole)}

    def measure(self, old: Operator, new: Operator, changed_fields: Collection[str]) -> tuple[ValueChange, ...]:
        """For the fields that hold other numbers of the same type and shape."""
        measured = [*self._attributes(old, new, changed_fields), *self._operands(old, new, changed_fields)]
        return tuple(tally.result(role, fields, 1) for role, fields, tally in measured if tally.changed)

    def totals(self) -> tuple[ValueChange, ...]:
        """For each role, over all that has been measured."""
        totals = []
        for role, tallies in self._tallies.items():
            if changed := [tally for tally in tallies.values() if tally.changed]:
                totals.append(sum(changed, Tally()).result(role, (), len(changed)))
        return tuple(totals)

    def _attributes(self, old: Operator, new: Operator, changed: Collection[str]) -> Iterator[_Measured]:
        groups: dict[ValueRole, tuple[str, ...]] = {}
        if "quantize" in new.name:
            groups = {"scale": ("scale",), "zero point": ("zero_point",)}
        elif new.name == "CLAMP" and _has_integer_bounds(old) and _has_integer_bounds(new):
            # The bounds of an integer CLAMP move with its scale.
            groups = {"bounds": _BOUNDS}
        for role, names in groups.items():
            before, after = _numbers(old, names), _numbers(new, names)
            if any(name in changed for name in names) and len(before) == len(after) == len(names):
                tally = self._tallies[role][old, new] = tally_numbers(before, after)
                yield role, names, tally

    def _operands(self, old: Operator, new: Operator, changed: Collection[str]) -> Iterator[_Measured]:
        pairs = {}
        for name, before, after in zip(new.input_names, old.inputs, new.inputs, strict=False):
            if pair := self._comparable(before, after):
                pairs[name] = pair
        if new.name == "RESCALE" and all(name in pairs for name in _SCALE_OPERANDS):
            multipliers, shifts = (pairs.pop(name) for name in _SCALE_OPERANDS)
            is_changed = any(name in changed for name in _SCALE_OPERANDS)
            if is_changed and multipliers[0].type.element_count == shifts[0].type.element_count:
                tallies, key = self._tallies["scale"], (multipliers, shifts)
                if key not in tallies:
                    tallies[key] = tally_scales((multipliers[0], shifts[0]), (multipliers[1], shifts[1]))
                yield "scale", _SCALE_OPERANDS, tallies[key]
        for name, pair in pairs.items():
            if name in changed:
                role = _role(name, pair[1])
                if pair not in self._tallies[role]:
                    self._tallies[role][pair] = tally_constants(*pair)
                yield role, (name,), self._tallies[role][pair]

    def _comparable(self, old: Value, new: Value) -> tuple[Constant, Constant] | None:
        before, after = old.origin.constant, new.origin.constant
        if before is None or after is None or before.stored is None or after.stored is None:
            return None
        is_alike = self._form.type(before.type) == self._form.type(after.type)
        return (before, after) if is_alike and after.type.element_count and after.type.dtype != "shape" else None


def _has_integer_bounds(clamp: Operator) -> bool:
    return all(isinstance(clamp.attributes.get(name), int) for name in _BOUNDS)


def _numbers(operator: Operator, names: tuple[str, ...]) -> list[float]:
    values = [operator.attributes.get(name) for name in names]
    return [value for value in values if isinstance(value, int | float)]


def _role(operand: str, constant: Constant) -> ValueRole:
    if operand.endswith("_zp"):
        return "zero point"
    if operand in _OPERAND_ROLES:
        return _OPERAND_ROLES[operand]
    return "constant" if constant.type.element_count == 1 or operand in _SCALE_OPERANDS else "weights"
