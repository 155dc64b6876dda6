"""What an operator's changed numbers are for, and how far they moved, a chunk at a time. This imports numpy."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import get_args

import numpy as np

from vgf_adapter.analysis.diff.common_form import CommonForm
from vgf_adapter.analysis.diff.result import ValueChange, ValueRole
from vgf_adapter.ir import Constant, Operator, Value
from vgf_adapter.ir.arrays import CHUNK_ELEMENTS, Array
from vgf_adapter.ir.constant import elements

_PIECE_ELEMENTS = CHUNK_ELEMENTS // 4
"""Several float64 arrays of this size are alive at once."""
_Range = tuple[float, float] | None

_SCALE_OPERANDS = ("multiplier", "shift")
_BOUNDS = ("min_val", "max_val")
_OPERAND_ROLES: dict[str, ValueRole] = {
    "weight": "weights",
    "bias": "bias",
    "table": "table",
    "zero_points": "zero point",
}


@dataclass(slots=True)
class Tally:
    """Sums over pairs of numbers. The tallies of several chunks, or of several tensors, add up."""

    count: int = 0
    changed: int = 0
    largest_difference: float = 0.0
    largest_factor: float = 1.0
    squared_differences: float = 0.0
    squared_old: float = 0.0
    old_range: _Range = None
    new_range: _Range = None

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.count + other.count,
            self.changed + other.changed,
            max(self.largest_difference, other.largest_difference),
            max(self.largest_factor, other.largest_factor),
            self.squared_differences + other.squared_differences,
            self.squared_old + other.squared_old,
            _joined(self.old_range, other.old_range),
            _joined(self.new_range, other.new_range),
        )

    def result(self, role: ValueRole, fields: tuple[str, ...], tensors: int) -> ValueChange:
        """The figures for a report."""
        relative = math.sqrt(self.squared_differences / self.squared_old) if self.squared_old else math.inf
        return ValueChange(
            role=role,
            fields=fields,
            tensors=tensors,
            count=self.count,
            changed=self.changed,
            largest_difference=_if_finite(self.largest_difference),
            relative_difference=_if_finite(relative),
            largest_factor=_if_finite(self.largest_factor) if role == "scale" else None,
            old_range=self.old_range,
            new_range=self.new_range,
        )


def _tally_numbers(old: list[float], new: list[float]) -> Tally:
    """For attributes."""
    return _tally(np.array(old), np.array(new), 1, with_factor=True)


def _tally_constants(old: Constant, new: Constant) -> Tally:
    """For two constants with values, and as many of them."""
    pieces, repeats = _pieces([old, new])
    return reduce(add, (_tally(before, after, repeats, with_factor=False) for before, after in pieces))


def _tally_scales(old: tuple[Constant, Constant], new: tuple[Constant, Constant]) -> Tally:
    """For the (multiplier, shift) of two RESCALEs, which stand for `multiplier * 2**-shift`."""
    pieces, repeats = _pieces([*old, *new])
    total = Tally()
    for old_multiplier, old_shift, new_multiplier, new_shift in pieces:
        total += _tally(_scale(old_multiplier, old_shift), _scale(new_multiplier, new_shift), repeats, with_factor=True)
    return total


def _scale(multiplier: Array, shift: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(multiplier.astype(np.float64) * np.exp2(-shift.astype(np.float64)))


def _pieces(constants: list[Constant]) -> tuple[Iterator[list[Array]], int]:
    """The same elements of each constant, a piece at a time, and how many elements each of those stands for."""
    count = constants[0].type.element_count or 0
    if all(constant.splat for constant in constants):
        return iter([[elements(constant, 0, 1) for constant in constants]]), count

    def piece(start: int) -> list[Array]:
        size = min(_PIECE_ELEMENTS, count - start)
        return [elements(c, 0, 1).repeat(size) if c.splat else elements(c, start, size) for c in constants]

    return map(piece, range(0, count, _PIECE_ELEMENTS)), 1


def _tally(old: Array, new: Array, repeats: int, with_factor: bool) -> Tally:
    # A splat's shape can have more elements than any float counts.
    weight = min(repeats, sys.float_info.max)
    with np.errstate(all="ignore"):
        before, after = old.astype(np.float64), new.astype(np.float64)
        is_changed = old != new
        if old.dtype.kind == "f":
            is_changed &= ~(np.isnan(before) & np.isnan(after))
        differences = np.abs(after - before)[is_changed]
        factor = 1.0
        if with_factor:
            ratios = (after / before)[is_changed]
            factor = _largest(np.where(ratios > 0, np.maximum(ratios, 1 / ratios), np.inf), 1.0)
        finite_old = _finite(old)
        return Tally(
            count=old.size * repeats,
            changed=differences.size * repeats,
            largest_difference=_largest(differences, 0.0),
            largest_factor=factor,
            squared_differences=float(np.square(differences).sum()) * weight,
            squared_old=float(np.square(finite_old, dtype=np.float64).sum()) * weight,
            old_range=_range(finite_old),
            new_range=_range(_finite(new)),
        )


def _finite(numbers: Array) -> Array:
    return np.asarray(numbers[np.isfinite(numbers)]) if numbers.dtype.kind == "f" else numbers


def _largest(numbers: Array, least: float) -> float:
    largest = float(numbers.max(initial=least))
    return math.inf if math.isnan(largest) else largest


def _range(numbers: Array) -> _Range:
    return (numbers.min().item(), numbers.max().item()) if numbers.size else None


def _joined(first: _Range, second: _Range) -> _Range:
    if first is None or second is None:
        return first or second
    return min(first[0], second[0]), max(first[1], second[1])


def _if_finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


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
                tally = self._tallies[role][old, new] = _tally_numbers(before, after)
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
                    tallies[key] = _tally_scales((multipliers[0], shifts[0]), (multipliers[1], shifts[1]))
                yield "scale", _SCALE_OPERANDS, tallies[key]
        for name, pair in pairs.items():
            if name in changed:
                role = _role(name, pair[1])
                if pair not in self._tallies[role]:
                    self._tallies[role][pair] = _tally_constants(*pair)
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
