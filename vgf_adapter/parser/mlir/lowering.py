"""MLIR's types and attributes as the IR has them: for TOSA, just as the same operator has them in a flatbuffer."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from vgf_adapter.ir import AttributeValue, TensorType, Unknown
from vgf_adapter.ir.stored import decode
from vgf_adapter.ir.types import (
    BLOCK_SCALED_TYPES,
    ELEMENT_BITS,
    UNKNOWN_TYPE,
    UniformQuantisation,
    shape_operand_type,
    signless,
)
from vgf_adapter.parser.mlir import constant_values
from vgf_adapter.parser.mlir.syntax import Attribute, Elements, FunctionType, HexString, Number, Operation, Symbol, Word
from vgf_adapter.support import limits
from vgf_adapter.support.escaping import shortened
from vgf_adapter.tosa import schema, specification

ELEMENT_TYPES = {
    "i1": "bool",
    **{f"{sign}i{bits}": f"int{bits}" for sign in ("s", "") for bits in (4, 8, 16, 32, 48, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 48, 64)},
    **{f"f{bits}": f"fp{bits}" for bits in (16, 32, 64)},
    "bf16": "bf16",
    "f8E4M3FN": "fp8e4m3",
    "f8E5M2": "fp8e5m2",
    "f8E8M0FNU": "fp8ue8m0",
    "f6E2M3FN": "fp6e2m3",
    "f6E3M2FN": "fp6e3m2",
    "f4E2M1FN": "fp4e2m1",
    "!tosa.mxint8": "mxint8",
}
"""MLIR's names to ours."""

_TENSOR = re.compile(r"(?:tensor|!spirv\.arm\.tensor)<(\*x|(?:(?:[0-9]{1,18}|\?)x)*)(.+)>")
_SHAPE = re.compile(r"!tosa\.shape<([0-9]{1,9})>")
_SCALAR = re.compile(r"!?[\w.]+")
_QUANTISED = re.compile(r"!quant\.(\w+)<(\w+)(?:<(-?[0-9]{1,20}):(-?[0-9]{1,20})>)?(?::(\w+))?(.*)>")
_BLOCK_SCALED = re.compile(r"!tosa\.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:([!\w.]+)(?:,.*)?>")
_PARAMETERS = re.compile(r"(?::([0-9]{1,9}),\{([^{}]+)\}|,([^{},]+))")


class ReadType(NamedTuple):
    """A type, with the scales and zero points that it states."""

    tensor: TensorType
    quantisation: UniformQuantisation | None = None


class TypeTable:
    """Reads each distinct type of a file once."""

    def __init__(self) -> None:
        self._known: dict[str | None, ReadType] = {None: ReadType(UNKNOWN_TYPE)}

    def __getitem__(self, text: str | None) -> ReadType:
        known = self._known.get(text)
        if known is None:
            known = self._known[text] = read_type(text or "")
        return known


def read_type(text: str) -> ReadType:
    """A type that we do not know gives the element type `unknown(...)`."""
    text = "".join(text.split())
    if shape := _SHAPE.fullmatch(text):
        return ReadType(shape_operand_type(int(shape[1])))
    tensor = _TENSOR.fullmatch(text)
    if tensor is None:
        return ReadType(TensorType(element_type(text), () if _SCALAR.fullmatch(text) else None))
    extents, element = _extents(tensor[1]), tensor[2]
    if quantised := _QUANTISED.fullmatch(element):
        storage = re.sub(r"^u(?=[0-9])", "ui", quantised[2])
        return ReadType(TensorType(element_type(storage), extents), _quantisation(quantised))
    # After a comma comes the tensor's encoding, which says nothing of its values.
    name = element.partition(",")[0]
    return ReadType(TensorType(element_type(name if name in ELEMENT_TYPES else element), extents))


def element_type(text: str) -> str:
    """Our name for an element type."""
    if block_scaled := _BLOCK_SCALED.fullmatch(text):
        for name, value_type in BLOCK_SCALED_TYPES.items():
            if value_type == ELEMENT_TYPES.get(block_scaled[1]):
                return name
    return ELEMENT_TYPES.get(text) or str(Unknown(shortened(text.encode("utf-8", "replace").decode(), 60)))


def _extents(text: str) -> tuple[int | None, ...] | None:
    if text == "*x":
        return None
    limits.require_at_most(limits.MAX_RANK, text.count("x"), "a tensor's rank", None, None)
    return tuple(None if extent == "?" else int(extent) for extent in text.split("x")[:-1])


def _quantisation(quantised: re.Match[str]) -> UniformQuantisation | None:
    """None unless there is one scale and zero point for the tensor, or for each index along one axis."""
    kind, _, least, greatest, expressed, rest = quantised.groups()
    parameters = _PARAMETERS.fullmatch(rest)
    if kind != "uniform" or parameters is None:
        return None
    axis, for_each_index, for_all = parameters.groups()
    pairs = [pair.partition(":") for pair in (for_each_index or for_all).split(",")]
    try:
        scales = tuple(_scale(scale) for scale, _, _ in pairs)
        zero_points = tuple(int(zero_point[:20] or 0) for _, _, zero_point in pairs)
    except (ValueError, struct.error):
        return None
    storage_range = None if least is None else (int(least), int(greatest))
    return UniformQuantisation(
        scales, zero_points, None if axis is None else int(axis), element_type(expressed or ""), storage_range
    )


def _scale(literal: str) -> float:
    if literal.startswith("0x"):
        return float(struct.unpack("<d", struct.pack("<Q", int(literal, 16)))[0])
    return float(literal)


_DEFAULTS: dict[str, AttributeValue] = {"nan_mode": "PROPAGATE", "local_bound": False}
_MEMBER = re.compile(r"(?:#tosa(?:\.\w+<|<\w+\s+))?\s*(\w+)\s*>?")
_MAX_SHOWN = 200
_NUMBERS_IN_SCHEMA = range(256)


class Field(NamedTuple):
    """An attribute, and its type in the flatbuffer schema."""

    name: str
    kind: str


@cache
def operator_fields() -> dict[str, list[Field]]:
    """Each operator of the flatbuffer schema, with its attributes in the specification's order."""
    tables = {table.lower(): table for table in _members("Attribute")}
    operators = {}
    for name in _members("Op"):
        fields = [Field(*field) for field in schema.fields(tables[name.replace("_", "").lower() + "attribute"])]
        if info := specification.operator_info(name):
            order = {argument.name: position for position, argument in enumerate(info.attributes)}
            fields.sort(key=lambda field: order.get(field.name, len(order)))
        operators[name] = fields
    return operators


@cache
def _members(enum: str) -> list[str]:
    return [name for number in _NUMBERS_IN_SCHEMA if (name := schema.enum_name(enum, number)) and name != "NONE"]


def tosa_attributes(operator: str, written: dict[str, Attribute], input_dtype: str) -> dict[str, AttributeValue]:
    """Those that the operator has in the specification. One whose value does not fit is `Unknown`."""
    attributes: dict[str, AttributeValue] = {}
    for name, kind in operator_fields()[operator]:
        if name in written:
            value = _converted(written[name], Field(name, kind), input_dtype)
            attributes[name] = Unknown(described(written[name])) if value is None else value
        elif name in _DEFAULTS:
            attributes[name] = _DEFAULTS[name]
    if operator == "CAST" and not attributes.get("input_unsigned"):
        # Only the draft has this flag. Left out when unset, a CAST looks the same in every format.
        attributes.pop("input_unsigned", None)
    return attributes


def _converted(value: Attribute, field: Field, input_dtype: str) -> AttributeValue | None:
    if field.name in ("min_val", "max_val"):
        return _bound(value, input_dtype)
    if field.kind == "bool":
        return _boolean(value)
    if field.kind == "int32":
        return integer(value)
    if field.kind == "[int32]":
        return integers(value)
    if field.kind == "string":
        return text_of(value)
    if field.kind == "[ubyte]":
        return _string_bytes(value)
    return _member(value, field.kind)


def _boolean(value: Attribute) -> bool | None:
    if isinstance(value, Number) and value.type == "i1":
        return integer(value) != 0 if integer(value) in (-1, 0, 1) else None
    return value if isinstance(value, bool) else None


def integer(value: Attribute | None) -> int | None:
    """None unless it is a whole number of at most 64 bits."""
    if not isinstance(value, Number):
        return None
    try:
        number = int(value.literal, 16 if "0x" in value.literal else 10)
    except ValueError:
        return None
    return number if number.bit_length() <= 64 else None


def integers(value: Attribute | None) -> tuple[int, ...] | None:
    """None unless it is a list of whole numbers."""
    if not isinstance(value, list):
        return None
    limits.require_at_most(limits.MAX_ATTRIBUTE_VALUES, len(value), "the length of an attribute", None, None)
    numbers = tuple(number for each in value if (number := integer(each)) is not None)
    return numbers if len(numbers) == len(value) else None


def text_of(value: Attribute | None) -> str | None:
    """None unless it is a string or a symbol."""
    if isinstance(value, Symbol):
        return value.name
    content = _string_bytes(value)
    return None if content is None else content.decode("utf-8", "replace")


def _string_bytes(value: Attribute | None) -> bytes | None:
    if isinstance(value, HexString):
        limits.require_at_most(limits.MAX_TEXT_BYTES, len(value.digits), "the length of a string", None, None)
        return b"0x" + bytes(value.digits)
    return value if isinstance(value, bytes) else None


def _member(value: Attribute, enum: str) -> str | None:
    """`DOUBLE_ROUND`, `"DOUBLE_ROUND"` or `#tosa.rounding_mode<DOUBLE_ROUND>`; for `acc_type`, a type."""
    text = value.text if isinstance(value, Word) else text_of(value) or ""
    if enum == "DType":
        return ELEMENT_TYPES[text].upper() if text in ELEMENT_TYPES else None
    found = _MEMBER.fullmatch(text)
    known = [schema.SPECIFICATION_NAMES.get(member, member) for member in _members(enum)]
    return found[1] if found and found[1] in known else None


def _bound(value: Attribute, input_dtype: str) -> AttributeValue | None:
    """A bound of CLAMP has the type of its input. One of another type does not fit."""
    if not isinstance(value, Number):
        return None
    dtype = input_dtype if value.type is None else ELEMENT_TYPES.get(value.type, "")
    if dtype not in ELEMENT_BITS or (input_dtype in ELEMENT_BITS and signless(dtype) != signless(input_dtype)):
        return None
    try:
        data = constant_values.encode([value.literal], dtype, signed=constant_values.is_signed(value.type or ""))
        return decode(dtype, data, 1, packed=False)[0]
    except ValueError:
        return None


def shown_attributes(operation: Operation) -> dict[str, AttributeValue]:
    """For an operation that we do not know: plain values as they are, and the rest as text."""
    attributes = {shortened(name, 100): _shown(value) for name, value in operation.attributes.items()}
    if operation.custom_text and not operation.regions:
        # The names of values differ between two prints of one model.
        text = re.sub(r"%[\w$.#-]+", "%", re.sub(r"//.*", "", operation.custom_text))
        attributes["syntax"] = _readable(" ".join(text.split()))
    return attributes


def _shown(value: Attribute) -> AttributeValue:
    if isinstance(value, bool):
        return value
    if isinstance(value, bytes):
        return _readable(value[: 4 * _MAX_SHOWN].decode("utf-8", "replace"))
    number = integer(value)
    return described(value) if number is None else number


def described(value: Attribute) -> str:
    """The start of an attribute's text."""
    # Aliases can make a few lines stand for a list of any length, so only its first pieces are made.
    return _readable("".join(piece[: _MAX_SHOWN + 1] for piece in islice(_pieces(value), _MAX_SHOWN + 1)))


def _readable(text: str) -> str:
    return shortened(text, _MAX_SHOWN).encode("utf-8", "replace").decode()


def _pieces(value: Attribute) -> Iterator[str]:
    if isinstance(value, list):
        yield "["
        for position, item in enumerate(value):
            yield ", " if position else ""
            yield from _pieces(item)
        yield "]"
    elif isinstance(value, dict):
        yield "{"
        for position, (name, item) in enumerate(value.items()):
            yield f", {name} = " if position else f"{name} = "
            yield from _pieces(item)
        yield "}"
    elif isinstance(value, Elements):
        yield f"{value.form}<"
        yield from [value.body] if isinstance(value.body, str) else _pieces(value.body)
        yield f"> : {value.type}"
    else:
        yield _simple_text(value)


def _simple_text(value: bool | bytes | Number | HexString | Symbol | Word | FunctionType) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes):
        return '"' + value[: 4 * _MAX_SHOWN].decode("utf-8", "replace") + '"'
    if isinstance(value, Number):
        return value.literal if value.type is None else f"{value.literal} : {value.type}"
    if isinstance(value, HexString):
        return '"0x' + bytes(value.digits[:_MAX_SHOWN]).decode() + '"'
    if isinstance(value, FunctionType):
        return f"({', '.join(value.inputs)}) -> ({', '.join(value.results)})"
    return "@" + value.name if isinstance(value, Symbol) else value.text
