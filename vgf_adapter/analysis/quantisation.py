"""Quantisation in real numbers."""

from __future__ import annotations

import math
from functools import cache
from operator import neg
from typing import cast

from vgf_adapter.ir import Constant, Operator, Value
from vgf_adapter.ir.graph import LAYOUT_OPERATORS

_KEEPING_THE_SCALE = (
    *LAYOUT_OPERATORS,
    *("CLAMP", "MAX_POOL2D", "AVG_POOL2D", "REDUCE_MAX", "REDUCE_MIN"),
    *("CONCAT", "PAD", "RESIZE", "REVERSE", "SLICE", "TILE"),
)
_SUMS = ("int32", "int48")
_MAX_CHANNELS = 1 << 16
_CHEAP_CHANNELS = 1 << 10
_USABLE_SHIFTS = frozenset(range(-127, 128))


class Quantisation:
    """Remembers its answers: many operators can share one large constant."""

    def __init__(self) -> None:
        self._read: set[Constant] = set()
        self.scale_range = cache(self._scale_range)
        self.table_range = cache(_table_range)

    def _scale_range(self, multiplier: Constant, shift: Constant) -> tuple[float, float] | None:
        """The least and greatest of a RESCALE's `multiplier * 2**-shift` over its channels. None if unknown."""
        count = multiplier.type.element_count
        if not count or count != shift.type.element_count:
            return None
        count = 1 if multiplier.splat and shift.splat else count
        if count > _CHEAP_CHANNELS:
            # A few large constants can be paired in very many ways, and reading each pair would take too long.
            stored = {constant for constant in (multiplier, shift) if not constant.splat}
            if stored <= self._read:
                return None
            self._read |= stored
        multipliers, shifts = _integers(multiplier, count), _integers(shift, count)
        if not multipliers or not shifts or not _USABLE_SHIFTS.issuperset(shifts):
            return None
        scales = list(map(math.ldexp, multipliers, map(neg, shifts)))
        return min(scales), max(scales)


def keeps_the_scale(operator: Operator) -> bool:
    """Whether its integers stand for what those of its first input do.

    A bilinear RESIZE does so with the RESCALE after it, which states a zero point of 0 whatever the tensor's is.
    """
    if operator.name != "RESCALE" or _zero_point_operand(operator) != 0 or operator.inputs[0].type.dtype not in _SUMS:
        return operator.name in _KEEPING_THE_SCALE
    source = operator.inputs[0].producer
    while source is not None and source.name in LAYOUT_OPERATORS and source.inputs:
        source = source.inputs[0].producer
    return source is not None and source.name == "RESIZE"


def own_zero_point(operator: Operator) -> int | None:
    """The integer that stands for 0 in the result of a RESCALE or a quantise call. None if it is not known."""
    return None if keeps_the_scale(operator) else _zero_point_operand(operator)


def _zero_point_operand(operator: Operator) -> int | None:
    stated: object = operator.attributes.get("zero_point") if operator.is_quantising else None
    if operator.name == "RESCALE" and (operand := operator.input("output_zp")) and operand.constant:
        stated = next(iter(operand.constant.head(1) or ()), None)
    return stated if isinstance(stated, int) else None


def scale_origin(value: Value) -> Value:
    """The tensor that has its scale from its own type or operator, and hands that on to `value`."""
    while not (value := value.base).quantisation and (operator := value.producer):
        if operator.delegate and operator.delegate.graph:
            value = operator.delegate.graph.outputs[value.index].resource.origin
        elif keeps_the_scale(operator):
            value = operator.inputs[0]
        else:
            break
    return value


def stated_zero_point(value: Value) -> int | None:
    """That of a tensor, if its type or its own operator states one."""
    if value.quantisation:
        return value.quantisation.zero_points[0] if value.quantisation.axis is None else None
    return own_zero_point(value.producer) if value.producer else None


def _table_range(table: Constant) -> tuple[int, int] | None:
    entries = _integers(table, 1 if table.splat else table.type.element_count or 0)
    return (min(entries), max(entries)) if entries else None


def _integers(constant: Constant, count: int) -> list[int] | None:
    if count > _MAX_CHANNELS or not constant.type.dtype.startswith(("int", "uint")):
        return None
    return cast("list[int] | None", constant.head(count))
