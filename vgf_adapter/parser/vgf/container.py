"""Bytes to the tables of a VGF as stored, with Vulkan's names for their numbers. Indexes are not checked here.

Versions so far only append fields, so one reader serves all.
"""

from __future__ import annotations

import re
import struct
from functools import lru_cache
from typing import Literal, NamedTuple

from vgf_adapter.ir import Module, Unknown
from vgf_adapter.ir.shader import Binding, PushConstantRange, VulkanResource
from vgf_adapter.ir.stored import StoredBytes
from vgf_adapter.ir.types import ELEMENT_BITS
from vgf_adapter.parser.flatbuffer import Buffer, Table, field_ids
from vgf_adapter.support import limits
from vgf_adapter.support.tables import load_table

CATEGORIES = ("input", "output", "intermediate", "constant")

_ARM_FORMATS = {
    "VK_FORMAT_R8_BOOL_ARM": "bool",
    "VK_FORMAT_R16_SFLOAT_FPENCODING_BFLOAT16_ARM": "bf16",
    "VK_FORMAT_R8_SFLOAT_FPENCODING_FLOAT8E4M3_ARM": "fp8e4m3",
    "VK_FORMAT_R8_SFLOAT_FPENCODING_FLOAT8E5M2_ARM": "fp8e5m2",
    # TOSA has no 64-bit integer: this is how a VGF stores int48.
    "VK_FORMAT_R64_SINT": "int48",
}
_EQUAL_CHANNELS = re.compile(r"VK_FORMAT_[RGBA](\d+)(?:[RGBA]\1)*_([SU])(INT|NORM|SCALED|RGB|FLOAT)")

_HEADER = "<8x3B5x8Q48x"
_SECTIONS = ("modules", "sequence", "resources", "constants")
_CONSTANT_RECORD = struct.Struct("<IiQQ")
_NONE = 0xFFFFFFFF
_GRAPH = 1
_LANGUAGES: dict[int, Literal["SPIR-V", "GLSL", "HLSL"]] = {1: "SPIR-V", 2: "GLSL", 3: "HLSL"}
_SAMPLER = 1

# The flatbuffer tables, as in the VGF library's schema.
_MODULE_TABLE = field_ids("modules")
_MODULE = field_ids("type name entry_point code_type code")
_CODE = field_ids("content")
_SEQUENCE = field_ids("segments inputs outputs input_names output_names")
_SEGMENT = field_ids(
    "type name module_index descriptor_sets inputs outputs constants dispatch_shape push_constant_ranges"
    " constant_bindings"
)
_CONSTANT_BINDING = field_ids("graph_constant_id constant_table_index")
_DESCRIPTOR_SET = field_ids("bindings set_index")
"""Without `set_index`, its number is its place in the segment's list."""
_BINDING_SLOT = field_ids("binding resource_index")
_PUSH_CONSTANT_RANGE = field_ids("stage_flags offset size")
_RESOURCE_TABLE = field_ids("entries")
_RESOURCE = field_ids("descriptor_type format category description extra_type extra alias_group")
_DESCRIPTION = field_ids("shape strides")
_CONSTANT_TABLE = field_ids("constants")
"""The root of the constants section before VGF 0.4, which is no flatbuffer from then on."""
_CONSTANT = field_ids("resource_index sparsity_dimension data")
_SAMPLER_SETTINGS = {
    "min_filter": "VkFilter",
    "mag_filter": "VkFilter",
    "address_mode_u": "VkSamplerAddressMode",
    "address_mode_v": "VkSamplerAddressMode",
    "border_color": "VkBorderColor",
}
"""The fields of a sampler's table in order, each with its enum."""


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
    names = input_names(sequence)
    return Container(
        version=version,
        modules=read_modules(modules),
        resources=[_resource(table) for table in resources.root().tables(_RESOURCE_TABLE.entries)],
        constants=_constants(constants),
        segments=[_segment(table) for table in sequence.tables(_SEQUENCE.segments)],
        inputs=_named(_slots(sequence, _SEQUENCE.inputs), [names[at] for at in slots] or names),
        outputs=_named(_slots(sequence, _SEQUENCE.outputs), sequence.strings(_SEQUENCE.output_names)),
        dropped_inputs=dropped,
        input_slots=slots,
    )


def input_positions(sequence: Table) -> tuple[frozenset[int], tuple[int, ...]]:
    """`Graph.dropped_inputs` and `Graph.input_slots`.

    A slot's number is its input's place among the names, and so among the arguments that ExecuTorch's runtime passes.
    A converter may leave out the slot of an input that nothing reads. Numbers that do not fit the names say nothing.
    """
    numbers = [slot.scalar(_BINDING_SLOT.binding, "I") for slot in sequence.tables(_SEQUENCE.inputs)]
    named = range(len(input_names(sequence)))
    dropped = frozenset(named).difference(numbers)
    if len(numbers) + len(dropped) != len(named):
        return frozenset(), ()
    return dropped, () if numbers == list(range(len(numbers))) else tuple(numbers)


def input_names(sequence: Table) -> list[str]:
    """All that the file lists, with those of inputs that have no slot."""
    return sequence.strings(_SEQUENCE.input_names)


def read_modules(section: Buffer) -> list[ModuleRecord]:
    """The module table. Code is not decoded."""
    return [_module(table) for table in section.root().tables(_MODULE_TABLE.modules)]


def _module(table: Table) -> ModuleRecord:
    name, entry_point = table.string(_MODULE.name), table.string(_MODULE.entry_point)
    is_graph = table.scalar(_MODULE.type, "B") == _GRAPH
    language, holder = _LANGUAGES.get(table.scalar(_MODULE.code_type, "B")), table.table(_MODULE.code)
    code = holder.view(_CODE.content, 4 if language == "SPIR-V" else 1) if holder and language else None
    if code is None or not code.size:
        return ModuleRecord(Module(name, entry_point, None, None), is_graph, table.offset)
    code.spend(code.size, 0)
    return ModuleRecord(Module(name, entry_point, language, code.data), is_graph, code.base)


def _resource(table: Table) -> VulkanResource:
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    if description := table.table(_RESOURCE.description):
        shape = description.scalars(_DESCRIPTION.shape, "q", limits.MAX_RANK, "a resource's rank")
        strides = description.scalars(_DESCRIPTION.strides, "q", limits.MAX_RANK, "a resource's rank")
    record = _plain_resource(
        table.scalar(_RESOURCE.descriptor_type, "I"),
        table.scalar(_RESOURCE.format, "I"),
        table.scalar(_RESOURCE.category, "B"),
        shape,
        strides,
        table.scalar(_RESOURCE.alias_group, "I", _NONE),
    )
    has_sampler = table.scalar(_RESOURCE.extra_type, "B") == _SAMPLER
    sampler = table.table(_RESOURCE.extra) if has_sampler else None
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
    for field, (name, enum) in enumerate(_SAMPLER_SETTINGS.items()):
        if (value := table.scalar(field, "I")) != _NONE:
            settings[name] = enum_name(enum, value)
    return tuple(sorted(settings.items()))


def _constants(section: Buffer) -> list[ConstantRecord]:
    if not section.size:
        return []
    if section.head(8) != b"CONST00\0":
        return [_flatbuffer_constant(table) for table in section.root().tables(_CONSTANT_TABLE.constants)]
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
    resource = table.scalar(_CONSTANT.resource_index, "I")
    sparsity, data = table.scalar(_CONSTANT.sparsity_dimension, "q"), table.view(_CONSTANT.data)
    table.buffer.spend_on_stored_data(data.size if data else 0, table.position)
    return ConstantRecord(resource, None if sparsity < 0 else sparsity, data.stored if data else b"")


def _segment(table: Table) -> SegmentRecord:
    return SegmentRecord(
        name=table.string(_SEGMENT.name),
        is_graph=table.scalar(_SEGMENT.type, "B") == _GRAPH,
        module=table.scalar(_SEGMENT.module_index, "I"),
        bindings=_bindings(table),
        inputs=_slots(table, _SEGMENT.inputs),
        outputs=_slots(table, _SEGMENT.outputs),
        constant_bindings=_constant_bindings(table),
        dispatch=table.scalars(_SEGMENT.dispatch_shape, "I", limits.MAX_RANK, "the length of a dispatch"),
        push_constants=list(map(_push_constant_range, table.tables(_SEGMENT.push_constant_ranges))),
    )


def _bindings(segment: Table) -> list[Binding]:
    bindings = []
    for position, descriptor_set in enumerate(segment.tables(_SEGMENT.descriptor_sets)):
        stated = descriptor_set.scalar(_DESCRIPTOR_SET.set_index, "I", _NONE)
        for slot in descriptor_set.tables(_DESCRIPTOR_SET.bindings):
            binding = slot.scalar(_BINDING_SLOT.binding, "I")
            resource = slot.scalar(_BINDING_SLOT.resource_index, "I")
            bindings.append(Binding(position if stated == _NONE else stated, binding, resource))
    return bindings


def _constant_bindings(segment: Table) -> dict[int, int] | None:
    if not segment.has(_SEGMENT.constant_bindings):
        return None
    indexes = {}
    for binding in segment.tables(_SEGMENT.constant_bindings):
        graph_constant_id = binding.scalar(_CONSTANT_BINDING.graph_constant_id, "I")
        indexes[graph_constant_id] = binding.scalar(_CONSTANT_BINDING.constant_table_index, "I")
    return indexes


def _push_constant_range(table: Table) -> PushConstantRange:
    return PushConstantRange(
        table.scalar(_PUSH_CONSTANT_RANGE.stage_flags, "I"),
        table.scalar(_PUSH_CONSTANT_RANGE.offset, "I"),
        table.scalar(_PUSH_CONSTANT_RANGE.size, "I"),
    )


def _slots(table: Table, field: int) -> list[int]:
    """Only the resource indexes: a slot's own number need not be the shader's binding."""
    return [slot.scalar(_BINDING_SLOT.resource_index, "I") for slot in table.tables(field)]


def _named(resources: list[int], names: list[str]) -> list[tuple[str, int]]:
    """Converters write lists of names that are empty, or too long."""
    return [(names[i] if i < len(names) else "", resource) for i, resource in enumerate(resources)]
