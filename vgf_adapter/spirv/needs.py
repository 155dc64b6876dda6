"""What a module needs of a device and of the application: capabilities, descriptor types and push constants."""

from __future__ import annotations

from itertools import takewhile

from vgf_adapter.ir import Descriptor
from vgf_adapter.ir.shader import (
    SAMPLED_IMAGE,
    STORAGE_BUFFER,
    STORAGE_IMAGE,
    TENSOR,
    UNIFORM_BUFFER,
    ModuleNeeds,
    PushConstant,
    PushConstantBlock,
)
from vgf_adapter.spirv.instructions import OPCODES, enumerant, enumerants, literal_name
from vgf_adapter.spirv.module import EntryPoint, SpirvModule
from vgf_adapter.spirv.shaders import ShaderModule

_CAPABILITY, _EXTENSION = OPCODES["OpCapability"], OPCODES["OpExtension"]
_TYPE_NAMES = (
    *("Int", "Float", "Vector", "Matrix", "Array", "RuntimeArray", "Struct", "Pointer"),
    *("Image", "SampledImage", "TensorARM"),
)
_MAX_NESTING = 8
_STORAGE = 2
"""The `Sampled` operand of an image that is used without a sampler."""


def device_needs(module: SpirvModule) -> ModuleNeeds:
    """The capabilities and extensions, which come first in a module."""
    head = list(takewhile(lambda each: each.opcode in (_CAPABILITY, _EXTENSION), module.others))
    capabilities = {
        entry[0] if entry else f"unknown({number})"
        for each in head
        if each.opcode == _CAPABILITY
        for number, entry in enumerants("Capability", each.operands[0]).items()
    }
    extensions = {literal_name(each, 0)[0] for each in head if each.opcode == _EXTENSION}
    return ModuleNeeds(tuple(sorted(capabilities)), tuple(sorted(extensions)))


def shader_needs(shaders: ShaderModule, entry_point: EntryPoint) -> ModuleNeeds:
    """Of the variables that the entry point uses. Vulkan asks nothing for the others."""
    types, used = _Types(shaders), shaders.used_ids(entry_point)
    descriptor_types: dict[Descriptor, tuple[str, ...]] = {}
    block = None
    for _, _, (pointer, variable, storage, *_) in shaders.all_of("OpVariable"):
        if variable not in used:
            continue
        if storage == enumerant("StorageClass", "PushConstant"):
            block = types.block(types.pointee(pointer))
        elif (place := shaders.module.descriptor(variable)) and (fitting := types.descriptor_types(pointer, storage)):
            descriptor_types[Descriptor(*place)] = descriptor_types.get(Descriptor(*place), ()) + fitting
    return device_needs(shaders.module)._replace(descriptor_types=descriptor_types, push_constants=block)


class _Types:
    """The types of a module. One that is missing, as in a damaged module, is unknown."""

    def __init__(self, shaders: ShaderModule) -> None:
        self._shaders = shaders
        self._types = {
            words[0]: (name, tuple(words[1:]))
            for name in _TYPE_NAMES
            for _, _, words in shaders.all_of(f"OpType{name}")
        }
        self._member_decorations = {tuple(words[:3]): words[3:] for _, _, words in shaders.all_of("OpMemberDecorate")}

    def pointee(self, pointer: int) -> int:
        name, operands = self._type(pointer)
        return operands[1] if name == "Pointer" else 0

    def descriptor_types(self, pointer: int, storage: int) -> tuple[str, ...]:
        """Those that can back a variable. Empty for the kinds that no VGF binds."""
        type_id = self.pointee(pointer)
        if self._type(type_id)[0] in ("Array", "RuntimeArray"):
            type_id = self._type(type_id)[1][0]
        name, operands = self._type(type_id)
        if name == "Struct":
            # Before SPIR-V 1.3, a storage buffer is a uniform with this decoration.
            is_old_style = self._shaders.module.decoration(type_id, "BufferBlock") is not None
            kind = STORAGE_BUFFER if is_old_style or storage != enumerant("StorageClass", "Uniform") else UNIFORM_BUFFER
            return kind, f"{kind}_DYNAMIC"
        if name == "Image" and operands[1] != enumerant("Dim", "Buffer"):
            return (STORAGE_IMAGE,) if operands[5] == _STORAGE else ("VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE", SAMPLED_IMAGE)
        return {"SampledImage": (SAMPLED_IMAGE,), "TensorARM": (TENSOR,)}.get(name, ())

    def block(self, struct: int) -> PushConstantBlock:
        name, member_types = self._type(struct)
        offsets = [self._member(struct, index, "Offset") for index in range(len(member_types))]
        if name != "Struct" or None in offsets:
            return PushConstantBlock(0, None)
        named = [each for each in self._shaders.all_of("OpMemberName") if each.operands[0] == struct]
        names = {each.operands[1]: literal_name(each, 2)[0] for each in named}
        members = [
            PushConstant(names.get(index, ""), *self._tensor_type(type_id), offsets[index] or 0)
            for index, type_id in enumerate(member_types)
        ]
        return PushConstantBlock(min((each.offset for each in members), default=0), self._size(struct), tuple(members))

    def _type(self, type_id: int) -> tuple[str, tuple[int, ...]]:
        return self._types.get(type_id, ("", ()))

    def _member(self, struct: int, index: int, decoration: str) -> int | None:
        """The operand of a member's decoration, or 0 if that has none."""
        operands = self._member_decorations.get((struct, index, enumerant("Decoration", decoration)))
        return None if operands is None else next(iter(operands), 0)

    def _size(self, type_id: int, member: tuple[int, int] = (0, 0), depth: int = 0) -> int | None:
        """The bytes up to the end of its last number. `member` is the struct's member that it is, or is an item of."""
        self._shaders.module.budget.spend(1, None, None)
        name, operands = self._type(type_id) if depth < _MAX_NESTING else ("", ())
        if name in ("Int", "Float", "Pointer"):
            return 8 if name == "Pointer" else operands[0] // 8
        if name == "Struct":
            sizes = [self._size(each, (type_id, index), depth + 1) for index, each in enumerate(operands)]
            ends = [(self._member(type_id, at, "Offset") or 0) + size for at, size in enumerate(sizes) if size]
            return max(ends) if ends and len(ends) == len(sizes) else None
        if name not in ("Vector", "Matrix", "Array") or (item := self._size(operands[0], member, depth + 1)) is None:
            return None
        count: int | None = operands[1]
        stride: int | None = item
        if name == "Array":
            count = self._shaders.numbers.get(operands[1])
            stride = next(iter(self._shaders.module.decoration(type_id, "ArrayStride") or ()), None)
        elif name == "Matrix":
            stride, (column, shape) = self._member(*member, "MatrixStride"), self._type(operands[0])
            if self._member(*member, "RowMajor") is not None and column == "Vector" and shape[1]:
                count, item = shape[1], item // shape[1] * operands[1]
        return (count - 1) * stride + item if count and stride else None

    def _tensor_type(self, type_id: int) -> tuple[str, tuple[int | None, ...]]:
        """The element type and the shape of a member."""
        shape: list[int | None] = []
        name, operands = self._type(type_id)
        while name in ("Vector", "Matrix", "Array") and len(shape) < _MAX_NESTING:
            shape.append(self._shaders.numbers.get(operands[1]) if name == "Array" else operands[1])
            name, operands = self._type(operands[0])
        if name == "Int":
            return f"{'int' if operands[1] else 'uint'}{operands[0]}", tuple(shape)
        return f"fp{operands[0]}" if name == "Float" else name.lower() or "unknown", tuple(shape)
