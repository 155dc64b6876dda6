"""`aten::convolution` in any number of dimensions, as one matrix product for each tap of the filter."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from vgf_adapter.execution.kernels.result_checks import KernelFailedError
from vgf_adapter.ir.arrays import Array

Sizes = Sequence[int]


def convolution_shape(
    image: Array,
    weight: Array,
    _bias: Array | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> tuple[int, ...]:
    """The shape of the result."""
    if min(*stride, *dilation, groups) < 1 or min(padding) < 0:
        raise KernelFailedError("stride, dilation and groups must be positive, and padding must not be negative")
    sizes = []
    for axis, (size, taps) in enumerate(zip(image.shape[2:], weight.shape[2:], strict=True)):
        reach = _along(dilation, axis) * (taps - 1) + 1 - 2 * _along(padding, axis)
        if transposed:
            sizes.append((size - 1) * _along(stride, axis) + reach + _along(output_padding, axis))
        else:
            sizes.append((size - reach) // _along(stride, axis) + 1)
    if min(sizes) < 1:
        raise KernelFailedError(f"a filter of {list(weight.shape)} does not fit an input of {list(image.shape)}")
    return (len(image), weight.shape[1] * groups if transposed else len(weight), *sizes)


def convolution(
    image: Array,
    weight: Array,
    bias: Array | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> Array:
    """The padding is never made, so it takes no memory however wide it is."""
    shape = convolution_shape(image, weight, bias, stride, padding, dilation, transposed, output_padding, groups)
    result = np.zeros(shape, image.dtype)
    # A transposed convolution pairs the same places, with the roles of input and result exchanged.
    dense, strided = (image.shape[2:], shape[2:]) if transposed else (shape[2:], image.shape[2:])
    for tap in np.ndindex(weight.shape[2:]):
        pairs = [
            _paired(
                dense[axis], strided[axis], _along(stride, axis), at * _along(dilation, axis) - _along(padding, axis)
            )
            for axis, at in enumerate(tap)
        ]
        written, read = zip(*(pair[::-1] if transposed else pair for pair in pairs), strict=True)
        source, target = image[_last_axes(read)], result[_last_axes(written)]
        if source.size:
            matrices = weight[_last_axes(tap)].reshape(groups, len(weight) // groups, -1)
            columns = source.reshape(len(image), groups, image.shape[1] // groups, -1)
            target += ((matrices.swapaxes(1, 2) if transposed else matrices) @ columns).reshape(target.shape)
    if bias is not None:
        result += bias.reshape(-1, *[1] * len(dense))
    return result


def _paired(dense_size: int, strided_size: int, stride: int, offset: int) -> tuple[slice, slice]:
    """Each place `i` of one axis, and `i * stride + offset` of another, where both exist."""
    first = max(0, -(offset // stride))
    end = max(first, min(dense_size, (strided_size - 1 - offset) // stride + 1))
    return slice(first, end), slice(first * stride + offset, end * stride + offset, stride)


def _last_axes(indices: Iterable[Any]) -> tuple[Any, ...]:
    return ..., *indices


def _along(sizes: Sizes, axis: int) -> int:
    """One number serves every axis."""
    return sizes[axis if len(sizes) > 1 else 0]
