"""A VGF's tables, modules and constants, from the JSON that `vgf_dump` prints."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from vgf_adapter.errors import ToolError
from vgf_adapter.ir import Module
from vgf_adapter.ir.shader import Binding, PushConstantRange, VulkanResource
from vgf_adapter.parser.flatbuffer import Buffer
from vgf_adapter.parser.vgf.container import (
    ConstantRecord,
    Container,
    ModuleRecord,
    SegmentRecord,
    input_names,
    input_positions,
    read_header,
    read_modules,
)
from vgf_adapter.support import limits
from vgf_adapter.vendor_tools.catalogue import VGF_DUMP
from vgf_adapter.vendor_tools.locating import USE_NATIVE, find, run_to_file, workspace

_INPUT = "model.vgf"
_LANGUAGES: dict[str | None, tuple[Literal["SPIR-V", "GLSL", "HLSL"], str]] = {
    "SPIR-V": ("SPIR-V", "--dump-spirv"),
    "GLSL": ("GLSL", "--dump-glsl"),
    "HLSL": ("HLSL", "--dump-hlsl"),
}


def dump_container(file: Buffer) -> Container:
    """The same records that our own reader gives. Raises `ToolError` if the tool is missing, old or fails."""
    # The tool does not say where modules lie. Our own look also names a cut file better than it would.
    module_section, sequence_section, *_ = read_header(file)[1]
    offsets = [record.offset for record in read_modules(module_section)]
    program = find(VGF_DUMP).path
    with workspace(_INPUT, file.data) as folder:

        def run(output: str, *options: str) -> bytes:
            return run_to_file([program, "-i", _INPUT, *options], output, folder, USE_NATIVE)

        dump = _validated(run("dump.json"))
        if len(dump.modules) != len(offsets):
            raise ToolError(f"vgf_dump lists {len(dump.modules)} of the file's {len(offsets)} modules; {USE_NATIVE}")
        modules = []
        for index, (entry, offset) in enumerate(zip(dump.modules, offsets, strict=True)):
            module = Module(entry.name, entry.entry_point, None, None)
            if entry.shader_code_available and entry.shader_type in _LANGUAGES:
                module.language, option = _LANGUAGES[entry.shader_type]
                module.code = run(f"module_{index}", option, str(index))
            modules.append(ModuleRecord(module, entry.type == "GRAPH", offset))

        def dump_constant(index: int) -> bytes:
            return run(f"constant_{index}", "--dump-constant", str(index))

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            contents = list(pool.map(dump_constant, range(len(dump.constants))))

    version, sequence = (dump.header.major, dump.header.minor, dump.header.patch), dump.model_sequence
    # The tool prints no name that lacks a slot, and pairs the others with the slots by position.
    dropped, slots = input_positions(sequence_section.root())
    stored_names = input_names(sequence_section.root())
    names = [stored_names[at] for at in slots] or [slot.name for slot in sequence.inputs]
    return Container(
        version=version,
        modules=modules,
        resources=[_resource(entry) for entry in dump.resources],
        constants=[_constant(entry, content) for entry, content in zip(dump.constants, contents, strict=True)],
        # For older files the tool makes up constant bindings, which hide the converters' misnumbering.
        segments=[_segment(entry, has_bindings=version >= (0, 5)) for entry in sequence.segments],
        inputs=[(name, slot.mrt_index) for name, slot in zip(names, sequence.inputs, strict=False)],
        outputs=[(slot.name, slot.mrt_index) for slot in sequence.outputs],
        dropped_inputs=dropped,
        input_slots=slots,
    )


def _validated(text: bytes) -> Dump:
    try:
        return Dump.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "its output"
        raise ToolError(f"vgf_dump printed what we do not expect ({where}: {first['msg']}); {USE_NATIVE}") from error


def _resource(entry: ResourceEntry) -> VulkanResource:
    return VulkanResource(
        category=entry.category.lower(),
        format=entry.vk_format,
        descriptor_type=None if entry.vk_descriptor_type == "none" else entry.vk_descriptor_type,
        shape=tuple(None if extent < 0 else extent for extent in entry.shape),
        strides=entry.stride,
        alias_group=entry.alias_group_id,
        sampler=tuple(sorted(entry.sampler_config.items())),
    )


def _constant(entry: ConstantEntry, content: bytes) -> ConstantRecord:
    sparsity_dimension = None if entry.sparsity_dimension < 0 else entry.sparsity_dimension
    return ConstantRecord(entry.mrt_index, sparsity_dimension, content)


def _segment(entry: SegmentEntry, has_bindings: bool) -> SegmentRecord:
    bound = {binding.graph_constant_id: binding.constant_table_index for binding in entry.constant_bindings}
    return SegmentRecord(
        name=entry.name,
        is_graph=entry.type == "GRAPH",
        module=entry.module_index,
        bindings=[
            Binding(info.set_index, slot.binding, slot.mrt_index)
            for info in entry.descriptor_set_infos
            for slot in info.bindings
        ],
        inputs=[slot.mrt_index for slot in entry.inputs],
        outputs=[slot.mrt_index for slot in entry.outputs],
        constant_bindings=bound if has_bindings else None,
        dispatch=entry.dispatch_shape,
        push_constants=[PushConstantRange(r.stage_flags, r.offset, r.size) for r in entry.push_constant_ranges],
    )


_Name = Annotated[str, Field(max_length=limits.MAX_NAME_BYTES)]
_Extents = Annotated[tuple[int, ...], Field(max_length=limits.MAX_RANK)]


class Header(BaseModel):
    """The version of the file format."""

    major: int
    minor: int
    patch: int


class ModuleEntry(BaseModel):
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


class SegmentEntry(BaseModel):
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
    segments: list[SegmentEntry]


class Dump(BaseModel):
    """The whole output."""

    header: Header
    modules: list[ModuleEntry]
    resources: list[ResourceEntry]
    constants: list[ConstantEntry]
    model_sequence: ModelSequence
