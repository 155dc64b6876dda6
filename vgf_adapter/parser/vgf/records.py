"""The tables of a VGF as stored, and Vulkan's names for the numbers in them. Indexes have not been checked."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from vgf_adapter.ir import Binding, Module, Unknown, VulkanResource
from vgf_adapter.ir.shader import PushConstantRange
from vgf_adapter.ir.stored import StoredBytes
from vgf_adapter.ir.types import ELEMENT_BITS
from vgf_adapter.support.tables import load_table

CATEGORIES = ("input", "output", "intermediate", "constant")


class ModuleRecord(NamedTuple):
    """An entry of the module table."""

    module: Module
    is_graph: bool
    offset: int
    """Of its code, in the file."""


class ConstantRecord(NamedTuple):
    """An entry of the constant table. Its resource gives its type."""

    resource: int
    sparsity_dimension: int | None
    data: StoredBytes


class SegmentRecord(NamedTuple):
    """One step of the model's sequence: a module, and what it is run on."""

    name: str
    is_graph: bool
    module: int
    bindings: list[Binding]
    inputs: list[int]
    """Resource indexes, as are the outputs."""
    outputs: list[int]
    constant_bindings: dict[int, int] | None
    """Graph constant id to index into the constant table. None before VGF 0.5."""
    dispatch: tuple[int, ...]
    push_constants: list[PushConstantRange]


class Container(NamedTuple):
    """All four sections of a file."""

    version: tuple[int, int, int]
    modules: list[ModuleRecord]
    resources: list[VulkanResource]
    constants: list[ConstantRecord]
    segments: list[SegmentRecord]
    inputs: list[tuple[str, int]]
    """(name, resource index), as are the outputs."""
    outputs: list[tuple[str, int]]
    dropped_inputs: frozenset[int]
    """The positions of the inputs that have a name but no slot."""
    input_slots: tuple[int, ...]
    """As `Graph.input_slots`."""


_ARM_FORMATS = {
    "VK_FORMAT_R8_BOOL_ARM": "bool",
    "VK_FORMAT_R16_SFLOAT_FPENCODING_BFLOAT16_ARM": "bf16",
    "VK_FORMAT_R8_SFLOAT_FPENCODING_FLOAT8E4M3_ARM": "fp8e4m3",
    "VK_FORMAT_R8_SFLOAT_FPENCODING_FLOAT8E5M2_ARM": "fp8e5m2",
    # TOSA has no 64-bit integer: this is how a VGF stores int48.
    "VK_FORMAT_R64_SINT": "int48",
}
_EQUAL_CHANNELS = re.compile(r"VK_FORMAT_[RGBA](\d+)(?:[RGBA]\1)*_([SU])(INT|NORM|SCALED|RGB|FLOAT)")


def enum_name(enum: str, value: int) -> str:
    """Vulkan's name for a value of an enum, or `unknown(...)`."""
    name: str = load_table("vulkan_enums")["enums"][enum].get(str(value), str(Unknown(str(value))))
    return name


@lru_cache(maxsize=256)
def element_type(vk_format: str) -> str:
    """The stored type of one channel. An image's shape counts its channels."""
    if vk_format in _ARM_FORMATS:
        return _ARM_FORMATS[vk_format]
    if match := _EQUAL_CHANNELS.fullmatch(vk_format):
        bits, sign, encoding = match.groups()
        kind = "fp" if encoding == "FLOAT" else "uint" if sign == "U" or encoding == "RGB" else "int"
        if kind + bits in ELEMENT_BITS:
            return kind + bits
    return vk_format if vk_format.startswith("unknown") else str(Unknown(vk_format))
