"""How alike two tensors are when they may be in different units, as a float tensor and its quantised twin are."""

from __future__ import annotations

import itertools

import numpy as np

from vgf_adapter.analysis.numerics import LOWEST_DB
from vgf_adapter.execution.statistics import Distance, distance, fitted_sqnr, in_runs, in_units_of
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir.arrays import other_axis_orders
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
    array, wanted = other.array().squeeze(), reference.array().squeeze()
    orders = itertools.chain([array], (each for each in other_axis_orders(array) if each.shape == wanted.shape))
    needs_fit = not (is_float(reference.type.dtype) and is_float(other.type.dtype))
    best, flat = LOWEST_DB, wanted.ravel()
    for found in map(np.ravel, orders):
        if np.array_equal(flat, found, equal_nan=True):
            return None
        sqnr = fitted_sqnr(flat, in_units_of(flat, found)) if needs_fit else distance(in_runs(flat, found)).sqnr_db
        best = max(best, LOWEST_DB if sqnr is None else sqnr)
        if best >= CONVINCING_DB:
            break
    return best
