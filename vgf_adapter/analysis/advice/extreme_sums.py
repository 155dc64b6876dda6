"""The largest and smallest sums that a convolution's weights allow. Importing this imports NumPy."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from vgf_adapter.analysis.advice.convolution import Convolution
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.constant import elements

_CHUNK_ELEMENTS = 1 << 16


def overflowing_channels(convolution: Convolution) -> list[tuple[int, int, int]]:
    """(channel, its bias, the sum that it can reach) for each output channel that can leave the accumulator."""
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


def _weight_sums(convolution: Convolution) -> tuple[Array, Array]:
    """The sums of the positive weights and of the negative ones, by output channel and phase."""
    phases = math.prod(axis.phases for axis in convolution.kernel)
    positive = np.zeros(convolution.output_channels * phases, np.int64)
    negative = np.zeros_like(positive)
    for first_row, rows in _rows(convolution):
        sums, is_used = _places(convolution, first_row + np.arange(len(rows)))
        np.add.at(positive, sums, np.maximum(rows, 0).sum(axis=1, dtype=np.int64) * is_used)
        np.add.at(negative, sums, np.minimum(rows, 0).sum(axis=1, dtype=np.int64) * is_used)
    return positive.reshape(-1, phases), negative.reshape(-1, phases)


def _rows(convolution: Convolution) -> Iterator[tuple[int, Array]]:
    """The weights less their zero point, as rows of input channels: many rows at a time, or a long one in pieces."""
    weight, width = convolution.weight, convolution.input_channels
    row_count, rows_at_once = (weight.type.element_count or 0) // width, max(1, _CHUNK_ELEMENTS // width)
    for first_row in range(0, row_count, rows_at_once):
        count = min(rows_at_once, row_count - first_row)
        start, stop = first_row * width, (first_row + count) * width
        for position in range(start, stop, _CHUNK_ELEMENTS):
            length = min(_CHUNK_ELEMENTS, stop - position)
            stored = elements(weight, 0, 1).repeat(length) if weight.splat else elements(weight, position, length)
            yield first_row, stored.astype(np.int16).reshape(count, -1) - convolution.weight_zero_point


def _places(convolution: Convolution, rows: Array) -> tuple[Array, Array]:
    """For each row, the number of the sum that it belongs to, and whether it counts in that sum."""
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
