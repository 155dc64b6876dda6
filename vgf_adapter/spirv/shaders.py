"""What a compute shader's SPIR-V says of it."""

from __future__ import annotations

from vgf_adapter.spirv import grammar
from vgf_adapter.spirv.disassembly import disassemble
from vgf_adapter.spirv.grammar import OPCODES
from vgf_adapter.spirv.instructions import literal_string
from vgf_adapter.spirv.module import EntryPoint, SpirvModule


def workgroup_size(module: SpirvModule, entry_point: EntryPoint) -> tuple[int, ...] | None:
    """None if it is missing, or if a specialization constant leaves it to the application."""
    constants = {result: instruction.operands[2] for result, instruction in module.scalars.items()}
    literals: tuple[int, ...] | None = None
    ids: tuple[int, ...] | None = None
    for opcode, _, operands in module.others:
        if opcode in (OPCODES["OpExecutionMode"], OPCODES["OpExecutionModeId"]):
            if operands[0] != entry_point.target:
                continue
            if operands[1] == grammar.enumerant("ExecutionMode", "LocalSize"):
                literals = tuple(operands[2:5])
            elif operands[1] == grammar.enumerant("ExecutionMode", "LocalSizeId"):
                ids = tuple(operands[2:5])
        elif opcode in (OPCODES["OpConstantComposite"], OPCODES["OpSpecConstantComposite"]):
            # The built-in overrides the execution mode, and always comes after it.
            built_in = module.decoration(operands[1], "BuiltIn")
            if built_in and built_in[0] == grammar.enumerant("BuiltIn", "WorkgroupSize"):
                ids = tuple(operands[2:5])
    if ids is None:
        return literals
    return tuple(constants[i] for i in ids) if all(i in constants for i in ids) else None


def declared_bindings(module: SpirvModule) -> dict[tuple[int, int], str]:
    """Each (set, binding) that the module declares, with what its decorations say of the access."""
    pointees = {i.operands[0]: i.operands[2] for i in module.others if i.opcode == OPCODES["OpTypePointer"]}
    members = {
        (i.operands[0], i.operands[2])
        for i in module.others
        if i.opcode == OPCODES["OpMemberDecorate"] and i.operands[1] == 0
    }
    lone_member = {i.operands[0] for i in module.others if i.opcode == OPCODES["OpTypeStruct"] and len(i.operands) == 2}

    def decorated(pointer: int, variable: int, name: str) -> bool:
        block = pointees.get(pointer)
        on_block = block in lone_member and (block, grammar.enumerant("Decoration", name)) in members
        return on_block or module.decoration(variable, name) is not None

    bindings = {}
    for opcode, _, operands in module.others:
        if opcode == OPCODES["OpVariable"] and (descriptor := module.descriptor(operands[1])):
            if decorated(operands[0], operands[1], "NonWritable"):
                bindings[descriptor] = "read"
            elif decorated(operands[0], operands[1], "NonReadable"):
                bindings[descriptor] = "written"
            else:
                bindings[descriptor] = "access not declared"
    return dict(sorted(bindings.items()))


def source_text(module: SpirvModule) -> str:
    """The source that the compiler embedded, else a disassembly."""
    parts = []
    for instruction in module.others:
        if instruction.opcode == OPCODES["OpSource"] and len(instruction.operands) > 3:
            parts.append(literal_string(instruction, 3)[0])
        elif instruction.opcode == OPCODES["OpSourceContinued"]:
            parts.append(literal_string(instruction, 0)[0])
    return "".join(parts) or disassemble(module)
