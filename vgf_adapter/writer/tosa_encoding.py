"""Tables, attributes and numbers as a TOSA flatbuffer stores them."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

import flatbuffers  # type: ignore[import-untyped]
import numpy as np

from vgf_adapter.errors import WriteError
from vgf_adapter.ir import AttributeValue, Constant
from vgf_adapter.ir.stored import Element, byte_chunks, decode, small_float_values, stored_bits
from vgf_adapter.ir.types import ELEMENT_BITS, signless
from vgf_adapter.support.tables import load_table
from vgf_adapter.tosa import schema
from vgf_adapter.transforms.tosa_terms import cannot_write

ALIGNMENT = 8
_MAX_FILE_BYTES = 2**31 - 1
_OFFSET_BYTES = 4
_VECTOR_HEADER = struct.Struct("<4xI")
"""Padding, then the length, so that the bytes after it are aligned."""

_SCHEMA_NAMES = {"NEAREST_NEIGHBOR": "NEAREST"}
_INT32 = range(-(2**31), 2**31)

_RUN_ELEMENTS = 1 << 17
"""A multiple of 8, so that a run of any type fills whole bytes."""
_FLOAT_CODES = {"fp16": "<e", "fp32": "<f", "fp64": "<d"}


class TableBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """The library's builder, which holds all that it is given, with a way to leave weights where they are."""

    def __init__(self) -> None:
        super().__init__(1 << 16)
        self._streamed: list[tuple[int, Callable[[], Iterable[bytes]]]] = []
        self._streamed_bytes = 0
        self._integer_vectors: dict[tuple[int, ...], int] = {}

    def streamed_vector(self, size: int, chunks: Callable[[], Iterable[bytes]]) -> int:
        """The offset of a vector of `size` bytes, which `chunks` gives when the file is written.

        The builder counts offsets back from its end, so a negative one lies in what we write after it.
        """
        offset = -(self._streamed_bytes + _VECTOR_HEADER.size - _OFFSET_BYTES)
        self._streamed.append((size, chunks))
        self._streamed_bytes += _VECTOR_HEADER.size + size + -size % ALIGNMENT
        self._require_room()
        return offset

    def aligned_vector(self, data: bytes) -> int:
        """The offset of a short vector of bytes."""
        self.Prep(ALIGNMENT, len(data))
        return int(self.CreateByteVector(data))

    def integer_vector(self, values: tuple[int, ...]) -> int:
        """The offset of a vector of int32. Equal vectors are stored once."""
        if values not in self._integer_vectors:
            self.StartVector(4, len(values), 4)
            for value in reversed(values):
                self.PrependInt32(value)
            self._integer_vectors[values] = self.EndVector()
        return self._integer_vectors[values]

    def offset_vector(self, offsets: Sequence[int]) -> int:
        """The offset of a vector of tables or strings."""
        self.StartVector(_OFFSET_BYTES, len(offsets), _OFFSET_BYTES)
        for offset in reversed(offsets):
            self.PrependUOffsetTRelative(offset)
        return int(self.EndVector())

    def string_vector(self, texts: Iterable[str]) -> int:
        """The offset of a vector of strings. Equal strings are stored once."""
        return self.offset_vector([self.CreateSharedString(text) for text in texts])

    def table(self, table_name: str, /, **values: int | None) -> int:
        """The offset of a table of the schema. A field that is a string, a vector or a table takes its offset.

        A field that is None is left out, and so is one that is 0, which must therefore be its default.
        """
        fields = _table_fields(table_name)
        self.StartObject(len(fields))
        for name, value in values.items():
            if value is not None:
                field_id, prepend = fields[name]
                prepend(self, field_id, value, 0)
        return int(self.EndObject())

    def finish(self, root: int, identifier: bytes) -> Iterator[bytes]:
        """The whole file, in pieces. What can fail has failed before the first piece is asked for."""
        # This makes the tables end on a boundary, where the streamed vectors start.
        self.Prep(ALIGNMENT, 0)
        self.Finish(root, identifier)
        self._require_room()
        return self._pieces()

    def _pieces(self) -> Iterator[bytes]:
        yield bytes(self.Output())
        for size, chunks in self._streamed:
            yield _VECTOR_HEADER.pack(size)
            yield from chunks()
            yield bytes(-size % ALIGNMENT)

    def _require_room(self) -> None:
        if self.Offset() + self._streamed_bytes > _MAX_FILE_BYTES:
            raise WriteError("the TOSA file would pass 2 GiB, a flatbuffer's limit; cut the model with --from and --to")


_WRITERS: dict[str, Callable[..., None]] = {
    "bool": TableBuilder.PrependBoolSlot,
    "ubyte": TableBuilder.PrependUint8Slot,
    "int32": TableBuilder.PrependInt32Slot,
    "uint32": TableBuilder.PrependUint32Slot,
    "ulong": TableBuilder.PrependUint64Slot,
    "offset": TableBuilder.PrependUOffsetTRelativeSlot,
}


@cache
def _table_fields(table_name: str) -> dict[str, tuple[int, Callable[..., None]]]:
    """The id of each field, and the builder's method for its type."""
    fields = {}
    for field_id, (name, kind) in enumerate(schema.fields(table_name)):
        # `Attribute` is the one union. Its members are numbered as an enum's are, but its value is a table.
        is_enum = kind != "Attribute" and bool(enum_numbers(kind))
        stored_as = "uint32" if is_enum else kind
        fields[name] = field_id, _WRITERS[stored_as if stored_as in _WRITERS else "offset"]
    return fields


class UnwritableAttributeError(ValueError):
    """The schema has no place for an attribute, or for its value."""


@cache
def enum_numbers(enum: str) -> dict[str, int]:
    """The number of each member of one of the schema's enums. Empty if there is no such enum."""
    members = load_table("tosa_flatbuffer_schema")["enums"].get(enum, {})
    return {name: int(number) for number, name in members.items() if name != "UNKNOWN"}


def write_attributes(builder: TableBuilder, opcode: int, attributes: dict[str, AttributeValue], dtype: str) -> int:
    """The table's offset. `dtype` is that of the operator's first input, which CLAMP's bounds share."""
    # The union of attribute tables is in the order of the operators.
    table_name = schema.enum_name("Attribute", opcode) or ""
    kinds = dict(schema.fields(table_name))
    if extra := attributes.keys() - kinds.keys():
        raise UnwritableAttributeError(f"the format has no place for its attribute {min(extra)}")
    values = {
        name: _field(builder, kind, attributes[name], dtype) for name, kind in kinds.items() if name in attributes
    }
    for name, value in values.items():
        if value is None:
            raise UnwritableAttributeError(f"the format cannot hold {attributes[name]!s} as its {name}")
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
            return int(builder.CreateSharedString(value))
        case "[ubyte]", bytes():
            return builder.aligned_vector(value)
        case "[ubyte]", int() | float() if (data := element_bytes(value, dtype)) is not None:
            return builder.aligned_vector(data.ljust(ALIGNMENT, b"\0"))
        case _, str():
            return enum_numbers(kind).get(_SCHEMA_NAMES.get(value, value))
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
