"""Field ids and enum names from `resources/tosa_flatbuffer_schema.json`."""

from __future__ import annotations

from functools import cache, lru_cache
from types import SimpleNamespace

from vgf_adapter.ir import Unknown
from vgf_adapter.ir.types import ELEMENT_BITS
from vgf_adapter.support.tables import load_table

_SCHEMA = load_table("tosa_flatbuffer_schema")

SPECIFICATION_NAMES = {"NEAREST": "NEAREST_NEIGHBOR"}
"""The members of enums that the specification calls otherwise than the schema does."""
LIBRARY_VERSION = tuple(_SCHEMA["library_version"])
"""The release of Arm's serialisation library whose schema this is."""


def fields(table: str) -> list[tuple[str, str]]:
    """(name, type), in the order of the field ids."""
    return [(name, kind) for name, kind in _SCHEMA["tables"][table]]


@cache
def field_ids(table: str) -> SimpleNamespace:
    """The id of each field of a table, as an attribute of its name."""
    return SimpleNamespace(**{name.lstrip("_"): index for index, (name, _) in enumerate(fields(table))})


@lru_cache(maxsize=1024)
def enum_name(enum: str, value: int) -> str | None:
    """None for a number with no name, and for the schema's own UNKNOWN."""
    name: str | None = _SCHEMA["enums"][enum].get(str(value))
    return None if name == "UNKNOWN" else name


@cache
def enum_numbers(enum: str) -> dict[str, int]:
    """The number of each member of one of the schema's enums. Empty if there is no such enum."""
    return {name: int(number) for number, name in _SCHEMA["enums"].get(enum, {}).items() if name != "UNKNOWN"}


def element_type(value: int) -> str:
    """Our name for a DType, or `unknown(...)`."""
    name = (enum_name("DType", value) or "").lower()
    return name if name in ELEMENT_BITS else str(Unknown(str(value)))
