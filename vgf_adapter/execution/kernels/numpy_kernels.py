"""The kernels that exports commonly leave on the CPU. Each takes its arguments in the order of PyTorch's schema."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from vgf_adapter.execution.kernels import indexing
from vgf_adapter.execution.kernels.convolution import convolution, convolution_shape
from vgf_adapter.execution.kernels.result_checks import KernelFailedError
from vgf_adapter.ir.arrays import Array


class Kernel(NamedTuple):
    """How to compute an operator. The caller casts what it returns to the declared types."""

    compute: Callable[..., Any]
    operands: int = 0
    """How many of the first arguments are brought to one type beforehand."""
    result_size: Callable[..., int] | None = None
    """The elements of the result, from the same arguments, if it can allocate more than it was given."""
    compares: bool = False
    """Whether that one type is the operands' common type. Otherwise it is the result's."""


def _elementwise(compute: Callable[..., Any], operands: int, compares: bool = False) -> Kernel:
    return Kernel(compute, operands, lambda *arguments: _broadcast_count(*arguments[:operands]), compares)


def _broadcast_count(*operands: Any) -> int:
    return math.prod(np.broadcast_shapes(*map(np.shape, operands)))


def _number(argument: Any) -> float:
    """In a number's place, a tensor would be broadcast and text would be repeated, each to any size."""
    array = np.asarray(argument)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise KernelFailedError("an argument that must be one number is not")
    number: float = array.item()
    return number


def _clamp(tensor: Array, least: Array | None, greatest: Array | None) -> Array:
    tensor = tensor if least is None else np.maximum(tensor, least)
    return tensor if greatest is None else np.minimum(tensor, greatest)


def _addmm(bias: Array, left: Array, right: Array, beta: Array, alpha: Array) -> Any:
    if (left.ndim, right.ndim) != (2, 2):
        raise KernelFailedError("the factors must be matrices")
    product = _number(alpha) * (left @ right)
    # With a beta of 0, even a NaN in the bias is ignored.
    return product + beta * np.broadcast_to(bias, product.shape) if beta else product


def _arange_count(start: float, end: float, step: float) -> int:
    start, end, step = map(_number, (start, end, step))
    if step == 0 or (end - start) * step < 0:
        raise KernelFailedError(f"steps of {step} do not lead from {start} to {end}")
    return math.ceil((end - start) / step)


def _arange(start: float, end: float, step: float) -> Array:
    return start + step * np.arange(_arange_count(start, end, step))


def _full(size: Sequence[int], value: float) -> Array:
    return np.broadcast_to(value, size)


def _expand(tensor: Array, size: Sequence[int], _implicit: bool) -> Array:
    own = (-1,) * (len(size) - tensor.ndim) + tensor.shape
    return np.broadcast_to(tensor, [old if new == -1 else new for old, new in zip(own, size, strict=True)])


def _cat(tensors: Sequence[Array], dim: int) -> Array:
    # PyTorch lets a tensor of the shape [0] join tensors of any shape.
    return np.concatenate([tensor for tensor in tensors if tensor.shape != (0,)] or tensors[:1], dim)


def _slice(tensor: Array, dim: int, start: int | None, end: int | None, step: int) -> Array:
    if step < 1:
        raise KernelFailedError(f"the step must be positive, and it is {step}")
    return tensor.swapaxes(0, dim)[start:end:step].swapaxes(0, dim)


def _squeeze(tensor: Array, dims: Any) -> Array:
    tensor = np.atleast_1d(tensor)
    return tensor.squeeze(tuple(dim for dim in np.ravel(dims) if tensor.shape[dim] == 1))


def _copy_index(stack: Array, item: Array, index: int) -> Array:
    if not 0 <= index <= len(stack):
        raise KernelFailedError(f"index {index} is out of range for a stack of {len(stack)}")
    return np.stack([*stack[:index], item, *stack[index + 1 :]])


def _cumsum(tensor: Array, dim: int, _dtype: int | None) -> Array:
    return np.cumsum(tensor, dim, np.float64 if tensor.dtype.kind == "f" else np.int64)


def _mean(tensor: Array, dims: Sequence[int] | None, keepdim: bool, _dtype: int | None) -> Any:
    array: Any = np.atleast_1d(tensor)
    total = array.sum(tuple(dims) if dims else None, np.float64, keepdims=keepdim)
    return total / (tensor.size // max(total.size, 1))


def _sort(tensor: Array, dim: int, descending: bool) -> tuple[Array, Array]:
    """Equal elements keep their order, and NaN is the greatest."""
    tensor = np.atleast_1d(tensor)
    if descending:
        order = tensor.shape[dim] - 1 - np.flip(np.argsort(np.flip(tensor, dim), dim, "stable"), dim)
    else:
        order = np.argsort(tensor, dim, "stable")
    return np.take_along_axis(tensor, order, dim), order


def _topk(tensor: Array, k: int, dim: int, largest: bool, _sorted: bool) -> tuple[Array, ...]:
    values, order = _sort(tensor, dim, largest)
    if not 0 <= k <= values.shape[dim]:
        raise KernelFailedError(f"k is {k}, but axis {dim} has {values.shape[dim]} elements")
    return _slice(values, dim, 0, k, 1), _slice(order, dim, 0, k, 1)


def _searchsorted(
    sequence: Array, values: Array, _out_int32: bool, right: bool, side: str | None, sorter: Array | None
) -> Array:
    if sorter is not None:
        sequence = indexing.gather(sequence, -1, sorter, False)
    if sequence.ndim > 1 and sequence.shape[:-1] != values.shape[:-1]:
        raise KernelFailedError("the sequence and the values may differ only in their last axis")
    places = np.empty(values.shape, np.int64)
    for row in np.ndindex(sequence.shape[:-1]):
        places[row] = np.searchsorted(sequence[row], values[row], "right" if right or side == "right" else "left")
    return places


def _quantize(tensor: Array, scale: Any, zero_point: Any, least: int, greatest: int, _dtype: int) -> Any:
    # ExecuTorch multiplies by the reciprocal, which can round another way than a division.
    steps = np.rint(tensor.astype(np.float32, copy=False) * (np.float32(1) / np.float32(scale)))
    return np.clip(np.nan_to_num(steps).astype(np.float64) + zero_point, _number(least), _number(greatest))


def _dequantize(tensor: Array, scale: Any, zero_point: Any, *_range_and_types: Any) -> Any:
    return np.subtract(tensor, np.float32(zero_point), dtype=np.float32) * np.float32(scale)


def _per_channel(per_tensor: Callable[..., Any]) -> Kernel:
    def compute(tensor: Array, scales: Array, zero_points: Array | None, axis: int, *rest: Any) -> Any:
        shape = [1] * tensor.ndim
        shape[axis] = tensor.shape[axis]
        return per_tensor(
            tensor, scales.reshape(shape), 0 if zero_points is None else zero_points.reshape(shape), *rest
        )

    return Kernel(compute)


def _on_numbers(compute: Callable[..., Any]) -> Kernel:
    return Kernel(lambda *numbers: compute(*map(_number, numbers)))


_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_SAME_VALUES = Kernel(lambda tensor, *_layout: tensor)
_RESHAPE = Kernel(lambda tensor, size: tensor.reshape(size))
_ZEROS = Kernel(lambda size, _layout: _full(size, 0))

_ATEN = {
    **{name: _elementwise(getattr(operator, name), 2, compares=True) for name in _COMPARISONS},
    "abs": _elementwise(np.abs, 1),
    "add": _elementwise(lambda left, right, alpha: left + alpha * right, 3),
    "atan2": _elementwise(np.arctan2, 2),
    "bitwise_and": _elementwise(np.bitwise_and, 2),
    "bitwise_not": _elementwise(np.invert, 1),
    "bitwise_or": _elementwise(np.bitwise_or, 2),
    "clamp": _elementwise(_clamp, 3),
    "logical_and": Kernel(np.logical_and, result_size=_broadcast_count),
    "logical_not": Kernel(np.logical_not),
    "logical_or": Kernel(np.logical_or, result_size=_broadcast_count),
    "maximum": _elementwise(np.maximum, 2),
    "minimum": _elementwise(np.minimum, 2),
    "mul": _elementwise(np.multiply, 2),
    "neg": _elementwise(np.negative, 1),
    "relu": _elementwise(lambda tensor: np.maximum(tensor, tensor.dtype.type(0)), 1),
    "sub": _elementwise(lambda left, right, alpha: left - alpha * right, 3),
    "where": _elementwise(np.where, 3),
    # New tensors
    "arange.out": Kernel(lambda end: _arange(0, end, 1), result_size=lambda end: _arange_count(0, end, 1)),
    "arange.start_out": Kernel(_arange, result_size=_arange_count),
    "empty": _ZEROS,
    "empty_strided": _ZEROS,
    "full": Kernel(_full),
    "full_like": Kernel(lambda tensor, value, _layout: _full(tensor.shape, value)),
    "scalar_tensor": _SAME_VALUES,
    # Moving data
    "_to_copy": _SAME_VALUES,
    "alias_copy": _SAME_VALUES,
    "cat": Kernel(_cat, result_size=lambda tensors, _dim: sum(tensor.size for tensor in tensors)),
    "clone": _SAME_VALUES,
    "copy": Kernel(lambda target, source, _non_blocking: np.broadcast_to(source, target.shape)),
    "expand_copy": Kernel(_expand),
    "permute_copy": Kernel(np.transpose),
    "select_copy": Kernel(lambda tensor, dim, index: np.moveaxis(tensor, dim, 0)[index]),
    "slice_copy": Kernel(_slice),
    "squeeze_copy": Kernel(_squeeze),
    "unsqueeze_copy": Kernel(lambda tensor, dim: np.expand_dims(tensor, int(dim))),
    "view_copy": _RESHAPE,
    # Indexing
    "embedding": Kernel(indexing.embedding, result_size=lambda table, ids, *_: ids.size * math.prod(table.shape[1:])),
    "gather": Kernel(indexing.gather),
    "index": Kernel(indexing.index, result_size=indexing.indexed_count),
    "index_put": Kernel(indexing.index_put),
    "index_select": Kernel(
        indexing.index_select,
        result_size=lambda tensor, dim, index: index.size * math.prod(np.delete(tensor.shape or (1,), dim).tolist()),
    ),
    # Along an axis
    "argmax": Kernel(lambda tensor, dim, keepdim: np.argmax(tensor, dim, keepdims=keepdim)),
    "argmin": Kernel(lambda tensor, dim, keepdim: np.argmin(tensor, dim, keepdims=keepdim)),
    "cumsum": Kernel(_cumsum, 1),
    "mean.dtype_out": Kernel(lambda tensor, dtype: _mean(tensor, None, False, dtype), 1),
    "mean.out": Kernel(_mean, 1),
    "searchsorted": Kernel(_searchsorted, 2, compares=True),
    "sort.values": Kernel(_sort),
    "sort.values_stable": Kernel(lambda tensor, _stable, dim, descending: _sort(tensor, dim, descending)),
    "topk": Kernel(_topk),
    # Layers
    "addmm.out": Kernel(_addmm, 5, lambda _bias, left, right, *_: math.prod(left.shape[:-1] + right.shape[1:])),
    "convolution": Kernel(convolution, 3, lambda *arguments: math.prod(convolution_shape(*arguments))),
    # Numbers from tensors
    "_local_scalar_dense": Kernel(lambda tensor: tensor.flat[0]),
    "sym_numel": Kernel(np.size),
    "sym_size.int": Kernel(lambda tensor, dim: tensor.shape[dim]),
}
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in (*_COMPARISONS, "add", "sub", "mul", "neg", "floordiv", "truediv")},
    "ceil": math.ceil,
    # ExecuTorch's remainder has the sign of the dividend, as in C.
    "mod": lambda dividend, divisor: abs(dividend) % abs(divisor) * (-1 if dividend < 0 else 1),
    "round": round,
    "sym_float": float,
    "sym_int": int,
    "sym_ite": lambda condition, if_true, if_false: if_true if condition else if_false,
    "sym_max": max,
    "sym_min": min,
    "sym_not": operator.not_,
    "trunc": math.trunc,
}

NUMPY_KERNELS = {
    **{f"aten::{name}": kernel for name, kernel in _ATEN.items()},
    "aten::copy_": _ATEN["copy"],
    "aten::index_put_": _ATEN["index_put"],
    # An array has PyTorch's shape here, whatever the order of its memory.
    "dim_order_ops::_clone_dim_order": _SAME_VALUES,
    "dim_order_ops::_empty_dim_order": _ZEROS,
    "dim_order_ops::_to_dim_order_copy": _SAME_VALUES,
    **{f"executorch_prim::{name}": _on_numbers(compute) for name, compute in _ON_NUMBERS.items()},
    "executorch_prim::et_copy_index": Kernel(_copy_index),
    "executorch_prim::et_view": _RESHAPE,
    "quantized_decomposed::dequantize_per_channel": _per_channel(_dequantize),
    "quantized_decomposed::dequantize_per_tensor": Kernel(_dequantize, result_size=_broadcast_count),
    "quantized_decomposed::quantize_per_channel": _per_channel(_quantize),
    "quantized_decomposed::quantize_per_tensor": Kernel(_quantize, result_size=_broadcast_count),
}
"""By the operator's name, with its overload where overloads take other arguments."""
