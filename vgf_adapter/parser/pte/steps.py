"""A method's instructions, with the jumps of each `torch.cond` folded back into its two branches."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from vgf_adapter.parser.flatbuffer import Table
from vgf_adapter.parser.pte import program_schema
from vgf_adapter.parser.pte.program_schema import InstructionArguments
from vgf_adapter.parser.pte.value_table import ValueTable

_MAX_COND_DEPTH = 64


class Instruction(NamedTuple):
    """One step of a method."""

    kind: int
    """One of `InstructionArguments`, or a number that we do not know."""
    target: int
    """The index of the kernel, of the delegate, of the value moved to, or of the instruction jumped to."""
    arguments: tuple[int, ...]
    """Indexes of values."""
    position: int
    """In its chain."""
    offset: int
    """In the file."""
    may_repeat: bool = False
    """A jump that is no part of a cond can repeat it or skip it."""


class Cond(NamedTuple):
    """A `torch.cond`."""

    condition: int
    if_true: list[Instruction | Cond]
    if_false: list[Instruction | Cond]
    jump: Instruction


def read_chains(plan: Table) -> list[list[Instruction]]:
    """The instructions of each chain. Chains run one after another."""
    return [
        [
            _instruction(table, position)
            for position, table in enumerate(chain.tables(program_schema.Chain.INSTRUCTIONS))
        ]
        for chain in plan.tables(program_schema.ExecutionPlan.CHAINS)
    ]


def _instruction(table: Table, position: int) -> Instruction:
    kind, fields = table.scalar(program_schema.Union.TYPE, "B"), table.table(program_schema.Union.VALUE)
    target, arguments = 0, tuple[int, ...]()
    if fields is None:
        kind = 0
    elif kind in (InstructionArguments.KERNEL_CALL, InstructionArguments.DELEGATE_CALL):
        target, arguments = (
            fields.scalar(program_schema.Call.CALLEE_INDEX, "I"),
            fields.scalars(program_schema.Call.ARGS, "i"),
        )
    elif kind == InstructionArguments.MOVE_CALL:
        target = fields.scalar(program_schema.MoveCall.MOVE_TO, "i")
        arguments = (fields.scalar(program_schema.MoveCall.MOVE_FROM, "i"),)
    elif kind == InstructionArguments.JUMP_FALSE_CALL:
        target = fields.scalar(program_schema.JumpFalseCall.DESTINATION_INSTRUCTION, "I")
        arguments = (fields.scalar(program_schema.JumpFalseCall.COND_VALUE_INDEX, "i"),)
    return Instruction(kind, target, arguments, position, table.offset)


class CondFolder:
    """Finds the conds in a chain.

    ExecuTorch writes one as a jump to the false branch, the true branch, a jump that is always taken past the false
    branch, and the false branch.
    """

    def __init__(self, chain: list[Instruction], values: ValueTable, computed: set[int]) -> None:
        self._chain = chain
        self._values = values
        self._computed = computed
        self._other_jumps: list[Instruction] = []

    def fold(self) -> list[Instruction | Cond]:
        """The chain's steps, in which only loops and the like are still jumps."""
        steps = list(self._block(0, len(self._chain), 0))
        if not self._other_jumps:
            return steps
        self._mark_repeats()
        return list(self._block(0, len(self._chain), 0))

    def _block(self, position: int, stop: int, depth: int) -> Iterator[Instruction | Cond]:
        while position < stop:
            step = self._chain[position]
            end = self._end_of_cond(step, stop) if depth < _MAX_COND_DEPTH else None
            if end is None:
                if step.kind == InstructionArguments.JUMP_FALSE_CALL:
                    self._other_jumps.append(step)
                yield step
                position += 1
            else:
                if_true = list(self._block(position + 1, step.target - 1, depth + 1))
                if_false = list(self._block(step.target, end, depth + 1))
                yield Cond(step.arguments[0], if_true, if_false, step)
                position = end

    def _end_of_cond(self, first: Instruction, stop: int) -> int | None:
        if first.kind != InstructionArguments.JUMP_FALSE_CALL or not first.position + 1 < first.target <= stop:
            return None
        second = self._chain[first.target - 1]
        if second.kind != InstructionArguments.JUMP_FALSE_CALL or not first.target <= second.target <= stop:
            return None
        condition = second.arguments[0]
        is_always_taken = condition not in self._computed and self._values.fixed(condition) is False
        return second.target if is_always_taken else None

    def _mark_repeats(self) -> None:
        changes = [0] * (len(self._chain) + 1)
        for jump in self._other_jumps:
            changes[min(jump.position, jump.target)] += 1
            changes[min(max(jump.position + 1, jump.target), len(self._chain))] -= 1
        spans = accumulate(changes)
        self._chain = [step._replace(may_repeat=count > 0) for step, count in zip(self._chain, spans, strict=False)]
