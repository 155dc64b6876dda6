"""The operators of the TOSA 1.1 draft: the shapes of its tensor operators, and the values of its shape operators."""

from __future__ import annotations

import operator as arithmetic
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise, zip_longest
from typing import NamedTuple, cast

from vgf_adapter.ir import AttributeValue
from vgf_adapter.ir.types import shape_text
from vgf_adapter.support.limits import MAX_RANK
from vgf_adapter.tosa.shapes import data_layout, formulas
from vgf_adapter.tosa.shapes.operator_shapes import (
    SIZE_LIMIT,
    Elements,
    Formula,
    OperatorShapes,
    Shape,
    output_shape,
    shapes_agree,
)

BLOCK_SIZE = 32
"""How many elements of the last dimension share a scale."""


def require_block_layout(operator: OperatorShapes, block_scaled: list[str]) -> None:
    """The tensors whose element types are block-scaled must hold whole blocks, and no operator may split one."""
    if not block_scaled or any(not rule.startswith("not-checked") for rule, _ in operator.faults):
        return
    if not all(_require_whole_blocks(operator, name, operator.shapes[name]) for name in block_scaled):
        return
    if operator.info.name == "TRANSPOSE":
        perms = operator.integers("perms")
        message = f"perms is {list(perms)}; the last dimension of a block-scaled tensor must stay the last"
        operator.require(perms[-1] == len(perms) - 1, "block-scale.shape", message)
    elif operator.info.name == "SLICE" and (start := operator.elements("start")):
        _require_whole_blocks(operator, "start", start)


def _require_whole_blocks(operator: OperatorShapes, name: str, shape: Shape) -> bool:
    """Whether a tensor that has block scales has a last dimension that blocks fill."""
    message = f"{name} is {shape_text(shape)}; its last dimension must be a multiple of the block size, {BLOCK_SIZE}"
    return operator.require(bool(shape) and (shape[-1] or 0) % BLOCK_SIZE == 0, "block-scale.shape", message)


def scale_shape(data: Shape | None) -> Shape | None:
    """The shape of the scales of a tensor."""
    return (*data[:-1], data[-1] and data[-1] // BLOCK_SIZE) if data else None


def _with_scales(formula: Formula | None, operator: OperatorShapes) -> None:
    """An operator that has `block_size`. Each tensor of scales comes right after the tensor that it scales."""
    pairs = [pair for pair in pairwise(operator.arguments) if operator.arguments[pair[1]].element_type == "scale_t"]
    found, wanted = operator.attributes.get("block_size"), f"BLOCK_SIZE_{BLOCK_SIZE if pairs else 1}"
    message = f"block_size is {found!s}; {'with' if pairs else 'without'} scales it must be {wanted}"
    if not operator.require(found == wanted, "block-scale.shape", message):
        return
    if formula:
        formula(operator)
    for name, scale_name in pairs:
        data = output_shape(operator, name) if name.startswith("output") else operator.shapes[name]
        if data is None or not _require_whole_blocks(operator, name, data):
            return
        scales, needed = operator.shapes.get(scale_name), scale_shape(data)
        message = f"{scale_name} is {shape_text(scales)}, but {shape_text(data)} has {shape_text(needed)} blocks"
        operator.require(shapes_agree(scales, needed), "block-scale.shape", message)


def _shared_batch(operator: OperatorShapes) -> None:
    batch, other = operator.symbols.get("N"), operator.symbols.get("D", 1)
    message = f"the batch of B is {other}; it must be 1, or that of A, {batch}"
    operator.require(batch is None or other in (1, batch), "operand.shape", message)


def _matrix_product(operator: OperatorShapes) -> None:
    """MATMUL and MATMUL_T. The dimensions before the last two broadcast, counted from the right."""
    (*batch, height, depth), (*other_batch, other_depth, width) = operator.shapes["A"], operator.shapes["B"]
    if operator.info.name == "MATMUL_T":
        other_depth, width = width, other_depth
    given = f"A is {shape_text(operator.shapes['A'])} and B is {shape_text(operator.shapes['B'])}"
    if not operator.require(shapes_agree([depth], [other_depth]), "operand.shape", f"{given}, which differ in C"):
        return
    sizes = [set(pair) - {1} for pair in zip_longest(batch[::-1], other_batch[::-1], fillvalue=1)][::-1]
    message = f"{given}; their batch dimensions must be equal, or 1"
    if operator.require(all(len(each - {None}) <= 1 for each in sizes), "operand.shape", message):
        result = [max(each, key=lambda size: size or 0, default=1) for each in sizes]
        operator.define_output([*result, height, width], "operand.shape", f"{given}, which give")


def _with_operands_as_attributes(formula: Formula, operator: OperatorShapes) -> None:
    """The draft passes as shape operands what TOSA 1.0 has as attributes."""
    operands = {name: operator.elements(name) for name, each in operator.arguments.items() if each.is_shape}
    if all(values is not None and None not in values for values in operands.values()):
        operator.attributes = cast("dict[str, tuple[int, ...]]", operands)
        for name in operands:
            # The levels limit these.
            operator.symbols.update(zip(operator.arguments[name].components, operator.integers(name), strict=False))
        formula(operator)


def _row_gather(operator: OperatorShapes) -> None:
    (count,), (batch, _, channels) = operator.elements("row_count") or (None,), operator.shapes["values"]
    width = operator.shapes["indices"][1]
    if count is None or not operator.require(
        count >= 1, "operand.shape", f"row_count is {count}; it must be at least 1"
    ):
        return
    operator.define_output((batch, width and width * count, channels), "operand.shape", f"row_count {count} gives")


def _shape_operator(operator: OperatorShapes) -> None:
    """The conditions on the operands' values, and the length of the result."""
    inputs = [name for name in operator.arguments if name != "output"]
    operands = [operator.shapes[name] for name in inputs]
    if operator.info.name != "DIM":
        if any((shape[0] or 0) > MAX_RANK for shape in operands):
            # It breaks every level's limit on a shape's length, and would take that much memory to follow.
            return
        operands = [operator.elements(name) or (None,) * (operator.shapes[name][0] or 0) for name in inputs]
    try:
        values = evaluate_shape_operator(operator.info.name, operands, operator.attributes)
    except ShapeOperatorError as error:
        operator.require(False, "shape.operands", str(error))
        return
    if values is not None and "output" in operator.shapes:
        message = f"the output has {operator.shapes['output'][0]} values, but the inputs give {len(values)}"
        operator.require(operator.shapes["output"] == (len(values),), "shape.operands", message)


class ShapeOperatorError(Exception):
    """The operands break one of the operator's conditions."""


class _Elementwise(NamedTuple):
    compute: Callable[..., int]
    minimums: tuple[int, ...]
    """For each operand, the least value that it may hold."""


_ANY = -SIZE_LIMIT
_ELEMENTWISE = {
    "ADD_SHAPE": _Elementwise(arithmetic.add, (_ANY, _ANY)),
    "SUB_SHAPE": _Elementwise(arithmetic.sub, (_ANY, _ANY)),
    "MUL_SHAPE": _Elementwise(arithmetic.mul, (_ANY, _ANY)),
    "MAX_SHAPE": _Elementwise(max, (_ANY, _ANY)),
    "MIN_SHAPE": _Elementwise(min, (_ANY, _ANY)),
    "MOD_SHAPE": _Elementwise(arithmetic.mod, (0, 1)),
    "DIV_FLOOR_SHAPE": _Elementwise(arithmetic.floordiv, (0, 1)),
    "DIV_CEIL_SHAPE": _Elementwise(lambda size, divisor: (size + divisor - 1) // divisor, (0, 1)),
    # Any exponent from 63 up overflows, so a larger one need not be computed.
    "EXP2_SHAPE": _Elementwise(lambda exponent: 1 << min(exponent, 63), (0,)),
    "LOG2_FLOOR_SHAPE": _Elementwise(lambda size: size.bit_length() - 1, (1,)),
    "LOG2_CEIL_SHAPE": _Elementwise(lambda size: (size - 1).bit_length(), (1,)),
}
SHAPE_OPERATORS = frozenset({*_ELEMENTWISE, "DIM", "CONCAT_SHAPE", "SLICE_SHAPE", "ASSERT_EQUAL_SHAPE"})

FORMULAS: dict[str, Formula] = {
    **formulas.FORMULAS,
    **dict.fromkeys(SHAPE_OPERATORS, _shape_operator),
    **dict.fromkeys(
        ("AVG_POOL2D_ADAPTIVE", "MAX_POOL2D_ADAPTIVE"), partial(_with_operands_as_attributes, formulas.pool)
    ),
    **dict.fromkeys(("CAST_FROM_BLOCK_SCALED", "CAST_TO_BLOCK_SCALED"), partial(_with_scales, None)),
    "ARGMIN": formulas.index_reduction,
    "CONV2D_BLOCK_SCALED": partial(_with_scales, partial(_with_operands_as_attributes, formulas.convolution)),
    **dict.fromkeys(("MATMUL", "MATMUL_T"), _matrix_product),
    "MATMUL_T_BLOCK_SCALED": partial(_with_scales, _shared_batch),
    "RESHAPE_BLOCK_SCALED": partial(
        _with_scales, partial(data_layout.reshape, tensor="input", operand="new_value_shape")
    ),
    "ROW_GATHER": _row_gather,
    "ROW_GATHER_BLOCK_SCALED": partial(_with_scales, _row_gather),
}
"""Those of TOSA 1.0, with what the draft adds and changes."""


def evaluate_shape_operator(
    name: str, operands: Sequence[Elements], attributes: Mapping[str, AttributeValue]
) -> Elements | None:
    """The result's values, or None if not even their number is known. DIM's operand is the shape of its tensor."""
    if name == "CONCAT_SHAPE":
        _require(all(operands), "an input has no values")
        return tuple(value for operand in operands for value in operand)
    if name == "DIM":
        return _dim(operands, attributes.get("axis"))
    if name == "SLICE_SHAPE":
        return _slice(operands)
    if name == "ASSERT_EQUAL_SHAPE":
        return _assert_equal(operands, attributes.get("allow_broadcast") is True)
    operation = _ELEMENTWISE[name]
    _require_alike(operands, len(operation.minimums))
    return tuple(_element(operation, values) for values in zip(*operands, strict=True))


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise ShapeOperatorError(message)


def _require_count(operands: Sequence[Elements], count: int) -> None:
    _require(len(operands) == count, f"it has {len(operands)} input(s), but takes {count}")


def _require_alike(operands: Sequence[Elements], count: int) -> None:
    _require_count(operands, count)
    _require(len(set(map(len, operands))) == 1, "its inputs differ in length")


def _element(operation: _Elementwise, values: Elements) -> int | None:
    for position, (value, least) in enumerate(zip(values, operation.minimums, strict=True), 1):
        _require(value is None or value >= least, f"input {position} holds {value}; it must be at least {least}")
    if None in values:
        return None
    result = operation.compute(*values)
    _require(-SIZE_LIMIT <= result < SIZE_LIMIT, "the result does not fit 64 bits")
    return result


def _dim(operands: Sequence[Elements], axis: AttributeValue | None) -> Elements:
    _require_count(operands, 1)
    (shape,) = operands
    if not isinstance(axis, int) or not 0 <= axis < len(shape):
        raise ShapeOperatorError(f"axis is {axis!s}, which is no dimension of {shape_text(shape)}")
    return (shape[axis],)


def _slice(operands: Sequence[Elements]) -> Elements | None:
    _require_count(operands, 3)
    _require_alike([*operands[1:], (0,)], 3)
    values, (start,), (size,) = operands
    if start is None or size is None:
        return None
    message = f"start is {start} and size is {size}; they must pick at least one of {len(values)} values"
    _require(start >= 0 and size > 0 and start + size <= len(values), message)
    return values[start : start + size]


def _assert_equal(operands: Sequence[Elements], allow_broadcast: bool) -> Elements | None:
    """It has no result, so an empty one says that the assertion is known to hold."""
    _require_alike(operands, 2)
    first, second = operands
    free = {None, 1} if allow_broadcast else {None}
    holds = all(len({a, b} - free) <= 1 for a, b in zip(first, second, strict=True))
    wanted = "equal, or 1" if allow_broadcast else "equal"
    _require(holds, f"the inputs are {shape_text(first)} and {shape_text(second)}; their values must be {wanted}")
    return None if None in first + second else ()
