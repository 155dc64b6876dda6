"""Words to instructions and their operands, by the grammar. Knows nothing of graphs."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

from vgf_adapter.errors import ReadError
from vgf_adapter.support import limits
from vgf_adapter.support.tables import load_table

TOSA_SET = "TOSA.001000.1"
EXPERIMENTAL_SET = "Arm.ExperimentalMLOperations.1"

_TABLE = load_table("spirv_grammar")

OPCODES: dict[str, int] = {entry[0]: int(opcode) for opcode, entry in _TABLE["instructions"].items()}

MAGIC = 0x07230203
HEADER_WORDS = 5
CONSTANT_RUN = -1
"""In place of an opcode: the operands are whole OpConstants, of four words each."""

_CONSTANT_HEAD = 4 << 16 | OPCODES["OpConstant"]
_STARTS_OF_CODE = (OPCODES["OpGraphARM"], OPCODES["OpFunction"])
_LONGEST_RUN = 256

UNKNOWN_KIND = "Unknown"
"""The kind of a word that the grammar does not explain. It may be an id or a number."""

_EXTENDED_INSTRUCTIONS = (OPCODES["OpExtInst"], OPCODES["OpExtInstWithForwardRefsKHR"])
_SETS_THAT_TAKE_ONLY_IDS = ("GLSL.std.450", "NonSemantic.", "SPV_AMD_", TOSA_SET)


def signature(opcode: int) -> list[str] | None:
    """The name of a core instruction, then its operands' kinds. `?` marks an optional one, `*` a list."""
    entry: list[str] | None = _TABLE["instructions"].get(str(opcode))
    return entry


def instruction_name(opcode: int) -> str:
    """Such as `OpConstant`, or words that say that the number is unknown."""
    entry = signature(opcode)
    return entry[0] if entry else f"unknown instruction {opcode}"


def extended_signature(set_name: str, number: int) -> list[str] | None:
    """The name of an extended instruction, then its operands' names."""
    entry: list[str] | None = _TABLE["extended_sets"].get(set_name, {}).get(str(number))
    return entry


def extended_numbers(set_name: str) -> list[int]:
    """The number of every instruction in an extended set that we know."""
    return list(map(int, _TABLE["extended_sets"][set_name]))


def operand_kind(kind: str) -> dict[str, Any]:
    """`category`, and `bases` or `enumerants` (value to name and parameter kinds)."""
    facts: dict[str, Any] = _TABLE["operand_kinds"][kind]
    return facts


@cache
def enumerant(kind: str, name: str) -> int:
    """The number of a named value of an enum, such as `Binding` of `Decoration`."""
    return next(int(value) for value, entry in operand_kind(kind)["enumerants"].items() if entry[0] == name)


def minimum_operand_words(opcode: int) -> int:
    """The fewest words that may follow an instruction's first; 0 for one that we do not know."""
    return sum(kind[-1] not in "?*" for kind in (signature(opcode) or ())[1:])


class Instruction(NamedTuple):
    """An opcode and the words that follow it."""

    opcode: int
    offset: int
    """In bytes from the start of the file."""
    operands: Sequence[int]
    """At least as many words as the grammar requires."""


def is_spirv(data: bytes | memoryview) -> bool:
    """Whether the bytes start with SPIR-V's magic number, in either byte order."""
    return MAGIC in (int.from_bytes(data[:4], "little"), int.from_bytes(data[:4], "big"))


def read_words(data: bytes | memoryview, base: int = 0) -> array[int]:
    """The words of a module in either byte order. `base` is the module's offset in the file."""
    if not is_spirv(data):
        raise ReadError("the SPIR-V magic number is missing", offset=base)
    if len(data) < 4 * HEADER_WORDS or len(data) % 4:
        raise ReadError("the SPIR-V module is cut short", offset=base + len(data))
    words = array("I")
    words.frombytes(data)
    if words[0] != MAGIC:
        words.byteswap()
    return words


def decode(words: array[int], base: int = 0, join_constants: bool = False) -> Iterator[Instruction]:
    """Unknown opcodes pass through: the word count is enough to step over them.

    Some converters write an OpConstant for every element of every bias. With `join_constants`, those that stand in a
    row among the declarations come as one `CONSTANT_RUN`.
    """
    minimums: dict[int, int] = {}
    position, end = HEADER_WORDS, len(words)
    while position < end:
        word = words[position]
        count, opcode, offset = word >> 16, word & 0xFFFF, base + 4 * position
        if join_constants:
            if word == _CONSTANT_HEAD and (length := _constant_run_length(words, position)):
                yield Instruction(CONSTANT_RUN, offset, words[position : position + length])
                position += length
                continue
            join_constants = opcode not in _STARTS_OF_CODE
        if count < (minimums.get(opcode) or minimums.setdefault(opcode, 1 + minimum_operand_words(opcode))):
            reason = f"{instruction_name(opcode)} has {count} words and needs at least {minimums[opcode]}"
            raise ReadError(reason, offset=offset)
        start, position = position + 1, position + count
        if position > end:
            raise ReadError(f"the module is cut short in an {instruction_name(opcode)}", offset=offset)
        # This skips the named tuple's constructor, which would be a third of the time here.
        yield tuple.__new__(Instruction, (opcode, offset, words[start:position]))


def _constant_run_length(words: array[int], position: int) -> int:
    """In words. A constant that is cut short is left out."""
    heads = words[position : min(position + 4 * _LONGEST_RUN, len(words) - 3) : 4]
    return 4 * len(list(takewhile(_CONSTANT_HEAD.__eq__, heads)))


def literal_string(instruction: Instruction, start: int) -> tuple[str, int]:
    """The string at an operand word, and the index of the word after it."""
    words = array("I", instruction.operands[start:])
    if sys.byteorder == "big":
        words.byteswap()
    text, terminator, _ = words.tobytes().partition(b"\0")
    if not terminator:
        reason = f"a string in {instruction_name(instruction.opcode)} has no end"
        raise ReadError(reason, offset=instruction.offset)
    return text.decode("utf-8", "replace"), start + len(text) // 4 + 1


def literal_name(instruction: Instruction, start: int) -> tuple[str, int]:
    """As `literal_string`, for a name, which may be shown many times over."""
    name, after = literal_string(instruction, start)
    limits.require_at_most(limits.MAX_NAME_BYTES, len(name), "a name's length", None, instruction.offset)
    return name, after


class Operand(NamedTuple):
    """The words `instruction.operands[start:stop]`, and the grammar's name for what they hold."""

    kind: str
    start: int
    stop: int

    @property
    def is_id(self) -> bool:
        """Whether it defines an id or refers to one."""
        return self.kind.startswith("Id")


class OperandReader:
    """Reads a module's instructions in order, as the layout of some depends on what came before."""

    def __init__(self, imports: Mapping[int, str]) -> None:
        self._imports = imports
        self._wide_types: set[int] = set()
        self._wide_values: set[int] = set()

    def read(self, instruction: Instruction) -> list[Operand]:
        """Every operand of the instruction. Together they cover all of its words."""
        operands = list(_operands(instruction, self._kinds(instruction)))
        words = instruction.operands
        if instruction.opcode == OPCODES["OpTypeInt"] and words[1] > 32:
            self._wide_types.add(words[0])
        elif operands and operands[0].kind == "IdResultType" and words[0] in self._wide_types:
            self._wide_values.add(words[1])
        return operands

    def _kinds(self, instruction: Instruction) -> list[str]:
        opcode, _, words = instruction
        kinds = (signature(opcode) or [])[1:]
        if opcode in _EXTENDED_INSTRUCTIONS:
            takes_only_ids = self._imports.get(words[2], "").startswith(_SETS_THAT_TAKE_ONLY_IDS)
            return kinds if takes_only_ids else kinds[:-1]
        if opcode == OPCODES["OpSpecConstantOp"]:
            # The operands of the named instruction follow, without its result type and result.
            return kinds + (signature(words[2]) or [])[3:]
        if opcode == OPCODES["OpSwitch"] and words[0] in self._wide_values:
            # Each case of a 64-bit selector is two words and a label.
            return kinds[:2] + ["LiteralInteger", "LiteralInteger", "IdRef"] * (len(words) // 3)
        return kinds


def _operands(instruction: Instruction, kinds: list[str]) -> Iterator[Operand]:
    words, position = instruction.operands, 0
    pending = kinds[::-1]
    while pending and position < len(words):
        is_list = pending[-1].endswith("*")
        kind = (pending[-1] if is_list else pending.pop()).rstrip("*?")
        facts = operand_kind(kind)
        if "bases" in facts:
            pending += facts["bases"][::-1]
            continue
        stop = position + 1
        if kind == "LiteralString":
            stop = literal_string(instruction, position)[1]
        elif kind == "LiteralContextDependentNumber":
            stop = len(words)
        elif "enumerants" in facts:
            entries = enumerants(kind, words[position]).values()
            if None in entries:
                # An unknown enumerant may have operands of its own, so the later words cannot be told.
                pending = []
            else:
                pending += [parameter for entry in entries if entry for parameter in entry[1:]][::-1]
        yield Operand(kind, position, stop)
        position = stop
    for rest in range(position, len(words)):
        yield Operand(UNKNOWN_KIND, rest, rest + 1)


def enumerants(kind: str, word: int) -> dict[int, list[str] | None]:
    """The word's value, or each bit of a mask, with its name and its parameters' kinds; None if it is unknown."""
    facts = operand_kind(kind)
    is_mask = facts["category"] == "BitEnum" and word != 0
    values = [1 << bit for bit in range(32) if word >> bit & 1] if is_mask else [word]
    return {value: facts["enumerants"].get(str(value)) for value in values}
