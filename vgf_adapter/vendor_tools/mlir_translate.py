"""Runs `mlir-translate` on a SPIR-V module."""

from __future__ import annotations

import struct

from vgf_adapter.spirv.instructions import HEADER_WORDS, OPCODES, Instruction, decode, literal_string
from vgf_adapter.spirv.module import SpirvModule
from vgf_adapter.vendor_tools.catalogue import MLIR_TRANSLATE
from vgf_adapter.vendor_tools.locating import find, run_to_file, workspace

_DEBUG_OPCODES = {OPCODES[name] for name in ("OpString", "OpLine", "OpNoLine", "OpSource", "OpSourceContinued")}


def deserialise(module: SpirvModule, advice: str, *options: str) -> str:
    """The module in MLIR's SPIR-V dialect. `advice` ends the message if the tool fails."""
    tool = find(MLIR_TRANSLATE)
    if not tool.is_pinned:
        advice += f" (this one is from {tool.origin}; only Arm's build, from `vgf-adapter tools install`, knows TOSA)"
    with workspace("module.spv", _without_debug_info(module)) as folder:
        command = [tool.path, "--deserialize-spirv", *options, "module.spv"]
        return run_to_file(command, "module.mlir", folder, advice).decode("utf-8", "replace")


def _without_debug_info(module: SpirvModule) -> bytes:
    """The tool rejects it. The result is little-endian, whatever the module was."""
    words = list(module.words[:HEADER_WORDS])
    for instruction in decode(module.words):
        if not _is_debug_info(instruction, module):
            words += ((len(instruction.operands) + 1) << 16 | instruction.opcode, *instruction.operands)
    return struct.pack(f"<{len(words)}I", *words)


def _is_debug_info(instruction: Instruction, module: SpirvModule) -> bool:
    opcode, _, operands = instruction
    if opcode in (OPCODES["OpExtInst"], OPCODES["OpExtInstImport"]):
        set_id = operands[2 if opcode == OPCODES["OpExtInst"] else 0]
        return module.imports.get(set_id, "").startswith("NonSemantic.")
    if opcode == OPCODES["OpExtension"]:
        return literal_string(instruction, 0)[0] == "SPV_KHR_non_semantic_info"
    return opcode in _DEBUG_OPCODES
