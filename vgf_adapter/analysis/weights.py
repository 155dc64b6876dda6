"""Statistics of constants, in chunks, so that memory does not grow with their size."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from vgf_adapter.ir import Constant
from vgf_adapter.ir.arrays import CHUNK_ELEMENTS
from vgf_adapter.ir.constant import chunks, elements
from vgf_adapter.ir.text import element_text


class WeightStatistics(NamedTuple):
    """`min`, `max` and `mean` are over the finite elements, and None if there are none.

    `mean` is also None if their sum overflows fp64.
    """

    min: int | float | None
    max: int | float | None
    mean: float | None
    zero_share: float
    nan_count: int
    inf_count: int
    sparse_2_4: bool
    """Along the dimension that the file claims, else along the last."""

    def __str__(self) -> str:
        parts = []
        if self.min is not None and self.max is not None:
            parts.append(f"min {element_text(self.min)}, max {element_text(self.max)}")
        if self.mean is not None:
            parts.append(f"mean {self.mean:.6g}")
        parts.append(f"{self.zero_share:.1%} zeros")
        parts += [f"{n} {name}" for n, name in ((self.nan_count, "NaN"), (self.inf_count, "infinite")) if n]
        if self.sparse_2_4:
            parts.append("2:4 sparse")
        return ", ".join(parts)


def statistics(constant: Constant) -> WeightStatistics | None:
    """None if the values are unknown, or there are none."""
    count, shape = constant.type.element_count, constant.type.shape
    if constant.stored is None or not count or shape is None:
        return None
    lows, highs, sums = [], [], []
    stored = zeros = nans = finite = 0
    for chunk in chunks(constant):
        stored += chunk.size
        zeros += chunk.size - int(np.count_nonzero(chunk))
        values = chunk.view(np.uint8) if chunk.dtype == bool else chunk
        if chunk.dtype.kind == "f" and not (is_finite := np.isfinite(chunk)).all():
            nans += int(np.isnan(chunk).sum())
            values = chunk[is_finite]
        if values.size:
            finite += values.size
            lows.append(values.min().item())
            highs.append(values.max().item())
            with np.errstate(all="ignore"):
                sums.append(float(values.sum(dtype=np.float64)))
    repeats, dimension = count // stored, constant.sparsity_dimension
    dimension = len(shape) - 1 if dimension is None else dimension
    # A row of one or two elements would pass whatever it holds.
    long_enough = 0 <= dimension < len(shape) and (shape[dimension] or 0) >= 4
    return WeightStatistics(
        min=min(lows, default=None),
        max=max(highs, default=None),
        mean=sum(sums) / finite if finite and math.isfinite(sum(sums)) else None,
        zero_share=zeros / stored,
        nan_count=nans * repeats,
        inf_count=(stored - finite - nans) * repeats,
        sparse_2_4=long_enough and zeros > 0 and is_sparse_2_4(constant, dimension),
    )


def is_sparse_2_4(constant: Constant, dimension: int, zero: float = 0) -> bool:
    """Whether no run of four along the dimension, counted from its start, has over two other values."""
    shape = [extent or 0 for extent in constant.type.shape or ()]
    outer, length, inner = math.prod(shape[:dimension]), shape[dimension], math.prod(shape[dimension + 1 :])
    if length <= 2 or not outer * inner:
        return True
    if constant.splat:
        return bool(elements(constant, 0, 1)[0] == zero)
    # Whole rows at a time if they are small, else a run of four at a time.
    rows = max(1, CHUNK_ELEMENTS // (length * inner))
    span = length if rows > 1 else 4 * max(1, CHUNK_ELEMENTS // (4 * inner))
    for row in range(0, outer, rows):
        for start in range(0, length, span):
            block = min(rows, outer - row), min(span, length - start), inner
            used = elements(constant, (row * length + start) * inner, math.prod(block)).reshape(block) != zero
            if np.add.reduceat(used, np.arange(0, block[1], 4), axis=1, dtype=np.uint8).max() > 2:
                return False
    return True
