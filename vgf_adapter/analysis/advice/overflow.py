"""Integer convolutions whose bias and weights can overflow the accumulator."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from vgf_adapter.analysis.advice.convolution import CONVOLUTIONS, Convolution, read_convolution
from vgf_adapter.analysis.advice.dataflow import Dataflow, Pattern
from vgf_adapter.analysis.advice.piece import Advice, written_bytes
from vgf_adapter.ir import Constant, Operator
from vgf_adapter.ir.constant import stored_values
from vgf_adapter.support.units import plural


def overflows(flow: Dataflow) -> Iterator[Advice]:
    """Each convolution for which some input makes a sum that does not fit."""
    # Operators can share their weights and biases, which are then read once.
    largest_bias, overflowing = cache(_largest_magnitude), cache(_overflowing_channels)
    for operator in Pattern(*CONVOLUTIONS).find(flow):
        convolution = read_convolution(operator)
        if convolution is None:
            continue
        # This bound clears nearly every convolution without a look at its weights.
        if convolution.sum_bound + largest_bias(convolution.bias) <= convolution.accumulator_range[1]:
            continue
        if channels := overflowing(convolution):
            yield _advice(flow, operator, channels)


def _largest_magnitude(constant: Constant) -> float:
    return max((max(map(abs, run)) for run in stored_values(constant)), default=0)


def _overflowing_channels(convolution: Convolution) -> list[tuple[int, int, int]]:
    # Importing NumPy takes longer than all other advice on a typical model.
    from vgf_adapter.analysis.advice.extreme_sums import overflowing_channels

    return overflowing_channels(convolution)


def _advice(flow: Dataflow, operator: Operator, channels: list[tuple[int, int, int]]) -> Advice:
    channel, bias, reached = max(channels, key=lambda each: abs(each[2]))
    problem = (
        f"some inputs overflow its {operator.outputs[0].type.dtype} accumulator in {plural(len(channels), 'channel')}:"
        f" channel {channel}, with the bias {bias:,}, can reach {reached:,}"
    )
    remedy = "give those channels a larger weight scale, which shrinks the bias too, or split the convolution"
    size = written_bytes([operator])
    return Advice("overflow", flow.graph, operator, problem, remedy, 1, size, "of results that may be wrong")
