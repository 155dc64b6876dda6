"""Everything that decides what a shader computes, and where tensors are bound for Vulkan."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from vgf_adapter.ir.types import Unknown

NOT_STORED = Unknown("the application supplies the code")


class Descriptor(NamedTuple):
    """A place where Vulkan binds a resource."""

    set: int
    binding: int

    def __str__(self) -> str:
        return f"set {self.set} binding {self.binding}"


class VulkanResource(NamedTuple):
    """A row of a VGF's resource table, as stored: a tensor, a buffer or an image."""

    category: str
    """`input`, `output`, `intermediate` or `constant`; or `unknown(...)`, as for each of Vulkan's enums."""
    format: str
    """Vulkan's name, such as `VK_FORMAT_R8_SINT`."""
    descriptor_type: str | None
    shape: tuple[int | None, ...]
    strides: tuple[int, ...]
    """In bytes. Empty if the elements are packed."""
    alias_group: int | None
    """Resources of one group share their memory."""
    sampler: tuple[tuple[str, str], ...] = ()
    """(setting, Vulkan's name for its value), such as `("min_filter", "VK_FILTER_LINEAR")`, in order of setting."""

    @property
    def is_packed_tensor(self) -> bool:
        """False for a buffer or an image, and for a tensor with strides."""
        return self.descriptor_type in (None, "VK_DESCRIPTOR_TYPE_TENSOR_ARM") and not (self.strides or self.sampler)


class Binding(NamedTuple):
    """A slot of one of a segment's descriptor sets."""

    set: int
    binding: int
    resource: int
    """An index into `Graph.resource_table`. In a damaged file it may be past the end."""

    @property
    def descriptor(self) -> Descriptor:
        """Its set and binding."""
        return Descriptor(self.set, self.binding)


class ShaderBinding(NamedTuple):
    """One descriptor of a shader. A SPIR-V file alone gives only the first three fields."""

    descriptor: Descriptor
    is_read: bool
    is_written: bool
    """If neither is true, the file does not say how the shader uses it."""
    input: int | None = None
    """The place of its tensor among the operator's inputs."""
    output: int | None = None
    """The place of its tensor among the operator's outputs."""
    descriptor_type: str | None = None
    """This and the rest are those of its `VulkanResource`."""
    format: str | None = None
    strides: tuple[int, ...] = ()
    sampler: tuple[tuple[str, str], ...] = ()


class PushConstantRange(NamedTuple):
    """Bytes that the application hands to a shader as it is dispatched."""

    stage_flags: int
    offset: int
    size: int


@dataclass(frozen=True, slots=True)
class Shader:
    """Two shaders that are equal compute the same. The operator's attributes are this, written for people."""

    stage: str
    """`compute`, `vertex`, `fragment` and so on."""
    language: str | None
    """`SPIR-V`, `GLSL` or `HLSL`. None if the application supplies the code."""
    entry_point: str
    code: bytes | None = field(repr=False)
    """All of it: source text as stored, or SPIR-V without debug info and with its ids renumbered in order of use."""
    bindings: tuple[ShaderBinding, ...] = ()
    dispatch: tuple[int, ...] | None = None
    """The number of workgroups along each axis. None outside a VGF."""
    push_constants: tuple[PushConstantRange, ...] = ()
    source: str | Unknown = field(default=NOT_STORED, repr=False, compare=False)
    """The code for people: its source text, or else a disassembly."""
