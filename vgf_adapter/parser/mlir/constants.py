"""A constant's values in any of MLIR's forms, to the IR's constant."""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vgf_adapter.ir import Constant, TensorType, WarningCode
from vgf_adapter.ir.stored import StoredBytes
from vgf_adapter.ir.types import ELEMENT_BITS, shape_text
from vgf_adapter.parser.mlir import deferred, literals
from vgf_adapter.parser.mlir.attribute_parser import unquoted
from vgf_adapter.parser.mlir.syntax import Elements, HexString
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.limits import Budget

_DECODED_AT_ONCE = 1024
"""The hex digits of a constant with more elements stay in the file until they are asked for."""
_ALIGNMENT_BYTES = 4
_ONLY_PUNCTUATION = str.maketrans(dict.fromkeys(chr(code) for code in range(128) if chr(code) not in "[],"))
_SPARSE = re.compile(r"(\[\[.*?\]\]|\[[^][]*\]|[-\w]+),([^\"]+)", re.DOTALL)


class UnreadConstant(Exception):
    """The values cannot be had. This costs the constant, and not the file."""

    def __init__(self, code: WarningCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class _Values(NamedTuple):
    stored: StoredBytes | None
    splat: bool = False
    packed: bool = False


class ConstantReader:
    """Reads the constants of one file."""

    def __init__(self, resources: Mapping[str, bytes | HexString], budget: Budget) -> None:
        self._resources = resources
        self._budget = budget

    def read(self, elements: Elements, tensor_type: TensorType, node_id: str) -> Constant:
        """Values that were elided are unknown. Raises `UnreadConstant` for any other that cannot be had."""
        count = tensor_type.element_count
        if tensor_type.dtype not in ELEMENT_BITS:
            raise UnreadConstant("unknown-value", f"has the element type {tensor_type.dtype}")
        if count is None:
            raise UnreadConstant("constant-invalid", f"has the type {tensor_type}, whose shape is not static")
        try:
            stored, splat, packed = self._values(elements, tensor_type, count)
        except ValueError as error:
            raise UnreadConstant("constant-invalid", f"cannot be decoded: {error}") from None
        if stored is not None and (splat or count <= _DECODED_AT_ONCE):
            stored = bytes(stored)
        elif stored is not None:
            # Many constants can name one resource or alias, and statistics would read it for each.
            self._budget.spend_on_stored_data(len(stored), None, None)
        return Constant(node_id, tensor_type, stored, packed, splat and count > 1)

    def _values(self, elements: Elements, tensor_type: TensorType, count: int) -> _Values:
        body = elements.body
        if isinstance(body, HexString):
            return _raw(_hex_bytes(body.digits), tensor_type, count, may_be_splat=True)
        if elements.form == "opaque" or body == "__elided__":
            return _Values(None)
        if elements.form == "dense_resource":
            return _raw(self._resource(body)[_ALIGNMENT_BYTES:], tensor_type, count, may_be_splat=False)
        self._budget.spend_on_stored_data(len(body), None, None)
        if '"' in body and elements.form == "dense":
            raise UnreadConstant("not-read", "is written as strings, which we do not decode")
        signed = literals.is_signed(elements.type)
        if elements.form == "sparse":
            self._budget.spend(count * literals.element_bytes(tensor_type.dtype), None, None)
            return _Values(_sparse(body, tensor_type, count, signed))
        return _listed(body, tensor_type, count, signed)

    def _resource(self, name: str) -> StoredBytes:
        if name.startswith('"'):
            name = unquoted(name).decode("utf-8", "replace")
        blob = self._resources.get(name)
        if blob is None:
            shown = shortened(name.encode("utf-8", "replace").decode(), 100)
            raise UnreadConstant("not-read", f"is the resource '{shown}', which the file leaves out")
        if isinstance(blob, bytes) and not re.fullmatch(rb"0x[0-9A-Fa-f]*", blob):
            raise ValueError("its resource is not a hex string")
        return _hex_bytes(blob[2:] if isinstance(blob, bytes) else blob.digits)


def _hex_bytes(digits: StoredBytes) -> StoredBytes:
    if len(digits) % 2:
        raise ValueError("it has an odd number of hex digits")
    return deferred.from_hex(digits)


def _raw(data: StoredBytes, tensor_type: TensorType, count: int, *, may_be_splat: bool) -> _Values:
    """Bytes as MLIR keeps them: each element takes whole bytes. In a splat, one element stands for all."""
    dtype = tensor_type.dtype
    size = (ELEMENT_BITS[dtype] + 7) // 8
    # Until 2026, MLIR packed eight to a byte. One byte alone now stands for all, whichever bits it has.
    if dtype == "bool" and len(data) == (count + 7) // 8 > 1:
        return _Values(deferred.from_bits(data, count))
    if dtype.endswith("int48") and len(data) == count * literals.element_bytes(dtype):
        return _Values(data)
    if len(data) != count * size and not (may_be_splat and len(data) == size):
        raise UnreadConstant("constant-size", f"has {len(data):,} bytes, but {tensor_type} takes {count * size:,}")
    if count == 0:
        return _Values(b"")
    stored = deferred.from_low_nibbles(data) if dtype == "int4" else data
    return _Values(stored, splat=len(data) == size, packed=dtype.endswith("int48"))


def _listed(text: str, tensor_type: TensorType, count: int, signed: bool) -> _Values:
    """Every literal is decoded now, so that `check` knows of one that is no value of the type."""
    if "[" not in text and "," not in text and text.strip():
        data = literals.encode_list(text, tensor_type.dtype, signed=signed)
        return _Values(data, splat=True) if count else _Values(b"")
    found = text.count(",") + 1 if text.strip("[], \n\t") else 0
    if found != count:
        raise UnreadConstant("constant-size", f"has {found:,} values, but {tensor_type} takes {count:,}")
    if count == 0:
        return _Values(b"")
    if not _is_nested_as(text, tensor_type.shape or ()):
        raise UnreadConstant("constant-size", f"is not nested as its shape {shape_text(tensor_type.shape)} is")
    return _Values(literals.encode_list(text, tensor_type.dtype, signed=signed))


def _is_nested_as(text: str, shape: Sequence[int | None]) -> bool:
    """Whether it has the brackets and commas of a list of this shape, such as `[[,],[,]]`."""
    punctuation = ""
    for extent in reversed(shape):
        punctuation = "[" + ",".join([punctuation] * (extent or 0)) + "]"
    return text.translate(_ONLY_PUNCTUATION) == punctuation


def _sparse(text: str, tensor_type: TensorType, count: int, signed: bool) -> bytes:
    """`[[0, 1], [2, 0]], [5, 6]`: the indexes of the elements that are not zero, and then their values."""
    size = literals.element_bytes(tensor_type.dtype)
    data = bytearray(count * size)
    if not text:
        return bytes(data)
    parts = _SPARSE.fullmatch(re.sub(r"\s*([][,])\s*", r"\1", " ".join(text.split())))
    if parts is None:
        raise UnreadConstant("not-read", "is sparse, in a form that we do not read")
    offsets = _sparse_offsets(parts[1], [extent or 0 for extent in tensor_type.shape or (1,)])
    if not _is_nested_as(parts[2], ()) and not _is_nested_as(parts[2], [len(offsets)]):
        raise ValueError("it does not have a value for each index")
    values = literals.encode_list(parts[2], tensor_type.dtype, signed=signed)
    # Of two values for one index, MLIR takes the first.
    for place, offset in reversed(list(enumerate(offsets))):
        start = place * size % len(values)
        data[offset * size : (offset + 1) * size] = values[start : start + size]
    return bytes(data)


def _sparse_offsets(text: str, shape: list[int]) -> list[int]:
    """Each index as a place among all the elements. One number alone is one index, the same in every dimension."""
    rank = len(shape)
    indexes = [index for (index,) in struct.iter_unpack("<q", literals.encode_list(text, "int64"))]
    places = len(indexes) // rank
    if "[" not in text:
        indexes *= rank
    elif not _is_nested_as(text, [places, rank]) and not (rank == 1 and _is_nested_as(text, [places])):
        raise ValueError("an index does not have one number for each dimension")
    offsets = []
    for start in range(0, len(indexes), rank):
        offset = 0
        for index, extent in zip(indexes[start : start + rank], shape, strict=True):
            if not 0 <= index < extent:
                raise ValueError(f"the index {index} is outside its shape")
            offset = offset * extent + index
        offsets.append(offset)
    return offsets
