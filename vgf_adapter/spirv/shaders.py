"""What a shader's SPIR-V says of it, and its code in forms that can be read and compared."""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping
from functools import cached_property
from itertools import islice

from vgf_adapter.errors import ReadError
from vgf_adapter.ir import Descriptor, ShaderBinding
from vgf_adapter.ir.text import element_text
from vgf_adapter.spirv import instructions
from vgf_adapter.spirv.instructions import (
    OPCODES,
    UNKNOWN_KIND,
    Instruction,
    Operand,
    OperandReader,
    decode,
    enumerants,
    literal_string,
)
from vgf_adapter.spirv.module import EntryPoint, SpirvModule

_SPECIALIZED_BOOLS = {OPCODES["OpSpecConstantTrue"]: "true", OPCODES["OpSpecConstantFalse"]: "false"}

_DEBUG_INSTRUCTIONS = {
    OPCODES[name]
    for name in (
        "OpSource",
        "OpSourceContinued",
        "OpSourceExtension",
        "OpName",
        "OpMemberName",
        "OpString",
        "OpLine",
        "OpNoLine",
        "OpModuleProcessed",
    )
}
_DEBUG_EXTENSIONS = ("SPV_KHR_non_semantic_info", "SPV_KHR_relaxed_extended_instruction")

MAX_LINES = 2000
_NUMBER_TYPES = (OPCODES["OpTypeInt"], OPCODES["OpTypeFloat"])


def stage_name(entry_point: EntryPoint) -> str:
    """Such as `compute`, `vertex` or `tessellation control`."""
    entry = instructions.operand_kind("ExecutionModel")["enumerants"].get(str(entry_point.execution_model))
    # Words are capitalised, which leaves out the GL of GLCompute and a vendor's suffix.
    return " ".join(re.findall(r"[A-Z][a-z]+", entry[0])).lower() if entry else "unknown"


class ShaderModule:
    """The facts of a module with shaders, each worked out once however many segments run it."""

    def __init__(self, module: SpirvModule) -> None:
        self.module = module
        self._by_opcode: dict[int, list[Instruction]] = {}
        for instruction in module.others:
            self._by_opcode.setdefault(instruction.opcode, []).append(instruction)

    def all_of(self, *names: str) -> list[Instruction]:
        """The instructions with these names."""
        return [instruction for name in names for instruction in self._by_opcode.get(OPCODES[name], ())]

    @cached_property
    def code(self) -> bytes:
        """The whole module, in the form that `Shader.code` describes."""
        return _comparable_code(self.module)

    @cached_property
    def source(self) -> str:
        """The source that the compiler embedded, else a disassembly."""
        parts = []
        for instruction in self.module.others:
            if instruction.opcode == OPCODES["OpSource"] and len(instruction.operands) > 3:
                parts.append(literal_string(instruction, 3)[0])
            elif instruction.opcode == OPCODES["OpSourceContinued"]:
                parts.append(literal_string(instruction, 0)[0])
        return "".join(parts) or disassemble(self.module)

    @cached_property
    def specialization_defaults(self) -> dict[int, str]:
        """By SpecId, the default of each constant that the application may override."""
        number_types = {each.operands[0]: each for each in self.module.others if each.opcode in _NUMBER_TYPES}
        defaults = {}
        for constant in self.all_of("OpSpecConstant", "OpSpecConstantTrue", "OpSpecConstantFalse"):
            type_id, result = constant.operands[:2]
            if spec_id := self.module.decoration(result, "SpecId"):
                as_bool = _SPECIALIZED_BOOLS.get(constant.opcode)
                defaults[spec_id[0]] = as_bool or _number_text(constant, number_types.get(type_id))
        return dict(sorted(defaults.items()))

    def workgroup_size(self, entry_point: EntryPoint) -> tuple[int, ...] | None:
        """With specialization constants at their defaults. None if it is missing, or is computed from others."""
        literals = self._execution_modes.get((entry_point.target, instructions.enumerant("ExecutionMode", "LocalSize")))
        ids = self._execution_modes.get((entry_point.target, instructions.enumerant("ExecutionMode", "LocalSizeId")))
        # The built-in overrides the execution mode.
        ids = self._workgroup_size_built_in or ids
        if ids is None:
            return literals
        return tuple(self.numbers[each] for each in ids) if all(each in self.numbers for each in ids) else None

    @cached_property
    def _execution_modes(self) -> dict[tuple[int, int], tuple[int, ...]]:
        modes = self.all_of("OpExecutionMode", "OpExecutionModeId")
        return {(words[0], words[1]): tuple(words[2:5]) for _, _, words in modes}

    @cached_property
    def _workgroup_size_built_in(self) -> tuple[int, ...] | None:
        for _, _, words in self.all_of("OpConstantComposite", "OpSpecConstantComposite"):
            built_in = self.module.decoration(words[1], "BuiltIn")
            if built_in and built_in[0] == instructions.enumerant("BuiltIn", "WorkgroupSize"):
                return tuple(words[2:5])
        return None

    @cached_property
    def numbers(self) -> dict[int, int]:
        """By id, the first word of each scalar constant, with specialization constants at their defaults."""
        constants = [*map(self.module.scalar, self.module.scalar_positions), *self.all_of("OpSpecConstant")]
        return {words[1]: words[2] for _, _, words in constants}

    @cached_property
    def declared_bindings(self) -> dict[int, ShaderBinding]:
        """By the id of each variable that has a set and a binding, with what its decorations say of the access."""
        pointees = {words[0]: words[2] for _, _, words in self.all_of("OpTypePointer")}
        first_members = {(words[0], words[2]) for _, _, words in self.all_of("OpMemberDecorate") if words[1] == 0}
        with_one_member = {words[0] for _, _, words in self.all_of("OpTypeStruct") if len(words) == 2}

        def is_decorated(pointer: int, variable: int, name: str) -> bool:
            block = pointees.get(pointer)
            on_block = block in with_one_member and (block, instructions.enumerant("Decoration", name)) in first_members
            return on_block or self.module.decoration(variable, name) is not None

        bindings = {}
        for _, _, (pointer, variable, *_) in self.all_of("OpVariable", "OpUntypedVariableKHR"):
            if descriptor := self.module.descriptor(variable):
                only_read = is_decorated(pointer, variable, "NonWritable")
                only_written = not only_read and is_decorated(pointer, variable, "NonReadable")
                bindings[variable] = ShaderBinding(Descriptor(*descriptor), only_read, only_written)
        return bindings

    def used_bindings(self, entry_point: EntryPoint) -> list[ShaderBinding]:
        """Those that the entry point's call tree refers to. Vulkan needs no others to be bound."""
        used = sorted(self.used_ids(entry_point))
        return [self.declared_bindings[each] for each in used if each in self.declared_bindings]

    def used_ids(self, entry_point: EntryPoint) -> set[int]:
        """All that the entry point's call tree refers to."""
        if entry_point.target not in self._references:
            reason = f"the function of entry point '{entry_point.name}' is missing; the module may be cut short"
            raise ReadError(reason, offset=entry_point.offset)
        reached, pending = {entry_point.target}, [entry_point.target]
        while pending:
            references = self._references.get(pending.pop(), set())
            self.module.budget.spend(len(references), None, entry_point.offset)
            pending += references - reached
            reached |= references
        return reached

    @cached_property
    def _references(self) -> dict[int, set[int]]:
        """By function, the ids that its instructions refer to."""
        reader = OperandReader(self.module.imports)
        references: dict[int, set[int]] = {}
        current: set[int] | None = None
        for instruction in self.module.others:
            operands = reader.read(instruction)
            if instruction.opcode == OPCODES["OpFunction"]:
                current = references.setdefault(instruction.operands[1], set())
            elif instruction.opcode == OPCODES["OpFunctionEnd"]:
                current = None
            elif current is not None:
                current.update(instruction.operands[operand.start] for operand in operands if operand.kind == "IdRef")
        return references


def _comparable_code(module: SpirvModule) -> bytes:
    """The version, then every instruction but debug info, with ids numbered in the order that they first appear.

    If some word is of a kind that we do not know, it may be an id, so no id is renumbered.
    """
    reader = OperandReader(module.imports)
    words = [module.words[1]]
    id_positions: list[int] = []
    is_understood = True
    for instruction in decode(module.words, module.base):
        if _is_debug_info(module, instruction):
            continue
        words.append((len(instruction.operands) + 1) << 16 | instruction.opcode)
        operands = reader.read(instruction)
        id_positions += [len(words) + operand.start for operand in operands if operand.is_id]
        is_understood = is_understood and all(operand.kind != UNKNOWN_KIND for operand in operands)
        words += instruction.operands
    if is_understood:
        new_ids: dict[int, int] = {}
        for position in id_positions:
            words[position] = new_ids.setdefault(words[position], len(new_ids) + 1)
    return struct.pack(f"<{len(words)}I", *words)


def _is_debug_info(module: SpirvModule, instruction: Instruction) -> bool:
    opcode, _, words = instruction
    if opcode == OPCODES["OpExtension"]:
        return literal_string(instruction, 0)[0] in _DEBUG_EXTENSIONS
    if opcode == OPCODES["OpExtInstImport"]:
        return module.is_non_semantic(words[0])
    if opcode in (OPCODES["OpExtInst"], OPCODES["OpExtInstWithForwardRefsKHR"]):
        return module.is_non_semantic(words[2])
    return opcode in _DEBUG_INSTRUCTIONS


def disassemble(module: SpirvModule) -> str:
    """The first `MAX_LINES` instructions, a line each, and then the number that were left out."""
    instructions = decode(module.words, module.base)
    reader = OperandReader(module.imports)
    number_types: dict[int, Instruction] = {}
    lines = []
    for instruction in islice(instructions, MAX_LINES):
        if instruction.opcode in _NUMBER_TYPES:
            number_types[instruction.operands[0]] = instruction
        lines.append(_line(instruction, reader.read(instruction), number_types))
    if rest := sum(1 for _ in instructions):
        lines.append(f"; {rest} more instructions: `vgf-adapter extract` writes the whole module")
    return "\n".join(lines)


def _line(instruction: Instruction, operands: list[Operand], number_types: Mapping[int, Instruction]) -> str:
    signature = instructions.signature(instruction.opcode)
    parts = [signature[0] if signature else f"unknown({instruction.opcode})"]
    for operand in operands:
        text = _operand_text(instruction, operand, number_types)
        if operand.kind == "IdResult":
            parts[:0] = [text, "="]
        else:
            parts.append(text)
    return " ".join(parts)


def _operand_text(instruction: Instruction, operand: Operand, number_types: Mapping[int, Instruction]) -> str:
    word = instruction.operands[operand.start]
    if operand.is_id:
        return f"%{word}"
    if operand.kind == "LiteralString":
        return f'"{literal_string(instruction, operand.start)[0]}"'
    if operand.kind == "LiteralContextDependentNumber":
        return _number_text(instruction, number_types.get(instruction.operands[0]))
    if operand.kind != UNKNOWN_KIND and "enumerants" in instructions.operand_kind(operand.kind):
        entries = enumerants(operand.kind, word).items()
        return "|".join(entry[0] if entry else f"unknown({value})" for value, entry in entries)
    return str(word)


def _number_text(constant: Instruction, number_type: Instruction | None) -> str:
    """The value of an OpConstant or an OpSpecConstant; in hexadecimal if its type is not a plain number."""
    data = b"".join(word.to_bytes(4, "little") for word in constant.operands[2:])
    if number_type is not None and len(data) <= 8:
        _, width, *rest = number_type.operands
        if number_type.opcode == OPCODES["OpTypeInt"]:
            return str(int.from_bytes(data, "little", signed=bool(rest[0])))
        code = {16: "<e", 32: "<f", 64: "<d"}.get(width)
        if code and not rest and len(data) >= width // 8:
            return element_text(struct.unpack_from(code, data)[0]).removesuffix(".0")
    return "0x" + data[::-1].hex()
