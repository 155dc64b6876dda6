"""The result shapes of the PyTorch kernels that an ExecuTorch program runs on the CPU.

They carry an input's size to the delegates that come after. A kernel that is not here leaves its results open.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from vgf_adapter.ir import ArgumentList, Operator
from vgf_adapter.ir.types import shape_text
from vgf_adapter.tosa.shapes.operator_shapes import Shape

Sizes = Sequence[int]
Arguments = Mapping[str, Any]
"""By PyTorch's names. A tensor is given by its sizes."""

_SAME_SHAPE = """
    _clone_dim_order _d2h_copy _h2d_copy _log_softmax _softmax _to_copy _to_dim_order_copy abs acos acosh alias_copy
    asin asinh atan atanh bitwise_not ceil clone copy copy_ cos cosh cumsum dequantize_per_channel dequantize_per_tensor
    dequantize_per_token detach_copy elu erf exp expm1 fill flip floor full_like gelu hardtanh index_put index_put_
    isinf isnan leaky_relu lift_fresh_copy log log10 log1p log2 logical_not logit neg quantize_per_channel
    quantize_per_tensor quantize_per_token reciprocal relu roll round rsqrt scatter scatter_add select_scatter sigmoid
    sign sin sinh slice_scatter softmax sort sqrt tan tanh tril trunc
"""
_NORMALISING = "_native_batch_norm_legit _native_batch_norm_legit_no_training native_group_norm native_layer_norm"
_BROADCASTING = """
    add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor clamp div eq floor_divide fmod
    ge gt le logical_and logical_or logical_xor lt masked_fill maximum minimum mul ne pow remainder rsub sub where
"""
_KEEPS_SHAPE = frozenset(_SAME_SHAPE.split())
_KEEPS_SHAPE_OF_FIRST_RESULT = frozenset(_NORMALISING.split())
_BROADCASTS = frozenset(_BROADCASTING.split())
_KNOWN_LIBRARIES = ("aten", "cortex_m", "dim_order_ops", "et_copy", "quantized_decomposed")
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "executorch_prim::add": int.__add__,
    "executorch_prim::sub": int.__sub__,
    "executorch_prim::mul": int.__mul__,
    "executorch_prim::floordiv": int.__floordiv__,
    "executorch_prim::mod": int.__mod__,
    "executorch_prim::sym_max": max,
    "executorch_prim::sym_min": min,
}
_UNKNOWN = object()
"""Stands for a number that is not known. It is not None, which to PyTorch means the argument's default."""
# A size that is not known, or an argument that is missing or makes no sense, ends a formula with one of these.
_CANNOT_TELL = (ArithmeticError, LookupError, TypeError, ValueError)


class KernelSizeError(Exception):
    """The sizes of a call's arguments do not fit each other."""


def keeps_shape(operator: Operator) -> bool:
    """Whether it is a kernel whose results have the shape of its first input."""
    return _own_name(operator) in _KEEPS_SHAPE and bool(operator.inputs and operator.outputs)


def kernel_results(
    operator: Operator, inputs: Sequence[Shape | None], numbers: Mapping[str, int]
) -> list[Shape | None]:
    """The shapes of a call's results, as far as they are known. `numbers` has the sizes that the method computed.

    Raises `KernelSizeError` where the kernel is sure to refuse these sizes.
    """
    name = _own_name(operator)
    if keeps_shape(operator):
        return [inputs[0]] * len(operator.outputs)
    if name in _KEEPS_SHAPE_OF_FIRST_RESULT:
        return list(inputs[:1])
    if name in _BROADCASTS:
        return [_broadcast(inputs)]
    # How many elements a mask picks depends on its values.
    if name not in _FORMULAS or (name == "index" and any(each.type.dtype == "bool" for each in operator.inputs[1:])):
        return []
    try:
        shape = tuple(_FORMULAS[name](_arguments(operator, inputs, numbers)))
    except _CANNOT_TELL:
        return []
    if not all(size is None or type(size) is int for size in shape):
        return []
    if any(size is not None and size < 0 for size in shape):
        raise KernelSizeError(f"the result would be {shape_text(shape)}")
    return [shape] * len(operator.outputs)


def kernel_number(operator: Operator, inputs: Sequence[Shape | None], numbers: Mapping[str, int]) -> int | None:
    """The result of a call that reads a tensor's size, or computes with such sizes."""
    if operator.name != "aten::sym_size" and operator.name not in _ARITHMETIC:
        return None
    try:
        given = _arguments(operator, inputs, numbers)
        if operator.name == "aten::sym_size":
            result = given["self"][given["dim"]]
        else:
            result = _ARITHMETIC[operator.name](given["a"], given["b"])
    except _CANNOT_TELL:
        return None
    return result if type(result) is int and abs(result) < 1 << 63 else None


def _own_name(operator: Operator) -> str | None:
    library, _, name = operator.name.partition("::")
    return name if library in _KNOWN_LIBRARIES else None


def _arguments(operator: Operator, inputs: Sequence[Shape | None], numbers: Mapping[str, int]) -> Arguments:
    """Puts together again each list whose items the reader split between attributes and inputs."""
    given: dict[str, object] = {
        name: value.items if isinstance(value, ArgumentList) else value for name, value in operator.attributes.items()
    }
    items: dict[str, dict[int, object]] = {}
    for name, value, shape in zip(operator.input_names, operator.inputs, inputs, strict=True):
        list_name, _, position = name.removesuffix("]").partition("[")
        is_tensor = bool(shape) and (not position or list_name in ("tensors", "indices"))
        argument = shape if is_tensor else numbers.get(value.id, _UNKNOWN)
        if position:
            items.setdefault(list_name, {})[int(position)] = argument
        else:
            given[name] = argument
    for name, known in items.items():
        listed = operator.attributes.get(name)
        fixed = listed.items if isinstance(listed, ArgumentList) else [...] * len(known)
        given[name] = [known.get(position, item) for position, item in enumerate(fixed)]
    return given


def _broadcast(shapes: Sequence[Shape | None]) -> Shape | None:
    """PyTorch lines shapes up at their last dimensions."""
    ranked = [shape[::-1] for shape in shapes if shape is not None]
    if not ranked or len(ranked) < len(shapes):
        return None
    result: list[int | None] = []
    for sizes in zip_longest(*ranked, fillvalue=1):
        large = set(sizes) - {1, None}
        if len(large) > 1:
            raise KernelSizeError(f"{' and '.join(map(shape_text, shapes))} do not broadcast")
        result.append(large.pop() if large else (None if None in sizes else 1))
    return tuple(reversed(result))


def _with_size(shape: Sizes, axis: int, *sizes: int) -> list[int]:
    """The shape with one dimension replaced, or removed if no size is given."""
    axis = range(len(shape))[axis]
    return [*shape[:axis], *sizes, *shape[axis + 1 :]]


def _for_each_axis(values: Sizes, count: int) -> Sizes:
    return list(values) * count if len(values) == 1 else values


def _require_equal(what: str, size: int | None, wanted: int | None) -> None:
    if None not in (size, wanted) and size != wanted:
        raise KernelSizeError(f"{what} are {size}, but must be {wanted}")


def _require_window_fits(size: int, least: int) -> None:
    if size < least:
        raise KernelSizeError(f"a height or width is {size}, but the window needs {least}")


def _product(left: Sizes, rows: int, columns: int) -> Sizes:
    """Of a matrix, or a batch of them, with one of `rows` by `columns`."""
    _require_equal("the input's columns", left[-1], rows)
    return [*left[:-1], columns]


def _convolution(given: Arguments) -> Sizes:
    (batch, channels, *sizes), weight = given["input"], given["weight"]
    _require_equal(
        "the input's channels", channels, weight[0] if given["transposed"] else weight[1] * int(given["groups"])
    )
    stride, padding, dilation, extra = (
        _for_each_axis(given[name], len(sizes)) for name in ("stride", "padding", "dilation", "output_padding")
    )
    result = [batch, weight[1] * int(given["groups"]) if given["transposed"] else weight[0]]
    for axis, size in enumerate(sizes):
        reach = dilation[axis] * (weight[2 + axis] - 1) + 1 - 2 * padding[axis]
        if given["transposed"]:
            result.append((size - 1) * stride[axis] + reach + extra[axis])
        else:
            _require_window_fits(size, reach)
            result.append((size - reach) // stride[axis] + 1)
    return result


def _pool(given: Arguments) -> Sizes:
    kernel, padding = _for_each_axis(given["kernel_size"], 2), _for_each_axis(given["padding"], 2)
    stride, dilation = _for_each_axis(given["stride"] or kernel, 2), _for_each_axis(given.get("dilation", [1]), 2)
    result = list(given["self"][:-2])
    for axis, size in enumerate(given["self"][-2:]):
        reach = dilation[axis] * (kernel[axis] - 1) + 1 - 2 * padding[axis]
        _require_window_fits(size, reach - (stride[axis] - 1 if given["ceil_mode"] else 0))
        steps, rest = divmod(size - reach, stride[axis])
        # In ceil mode a last, partial window counts, unless it would start in the padding.
        has_partial = given["ceil_mode"] and rest > 0 and (steps + 1) * stride[axis] < size + padding[axis]
        result.append(steps + (2 if has_partial else 1))
    return result


def _reduction(given: Arguments) -> Sizes:
    shape, dim = given["self"], given.get("dim")
    every_axis = range(len(shape))
    axes = [every_axis[axis] for axis in ([dim] if isinstance(dim, int) else dim or every_axis)]
    if given.get("keepdim"):
        return [1 if axis in axes else size for axis, size in enumerate(shape)]
    return [size for axis, size in enumerate(shape) if axis not in axes]


def _view(given: Arguments) -> Sizes:
    count, sizes = math.prod(given["self"]), given["size"]
    result = [count // -math.prod(sizes) if size == -1 else size for size in sizes]
    if math.prod(result) != count:
        raise KernelSizeError(f"{shape_text(given['self'])} has {count} elements, which do not fill {list(sizes)}")
    return result


def _expand(given: Arguments) -> Sizes:
    shape, sizes = given["self"], given["size"]
    return [shape[axis - len(sizes)] if size == -1 else size for axis, size in enumerate(sizes)]


def _transpose(given: Arguments) -> Sizes:
    shape, first, second = list(given["self"]), given["dim0"], given["dim1"]
    shape[first], shape[second] = shape[second], shape[first]
    return shape


def _squeeze(given: Arguments) -> Sizes:
    shape, dim = given["self"], given["dim"]
    axes = [range(len(shape))[axis] for axis in ([dim] if isinstance(dim, int) else dim)]
    return [size for axis, size in enumerate(shape) if axis not in axes or size > 1]


def _unsqueeze(given: Arguments) -> Sizes:
    shape = given["self"]
    axis = range(len(shape) + 1)[given["dim"]]
    return [*shape[:axis], 1, *shape[axis:]]


def _slice(given: Arguments) -> Sizes:
    shape, axis = given["self"], given["dim"]
    return _with_size(shape, axis, len(range(shape[axis])[given["start"] : given["end"] : given["step"]]))


def _cat(given: Arguments) -> Sizes:
    shapes, axis = given["tensors"], given["dim"]
    return _with_size(shapes[0], axis, sum(shape[axis] for shape in shapes))


def _index(given: Arguments) -> Shape:
    """Only for integer indices on the first dimensions. With a gap among them, the shape stays open."""
    indices = given["indices"]
    return (*(_broadcast([tuple(index) for index in indices]) or ()), *given["self"][len(indices) :])


def _pad(shape: Sizes, padding: Sizes) -> Sizes:
    """The padding starts at the last dimension."""
    padded = list(shape)
    for position, amount in enumerate(padding):
        padded[-1 - position // 2] += amount
    return padded


def _upsample(given: Arguments) -> Sizes:
    batch, channels, *sizes = given["input"]
    if given["output_size"] is None:
        factors = given["scale_factors"]
        return [batch, channels, *(int(size * factor) for size, factor in zip(sizes, factors, strict=True))]
    return [batch, channels, *given["output_size"]]


_FORMULAS: dict[str | None, Callable[[Arguments], Sequence[int | None]]] = {
    **dict.fromkeys(("amax", "amin", "argmax", "argmin", "max", "mean", "min", "prod", "sum", "var"), _reduction),
    **dict.fromkeys(("avg_pool2d", "max_pool2d_with_indices"), _pool),
    **dict.fromkeys(("upsample_bilinear2d", "upsample_nearest2d"), _upsample),
    **dict.fromkeys(("mm", "bmm"), lambda given: _product(given["self"], *given["mat2"][-2:])),
    **dict.fromkeys(("empty", "full", "ones", "zeros"), lambda given: given["size"]),
    **dict.fromkeys(("reflection_pad2d", "replication_pad2d"), lambda given: _pad(given["self"], given["padding"])),
    "_adaptive_avg_pool2d": lambda given: [*given["self"][:-2], *given["output_size"]],
    "_cdist_forward": lambda given: [
        *(_broadcast([given["x1"][:-2], given["x2"][:-2]]) or ()),
        given["x1"][-2],
        given["x2"][-2],
    ],
    "addmm": lambda given: _product(given["mat1"], *given["mat2"]),
    "arange": lambda given: [len(range(given.get("start", 0), given["end"], given.get("step", 1)))],
    "cat": _cat,
    "constant_pad_nd": lambda given: _pad(given["self"], given["pad"]),
    "convolution": _convolution,
    "embedding": lambda given: [*given["indices"], given["weight"][1]],
    "expand_copy": _expand,
    "gather": lambda given: given["index"],
    "grid_sampler_2d": lambda given: [*given["input"][:2], *given["grid"][1:3]],
    "index": _index,
    "index_select": lambda given: _with_size(given["self"], given["dim"], math.prod(given["index"])),
    "linear": lambda given: _product(given["input"], *given["weight"][::-1]),
    "permute_copy": lambda given: [given["self"][axis] for axis in given["dims"]],
    "select_copy": lambda given: _with_size(given["self"], given["dim"]),
    "slice_copy": _slice,
    "squeeze_copy": _squeeze,
    "topk": lambda given: _with_size(given["self"], given["dim"], given["k"]),
    "transpose_copy": _transpose,
    "unsqueeze_copy": _unsqueeze,
    "view_copy": _view,
}
