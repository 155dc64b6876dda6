"""Measures how far numbers moved, a chunk at a time. Importing this imports numpy."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vgf_adapter.analysis.diff.result import ValueChange, ValueRole
from vgf_adapter.ir import Constant
from vgf_adapter.ir.arrays import CHUNK_ELEMENTS, Array
from vgf_adapter.ir.constant import elements

_PIECE_ELEMENTS = CHUNK_ELEMENTS // 4
"""Several float64 arrays of this size are alive at once."""
_Range = tuple[float, float] | None


@dataclass(frozen=True, slots=True)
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


def tally_numbers(old: list[float], new: list[float]) -> Tally:
    """For attributes."""
    return _tally(np.array(old), np.array(new), 1, with_factor=True)


def tally_constants(old: Constant, new: Constant) -> Tally:
    """For two constants with values, and as many of them."""
    pieces, repeats = _pieces([old, new])
    return sum((_tally(before, after, repeats, with_factor=False) for before, after in pieces), Tally())


def tally_scales(old: tuple[Constant, Constant], new: tuple[Constant, Constant]) -> Tally:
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
        is_changed = (old != new) & ~(np.isnan(before) & np.isnan(after))
        differences = np.abs(after - before)[is_changed]
        factor = 1.0
        if with_factor:
            ratios = (after / before)[is_changed]
            factor = _largest(np.where(ratios > 0, np.maximum(ratios, 1 / ratios), np.inf), 1.0)
        return Tally(
            count=old.size * repeats,
            changed=differences.size * repeats,
            largest_difference=_largest(differences, 0.0),
            largest_factor=factor,
            squared_differences=float(np.square(differences).sum()) * weight,
            squared_old=float(np.square(before[np.isfinite(before)]).sum()) * weight,
            old_range=_range(old[np.isfinite(old)]),
            new_range=_range(new[np.isfinite(new)]),
        )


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
