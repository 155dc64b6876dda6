"""Stored bytes to NumPy arrays, and their layouts. Importing this imports numpy."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import islice, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vgf_adapter.ir.stored import StoredBytes, fetched, small_float_values, stored_bits

Array = NDArray[Any]
CHUNK_ELEMENTS = 1 << 20
_MAX_REORDERED_RANK = 4

_NUMPY_TYPES = {
    "bool": "?",
    "int4": "i1",
    "int48": "<i8",
    "uint48": "<u8",
    "shape": "<i8",
    **{f"int{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"fp{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
}


@cache
def numpy_type(dtype: str) -> np.dtype[Any]:
    """The narrowest standard type that holds every value exactly."""
    return np.dtype(_NUMPY_TYPES.get(dtype, "<f4"))


def decode_array(dtype: str, stored: StoredBytes, packed: bool, start: int, count: int) -> Array:
    """A run of elements, in row-major order. Reads only those."""
    target = numpy_type(dtype)
    bits = stored_bits(dtype, packed) or 8
    stored = stored[start * bits // 8 : ((start + count) * bits + 7) // 8]
    raw = np.frombuffer(fetched(stored), np.uint8)
    if dtype == "bool":
        return np.asarray(raw != 0)
    if dtype == "bf16":
        return np.asarray((raw.view("<u2").astype("<u4") << 16).view("<f4"))
    if bits == 48:
        wide = np.zeros((count, 8), np.uint8)
        wide[:, 2:] = raw.reshape(count, 6)
        return np.asarray(wide.view(target).ravel() >> 16)
    if bits < 8:
        stream = np.unpackbits(raw, bitorder="little")[start * bits % 8 :][: count * bits]
        raw = np.packbits(stream.reshape(count, bits), axis=1, bitorder="little").ravel()
        if dtype == "int4":
            return np.asarray((raw << 4).view(np.int8) >> 4)
    if dtype in _NUMPY_TYPES:
        return raw.view(target)
    return np.asarray(np.take(np.array(small_float_values(dtype), target), raw, mode="wrap"))


def other_axis_orders(array: Array) -> Iterator[Array]:
    """A view of the array with its axes in each other order. There are none if it has too many axes to try them all."""
    orders = permutations(range(array.ndim)) if array.ndim <= _MAX_REORDERED_RANK else ()
    return map(array.transpose, islice(orders, 1, None))
