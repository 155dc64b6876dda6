"""Quantisation in real numbers."""

from __future__ import annotations

import math
from itertools import chain

from vgf_adapter.ir import Constant
from vgf_adapter.ir.constant import stored_values

_MAX_CHANNELS = 1 << 16
_MAX_SHIFT = 127


def scale_range(multiplier: Constant, shift: Constant) -> tuple[float, float] | None:
    """The least and greatest of a RESCALE's `multiplier * 2**-shift` over its channels. None if unknown."""
    multipliers, shifts = _integers(multiplier), _integers(shift)
    if not multipliers or not shifts or multiplier.type.element_count != shift.type.element_count:
        return None
    if max(map(abs, shifts)) > _MAX_SHIFT:
        return None
    channels = max(len(multipliers), len(shifts))
    multipliers *= channels // len(multipliers)
    shifts *= channels // len(shifts)
    scales = [math.ldexp(m, -s) for m, s in zip(multipliers, shifts, strict=True)]
    return min(scales), max(scales)


def table_range(table: Constant) -> tuple[int, int] | None:
    entries = _integers(table)
    return (min(entries), max(entries)) if entries else None


def _integers(constant: Constant) -> list[int]:
    if "int" not in constant.type.dtype[:4] or (constant.type.element_count or 0) > _MAX_CHANNELS:
        return []
    return list(map(int, chain.from_iterable(stored_values(constant))))
