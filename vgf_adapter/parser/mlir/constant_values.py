"""A constant's values in any of MLIR's forms, to the IR's constant. Long ones stay text until they are read."""

from __future__ import annotations

import binascii
import math
import re
import struct
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from vgf_adapter.ir import Constant, TensorType, WarningCode
from vgf_adapter.ir.stored import StoredBytes, small_float_values, stored_bits
from vgf_adapter.ir.types import ELEMENT_BITS, is_float, shape_text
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


class ConstantDecoder:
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
        signed = is_signed(elements.type)
        if elements.form == "sparse":
            self._budget.spend(count * element_bytes(tensor_type.dtype), None, None)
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
    return _from_hex(digits)


def _raw(data: StoredBytes, tensor_type: TensorType, count: int, *, may_be_splat: bool) -> _Values:
    """Bytes as MLIR keeps them: each element takes whole bytes. In a splat, one element stands for all."""
    dtype = tensor_type.dtype
    size = (ELEMENT_BITS[dtype] + 7) // 8
    # Until 2026, MLIR packed eight to a byte. One byte alone now stands for all, whichever bits it has.
    if dtype == "bool" and len(data) == (count + 7) // 8 > 1:
        return _Values(_from_bits(data, count))
    if dtype.endswith("int48") and len(data) == count * element_bytes(dtype):
        return _Values(data)
    if len(data) != count * size and not (may_be_splat and len(data) == size):
        raise UnreadConstant("constant-size", f"has {len(data):,} bytes, but {tensor_type} takes {count * size:,}")
    if count == 0:
        return _Values(b"")
    stored = _from_low_nibbles(data) if dtype == "int4" else data
    return _Values(stored, splat=len(data) == size, packed=dtype.endswith("int48"))


def _listed(text: str, tensor_type: TensorType, count: int, signed: bool) -> _Values:
    """Every literal is decoded now, so that `check` knows of one that is no value of the type."""
    if "[" not in text and "," not in text and text.strip():
        data = _encode_list(text, tensor_type.dtype, signed=signed)
        return _Values(data, splat=True) if count else _Values(b"")
    found = text.count(",") + 1 if text.strip("[], \n\t") else 0
    if found != count:
        raise UnreadConstant("constant-size", f"has {found:,} values, but {tensor_type} takes {count:,}")
    if count == 0:
        return _Values(b"")
    if not _is_nested_as(text, tensor_type.shape or ()):
        raise UnreadConstant("constant-size", f"is not nested as its shape {shape_text(tensor_type.shape)} is")
    return _Values(_encode_list(text, tensor_type.dtype, signed=signed))


def _is_nested_as(text: str, shape: Sequence[int | None]) -> bool:
    """Whether it has the brackets and commas of a list of this shape, such as `[[,],[,]]`."""
    punctuation = ""
    for extent in reversed(shape):
        punctuation = "[" + ",".join([punctuation] * (extent or 0)) + "]"
    return text.translate(_ONLY_PUNCTUATION) == punctuation


def _sparse(text: str, tensor_type: TensorType, count: int, signed: bool) -> bytes:
    """`[[0, 1], [2, 0]], [5, 6]`: the indexes of the elements that are not zero, and then their values."""
    size = element_bytes(tensor_type.dtype)
    data = bytearray(count * size)
    if not text:
        return bytes(data)
    parts = _SPARSE.fullmatch(re.sub(r"\s*([][,])\s*", r"\1", " ".join(text.split())))
    if parts is None:
        raise UnreadConstant("not-read", "is sparse, in a form that we do not read")
    offsets = _sparse_offsets(parts[1], [extent or 0 for extent in tensor_type.shape or (1,)])
    if not _is_nested_as(parts[2], ()) and not _is_nested_as(parts[2], [len(offsets)]):
        raise ValueError("it does not have a value for each index")
    values = _encode_list(parts[2], tensor_type.dtype, signed=signed)
    # Of two values for one index, MLIR takes the first.
    for place, offset in reversed(list(enumerate(offsets))):
        start = place * size % len(values)
        data[offset * size : (offset + 1) * size] = values[start : start + size]
    return bytes(data)


def _sparse_offsets(text: str, shape: list[int]) -> list[int]:
    """Each index as a place among all the elements. One number alone is one index, the same in every dimension."""
    rank = len(shape)
    indexes = [index for (index,) in struct.iter_unpack("<q", _encode_list(text, "int64"))]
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


_WIDE_FLOATS = {"fp16": "e", "fp32": "f", "fp64": "d"}
_SIGNED_WORDS = {"int8": "b", "int16": "h", "int32": "i", "int64": "q", "shape": "q"}
_BOOLEANS = {"false": 0, "true": 1}
_SIGNED_TYPE = re.compile(r"(?:^|[<x]\s*)si[0-9]")
_BRACKETS_TO_SPACES = str.maketrans("[]", "  ")
_RUN_CHARACTERS = 1 << 16
_BF16_PRECISION = 8
_BF16_LEAST_EXPONENT = -125


def element_bytes(dtype: str) -> int:
    """The bytes that `encode` gives for one element."""
    return (stored_bits(dtype, packed=False) or 0) // 8


def is_signed(written_type: str) -> bool:
    """Whether a type, or a tensor's elements, are such as `si8`. The IR does not tell that from `i8`."""
    return _SIGNED_TYPE.search(written_type) is not None


def _encode_list(text: str, dtype: str, *, signed: bool = False) -> bytes:
    """As `encode`, for one literal or a list of any rank."""
    if "_" in text:
        # Python would read 1_0 as ten.
        raise ValueError("a number cannot hold '_'")
    return b"".join([encode(run, dtype, signed=signed) for run in _runs(text)])


def split_list(text: str) -> list[str]:
    """The literals of a list of any rank, with spaces around them."""
    return text.translate(_BRACKETS_TO_SPACES).split(",")


def _runs(text: str) -> Iterator[list[str]]:
    """The literals, some thousands at a time, since each takes far more memory as a string of its own."""
    start = 0
    while start <= len(text):
        comma = text.find(",", start + _RUN_CHARACTERS)
        end = len(text) if comma < 0 else comma
        yield split_list(text[start:end])
        start = end + 1


def encode(literals: Sequence[str], dtype: str, *, signed: bool = False) -> bytes:
    """Raises `ValueError`, which names the literal, if one is no value of the type. `signed` is from `is_signed`."""
    try:
        if dtype in _WIDE_FLOATS:
            return struct.pack(f"<{len(literals)}{_WIDE_FLOATS[dtype]}", *map(float, literals))
        if dtype in _SIGNED_WORDS:
            return struct.pack(f"<{len(literals)}{_SIGNED_WORDS[dtype]}", *map(int, literals))
    except (ValueError, OverflowError, struct.error):
        # Hex, or a value outside the usual range, needs the slower way.
        pass
    encoded = {literal: _encode_one(literal.strip(), dtype, signed) for literal in dict.fromkeys(literals)}
    return b"".join([encoded[literal] for literal in literals])


def _encode_one(literal: str, dtype: str, signed: bool) -> bytes:
    size = element_bytes(dtype)
    try:
        if dtype == "bool":
            return bytes([_BOOLEANS[literal] if literal in _BOOLEANS else -_integer(literal, 1, may_wrap=True)])
        # A float that has no decimal form, such as NaN, is written as its bits.
        if dtype.startswith("uint") or (is_float(dtype) and literal.startswith("0x")):
            return _unsigned(literal, ELEMENT_BITS[dtype]).to_bytes(size, "little")
        if not is_float(dtype):
            return _integer(literal, ELEMENT_BITS[dtype], may_wrap=not signed).to_bytes(size, "little", signed=True)
        return _float(float(literal), dtype)
    except (ValueError, OverflowError):
        raise ValueError(f"'{shortened(literal, 40)}' is no {dtype} value") from None


def _integer(literal: str, bits: int, *, may_wrap: bool) -> int:
    """A signless integer may be written as unsigned, so that 255 is the `i8` -1. It is no `si8`."""
    value, half = int(literal, 16 if "0x" in literal else 10), 1 << bits - 1
    if not -half <= value < (2 * half if may_wrap else half):
        raise OverflowError
    return value - 2 * half if value >= half else value


def _unsigned(literal: str, bits: int) -> int:
    value = int(literal, 16 if "0x" in literal else 10)
    if value >> bits:
        raise OverflowError
    return value


def _float(value: float, dtype: str) -> bytes:
    """Rounds to the nearest, and ties to even."""
    if dtype == "bf16":
        return _float(_rounded_to_bf16(value), "fp32")[2:]
    if dtype not in _WIDE_FLOATS:
        return bytes([_small_float_code(value, dtype)])
    try:
        return struct.pack("<" + _WIDE_FLOATS[dtype], value)
    except OverflowError:
        return struct.pack("<" + _WIDE_FLOATS[dtype], math.copysign(math.inf, value))


def _rounded_to_bf16(value: float) -> float:
    if not math.isfinite(value):
        return value
    step = 2.0 ** (max(math.frexp(value)[1], _BF16_LEAST_EXPONENT) - _BF16_PRECISION)
    return math.copysign(round(value / step) * step, value)


def _small_float_code(value: float, dtype: str) -> int:
    values = small_float_values(dtype)
    has_sign = dtype != "fp8ue8m0"
    positive = values[: len(values) // 2] if has_sign else values
    finite = [each for each in positive if math.isfinite(each)]
    # What is too large becomes infinity or NaN, whose code comes next. A type with neither keeps its largest value.
    steps = finite if len(finite) == len(positive) else [*finite, 2 * finite[-1] - finite[-2]]
    if math.isnan(value):
        return len(positive) - 1
    if value < 0 and not has_sign:
        raise ValueError
    magnitude = min(abs(value), steps[-1])
    above = bisect_left(steps, magnitude)
    # The type without a sign has no mantissa either, and MLIR rounds its ties up.
    neighbours = sorted({max(above - 1, 0), above}, key=lambda each: each % 2 if has_sign else -each)
    code = min(neighbours, key=lambda each: abs(steps[each] - magnitude))
    return code + len(positive) if has_sign and math.copysign(1, value) < 0 else code


_INT4_TO_INT8 = bytes((byte & 0x0F) | (0xF0 if byte & 0x08 else 0) for byte in range(256))
_BITS = [bytes(byte >> bit & 1 for bit in range(8)) for byte in range(256)]


class Decoded:
    """Bytes that a function makes when they are asked for. It is given where they start and stop."""

    __slots__ = ("_decode", "_start", "_stop")

    def __init__(self, decode: Callable[[int, int], bytes], start: int, stop: int) -> None:
        self._decode = decode
        self._start = start
        self._stop = stop

    def __len__(self) -> int:
        return self._stop - self._start

    def __getitem__(self, part: slice, /) -> Decoded:
        start, stop, _ = part.indices(len(self))
        return Decoded(self._decode, self._start + start, self._start + max(start, stop))

    def __bytes__(self) -> bytes:
        return self._decode(self._start, self._stop) if len(self) else b""


def _from_hex(digits: StoredBytes) -> Decoded:
    """Two digits make a byte."""
    return Decoded(lambda start, stop: binascii.a2b_hex(bytes(digits[2 * start : 2 * stop])), 0, len(digits) // 2)


def _from_bits(packed: StoredBytes, count: int) -> Decoded:
    """A byte for each bit, the lowest first."""

    def decode(start: int, stop: int) -> bytes:
        unpacked = b"".join([_BITS[byte] for byte in bytes(packed[start // 8 : (stop + 7) // 8])])
        return unpacked[start % 8 : start % 8 + stop - start]

    return Decoded(decode, 0, count)


def _from_low_nibbles(stored: StoredBytes) -> Decoded:
    """MLIR gives an int4 a byte, but does not extend its sign."""
    return Decoded(lambda start, stop: bytes(stored[start:stop]).translate(_INT4_TO_INT8), 0, len(stored))
