"""The types and constants of a graph module."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from vgf_adapter.ir import Constant, ModelWarning, TensorType, Value, WarningCode
from vgf_adapter.ir.constant import stored_size
from vgf_adapter.ir.stored import stored_bits
from vgf_adapter.ir.types import UNKNOWN_TYPE
from vgf_adapter.spirv import instructions, module
from vgf_adapter.spirv.instructions import OPCODES, Instruction
from vgf_adapter.spirv.module import SpirvModule
from vgf_adapter.support import limits

ConstantBinder = Callable[[int, TensorType, str], Constant]
"""Finds the data of an OpGraphConstantARM, given its literal id, its type and a node id to fall back on."""

# TOSA.001000.1 writes int48 as 64 bits, and every integer with signedness 0.
_INTEGERS = {8: "int8", 16: "int16", 32: "int32", 64: "int48"}
_IEEE_FLOATS = {16: "fp16", 32: "fp32", 64: "fp64"}
_ENCODED_FLOATS = {(16, "BFloat16KHR"): "bf16", (8, "Float8E4M3EXT"): "fp8e4m3", (8, "Float8E5M2EXT"): "fp8e5m2"}


class TensorArray(NamedTuple):
    """An array of tensors, which a graph may have as one input or output."""

    element_type: int
    length: int | None
    """None for a runtime array."""


class Declarations:
    """Reads in module order. An id must be declared before its use, so nothing can contain itself.

    A fault in a declaration costs only that type or constant, and those that are made of it.
    """

    def __init__(self, module: SpirvModule, id_prefix: str, bind: ConstantBinder) -> None:
        self.types: dict[int, TensorType] = {}
        self.structs: dict[int, Sequence[int]] = {}
        self.tensor_arrays: dict[int, TensorArray] = {}
        self.graph_types: dict[int, tuple[int, Sequence[int]]] = {}
        """The number of inputs, then the type ids of the inputs and outputs."""
        self.warnings: dict[int, list[ModelWarning]] = {}
        """By id, what a user of the type or constant must be told, of it or of its parts."""
        self._module = module
        self._id_prefix = id_prefix
        self._bind = bind
        self._constants: dict[int, Value] = {}
        self._tensor_types: set[int] = set()
        self._interned: dict[TensorType, TensorType] = {}
        self._offset = module.base
        # Each segment and each entry point reads them anew.
        module.budget.spend(sum(32 + 4 * len(each.operands) for each in module.others), None, module.base)
        for instruction in module.others:
            if instruction.opcode in _READERS:
                self._offset = instruction.offset
                _READERS[instruction.opcode](self, instruction)

    def type(self, type_id: int) -> TensorType:
        """A scalar is a tensor of rank 0, and an array of scalars one of rank 1."""
        return self.types.get(type_id, UNKNOWN_TYPE)

    def constant(self, constant_id: int) -> Value | None:
        """Most scalars are only parts of composites, so one becomes a value only when it is asked for."""
        if constant_id not in self._constants and constant_id in self._module.scalar_positions:
            self._constant_from_words(self._module.scalar(constant_id))
        return self._constants.get(constant_id)

    def integer(self, constant_id: int) -> int | None:
        """The value of a scalar that is a count or an index."""
        values = self._counts(constant_id, 1)
        return values[0] if values and len(values) == 1 else None

    def _counts(self, constant_id: int, limit: int) -> list[int] | None:
        """Ranks, extents and indexes are unsigned, unlike the integers that operators read."""
        value = self.constant(constant_id)
        if value is None or value.constant is None or not value.type.dtype.startswith("int"):
            return None
        values, modulus = value.constant.head(limit + 1), 1 << 8 * _element_size(value.type)
        return None if values is None else [int(each) % modulus for each in values]

    def _warn(self, result: int, code: WarningCode, message: str) -> None:
        self.warnings.setdefault(result, []).append(ModelWarning(code, message))

    def _inherit_warnings(self, result: int, parts: Sequence[int]) -> None:
        if self.warnings:
            inherited = [warning for part in dict.fromkeys(parts) for warning in self.warnings.get(part, ())]
            self._module.budget.spend(limits.OBJECT_COST * len(inherited), None, self._offset)
            if inherited:
                self.warnings[result] = list(dict.fromkeys([*self.warnings.get(result, ()), *inherited]))

    def _declare_type(self, type_id: int, dtype: str, shape: tuple[int | None, ...] | None = ()) -> None:
        self._limit_rank(len(shape or ()))
        tensor_type = TensorType(dtype, shape)
        self.types[type_id] = self._interned.setdefault(tensor_type, tensor_type)

    def _limit_rank(self, rank: int) -> None:
        limits.require_at_most(limits.MAX_RANK, rank, "a tensor's rank", None, self._offset)
        self._module.budget.spend(8 * rank, None, self._offset)

    def _type_bool(self, instruction: Instruction) -> None:
        self._declare_type(instruction.operands[0], "bool")

    def _type_int(self, instruction: Instruction) -> None:
        type_id, width = instruction.operands[:2]
        self._declare_type(type_id, _INTEGERS.get(width, f"unknown({width}-bit integer)"))

    def _type_float(self, instruction: Instruction) -> None:
        type_id, width, *encoding = instruction.operands
        dtype = _IEEE_FLOATS.get(width, f"unknown({width}-bit float)")
        if encoding:
            name = instructions.operand_kind("FPEncoding")["enumerants"].get(str(encoding[0]), encoding)[0]
            dtype = _ENCODED_FLOATS.get((width, name), f"unknown({width}-bit float, encoding {name})")
        self._declare_type(type_id, dtype)

    def _type_array(self, instruction: Instruction) -> None:
        type_id, element_id, *length_id = instruction.operands
        element = self.type(element_id)
        length = self.integer(length_id[0]) if length_id else None
        self._inherit_warnings(type_id, instruction.operands[1:])
        self._declare_type(type_id, element.dtype, None if element.shape is None else (length, *element.shape))
        if element_id in self._tensor_types:
            self.tensor_arrays[type_id] = TensorArray(element_id, length)

    def _type_tensor(self, instruction: Instruction) -> None:
        type_id, element_id, *rank_and_shape = instruction.operands
        shape = self._tensor_shape(type_id, *rank_and_shape[:2]) if rank_and_shape else None
        self._inherit_warnings(type_id, rank_and_shape)
        self._declare_type(type_id, self.type(element_id).dtype, shape)
        self._tensor_types.add(type_id)

    def _tensor_shape(self, type_id: int, rank_id: int, shape_id: int | None = None) -> tuple[int | None, ...] | None:
        rank = self.integer(rank_id)
        if rank is None:
            self._require_explained(type_id, rank_id, "rank")
            return None
        self._limit_rank(rank)
        if shape_id is None:
            return (None,) * rank
        extents = self._counts(shape_id, rank)
        if extents is None:
            self._require_explained(type_id, shape_id, "shape")
            return (None,) * rank
        if len(extents) != rank:
            self._warn(type_id, "dimension-invalid", f"the shape of type %{type_id} does not have its rank, {rank}")
            return None
        return tuple(extents)

    def _require_explained(self, type_id: int, constant_id: int, what: str) -> None:
        """A rank or a shape that cannot be read must never pass for a dynamic one."""
        if constant_id not in self.warnings:
            message = f"the {what} of type %{type_id} is %{constant_id}, which is no integer constant before it"
            self._warn(type_id, "dimension-invalid", message)

    def _type_struct(self, instruction: Instruction) -> None:
        self.structs[instruction.operands[0]] = instruction.operands[1:]
        self._inherit_warnings(instruction.operands[0], instruction.operands[1:])

    def _type_graph(self, instruction: Instruction) -> None:
        self.graph_types[instruction.operands[0]] = (instruction.operands[1], instruction.operands[2:])

    def _declare_constant(self, instruction: Instruction, data: bytes | None, splat: bool = False) -> None:
        type_id, result = instruction.operands[:2]
        tensor_type = self.type(type_id)
        size = stored_size(tensor_type, packed=False)
        if size is None:
            data = None
        elif data is not None and len(data) != (_element_size(tensor_type) if splat else size):
            self._warn(result, "constant-invalid", f"constant %{result} does not fill its type, {tensor_type}")
            data = None
        self._inherit_warnings(result, (type_id,))
        constant = Constant(f"{self._id_prefix}const_{result}", tensor_type, data, splat=splat)
        self._constants[result] = Value(f"%{result}", tensor_type, constant=constant)

    def _constant_from_words(self, instruction: Instruction) -> None:
        words = instruction.operands[2:]
        size = stored_size(self.type(instruction.operands[0]), packed=False) or 0
        data = struct.pack(f"<{len(words)}I", *words)
        # The last word is padded. Any further words are a fault.
        self._declare_constant(instruction, data[:size] if len(data) - size < 4 else data)

    def _constant_true(self, instruction: Instruction) -> None:
        self._declare_constant(instruction, b"\1")

    def _constant_false(self, instruction: Instruction) -> None:
        self._declare_constant(instruction, b"\0")

    def _constant_null(self, instruction: Instruction) -> None:
        self._declare_constant(instruction, bytes(_element_size(self.type(instruction.operands[0]))), splat=True)

    def _constant_unknown(self, instruction: Instruction) -> None:
        result, name = instruction.operands[1], instructions.instruction_name(instruction.opcode)
        self._warn(result, "unknown-value", f"%{result} is an {name} whose value we cannot tell")
        self._declare_constant(instruction, None)

    def _specialization_constant(self, instruction: Instruction) -> None:
        """Reads the default, as the instruction's plain twin would, and says that it is only a default."""
        name, result = instructions.instruction_name(instruction.opcode), instruction.operands[1]
        _SPECIALIZATION_DEFAULTS[name](self, instruction)
        if spec_id := self._module.decoration(result, "SpecId"):
            self._warn(result, "specialization", module.remark(self._constants[result], spec_id[0]))

    def _specialization_expression(self, instruction: Instruction) -> None:
        type_id, result, opcode, *operand_ids = instruction.operands
        size = _element_size(self.type(type_id))
        value = module.evaluate(opcode, list(map(self.integer, operand_ids)), 8 * size)
        self._inherit_warnings(result, operand_ids)
        if value is None or self.type(type_id).shape != ():
            self._constant_unknown(instruction)
        else:
            self._declare_constant(instruction, value.to_bytes(size, "little"))

    def _constant_composite(self, instruction: Instruction) -> None:
        data = self._joined_words(instruction)
        if data is None:
            parts = [self._dense(part) for part in self._parts(instruction)]
            known = [part for part in parts if part is not None]
            data = b"".join(known) if len(known) == len(parts) else None
        self._declare_constant(instruction, data)

    def _joined_words(self, instruction: Instruction) -> bytes | None:
        """The short way for the common composite: one-word scalars, all of its own element type."""
        element, parts = TensorType(self.type(instruction.operands[0]).dtype, ()), instruction.operands[2:]
        size = _element_size(element)
        found = self._module.scalar_words(parts) if len(parts) > 1 and 0 < size <= 4 else None
        if found is None:
            return None
        type_ids, values = found
        if any(self.type(type_id) != element for type_id in set(type_ids)):
            return None
        words = struct.pack(f"<{len(parts)}I", *values)
        return memoryview(words).cast("H")[::2].tobytes() if size == 2 else words[:: 4 // size]

    def _constant_replicate(self, instruction: Instruction) -> None:
        part = self._parts(instruction)[0]
        count = self.type(instruction.operands[0]).element_count
        if part is None or part.data is None or count is None or not part.type.element_count:
            self._declare_constant(instruction, None)
        elif part.splat or part.type.element_count == 1:
            self._declare_constant(instruction, bytes(part.data), splat=True)
        else:
            self._declare_constant(instruction, self._repeat(part.data, count // part.type.element_count))

    def _graph_constant(self, instruction: Instruction) -> None:
        type_id, result, graph_constant_id = instruction.operands[:3]
        constant = self._bind(graph_constant_id, self.type(type_id), f"{self._id_prefix}const_{result}")
        self._inherit_warnings(result, (type_id,))
        self._constants[result] = Value(f"%{result}", constant.type, constant=constant)

    def _parts(self, composite: Instruction) -> list[Constant | None]:
        """None for a part that is no constant of the composite's element type, which is a fault."""
        type_id, result, *part_ids = composite.operands
        dtype = self.type(type_id).dtype
        parts: list[Constant | None] = []
        for value in map(self.constant, part_ids):
            fits = value is not None and dtype in (value.type.dtype, UNKNOWN_TYPE.dtype)
            parts.append(value.constant if value and fits else None)
        if None in parts:
            message = f"part %{part_ids[parts.index(None)]} of constant %{result} is no {dtype} constant"
            self._warn(result, "constant-invalid", message)
        self._inherit_warnings(result, part_ids)
        return parts

    def _dense(self, part: Constant | None) -> bytes | None:
        if part is None or part.data is None:
            return None
        return self._repeat(part.data, (part.type.element_count or 0) if part.splat else 1)

    def _repeat(self, data: bytes | memoryview, count: int) -> bytes:
        self._module.budget.spend(len(data) * count, None, self._offset)
        return bytes(data) * count


def _element_size(tensor_type: TensorType) -> int:
    """In bytes; 0 for a type that we do not know."""
    return (stored_bits(tensor_type.dtype, packed=False) or 0) // 8


_Reader = Callable[[Declarations, Instruction], None]
_SPECIALIZATION_DEFAULTS: dict[str, _Reader] = {
    "OpSpecConstant": Declarations._constant_from_words,
    "OpSpecConstantTrue": Declarations._constant_true,
    "OpSpecConstantFalse": Declarations._constant_false,
    "OpSpecConstantComposite": Declarations._constant_composite,
    "OpSpecConstantCompositeReplicateEXT": Declarations._constant_replicate,
    "OpSpecConstantDataKHR": Declarations._constant_from_words,
}
_READERS_BY_NAME: dict[str, _Reader] = {
    "OpTypeBool": Declarations._type_bool,
    "OpTypeInt": Declarations._type_int,
    "OpTypeFloat": Declarations._type_float,
    "OpTypeArray": Declarations._type_array,
    "OpTypeRuntimeArray": Declarations._type_array,
    "OpTypeTensorARM": Declarations._type_tensor,
    "OpTypeStruct": Declarations._type_struct,
    "OpTypeGraphARM": Declarations._type_graph,
    "OpConstantTrue": Declarations._constant_true,
    "OpConstantFalse": Declarations._constant_false,
    "OpConstantNull": Declarations._constant_null,
    "OpConstantComposite": Declarations._constant_composite,
    "OpConstantCompositeReplicateEXT": Declarations._constant_replicate,
    "OpConstantDataKHR": Declarations._constant_from_words,
    "OpGraphConstantARM": Declarations._graph_constant,
    "OpUndef": Declarations._constant_unknown,
    "OpSpecConstantOp": Declarations._specialization_expression,
    **dict.fromkeys(_SPECIALIZATION_DEFAULTS, Declarations._specialization_constant),
}
_READERS = {OPCODES[name]: reader for name, reader in _READERS_BY_NAME.items()}
