"""Integer convolutions whose bias and weights can overflow the accumulator.

Importing NumPy takes longer than all other advice on a typical model, so only the functions that read weights do.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, cast

from vgf_adapter.analysis.advice.dataflow import Dataflow, Pattern, integer_range, only_value
from vgf_adapter.analysis.advice.piece import Advice, written_bytes
from vgf_adapter.ir import Constant, Operator, Value
from vgf_adapter.ir.constant import elements, stored_values
from vgf_adapter.ir.graph import CONVOLUTIONS
from vgf_adapter.support.units import plural

if TYPE_CHECKING:
    from vgf_adapter.ir.arrays import Array

_ZERO_POINT_TYPES = (("int8", "int8"), ("int8", "int4"), ("int16", "int8"))
_KEEPING_RANGE = ("IDENTITY", "MAX_POOL2D", "RESHAPE", "REVERSE", "SLICE", "TILE", "TRANSPOSE")
# A damaged graph can have a cycle.
_MOST_MOVES = 8
_CHUNK_ELEMENTS = 1 << 16


def overflows(flow: Dataflow) -> Iterator[Advice]:
    """Each convolution for which some input makes a sum that does not fit."""
    # Operators can share their weights and biases, which are then read once.
    largest_bias, overflowing = cache(_largest_magnitude), cache(_overflowing_channels)
    for operator in Pattern(*CONVOLUTIONS).find(flow):
        convolution = _read_convolution(operator)
        if convolution is None:
            continue
        # This bound clears nearly every convolution without a look at its weights.
        if convolution.sum_bound + largest_bias(convolution.bias) <= convolution.accumulator_range[1]:
            continue
        if channels := overflowing(convolution):
            yield _advice(flow, operator, channels)


def _largest_magnitude(constant: Constant) -> float:
    return max((max(map(abs, run)) for run in stored_values(constant)), default=0)


def _advice(flow: Dataflow, operator: Operator, channels: list[tuple[int, int, int]]) -> Advice:
    channel, bias, reached = max(channels, key=lambda each: abs(each[2]))
    problem = (
        f"some inputs overflow its {operator.outputs[0].type.dtype} accumulator in {plural(len(channels), 'channel')}:"
        f" channel {channel}, with the bias {bias:,}, can reach {reached:,}"
    )
    remedy = "give those channels a larger weight scale, which shrinks the bias too, or split the convolution"
    size = written_bytes([operator])
    return Advice("overflow", flow.graph, operator, problem, remedy, 1, size, "of results that may be wrong")


class _KernelAxis(NamedTuple):
    """The kernel positions along one axis that meet in one sum."""

    extent: int
    used: range
    phases: int = 1
    """A transposed convolution's stride: positions meet in a sum only if they are a multiple of it apart."""


class _Convolution(NamedTuple):
    """The weights are [output channel, *kernel, input channel], or [*kernel, output channel] if `is_depthwise`."""

    weight: Constant
    weight_zero_point: int
    bias: Constant
    is_depthwise: bool
    output_channels: int
    input_channels: int
    """Those that meet in one sum."""
    kernel: tuple[_KernelAxis, ...]
    input_range: tuple[int, int]
    """After the zero point is taken off."""
    accumulator_range: tuple[int, int]

    @property
    def sum_bound(self) -> int:
        """A magnitude that no sum can pass, whatever the weights are."""
        largest_weight = 128 + abs(self.weight_zero_point)
        terms = self.input_channels * math.prod(len(axis.used) for axis in self.kernel)
        return terms * largest_weight * max(map(abs, self.input_range))


def _read_convolution(operator: Operator) -> _Convolution | None:
    """None if it works on floats, if a value is not known in advance, or if its operands do not fit each other."""
    source, weight, bias, input_zp, weight_zp = operator.inputs
    input_range, accumulator_range = _value_range(source), integer_range(operator.outputs[0].type.dtype)
    input_zero, weight_zero = only_value(input_zp), only_value(weight_zp)
    if not (input_range and accumulator_range and isinstance(input_zero, int) and isinstance(weight_zero, int)):
        return None
    weights, biases = _known(weight, ("int4", "int8")), _known(bias, ("int32", "int48"))
    if weights is None or biases is None or (input_zp.type.dtype, weight_zp.type.dtype) not in _ZERO_POINT_TYPES:
        return None
    shape, is_depthwise = cast("tuple[int, ...]", weights.type.shape), operator.name == "DEPTHWISE_CONV2D"
    if len(shape) != (5 if operator.name == "CONV3D" else 4):
        return None
    output_channels, input_channels = (shape[2] * shape[3], 1) if is_depthwise else (shape[0], shape[-1])
    kernel = _kernel(operator, shape[:2] if is_depthwise else shape[1:-1])
    if kernel is None or biases.type.element_count not in (1, output_channels):
        return None
    return _Convolution(
        weight=weights,
        weight_zero_point=weight_zero,
        bias=biases,
        is_depthwise=is_depthwise,
        output_channels=output_channels,
        input_channels=input_channels,
        kernel=kernel,
        input_range=(input_range[0] - input_zero, input_range[1] - input_zero),
        accumulator_range=accumulator_range,
    )


def _known(value: Value, dtypes: tuple[str, ...]) -> Constant | None:
    constant = value.constant
    if constant is None or constant.stored is None or constant.type.dtype not in dtypes:
        return None
    return constant if constant.type.element_count else None


def _value_range(value: Value) -> tuple[int, int] | None:
    """That of the type, or the narrower one of a CLAMP that made the tensor."""
    if value.type.dtype not in ("int8", "int16"):
        return None
    producer = _producer_before_moves(value)
    if producer is not None and producer.name == "CLAMP":
        least, greatest = (producer.attributes.get(name) for name in ("min_val", "max_val"))
        if isinstance(least, int) and isinstance(greatest, int):
            return least, greatest
    return integer_range(value.type.dtype)


def _producer_before_moves(value: Value) -> Operator | None:
    producer = value.producer
    for _ in range(_MOST_MOVES):
        if producer is not None and producer.name in _KEEPING_RANGE and producer.inputs:
            producer = producer.inputs[0].producer
    return producer


def _kernel(operator: Operator, extents: tuple[int, ...]) -> tuple[_KernelAxis, ...] | None:
    count, sizes = len(extents), (operator.inputs[0].type.shape or ())[1:-1]
    is_transposed = operator.name == "TRANSPOSE_CONV2D"
    strides = _numbers(operator, "stride")
    dilations = (1,) * count if is_transposed else _numbers(operator, "dilation")
    pads = (0,) * 2 * count if is_transposed else _numbers(operator, "pad")
    if {len(sizes), len(strides), len(dilations), len(pads) / 2} != {count} or min(strides + dilations) < 1:
        return None
    axes = []
    for axis, (extent, size, stride, dilation) in enumerate(zip(extents, sizes, strides, dilations, strict=True)):
        if size is None:
            axes.append(_KernelAxis(extent, range(extent), min(stride, extent) if is_transposed else 1))
        elif is_transposed:
            axes.append(_KernelAxis(extent, range(min(extent, size * stride)), min(stride, extent)))
        else:
            before, after = pads[2 * axis : 2 * axis + 2]
            axes.append(_KernelAxis(extent, _positions_on_input(extent, size, stride, dilation, before, after)))
    return tuple(axes)


def _positions_on_input(extent: int, size: int, stride: int, dilation: int, before: int, after: int) -> range:
    """Padding adds nothing to a sum, so this takes the first window that starts on the input, or else the last."""
    last_window = (size + before + after - (extent - 1) * dilation - 1) // stride
    start = min(math.ceil(before / stride), last_window) * stride - before
    return range(max(0, math.ceil(-start / dilation)), min(extent, math.ceil((size - start) / dilation)))


def _numbers(operator: Operator, name: str) -> tuple[int, ...]:
    numbers = operator.attributes.get(name)
    return numbers if isinstance(numbers, tuple) else ()


def _overflowing_channels(convolution: _Convolution) -> list[tuple[int, int, int]]:
    """(channel, its bias, the sum that it can reach) for each output channel that can leave the accumulator."""
    import numpy as np

    # A splat of any shape takes a few bytes of the file, so walking it would take time out of all proportion.
    if convolution.weight.splat and (convolution.weight.type.element_count or 0) > _CHUNK_ELEMENTS:
        return []
    positive, negative = _weight_sums(convolution)
    least_input, greatest_input = convolution.input_range
    biases = np.broadcast_to(np.ravel(np.asarray(convolution.bias.numpy(), np.int64)), convolution.output_channels)
    # The bias is added last, so the sum must fit both with it and without it.
    highest = (positive * greatest_input + negative * least_input).max(axis=1) + np.maximum(biases, 0)
    lowest = (positive * least_input + negative * greatest_input).min(axis=1) + np.minimum(biases, 0)
    least, greatest = convolution.accumulator_range
    reached = np.where(highest > greatest, highest, lowest)
    channels = np.flatnonzero((highest > greatest) | (lowest < least))
    return [(int(channel), int(biases[channel]), int(reached[channel])) for channel in channels]


def _weight_sums(convolution: _Convolution) -> tuple[Array, Array]:
    """The sums of the positive weights and of the negative ones, by output channel and phase."""
    import numpy as np

    phases = math.prod(axis.phases for axis in convolution.kernel)
    positive = np.zeros(convolution.output_channels * phases, np.int64)
    negative = np.zeros_like(positive)
    for first_row, rows in _rows(convolution):
        sums, is_used = _places(convolution, first_row + np.arange(len(rows)))
        np.add.at(positive, sums, np.maximum(rows, 0).sum(axis=1, dtype=np.int64) * is_used)
        np.add.at(negative, sums, np.minimum(rows, 0).sum(axis=1, dtype=np.int64) * is_used)
    return positive.reshape(-1, phases), negative.reshape(-1, phases)


def _rows(convolution: _Convolution) -> Iterator[tuple[int, Array]]:
    """The weights less their zero point, as rows of input channels: many rows at a time, or a long one in pieces."""
    import numpy as np

    weight, width = convolution.weight, convolution.input_channels
    row_count, rows_at_once = (weight.type.element_count or 0) // width, max(1, _CHUNK_ELEMENTS // width)
    for first_row in range(0, row_count, rows_at_once):
        count = min(rows_at_once, row_count - first_row)
        start, stop = first_row * width, (first_row + count) * width
        for position in range(start, stop, _CHUNK_ELEMENTS):
            length = min(_CHUNK_ELEMENTS, stop - position)
            stored = elements(weight, 0, 1).repeat(length) if weight.splat else elements(weight, position, length)
            yield first_row, stored.astype(np.int16).reshape(count, -1) - convolution.weight_zero_point


def _places(convolution: _Convolution, rows: Array) -> tuple[Array, Array]:
    """For each row, the number of the sum that it belongs to, and whether it counts in that sum."""
    import numpy as np

    extents = [axis.extent for axis in convolution.kernel]
    if convolution.is_depthwise:
        *positions, sums = np.unravel_index(rows, [*extents, convolution.output_channels])
    else:
        sums, *positions = np.unravel_index(rows, [convolution.output_channels, *extents])
    is_used = np.ones(len(rows), np.bool_)
    for axis, position in zip(convolution.kernel, positions, strict=True):
        is_used &= (position >= axis.used.start) & (position < axis.used.stop)
        sums = sums * axis.phases + position % axis.phases
    return sums, is_used
