"""Stored bytes, which may still be in a file, and the Python numbers that they hold.

No numpy: it takes longer to import than a model does to read.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from functools import cache
from typing import Protocol

from vgf_adapter.ir.types import ELEMENT_BITS

CHUNK_BYTES = 1 << 20

Element = bool | int | float

_STRUCT_CODES = {
    "bool": "?",
    "int4": "b",
    "int8": "b",
    "int16": "h",
    "int32": "i",
    "int48": "q",
    "int64": "q",
    "uint8": "B",
    "uint16": "H",
    "uint32": "I",
    "uint48": "Q",
    "uint64": "Q",
    "fp16": "e",
    "fp32": "f",
    "fp64": "d",
    "shape": "q",
}
_EXPONENT_BITS = {"fp8e4m3": 4, "fp8e5m2": 5, "fp6e2m3": 2, "fp6e3m2": 3, "fp4e2m1": 2}
_WORD_BITS = {dtype: max(8, 1 << (bits - 1).bit_length()) for dtype, bits in ELEMENT_BITS.items()}


class DeferredBytes(Protocol):
    """Bytes that are fetched only by `bytes(...)`. Their length and their slices cost nothing."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> DeferredBytes: ...

    def __bytes__(self) -> bytes: ...


StoredBytes = bytes | memoryview | DeferredBytes
"""Whichever it is, `len(stored)` and `bytes(stored[start:stop])` work."""


def fetched(stored: StoredBytes) -> bytes | memoryview:
    """All of the bytes, in memory. Those that are there already are not copied."""
    return stored if isinstance(stored, (memoryview, bytes)) else bytes(stored)


def byte_chunks(stored: StoredBytes) -> Iterator[bytes]:
    """All of the bytes, a piece at a time, so that memory does not grow with their number."""
    for start in range(0, len(stored), CHUNK_BYTES):
        yield bytes(stored[start : start + CHUNK_BYTES])


def stored_bits(dtype: str, packed: bool) -> int | None:
    """The bits that one element takes: its own width if packed, else the next machine word's."""
    return (ELEMENT_BITS if packed else _WORD_BITS).get(dtype)


def decode(dtype: str, data: bytes | memoryview, count: int, packed: bool) -> list[Element]:
    """The first `count` elements, which `data` must hold."""
    bits = ELEMENT_BITS[dtype]
    if packed and bits != _WORD_BITS[dtype]:
        fields = [_bit_field(data, i * bits, bits) for i in range(count)]
        if dtype.startswith("int"):
            return [_sign_extend(f, bits) for f in fields]
        return [f if dtype.startswith("uint") else small_float_values(dtype)[f] for f in fields]
    if dtype in _STRUCT_CODES:
        return list(struct.unpack_from(f"<{count}{_STRUCT_CODES[dtype]}", data))
    if dtype == "bf16":
        widened = struct.pack(f"<{count}I", *(h << 16 for h in struct.unpack_from(f"<{count}H", data)))
        return list(struct.unpack(f"<{count}f", widened))
    values = small_float_values(dtype)
    return [values[byte % len(values)] for byte in data[:count]]


def _bit_field(data: bytes | memoryview, start: int, bits: int) -> int:
    covering = int.from_bytes(data[start // 8 : (start + bits + 7) // 8], "little")
    return (covering >> (start % 8)) & ((1 << bits) - 1)


def _sign_extend(field: int, bits: int) -> int:
    return field - (1 << bits) if field >> (bits - 1) else field


@cache
def small_float_values(dtype: str) -> tuple[float, ...]:
    """The value of each bit pattern, by the OCP 8-bit and microscaling formats."""
    if dtype == "fp8ue8m0":
        return (*(2.0 ** (code - 127) for code in range(255)), math.nan)
    if dtype == "mxint8":
        return tuple(code / 64 for code in (*range(128), *range(-128, 0)))
    exponent_bits = _EXPONENT_BITS[dtype]
    mantissa_bits = ELEMENT_BITS[dtype] - 1 - exponent_bits
    bias = (1 << (exponent_bits - 1)) - 1
    magnitudes = [
        math.ldexp(mantissa + (bool(exponent) << mantissa_bits), max(exponent, 1) - bias - mantissa_bits)
        for exponent in range(1 << exponent_bits)
        for mantissa in range(1 << mantissa_bits)
    ]
    if dtype == "fp8e4m3":
        magnitudes[-1] = math.nan
    elif dtype == "fp8e5m2":
        magnitudes[-4:] = [math.inf, math.nan, math.nan, math.nan]
    return (*magnitudes, *(-m for m in magnitudes))
