"""Typed access to the tables of TOSA 1.0 and of the 1.1 draft. The second is read only if `draft` is true."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from vgf_adapter.support.tables import load_table

_URL = "https://www.mlplatform.org/tosa/tosa_spec_1_0_1.html"


class Argument(NamedTuple):
    """An input, an attribute or an output of an operator."""

    name: str
    type: str
    """`tensor_t`, `tensor_list_t`, `shape_t`, `shape_list_t`, a scalar type, a type symbol or an enum."""
    shape: str | None = None
    """Symbolic, such as `[N,IH,IW,C]` or `shape1`."""
    element_type: str | None = None
    """A type symbol of the rows, such as `in_t`, or a fixed type, such as `int32`."""
    components: tuple[str, ...] = ()
    """The names of its elements, such as `kernel_y` and `kernel_x`."""
    rank: tuple[str, str] | None = None
    level_limits: tuple[tuple[str, str], ...] = ()
    """(expression, name of its limit)"""
    ctc: tuple[str, ...] = ()
    """The profiles in which it must be a compile-time constant."""
    ctc_remove: tuple[str, ...] = ()
    """The extensions that lift that."""
    is_list: bool = False
    """Whether it stands for any number of operands."""
    is_shape: bool = False
    """Whether it is a shape, or a list of shapes."""


class TypeRow(NamedTuple):
    """One row of an operator's table of supported data types."""

    mode: str | None
    """The one mode of RESIZE that it is for, if any."""
    types: dict[str, str]
    """Type symbol to element type; also `TABLE_SIZE` to a number."""
    requires: tuple[tuple[str, ...], ...]
    """Alternatives, each a set of profiles and extensions."""


class OperatorInfo(NamedTuple):
    """What one version of TOSA says of an operator."""

    name: str
    group: str
    inputs: tuple[Argument, ...]
    attributes: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    type_rows: tuple[TypeRow, ...]

    @property
    def url(self) -> str:
        """The operator's section in the published specification."""
        return f"{_URL}#_{self.name.lower()}"


class EnumMember(NamedTuple):
    """A named value of an enum, and the extension that it needs, if any."""

    name: str
    value: int
    extension: str | None


def _table(draft: bool = False) -> Any:
    return load_table("tosa_1_1_draft_operand_info" if draft else "tosa_1_0_operand_info")


def draft_edition() -> str:
    """Which state of the draft the table holds."""
    return str(_table(draft=True)["edition"])


def operator_names(*groups: str) -> list[str]:
    """The operators in some of the specification's groups, such as `reduction`."""
    return [name for name, facts in _table()["operators"].items() if facts["group"] in groups]


@lru_cache(maxsize=256)
def operator_info(name: str, draft: bool = False, input_count: int | None = None) -> OperatorInfo | None:
    """None if there is no such operator. Two of the draft's have a second form, which `input_count` tells apart."""
    operators = _table(draft)["operators"]
    facts = operators.get(f"{name}/{input_count}") or operators.get(name)
    if facts is None:
        return None
    inputs, attributes, outputs = (
        tuple(_argument(a) for a in facts["arguments"] if a["category"] == category)
        for category in ("input", "attribute", "output")
    )
    rows = tuple(TypeRow(r.get("mode"), r["types"], tuple(map(tuple, r["requires"]))) for r in facts["type_rows"])
    return OperatorInfo(name, facts["group"], inputs, attributes, outputs, rows)


def _argument(facts: dict[str, Any]) -> Argument:
    return Argument(
        name=facts["name"],
        type=facts["type"],
        shape=facts.get("shape"),
        element_type=facts.get("element_type"),
        components=tuple(facts.get("components", ())),
        rank=tuple(facts["rank"]) if "rank" in facts else None,
        level_limits=tuple(map(tuple, facts.get("level_limits", ()))),
        ctc=tuple(facts.get("ctc", ())),
        ctc_remove=tuple(facts.get("ctc_remove", ())),
        is_list=facts["type"].endswith("_list_t"),
        is_shape=facts["type"].startswith("shape_"),
    )


@cache
def enum_members(enum: str, draft: bool = False) -> tuple[EnumMember, ...]:
    """Empty if `enum` is not an enum of the specification."""
    return tuple(EnumMember(**member) for member in _table(draft)["enums"].get(enum, ()))


def profiles() -> list[str]:
    """The name of each profile, such as `PRO-INT`."""
    return list(_table()["profiles"])


def extensions(draft: bool = False) -> dict[str, list[str]]:
    """Each extension, with the profiles that it can extend."""
    return dict(_table(draft)["extensions"])


@cache
def level_limits(level: str, draft: bool = False) -> Mapping[str, int]:
    """`MAX_RANK` and the rest, for `8k` or `none`."""
    return dict(_table(draft)["levels"][level])


@lru_cache(maxsize=1024)
def input_names(operator: str, count: int) -> tuple[str, ...]:
    """A name for each of an operator's `count` inputs, whether or not the specification expects that many."""
    info = operator_info(operator)
    return operand_names(info and info.inputs, count, "input")


@lru_cache(maxsize=1024)
def output_names(operator: str, count: int) -> tuple[str, ...]:
    """As `input_names`, for the outputs."""
    info = operator_info(operator)
    return operand_names(info and info.outputs, count, "output")


def operand_names(arguments: tuple[Argument, ...] | None, count: int, unnamed: str) -> tuple[str, ...]:
    """A list takes all the operands that are left. Any others past `arguments` are numbered as `unnamed[3]`."""
    names: list[str] = []
    for argument in arguments or ():
        if argument.is_list:
            names += [f"{argument.name}[{i}]" for i in range(count - len(names))]
        else:
            names.append(argument.name)
    names += [f"{unnamed}[{i}]" for i in range(len(names), count)]
    return tuple(names[:count])
