"""Everything that decides what a shader computes, and where tensors are bound for Vulkan."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from vgf_adapter.ir.types import Unknown, shape_text
from vgf_adapter.support.units import listed

NOT_STORED = Unknown("the application supplies the code")
COMPUTE_STAGE = 0x20
"""Its bit among Vulkan's stage flags."""

TENSOR = "VK_DESCRIPTOR_TYPE_TENSOR_ARM"
STORAGE_BUFFER = "VK_DESCRIPTOR_TYPE_STORAGE_BUFFER"
UNIFORM_BUFFER = "VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER"
STORAGE_IMAGE = "VK_DESCRIPTOR_TYPE_STORAGE_IMAGE"
SAMPLED_IMAGE = "VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER"


def descriptor_type_text(name: str) -> str:
    """Such as `tensor` or `storage buffer`."""
    return name.removeprefix("VK_DESCRIPTOR_TYPE_").removesuffix("_ARM").replace("_", " ").lower()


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
        return self.descriptor_type in (None, TENSOR) and not (self.strides or self.sampler)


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

    def __str__(self) -> str:
        stage = "compute stage" if self.stage_flags == COMPUTE_STAGE else f"stage flags {self.stage_flags:#x}"
        return f"offset {self.offset}, size {self.size}, {stage}"


class PushConstant(NamedTuple):
    """A member of a shader's block of push constants."""

    name: str
    """Empty if the module has no debug info."""
    dtype: str
    """An element type, or `struct` or `pointer`."""
    shape: tuple[int | None, ...]
    offset: int

    def __str__(self) -> str:
        of_type = self.dtype + (shape_text(self.shape) if self.shape else "")
        return " ".join(filter(None, (of_type, self.name, f"at {self.offset}")))


class PushConstantBlock(NamedTuple):
    """The push constants that a shader's code reads."""

    offset: int
    end: int | None
    """The offset past its last byte. None if the code does not show that plainly."""
    members: tuple[PushConstant, ...] = ()

    def __str__(self) -> str:
        if self.end is None:
            return "a block of unknown size"
        return f"{self.end - self.offset} bytes: {listed([str(each) for each in self.members], 32)}"


class ModuleNeeds(NamedTuple):
    """What a segment's code asks of the device and of the application."""

    capabilities: tuple[str, ...] = ()
    extensions: tuple[str, ...] = ()
    """Both are SPIR-V's, so source text has none."""
    descriptor_types: Mapping[Descriptor, tuple[str, ...]] = {}
    """The types that fit each descriptor, where the code shows them."""
    push_constants: PushConstantBlock | None = None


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
