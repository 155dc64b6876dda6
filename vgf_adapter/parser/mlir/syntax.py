"""What MLIR text says, in the terms of its generic form, whichever form it was written in.

A type is its text, with aliases replaced. A value is its name: `%3`, or `%3#1` for a second result.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from vgf_adapter.ir.stored import StoredBytes


@dataclass(frozen=True, slots=True)
class Number:
    """A number as it is written. Only its type says what `0x7F800000` means."""

    literal: str
    type: str | None = None


@dataclass(frozen=True, slots=True)
class HexString:
    """A string too long to be read unless it is needed: `"0x`, these digits, and the closing quote."""

    digits: StoredBytes


@dataclass(frozen=True, slots=True)
class Symbol:
    """`@name`"""

    name: str


@dataclass(frozen=True, slots=True)
class Word:
    """A type, a bare word such as `DOUBLE_ROUND`, or a dialect's attribute such as `#tosa.nan_mode<IGNORE>`."""

    text: str


@dataclass(frozen=True, slots=True)
class Elements:
    """The values of a tensor, not yet decoded."""

    form: Literal["dense", "dense_resource", "sparse", "opaque"]
    body: str | HexString
    """What is between the angle brackets."""
    type: str


class DenseArray(list["Attribute"]):
    """`array<i64: 1, 2>`, which is a list that states the type of its numbers."""

    def __init__(self, element_type: str, items: list[Attribute]) -> None:
        super().__init__(items)
        self.element_type = element_type


class FunctionType(NamedTuple):
    """`(inputs) -> (results)`"""

    inputs: tuple[str, ...]
    results: tuple[str, ...]


Attribute: TypeAlias = (
    "bool | bytes | Number | HexString | Symbol | Word | Elements | FunctionType"
    " | list[Attribute] | dict[str, Attribute]"
)
"""A string is `bytes`, and an attribute without a value is True."""

Location = tuple[str, ...]
"""The names and `"file":line:column` positions in a `loc(...)`, in order and as written."""


@dataclass(slots=True, eq=False)
class Operation:
    """One operation. `position` is where it starts in the text."""

    name: str
    position: int
    results: list[str]
    operands: list[str] = field(default_factory=list)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)
    operand_types: tuple[str, ...] | None = None
    """One for each operand, unless another dialect's own syntax hides them."""
    result_types: tuple[str, ...] | None = None
    """Likewise."""
    location: Location | str | None = None
    """A `str` is an alias, which the file may define further down."""
    keywords: tuple[str, ...] = ()
    """The attributes that are written as keywords. Unlike those of a dictionary, none can be a tool's own remark."""
    custom_text: str | None = None
    """What follows the name, if that is in another dialect's own syntax."""


class Argument(NamedTuple):
    """A value that a region receives."""

    name: str
    type: str | None


@dataclass(eq=False)
class Region:
    """The operations between a pair of braces. Each block after the first starts with an operation `builtin.block`."""

    arguments: list[Argument]
    operations: list[Operation]

    @cached_property
    def free_names(self) -> list[str]:
        """The values that it reads without defining them, in the order of their first use."""
        defined = {argument.name for argument in self.arguments}
        free: dict[str, None] = {}
        for operation in self.operations:
            inner = [name for region in operation.regions for name in region.free_names]
            free.update((name, None) for name in operation.operands + inner if name not in defined)
            defined.update(operation.results)
        return list(free)

    @cached_property
    def holds_tosa(self) -> bool:
        """Whether there is a TOSA operation in it, at any depth."""
        return any(
            operation.name.startswith("tosa.") or any(region.holds_tosa for region in operation.regions)
            for operation in self.operations
        )

    def walk(self) -> Iterator[Operation]:
        """Every operation at any depth, in the order of the text."""
        pending = self.operations[::-1]
        while pending:
            operation = pending.pop()
            yield operation
            for region in reversed(operation.regions):
                pending += reversed(region.operations)


class Document(NamedTuple):
    """A whole file."""

    body: Region
    locations: dict[str, Location]
    """By alias."""
    resources: dict[str, bytes | HexString]
    """The strings that `dense_resource` names."""
