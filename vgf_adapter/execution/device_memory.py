"""A tensor as it lies in a resource's memory: little-endian, and packed unless the resource has strides."""

from __future__ import annotations

from itertools import pairwise
from typing import cast

import numpy as np

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.tensors import element_bytes
from vgf_adapter.ir import Resource, TensorType
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.types import memory_bytes
from vgf_adapter.ir.walk import resources_behind


def memory_size(tensor_type: TensorType, strides: tuple[int, ...]) -> int:
    """With the strides' padding. Raises `UsageError` if the type or the strides do not tell."""
    element_bytes(tensor_type.dtype)
    size = memory_bytes(tensor_type, strides)
    if size is None:
        with_strides = f" with the strides {list(strides)}" if strides else ""
        raise UsageError(f"cannot run: the size of a resource that is {tensor_type}{with_strides} is unknown")
    return size


def to_memory(packed: bytes, tensor_type: TensorType, strides: tuple[int, ...]) -> bytes:
    """Spreads packed elements out by the strides, with zeros between them."""
    if not strides:
        return packed
    memory = bytearray(memory_size(tensor_type, strides))
    elements = _elements(memory, tensor_type, strides)
    elements[...] = np.frombuffer(packed, elements.dtype).reshape(elements.shape)
    return bytes(memory)


def from_memory(memory: bytes, tensor_type: TensorType, strides: tuple[int, ...]) -> bytes:
    """The packed elements. Memory past the end of what is given holds zeros."""
    size = memory_size(tensor_type, strides)
    memory = memory[:size].ljust(size, b"\0")
    return _elements(memory, tensor_type, strides).tobytes() if strides else memory


def through_aliases(packed: bytes, resource: Resource) -> bytes:
    """The elements that a resource shows, given those of the tensor that was first written to its memory."""
    for earlier, later in pairwise(reversed(list(resources_behind(resource)))):
        if later.is_alias:
            packed = from_memory(to_memory(packed, earlier.type, earlier.strides), later.type, later.strides)
    return packed


def _elements(memory: bytes | bytearray, tensor_type: TensorType, strides: tuple[int, ...]) -> Array:
    shape = cast("tuple[int, ...]", tensor_type.shape)
    return np.ndarray(shape, f"<u{element_bytes(tensor_type.dtype)}", memory, strides=strides)
