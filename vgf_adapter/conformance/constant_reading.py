"""Reads constants for the rules on their values: each once, a piece at a time, and up to a limit in all."""

from __future__ import annotations

import math
from itertools import chain, islice, pairwise
from typing import NamedTuple

from vgf_adapter.ir import Constant
from vgf_adapter.ir.constant import chunks, elements, stored_values

# Up to this many elements in all, plain Python is done before NumPy would have been imported.
_MAX_ELEMENTS_WITHOUT_NUMPY = 1 << 20


class Extremes(NamedTuple):
    """The least and the greatest of a constant's elements. Both are NaN if an element is."""

    low: float
    high: float
    has_zero: bool


class ConstantReader:
    """Reads no more than `max_bytes` of constants."""

    def __init__(self, max_bytes: float) -> None:
        self._bytes_left = max_bytes
        self._elements_read = 0
        self._admitted: set[Constant] = set()
        self._extremes: dict[Constant, Extremes] = {}
        self._repeats: dict[tuple[Constant, int], int | None] = {}

    def can_read(self, constant: Constant) -> bool:
        """Whether its values are known, and within the limit. The first yes counts it against that limit."""
        if constant not in self._admitted:
            if constant.stored is None or len(constant.stored) > self._bytes_left:
                return False
            self._bytes_left -= len(constant.stored)
            self._elements_read += 1 if constant.splat else constant.type.element_count or 0
            self._admitted.add(constant)
        return True

    def extremes(self, constant: Constant) -> Extremes | None:
        """None if the constant cannot be read."""
        extremes = self._extremes.get(constant)
        if extremes is None and self.can_read(constant):
            extremes = _extremes_by_numpy(constant) if self._uses_numpy else _extremes(constant)
            self._extremes[constant] = extremes
        return extremes

    def repeated_in_a_row(self, constant: Constant, width: int) -> int | None:
        """A value that one run of `width` integers holds twice. The constant must be one that can be read."""
        if constant.splat:
            return int(_extremes(constant).low) if width > 1 else None
        if (constant, width) not in self._repeats:
            search = _repeated_by_numpy if self._uses_numpy else _repeated
            self._repeats[constant, width] = search(constant, width)
        return self._repeats[constant, width]

    @property
    def _uses_numpy(self) -> bool:
        return self._elements_read > _MAX_ELEMENTS_WITHOUT_NUMPY


def _extremes(constant: Constant) -> Extremes:
    low, high, has_zero = math.inf, -math.inf, False
    for run in stored_values(constant):
        if isinstance(run[0], float) and any(map(math.isnan, run)):
            return Extremes(math.nan, math.nan, False)
        least, greatest = min(run), max(run)
        low, high, has_zero = min(low, least), max(high, greatest), has_zero or (least <= 0 and 0 in run)
    return Extremes(low, high, has_zero)


def _extremes_by_numpy(constant: Constant) -> Extremes:

    low, high, has_zero = math.inf, -math.inf, False
    for chunk in chunks(constant):
        least, greatest = chunk.min().item(), chunk.max().item()
        if math.isnan(least):
            return Extremes(math.nan, math.nan, False)
        low, high, has_zero = min(low, least), max(high, greatest), has_zero or not chunk.all()
    return Extremes(low, high, has_zero)


def _repeated(constant: Constant, width: int) -> int | None:
    values = chain.from_iterable(stored_values(constant))
    while row := sorted(islice(values, width)):
        for previous, value in pairwise(row):
            if previous == value:
                return int(value)
    return None


def _repeated_by_numpy(constant: Constant, width: int) -> int | None:
    import numpy as np

    from vgf_adapter.ir.arrays import CHUNK_ELEMENTS

    count, step = constant.type.element_count or 0, max(1, CHUNK_ELEMENTS // width) * width
    for start in range(0, count, step):
        rows = np.sort(elements(constant, start, min(step, count - start)).reshape(-1, width))
        repeats = rows[:, 1:][rows[:, 1:] == rows[:, :-1]]
        if repeats.size:
            return int(repeats[0])
    return None


def zero_meets_non_positive(first: Constant, second: Constant) -> bool:
    """Whether broadcasting pairs a 0 of the first with an element of the second that is at most 0.

    Neither may be a splat. Two elements meet if their indices agree in each dimension that neither broadcasts.
    """
    import numpy as np

    from vgf_adapter.ir.arrays import CHUNK_ELEMENTS, Array

    shapes = [[extent or 1 for extent in constant.type.shape or ()] for constant in (first, second)]
    shared = list(map(min, *shapes))

    def places(shape: list[int], chunk_index: int, chosen: Array) -> Array:
        indices = np.unravel_index(np.flatnonzero(chosen) + chunk_index * CHUNK_ELEMENTS, shape)
        # Clipping takes every index of a dimension that the other operand broadcasts to 0.
        return np.asarray(np.ravel_multi_index(indices, shared, mode="clip"))

    has_zero = np.zeros(math.prod(shared), bool)
    for index, chunk in enumerate(chunks(first)):
        has_zero[places(shapes[0], index, chunk == 0)] = True
    return any(has_zero[places(shapes[1], index, chunk <= 0)].any() for index, chunk in enumerate(chunks(second)))
