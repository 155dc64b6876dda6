"""The JSON that `vgf_dump` prints."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt

from vgf_adapter.support import limits

_Name = Annotated[str, Field(max_length=limits.MAX_NAME_BYTES)]
_Extents = Annotated[tuple[int, ...], Field(max_length=limits.MAX_RANK)]


class Header(BaseModel):
    """The version of the file format."""

    major: int
    minor: int
    patch: int


class ModuleSummary(BaseModel):
    """A row of the module table. Its code is dumped separately."""

    name: _Name
    entry_point: _Name
    type: Literal["GRAPH", "COMPUTE"]
    shader_code_available: bool
    shader_type: str | None = None


class ResourceEntry(BaseModel):
    """A row of the model resource table, which the tool calls the MRT."""

    category: _Name
    vk_descriptor_type: _Name
    vk_format: _Name
    shape: _Extents
    stride: _Extents
    alias_group_id: int | None = None
    sampler_config: dict[
        Literal["min_filter", "mag_filter", "address_mode_u", "address_mode_v", "border_color"], _Name
    ] = {}


class ConstantEntry(BaseModel):
    """A row of the constant table. Its bytes are dumped separately."""

    mrt_index: NonNegativeInt
    sparsity_dimension: int


class Slot(BaseModel):
    """A resource, and the binding at which it is taken."""

    binding: int
    mrt_index: NonNegativeInt
    name: _Name = ""


class DescriptorSet(BaseModel):
    """The bindings of one set."""

    set_index: int
    bindings: list[Slot]


class ConstantBinding(BaseModel):
    """Which row of the constant table a graph constant stands for."""

    graph_constant_id: int
    constant_table_index: NonNegativeInt


class PushConstants(BaseModel):
    """One range of push constants."""

    stage_flags: int
    offset: int
    size: int


class SegmentSummary(BaseModel):
    """One run of a module."""

    name: _Name
    type: Literal["GRAPH", "COMPUTE"]
    module_index: NonNegativeInt
    descriptor_set_infos: list[DescriptorSet]
    inputs: list[Slot]
    outputs: list[Slot]
    constant_bindings: list[ConstantBinding]
    dispatch_shape: _Extents
    push_constant_ranges: list[PushConstants]


class ModelSequence(BaseModel):
    """The model's interface, and its segments in the order that they run."""

    inputs: list[Slot]
    outputs: list[Slot]
    segments: list[SegmentSummary]


class Dump(BaseModel):
    """The whole output."""

    header: Header
    modules: list[ModuleSummary]
    resources: list[ResourceEntry]
    constants: list[ConstantEntry]
    model_sequence: ModelSequence
