"""Bytes to the tables of a VGF. Versions so far only append fields, so one reader serves all."""

from __future__ import annotations

import struct
from functools import lru_cache
from typing import Literal

from vgf_adapter.ir import Module, Unknown
from vgf_adapter.parser.flatbuffer import Buffer, Table
from vgf_adapter.parser.vgf import fields
from vgf_adapter.parser.vgf.records import (
    CATEGORIES,
    Binding,
    ConstantRecord,
    Container,
    ModuleRecord,
    PushConstantRange,
    ResourceRecord,
    SegmentRecord,
)
from vgf_adapter.parser.vgf.vulkan import enum_name
from vgf_adapter.support import limits

_HEADER = "<8x3B5x8Q48x"
_SECTIONS = ("modules", "sequence", "resources", "constants")
_CONSTANT_RECORD = struct.Struct("<IiQQ")
_NONE = 0xFFFFFFFF
_GRAPH = 1
_LANGUAGES: dict[int, Literal["SPIR-V", "GLSL", "HLSL"]] = {1: "SPIR-V", 2: "GLSL", 3: "HLSL"}
_SAMPLER = 1
_SAMPLER_SETTINGS = (
    (fields.Sampler.MIN_FILTER, "min_filter", "VkFilter"),
    (fields.Sampler.MAG_FILTER, "mag_filter", "VkFilter"),
    (fields.Sampler.ADDRESS_MODE_U, "address_mode_u", "VkSamplerAddressMode"),
    (fields.Sampler.ADDRESS_MODE_V, "address_mode_v", "VkSamplerAddressMode"),
    (fields.Sampler.BORDER_COLOR, "border_color", "VkBorderColor"),
)


def read_header(file: Buffer) -> tuple[tuple[int, int, int], list[Buffer]]:
    """The version and the four sections."""
    major, minor, patch, *extents = file.unpack(_HEADER, 0, "the 128-byte VGF header")
    if major != 0 or minor < 3:
        advice = "upgrade vgf-adapter" if major else "convert the model again with a current model-converter"
        raise file.error(f"this is VGF {major}.{minor}.{patch}, and we read 0.3 to 0.5; {advice}", 8)
    sections = []
    for index, name in enumerate(_SECTIONS):
        section = file.part(extents[2 * index], extents[2 * index + 1], f"the {name} section", 16 + 16 * index)
        section.section = f"{name} section"
        sections.append(section)
    return (major, minor, patch), sections


def read_container(file: Buffer) -> Container:
    """Every table. The bytes of constants are not read."""
    version, (modules, sequence_section, resources, constants) = read_header(file)
    sequence = sequence_section.root()
    return Container(
        version=version,
        modules=read_modules(modules),
        resources=[_resource(table) for table in resources.root().tables(fields.ResourceTable.ENTRIES)],
        constants=_constants(constants),
        segments=[_segment(table) for table in sequence.tables(fields.Sequence.SEGMENTS)],
        inputs=_named(_slots(sequence, fields.Sequence.INPUTS), sequence.strings(fields.Sequence.INPUT_NAMES)),
        outputs=_named(_slots(sequence, fields.Sequence.OUTPUTS), sequence.strings(fields.Sequence.OUTPUT_NAMES)),
        dropped_inputs=dropped_inputs(sequence),
    )


def dropped_inputs(sequence: Table) -> frozenset[int]:
    """A converter may leave out the slot of an input that nothing reads. The other slots keep their numbers."""
    numbers = [slot.scalar(fields.BindingSlot.BINDING, "I") for slot in sequence.tables(fields.Sequence.INPUTS)]
    named = range(len(sequence.strings(fields.Sequence.INPUT_NAMES)))
    dropped = frozenset(named).difference(numbers)
    return dropped if len(numbers) + len(dropped) == len(named) else frozenset()


def read_modules(section: Buffer) -> list[ModuleRecord]:
    """The module table. Code is not decoded."""
    return [_module(table) for table in section.root().tables(fields.ModuleTable.MODULES)]


def _module(table: Table) -> ModuleRecord:
    name, entry_point = table.string(fields.Module.NAME), table.string(fields.Module.ENTRY_POINT)
    is_graph = table.scalar(fields.Module.TYPE, "B") == _GRAPH
    language, holder = _LANGUAGES.get(table.scalar(fields.Module.CODE_TYPE, "B")), table.table(fields.Module.CODE)
    code = holder.view(fields.Code.CONTENT, 4 if language == "SPIR-V" else 1) if holder and language else None
    if code is None or not code.size:
        return ModuleRecord(Module(name, entry_point, None, None), is_graph, table.offset)
    code.spend(code.size, 0)
    return ModuleRecord(Module(name, entry_point, language, code.data), is_graph, code.base)


def _resource(table: Table) -> ResourceRecord:
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    if description := table.table(fields.Resource.DESCRIPTION):
        shape = description.scalars(fields.Description.SHAPE, "q", limits.MAX_RANK, "a resource's rank")
        strides = description.scalars(fields.Description.STRIDES, "q", limits.MAX_RANK, "a resource's rank")
    record = _plain_resource(
        table.scalar(fields.Resource.DESCRIPTOR_TYPE, "I"),
        table.scalar(fields.Resource.FORMAT, "I"),
        table.scalar(fields.Resource.CATEGORY, "B"),
        shape,
        strides,
        table.scalar(fields.Resource.ALIAS_GROUP, "I", _NONE),
    )
    has_sampler = table.scalar(fields.Resource.EXTRA_TYPE, "B") == _SAMPLER
    sampler = table.table(fields.Resource.EXTRA) if has_sampler else None
    return record._replace(sampler=_sampler(sampler)) if sampler else record


@lru_cache(maxsize=1024)
def _plain_resource(
    descriptor_type: int,
    vk_format: int,
    category: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    alias_group: int,
) -> ResourceRecord:
    return ResourceRecord(
        category=CATEGORIES[category] if category < len(CATEGORIES) else str(Unknown(str(category))),
        format=enum_name("VkFormat", vk_format),
        descriptor_type=None if descriptor_type == _NONE else enum_name("VkDescriptorType", descriptor_type),
        # Converters have written both -1 and INT64_MIN for a dynamic dimension.
        shape=tuple(None if extent < 0 else extent for extent in shape),
        strides=strides,
        alias_group=None if alias_group == _NONE else alias_group,
        sampler={},
    )


def _sampler(table: Table) -> dict[str, str]:
    settings = {}
    for field, name, enum in _SAMPLER_SETTINGS:
        if (value := table.scalar(field, "I")) != _NONE:
            settings[name] = enum_name(enum, value)
    return settings


def _constants(section: Buffer) -> list[ConstantRecord]:
    if not section.size:
        return []
    if section.head(8) != b"CONST00\0":
        return [_flatbuffer_constant(table) for table in section.root().tables(fields.ConstantTable.CONSTANTS)]
    (count,) = section.unpack("<Q", 8, "the number of constants")
    table = section.part(16, count * _CONSTANT_RECORD.size, "the table of constants", 8)
    payload = 16 + table.size
    stored = section.stored
    records = []
    for index, (resource, sparsity, size, offset) in enumerate(_CONSTANT_RECORD.iter_unpack(table.data)):
        start = payload + offset
        section.require(start, size, "a constant", 16 + index * _CONSTANT_RECORD.size)
        records.append(ConstantRecord(resource, None if sparsity < 0 else sparsity, stored[start : start + size]))
    # Records that overlap would let statistics read the same bytes without end.
    section.spend_on_stored_data(sum(len(record.data) for record in records), 0)
    return records


def _flatbuffer_constant(table: Table) -> ConstantRecord:
    resource = table.scalar(fields.Constant.RESOURCE_INDEX, "I")
    sparsity, data = table.scalar(fields.Constant.SPARSITY_DIMENSION, "q"), table.view(fields.Constant.DATA)
    table.buffer.spend_on_stored_data(data.size if data else 0, table.position)
    return ConstantRecord(resource, None if sparsity < 0 else sparsity, data.stored if data else b"")


def _segment(table: Table) -> SegmentRecord:
    return SegmentRecord(
        name=table.string(fields.Segment.NAME),
        is_graph=table.scalar(fields.Segment.TYPE, "B") == _GRAPH,
        module=table.scalar(fields.Segment.MODULE_INDEX, "I"),
        bindings=_bindings(table),
        inputs=_slots(table, fields.Segment.INPUTS),
        outputs=_slots(table, fields.Segment.OUTPUTS),
        constant_bindings=_constant_bindings(table),
        dispatch=table.scalars(fields.Segment.DISPATCH_SHAPE, "I", limits.MAX_RANK, "the length of a dispatch"),
        push_constants=list(map(_push_constant_range, table.tables(fields.Segment.PUSH_CONSTANT_RANGES))),
    )


def _bindings(segment: Table) -> list[Binding]:
    bindings = []
    for position, descriptor_set in enumerate(segment.tables(fields.Segment.DESCRIPTOR_SETS)):
        stated = descriptor_set.scalar(fields.DescriptorSet.SET_INDEX, "I", _NONE)
        for slot in descriptor_set.tables(fields.DescriptorSet.BINDINGS):
            binding = slot.scalar(fields.BindingSlot.BINDING, "I")
            resource = slot.scalar(fields.BindingSlot.RESOURCE_INDEX, "I")
            bindings.append(Binding(position if stated == _NONE else stated, binding, resource))
    return bindings


def _constant_bindings(segment: Table) -> dict[int, int] | None:
    if not segment.has(fields.Segment.CONSTANT_BINDINGS):
        return None
    indexes = {}
    for binding in segment.tables(fields.Segment.CONSTANT_BINDINGS):
        graph_constant_id = binding.scalar(fields.ConstantBinding.GRAPH_CONSTANT_ID, "I")
        indexes[graph_constant_id] = binding.scalar(fields.ConstantBinding.CONSTANT_TABLE_INDEX, "I")
    return indexes


def _push_constant_range(table: Table) -> PushConstantRange:
    return PushConstantRange(
        table.scalar(fields.PushConstantRange.STAGE_FLAGS, "I"),
        table.scalar(fields.PushConstantRange.OFFSET, "I"),
        table.scalar(fields.PushConstantRange.SIZE, "I"),
    )


def _slots(table: Table, field: int) -> list[int]:
    """Only the resource indexes: a slot's own number need not be the shader's binding."""
    return [slot.scalar(fields.BindingSlot.RESOURCE_INDEX, "I") for slot in table.tables(field)]


def _named(resources: list[int], names: list[str]) -> list[tuple[str, int]]:
    """Converters write lists of names that are empty, or too long."""
    return [(names[i] if i < len(names) else "", resource) for i, resource in enumerate(resources)]
