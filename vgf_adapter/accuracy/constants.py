"""Finds the constants of the float model that quantisation has rounded, and what it has made of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from vgf_adapter.accuracy.experiments import Read, Tensors
from vgf_adapter.accuracy.grids import (
    DEFAULT_EPSILON,
    explained_share,
    fit_grid,
    rounded_weights,
    sixteen_bit_grid,
    telling_places,
)
from vgf_adapter.accuracy.tensor_graph import (
    TensorGraph,
    TensorNode,
    downstream,
    is_narrow,
    is_real_numbers,
    is_rounded,
    only_converts,
    sums_products,
    zero_point,
)
from vgf_adapter.ir.arrays import Array

_MOST_CONSTANT_MISSES = 0.01
_SURELY_THE_SAME = 0.999
_ARITHMETIC = ("ADD", "SUB", "MUL")


@dataclass(slots=True, eq=False)
class RoundedConstant:
    """Weights, or another constant that quantisation has rounded."""

    node: TensorNode
    """Of the float model."""
    quantised: TensorNode
    values: Array
    """What the integers stand for, in the float constant's order."""
    only_read: Read | None = None
    """Modules share a single number, but not all of them need round it. Each operand then counts by itself."""

    @property
    def reads(self) -> list[Read]:
        """The operands that are rounded."""
        return [self.only_read] if self.only_read else _reads_of(self.node)

    @property
    def is_weights(self) -> bool:
        """If not, the quantiser treats it as an activation."""
        return _is_weights(self.node)


def rounded_constants(reference: TensorGraph, measured: TensorGraph, quantised_run: Tensors) -> list[RoundedConstant]:
    """A bias is left out, since it is stored to many digits. So is a single number in 8 bits."""
    by_size: dict[int, list[TensorNode]] = {}
    looked_up = [
        node for node in measured.nodes if node.key in quantised_run and is_rounded(node) and is_from_constants(node)
    ]
    for node in [*_constants(measured, is_narrow), *looked_up]:
        by_size.setdefault(node.size, []).append(node)
    found = []
    for node in _constants(reference, lambda each: each.dtype == "fp32"):
        readers = node.past_layouts()
        modules = {reader.module for reader in readers}
        candidates = by_size.get(node.size, [])
        candidates.sort(key=lambda each: (modules.isdisjoint(reader.module for reader in each.readers), each.place))
        pair = _as_weights if _is_weights(node) else _with_one_scale
        if match := pair(node, candidates, quantised_run):
            found.append(match)
    return [*found, *_rounded_numbers(reference, measured)]


def number_in_16_bits(reader: TensorNode, operand: TensorNode, epsilon: float) -> Array | None:
    """What ExecuTorch makes of an operand that is a single number, such as the 1/768 of a mean, if that differs.

    Its 16-bit steps are no finer than `epsilon`, so they can leave a small number only one digit.
    """
    if operand.value.constant is None or (operand.size, operand.dtype) != (1, "fp32") or reader.name not in _ARITHMETIC:
        return None
    number = operand.value.constant.numpy()
    grid = sixteen_bit_grid(0, 0, epsilon)
    if number is None or not np.abs(number).max() < grid.high:
        return None
    rounded = grid.rounded(number)
    return None if np.array_equal(rounded, number) else rounded


def _rounded_numbers(reference: TensorGraph, measured: TensorGraph) -> Iterator[RoundedConstant]:
    stored: dict[tuple[str | None, float], TensorNode] = {}
    for node in measured.nodes:
        if node.value.constant and node.dtype == "int16" and node.size == 1:
            number = stored_array(node, {}).item() * DEFAULT_EPSILON
            readers = [each for each in downstream([node], only_converts) if not only_converts(each)]
            stored |= {(reader.module, number): node for reader in readers if reader.name in _ARITHMETIC}
    for reader in reference.nodes:
        for position, operand in reader.operands.items():
            values = number_in_16_bits(reader, operand, DEFAULT_EPSILON)
            if values is not None and (quantised := stored.get((reader.module, values.item()))):
                yield RoundedConstant(operand, quantised, values, Read(reader, position))


def _reads_of(node: TensorNode) -> list[Read]:
    return [Read(reader, place) for reader in node.readers for place, each in reader.operands.items() if each is node]


def _constants(flow: TensorGraph, has_type: Callable[[TensorNode], bool]) -> Iterator[TensorNode]:
    for node in flow.nodes:
        if node.value.constant and node.value.constant.stored is not None and has_type(node) and is_real_numbers(node):
            yield node


def is_from_constants(node: TensorNode) -> bool:
    """Whether it is worked out from constants alone, as a lookup of positions is. A float export stores the result."""
    return bool(node.operands) and all(each.value.constant for each in node.operands.values())


def stored_array(node: TensorNode, run: Tensors) -> Array:
    """The values of a constant, or those that a result had in a run."""
    return cast("Array", node.value.constant.numpy()) if node.value.constant else run[node.key].array()


def _is_weights(node: TensorNode) -> bool:
    """Whether it may have a scale for each output channel."""
    return any(map(sums_products, node.past_layouts())) and len(node.value.type.shape or ()) > 1


def by_channel(node: TensorNode, array: Array) -> Array:
    """A view of an array like this constant, with a row for each output channel. What is no weights is one row."""
    shape, readers = cast("tuple[int, ...]", node.value.type.shape), [each.name for each in node.past_layouts()]
    if not _is_weights(node):
        return array.reshape(1, -1)
    if "DEPTHWISE_CONV2D" in readers:
        return array.reshape(-1, shape[-2] * shape[-1]).T
    is_matrix = not any("conv" in name.lower() for name in readers)
    return array.reshape(-1, shape[-1]).T if is_matrix else array.reshape(shape[0], -1)


def _as_weights(node: TensorNode, candidates: Sequence[TensorNode], run: Tensors) -> RoundedConstant | None:
    weights = stored_array(node, run)
    rows = by_channel(node, weights)

    def integer_rows(candidate: TensorNode) -> Array:
        # One model may multiply by a matrix where the other has a convolution, whose weights are its transpose.
        integers = stored_array(candidate, run)
        own = by_channel(candidate, integers)
        return own if own.shape == rows.shape else by_channel(node, integers)

    best, best_share = None, 0.0
    for candidate in candidates:
        share = explained_share(rows, integer_rows(candidate))
        if share > best_share:
            best, best_share = candidate, share
        if share > _SURELY_THE_SAME:
            break
    if best is None or zero_point(best):
        return _with_one_scale(node, candidates, run)
    values = np.empty(weights.shape, np.float32)
    by_channel(node, values)[:] = rounded_weights(rows, integer_rows(best))
    return RoundedConstant(node, best, values)


def _with_one_scale(node: TensorNode, candidates: Sequence[TensorNode], run: Tensors) -> RoundedConstant | None:
    values = stored_array(node, run)
    for candidate in candidates:
        integers = stored_array(candidate, run)
        places = telling_places(integers)
        # Integers that are all the same would fit any constant.
        if np.ptp(integers.flat[places].astype(np.int32)):
            fit = fit_grid(values.flat[places], integers.flat[places], candidate.dtype, zero_point(candidate))
            if fit and fit.misses <= _MOST_CONSTANT_MISSES:
                return RoundedConstant(node, candidate, fit.grid.real(integers).reshape(values.shape))
    return None
