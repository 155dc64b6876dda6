"""Holds a kernel to the result that its call declares. A tiny file can ask for a vast one."""

from __future__ import annotations

import math

from vgf_adapter.errors import UsageError, VgfAdapterError
from vgf_adapter.ir import TensorType
from vgf_adapter.ir.arrays import numpy_type
from vgf_adapter.support.limits import MAX_TENSOR_BYTES


class KernelFailedError(VgfAdapterError):
    """A kernel cannot work on the values that it was given, such as an index that is out of range."""


def require_size(count: int, declared: TensorType) -> None:
    """Refuses a result of `count` elements, before it is made, if that is more than is declared or than we hold."""
    if declared.element_count is not None and count > declared.element_count:
        raise KernelFailedError(f"the result has {count:,} elements, but the program declares {declared}")
    if count * numpy_type(declared.dtype).itemsize > MAX_TENSOR_BYTES:
        raise UsageError(f"it asks for {count:,} elements of {declared.dtype}, and the limit for a tensor is 2 GiB")


def require_bounded_if_empty(shape: tuple[int, ...], dtype: str) -> None:
    """An empty tensor takes no memory, but a kernel may still loop or allocate along its other axes."""
    if 0 in shape:
        require_size(math.prod(filter(None, shape)), TensorType(dtype, None))


def require_shape(shape: tuple[int, ...], declared: TensorType) -> None:
    """Refuses a result whose shape is not the declared one. A dynamic size agrees with any."""
    sizes = shape if declared.shape is None else declared.shape
    if len(sizes) != len(shape) or any(size not in (None, found) for size, found in zip(sizes, shape, strict=True)):
        raise KernelFailedError(f"the result has the shape {list(shape)}, but the program declares {declared}")
