"""A graph, from the text in MLIR's SPIR-V dialect that `mlir-translate` prints for its module.

The text has lost the SPIR-V ids, the byte offsets and the debug info. Those alone come from our own scan of
the words, by the operators' order.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from vgf_adapter.errors import ReadError, ToolError
from vgf_adapter.ir import Constant, TensorType, Value
from vgf_adapter.ir.types import ELEMENT_BITS, signless
from vgf_adapter.parser.mlir import constant_values
from vgf_adapter.parser.mlir.lowering import integer, integers, read_type, text_of
from vgf_adapter.parser.mlir.operation_parser import parse
from vgf_adapter.parser.mlir.scanner import Text
from vgf_adapter.parser.mlir.syntax import Elements, Number, Operation, Region, Word
from vgf_adapter.spirv import instructions
from vgf_adapter.spirv.declarations import ConstantBinder
from vgf_adapter.spirv.instructions import Instruction
from vgf_adapter.spirv.lifting import LiftedGraph, OperatorFactory, Signature, Variable, find_signature
from vgf_adapter.spirv.module import EntryPoint, SpirvModule
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.limits import Budget
from vgf_adapter.vendor_tools.locating import USE_NATIVE
from vgf_adapter.vendor_tools.mlir_translate import deserialise

_CONSTANTS = ("spirv.Constant", "spirv.EXT.ConstantCompositeReplicate", "spirv.ARM.GraphConstant")
_OPTIONS = ("--mlir-print-op-generic", "--mlir-print-elementsattrs-with-hex-if-larger=-1")


def lift_with_tools(module: SpirvModule, entry_point: EntryPoint, id_prefix: str, bind: ConstantBinder) -> LiftedGraph:
    """The graph of one entry point, as `mlir-translate` reads it."""
    variables: dict[str | None, Operation] = {}
    interface: list[Operation] = []
    for operation in parse_operations(deserialise(module, USE_NATIVE, *_OPTIONS)):
        written = operation.attributes
        name = text_of(written.get("sym_name", written.get("fn")))
        if operation.name == "spirv.GlobalVariable":
            variables[name] = operation
        elif name != entry_point.name:
            continue
        elif operation.name == "spirv.ARM.GraphEntryPoint" and isinstance(listed := written.get("interface"), list):
            interface = [variables[text_of(symbol)] for symbol in listed if text_of(symbol) in variables]
        elif operation.name == "spirv.ARM.Graph" and operation.regions and len(interface) == len(entry_point.variables):
            return _GraphReader(module, entry_point, id_prefix, bind).read(interface, operation.regions[0])
    raise _not_understood(f"no graph '{entry_point.name}' with {len(entry_point.variables)} variables")


@cache
def _signatures() -> dict[str, Signature]:
    """By MLIR's name in lower case: `spirv.Tosa.MaxPool2D` is MAX_POOL2D."""
    found = (
        find_signature(instructions.TOSA_SET, number) for number in instructions.extended_numbers(instructions.TOSA_SET)
    )
    return {"spirv.tosa." + signature.name.replace("_", "").lower(): signature for signature in found if signature}


def _word(operation: Operation, key: str) -> int | None:
    """MLIR prints an unsigned word as a signed one."""
    number = integer(operation.attributes.get(key))
    return None if number is None else number % (1 << 32)


class _GraphReader:
    """Walks the printed operations and the module's own instructions side by side."""

    def __init__(self, module: SpirvModule, entry_point: EntryPoint, id_prefix: str, bind: ConstantBinder) -> None:
        self._module = module
        self._entry_point = entry_point
        self._id_prefix = id_prefix
        self._bind = bind
        self._graph = LiftedGraph()
        self._factory = OperatorFactory(id_prefix, module.budget, self._graph.warnings)
        self._results: dict[str, list[Value]] = {}
        self._constant_operations: dict[str, Operation] = {}
        self._constants: dict[str, Value] = {}

    def read(self, interface: list[Operation], region: Region) -> LiftedGraph:
        """`interface` has the variables of the inputs, and then of the outputs."""
        variables = [self._variable(*pair) for pair in zip(interface, self._entry_point.variables, strict=True)]
        instructions = self._operator_instructions()
        for argument, variable in zip(region.arguments, variables, strict=False):
            variable.value = Value(variable.name, variable.type)
            self._results[argument.name] = [variable.value]
            self._graph.inputs.append(variable)
        for operation in region.operations:
            if operation.name == "spirv.ARM.GraphOutputs":
                self._graph.outputs = variables[len(self._graph.inputs) :]
                if len(operation.operands) != len(self._graph.outputs) or next(instructions, None):
                    break
                for position, name in enumerate(operation.operands):
                    self._graph.outputs[position].value = self._value(name, f"output_{position}")
                return self._graph
            self._read_operation(operation, instructions)
        raise _not_understood("a graph with fewer operators or outputs than its module")

    def _operator_instructions(self) -> Iterator[Instruction]:
        body = self._module.graphs.get(self._entry_point.target)
        if body is not None:
            yield from (each for each in body.instructions if each.opcode == instructions.OPCODES["OpExtInst"])

    def _variable(self, operation: Operation, variable_id: int) -> Variable:
        set_index, binding = (_word(operation, key) for key in ("descriptor_set", "binding"))
        descriptor = None if set_index is None or binding is None else (set_index, binding)
        name = self._module.names.get(variable_id, f"%{variable_id}")
        pointer = operation.attributes.get("type")
        return Variable(name, descriptor, parse_type(pointer.text if isinstance(pointer, Word) else ""), None)

    def _read_operation(self, operation: Operation, instructions: Iterator[Instruction]) -> None:
        result_name = operation.results[0] if operation.results else ""
        if operation.name in _CONSTANTS:
            self._constant_operations[result_name] = operation
            return
        if operation.name == "spirv.CompositeExtract" and operation.operands:
            index = (integers(operation.attributes.get("indices")) or (0,))[0]
            self._results[result_name] = self._results.get(operation.operands[0], [])[index : index + 1]
            return
        signature, instruction = _signatures().get(operation.name.lower()), next(instructions, None)
        types = _parse_types(_result_text(operation))
        if not (signature and instruction and types):
            raise _not_understood(f"the operation {operation.name}")
        # An OpExtInst starts with its result's type, its result, its set, and its number in that set.
        ids, result = instruction.operands[4:], instruction.operands[1]
        if len(ids) != len(operation.operands):
            raise _not_understood(f"the operation {operation.name}")
        operands = [self._value(name, str(spirv_id)) for name, spirv_id in zip(operation.operands, ids, strict=True)]
        operator = self._factory.make(signature, operands, types, result, instruction.offset)
        operator.location = self._module.locations.get(result)
        self._results[result_name] = operator.outputs
        self._graph.operators.append(operator)

    def _value(self, name: str, key: str) -> Value:
        """The text repeats a constant for each use; `key` tells which are the same one."""
        operation = self._constant_operations.get(name)
        if operation is None:
            if len(self._results.get(name, ())) != 1:
                raise _not_understood(f"the operand {name}")
            return self._results[name][0]
        if key not in self._constants:
            node_id, number = f"{self._id_prefix}const_{key}", _word(operation, "graph_constant_id")
            if number is None:
                constant = parse_constant(operation, node_id)
            else:
                constant = self._bind(number, parse_type(_result_text(operation)), node_id)
            self._constants[key] = Value(f"%{key}", constant.type, constant=constant)
        return self._constants[key]


_TENSOR = re.compile(r"!spirv\.arm\.tensor<[^<>]*>")


def _not_understood(what: str) -> ToolError:
    """The error for a part of the tool's output."""
    return ToolError(f"mlir-translate printed what we do not expect ({shortened(what.strip(), 100)}); {USE_NATIVE}")


def parse_operations(text: str) -> list[Operation]:
    """Every operation, at any depth."""
    data = memoryview(text.encode())
    try:
        return list(parse(Text(data), Budget(len(data))).body.walk())
    except ReadError as error:
        raise _not_understood(str(error)) from error


def _parse_types(text: str) -> list[TensorType]:
    """One type, or each tensor type in a list, a struct or a pointer."""
    types = []
    for each in _TENSOR.findall(text) or [text]:
        found = read_type(each).tensor
        if found.dtype not in ELEMENT_BITS:
            raise _not_understood(text)
        # SPIR-V's integers have no sign, and it holds int48 in 64 bits.
        types.append(TensorType(signless(found.dtype).replace("int64", "int48"), found.shape))
    return types


def parse_type(text: str) -> TensorType:
    """The one tensor or scalar type in the text."""
    types = _parse_types(text)
    if len(types) != 1:
        raise _not_understood(text)
    return types[0]


def _result_text(operation: Operation) -> str:
    """The types of the operation's results."""
    return ", ".join(operation.result_types or ())


def parse_constant(operation: Operation, node_id: str) -> Constant:
    """The value of a `spirv.Constant`, or of a replicated composite."""
    tensor_type, value = parse_type(_result_text(operation)), operation.attributes.get("value")
    written = []
    if isinstance(value, bool):
        written = [str(value).lower()]
    elif isinstance(value, Number):
        written = [value.literal]
    elif isinstance(value, Elements) and isinstance(value.body, str):
        written = constant_values.split_list(value.body)
    if len(written) not in (1, tensor_type.element_count):
        raise _not_understood(f"{len(written)} values for {tensor_type}")
    try:
        data = constant_values.encode(written, tensor_type.dtype.replace("int48", "int64"))
    except ValueError as error:
        raise _not_understood(str(error)) from None
    return Constant(node_id, tensor_type, data, splat=len(written) == 1)
