"""Writes shapes into a graph module whose tensors have none. Arm's emulation layer infers none, and crashes on it."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence

from vgf_adapter.ir import Descriptor
from vgf_adapter.spirv.instructions import HEADER_WORDS, OPCODES, decode, enumerant, literal_name, read_words

Shape = tuple[int, ...]
_Words = list[int]
"""An opcode, and then its operands."""

_BOUND_WORD = 3
_GRAPH_SECTION = (OPCODES["OpGraphEntryPointARM"], OPCODES["OpGraphARM"])


def with_shapes(
    code: bytes | memoryview, entry_point: str, results: Mapping[int, Shape], interface: Mapping[Descriptor, Shape]
) -> bytes:
    """A sound module, in which one graph's `results`, by id, and the tensors of its `interface` have these shapes."""
    words = read_words(code)
    decoded = list(decode(words))
    if all(len(each.operands) > 3 for each in decoded if each.opcode == OPCODES["OpTypeTensorARM"]):
        return bytes(code)
    entries = [(literal_name(each, 1), each.operands) for each in decoded if each.opcode == _GRAPH_SECTION[0]]
    graph, variables = next((ids[0], ids[after:]) for (name, after), ids in entries if name == entry_point)
    instructions = [[each.opcode, *each.operands] for each in decoded]
    split = next(place for place, each in enumerate(instructions) if each[0] in _GRAPH_SECTION)
    declarations = _Declarations(instructions[:split], words[_BOUND_WORD])
    types = [declarations.resize_variable(variable, interface) for variable in variables]
    is_inside = False
    for each in instructions[split:]:
        if each[0] == OPCODES["OpGraphARM"]:
            if is_inside := each[2] == graph:
                each[1] = declarations.graph_type(each[1], types)
        elif is_inside and each[0] == OPCODES["OpGraphInputARM"]:
            each[1] = types[declarations.number(each[3])]
        elif is_inside and each[0] == OPCODES["OpExtInst"] and each[2] in results:
            each[1] = declarations.tensor_type(each[1], results[each[2]])
    written = [*words[:HEADER_WORDS]]
    written[_BOUND_WORD] = declarations.bound
    for opcode, *operands in declarations.instructions + instructions[split:]:
        written += [(len(operands) + 1) << 16 | opcode, *operands]
    return struct.pack(f"<{len(written)}I", *written)


class _Declarations:
    """All that precedes a module's graphs. What is added comes last, after all that it refers to."""

    def __init__(self, instructions: list[_Words], bound: int) -> None:
        self.instructions = instructions
        self.bound = bound
        self._tensor_types: dict[tuple[int, Shape], int] = {}
        self._types = {
            each[1]: each for name in ("TensorARM", "Pointer", "GraphARM") for each in self._all(f"OpType{name}")
        }
        self._numbers = {each[2]: each[3] for each in self._all("OpConstant")}
        self._decorations = {(each[1], each[2]): each[-1] for each in self._all("OpDecorate")}
        known = [each[1] for each in self._all("OpTypeInt") if each[2:] == [32, 0]]
        self._uint32 = known[0] if known else self._add_type("OpTypeInt", 32, 0)

    def number(self, constant: int) -> int:
        """The value of an OpConstant, or of an OpConstantNull."""
        return self._numbers.get(constant, 0)

    def tensor_type(self, old: int, shape: Shape) -> int:
        """A type like the old one, with a shape. One that has a shape already, or is no tensor, stays."""
        opcode, _, *operands = self._types.get(old, [0, 0])
        if opcode != OPCODES["OpTypeTensorARM"] or len(operands) > 2:
            return old
        key = operands[0], shape
        if key not in self._tensor_types:
            rank, *extents = (self._add_constant("OpConstant", self._uint32, each) for each in (len(shape), *shape))
            array = self._add_type("OpTypeArray", self._uint32, rank)
            constant = self._add_constant("OpConstantComposite", array, *extents)
            self._tensor_types[key] = self._add_type("OpTypeTensorARM", operands[0], rank, constant)
        return self._tensor_types[key]

    def resize_variable(self, variable: int, interface: Mapping[Descriptor, Shape]) -> int:
        """Gives the variable's new tensor type."""
        declared = next(each for each in self._all("OpVariable") if each[2] == variable)
        _, _, storage, old = self._types[declared[1]]
        place = (self._decorations[variable, enumerant("Decoration", name)] for name in ("DescriptorSet", "Binding"))
        tensor = self.tensor_type(old, interface[Descriptor(*place)])
        self.instructions.remove(declared)
        declared[1] = self._add_type("OpTypePointer", storage, tensor)
        self._types[declared[1]] = self.instructions[-1]
        self.instructions.append(declared)
        return tensor

    def graph_type(self, old: int, tensors: Sequence[int]) -> int:
        """A type with as many inputs as the old one."""
        _, _, input_count, *old_tensors = self._types[old]
        return old if old_tensors == tensors else self._add_type("OpTypeGraphARM", input_count, *tensors)

    def _all(self, name: str) -> list[_Words]:
        return [each for each in self.instructions if each[0] == OPCODES[name]]

    def _add_type(self, name: str, *operands: int) -> int:
        self.instructions.append([OPCODES[name], self.bound, *operands])
        self.bound += 1
        return self.bound - 1

    def _add_constant(self, name: str, type_id: int, *operands: int) -> int:
        self.instructions.append([OPCODES[name], type_id, self.bound, *operands])
        self.bound += 1
        return self.bound - 1
