"""Finds an integer accumulator that overflows. The reference model lets it wrap, and says nothing.

TOSA requires every partial sum to fit, in the order of its pseudocode, and the bias comes last. The sums that are
worked out here only judge that: an operator's result still comes from the reference model.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.tensors import value_limits
from vgf_adapter.ir import Operator, Value
from vgf_adapter.ir.arrays import CHUNK_ELEMENTS, Array
from vgf_adapter.ir.constant import chunks
from vgf_adapter.ir.graph import CONVOLUTIONS
from vgf_adapter.ir.types import signless

_POOLS = ("AVG_POOL2D", "AVG_POOL2D_ADAPTIVE")
_PRODUCTS = (*CONVOLUTIONS, "MATMUL", "MATMUL_T")


class _Sums(NamedTuple):
    """Any of these operators as matrix products. A group is a batch of MATMUL, or a channel that is summed alone."""

    rows: Iterable[Array]
    """Each is [group, position, term], for some of the positions."""
    weights: Array
    """[group, term, column], or one group for all."""
    bias: Array
    """[group, 1, column], or one element for all."""


def can_overflow(operator: Operator) -> bool:
    """Whether the types, the number of terms and the bias leave an overflow possible."""
    if operator.name not in _POOLS + _PRODUCTS or len(operator.inputs) < 2 or not operator.outputs:
        return False
    factors = operator.inputs[: 1 if operator.name in _POOLS else 2]
    if not all(signless(value.type.dtype).startswith("int") for value in factors + operator.outputs):
        return False
    largest_term = math.prod(_largest_factor(value) for value in factors)
    bias = operator.input("bias")
    largest_sum = _term_count(operator) * largest_term + (_largest_bias(bias) if bias else 0)
    return largest_sum > value_limits(_accumulator_type(operator))[1]


def overflow(operator: Operator, operands: Sequence[Array]) -> str | None:
    """Describes a sum that does not fit on these values of its tensor operands. None if all fit.

    The operator must be one that the reference model takes.
    """
    dtype = _accumulator_type(operator)
    least, greatest = value_limits(dtype)
    sums = _as_products(operator, operands)
    # A float64 holds these integers exactly, and NumPy multiplies floats many times faster.
    weights = sums.weights.astype(np.float64)
    magnitudes = np.abs(weights)
    for integer_rows in sums.rows:
        rows = integer_rows.astype(np.float64)
        totals, spans = rows @ weights, np.abs(rows) @ magnitudes
        reached = [totals + sums.bias]
        # No partial sum is above that of the positive terms alone, or below that of the negative ones.
        for group, row, column in np.argwhere((totals + spans > 2 * greatest) | (totals - spans < 2 * least)):
            partial_sums = np.cumsum(rows[group, row] * weights[group if len(weights) > 1 else 0, :, column])
            if partial_sums.min() < least or partial_sums.max() > greatest:
                reached.append(partial_sums)
                break
        for values in reached:
            if values.min() < least or values.max() > greatest:
                worst = values.max() if values.max() > greatest else values.min()
                return f"its {dtype} accumulator overflows: a sum reaches {int(worst):,}"
    return None


def _accumulator_type(operator: Operator) -> str:
    return "int32" if operator.name in _POOLS else signless(operator.outputs[0].type.dtype)


def _largest_factor(value: Value) -> float:
    """Only int8 may have a zero point, which is taken off first."""
    dtype = signless(value.type.dtype)
    return 255 if dtype == "int8" else -value_limits(dtype)[0]


def _largest_bias(bias: Value) -> float:
    if bias.constant is None:
        return math.inf
    return max(
        (max(-int(chunk.min(initial=0)), int(chunk.max(initial=0))) for chunk in chunks(bias.constant)), default=0
    )


def _term_count(operator: Operator) -> float:
    """The most that one sum can have. A pool's padding adds none."""
    shape = operator.inputs[0 if operator.name in _POOLS else 1].type.shape
    if shape is None or None in shape:
        return math.inf
    sizes = cast("tuple[int, ...]", shape)
    if operator.name == "AVG_POOL2D":
        return math.prod(map(min, sizes[1:3], _numbers(operator, "kernel")))
    summed = {
        "AVG_POOL2D_ADAPTIVE": sizes[1:3],
        "DEPTHWISE_CONV2D": sizes[:2],
        "MATMUL": sizes[-2:-1],
        "MATMUL_T": sizes[-1:],
    }
    return math.prod(summed.get(operator.name, sizes[1:]))


def _as_products(operator: Operator, operands: Sequence[Array]) -> _Sums:
    def centred(position: int, zero_point: int) -> Array:
        return np.asarray(_signed(operands[position]).astype(np.int32) - _signed(operands[zero_point]).item())

    no_bias = np.zeros(1)
    if operator.name in ("MATMUL", "MATMUL_T"):
        left, right = centred(0, 2), centred(1, 3) if operator.name == "MATMUL" else centred(1, 3).swapaxes(-1, -2)
        batches = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        left, right = (
            np.broadcast_to(each, batches + each.shape[-2:]).reshape(-1, *each.shape[-2:]) for each in (left, right)
        )
        step = max(1, CHUNK_ELEMENTS // (len(left) * max(right.shape[1:])))
        return _Sums((left[:, start : start + step] for start in range(0, left.shape[1], step)), right, no_bias)
    source = centred(0, 1 if operator.name in _POOLS else 3)
    if operator.name in _POOLS:
        kernel = _numbers(operator, "kernel")
        rows = (each.transpose(2, 0, 1) for each in _windows(operator, source, kernel))
        return _Sums(rows, np.ones((1, math.prod(kernel), 1)), no_bias)
    weight, bias = centred(1, 4), _signed(operands[2])
    if operator.name == "DEPTHWISE_CONV2D":
        *_, channels, multiplier = weight.shape
        rows = (each.transpose(2, 0, 1) for each in _windows(operator, source, weight.shape[:2]))
        by_channel = weight.reshape(-1, channels, multiplier).transpose(1, 0, 2)
        return _Sums(rows, by_channel, bias.reshape(channels, 1, multiplier) if bias.size > 1 else bias)
    rows = (each.reshape(1, len(each), -1) for each in _windows(operator, source, weight.shape[1:-1]))
    return _Sums(rows, weight.reshape(len(weight), -1).T[None], bias)


def _signed(array: Array) -> Array:
    """These operators take every integer as signed, whatever the model calls its type."""
    return array.view(f"<i{array.itemsize}")


def _windows(operator: Operator, source: Array, kernel: tuple[int, ...]) -> Iterator[Array]:
    """What each output position reads, as [position, place in the kernel, channel], for some positions at a time."""
    *output_shape, output_channels = cast("tuple[int, ...]", operator.outputs[0].type.shape)
    places = np.indices(kernel).reshape(len(kernel), 1, -1)
    count = math.prod(output_shape)
    step = max(1, CHUNK_ELEMENTS // max(math.prod(kernel) * source.shape[-1], output_channels))
    for start in range(0, count, step):
        batch, *position = np.unravel_index(np.arange(start, min(start + step, count))[:, None], output_shape)
        indices = [_input_index(operator, axis, position[axis], places[axis]) for axis in range(len(kernel))]
        on_axes = [(index >= 0) & (index < size) for index, size in zip(indices, source.shape[1:-1], strict=True)]
        is_on_input = np.all(on_axes, axis=0)
        at = batch, *(index * is_on_input for index in indices)
        yield source[at] * is_on_input[..., None]


def _input_index(operator: Operator, axis: int, position: Array, place: Array) -> Array:
    """Along one axis, the input element that an output position reads at a place in the kernel. It may be outside."""
    stride = _numbers(operator, "stride")[axis]
    if operator.name == "TRANSPOSE_CONV2D":
        index, remainder = np.divmod(position - _numbers(operator, "out_pad")[2 * axis] - place, stride)
        return np.asarray(np.where(remainder == 0, index, -1))
    dilation = 1 if operator.name in _POOLS else _numbers(operator, "dilation")[axis]
    return np.asarray(position * stride - _numbers(operator, "pad")[2 * axis] + place * dilation)


def _numbers(operator: Operator, name: str) -> tuple[int, ...]:
    """An attribute, or the shape operand that an adaptive pool has in its place."""
    if operator.name != "AVG_POOL2D_ADAPTIVE":
        return cast("tuple[int, ...]", operator.attributes[name])
    operand = operator.inputs[3 + ("kernel", "stride", "pad").index(name)]
    if operand.constant is None:
        raise UsageError(f"cannot run: the sums of {operator.id} cannot be checked, as its {name} is no constant")
    return tuple(cast("list[int]", operand.constant.head(operand.type.element_count or 0)))
