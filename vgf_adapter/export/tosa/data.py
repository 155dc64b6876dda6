"""Numbers as a TOSA flatbuffer stores them: every element at its own width, and none left out."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator

import numpy as np

from vgf_adapter.ir import Constant
from vgf_adapter.ir.elements import Element, decode, small_float_values, stored_bits
from vgf_adapter.ir.stored import byte_chunks
from vgf_adapter.ir.types import ELEMENT_BITS, signless
from vgf_adapter.transforms.tosa_terms.graphs import cannot_write

_RUN_ELEMENTS = 1 << 17
"""A multiple of 8, so that a run of any type fills whole bytes."""
_FLOAT_CODES = {"fp16": "<e", "fp32": "<f", "fp64": "<d"}


def constant_chunks(constant: Constant) -> Iterator[bytes]:
    """A constant's bytes, a piece at a time. Its values must be known."""
    stored, count = constant.stored or b"", constant.type.element_count or 0
    bits = ELEMENT_BITS[constant.type.dtype]
    held_bits = stored_bits(constant.type.dtype, constant.packed) or bits
    if held_bits == bits and not constant.splat:
        yield from byte_chunks(stored)
        return
    for start in range(0, count, _RUN_ELEMENTS):
        length = min(_RUN_ELEMENTS, count - start)
        if constant.splat:
            words = bytes(stored[: (held_bits + 7) // 8]) * length
        else:
            words = bytes(stored[start * held_bits // 8 : (start + length) * held_bits // 8])
        # SPIR-V spells int48 and int64 alike. An int48's top 16 bits are zeros, or copies of its sign.
        if (bits, held_bits) == (48, 64) and not np.isin(np.frombuffer(words, "<i8") >> 47, (-1, 0, 1)).all():
            raise cannot_write(f"constant {constant.id}", "it has a value that does not fit in int48")
        yield _narrowed(words, length, bits)


def _narrowed(words: bytes, count: int, bits: int) -> bytes:
    """The low `bits` of each of `count` words, packed together."""
    rows = np.frombuffer(words, np.uint8).reshape(count, -1)
    if bits % 8 == 0:
        return rows[:, : bits // 8].tobytes()
    return np.packbits(np.unpackbits(rows, axis=1, bitorder="little")[:, :bits], bitorder="little").tobytes()


def element_bytes(value: Element, dtype: str) -> bytes | None:
    """One number, such as a bound of CLAMP. None if the type cannot hold it."""
    dtype = signless(dtype)
    try:
        data = _encoded(value, dtype)
    except (OverflowError, ValueError):
        return None
    (stored,) = decode(dtype, data, 1, packed=True)
    if dtype in _FLOAT_CODES or stored == value or (math.isnan(stored) and math.isnan(value)):
        return data
    return None


def _encoded(value: Element, dtype: str) -> bytes:
    if dtype in _FLOAT_CODES:
        return struct.pack(_FLOAT_CODES[dtype], value)
    if dtype == "bf16":
        return struct.pack("<f", value)[2:]
    if dtype.startswith(("int", "bool", "shape")):
        return int(value).to_bytes((ELEMENT_BITS[dtype] + 7) // 8, "little", signed=True)
    # By their text, -0.0 differs from 0.0 and NaN equals itself.
    return bytes([list(map(repr, small_float_values(dtype))).index(repr(float(value)))])
