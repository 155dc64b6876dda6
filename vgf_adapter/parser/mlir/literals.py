"""Numbers as MLIR writes them, to the little-endian bytes of a constant that is not packed."""

from __future__ import annotations

import math
import re
import struct
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from vgf_adapter.ir.elements import small_float_values, stored_bits
from vgf_adapter.ir.types import ELEMENT_BITS, is_float
from vgf_adapter.support.escaping import shortened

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


def encode_list(text: str, dtype: str, *, signed: bool = False) -> bytes:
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
