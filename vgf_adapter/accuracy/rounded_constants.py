"""Finds, by their values, the integers that the quantised model holds for each float constant."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from vgf_adapter.accuracy.grids import explained_share, fit_grid, rounded_weights, telling_places
from vgf_adapter.accuracy.integer_tensors import is_narrow, is_real_numbers, zero_point
from vgf_adapter.accuracy.tensor_graph import Node, TensorGraph
from vgf_adapter.ir.arrays import Array

_MOST_MISSES = 0.01
_SURELY_THE_SAME = 0.999


@dataclass(slots=True, eq=False)
class RoundedConstant:
    """Weights, or another constant that quantisation has rounded."""

    node: Node
    """Of the float model."""
    quantised: Node
    values: Array
    """What the integers stand for, in the float constant's order."""

    @property
    def is_weights(self) -> bool:
        """If not, the quantiser treats it as an activation."""
        return _is_weights(self.node)


def rounded_constants(reference: TensorGraph, measured: TensorGraph) -> list[RoundedConstant]:
    """A single number or a bias is left out, since it is stored to many digits."""
    by_size: dict[int, list[Node]] = {}
    for node in _constants(measured, is_narrow):
        by_size.setdefault(node.size, []).append(node)
    found = []
    for node in _constants(reference, lambda each: each.dtype == "fp32"):
        readers = node.past_layouts()
        modules = {reader.module for reader in readers}
        candidates = by_size.get(node.size, [])
        candidates.sort(key=lambda each: (modules.isdisjoint(reader.module for reader in each.readers), each.place))
        if match := _as_weights(node, candidates) if _is_weights(node) else _with_one_scale(node, candidates):
            found.append(match)
    return found


def _constants(flow: TensorGraph, has_type: Callable[[Node], bool]) -> Iterator[Node]:
    for node in flow.nodes:
        if node.value.constant and node.value.constant.stored is not None and has_type(node) and is_real_numbers(node):
            yield node


def _array(node: Node) -> Array:
    assert node.value.constant is not None
    return cast("Array", node.value.constant.numpy())


def _is_weights(node: Node) -> bool:
    """Whether it may have a scale for each output channel."""
    is_summed = any(
        "conv" in reader.name.lower() or reader.name.endswith(("MATMUL", "mm")) for reader in node.past_layouts()
    )
    return is_summed and len(node.value.type.shape or ()) > 1


def by_channel(node: Node, array: Array) -> Array:
    """A view of an array like this constant, with a row for each output channel. What is no weights is one row."""
    shape, readers = cast("tuple[int, ...]", node.value.type.shape), [each.name for each in node.past_layouts()]
    if not _is_weights(node):
        return array.reshape(1, -1)
    if "DEPTHWISE_CONV2D" in readers:
        return array.reshape(-1, shape[-2] * shape[-1]).T
    is_matrix = not any("conv" in name.lower() for name in readers)
    return array.reshape(-1, shape[-1]).T if is_matrix else array.reshape(shape[0], -1)


def _as_weights(node: Node, candidates: Sequence[Node]) -> RoundedConstant | None:
    weights = _array(node)
    rows = by_channel(node, weights)

    def integer_rows(candidate: Node) -> Array:
        # One model may multiply by a matrix where the other has a convolution, whose weights are its transpose.
        own = by_channel(candidate, _array(candidate))
        return own if own.shape == rows.shape else by_channel(node, _array(candidate))

    best, best_share = None, 0.0
    for candidate in candidates:
        share = explained_share(rows, integer_rows(candidate))
        if share > best_share:
            best, best_share = candidate, share
        if share > _SURELY_THE_SAME:
            break
    if best is None or zero_point(best):
        return _with_one_scale(node, candidates)
    values = np.empty(weights.shape, np.float32)
    by_channel(node, values)[:] = rounded_weights(rows, integer_rows(best))
    return RoundedConstant(node, best, values)


def _with_one_scale(node: Node, candidates: Sequence[Node]) -> RoundedConstant | None:
    values = _array(node)
    for candidate in candidates:
        integers = _array(candidate)
        places = telling_places(integers)
        # Integers that are all the same would fit any constant.
        if np.ptp(integers.flat[places].astype(np.int32)):
            fit = fit_grid(values.flat[places], integers.flat[places], candidate.dtype, zero_point(candidate))
            if fit and fit.misses <= _MOST_MISSES:
                return RoundedConstant(node, candidate, fit.grid.real(integers).reshape(values.shape))
    return None
