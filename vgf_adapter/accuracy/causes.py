"""Says why a culprit hurts, from the float values of the tensor that it rounds worst."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from vgf_adapter.accuracy.constants import RoundedConstant, by_channel
from vgf_adapter.accuracy.experiments import Tensors
from vgf_adapter.accuracy.grids import power
from vgf_adapter.accuracy.simulation import Activation, Simulation
from vgf_adapter.accuracy.tensor_graph import TensorNode
from vgf_adapter.analysis.numerics import Cause, CauseKind, Histogram, Place, ValueRange
from vgf_adapter.execution.statistics import decibels
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.text import location_text

_BINS = 64
_MOST_CHANNELS = 2048
_MOST_OUTLIERS = 16
_TOO_WIDE = 3.0
"""A range that is this many times that of the values wastes more than a bit and a half."""
_SOUND_WEIGHTS_DB = 30.0
"""Weights of 8 bits, with a scale for each channel, have more."""
_OUTLIER = 8.0
"""An outlier is this many times as large as the typical channel, or as all but a hundredth of the values."""


class _Rounded(NamedTuple):
    """Both arrays have a column for each channel."""

    values: Array
    rounded: Array
    origin: Activation | RoundedConstant


def _severity(values: Array, errors: Array) -> float:
    """Noise over signal. Outliers can hide the ruin of every other channel, so the typical one counts too."""
    noise, signal = (np.square(each, dtype=np.float64).sum(axis=0) for each in (errors, values))
    if not signal.any():
        return 0.0
    return float(max(noise.sum() / signal.sum(), np.median(noise[signal > 0] / signal[signal > 0])))


def cause_of(
    module: str, served: Collection[str], is_weights: bool | None, simulation: Simulation, float_runs: Sequence[Tensors]
) -> Cause:
    """A module that does little harm itself may be a culprit only as the reader of one of those that are `served`.

    `is_weights` says whether its weights do most of its harm, if that is known.
    """
    activations = simulation.activations.values()
    read = [each for each in activations if each.module in served and module in each.readers]
    own = read or [each for each in activations if each.module == module]
    weights = [] if read else [each for each, owner in simulation.weights.items() if owner == module]
    if is_weights is not None and own and weights:
        own, weights = ([], weights) if is_weights else (own, [])
    candidates = [*(_rounded_activation(each, float_runs) for each in own), *map(_rounded_constant, weights)]
    worst = max(candidates, key=lambda each: _severity(each.values, each.rounded - each.values))
    cause = _described(module, *worst)
    return replace(cause, kind="reader", reads=cast("Activation", worst.origin).module) if read else cause


def table_cause(table: Activation, simulation: Simulation, float_runs: Sequence[Tensors]) -> Cause:
    """For a module whose 16-bit TABLE does most of its harm. The figures are those of the table's operand."""
    operand = simulation.operand_of(table)
    return replace(
        _described(table.module, *_rounded_activation(operand, float_runs)),
        kind="coarse-table",
        tensor=place_of(table.rounding.quantised.operands[0], table.shown),
        step=operand.rounding.grid.table_entries.step,
    )


def _described(module: str, values: Array, rounded: Array, origin: Activation | RoundedConstant) -> Cause:
    sqnr_db = decibels(power(values), power(rounded - values))
    sizes = np.abs(values).max(axis=0)
    typical = float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0
    outliers = [int(channel) for channel in np.argsort(-sizes) if sizes[channel] > _OUTLIER * typical]
    found = ValueRange(float(values.min()), float(values.max()))
    if isinstance(origin, RoundedConstant):
        node, quantised, bits, step = origin.node, origin.quantised, None, None
        allowed = ValueRange(float(rounded.min()), float(rounded.max()))
        kind: CauseKind = "coarse-weights" if sqnr_db < _SOUND_WEIGHTS_DB else "sensitive-weights"
        if origin.only_read:
            kind = "coarse-number"
        clipped = 0.0
    else:
        node, quantised, grid = origin.shown, origin.rounding.quantised, origin.rounding.grid
        allowed, bits, step = ValueRange(grid.low, grid.high), grid.bits, grid.step
        is_clipped = (values < grid.low - grid.step) | (values > grid.high + grid.step)
        clipped, kind = float(is_clipped.mean()), _kind(origin, values, rounded, is_clipped, bool(outliers))
    counts, _ = np.histogram(values.astype(np.float64), _BINS, (found.low, found.high))
    channels = zip(values.min(axis=0).tolist(), values.max(axis=0).tolist(), strict=True)
    return Cause(
        module=module,
        kind=kind,
        reads=None,
        tensor=place_of(quantised, node),
        float_tensor=place_of(node),
        sqnr_db=sqnr_db,
        bits=bits,
        step=step,
        float_range=found,
        quantised_range=allowed,
        clipped_share=clipped,
        typical_levels=_typical_levels(rounded),
        outlier_channels=tuple(outliers[:_MOST_OUTLIERS]),
        outlier_ratio=float(sizes.max()) / (typical if outliers else _usual_size(values)),
        histogram=Histogram(found.low, found.high, tuple(counts.tolist())),
        channel_ranges=tuple(ValueRange(*each) for each in channels) if len(sizes) <= _MOST_CHANNELS else (),
    )


def place_of(node: TensorNode, counterpart: TensorNode | None = None) -> Place:
    """A TABLE has no source line, so its `counterpart` may lend one."""
    sources = (location_text(each.operator) for each in (node, counterpart) if each and each.operator)
    kind = "constant" if node.value.constant else "input"
    return Place(node.name or kind, node.node_id, node.graph.id, next(filter(None, sources), None))


def _kind(activation: Activation, values: Array, rounded: Array, is_clipped: Array, has_outliers: bool) -> CauseKind:
    grid, errors = activation.rounding.grid, rounded - values
    if _severity(values, errors * is_clipped) > _severity(values, errors * ~is_clipped):
        return "narrow-range"
    if grid.step > _TOO_WIDE * grid.spanning(activation.low, activation.high).step:
        return (
            "shared-range" if activation.has_range_of_input and activation.module == activation.maker else "wide-range"
        )
    if activation.is_masked:
        return "mask"
    if has_outliers:
        return "outlier-channels"
    return "outlier-values" if np.abs(values).max() > _OUTLIER * _usual_size(values) else "rounding"


def _usual_size(values: Array) -> float:
    return float(np.quantile(np.abs(values), 0.99) or np.abs(values).max() or 1)


def _typical_levels(rounded: Array) -> int:
    """How many distinct values the median channel is left with."""
    return int(np.median(1 + np.count_nonzero(np.diff(np.sort(rounded, axis=0), axis=0), axis=0)))


def _rounded_activation(activation: Activation, float_runs: Sequence[Tensors]) -> _Rounded:
    """TOSA's operators have their channels last. An input of rank 4 is still in PyTorch's order."""
    arrays = [activation.values(run) for run in float_runs if activation.shown.key in run]
    if activation.shown.graph.is_method and arrays[0].ndim == 4:
        arrays = [np.moveaxis(array, 1, -1) for array in arrays]
    values = np.concatenate([array.reshape(-1, array.shape[-1] if array.ndim else 1) for array in arrays])
    return _Rounded(values, activation.rounding.grid.rounded(values), activation)


def _rounded_constant(constant: RoundedConstant) -> _Rounded:
    assert constant.node.value.constant is not None
    values = cast("Array", constant.node.value.constant.numpy())
    return _Rounded(by_channel(constant.node, values).T, by_channel(constant.node, constant.values).T, constant)
