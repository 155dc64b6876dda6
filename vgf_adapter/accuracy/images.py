"""An output that is an image, as both models give it: the pixels to show, their difference, and the PSNR."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vgf_adapter.execution.statistics import decibels, in_units_of
from vgf_adapter.ir.arrays import Array

_CHANNEL_COUNTS = (1, 3, 4)
_LEAST_SIDE = 8
"""More than any count of channels, so no shape fits both layouts."""
_MOST_SIDE = 256
_DETAIL_SIDE = 64
_OVERSHOOT = 0.25
"""A network that was trained on pixels of 0 to 1 strays a little past them."""


class Pixels(NamedTuple):
    """The same part of both results, in rows and columns. A value that is NaN or infinite is NaN."""

    reference: Array
    """With `measured`: one channel or three, where 0 is black and 1 is white."""
    measured: Array
    error: Array
    """The largest of any channel, in the reference's units."""


class OutputImage(NamedTuple):
    """One item of one sample. The reference is the model with the finer numbers."""

    output: int
    sample: int
    item: int | None
    """None if the batch has only one."""
    layout: str
    height: int
    width: int
    channels: int
    black: float
    white: float
    psnr_db: float | None
    """Over every pixel and channel, with `white - black` as the peak. None if the two are equal."""
    whole: Pixels
    """A large image is thinned out, and each pixel then has the largest error of those that it stands for."""
    detail: Pixels | None
    """Of a large image, the square with the most error, pixel for pixel."""
    detail_corner: tuple[int, int]
    """Its first row and column."""


def image_layout(shape: Sequence[int]) -> str | None:
    """`NCHW` or `NHWC`, by where a shape of rank 4 has its 1, 3 or 4 channels. None if it is not that of an image."""
    if len(shape) == 4 and shape[0] > 0:
        for layout, channels, sides in (("NCHW", shape[1], shape[2:]), ("NHWC", shape[3], shape[1:3])):
            if channels in _CHANNEL_COUNTS and min(sides) >= _LEAST_SIDE:
                return layout
    return None


def output_image(reference: Array, measured: Array, output: int, sample: int, needs_fit: bool) -> OutputImage:
    """The item with the most error. The reference has an image's shape. `needs_fit` if the two have other units."""
    layout = image_layout(reference.shape)
    assert layout is not None
    batches = [each.reshape(reference.shape).astype(np.float64) for each in (reference, measured)]
    wanted, found = (np.moveaxis(each, 1, -1) if layout == "NCHW" else each for each in batches)
    with np.errstate(all="ignore"):
        found = in_units_of(wanted, found) if needs_fit else found
        is_same = (wanted == found) | (np.isnan(wanted) & np.isnan(found))
        errors = np.where(is_same, 0, np.abs(wanted - found))
        errors[np.isnan(errors)] = math.inf
        noises = np.square(errors).mean(axis=(1, 2, 3))
        item = int(noises.argmax())
        black, white = _black_and_white(wanted[item], reference.dtype)
        shades = [(each[item, ..., :3] - black) / (white - black) for each in (wanted, found)]
        error = errors[item].max(axis=-1)
        top, left = _worst_square(error)
    pixels = Pixels(*(np.where(np.isfinite(each), each, np.nan) for each in (*shades, error)))
    height, width, channels = (np.size(wanted, axis) for axis in (1, 2, 3))
    stride = math.ceil(max(height, width) / _MOST_SIDE)
    thinned = Pixels(*(each[::stride, ::stride].copy() for each in pixels))
    square = Pixels(*(each[top : top + _DETAIL_SIDE, left : left + _DETAIL_SIDE].copy() for each in pixels))
    return OutputImage(
        output=output,
        sample=sample,
        item=item if len(wanted) > 1 else None,
        layout=layout,
        height=height,
        width=width,
        channels=channels,
        black=black,
        white=white,
        psnr_db=decibels((white - black) ** 2, float(noises[item])) if noises[item] else None,
        whole=thinned._replace(error=_by_square(np.maximum, pixels.error, stride)),
        detail=square if stride > 1 else None,
        detail_corner=(top, left),
    )


def _black_and_white(values: Array, dtype: np.dtype[np.generic]) -> tuple[float, float]:
    if dtype in (np.int8, np.uint8):
        return (-128, 127) if dtype == np.int8 else (0, 255)
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 1)
    if low >= -_OVERSHOOT and _OVERSHOOT < high <= 1 + _OVERSHOOT:
        return 0, 1
    return low, high if high > low else low + max(1, abs(low))


def _worst_square(error: Array) -> tuple[int, int]:
    sums = _by_square(np.add, np.square(error), _DETAIL_SIDE)
    corner = np.unravel_index(sums.argmax(), sums.shape)
    top, left = (
        max(0, min(int(index) * _DETAIL_SIDE, size - _DETAIL_SIDE))
        for index, size in zip(corner, error.shape, strict=True)
    )
    return top, left


def _by_square(combine: np.ufunc, values: Array, side: int) -> Array:
    for axis in (0, 1):
        values = combine.reduceat(values, np.arange(0, values.shape[axis], side), axis)
    return values
