"""The facts of an integer convolution that decide how large its sums can grow."""

from __future__ import annotations

import math
from typing import NamedTuple, cast

from vgf_adapter.analysis.advice.dataflow import integer_range, only_value
from vgf_adapter.ir import Constant, Operator, Value

CONVOLUTIONS = ("CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D")
_ZERO_POINT_TYPES = (("int8", "int8"), ("int8", "int4"), ("int16", "int8"))
_KEEPING_RANGE = ("IDENTITY", "MAX_POOL2D", "RESHAPE", "REVERSE", "SLICE", "TILE", "TRANSPOSE")
# A damaged graph can have a cycle.
_MOST_MOVES = 8


class KernelAxis(NamedTuple):
    """The kernel positions along one axis that meet in one sum."""

    extent: int
    used: range
    phases: int = 1
    """A transposed convolution's stride: positions meet in a sum only if they are a multiple of it apart."""


class Convolution(NamedTuple):
    """The weights are [output channel, *kernel, input channel], or [*kernel, output channel] if `is_depthwise`."""

    weight: Constant
    weight_zero_point: int
    bias: Constant
    is_depthwise: bool
    output_channels: int
    input_channels: int
    """Those that meet in one sum."""
    kernel: tuple[KernelAxis, ...]
    input_range: tuple[int, int]
    """After the zero point is taken off."""
    accumulator_range: tuple[int, int]

    @property
    def sum_bound(self) -> int:
        """A magnitude that no sum can pass, whatever the weights are."""
        largest_weight = 128 + abs(self.weight_zero_point)
        terms = self.input_channels * math.prod(len(axis.used) for axis in self.kernel)
        return terms * largest_weight * max(map(abs, self.input_range))


def read_convolution(operator: Operator) -> Convolution | None:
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
    return Convolution(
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


def _kernel(operator: Operator, extents: tuple[int, ...]) -> tuple[KernelAxis, ...] | None:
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
            axes.append(KernelAxis(extent, range(extent), min(stride, extent) if is_transposed else 1))
        elif is_transposed:
            axes.append(KernelAxis(extent, range(min(extent, size * stride)), min(stride, extent)))
        else:
            before, after = pads[2 * axis : 2 * axis + 2]
            axes.append(KernelAxis(extent, _positions_on_input(extent, size, stride, dilation, before, after)))
    return tuple(axes)


def _positions_on_input(extent: int, size: int, stride: int, dilation: int, before: int, after: int) -> range:
    """Padding adds nothing to a sum, so this takes the first window that starts on the input, or else the last."""
    last_window = (size + before + after - (extent - 1) * dilation - 1) // stride
    start = min(math.ceil(before / stride), last_window) * stride - before
    return range(max(0, math.ceil(-start / dilation)), min(extent, math.ceil((size - start) / dilation)))


def _numbers(operator: Operator, name: str) -> tuple[int, ...]:
    numbers = operator.attributes.get(name)
    return numbers if isinstance(numbers, tuple) else ()
