"""Parses what operations are made of: types, attributes and locations, and the aliases that stand for them."""

from __future__ import annotations

import re
import sys
from typing import Literal, cast

from vgf_adapter.ir.debug_info import unescaped_mlir
from vgf_adapter.parser.mlir.scanner import STRING, Scanner, Text, token
from vgf_adapter.parser.mlir.syntax import (
    Attribute,
    DenseArray,
    Elements,
    FunctionType,
    HexString,
    Location,
    Number,
    Symbol,
    Word,
)
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.limits import Budget

_NUMBER = r"[-+]?(?:0x[0-9A-Fa-f]+|[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)"
_MAX_LOCATION_PARTS = 32

WORD = token(r"[A-Za-z_][\w$.]*")
QUOTED = token(STRING)
SYMBOL = token(rf"@(?:{STRING}|[\w$.-]+)")
_ANY_NUMBER = token(_NUMBER)
_PLAIN_TYPE = token(r"tensor<[\w?* ]*>|!tosa\.shape<[0-9]+>")
_TYPE_NAME = token(r"![\w$.-]+|(?:tensor|memref|vector|complex|tuple|index|none|[su]?i[0-9]+|[bt]?f[0-9]\w*)\b")
_ATTRIBUTE_NAME = token(r"#[\w$.-]+")
_ELEMENTS_FORM = token(r"(?:dense|dense_resource|sparse|opaque)(?=\s*<)")
_LITERALS = token(r"[-+\w.,\[\]()\s]*(?://[^\n]*[-+\w.,\[\]()\s]*)*")
_TYPED_LITERALS = token(r"[-+\w.,:\[\]\s]*")
_TYPE_OF_LITERAL = re.compile(r":\s*\w+")
_LIST_OF_STRINGS = re.compile(r'\[[\[\s]*"')
_LOCATION_START = token(r"loc(?=\s*\()")
_LOCATION_ALIAS = token(r"loc\((#[\w$.-]+)\)")
_LOCATION_PART = re.compile(rf"({STRING})(?:\s*:\s*([0-9]+)(?:\s*:\s*([0-9]+))?)?|(#[\w$.-]+)")
_INSIDE_TYPE = re.compile(rf"{STRING}|//[^\n]*|![\w$.-]+")
_COMMENT = re.compile(r"//[^\n]*")


class AttributeParser(Scanner):
    """A scanner that knows the aliases defined so far."""

    def __init__(self, text: Text, budget: Budget) -> None:
        super().__init__(text)
        self.budget = budget
        self.locations: dict[str, Location] = {}
        self._types: dict[str, str] = {}
        self._attributes: dict[str, Attribute] = {}

    def alias_definition(self) -> None:
        """`!name = type` or `#name = attribute`."""
        is_type = self.at("!")
        name = self.require(_TYPE_NAME if is_type else _ATTRIBUTE_NAME, "the name of an alias")
        self.expect("=", "after the name of an alias")
        if is_type:
            self._types[name] = self.type()
        elif self.match(_LOCATION_START):
            self.locations[name] = self._location_parts()
        else:
            self._attributes[name] = self.attribute()

    def type(self) -> str:
        """One type."""
        if plain := self.match(_PLAIN_TYPE):
            return sys.intern(plain[1])
        start = self.position
        if self.at("("):
            self.function_type()
            return self.content[start : self.position].strip()
        name = self.require(_TYPE_NAME, "a type")
        if self.at("<"):
            return sys.intern(name + _INSIDE_TYPE.sub(self._replace_in_type, self.bracketed()))
        if name.startswith("!") and "." not in name and name not in self._types:
            raise self.fault(f"the type alias '{shortened(name, 40)}' is not defined above", start)
        return self._types.get(name, name)

    def _replace_in_type(self, found: re.Match[str]) -> str:
        if found[0].startswith("//"):
            return ""
        replacement = self._types.get(found[0], found[0])
        # Aliases of aliases can double a type's length on every line.
        self.budget.spend_on_stored_data(len(replacement), None, None)
        return replacement

    def types(self) -> tuple[str, ...]:
        """One or more types, with commas between them."""
        found = [self.type()]
        while self.take(","):
            found.append(self.type())
        return tuple(found)

    def result_types(self) -> tuple[str, ...]:
        """What follows an arrow: one type, or any number in parentheses."""
        return tuple(self.items(")", self.type)) if self.take("(") else (self.type(),)

    def function_type(self) -> FunctionType:
        """`(inputs) -> results`"""
        self.expect("(", "and the types of the operands")
        inputs = tuple(self.items(")", self.type))
        self.expect("->", "and the types of the results")
        return FunctionType(inputs, self.result_types())

    def dictionary(self) -> dict[str, Attribute]:
        """`{name = value, ...}` if it comes next, and otherwise nothing."""
        entries: dict[str, Attribute] = {}
        if self.take("{"):
            self.items("}", lambda: self._add_entry(entries))
        return entries

    def _add_entry(self, entries: dict[str, Attribute]) -> None:
        start = self.position
        name = self.name("the name of an attribute")
        if name in entries:
            raise self.fault(f"the attribute '{shortened(name, 40)}' is given twice", start)
        entries[name] = self.attribute() if self.take("=") else True

    def name(self, expected: str) -> str:
        """A bare word, or any text in quotes."""
        if word := self.match(WORD):
            return word[1]
        return unquoted(self.require(QUOTED, expected)).decode("utf-8", "replace")

    def symbol(self) -> str:
        """The name in `@name` or `@"name"`."""
        name = self.require(SYMBOL, "a name that starts with '@'")[1:]
        return unquoted(name).decode("utf-8", "replace") if name.startswith('"') else name

    def string(self) -> bytes | HexString:
        """A string in quotes."""
        digits = self.text.cut_digits.get(self.position + len('"0x'))
        content = unquoted(self.require(QUOTED, "a string"))
        if digits is None:
            return content
        return HexString(digits) if content == b"0x" else b"0x" + bytes(digits) + content[2:]

    def attribute(self) -> Attribute:
        """The value of one attribute."""
        if number := self.match(_ANY_NUMBER):
            return Number(number[1], self._optional_type())
        if form := self.match(_ELEMENTS_FORM):
            return self._elements(form[1])
        if self.take("array<"):
            return self._array()
        if self.take("["):
            return self.items("]", self.attribute)
        if self.at("{"):
            return self.dictionary()
        if self.at('"'):
            string = self.string()
            self._optional_type()
            return string
        if self.at("@"):
            return self._nested_symbol()
        if self.at("("):
            return self.function_type()
        if self.at("#"):
            return self._alias_or_dialect_attribute()
        return self._word()

    def _optional_type(self) -> str | None:
        return self.type() if self.take(":") else None

    def _array(self) -> list[Attribute]:
        """The rest of `array<i64: 1, 2>`, or of `array<i64>`."""
        element_type = self.type()
        if self.take(">"):
            return DenseArray(element_type, [])
        self.expect(":", "or '>' after the type of an array")
        return DenseArray(element_type, self.items(">", self.attribute))

    def _elements(self, form: str) -> Elements:
        body: str | HexString
        if form != "dense":
            body = _INSIDE_TYPE.sub(self._replace_in_type, self.bracketed()[1:-1]).strip()
        else:
            self.expect("<")
            if self.at("tensor<") or self.at("!"):
                return self._elements_after_their_type()
            body = self._dense_body()
            self.expect(">", "after the values of a constant")
        self.expect(":", "and the type of the constant")
        return Elements(cast("Literal['dense', 'dense_resource', 'sparse', 'opaque']", form), body, self.type())

    def _elements_after_their_type(self) -> Elements:
        """The rest of `dense<tensor<2xi8> : [1 : i8, 2 : i8]>`, as MLIR writes the element types of a dialect."""
        tensor_type = self.type()
        self.expect(":", "and the values of the constant")
        literals = self.require(_TYPED_LITERALS, "the values of a constant")
        self.expect(">", "after the values of a constant")
        return Elements("dense", _TYPE_OF_LITERAL.sub("", literals), tensor_type)

    def _dense_body(self) -> str | HexString:
        if self.looks_at(_LIST_OF_STRINGS):
            return self.bracketed()
        if not self.at('"'):
            literals = self.require(_LITERALS, "the values of a constant")
            return _COMMENT.sub("", literals) if "//" in literals else literals
        string = self.string()
        if isinstance(string, bytes) and re.fullmatch(rb"0x[0-9A-Fa-f]*", string):
            return HexString(string[2:])
        return string if isinstance(string, HexString) else f'"{string.decode("utf-8", "replace")}"'

    def _nested_symbol(self) -> Symbol:
        names = [self.symbol()]
        while self.take("::"):
            names.append(self.symbol())
        return Symbol("::".join(names))

    def _alias_or_dialect_attribute(self) -> Attribute:
        start = self.position
        name = self.require(_ATTRIBUTE_NAME, "an attribute")
        if self.at("<"):
            word = Word(name + self.bracketed())
            self._optional_type()
            return word
        if name in self._attributes:
            return self._attributes[name]
        if "." not in name and name not in self.locations:
            raise self.fault(f"the alias '{shortened(name, 40)}' is not defined above", start)
        return Word(name)

    def _word(self) -> Attribute:
        if _TYPE_NAME.match(self.content, self.position):
            return Word(self.type())
        word = self.require(WORD, "the value of an attribute")
        if word in ("true", "false", "unit"):
            return word != "false"
        if word == "distinct" and self.at("["):
            word += self.bracketed()
        has_body = self.at("<") or (word == "loc" and self.at("("))
        return Word(word + self.bracketed() if has_body else word)

    def location(self) -> Location | str | None:
        """A `loc(...)` if one comes next. An alias is returned as its name, as it may be defined further down."""
        if not self.at("loc"):
            return None
        if alias := self.match(_LOCATION_ALIAS):
            return alias[2]
        return self._location_parts() if self.match(_LOCATION_START) else None

    def _location_parts(self) -> Location:
        parts: list[str] = []
        for string, line, column, alias in _LOCATION_PART.findall(self.bracketed()):
            if alias:
                parts += self.locations.get(alias, ())
            else:
                parts.append(f"{string}:{line}:{column or 0}" if line else string)
            if len(parts) >= _MAX_LOCATION_PARTS:
                break
        return tuple(parts[:_MAX_LOCATION_PARTS])


def unquoted(string: str) -> bytes:
    """The bytes that a string in quotes stands for."""
    return unescaped_mlir(string[1:-1].encode("utf-8", "surrogateescape"))
