"""Figures of one tensor, and of the distance between two. Both are read a run at a time."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from vgf_adapter.analysis.numerics import LOWEST_DB
from vgf_adapter.execution.run_result import MAX_DISTINCT
from vgf_adapter.execution.tensors import Tensor, value_limits
from vgf_adapter.ir.arrays import CHUNK_ELEMENTS, Array

_MAX_SPAN_PER_VALUE = 16
_TICKED_AT_ONCE = 1 << 15
"""So few that their indices stay in the processor's cache."""


class Statistics(NamedTuple):
    """The range and the distinct values are those of the finite elements."""

    minimum: int | float | None
    maximum: int | float | None
    distinct: int
    at_least_limit: int
    at_greatest_limit: int
    nan_count: int
    infinity_count: int


class Distance(NamedTuple):
    """How far one tensor is from another. NaN equals NaN, and an infinity equals itself."""

    largest_error: int | float | None
    """None if it has no size, as one of the two is NaN or infinite where the other is not."""
    sqnr_db: float | None
    """None if they are equal."""
    past_tolerance: int
    """The number of elements that differ by more than the tolerance."""


def measure(tensor: Tensor) -> Statistics:
    """The statistics of a tensor."""
    least, greatest = value_limits(tensor.type.dtype)
    at_least = at_greatest = nan_count = infinity_count = 0
    extremes: list[int | float] = []
    seen: Array | None = None
    for chunk in tensor.chunks():
        finite = chunk.view(np.uint8) if chunk.dtype.kind == "b" else chunk
        if chunk.dtype.kind == "f" and not np.isfinite(chunk).all():
            nan_count += int(np.count_nonzero(np.isnan(chunk)))
            infinity_count += int(np.count_nonzero(np.isinf(chunk)))
            finite = chunk[np.isfinite(chunk)]
        if not finite.size:
            continue
        extremes += [finite.min().item(), finite.max().item()]
        at_least += int(np.count_nonzero(finite == least))
        at_greatest += int(np.count_nonzero(finite == greatest))
        if seen is None:
            seen = _distinct(finite)
        elif seen.size < MAX_DISTINCT:
            seen = _distinct(np.concatenate([seen, _distinct(finite)]))
    distinct = 0 if seen is None else min(seen.size, MAX_DISTINCT)
    minimum, maximum = min(extremes, default=None), max(extremes, default=None)
    return Statistics(minimum, maximum, distinct, at_least, at_greatest, nan_count, infinity_count)


def _distinct(values: Array) -> Array:
    """Several times faster than `numpy.unique`. Integers that lie close together are ticked off, not sorted."""
    if values.dtype.kind != "f":
        least, greatest = int(values.min()), int(values.max())
        if greatest - least < _MAX_SPAN_PER_VALUE * values.size:
            return _ticked_off(values, least, greatest)
    ordered = np.sort(values)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def _ticked_off(values: Array, least: int, greatest: int) -> Array:
    is_present = np.zeros(greatest - least + 1, bool)
    for start in range(0, values.size, _TICKED_AT_ONCE):
        is_present[np.subtract(values[start : start + _TICKED_AT_ONCE], least, dtype=np.intp)] = True
        # A healthy int8 tensor shows every value early on.
        if is_present.all():
            break
    return np.flatnonzero(is_present) + least


def distance(
    pairs: Iterable[tuple[Array, Array]], tolerance: float = 0, rtol: float = 0, zero_point: float = 0
) -> Distance:
    """Takes runs of (the reference's elements, the other's). `rtol` adds that share of the former to `tolerance`."""
    signal = noise = largest = 0.0
    past_tolerance = unbounded = 0
    is_integer = True
    with np.errstate(all="ignore"):
        for reference, other in pairs:
            is_integer = is_integer and reference.dtype.kind != "f" and other.dtype.kind != "f"
            finite = np.isfinite(reference) & np.isfinite(other)
            alike = (reference == other) | (np.isnan(reference) & np.isnan(other))
            unbounded += int(np.count_nonzero(~finite & ~alike))
            wanted, found = reference[finite].astype(np.float64), other[finite].astype(np.float64)
            errors = np.abs(found - wanted)
            if is_integer:
                # A float64 cannot tell the largest integers from their neighbours.
                errors = np.maximum(errors, ~alike)
            signal += float(np.square(wanted - zero_point).sum())
            noise += float(np.square(errors).sum())
            largest = max(largest, float(errors.max(initial=0)))
            past_tolerance += int(np.count_nonzero(errors > (tolerance + rtol * np.abs(wanted) if rtol else tolerance)))
    if unbounded:
        return Distance(None, LOWEST_DB, past_tolerance + unbounded)
    return Distance(
        int(largest) if is_integer else largest, decibels(signal, noise) if largest else None, past_tolerance
    )


def in_runs(reference: Array, other: Array) -> Iterator[tuple[Array, Array]]:
    """Two flat arrays of one size, as `distance` takes them."""
    for start in range(0, reference.size, CHUNK_ELEMENTS):
        yield reference[start : start + CHUNK_ELEMENTS], other[start : start + CHUNK_ELEMENTS]


def decibels(signal: float, noise: float) -> float:
    """The ratio of two powers, kept within what JSON can hold."""
    if not 0 < signal < math.inf or not math.isfinite(noise):
        return LOWEST_DB
    if noise <= 0:
        return -LOWEST_DB
    return min(max(10 * (math.log10(signal) - math.log10(noise)), LOWEST_DB), -LOWEST_DB)


def in_units_of(reference: Array, other: Array) -> Array:
    """`other` with the scale and the offset that bring it nearest to the reference, by least squares.

    A quantiser's scale is positive, so a tensor that moves the other way explains nothing.
    """
    usable = np.isfinite(reference) & np.isfinite(other)
    if not usable.any():
        return other
    wanted, found = (each.ravel() if usable.all() else each[usable] for each in (reference, other))
    with np.errstate(all="ignore"):
        wanted_mean, found_mean = wanted.mean(dtype=np.float64), found.mean(dtype=np.float64)
        centred = np.subtract(found, found_mean, dtype=np.float64)
        shared = float(np.sum(centred * np.subtract(wanted, wanted_mean, dtype=np.float64)))
        scale = max(shared, 0) / (float(np.sum(centred * centred)) or 1)
        # A scale of 0 would make any tensor equal to a constant.
        scale = scale if wanted.min() < wanted.max() else 1
        return np.asarray(np.subtract(other, found_mean, dtype=np.float64) * scale + wanted_mean)


def fitted_sqnr(reference: Array, fitted: Array) -> float:
    """For what `in_units_of` gives. The offset matches the mean whatever a tensor holds, so the mean is no signal."""
    with np.errstate(all="ignore"):
        return decibels(float(reference.var(dtype=np.float64)), float(np.mean(np.square(fitted - reference))))
