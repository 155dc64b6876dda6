"""The tables of a VGF, as stored. Indexes have not been checked."""

from __future__ import annotations

from typing import NamedTuple

from vgf_adapter.ir import Descriptor, Module
from vgf_adapter.ir.shader import PushConstantRange as PushConstantRange
from vgf_adapter.ir.stored import StoredBytes

CATEGORIES = ("input", "output", "intermediate", "constant")


class ModuleRecord(NamedTuple):
    """An entry of the module table."""

    module: Module
    is_graph: bool
    offset: int
    """Of its code, in the file."""


class ResourceRecord(NamedTuple):
    """An entry of the resource table: a tensor, a buffer or an image."""

    category: str
    format: str
    """Vulkan's name, such as `VK_FORMAT_R8_SINT`, or `unknown(...)`; so too for the other enums."""
    descriptor_type: str | None
    shape: tuple[int | None, ...]
    strides: tuple[int, ...]
    alias_group: int | None
    sampler: dict[str, str]


class ConstantRecord(NamedTuple):
    """An entry of the constant table. Its resource gives its type."""

    resource: int
    sparsity_dimension: int | None
    data: StoredBytes


class Binding(NamedTuple):
    """A slot of one of a segment's descriptor sets."""

    set: int
    binding: int
    resource: int

    @property
    def descriptor(self) -> Descriptor:
        """Its set and binding."""
        return Descriptor(self.set, self.binding)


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
    resources: list[ResourceRecord]
    constants: list[ConstantRecord]
    segments: list[SegmentRecord]
    inputs: list[tuple[str, int]]
    """(name, resource index), as are the outputs."""
    outputs: list[tuple[str, int]]
    dropped_inputs: frozenset[int]
    """The positions of the inputs that have a name but no slot."""
