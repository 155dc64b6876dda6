"""The real numbers that a tensor's integers stand for. A file does not say, so they are fitted to the float values."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from vgf_adapter.execution.tensors import value_limits
from vgf_adapter.ir.arrays import Array

MASKED = 1e30
"""An attention mask adds minus infinity or the least float, which the quantiser replaces by a modest number."""
TABLE_SPACING = 128
"""A TABLE of 16 bits has an entry for one integer in this many."""
DEFAULT_EPSILON, ADVISED_EPSILON = 2.0**-12, 2.0**-16
"""The finest step that ExecuTorch chooses for 16 bits: by default, and with the line that our report gives."""
_SLACK = 0.01
"""Of the integers' spread. Biases and tables are rounded too, which can cost a 16-bit tensor many steps."""
_LEAST_EXPLAINED = 0.6
_PROBED = 1 << 11


class Grid(NamedTuple):
    """An integer `q` from `least` to `greatest` stands for `step * (q - zero_point)`."""

    step: float
    zero_point: int
    least: int
    greatest: int

    @property
    def low(self) -> float:
        """The least real number."""
        return self.step * (self.least - self.zero_point)

    @property
    def high(self) -> float:
        """The greatest real number."""
        return self.step * (self.greatest - self.zero_point)

    @property
    def bits(self) -> int:
        """Of an integer."""
        return (self.greatest - self.least).bit_length()

    def real(self, integers: Array) -> Array:
        """What the integers stand for."""
        return np.asarray((integers.astype(np.float32) - np.float32(self.zero_point)) * np.float32(self.step))

    def rounded(self, values: Array) -> Array:
        """The nearest real numbers of the grid."""
        return np.asarray(np.rint(np.clip(values, self.low, self.high) / self.step) * self.step, np.float32)

    @property
    def table_entries(self) -> Grid:
        """The numbers at which a 16-bit TABLE that reads this grid has its entries."""
        return Grid(self.step * TABLE_SPACING, 0, -256, 256)

    def spanning(self, low: float, high: float) -> Grid:
        """The grid of as many bits that calibration would choose for values from `low` to `high`."""
        if self.bits > 8:
            return sixteen_bit_grid(low, high, min(self.step, DEFAULT_EPSILON))
        low, high = min(low, 0), max(high, 0)
        if low == high:
            return self
        step = (high - low) / (self.greatest - self.least)
        return self._replace(step=step, zero_point=self.least - round(low / step))


def sixteen_bit_grid(low: float, high: float, epsilon: float) -> Grid:
    """The symmetric one that ExecuTorch would choose for values from `low` to `high`."""
    greatest = (1 << 15) - 1
    return Grid(max(-low / greatest, high / greatest, epsilon), 0, -greatest, greatest)


def power(values: Array) -> float:
    """The sum of the squares."""
    return float(np.square(values, dtype=np.float64).sum())


class Fit(NamedTuple):
    """A grid, and how well it makes some integers out of some float values."""

    grid: Grid
    misses: float
    """The elements that get another integer, as a share of those that do not have the commonest."""


def telling_places(integers: Array) -> Array:
    """A few thousand flat indices to fit a grid to. Most of a tensor may be one integer, so the others get half."""
    flat = integers.ravel()
    if flat.size <= 2 * _PROBED:
        return np.arange(flat.size)
    generator = np.random.RandomState(0)
    anywhere = generator.randint(0, flat.size, _PROBED)
    rare = np.flatnonzero(flat != _commonest(flat[anywhere]))
    return np.union1d(anywhere, rare if rare.size <= _PROBED else rare[generator.randint(0, rare.size, _PROBED)])


def fit_grid(values: Array, integers: Array, dtype: str, zero_point: int | None) -> Fit | None:
    """The grid that rounds most of the flat `values` to their `integers`. None if they do not tell a step.

    Each element allows an interval of steps, and most intervals share the true one. Unlike least squares, this holds
    when most of a tensor is clipped, or rounded to a few values.
    """
    least, greatest = map(int, value_limits(dtype))
    is_telling = np.abs(values) < MASKED
    values, integers = values[is_telling].astype(np.float64), integers[is_telling].astype(np.float64)
    if not values.size:
        return None
    # A symmetric range leaves the least integer out.
    at_least, at_greatest = integers <= least + 1, integers == greatest
    if zero_point is None:
        inside = ~at_least & ~at_greatest
        zero_point = min(max(_fitted_zero_point(values[inside], integers[inside]), least), greatest)
    margin = 0.5 + _SLACK * float(integers.std())
    lowest = np.where(at_least, -math.inf, integers - zero_point - margin)
    highest = np.where(at_greatest, math.inf, integers - zero_point + margin)
    with np.errstate(all="ignore"):
        ends = np.sort(np.stack([lowest, highest])[:, values != 0] / values[values != 0], axis=0)
    factor = _most_shared(np.maximum(ends[0], 0), ends[1])
    if factor is None or not 1e-30 < factor < 1e30:
        return None
    missed = np.count_nonzero((values * factor < lowest) | (values * factor > highest))
    telling = np.count_nonzero(integers != _commonest(integers)) or integers.size
    return Fit(Grid(1 / factor, zero_point, least, greatest), float(missed / telling))


def _commonest(integers: Array) -> int:
    distinct, counts = np.unique(integers, return_counts=True)
    return int(distinct[counts.argmax()])


def _fitted_zero_point(values: Array, integers: Array) -> int:
    if values.size < 2 or not values.var():
        return 0
    slope = np.mean((values - values.mean()) * integers) / values.var()
    return round(float(integers.mean() - slope * values.mean()))


def _most_shared(starts: Array, ends: Array) -> float | None:
    """A positive number in the middle of where most of the intervals overlap. None if that is everywhere."""
    is_real = ends > starts
    if not is_real.any():
        return None
    starts, ends = np.sort(starts[is_real]), np.sort(ends[is_real])
    closed = np.searchsorted(ends, starts)
    best = int(np.argmax(np.arange(starts.size) - closed))
    start, end = float(starts[best]), float(ends[closed[best]])
    if math.isinf(end):
        # All that tells anything is clipped, so this is the least clipping that accounts for it.
        return start or None
    return (start + end) / 2


def explained_share(weights: Array, integers: Array) -> float:
    """How much of the integers' power a scale for each row accounts for, or 0 if they are not these weights'."""
    weights, integers = weights[:16, :_PROBED].astype(np.float64), integers[:16, :_PROBED].astype(np.float64)
    with np.errstate(all="ignore"):
        explained = np.nansum(np.sum(weights * integers, axis=1) ** 2 / np.sum(weights**2, axis=1))
        share = float(explained / np.sum(integers**2))
    return share if share >= _LEAST_EXPLAINED else 0.0


def rounded_weights(weights: Array, integers: Array) -> Array:
    """What symmetric integers stand for, when each row has a scale of its own.

    A BatchNorm may be folded into the integers alone. The scale takes that up, so it can be negative.
    """
    weights, integers = weights.astype(np.float32, copy=False), integers.astype(np.float32)
    magnitudes, counts = np.abs(weights), np.abs(integers)
    is_unclipped = counts < counts.max()
    with np.errstate(all="ignore"):
        steps = np.sum(weights * integers, axis=1) / np.sum(integers * integers, axis=1)
        # Plain rounding bounds each step far more closely than least squares can. Mostly, the largest weight set it.
        usual = magnitudes.max(axis=1) / counts.max(axis=1)
        at_least = np.max(magnitudes / (counts + 0.5), axis=1, where=is_unclipped, initial=0)
        at_most = np.min(magnitudes / (counts - 0.5), axis=1, where=counts > 0, initial=math.inf)
        closer = np.where((at_least <= usual) & (usual <= at_most), usual, (at_least + at_most) / 2)
        steps = np.where(at_least <= at_most, np.sign(steps) * closer, steps)
    return np.asarray(integers * np.nan_to_num(steps)[:, None], np.float32)
