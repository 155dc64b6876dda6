"""An operation's attributes as the IR has them: for TOSA, just as the same operator has them in a flatbuffer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from vgf_adapter.ir import AttributeValue, Unknown
from vgf_adapter.ir.elements import decode
from vgf_adapter.ir.types import ELEMENT_BITS, signless
from vgf_adapter.parser.mlir import literals
from vgf_adapter.parser.mlir.syntax import Attribute, Elements, FunctionType, HexString, Number, Operation, Symbol, Word
from vgf_adapter.parser.mlir.types import ELEMENT_TYPES
from vgf_adapter.support import limits
from vgf_adapter.support.escaping import shortened
from vgf_adapter.tosa import schema, specification

_DEFAULTS: dict[str, AttributeValue] = {"nan_mode": "PROPAGATE", "local_bound": False}
_MEMBER = re.compile(r"(?:#tosa(?:\.\w+<|<\w+\s+))?\s*(\w+)\s*>?")
_SPECIFICATION_NAMES = {"NEAREST": "NEAREST_NEIGHBOR"}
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
    known = [_SPECIFICATION_NAMES.get(member, member) for member in _members(enum)]
    return found[1] if found and found[1] in known else None


def _bound(value: Attribute, input_dtype: str) -> AttributeValue | None:
    """A bound of CLAMP has the type of its input. One of another type does not fit."""
    if not isinstance(value, Number):
        return None
    dtype = input_dtype if value.type is None else ELEMENT_TYPES.get(value.type, "")
    if dtype not in ELEMENT_BITS or (input_dtype in ELEMENT_BITS and signless(dtype) != signless(input_dtype)):
        return None
    try:
        data = literals.encode([value.literal], dtype, signed=literals.is_signed(value.type or ""))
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
