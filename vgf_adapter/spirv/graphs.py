"""Instructions to operators. Knows graphs, and nothing of bytes or containers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from vgf_adapter.errors import ReadError
from vgf_adapter.ir import ModelWarning, Operator, TensorType, Value, WarningCode
from vgf_adapter.ir.types import ELEMENT_BITS, UNKNOWN_TYPE, types_agree
from vgf_adapter.spirv import grammar
from vgf_adapter.spirv.declarations import ConstantBinder, Declarations
from vgf_adapter.spirv.grammar import OPCODES, instruction_name
from vgf_adapter.spirv.instructions import Instruction
from vgf_adapter.spirv.interface import Interface
from vgf_adapter.spirv.interface import Variable as Variable
from vgf_adapter.spirv.module import EntryPoint, SpirvModule
from vgf_adapter.spirv.operators import OperatorFactory, Signature, find_signature
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.limits import OBJECT_COST

_EXT_INST = OPCODES["OpExtInst"]
_UNKNOWN = Signature("UNKNOWN", "unknown")


@dataclass(slots=True)
class LiftedGraph:
    """A graph whose inputs and outputs are not yet tied to resources."""

    inputs: list[Variable] = field(default_factory=list)
    outputs: list[Variable] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    warnings: list[ModelWarning] = field(default_factory=list)


def find_entry_point(entry_points: list[EntryPoint], name: str, offset: int) -> EntryPoint:
    """The first with the name. Raises `ReadError` if there is none."""
    for entry_point in entry_points:
        if entry_point.name == name:
            return entry_point
    names = shortened(", ".join(f"'{e.name}'" for e in entry_points), 200) or "none"
    raise ReadError(f"the module has no entry point '{name}' (it has {names})", offset=offset)


GraphLifter = Callable[[SpirvModule, EntryPoint, str, ConstantBinder], LiftedGraph]
"""A decoder's part in reading a graph. The string starts every node id."""


def lift_graph(module: SpirvModule, entry_point: EntryPoint, id_prefix: str, bind: ConstantBinder) -> LiftedGraph:
    """The native decoder's `GraphLifter`."""
    return _Lifter(module, Declarations(module, id_prefix, bind), id_prefix).lift(entry_point)


class _Lifter:
    def __init__(self, module: SpirvModule, declarations: Declarations, id_prefix: str) -> None:
        self._module = module
        self._declarations = declarations
        self._graph = LiftedGraph()
        self._factory = OperatorFactory(id_prefix, module.budget, self._graph.warnings)
        self._values: dict[int, Value] = {}
        self._undefined: list[int] = []
        self._composites: dict[int, Sequence[Value]] = {}
        """The results of an operator that has several, or the tensors of an array."""
        self._passed_on: set[ModelWarning] = set()
        self._signatures: dict[tuple[int, int], Signature | None] = {}

    def lift(self, entry_point: EntryPoint) -> LiftedGraph:
        """Raises `ReadError` only if the graph or its interface is missing. Other faults are warnings."""
        body = self._module.graphs.get(entry_point.target)
        if body is None:
            reason = f"the graph of entry point '{entry_point.name}' is missing; the module may be cut short"
            raise ReadError(reason, offset=entry_point.offset)
        interface = Interface(self._module, self._declarations, entry_point, body)
        self._graph.inputs, self._graph.outputs = interface.inputs, interface.outputs
        words = sum(len(instruction.operands) for instruction in body.instructions)
        self._module.budget.spend(OBJECT_COST * len(body.instructions) + 4 * words, None, entry_point.offset)
        self._module.budget.count_operators(len(body.instructions), None, entry_point.offset)
        for instruction in body.instructions:
            if instruction.opcode == _EXT_INST:
                self._extended_instruction(instruction)
            else:
                self._core_instruction(instruction, interface)
        for variable in self._graph.outputs:
            if variable.value is None:
                self._warn("value-undefined", f"output {variable.name} is never set")
        self._warn_of_declarations(self._declarations.warnings, None)
        if self._module.warnings:
            self._number_repeated_ids()
        return self._graph

    def _number_repeated_ids(self) -> None:
        """A damaged module may give two operators one result id. Each still needs a node of its own."""
        counts: Counter[str] = Counter()
        for operator in self._graph.operators:
            counts[operator.id] += 1
            if counts[operator.id] > 1:
                operator.id = f"{operator.id}__{counts[operator.id]}"

    def _warn_of_declarations(self, ids: Iterable[int], operator: Operator | None) -> None:
        """Passes on what is wrong with the types and constants that an operator, or else the graph, uses."""
        found = [warning for each in ids for warning in self._declarations.warnings.get(each, ())]
        self._module.budget.spend(OBJECT_COST * len(found), None, None)
        for warning in dict.fromkeys(found):
            if operator is not None:
                self._graph.warnings.append(replace(warning, node_id=operator.id))
            elif warning not in self._passed_on:
                self._graph.warnings.append(warning)
            self._passed_on.add(warning)

    def _extended_instruction(self, instruction: Instruction) -> None:
        _, _, set_id, number, *operand_ids = instruction.operands
        set_name = self._module.imports.get(set_id, f"%{set_id}")
        if (set_id, number) not in self._signatures:
            self._signatures[set_id, number] = find_signature(set_name, number)
        signature = self._signatures[set_id, number]
        if signature is None:
            operator = self._unknown(instruction, f"instruction {number} of {set_name}", operand_ids)
            operator.attributes["instruction_set"] = set_name
        elif set_name == grammar.EXPERIMENTAL_SET and operand_ids:
            # The first operand of CALL is a literal, not an id.
            operator = self._operator(instruction, signature, operand_ids[1:])
            operator.attributes = {"opcode": operand_ids[0], **operator.attributes}
        else:
            self._operator(instruction, signature, operand_ids)

    def _operator(self, instruction: Instruction, signature: Signature, operand_ids: list[int]) -> Operator:
        type_id, result = instruction.operands[:2]
        values = self._values
        operands = [values[i] if i in values else self._operand(i) for i in operand_ids]
        members = self._declarations.structs.get(type_id)
        if members:
            self._module.budget.spend(OBJECT_COST * len(members), None, instruction.offset)
        types = list(map(self._declarations.type, members or (type_id,)))
        operator = self._factory.make(signature, operands, types, result, instruction.offset)

        if members:
            self._composites[result] = operator.outputs
        else:
            values[result] = operator.outputs[0]
        operator.location = self._module.locations.get(result)
        self._graph.operators.append(operator)
        if operator.location:
            self._module.budget.spend(sum(map(len, operator.location.names)), None, instruction.offset)
        if self._declarations.warnings:
            self._warn_of_declarations([type_id, *operand_ids], operator)
        if self._undefined:
            message = f"operand %{self._undefined[0]} is not a tensor that is defined before this operator"
            self._undefined.clear()
            self._warn("value-undefined", message, operator.id)
        if types[0].dtype not in ELEMENT_BITS:
            message = f"the result's element type is {types[0].dtype}"
            self._warn("unknown-value", message, operator.id)
        return operator

    def _value(self, value_id: int) -> Value | None:
        if value_id not in self._values and (constant := self._declarations.constant(value_id)):
            self._values[value_id] = constant
        return self._values.get(value_id)

    def _operand(self, value_id: int) -> Value:
        value = self._value(value_id)
        if value is None:
            self._undefined.append(value_id)
        return value or Value(f"%{value_id}", UNKNOWN_TYPE)

    def _unknown(self, instruction: Instruction, what: str, words: list[int]) -> Operator:
        """Some of the words may be literals, so only those that name a value count as inputs."""
        operator = self._operator(instruction, _UNKNOWN, [word for word in words if self._value(word)])
        operator.attributes = {"instruction": what}
        message = f"{what} is not an operator that we know; its inputs are a guess"
        self._warn("unknown-operator", message, operator.id)
        return operator

    def _core_instruction(self, instruction: Instruction, interface: Interface) -> None:
        opcode, offset, operands = instruction
        if opcode == OPCODES["OpGraphInputARM"]:
            self._read_input(instruction, interface.named_by(instruction))
        elif opcode == OPCODES["OpGraphSetOutputARM"]:
            self._set_output(instruction, interface.named_by(instruction))
        elif opcode == OPCODES["OpCompositeExtract"] and operands[2] in self._composites:
            members = self._composites[operands[2]]
            if len(operands) == 4 and operands[3] < len(members):
                self._values[operands[1]] = members[operands[3]]
            else:
                self._names_nothing(instruction, f"part of %{operands[2]}")
        elif len(operands) > 1 and operands[0] in self._declarations.types:
            self._unknown(instruction, instruction_name(opcode), list(operands[2:]))
        else:
            self._warn("unknown-operator", f"{instruction_name(opcode)} at byte {offset} was skipped")

    def _read_input(self, instruction: Instruction, named: Variable | list[Variable] | None) -> None:
        type_id, result = instruction.operands[:2]
        if isinstance(named, list):
            self._composites[result] = [variable.value for variable in named if variable.value]
        elif named is not None and named.value is not None:
            self._values[result] = named.value
            self._compare_types(named, self._declarations.type(type_id))
        else:
            self._names_nothing(instruction, "input of the graph")

    def _set_output(self, instruction: Instruction, named: Variable | list[Variable] | None) -> None:
        source = instruction.operands[0]
        if named is None:
            self._names_nothing(instruction, "output of the graph")
            return
        variables = named if isinstance(named, list) else [named]
        values = self._composites.get(source, []) if isinstance(named, list) else [self._value(source)]
        for variable, value in zip(variables, values, strict=False):
            if variable.value is not None:
                self._warn("value-redefined", f"output {variable.name} is set more than once")
            variable.value = value
            if value is not None:
                self._compare_types(variable, value.type)

    def _compare_types(self, variable: Variable, found: TensorType) -> None:
        if not types_agree(variable.type, found):
            self._warn("type-mismatch", f"{variable.name} is {variable.type} in the graph's type, but {found} in use")

    def _names_nothing(self, instruction: Instruction, what: str) -> None:
        name = instruction_name(instruction.opcode)
        self._warn("value-undefined", f"{name} at byte {instruction.offset} names no {what}")

    def _warn(self, code: WarningCode, message: str, node_id: str | None = None) -> None:
        self._graph.warnings.append(ModelWarning(code, message, node_id))
