"""The kernels that take indexes. As in ExecuTorch, only `index` and `index_put` count negative ones from the end."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from vgf_adapter.execution.kernels.result_checks import KernelFailedError, require_size
from vgf_adapter.ir import ArgumentList, Operator, TensorType
from vgf_adapter.ir.arrays import Array

_ALONG_ONE_AXIS = ("aten::gather", "aten::index_select", "aten::scatter", "aten::scatter_add", "aten::scatter_reduce")
_ALONG_EACH_AXIS = ("aten::index", "aten::index_put", "aten::index_put_")
_MASK_TYPES = ("bool", "uint8")


def index_limit(call: Operator, position: int) -> int | None:
    """How many values `call.inputs[position]` may take, from 0. None unless it indexes an axis of known size."""
    name, shape = call.input_names[position], call.inputs[0].type.shape
    axis: object = None
    if call.name == "aten::embedding" and name == "indices":
        axis = 0
    elif call.name in _ALONG_ONE_AXIS and name == "index":
        axis = call.attributes.get("dim")
    elif call.name in _ALONG_EACH_AXIS and name.startswith("indices["):
        axis = _indexed_axes(call).get(name)
    if shape is None or not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
        return None
    return shape[axis]


def _indexed_axes(call: Operator) -> dict[str, int]:
    """By input name. A gap in the list passes over one axis, and a mask over as many as it has."""
    listed = call.attributes.get("indices")
    axes, axis = {}, 0
    for place in range(len(listed.items if isinstance(listed, ArgumentList) else call.inputs)):
        operand = call.input(f"indices[{place}]")
        if operand is not None and operand.type.dtype in _MASK_TYPES:
            axis += len(operand.type.shape or ())
        else:
            axes[f"indices[{place}]"] = axis
            axis += 1
    return axes


def embedding(weight: Array, indices: Array, *_training_options: Any) -> Array:
    """The rows of a table. Only those are read."""
    return np.asarray(weight[_in_range(indices, len(weight), "the embedding's table")])


def index_select(tensor: Array, dim: int, indexes: Array) -> Array:
    """Whole slices along one axis."""
    tensor = np.atleast_1d(tensor)
    # `take` would first copy a table that is not contiguous or not aligned.
    chosen = _in_range(indexes.ravel(), tensor.shape[dim], f"axis {dim}")
    return index(tensor, [*[None] * (dim % tensor.ndim), chosen])


def gather(tensor: Array, dim: int, indexes: Array, _sparse_grad: bool) -> Array:
    """One element for each index. The other axes do not broadcast, and `indexes` may be shorter along them."""
    tensor, indexes = np.atleast_1d(tensor, indexes)
    if indexes.ndim != tensor.ndim:
        raise KernelFailedError(f"the indexes have rank {indexes.ndim}, and the tensor has rank {tensor.ndim}")
    places: list[Array] = list(np.indices(indexes.shape, sparse=True))
    places[dim] = _in_range(indexes, tensor.shape[dim], f"axis {dim}")
    return np.asarray(tensor[tuple(places)])


def index(tensor: Array, indices: Sequence[Array | None]) -> Array:
    """`tensor[indices]`, where None stands for a whole axis."""
    return np.asarray(tensor[_subscript(tensor, indices)])


def index_put(tensor: Array, indices: Sequence[Array | None], values: Array, accumulate: bool) -> Array:
    """A copy of the tensor after `tensor[indices] = values`, or after `+=`."""
    require_size(indexed_count(tensor, indices), TensorType("int64", None))
    result = tensor.copy()
    if accumulate:
        np.add.at(result, _subscript(tensor, indices), values)
    else:
        result[_subscript(tensor, indices)] = values
    return result


def indexed_count(tensor: Array, indices: Sequence[Array | None]) -> int:
    """The number of elements in `tensor[indices]`."""
    parts = _subscript(tensor, indices)
    whole = [size for size, part in zip(tensor.shape, parts, strict=True) if isinstance(part, slice)]
    chosen = np.broadcast_shapes(*(part.shape for part in parts if not isinstance(part, slice)))
    return math.prod((*whole, *chosen))


def _subscript(tensor: Array, indices: Sequence[Array | None]) -> tuple[Any, ...]:
    """An array of indexes or a whole slice, for each axis."""
    parts: list[Any] = []
    for each in indices:
        axis = len(parts)
        if each is None:
            parts.append(slice(None))
        elif each.dtype.name not in _MASK_TYPES:
            parts.append(_in_range(each, tensor.shape[axis], f"axis {axis}", may_be_negative=True))
        elif each.shape == tensor.shape[axis : axis + each.ndim]:
            parts += each.nonzero()
        else:
            raise KernelFailedError(f"a mask of the shape {list(each.shape)} does not fit {list(tensor.shape)}")
    return (*parts, *[slice(None)] * (tensor.ndim - len(parts)))


def _in_range(indexes: Array, size: int, place: str, may_be_negative: bool = False) -> Array:
    if indexes.dtype.kind != "i":
        raise KernelFailedError(f"indexes must be signed integers, not {indexes.dtype.name}")
    least = -size if may_be_negative else 0
    outside = indexes[(indexes < least) | (indexes >= size)]
    if outside.size:
        raise KernelFailedError(f"index {outside[0]} is out of range for {place}, which takes {least} to {size - 1}")
    return indexes
