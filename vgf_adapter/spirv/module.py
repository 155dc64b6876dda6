"""Sorts a module's instructions into the parts that the later steps look up, and checks its ids."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple

from vgf_adapter.errors import ReadError
from vgf_adapter.ir import ModelWarning, SourceLocation, Value
from vgf_adapter.ir.text import preview_text
from vgf_adapter.spirv import instructions
from vgf_adapter.spirv.instructions import (
    CONSTANT_RUN,
    OPCODES,
    Instruction,
    OperandReader,
    decode,
    literal_name,
    literal_string,
    read_words,
)
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.limits import OBJECT_COST, Budget

_CONSTANT = OPCODES["OpConstant"]
_EXT_INST = OPCODES["OpExtInst"]
_GRAPH_CONSTANT = OPCODES["OpGraphConstantARM"]
_GRAPH_END = OPCODES["OpGraphEndARM"]
_CONTINUATIONS = (OPCODES["OpConstantCompositeContinuedINTEL"], OPCODES["OpSpecConstantCompositeContinuedINTEL"])
_TYPE_WORD, _VALUE_WORD = 1, 3
_LINES = (OPCODES["OpLine"], OPCODES["OpNoLine"])

_COMPOSITE = instructions.OPCODES["OpConstantComposite"]
_IDS_NAMED = 5

_DEFAULTS_SHOWN = 8
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "OpIAdd": operator.add,
    "OpISub": operator.sub,
    "OpIMul": operator.mul,
    "OpBitwiseAnd": operator.and_,
    "OpBitwiseOr": operator.or_,
    "OpBitwiseXor": operator.xor,
    "OpUDiv": operator.floordiv,
    "OpUMod": operator.mod,
    "OpShiftLeftLogical": operator.lshift,
    "OpShiftRightLogical": operator.rshift,
}
# Where no operand is negative, as with extents, each of these does what an unsigned instruction does.
_UNSIGNED_TWINS = {
    "OpSDiv": "OpUDiv",
    "OpSMod": "OpUMod",
    "OpSRem": "OpUMod",
    "OpShiftRightArithmetic": "OpShiftRightLogical",
}


class EntryPoint(NamedTuple):
    """A graph or a shader that an application can run."""

    name: str
    target: int
    """The id of the graph or function."""
    variables: Sequence[int]
    offset: int
    execution_model: int | None = None
    """The number of a shader's stage. None for a graph."""

    @property
    def is_graph(self) -> bool:
        """Whether it is a graph, and so no shader."""
        return self.execution_model is None


class GraphBody(NamedTuple):
    """What lies between an OpGraphARM and its OpGraphEndARM, without debug info."""

    type_id: int
    instructions: list[Instruction]


class SpirvModule:
    """A decoded module. Making one raises `ReadError` if its words are not whole instructions."""

    def __init__(self, code: bytes | memoryview, base: int, budget: Budget) -> None:
        """`base` is the offset of `code` in the file."""
        budget.spend(len(code), None, base)
        self.budget = budget
        self.base = base
        self.words = read_words(code, base)
        self.version = (self.words[1] >> 16 & 0xFF, self.words[1] >> 8 & 0xFF)
        self.imports: dict[int, str] = {}
        self.strings: dict[int, str] = {}
        self.names: dict[int, str] = {}
        self.graph_entry_points: list[EntryPoint] = []
        self.shader_entry_points: list[EntryPoint] = []
        self.graphs: dict[int, GraphBody] = {}
        self.scalar_positions: dict[int, int] = {}
        """By id, the index in `words` of each OpConstant. There can be too many to make an object of each."""
        self.others: list[Instruction] = []
        """What lies outside graphs and is not listed above: types, other constants, variables, functions."""
        self.locations: dict[int, SourceLocation | None] = {}
        """By result id."""
        self._decorations: dict[tuple[int, int], Sequence[int]] = {}
        self._parsed_locations: dict[int, SourceLocation | None] = {}
        self._ids = IdRegister(self.imports)
        self._sort(chain.from_iterable(self._counted_runs(decode(self.words, base, join_constants=True))))
        self._require_whole_functions()
        self.warnings = self._ids.warnings()
        """Ids that are undefined or defined twice. An operator's operands are left to the reader of its graph."""
        del self._ids

    def decoration(self, target: int, name: str) -> Sequence[int] | None:
        """The decoration's operands, or None if the target does not have it."""
        return self._decorations.get((target, instructions.enumerant("Decoration", name)))

    def descriptor(self, variable: int) -> tuple[int, int] | None:
        """A variable's (set, binding)."""
        set_index, binding = self.decoration(variable, "DescriptorSet"), self.decoration(variable, "Binding")
        return (set_index[0], binding[0]) if set_index and binding else None

    def scalar(self, constant_id: int) -> Instruction:
        """The OpConstant that defines one of the ids in `scalar_positions`."""
        position = self.scalar_positions[constant_id]
        count = self.words[position] >> 16
        return Instruction(_CONSTANT, self.base + 4 * position, self.words[position + 1 : position + count])

    def scalar_words(self, constant_ids: Sequence[int]) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
        """The type ids of two or more OpConstants, and the first word of each one's value. None if an id is no such."""
        try:
            at_each_constant = itemgetter(*itemgetter(*constant_ids)(self.scalar_positions))
        except KeyError:
            return None
        words = memoryview(self.words)
        return at_each_constant(words[_TYPE_WORD:]), at_each_constant(words[_VALUE_WORD:])

    def graph_constant_ids(self) -> list[int]:
        """The literal id of each OpGraphConstantARM, by which a container binds its data."""
        return [i.operands[2] for i in self.others if i.opcode == _GRAPH_CONSTANT]

    def is_non_semantic(self, set_id: int) -> bool:
        """Whether an imported set is one whose instructions change nothing, such as debug info."""
        return self.imports.get(set_id, "").startswith("NonSemantic.")

    def _counted_runs(self, instructions: Iterator[Instruction]) -> Iterator[list[Instruction]]:
        """Counts the instructions against the limit on work, a few thousand at a time."""
        while run := list(islice(instructions, 4096)):
            self.budget.spend(OBJECT_COST * len(run), None, run[0].offset)
            yield run

    def _sort(self, instructions: Iterator[Instruction]) -> None:
        defined, used = self._ids.defined, self._ids.used
        for instruction in instructions:
            opcode, offset, operands = instruction
            # Constants are too many to look up in the grammar one by one.
            if opcode == CONSTANT_RUN:
                start, type_ids, ids = (offset - self.base) // 4, operands[1::4], list(operands[2::4])
                self.budget.spend(OBJECT_COST * (len(ids) - 1), None, offset)
                self.scalar_positions.update(zip(ids, range(start, start + len(operands), 4), strict=True))
                used.update(type_ids)
                defined += ids
            elif opcode == _GRAPH_CONSTANT:
                self.others.append(instruction)
                used.add(operands[0])
                defined.append(operands[1])
            elif opcode == _EXT_INST and self.is_non_semantic(operands[2]):
                self._read_debug_info(instruction)
            else:
                self._ids.add(instruction)
                self._file_away(instruction, instructions)

    def _file_away(self, instruction: Instruction, following: Iterator[Instruction]) -> None:
        opcode, offset, operands = instruction
        if opcode == _CONSTANT:
            self.scalar_positions[operands[1]] = (offset - self.base) // 4
        elif opcode == OPCODES["OpString"]:
            self.strings[operands[0]] = literal_string(instruction, 1)[0]
        elif opcode == OPCODES["OpName"]:
            self.names[operands[0]] = literal_name(instruction, 1)[0]
        elif opcode == OPCODES["OpDecorate"]:
            self._decorations[operands[0], operands[1]] = operands[2:]
        elif opcode == OPCODES["OpExtInstImport"]:
            self.imports[operands[0]] = literal_name(instruction, 1)[0]
        elif opcode == OPCODES["OpGraphEntryPointARM"]:
            name, after = literal_name(instruction, 1)
            self.graph_entry_points.append(EntryPoint(name, operands[0], operands[after:], offset))
        elif opcode == OPCODES["OpEntryPoint"]:
            name, after = literal_name(instruction, 2)
            self.shader_entry_points.append(EntryPoint(name, operands[1], operands[after:], offset, operands[0]))
        elif opcode == OPCODES["OpGraphARM"]:
            self.graphs[operands[1]] = GraphBody(operands[0], self._graph_body(following, offset))
        elif opcode in _CONTINUATIONS and self.others:
            # An instruction holds at most 65,535 words, so a longer composite goes on in the next.
            self.budget.spend(len(self.others[-1].operands), None, offset)
            self.others[-1] = self.others[-1]._replace(operands=[*self.others[-1].operands, *operands])
        else:
            self.others.append(instruction)

    def _graph_body(self, instructions: Iterator[Instruction], start: int) -> list[Instruction]:
        body: list[Instruction] = []
        defined, used = self._ids.defined, self._ids.used
        non_semantic_sets = set(filter(self.is_non_semantic, self.imports))
        self.budget.spend(len(self.imports), None, start)
        line = None
        for instruction in instructions:
            opcode, _, operands = instruction
            if opcode == _EXT_INST and operands[2] in non_semantic_sets:
                self._read_debug_info(instruction)
            elif opcode == _EXT_INST:
                body.append(instruction)
                used.add(operands[0])
                defined.append(operands[1])
                used.add(operands[2])
                # A line goes to the next operator alone: converters write nothing for one that has none.
                if line:
                    self.locations.setdefault(operands[1], line)
                    line = None
            elif opcode == _GRAPH_END:
                return body
            elif opcode in _LINES:
                file = self.strings.get(operands[0]) if opcode == OPCODES["OpLine"] else None
                line = SourceLocation(file=shortened(file, 300), line=operands[1]) if file else None
                used.update(operands[:1])
            else:
                body.append(instruction)
                self._ids.add(instruction)
                line = None
        raise ReadError("the module is cut short: this graph has no OpGraphEndARM", offset=start)

    def _read_debug_info(self, instruction: Instruction) -> None:
        operands = instruction.operands
        self._ids.used.add(operands[0])
        self._ids.defined.append(operands[1])
        self._ids.used.update(operands[4:])
        signature = instructions.extended_signature(self.imports[operands[2]], operands[3])
        if signature and signature[0] == "DebugOperation" and len(operands) > 5:
            name = operands[5]
            if name not in self._parsed_locations:
                # Most modules have no debug info, and need not wait for this.
                from vgf_adapter.ir.debug_info import parse_location

                self._parsed_locations[name] = parse_location(self.strings.get(name, ""))
            self.locations.update(dict.fromkeys(operands[6:], self._parsed_locations[name]))

    def _require_whole_functions(self) -> None:
        start, end = OPCODES["OpFunction"], OPCODES["OpFunctionEnd"]
        unended = None
        for instruction in self.others:
            if instruction.opcode == end:
                unended = None
            elif instruction.opcode == start:
                if unended:
                    break
                unended = instruction
        if unended:
            raise ReadError("the module is cut short: this function has no OpFunctionEnd", offset=unended.offset)


class IdRegister:
    """The ids that a module's instructions define and use."""

    def __init__(self, imports: Mapping[int, str]) -> None:
        self.defined: list[int] = []
        self.used: set[int] = set()
        self._perhaps_defined: set[int] = set()
        self._reader = OperandReader(imports)

    def add(self, instruction: Instruction) -> None:
        """Notes the ids of one instruction."""
        opcode, _, words = instruction
        if opcode == _COMPOSITE:
            # Its thousands of parts are too many to look up in the grammar one by one.
            self.used.add(words[0])
            self.defined.append(words[1])
            self.used.update(words[2:])
        elif instructions.signature(opcode) is None:
            # If an unknown instruction has a result, it is its first or its second word.
            self._perhaps_defined.update(words[:2])
        else:
            for operand in self._reader.read(instruction):
                if operand.kind == "IdResult":
                    self.defined.append(words[operand.start])
                elif operand.is_id:
                    self.used.add(words[operand.start])

    def warnings(self) -> list[ModelWarning]:
        """What is wrong with the ids, once every instruction has been added."""
        warnings, defined = [], set(self.defined)
        if undefined := self.used - defined - self._perhaps_defined:
            warnings.append(ModelWarning("value-undefined", f"the module uses but never defines {_listed(undefined)}"))
        if len(defined) < len(self.defined):
            repeated = [result for result, count in Counter(self.defined).items() if count > 1]
            warnings.append(ModelWarning("value-redefined", f"the module defines {_listed(repeated)} more than once"))
        return warnings


def _listed(ids: Iterable[int]) -> str:
    ordered = sorted(ids)
    text = ", ".join(f"%{each}" for each in ordered[:_IDS_NAMED])
    return text if len(ordered) <= _IDS_NAMED else f"{text} and {len(ordered) - _IDS_NAMED} other ids"


def evaluate(opcode: int, operands: Sequence[int | None], bits: int) -> int | None:
    """The result of an OpSpecConstantOp on two integers, taken as unsigned. None if we cannot tell it."""
    if len(operands) != 2 or operands[0] is None or operands[1] is None:
        return None
    name, left, right = instructions.instruction_name(opcode), operands[0], operands[1]
    if 2 * max(left, right) < 1 << bits:
        name = _UNSIGNED_TWINS.get(name, name)
    is_undefined = (name in ("OpUDiv", "OpUMod") and right == 0) or (name.startswith("OpShift") and right >= bits)
    return None if is_undefined or name not in _ARITHMETIC else _ARITHMETIC[name](left, right) % (1 << bits)


def remark(value: Value, spec_id: int) -> str:
    """What a user of the constant is told."""
    default = preview_text(value.constant, _DEFAULTS_SHOWN) if value.constant else "unknown"
    if value.type.shape == ():
        default = default.strip("[]")
    return f"{value.name} is specialization constant {spec_id}, which is shown and checked at its default, {default}"
