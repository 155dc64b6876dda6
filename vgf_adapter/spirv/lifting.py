"""Lifts a graph's instructions to operators, inputs and outputs. Knows nothing of bytes or containers."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from vgf_adapter.errors import ReadError
from vgf_adapter.ir import (
    AttributeValue,
    Constant,
    ModelWarning,
    Operator,
    OperatorKind,
    TensorType,
    Unknown,
    Value,
    WarningCode,
)
from vgf_adapter.ir.types import ELEMENT_BITS, UNKNOWN_TYPE, shape_operand_type, signless, types_agree
from vgf_adapter.spirv import instructions
from vgf_adapter.spirv.declarations import ConstantBinder, Declarations
from vgf_adapter.spirv.instructions import OPCODES, Instruction, instruction_name
from vgf_adapter.spirv.module import EntryPoint, GraphBody, SpirvModule
from vgf_adapter.support import limits
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.limits import OBJECT_COST
from vgf_adapter.tosa import specification
from vgf_adapter.tosa.signedness import apply_rescale_flags
from vgf_adapter.tosa.specification import Argument

_SCALAR_ATTRIBUTES = {"i32_t": "int32", "bool_t": "bool"}

_Attributes = tuple[dict[str, AttributeValue], list[tuple[WarningCode, str]]]

_EXT_INST = OPCODES["OpExtInst"]

_INPUT, _SET_OUTPUT = OPCODES["OpGraphInputARM"], OPCODES["OpGraphSetOutputARM"]


class Signature(NamedTuple):
    """What an extended instruction's operands are."""

    name: str
    kind: OperatorKind
    attributes: tuple[Argument, ...] = ()
    """These come first among the operands."""
    input_names: tuple[str, ...] | None = None
    """None to take them from the TOSA specification."""
    shape_inputs: tuple[int, ...] = ()


def find_signature(set_name: str, number: int) -> Signature | None:
    """None for a set or an instruction that we do not know."""
    entry = instructions.extended_signature(set_name, number)
    if entry is None:
        return None
    name, *operands = entry
    if set_name == instructions.EXPERIMENTAL_SET:
        texts = (Argument(key, "String") for key in ("operator_name", "implementation_attrs"))
        return Signature(name, "extended", tuple(texts))
    info = specification.operator_info(name) if set_name == instructions.TOSA_SET else None
    if info is None:
        inputs = tuple(operand for operand in operands if operand[:-1] == "input")
        return Signature(name, "extended", tuple(Argument(o, "any") for o in operands if o not in inputs), inputs)
    shapes = tuple(i for i, argument in enumerate(info.inputs) if argument.type == "shape_t")
    return Signature(name, "tosa", info.attributes, shape_inputs=shapes)


class OperatorFactory:
    """Makes the operators of one graph. Both decoders use it, so both name things alike."""

    def __init__(self, id_prefix: str, budget: limits.Budget, warnings: list[ModelWarning]) -> None:
        self._id_prefix = id_prefix
        self._budget = budget
        self._warnings = warnings
        self._attributes: dict[tuple[object, ...], _Attributes] = {}
        self._unsigned: dict[Constant, Value] = {}
        self._shapes: dict[Value, Value] = {}

    def make(
        self,
        signature: Signature,
        operands: Sequence[Value],
        result_types: Sequence[TensorType],
        spirv_id: int,
        offset: int | None,
    ) -> Operator:
        """The operator, with its outputs. What is wrong with its attributes goes into the warnings."""
        name, kind, arguments, names, shape_inputs = signature
        inputs = list(operands[len(arguments) :])
        for position in shape_inputs:
            if position < len(inputs):
                inputs[position] = self._as_shape(inputs[position])
        if names is None or len(names) != len(inputs):
            names = specification.input_names(name, len(inputs))

        key = (name, *operands[: len(arguments)])
        known = self._attributes.get(key)
        attributes, problems = known or self._attributes.setdefault(
            key, self._read_attributes(arguments, operands, offset)
        )
        if kind == "extended":
            # Each operator shows these again, and they can be long.
            self._budget.spend(sum(value.type.element_count or 0 for value in operands[: len(arguments)]), None, offset)

        operator = Operator(
            f"{self._id_prefix}op_{spirv_id}", name, kind, inputs, names, attributes, [], None, spirv_id, offset
        )
        for index, result_type in enumerate(result_types):
            operator.outputs.append(Value(f"%{spirv_id}", result_type, operator, index))
        for code, message in problems:
            self._warnings.append(ModelWarning(code, message, operator.id))
        if name == "CLAMP":
            self._check_bounds(operator, operands[:2])
        elif name == "RESCALE":
            apply_rescale_flags(operator, self._unsigned)
        return operator

    def _as_shape(self, value: Value) -> Value:
        """SPIR-V writes a `shape_t` as an int32 tensor."""
        if value not in self._shapes:
            self._shapes[value] = value
            count = value.type.element_count or 0
            if value.constant and value.type == TensorType("int32", (count,)) and count <= 2 * limits.MAX_RANK:
                extents = value.constant.head(count)
                data = None if extents is None else struct.pack(f"<{count}q", *extents)
                constant = Constant(f"{value.constant.id}__shape", shape_operand_type(count), data)
                self._shapes[value] = Value(value.name, constant.type, constant=constant)
        return self._shapes[value]

    def _check_bounds(self, clamp: Operator, bounds: Sequence[Value]) -> None:
        """An attribute keeps only its number, so its type must be compared here."""
        for key, bound in zip(clamp.attributes, bounds, strict=False):
            if clamp.inputs and bound.type.dtype != signless(clamp.inputs[0].type.dtype):
                message = f"{key} is {bound.type.dtype}, but the input is {clamp.inputs[0].type.dtype}"
                self._warnings.append(ModelWarning("attribute-invalid", message, clamp.id))

    def _read_attributes(
        self, arguments: Sequence[Argument], operands: Sequence[Value], offset: int | None
    ) -> _Attributes:
        attributes: dict[str, AttributeValue] = {}
        problems: list[tuple[WarningCode, str]] = []
        for argument, value in zip(arguments, operands, strict=False):
            count = value.type.element_count or 0
            limit = limits.MAX_TEXT_BYTES if argument.type == "String" else limits.MAX_ATTRIBUTE_VALUES
            limits.require_at_most(limit, count, f"the length of attribute {argument.name}", None, offset)
            self._budget.spend(count, None, offset)
            attributes[argument.name], problem = _attribute_value(argument, value)
            if problem:
                problems.append(problem)
        return attributes, problems


def _attribute_value(argument: Argument, value: Value) -> tuple[AttributeValue, tuple[WarningCode, str] | None]:
    if value.constant is None:
        return Unknown(value.name), ("attribute-invalid", f"{argument.name} is {value.name}, not a constant")
    elements = value.constant.head(value.type.element_count or 0)
    if elements is None:
        return Unknown(value.name), ("unknown-value", f"the file holds no value for {argument.name}")

    members = specification.enum_members(argument.type)
    dtype = "int32" if members else _SCALAR_ATTRIBUTES.get(argument.type, argument.element_type)
    is_list = argument.type in ("tensor_t", "String") or (argument.type == "any" and value.type.shape != ())
    is_vector = value.type.dtype.startswith("int") and len(value.type.shape or ()) == 1
    fits = is_vector if is_list else len(elements) == 1
    if not fits or dtype not in (None, value.type.dtype):
        wanted = f"{'a list of' if is_list else 'one'} {dtype or 'value'}"
        return Unknown(str(value.type)), ("attribute-invalid", f"{argument.name} is {value.type}, not {wanted}")

    if argument.type == "String":
        text = bytes(int(element) & 0xFF for element in elements)
        return (text.decode("utf-8", "replace") if argument.name == "operator_name" else text), None
    if is_list:
        return tuple(map(int, elements)), None
    if not members:
        return elements[0], None
    for member in members:
        if member.value == elements[0]:
            return member.name, None
    return Unknown(str(elements[0])), ("unknown-value", f"{argument.name} has the unknown value {elements[0]}")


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
        elif set_name == instructions.EXPERIMENTAL_SET and operand_ids:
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


@dataclass(slots=True)
class Variable:
    """One tensor that enters or leaves a graph."""

    name: str
    descriptor: tuple[int, int] | None
    """(set, binding)"""
    type: TensorType
    value: Value | None
    """What the graph reads from it or stores in it. None for an output that is never set."""
    element: int | None = None
    """Its place in an array of tensors, which all have one descriptor."""


class Interface:
    """Each input or output of a graph's type is one variable, or one for each tensor of an array."""

    def __init__(self, module: SpirvModule, declarations: Declarations, entry_point: EntryPoint, body: GraphBody):
        input_count, type_ids = declarations.graph_types.get(body.type_id, (1, ()))
        if len(type_ids) != len(entry_point.variables) or input_count > len(type_ids):
            reason = f"the variables of entry point '{entry_point.name}' do not fit its graph's type"
            raise ReadError(reason, offset=entry_point.offset)
        self._module = module
        self._declarations = declarations
        self._offset = entry_point.offset
        self._input_count = input_count
        lengths_used = self._lengths_used(body) if declarations.tensor_arrays else {}
        self._slots = [
            self._variables(variable_id, type_id, lengths_used.get(position, 0))
            for position, (variable_id, type_id) in enumerate(zip(entry_point.variables, type_ids, strict=True))
        ]
        self.inputs = [variable for slot in self._slots[:input_count] for variable in slot]
        self.outputs = [variable for slot in self._slots[input_count:] for variable in slot]
        for variable in self.inputs:
            variable.value = Value(variable.name, variable.type)

    def _variables(self, variable_id: int, type_id: int, length_used: int) -> list[Variable]:
        name = self._module.names.get(variable_id, f"%{variable_id}")
        descriptor = self._module.descriptor(variable_id)
        array = self._declarations.tensor_arrays.get(type_id)
        if array is None:
            self._module.budget.spend(OBJECT_COST + len(name), None, self._offset)
            return [Variable(name, descriptor, self._declarations.type(type_id), None)]
        # A runtime array has no length of its own, so it shows as many tensors as the graph uses.
        length = length_used if array.length is None else array.length
        self._module.budget.spend(length * (4 * OBJECT_COST + len(name)), None, self._offset)
        element_type = self._declarations.type(array.element_type)
        return [Variable(f"{name}[{index}]", descriptor, element_type, None, index) for index in range(length)]

    def _lengths_used(self, body: GraphBody) -> dict[int, int]:
        """By slot, one more than the highest element that an instruction names."""
        lengths: dict[int, int] = {}
        for instruction in body.instructions:
            if instruction.opcode in (_INPUT, _SET_OUTPUT):
                slot, elements = self._indexes(instruction)
                if slot is not None and elements and elements[0] is not None:
                    lengths[slot] = max(lengths.get(slot, 0), elements[0] + 1)
        return lengths

    def _indexes(self, instruction: Instruction) -> tuple[int | None, Sequence[int | None]]:
        """The place that an instruction names among all inputs and outputs, and its indexes into an array."""
        is_input = instruction.opcode == _INPUT
        index, *elements = map(self._declarations.integer, instruction.operands[2 if is_input else 1 :])
        if index is None or (is_input and index >= self._input_count):
            return None, elements
        return (index if is_input else self._input_count + index), elements

    def named_by(self, instruction: Instruction) -> Variable | list[Variable] | None:
        """The tensor, or the whole array, of an OpGraphInputARM or an OpGraphSetOutputARM. None if there is none."""
        slot, elements = self._indexes(instruction)
        if slot is None or slot >= len(self._slots):
            return None
        variables = self._slots[slot]
        if variables and variables[0].element is None:
            return None if elements else variables[0]
        if not elements:
            self._module.budget.spend(OBJECT_COST * len(variables), None, instruction.offset)
            return variables
        element = elements[0]
        return variables[element] if len(elements) == 1 and element is not None and element < len(variables) else None
