"""The formula of each TOSA 1.0 operator that is no data layout operator. One that is missing needs only its pattern."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, cast

from vgf_adapter.ir.types import shape_text
from vgf_adapter.tosa import specification
from vgf_adapter.tosa.shapes import data_layout
from vgf_adapter.tosa.shapes.operator_shapes import Elements, Formula, OperatorShapes, dimension_terms, evaluate

_OUTPUT = "window.output-shape"


class _Axis(NamedTuple):
    """One spatial dimension."""

    position: int
    letter: str
    """D, H or W, as in the symbols `IH`, `KH` and `OH`."""
    padding: int
    """Before and after, together."""
    stride: int


def convolution(operator: OperatorShapes) -> None:
    """CONV2D, CONV3D and DEPTHWISE_CONV2D."""
    _require_bias(operator)
    if not _require_parameters(operator, {"pad": 0, "stride": 1, "dilation": 1}):
        return
    for axis in _axes(operator, "pad"):
        kernel = operator.symbols.get(f"K{axis.letter}")
        if kernel is not None:
            window = (kernel - 1) * operator.integers("dilation")[axis.position] + 1
            if not _slide(operator, axis, window):
                return


def transpose_convolution(operator: OperatorShapes) -> None:
    """TRANSPOSE_CONV2D, whose padding may be negative."""
    _require_bias(operator)
    out_pad, kernels = operator.integers("out_pad"), operator.shapes["weight"][1:3]
    fits = all(kernel is None or min(out_pad[2 * i : 2 * i + 2]) > -kernel for i, kernel in enumerate(kernels))
    message = f"out_pad is {list(out_pad)}; each must be above minus the kernel's size, {list(kernels)}"
    operator.require(fits, "window.pad", message)
    if not (_require_parameters(operator, {"stride": 1}) and fits):
        return
    for position, letter, padding, stride in _axes(operator, "out_pad"):
        size, kernel = operator.symbols.get(f"I{letter}"), kernels[position]
        if size is not None and kernel is not None:
            formula = f"(I{letter} {size} - 1) * stride {stride} + padding {padding} + kernel {kernel}"
            if not operator.define(f"O{letter}", (size - 1) * stride + padding + kernel, _OUTPUT, formula):
                return


def pool(operator: OperatorShapes) -> None:
    """AVG_POOL2D and MAX_POOL2D."""
    if not _require_parameters(operator, {"pad": 0, "kernel": 1, "stride": 1}):
        return
    pad, kernel = operator.integers("pad"), operator.integers("kernel")
    message = f"pad is {list(pad)}; each must be below the kernel's size, {list(kernel)}"
    if operator.require(max(pad[:2]) < kernel[0] and max(pad[2:]) < kernel[1], "window.pad", message):
        for axis in _axes(operator, "pad"):
            if not _slide(operator, axis, kernel[axis.position]):
                return


def _require_parameters(operator: OperatorShapes, minimums: dict[str, int]) -> bool:
    sound = True
    for name, least in minimums.items():
        values, rule = operator.integers(name), "window.pad" if name == "pad" else "window.parameter"
        if not operator.require(min(values) >= least, rule, f"{name} is {list(values)}; each must be at least {least}"):
            sound = False
    return sound


def _require_bias(operator: OperatorShapes) -> None:
    length = operator.symbols.get("BC")
    channels = evaluate(dimension_terms(operator.arguments["output"].shape)[-1], operator.symbols)
    if length is not None and channels is not None:
        message = f"the bias has {length} elements; it must have 1 or {channels}, one for each output channel"
        operator.require(length in (1, channels), "convolution.bias", message)


def _axes(operator: OperatorShapes, pad_attribute: str) -> Iterator[_Axis]:
    pad, strides = operator.integers(pad_attribute), operator.integers("stride")
    for position, letter in enumerate("DHW"[-len(strides) :]):
        yield _Axis(position, letter, pad[2 * position] + pad[2 * position + 1], strides[position])


def _slide(operator: OperatorShapes, axis: _Axis, window: int) -> bool:
    """Defines the output's size along one axis, and returns whether nothing is wrong with it."""
    size = operator.symbols.get(f"I{axis.letter}")
    if size is None:
        return True
    travel = size + axis.padding - window
    terms = f"I{axis.letter} {size} + padding {axis.padding} - window {window}"
    message = f"{terms} is {travel}, which the stride {axis.stride} does not divide"
    if not operator.require(travel % axis.stride == 0, "window.remainder", message):
        return False
    formula = f"({terms}) / stride {axis.stride} + 1"
    return operator.define(f"O{axis.letter}", travel // axis.stride + 1, _OUTPUT, formula)


_WINDOW_FORMULAS: dict[str, Formula] = {
    **dict.fromkeys(("CONV2D", "CONV3D", "DEPTHWISE_CONV2D"), convolution),
    **dict.fromkeys(("AVG_POOL2D", "MAX_POOL2D"), pool),
    "TRANSPOSE_CONV2D": transpose_convolution,
}


_MAX_SIZE = 16383
_MAX_NUMERATOR = 1 << 11


class _Scaling(NamedTuple):
    numerator: int
    denominator: int
    offset: int
    border: int


def resize(operator: OperatorShapes) -> None:
    """The height, then the width, then the limit on both."""
    scale, offset, border = operator.elements("scale"), operator.elements("offset"), operator.elements("border")
    if scale and offset and border and _resize_axis(operator, "y", "H", (*scale[:2], offset[0], border[0])):
        _resize_axis(operator, "x", "W", (*scale[2:], offset[1], border[1]))
    for symbol in ("IH", "IW", "OH", "OW"):
        size = operator.symbols.get(symbol, 1)
        message = f"a height or width is {size}; each must be at most {_MAX_SIZE}"
        if not operator.require(size <= _MAX_SIZE, "resize.size", message):
            return


def _resize_axis(operator: OperatorShapes, axis: str, letter: str, parameters: Elements) -> bool:
    if None in parameters:
        return True
    scaling = _Scaling(*cast("tuple[int, ...]", parameters))
    if not _require_ranges(operator, axis, scaling):
        return False
    numerator, denominator, offset, border = scaling
    # The levels limit the ratio of these two.
    operator.symbols.update({f"scale_{axis}_n": numerator, f"scale_{axis}_d": denominator})
    size = operator.symbols.get(f"I{letter}")
    if size is None:
        return True
    steps, remainder = divmod((size - 1) * numerator - offset + border, denominator)
    formula = f"((I{letter} {size} - 1) * {numerator} - offset {offset} + border {border}) / {denominator} + 1"
    if not operator.require(remainder == 0, "resize.output-shape", f"{formula} is no whole number"):
        return False
    return operator.define(f"O{letter}", steps + 1, "resize.output-shape", formula)


def _require_ranges(operator: OperatorShapes, axis: str, scaling: _Scaling) -> bool:
    numerator = scaling.numerator
    ranges = (
        (f"scale_{axis}_n", numerator, 1, _MAX_NUMERATOR),
        (f"scale_{axis}_d", scaling.denominator, 1, 16 * numerator - 1),
        (f"offset_{axis}", scaling.offset, -numerator, 16 * numerator - 1),
        (f"border_{axis}", scaling.border, -16 * numerator, numerator - 1),
    )
    for name, value, least, most in ranges:
        message = f"{name} is {value}; it must be {least} to {most}"
        if not operator.require(least <= value <= most, "resize.parameter", message):
            return False
    return True


def broadcast(operator: OperatorShapes) -> None:
    """A dimension of 1 stretches to the size that the other inputs have."""
    shapes = [operator.shapes[name] for name in ("input1", "input2", "input3") if name in operator.shapes]
    listed = " and ".join(map(shape_text, shapes))
    message = f"the inputs are {listed}; they must have the same rank"
    if not operator.require(len(set(map(len, shapes))) == 1, "broadcast.inputs", message):
        return
    result: list[int | None] = []
    for dimension, sizes in enumerate(zip(*shapes, strict=True)):
        large = set(sizes) - {1, None}
        message = f"the inputs are {listed}; dimension {dimension} must be equal, or 1"
        if not operator.require(len(large) <= 1, "broadcast.inputs", message):
            return
        if large:
            result.append(large.pop())
        else:
            result.append(None if None in sizes else 1)
    operator.define_output(result, "broadcast.output-shape", f"{listed} broadcast to")


def reduction(operator: OperatorShapes) -> None:
    """`axis` shrinks to 1."""
    _reduce(operator, (1,))


def index_reduction(operator: OperatorShapes) -> None:
    """ARGMAX and the draft's ARGMIN, where `axis` goes."""
    _reduce(operator, ())


def _reduce(operator: OperatorShapes, kept: tuple[int, ...]) -> None:
    if operator.require_axis("input"):
        shape, axis = operator.shapes["input"], operator.integer("axis")
        result = shape[:axis] + kept + shape[axis + 1 :]
        operator.define_output(result, "reduction.output-shape", f"axis {axis} gives")


def fft(operator: OperatorShapes) -> None:
    """The table gives the outputs, but only powers of two are allowed."""
    for symbol in "HW":
        size = operator.symbols.get(symbol, 1)
        operator.require(size & (size - 1) == 0, "fft.size", f"{symbol} is {size}; it must be a power of two")


def rescale(operator: OperatorShapes) -> None:
    """There is one multiplier and shift, or one of each for every channel."""
    shape, per_channel = operator.shapes["input"], operator.integer("per_channel")
    if not operator.require(
        bool(shape) or not per_channel, "rescale.mode", "per_channel needs an input of rank 1 or more"
    ):
        return
    channels, found = shape[-1] if per_channel else 1, operator.symbols.get("NC")
    because = "the input's last dimension, as per_channel is set" if per_channel else "as per_channel is not set"
    message = f"multiplier and shift have {found} elements; they must have {channels}, {because}"
    operator.require(None in (channels, found) or channels == found, "operand.shape", message)


_BROADCASTING = specification.operator_names("elementwise-binary", "elementwise-ternary", "comparison")
FORMULAS: dict[str, Formula] = {
    **_WINDOW_FORMULAS,
    **data_layout.FORMULAS,
    **{name: broadcast for name in _BROADCASTING if name != "TABLE"},
    **dict.fromkeys(specification.operator_names("reduction"), reduction),
    **dict.fromkeys(("FFT2D", "RFFT2D"), fft),
    "ARGMAX": index_reduction,
    "RESCALE": rescale,
    "RESIZE": resize,
}
