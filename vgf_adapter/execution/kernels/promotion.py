"""PyTorch's rules for element types, which are not NumPy's."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from vgf_adapter.ir.arrays import Array, numpy_type
from vgf_adapter.ir.types import ELEMENT_BITS, is_float

_NARROW_FLOATS = {
    "bf16": (8, -125, float.fromhex("0x1.fep127"), np.inf),
    "fp8e4m3": (4, -5, 448.0, 448.0),
    "fp8e5m2": (3, -13, 57344.0, np.inf),
}
"""The types that are held as float32. Each has its significant bits, the least exponent that `frexp` gives a normal
number, its greatest value, and what PyTorch makes of anything greater."""


def converted(values: Any, dtype: str) -> Array:
    """A number or an array, cast as PyTorch would. It is not copied if it has that type already."""
    array: Array = np.asarray(values).astype(numpy_type(dtype), copy=False)
    if dtype not in _NARROW_FLOATS:
        return array
    bits, least_exponent, greatest, overflow = _NARROW_FLOATS[dtype]
    last_place = np.maximum(np.frexp(array)[1], least_exponent) - bits
    rounded = np.ldexp(np.rint(np.ldexp(array, -last_place)), last_place)
    return np.where(np.abs(rounded) > greatest, np.copysign(np.float32(overflow), array), rounded)


def working_type(dtype: str) -> str:
    """The type that arithmetic is done in, for a result of this type."""
    return "fp32" if is_float(dtype) and ELEMENT_BITS[dtype] < 32 else dtype


def common_type(operands: Sequence[Any], dtypes: Sequence[str | None]) -> str:
    """The type in which operands are compared. `dtypes` has None for a plain number.

    The highest kind wins: floats, then integers, then bool. Within that kind, tensors with dimensions decide if there
    are any, then those of rank 0, and then numbers.
    """
    ranked = []
    for operand, dtype in zip(operands, dtypes, strict=True):
        weight = 0 if dtype is None else 2 if operand.ndim else 1
        name = dtype or {bool: "bool", int: "int64"}.get(type(operand), "fp32")
        ranked.append(((is_float(name), name != "bool", weight), name))
    highest = max(rank for rank, _ in ranked)
    return reduce(_wider, [name for rank, name in ranked if rank == highest])


def _wider(one: str, other: str) -> str:
    """Of two types of one kind."""
    if one != other and ELEMENT_BITS[one] == ELEMENT_BITS[other]:
        return "fp32" if is_float(one) else "int16" if ELEMENT_BITS[one] == 8 else "int64"
    return max(one, other, key=ELEMENT_BITS.__getitem__)
