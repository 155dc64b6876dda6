"""Quantisation in real numbers."""

from __future__ import annotations

import math
from operator import neg
from typing import cast

from vgf_adapter.ir import Constant

_MAX_CHANNELS = 1 << 16
_MAX_SHIFT = 127


def scale_range(multiplier: Constant, shift: Constant) -> tuple[float, float] | None:
    """The least and greatest of a RESCALE's `multiplier * 2**-shift` over its channels. None if unknown."""
    limit = 1 if multiplier.splat and shift.splat else _MAX_CHANNELS
    multipliers, shifts = _integers(multiplier, limit), _integers(shift, limit)
    if not multipliers or not shifts or multiplier.type.element_count != shift.type.element_count:
        return None
    if max(shifts) > _MAX_SHIFT or min(shifts) < -_MAX_SHIFT:
        return None
    scales = list(map(math.ldexp, multipliers, map(neg, shifts)))
    return min(scales), max(scales)


def table_range(table: Constant) -> tuple[int, int] | None:
    entries = _integers(table, 1 if table.splat else _MAX_CHANNELS)
    return (min(entries), max(entries)) if entries else None


def _integers(constant: Constant, limit: int) -> list[int]:
    if not constant.type.dtype.startswith(("int", "uint")) or (constant.type.element_count or 0) > _MAX_CHANNELS:
        return []
    return cast("list[int]", constant.head(limit) or [])
