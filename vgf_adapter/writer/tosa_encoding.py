"""Attributes and numbers as a TOSA flatbuffer stores them."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator

from vgf_adapter.ir import AttributeValue, Constant
from vgf_adapter.ir.stored import Element, byte_chunks, decode, small_float_values, stored_bits
from vgf_adapter.ir.types import ELEMENT_BITS, signless
from vgf_adapter.tosa import schema
from vgf_adapter.transforms.tosa_terms import cannot_write
from vgf_adapter.writer.table_builder import ALIGNMENT, TableBuilder

_SCHEMA_NAMES = {ours: theirs for theirs, ours in schema.SPECIFICATION_NAMES.items()}
_INT32 = range(-(2**31), 2**31)

_RUN_ELEMENTS = 1 << 17
"""A multiple of 8, so that a run of any type fills whole bytes."""
_FLOAT_CODES = {"fp16": "<e", "fp32": "<f", "fp64": "<d"}


class UnwritableAttributeError(ValueError):
    """The schema has no place for an attribute, or for its value."""


def write_attributes(builder: TableBuilder, opcode: int, attributes: dict[str, AttributeValue], dtype: str) -> int:
    """The table's offset. `dtype` is that of the operator's first input, which CLAMP's bounds share."""
    # The union of attribute tables is in the order of the operators.
    table_name = schema.enum_name("Attribute", opcode) or ""
    kinds = dict(schema.fields(table_name))
    if extra := attributes.keys() - kinds.keys():
        raise UnwritableAttributeError(f"the format has no place for its attribute {min(extra)}")
    values = {}
    for name in filter(attributes.__contains__, kinds):
        value = _field(builder, kinds[name], attributes[name], dtype)
        if value is None:
            raise UnwritableAttributeError(f"the format cannot hold {attributes[name]!s} as its {name}")
        values[name] = value
    return builder.table(table_name, **values)


def _field(builder: TableBuilder, kind: str, value: AttributeValue, dtype: str) -> int | None:
    """The number or the offset that a table holds for an attribute. None if it does not fit the field's type."""
    match kind, value:
        case "bool", bool():
            return value
        case "int32", int() if value in _INT32:
            return value
        case "[int32]", tuple() if all(item in _INT32 for item in value):
            return builder.integer_vector(value)
        case "string", str():
            return builder.string(value)
        case "[ubyte]", bytes():
            return builder.aligned_vector(value)
        case "[ubyte]", int() | float() if (data := element_bytes(value, dtype)) is not None:
            return builder.aligned_vector(data.ljust(ALIGNMENT, b"\0"))
        case _, str():
            return schema.enum_numbers(kind).get(_SCHEMA_NAMES.get(value, value))
    return None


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
        if (bits, held_bits) == (48, 64) and any(word >> 47 not in (-1, 0, 1) for word in memoryview(words).cast("q")):
            raise cannot_write(f"constant {constant.id}", "it has a value that does not fit in int48")
        yield words if len(words) * 8 == length * bits else _narrowed(words, length, bits)


def _narrowed(words: bytes, count: int, bits: int) -> bytes:
    """The low `bits` of each of `count` words, packed together."""
    # Few models have such constants, and NumPy is slow to import.
    import numpy as np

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
