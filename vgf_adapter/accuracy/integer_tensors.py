"""What the operators of a quantised model say of its 8-bit and 16-bit tensors."""

from __future__ import annotations

from vgf_adapter.accuracy.tensor_graph import Node, downstream, upstream
from vgf_adapter.analysis.quantisation import KEEPING_THE_SCALE, own_zero_point
from vgf_adapter.ir import Operator
from vgf_adapter.ir.types import is_float, signless

_NARROW = ("int4", "int8", "int16")
_ROUNDING_OPERATORS = ("RESCALE", "TABLE", "AVG_POOL2D")


def is_narrow(node: Node) -> bool:
    """Whether it has one of the integer types that quantisation gives to tensors."""
    return signless(node.dtype) in _NARROW


def is_rounded(node: Node) -> bool:
    """Whether its integers are rounded real numbers, and not merely picked from another tensor's."""
    if not is_narrow(node) or not node.size:
        return False
    if node.operator is None:
        return node.value.constant is None or is_real_numbers(node)
    return rounds(node.operator) or (node.name == "GATHER" and node.operands[0].value.constant is not None)


def rounds(operator: Operator) -> bool:
    """Whether it makes narrow integers out of wider ones or out of floats."""
    is_narrowing = any(signless(value.type.dtype) in _NARROW for value in operator.outputs)
    return is_narrowing and (operator.name in _ROUNDING_OPERATORS or is_from_float(operator))


def is_real_numbers(constant: Node) -> bool:
    """Whether a constant stands for several real numbers that are all computed with, unlike a shift or a table."""
    roles = {
        reader.operator.input_names[position]
        for reader in constant.readers
        for position, operand in reader.operands.items()
        if operand is constant and reader.operator
    }
    # The tables of these are vast, so the rows that they give count as rounded instead.
    is_looked_up = any(reader.name in ("GATHER", "aten::embedding") for reader in constant.past_layouts())
    return constant.size > 1 and bool(roles - {"shift", "multiplier", "table"}) and not is_looked_up


def is_from_float(operator: Operator) -> bool:
    """Whether it converts a float tensor as the model runs."""
    return (operator.name == "CAST" or operator.is_quantising) and is_float(operator.inputs[0].type.dtype)


def only_converts(node: Node) -> bool:
    """Whether it stands for the same real numbers as its operand."""
    is_quantising = node.operator is not None and node.operator.is_quantising
    return node.is_layout or is_quantising or node.name in ("RESCALE", "CAST")


def is_activation_table(node: Node) -> bool:
    """Whether it is a TABLE's result. A RESCALE follows a table of 16 bits."""
    return node.name == "TABLE" or (node.name == "RESCALE" and node.operands[0].name == "TABLE")


def zero_point(node: Node) -> int | None:
    """The integer that stands for 0, if the operator that makes the tensor or one that reads it says so."""
    if node.operator and (node.operator.is_quantising or node.name == "RESCALE"):
        return own_zero_point(node.operator)
    for reader in downstream([node], _keeps_the_scale):
        # An AVG_POOL2D without padding works with any zero point, and exporters make use of that.
        if not _keeps_the_scale(reader) and (stated := _zero_point_as_read(reader, node)) is not None:
            return stated
    return None


def _keeps_the_scale(node: Node) -> bool:
    return node.is_layout or node.name in KEEPING_THE_SCALE


def _zero_point_as_read(reader: Node, tensor: Node) -> int | None:
    assert reader.operator is not None
    if reader.operator.is_quantising:
        return own_zero_point(reader.operator)
    if reader.name == "CAST":
        subtractions = [each for each in reader.readers if each.name == "SUB"]
        return _operand_number(subtractions[0], "input2") if subtractions else None
    for position, operand in reader.operands.items():
        if operand is tensor or (_keeps_the_scale(operand) and tensor in upstream([operand], _keeps_the_scale)):
            return _operand_number(reader, f"{reader.operator.input_names[position]}_zp")
    return None


def _operand_number(node: Node, name: str) -> int | None:
    operand = node.operator.input(name) if node.operator else None
    numbers = operand.constant.head(1) if operand and operand.constant else None
    return int(numbers[0]) if numbers else None
