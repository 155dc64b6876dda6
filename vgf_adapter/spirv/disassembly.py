"""A shader's instructions as text, in the spelling of `spirv-dis --raw-id`."""

from __future__ import annotations

import struct
from itertools import islice

from vgf_adapter.ir.text import element_text
from vgf_adapter.spirv import grammar
from vgf_adapter.spirv.grammar import OPCODES
from vgf_adapter.spirv.instructions import Instruction, decode, literal_string
from vgf_adapter.spirv.module import SpirvModule

MAX_LINES = 2000


def disassemble(module: SpirvModule) -> str:
    instructions = decode(module.words, module.base)
    number_types: dict[int, Instruction] = {}
    lines = []
    for instruction in islice(instructions, MAX_LINES):
        if instruction.opcode in (OPCODES["OpTypeInt"], OPCODES["OpTypeFloat"]):
            number_types[instruction.operands[0]] = instruction
        lines.append(_line(instruction, number_types))
    if rest := sum(1 for _ in instructions):
        lines.append(f"; {rest} more instructions: `vgf-adapter extract` writes the whole module")
    return "\n".join(lines)


def _line(instruction: Instruction, number_types: dict[int, Instruction]) -> str:
    name, *kinds = grammar.signature(instruction.opcode) or [f"unknown({instruction.opcode})"]
    words, parts, position = instruction.operands, [name], 0
    pending = kinds[::-1]
    while pending and position < len(words):
        kind = pending[-1].rstrip("*") if pending[-1].endswith("*") else pending.pop().rstrip("?")
        facts, word = grammar.operand_kind(kind), words[position]
        if "bases" in facts:
            pending += facts["bases"][::-1]
            continue
        position += 1
        if kind == "IdResult":
            parts[:0] = [f"%{word}", "="]
        elif facts["category"] == "Id":
            parts.append(f"%{word}")
        elif kind == "LiteralString":
            text, position = literal_string(instruction, position - 1)
            parts.append(f'"{text}"')
        elif kind == "LiteralContextDependentNumber":
            parts.append(_number(instruction, number_types.get(words[0])))
            position = len(words)
        elif "enumerants" in facts:
            is_mask = facts["category"] == "BitEnum" and word
            values = [1 << bit for bit in range(32) if word >> bit & 1] if is_mask else [word]
            entries = [facts["enumerants"].get(str(value), [f"unknown({value})"]) for value in values]
            parts.append("|".join(entry[0] for entry in entries))
            pending += [parameter for entry in entries for parameter in entry[1:]][::-1]
        else:
            parts.append(str(word))
    return " ".join([*parts, *map(str, words[position:])])


def _number(constant: Instruction, number_type: Instruction | None) -> str:
    data = b"".join(word.to_bytes(4, "little") for word in constant.operands[2:])
    if number_type is not None and len(data) <= 8:
        _, width, *rest = number_type.operands
        if number_type.opcode == OPCODES["OpTypeInt"]:
            return str(int.from_bytes(data, "little", signed=bool(rest[0])))
        code = {16: "<e", 32: "<f", 64: "<d"}.get(width)
        if code and not rest and len(data) >= width // 8:
            return element_text(struct.unpack_from(code, data)[0]).removesuffix(".0")
    return "0x" + data[::-1].hex()
