"""Bytes to the tables of a VGF. Versions so far only append fields, so one reader serves all."""

from __future__ import annotations

import struct
from functools import lru_cache
from typing import Literal

from vgf_adapter.ir import Module, Unknown
from vgf_adapter.ir.shader import Binding, PushConstantRange, VulkanResource
from vgf_adapter.parser.flatbuffer import Buffer, Table
from vgf_adapter.parser.vgf import field_ids
from vgf_adapter.parser.vgf.records import (
    CATEGORIES,
    ConstantRecord,
    Container,
    ModuleRecord,
    SegmentRecord,
    enum_name,
)
from vgf_adapter.support import limits

_HEADER = "<8x3B5x8Q48x"
_SECTIONS = ("modules", "sequence", "resources", "constants")
_CONSTANT_RECORD = struct.Struct("<IiQQ")
_NONE = 0xFFFFFFFF
_GRAPH = 1
_LANGUAGES: dict[int, Literal["SPIR-V", "GLSL", "HLSL"]] = {1: "SPIR-V", 2: "GLSL", 3: "HLSL"}
_SAMPLER = 1
_SAMPLER_SETTINGS = (
    (field_ids.Sampler.MIN_FILTER, "min_filter", "VkFilter"),
    (field_ids.Sampler.MAG_FILTER, "mag_filter", "VkFilter"),
    (field_ids.Sampler.ADDRESS_MODE_U, "address_mode_u", "VkSamplerAddressMode"),
    (field_ids.Sampler.ADDRESS_MODE_V, "address_mode_v", "VkSamplerAddressMode"),
    (field_ids.Sampler.BORDER_COLOR, "border_color", "VkBorderColor"),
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
    dropped, slots = input_positions(sequence)
    input_names = sequence.strings(field_ids.Sequence.INPUT_NAMES)
    return Container(
        version=version,
        modules=read_modules(modules),
        resources=[_resource(table) for table in resources.root().tables(field_ids.ResourceTable.ENTRIES)],
        constants=_constants(constants),
        segments=[_segment(table) for table in sequence.tables(field_ids.Sequence.SEGMENTS)],
        inputs=_named(_slots(sequence, field_ids.Sequence.INPUTS), [input_names[at] for at in slots] or input_names),
        outputs=_named(_slots(sequence, field_ids.Sequence.OUTPUTS), sequence.strings(field_ids.Sequence.OUTPUT_NAMES)),
        dropped_inputs=dropped,
        input_slots=slots,
    )


def input_positions(sequence: Table) -> tuple[frozenset[int], tuple[int, ...]]:
    """`Graph.dropped_inputs` and `Graph.input_slots`.

    A slot's number is its input's place among the names, and so among the arguments that ExecuTorch's runtime passes.
    A converter may leave out the slot of an input that nothing reads. Numbers that do not fit the names say nothing.
    """
    numbers = [slot.scalar(field_ids.BindingSlot.BINDING, "I") for slot in sequence.tables(field_ids.Sequence.INPUTS)]
    named = range(len(sequence.strings(field_ids.Sequence.INPUT_NAMES)))
    dropped = frozenset(named).difference(numbers)
    if len(numbers) + len(dropped) != len(named):
        return frozenset(), ()
    return dropped, () if numbers == list(range(len(numbers))) else tuple(numbers)


def read_modules(section: Buffer) -> list[ModuleRecord]:
    """The module table. Code is not decoded."""
    return [_module(table) for table in section.root().tables(field_ids.ModuleTable.MODULES)]


def _module(table: Table) -> ModuleRecord:
    name, entry_point = table.string(field_ids.Module.NAME), table.string(field_ids.Module.ENTRY_POINT)
    is_graph = table.scalar(field_ids.Module.TYPE, "B") == _GRAPH
    language, holder = _LANGUAGES.get(table.scalar(field_ids.Module.CODE_TYPE, "B")), table.table(field_ids.Module.CODE)
    code = holder.view(field_ids.Code.CONTENT, 4 if language == "SPIR-V" else 1) if holder and language else None
    if code is None or not code.size:
        return ModuleRecord(Module(name, entry_point, None, None), is_graph, table.offset)
    code.spend(code.size, 0)
    return ModuleRecord(Module(name, entry_point, language, code.data), is_graph, code.base)


def _resource(table: Table) -> VulkanResource:
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    if description := table.table(field_ids.Resource.DESCRIPTION):
        shape = description.scalars(field_ids.Description.SHAPE, "q", limits.MAX_RANK, "a resource's rank")
        strides = description.scalars(field_ids.Description.STRIDES, "q", limits.MAX_RANK, "a resource's rank")
    record = _plain_resource(
        table.scalar(field_ids.Resource.DESCRIPTOR_TYPE, "I"),
        table.scalar(field_ids.Resource.FORMAT, "I"),
        table.scalar(field_ids.Resource.CATEGORY, "B"),
        shape,
        strides,
        table.scalar(field_ids.Resource.ALIAS_GROUP, "I", _NONE),
    )
    has_sampler = table.scalar(field_ids.Resource.EXTRA_TYPE, "B") == _SAMPLER
    sampler = table.table(field_ids.Resource.EXTRA) if has_sampler else None
    return record._replace(sampler=_sampler(sampler)) if sampler else record


@lru_cache(maxsize=1024)
def _plain_resource(
    descriptor_type: int,
    vk_format: int,
    category: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    alias_group: int,
) -> VulkanResource:
    return VulkanResource(
        category=CATEGORIES[category] if category < len(CATEGORIES) else str(Unknown(str(category))),
        format=enum_name("VkFormat", vk_format),
        descriptor_type=None if descriptor_type == _NONE else enum_name("VkDescriptorType", descriptor_type),
        # Converters have written both -1 and INT64_MIN for a dynamic dimension.
        shape=tuple(None if extent < 0 else extent for extent in shape),
        strides=strides,
        alias_group=None if alias_group == _NONE else alias_group,
    )


def _sampler(table: Table) -> tuple[tuple[str, str], ...]:
    settings = {}
    for field, name, enum in _SAMPLER_SETTINGS:
        if (value := table.scalar(field, "I")) != _NONE:
            settings[name] = enum_name(enum, value)
    return tuple(sorted(settings.items()))


def _constants(section: Buffer) -> list[ConstantRecord]:
    if not section.size:
        return []
    if section.head(8) != b"CONST00\0":
        return [_flatbuffer_constant(table) for table in section.root().tables(field_ids.ConstantTable.CONSTANTS)]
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
    resource = table.scalar(field_ids.Constant.RESOURCE_INDEX, "I")
    sparsity, data = table.scalar(field_ids.Constant.SPARSITY_DIMENSION, "q"), table.view(field_ids.Constant.DATA)
    table.buffer.spend_on_stored_data(data.size if data else 0, table.position)
    return ConstantRecord(resource, None if sparsity < 0 else sparsity, data.stored if data else b"")


def _segment(table: Table) -> SegmentRecord:
    return SegmentRecord(
        name=table.string(field_ids.Segment.NAME),
        is_graph=table.scalar(field_ids.Segment.TYPE, "B") == _GRAPH,
        module=table.scalar(field_ids.Segment.MODULE_INDEX, "I"),
        bindings=_bindings(table),
        inputs=_slots(table, field_ids.Segment.INPUTS),
        outputs=_slots(table, field_ids.Segment.OUTPUTS),
        constant_bindings=_constant_bindings(table),
        dispatch=table.scalars(field_ids.Segment.DISPATCH_SHAPE, "I", limits.MAX_RANK, "the length of a dispatch"),
        push_constants=list(map(_push_constant_range, table.tables(field_ids.Segment.PUSH_CONSTANT_RANGES))),
    )


def _bindings(segment: Table) -> list[Binding]:
    bindings = []
    for position, descriptor_set in enumerate(segment.tables(field_ids.Segment.DESCRIPTOR_SETS)):
        stated = descriptor_set.scalar(field_ids.DescriptorSet.SET_INDEX, "I", _NONE)
        for slot in descriptor_set.tables(field_ids.DescriptorSet.BINDINGS):
            binding = slot.scalar(field_ids.BindingSlot.BINDING, "I")
            resource = slot.scalar(field_ids.BindingSlot.RESOURCE_INDEX, "I")
            bindings.append(Binding(position if stated == _NONE else stated, binding, resource))
    return bindings


def _constant_bindings(segment: Table) -> dict[int, int] | None:
    if not segment.has(field_ids.Segment.CONSTANT_BINDINGS):
        return None
    indexes = {}
    for binding in segment.tables(field_ids.Segment.CONSTANT_BINDINGS):
        graph_constant_id = binding.scalar(field_ids.ConstantBinding.GRAPH_CONSTANT_ID, "I")
        indexes[graph_constant_id] = binding.scalar(field_ids.ConstantBinding.CONSTANT_TABLE_INDEX, "I")
    return indexes


def _push_constant_range(table: Table) -> PushConstantRange:
    return PushConstantRange(
        table.scalar(field_ids.PushConstantRange.STAGE_FLAGS, "I"),
        table.scalar(field_ids.PushConstantRange.OFFSET, "I"),
        table.scalar(field_ids.PushConstantRange.SIZE, "I"),
    )


def _slots(table: Table, field: int) -> list[int]:
    """Only the resource indexes: a slot's own number need not be the shader's binding."""
    return [slot.scalar(field_ids.BindingSlot.RESOURCE_INDEX, "I") for slot in table.tables(field)]


def _named(resources: list[int], names: list[str]) -> list[tuple[str, int]]:
    """Converters write lists of names that are empty, or too long."""
    return [(names[i] if i < len(names) else "", resource) for i, resource in enumerate(resources)]
