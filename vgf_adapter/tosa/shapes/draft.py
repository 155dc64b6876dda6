"""The operators of the TOSA 1.1 draft: the shapes of its tensor operators, and the values of its shape operators."""

from __future__ import annotations

import operator as arithmetic
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, cast

from vgf_adapter.ir import AttributeValue
from vgf_adapter.ir.types import shape_text
from vgf_adapter.tosa.shapes import formulas
from vgf_adapter.tosa.shapes.formulas import index_reduction
from vgf_adapter.tosa.shapes.layout import reshape
from vgf_adapter.tosa.shapes.operator_shapes import (
    SIZE_LIMIT,
    Elements,
    Formula,
    OperatorShapes,
    Shape,
    dimension_terms,
)
from vgf_adapter.tosa.specification import Argument, OperatorInfo

_BLOCK_SIZES: dict[object, int] = {"BLOCK_SIZE_32": 32}


class DraftOperator(NamedTuple):
    """Stands in for a row of the TOSA 1.0 table, and for its formula."""

    info: OperatorInfo
    formula: Formula | None


def block_scale_shape(operator: OperatorShapes, data: Shape | None) -> Shape | None:
    """The shape of `output_scale`: one scale serves a block of the data's last dimension."""
    block_size = _BLOCK_SIZES.get(operator.attributes.get("block_size"))
    if not data or block_size is None:
        return None
    *others, last = data
    message = f"the last dimension is {last}; it must be a multiple of the block size, {block_size}"
    operator.require(last is None or last % block_size == 0, "operand.shape", message)
    return (*others, None if last is None else last // block_size)


def _shared_batch(operator: OperatorShapes) -> None:
    batch, other = operator.symbols.get("N"), operator.symbols.get("D", 1)
    message = f"the batch of B is {other}; it must be 1, or that of A, {batch}"
    operator.require(batch is None or other in (1, batch), "operand.shape", message)


def _with_operands_as_attributes(formula: Formula, names: tuple[str, ...], operator: OperatorShapes) -> None:
    """The draft passes as shape operands what TOSA 1.0 has as attributes."""
    operands = {name: operator.elements(name) for name in names}
    if all(values is not None and None not in values for values in operands.values()):
        operator.attributes = cast("dict[str, tuple[int, ...]]", operands)
        formula(operator)


def _row_gather(operator: OperatorShapes) -> None:
    (row_count,) = operator.elements("row_count") or (None,)
    if row_count is not None and row_count >= 1:
        operator.symbols["row_count"] = row_count


def _tensors(signature: str) -> tuple[Argument, ...]:
    arguments = []
    for entry in signature.split():
        name, _, pattern = entry.partition(":")
        rank = str(len(dimension_terms(pattern)))
        arguments.append(Argument(name, "tensor_t", pattern or None, rank=None if rank == "0" else (rank, rank)))
    return tuple(arguments)


def _draft(
    name: str, inputs: str, outputs: str, formula: Formula | None = None, *attributes: Argument
) -> DraftOperator:
    info = OperatorInfo(name, "draft", _tensors(inputs), attributes, _tensors(outputs), ())
    return DraftOperator(info, formula)


_POOL = partial(_with_operands_as_attributes, formulas.pool, ("kernel", "stride", "pad"))
_CONVOLUTION = partial(_with_operands_as_attributes, formulas.convolution, ("pad", "stride", "dilation"))

_CONVOLUTION_INPUTS = (
    "input:[N,IH,IW,IC] input_scale weight:[OC,KH,KW,IC] weight_scale bias:[BC] pad:[4] stride:[2] dilation:[2]"
)
_POOL_WINDOW = "kernel:[2] stride:[2] pad:[4]"
_ROWS, _GATHERED = "indices:[N,W] row_count:[1]", "output:[N,W*row_count,C]"

# Operand order and patterns are those of tosa.xml at revision cd5acdd. An operator that takes a tensor either with or
# without its block scales has a row for each.
_TABLE = (
    _draft("ARGMIN", "input:shape1", "output:shape", index_reduction, Argument("axis", "i32_t")),
    _draft("AVG_POOL2D_ADAPTIVE", f"input:[N,IH,IW,C] input_zp output_zp {_POOL_WINDOW}", "output:[N,OH,OW,C]", _POOL),
    _draft("MAX_POOL2D_ADAPTIVE", f"input:[N,IH,IW,C] {_POOL_WINDOW}", "output:[N,OH,OW,C]", _POOL),
    _draft("CONV2D_BLOCK_SCALED", _CONVOLUTION_INPUTS, "output:[N,OH,OW,OC]", _CONVOLUTION),
    _draft("MATMUL_T", "A:[N,H,C] B:[D,W,C] A_zp B_zp", "output:[N,H,W]", _shared_batch),
    _draft("MATMUL_T_BLOCK_SCALED", "A:[N,H,C] A_scale B:[D,W,C] B_scale", "output:[N,H,W]", _shared_batch),
    _draft("CAST_FROM_BLOCK_SCALED", "input:shape input_scale", "output:shape"),
    _draft("CAST_TO_BLOCK_SCALED", "input:shape", "output:shape output_scale"),
    _draft("RESHAPE_BLOCK_SCALED", "input1 shape", "output", reshape),
    _draft("RESHAPE_BLOCK_SCALED", "input1 input_scale shape", "output output_scale", reshape),
    _draft("ROW_GATHER", f"values:[N,K,C] {_ROWS}", _GATHERED, _row_gather),
    _draft("ROW_GATHER_BLOCK_SCALED", f"values:[N,K,C] {_ROWS}", _GATHERED, _row_gather),
    _draft("ROW_GATHER_BLOCK_SCALED", f"values:[N,K,C] scales {_ROWS}", f"{_GATHERED} output_scale", _row_gather),
)
DRAFT_OPERATORS = {(row.info.name, len(row.info.inputs)): row for row in _TABLE}
"""By name and number of inputs."""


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


def evaluate_shape_operator(
    name: str, operands: Sequence[Elements], attributes: Mapping[str, AttributeValue]
) -> Elements | None:
    """The result's values, or None if not even their number is known. DIM's operand is the shape of its tensor."""
    if name == "CONCAT_SHAPE":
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
