"""Gives data to the operations that only name it: constants, shapes and variables."""

from __future__ import annotations

from dataclasses import replace

from vgf_adapter.ir import Constant, Operator, TensorType, Value
from vgf_adapter.ir.types import UNKNOWN_TYPE, signless
from vgf_adapter.parser.mlir.constants import UnreadConstant
from vgf_adapter.parser.mlir.context import FileContext
from vgf_adapter.parser.mlir.scope import Scope
from vgf_adapter.parser.mlir.syntax import Attribute, Elements, Operation, Word
from vgf_adapter.parser.mlir.variables import variable_name
from vgf_adapter.support import limits


def fill_constant(operator: Operator, operation: Operation, scope: Scope, file: FileContext) -> None:
    """Makes each result of a CONST or a CONST_SHAPE a constant, which has no producer."""
    for value in operator.outputs:
        node_id = f"{operator.id}__{value.index}" if value.index else operator.id
        value.producer, value.index = None, 0
        value.constant = _constant(operation.attributes.get("values"), value, node_id, operator.line, scope, file)
        if operator.name == "CONST":
            scope.graph.constants.append(value.constant)
    scope.graph.declarations.append(operator)


def declare_variable(operation: Operation, node_id: str, scope: Scope, file: FileContext) -> None:
    """Adds a VARIABLE, whose one output has its type and its initial value."""
    written, line = operation.attributes, file.line(operation)
    name = variable_name(operation)
    value = Value(name or "", _variable_type(written, file))
    if "initial_value" in written:
        value.constant = _constant(written["initial_value"], value, node_id, line, scope, file)
        scope.graph.constants.append(value.constant)
    operator = Operator(node_id, "VARIABLE", "tosa", [], (), {} if name is None else {"name": name}, [value])
    operator.line, operator.location = line, file.location(operation, line)
    scope.graph.declarations.append(operator)


def _variable_type(written: dict[str, Attribute], file: FileContext) -> TensorType:
    """The generic form gives the element type and the shape apart."""
    declared, extents = written.get("type"), written.get("var_shape")
    if not isinstance(declared, Word):
        return UNKNOWN_TYPE
    tensor_type = file.types[declared.text].tensor
    if not isinstance(extents, Elements):
        return tensor_type
    shape_type = TensorType("shape", file.types[extents.type].tensor.shape)
    limits.require_at_most(limits.MAX_RANK, shape_type.element_count or 0, "a variable's rank", None, None)
    try:
        shape = file.constants.read(extents, shape_type, "").head(limits.MAX_RANK)
    except UnreadConstant:
        shape = None
    if shape is None:
        return TensorType(tensor_type.dtype, None)
    return TensorType(tensor_type.dtype, tuple(int(extent) if extent >= 0 else None for extent in shape))


def _constant(
    elements: Attribute | None, value: Value, node_id: str, line: int | None, scope: Scope, file: FileContext
) -> Constant:
    try:
        if not isinstance(elements, Elements):
            raise UnreadConstant("constant-invalid", "has no values, such as 'dense<0> : tensor<4xi8>'")
        own_type = file.types[elements.type].tensor
        if not _can_hold(value.type, own_type):
            raise UnreadConstant("type-mismatch", f"is {value.type}, but its values are {own_type}")
        if value.type.dtype == "shape" or value.type.dtype.startswith("unknown"):
            return file.constants.read(elements, value.type, node_id)
        # The literals are those of their own type: the 255 of a quantised `u8` may be written as the `i8` -1.
        return replace(file.constants.read(elements, own_type, node_id), type=value.type)
    except UnreadConstant as problem:
        scope.warn(problem.code, f"constant {value.name[:100]} {problem}", node_id, line)
        return Constant(node_id, value.type, None)


def _can_hold(result: TensorType, values: TensorType) -> bool:
    """A quantised tensor's values are written in a signless storage type, and a shape's as `index`."""
    if result.dtype == "shape":
        return values.dtype in ("unknown(index)", "int64") and result.element_count == values.element_count
    if result.dtype.startswith("unknown"):
        return True
    return result.shape == values.shape and signless(result.dtype) == signless(values.dtype)
