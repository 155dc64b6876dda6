"""Reads a method's instructions, folds the jumps of each `torch.cond` into its branches, and makes the operators."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from vgf_adapter.ir import Delegate, Graph, Operator, Value
from vgf_adapter.ir.graph import Branch, Call, CallKind
from vgf_adapter.parser.flatbuffer import Table
from vgf_adapter.parser.pte import program_schema as schema
from vgf_adapter.parser.pte.memory import MethodTensors
from vgf_adapter.parser.pte.program_schema import InstructionArguments
from vgf_adapter.parser.pte.value_table import ValueTable
from vgf_adapter.support import limits
from vgf_adapter.support.tables import load_table

_MAX_COND_DEPTH = 64

# This one appends to its first argument in each round of a `map`, and returns nothing.
_COPY_INDEX = "executorch_prim::et_copy_index"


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

    @property
    def is_call(self) -> bool:
        """Whether it calls a kernel or a delegate."""
        return self.kind in (InstructionArguments.KERNEL_CALL, InstructionArguments.DELEGATE_CALL)


class Cond(NamedTuple):
    """A `torch.cond`."""

    condition: int
    if_true: list[Instruction | Cond]
    if_false: list[Instruction | Cond]
    jump: Instruction


def read_chains(plan: Table) -> list[list[Instruction]]:
    """The instructions of each chain. Chains run one after another."""
    return [
        [_instruction(table, position) for position, table in enumerate(chain.tables(schema.CHAIN.instructions))]
        for chain in plan.tables(schema.EXECUTION_PLAN.chains)
    ]


def _instruction(table: Table, position: int) -> Instruction:
    kind, fields = table.scalar(schema.UNION.type, "B"), table.table(schema.UNION.value)
    target, arguments = 0, tuple[int, ...]()
    if fields is None:
        kind = 0
    elif kind in (InstructionArguments.KERNEL_CALL, InstructionArguments.DELEGATE_CALL):
        target, arguments = fields.scalar(schema.CALL.callee_index, "I"), fields.scalars(schema.CALL.args, "i")
    elif kind == InstructionArguments.MOVE_CALL:
        target = fields.scalar(schema.MOVE_CALL.move_to, "i")
        arguments = (fields.scalar(schema.MOVE_CALL.move_from, "i"),)
    elif kind == InstructionArguments.JUMP_FALSE_CALL:
        target = fields.scalar(schema.JUMP_FALSE_CALL.destination_instruction, "I")
        arguments = (fields.scalar(schema.JUMP_FALSE_CALL.cond_value_index, "i"),)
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


class CallReader:
    """Fills in the graph of one method."""

    def __init__(
        self, plan: Table, graph: Graph, delegates: list[Delegate], values: ValueTable, tensors: MethodTensors
    ) -> None:
        self._plan = plan
        self._operators = graph.segments[0].operators
        self._delegates = delegates
        self._values = values
        self._tensors = tensors
        self._kernels = [
            Kernel(table.string(schema.OPERATOR.name), table.string(schema.OPERATOR.overload))
            for table in plan.tables(schema.EXECUTION_PLAN.operators)
        ]
        self._node_counts: Counter[str] = Counter()
        self._computed: set[int] = set()
        self._written_in_place: set[int] = set()
        self._named_at: dict[int | None, list[int]] = defaultdict(list)
        """For each value, the positions of the instructions that name it. -1 is the inputs, and the end the outputs."""
        self.unknown: list[Instruction] = []
        """The instructions that could not be understood."""

    def read(self, chains: list[list[Instruction]]) -> None:
        """Adds every call, and then the delegates that nothing calls."""
        steps = [step for chain in chains for step in chain]
        self._find_written(steps)
        if any(delegate.graph is None for delegate in self._delegates):
            self._find_named(steps)
        for chain in chains:
            self._add_block(CondFolder(chain, self._values, self._computed).fold())
        called = {operator.delegate for operator in self._operators}
        for delegate in self._delegates:
            if delegate not in called:
                operator = Operator(f"delegate_{delegate.index}", delegate.backend, "executorch", [], (), {})
                operator.call, operator.subgraphs = Call("delegate", delegate, runs="never"), _subgraphs(delegate)
                self._operators.append(operator)

    def _find_written(self, steps: list[Instruction]) -> None:
        for step in steps:
            if step.kind == InstructionArguments.MOVE_CALL:
                self._computed.add(step.target)
            elif kernel := self._kernel(step):
                results = kernel.split(step.arguments, self._values)[1]
                self._computed.update(results)
                if kernel.is_in_place:
                    self._written_in_place.update(results)
        self._tensors.computed = self._computed - self._written_in_place

    def _find_named(self, steps: list[Instruction]) -> None:
        inputs = self._plan.scalars(schema.EXECUTION_PLAN.inputs, "i")
        outputs = self._plan.scalars(schema.EXECUTION_PLAN.outputs, "i")
        for position, indexes in [(-1, inputs), *((s.position, s.arguments) for s in steps), (len(steps), outputs)]:
            for index in {item for each in indexes for item in self._values.items(each) or [each]}:
                self._named_at[index].append(position)

    def _kernel(self, step: Instruction) -> Kernel | None:
        is_known = step.kind == InstructionArguments.KERNEL_CALL and step.target < len(self._kernels)
        return self._kernels[step.target] if is_known else None

    def _add_block(self, steps: list[Instruction | Cond]) -> None:
        for step in steps:
            # Reading its arguments adds the views among them, which must come first.
            if operator := self._operator(step):
                self._operators.append(operator)

    def _operator(self, step: Instruction | Cond) -> Operator | None:
        if isinstance(step, Cond):
            return self._cond(step)
        if kernel := self._kernel(step):
            return self._kernel_call(step, kernel)
        if step.kind == InstructionArguments.DELEGATE_CALL and step.target < len(self._delegates):
            return self._delegate_call(step, self._delegates[step.target])
        if step.kind == InstructionArguments.MOVE_CALL:
            return self._move(step)
        if step.kind == InstructionArguments.JUMP_FALSE_CALL:
            operator = self._new(self._next_id("jump"), "jump_false", "jump", step)
            operator.attributes["instructions_ahead"] = step.target - step.position
            self._set_arguments(operator, ["condition"], step.arguments)
            return operator
        if step.kind == InstructionArguments.FREE_CALL:
            return None
        self.unknown.append(step)
        return self._new(self._next_id("call" if step.is_call else "instruction"), "UNKNOWN", "unknown", step)

    def _kernel_call(self, step: Instruction, kernel: Kernel) -> Operator:
        arguments, results = kernel.split(step.arguments, self._values)
        names = kernel.argument_names(len(arguments))
        operator = self._new(self._next_id("call"), kernel.name, "kernel", step, argument_names=tuple(names))
        if kernel.overload:
            operator.attributes["overload"] = kernel.overload
        self._set_arguments(operator, names, arguments)
        self._set_results(operator, results)
        return operator

    def _delegate_call(self, step: Instruction, delegate: Delegate) -> Operator:
        operator = self._new(self._next_id("call"), delegate.backend, "delegate", step, delegate)
        operator.subgraphs = _subgraphs(delegate)
        count = self._input_count(step, delegate)
        self._set_arguments(operator, [f"input[{position}]" for position in range(count)], step.arguments[:count])
        self._set_results(operator, list(step.arguments[count:]))
        return operator

    def _input_count(self, step: Instruction, delegate: Delegate) -> int:
        """A delegate call lists its inputs and then its outputs, and does not say where those begin."""
        graph, arguments = delegate.graph, step.arguments
        if graph is not None and len(graph.inputs) + len(graph.outputs) == len(arguments):
            return len(graph.inputs)
        # The last argument is an output even if a later call changes it in place.
        count = max(len(arguments) - 1, 0)
        while count and not (self._has_content(arguments[count - 1]) or self._is_view(arguments[count - 1], step)):
            count -= 1
        return count

    def _has_content(self, index: int) -> bool:
        if index in self._tensors or index in self._written_in_place or not self._values.is_tensor(index):
            return True
        details = self._values.tensor(index).details
        return details.storage is not None or details.name is not None

    def _is_view(self, index: int, step: Instruction) -> bool:
        """Tells a view from a result that takes the place of a dead tensor of the same size."""
        base = self._tensors.possible_base(index)
        if base is None or index not in self._named_at:
            return False
        own, of_base = self._named_at[index], self._named_at[base]
        is_new_and_used_later = own[0] == step.position < own[-1]
        base_was_read_for_the_last_time = len(of_base) > 1 and of_base[-1] < step.position
        return not (is_new_and_used_later and base_was_read_for_the_last_time)

    def _move(self, step: Instruction) -> Operator | None:
        if self._tensors.current_branch is not None and not step.may_repeat:
            self._tensors.move(step.arguments[0], step.target)
            return None
        operator = self._new(self._next_id("move"), "move", "move", step)
        self._set_arguments(operator, ["source"], step.arguments)
        if step.target in self._tensors:
            # In a loop, calls that came earlier read the moved value in their next round.
            operator.inputs.append(self._tensors.read(step.target))
            operator.input_names += ("replaces",)
        self._set_results(operator, [step.target])
        return operator

    def _cond(self, cond: Cond) -> Operator:
        node_id, condition = self._next_id("cond"), self._tensors.read(cond.condition)
        if_true = self._add_branch(Branch(node_id, True), cond.if_true)
        if_false = self._add_branch(Branch(node_id, False), cond.if_false)
        # What only one branch writes is its own business, unless it changes something that was there before.
        results = [
            index
            for index in {**if_true, **if_false}
            if index in self._tensors or (index in if_true and index in if_false)
        ]
        operator = self._new(node_id, "torch.cond", "cond", cond.jump)
        operator.inputs.append(condition)
        names = ["condition"]
        for side, written in (("true", if_true), ("false", if_false)):
            for position, index in enumerate(results):
                operator.inputs.append(written.get(index) or self._tensors.read(index))
                names.append(f"{side}[{position}]")
        operator.input_names = tuple(names)
        self._set_results(operator, results)
        return operator

    def _add_branch(self, branch: Branch, steps: list[Instruction | Cond]) -> dict[int, Value]:
        with self._tensors.branch(branch) as written:
            self._add_block(steps)
        return written

    def _next_id(self, prefix: str) -> str:
        self._node_counts[prefix] += 1
        return f"{prefix}_{self._node_counts[prefix] - 1}"

    def _new(
        self,
        node_id: str,
        name: str,
        kind: CallKind,
        step: Instruction,
        delegate: Delegate | None = None,
        argument_names: tuple[str, ...] = (),
    ) -> Operator:
        self._plan.buffer.budget.count_operators(1, None, step.offset)
        call = Call(
            kind, delegate, self._tensors.current_branch, "unknown" if step.may_repeat else "once", argument_names
        )
        return Operator(node_id, name, "executorch", [], (), {}, offset=step.offset, call=call)

    def _set_arguments(self, operator: Operator, names: list[str], indexes: tuple[int, ...]) -> None:
        """Tensors and numbers that the method computes become inputs, and the rest become attributes."""
        inputs: dict[str, int] = {}
        for name, index in zip(names, indexes, strict=True):
            items = self._values.items(index)
            if self._is_input(index):
                inputs[name] = index
            elif items is None:
                operator.attributes[name] = self._values.fixed(index)
            else:
                varying = {i: item for i, item in enumerate(items) if item is not None and self._is_input(item)}
                inputs |= {f"{name}[{position}]": item for position, item in varying.items()}
                if len(varying) < len(items) or not items:
                    operator.attributes[name] = self._values.fixed(index, self._is_input)
        self._plan.buffer.spend(limits.OBJECT_COST * len(inputs), self._plan.position)
        for name, index in inputs.items():
            is_scratch = _is_working_memory(operator.name, name)
            operator.inputs.append(self._tensors.scratch(index) if is_scratch else self._tensors.read(index))
        operator.input_names = tuple(inputs)

    def _set_results(self, operator: Operator, indexes: list[int]) -> None:
        self._plan.buffer.spend(limits.OBJECT_COST * len(indexes), self._plan.position)
        for index in indexes:
            self._tensors.write(index, operator)

    def _is_input(self, index: int) -> bool:
        return self._values.is_tensor(index) or index in self._tensors or index in self._computed


def _subgraphs(delegate: Delegate) -> tuple[tuple[str, Graph], ...]:
    return (("graph", delegate.graph),) if delegate.graph else ()


class Kernel(NamedTuple):
    """An entry of a method's operator table."""

    name: str
    overload: str

    @property
    def is_in_place(self) -> bool:
        """Whether it writes to its first argument, as `aten::copy_` does."""
        return self.name.endswith("_") and not self.name.endswith("__") and "out" not in self.overload

    def split(self, indexes: tuple[int, ...], values: ValueTable) -> tuple[tuple[int, ...], list[int]]:
        """The values that a call reads, and those that it writes.

        A call lists the arguments of the kernel's schema, of which the last say where its results go, and then what
        it returns: the one result again, or a list of them all.
        """
        if not indexes or self.name == _COPY_INDEX:
            return indexes, list(indexes[:1])
        arguments, returned = indexes[:-1], indexes[-1]
        items = values.items(returned)
        results = [returned] if items is None else [item for item in items if item is not None]
        if self.is_in_place or not arguments:
            return arguments, results
        if arguments[-1] == returned or (items is not None and values.items(arguments[-1]) == items):
            return arguments[:-1], results
        if results and list(arguments[-len(results) :]) == results:
            return arguments[: -len(results)], results
        return arguments, results

    def argument_names(self, count: int) -> list[str]:
        """PyTorch's names for the arguments that it reads, or `arg0` and so on for a kernel that we do not know."""
        kernels: dict[str, str] = load_table("cpu_operators")["kernels"]
        names = kernels.get(f"{self.name}.{self.overload}".removesuffix("."), "").split()
        return names if len(names) == count else [f"arg{position}" for position in range(count)]


def _is_working_memory(kernel_name: str, argument_name: str) -> bool:
    """Whether a kernel takes an argument only to write to it, so that no earlier call need have filled it."""
    return "scratch" in argument_name or (kernel_name, argument_name) == (_COPY_INDEX, "arg0")
