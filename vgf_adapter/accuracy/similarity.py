"""How alike two tensors are when they may be in different units, as a float tensor and its quantised twin are."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from vgf_adapter.analysis.numerics import LOWEST_DB
from vgf_adapter.execution.statistics import Distance, decibels, distance
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir.arrays import CHUNK_ELEMENTS, Array
from vgf_adapter.ir.types import is_float

SIGNIFICANT_BITS = {
    "fp8e5m2": 3,
    "fp8e4m3": 4,
    "bf16": 8,
    "fp16": 11,
    "fp32": 24,
    "int4": 3,
    "int8": 7,
    "uint8": 7,
    "int16": 15,
    "uint16": 15,
}
"""Of each type that activations have. An integer's range has room for outliers, which costs about a bit."""
_MAX_REORDERED_RANK = 4
CONVINCING_DB = 15.0
"""No wrong order of the axes comes this close, so the others need not be tried."""


def have_one_shape(one: Tensor, other: Tensor) -> bool:
    """Whether their shapes are the same, apart from dimensions of 1."""
    return [size for size in one.shape if size != 1] == [size for size in other.shape if size != 1]


def direct_distance(reference: Tensor, other: Tensor) -> Distance | None:
    """Element by element, with nothing fitted. None unless the two have one shape."""
    if not have_one_shape(reference, other):
        return None
    return distance(zip(reference.chunks(), other.chunks(), strict=True), zero_point=reference.zero_point)


def best_sqnr(reference: Tensor, other: Tensor) -> float | None:
    """The SQNR of two tensors of one size, in the order of the axes that suits them best. None if they are equal.

    It is for inner tensors, whose layout is the exporter's choice. An application sees the layout of an output.
    """
    wanted = reference.array().squeeze()
    needs_fit = not (is_float(reference.type.dtype) and is_float(other.type.dtype))
    best = LOWEST_DB
    for found in _axis_orders(other.array().squeeze(), wanted.shape):
        if np.array_equal(wanted.ravel(), found, equal_nan=True):
            return None
        sqnr = fitted_sqnr(wanted.ravel(), found) if needs_fit else distance(_runs(wanted.ravel(), found)).sqnr_db
        best = max(best, LOWEST_DB if sqnr is None else sqnr)
        if best >= CONVINCING_DB:
            break
    return best


def fitted_sqnr(reference: Array, other: Array) -> float:
    """The reference's variance over what is left of it by the scale and offset that fit the other flat array best."""
    with np.errstate(all="ignore"):
        reference_mean, other_mean = reference.mean(dtype=np.float64), other.mean(dtype=np.float64)
        reference_power = other_power = shared_power = 0.0
        for reference_run, other_run in _runs(reference, other):
            wanted, found = reference_run.astype(np.float64) - reference_mean, other_run.astype(np.float64) - other_mean
            reference_power += float(np.sum(wanted * wanted))
            other_power += float(np.sum(found * found))
            shared_power += float(np.sum(wanted * found))
    # A quantiser's scale is positive, so a tensor that moves the other way explains nothing.
    explained = shared_power * (shared_power / other_power) if shared_power > 0 else 0.0
    return decibels(reference_power, reference_power - explained)


def _runs(reference: Array, other: Array) -> Iterator[tuple[Array, Array]]:
    for start in range(0, reference.size, CHUNK_ELEMENTS):
        yield reference[start : start + CHUNK_ELEMENTS], other[start : start + CHUNK_ELEMENTS]


def _axis_orders(array: Array, shape: tuple[int, ...]) -> Iterator[Array]:
    """The array flat: as it is, then in each other order of its axes that gives the shape."""
    yield array.ravel()
    if array.ndim <= _MAX_REORDERED_RANK:
        for order in itertools.islice(itertools.permutations(range(array.ndim)), 1, None):
            if array.transpose(order).shape == shape:
                yield array.transpose(order).ravel()
