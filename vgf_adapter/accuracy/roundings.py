"""Finds the float tensor or constant that each rounded one of the quantised model stands for, and its grid.

The two models have other operators and other layouts, and their values may have drifted far apart. So the float model
is run a step at a time, with the rounded weights, from the very values that the quantised run had. Each of its results
then differs from its counterpart by one rounding alone, which tells both the counterpart and the grid.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np

from vgf_adapter.accuracy.experiments import Read, Tensors, changed_model
from vgf_adapter.accuracy.grids import Fit, Grid, explained_share, fit_grid, power, rounded_weights, telling_places
from vgf_adapter.accuracy.tensor_graph import (
    TensorGraph,
    TensorNode,
    downstream,
    is_from_float,
    is_narrow,
    is_real_numbers,
    is_rounded,
    only_converts,
    upstream,
    zero_point,
)
from vgf_adapter.execution.runner import Runner
from vgf_adapter.ir.arrays import Array, other_axis_orders

_MOST_MISSES = 0.05
"""With no more than these, a float tensor is the counterpart, and the search ends."""
_LEAST_LIKENESS = 0.8
"""Failing that, the most alike is taken if it accounts for this much of the variance."""
_SPARE_CANDIDATES = 10
"""A TABLE stands for several float operators, and the exporter may put those of another branch between."""
_MOST_LOST = 16
"""Behind this many roundings without a counterpart, the two runs have drifted apart, and each search costs more."""


@dataclass(slots=True, eq=False)
class Rounding:
    """A tensor of the float model that the quantised model rounds and clips."""

    node: TensorNode
    quantised: TensorNode
    grid: Grid
    values: Array = field(repr=False)
    """What the quantised run's integers stand for, in the float tensor's layout."""
    parents: list[Rounding] = field(repr=False)
    """The nearest roundings that the quantised model computes it from."""
    first_lost: TensorNode | None = field(repr=False)
    """The first rounded tensor between it and its parents for which no counterpart was found."""

    @property
    def previous(self) -> Rounding | None:
        """The rounding of the same tensor that this one rounds again, as from 16 bits to 8."""
        return next((parent for parent in self.parents if parent.node is self.node), None)

    @property
    def is_conversion(self) -> bool:
        """Whether it only brings a tensor into the type that its readers take."""
        operator = self.quantised.operator
        return operator is None or operator.name == "GATHER" or is_from_float(operator) or self.previous is not None


class Roundings(NamedTuple):
    """All that were found, and where the outputs come from."""

    found: list[Rounding]
    output_parents: list[list[Rounding]]
    first_lost: list[TensorNode | None]
    """For each output, as in a `Rounding`."""


def find_roundings(
    flows: tuple[TensorGraph, TensorGraph],
    runs: tuple[Tensors, Tensors],
    constants: Sequence[RoundedConstant],
    progress: Callable[[float], None],
) -> Roundings:
    """Takes the float model and then the quantised one, with all the tensors of their runs on one sample."""
    reference, measured = flows
    weights = {read: each.values for each in constants for read in reads_of(each.node)}
    paired = {each.quantised for each in constants}
    rounded = [node for node in measured.nodes if is_rounded(node) and node not in paired]
    with changed_model(reference, weights) as runner:
        search = _Search(reference, runner, runs[0])
        for done, node in enumerate(rounded):
            if node.value.constant or node.key in runs[1]:
                search.pair(node, _array(node, runs[1]))
            progress(done / len(rounded))
    origins = [
        search.origins([node] if node in search.found else upstream([node], search.is_unpaired))
        for node in measured.outputs
    ]
    first_lost = [next(iter(lost), None) for _, lost in origins]
    return Roundings(list(search.found.values()), [parents for parents, _ in origins], first_lost)


def reads_of(node: TensorNode) -> list[Read]:
    """Every operand that is this tensor."""
    return [Read(reader, place) for reader in node.readers for place, each in reader.operands.items() if each is node]


class _Match(NamedTuple):
    node: TensorNode
    fit: Fit
    places: Array
    """For each of the integers, the flat index of its float value."""
    likeness: float


class _Search:
    """Takes the quantised model's rounded tensors in running order."""

    def __init__(self, flow: TensorGraph, runner: Runner, float_run: Tensors) -> None:
        self.found: dict[TensorNode, Rounding] = {}
        """By the tensor of the quantised model."""
        self._runner = runner
        self._float_run = float_run
        self._sources = [node for node in flow.nodes if not node.operands]
        from_inputs = {*flow.inputs, *downstream(flow.inputs, lambda _: True)}
        self._without_inputs = [node for node in flow.nodes if node not in from_inputs]
        self._imposed: dict[TensorNode, Array] = {}
        """The quantised run's values, from which the float model goes on. A conversion is not among them."""
        self._unrounded = {node: float_run[node.key].array() for node in flow.inputs}
        """The inputs, and what the float model made of each tensor that has a rounding."""

    def is_unpaired(self, node: TensorNode) -> bool:
        return node not in self.found

    def origins(self, behind: Sequence[TensorNode]) -> tuple[list[Rounding], list[TensorNode]]:
        """The roundings among some quantised tensors, and the results that should have one and have not."""
        results = [node for node in behind if node.operator and is_rounded(node) and not _is_fixed(node)]
        return [self.found[node] for node in behind if node in self.found], list(filter(self.is_unpaired, results))

    def pair(self, quantised: TensorNode, integers: Array) -> None:
        behind = upstream([quantised], self.is_unpaired)
        parents, lost = self.origins(behind)
        if len(lost) >= _MOST_LOST:
            return
        best: tuple[_Match, Array] | None = None
        for node, values in self._to_try(quantised, behind, parents):
            match = _best_match(node, values, quantised, integers)
            if match and (best is None or match.likeness > best[0].likeness or match.fit.misses <= _MOST_MISSES):
                best = match, values
                if match.fit.misses <= _MOST_MISSES:
                    break
        least = math.inf if quantised.value.constant else _LEAST_LIKENESS
        if best and (best[0].fit.misses <= _MOST_MISSES or best[0].likeness >= least):
            (node, (grid, _), places, _), values = best
            real = np.empty(values.shape, np.float32)
            real.flat[places] = grid.real(integers.ravel())
            self.found[quantised] = Rounding(node, quantised, grid, real, parents, next(iter(lost), None))
            self._unrounded.setdefault(node, values)
            # Some readers may take a tensor before it is converted.
            if not self.found[quantised].is_conversion:
                self._imposed[node] = real

    def _to_try(
        self, quantised: TensorNode, behind: Sequence[TensorNode], parents: Sequence[Rounding]
    ) -> Iterator[tuple[TensorNode, Array]]:
        """The float tensors that may be the counterpart, the likeliest first, with their values."""
        if quantised.value.constant:
            # The float model may work out what the quantiser has stored, such as resized position embeddings.
            alike = (node for node in self._without_inputs if self._may_pair(node, quantised))
            return ((node, self._float_run[node.key].array()) for node in alike)
        work = [node for node in [*behind, quantised] if node.operator and node not in self.found]
        most = _SPARE_CANDIDATES + sum(node.size == quantised.size for node in work)
        imposed = self._imposed_on(work)
        candidates = self._candidates(quantised, parents, imposed)[:most]
        again = [parent.node for parent in parents if len(parents) == 1 and parent.node.size == quantised.size]
        candidates = again + candidates if all(map(only_converts, work)) else candidates + again
        if len(parents) == 1 and _leads_only_to(parents[0].quantised, quantised):
            candidates = _bypassed_last(candidates, parents[0].node)
        if not any(map(_sums_products, work)):
            # At the end of a faint residual branch lies a tensor much like the one at its start.
            known = {*imposed, *(parent.node for parent in parents)}
            candidates.sort(key=lambda node: _lies_past_products(node, known))
        return self._values_of(candidates, parents, imposed)

    def _may_pair(self, node: TensorNode, quantised: TensorNode) -> bool:
        is_alike = node.size == quantised.size and node.dtype == "fp32" and not node.is_layout
        return is_alike and node.key in self._float_run

    def _imposed_on(self, work: Sequence[TensorNode]) -> dict[TensorNode, Array]:
        """The exporter may let one reader take a wide sum as it is, though it is rounded for the others."""
        readers = (reader for node in work if not is_narrow(node) for reader in node.readers)
        skipped = {self.found[reader].node for reader in readers if reader in self.found}
        return {node: values for node, values in self._imposed.items() if node not in skipped}

    def _candidates(
        self, quantised: TensorNode, parents: Sequence[Rounding], imposed: Collection[TensorNode]
    ) -> list[TensorNode]:
        """The float tensors that are computed from all of its parents, with no other rounding between."""

        def is_free(node: TensorNode) -> bool:
            return node not in imposed

        if parents:
            first, *others = (downstream([parent.node], is_free) for parent in parents)
            shared = set(first).intersection(*others)
        else:
            first = [*self._sources, *downstream(self._sources, is_free)]
            shared = set(first).difference(downstream(imposed, lambda _: True))
        return [node for node in first if node in shared and self._may_pair(node, quantised)]

    def _values_of(
        self, candidates: Sequence[TensorNode], parents: Sequence[Rounding], imposed: dict[TensorNode, Array]
    ) -> Iterator[tuple[TensorNode, Array]]:
        """The first is mostly the one, so the others are computed only when they are asked for."""
        read = {parent.node: parent.values for parent in parents}
        known, computed = self._unrounded | imposed | read, self._unrounded | read
        size = 1
        for place, node in enumerate(candidates):
            if node not in computed:
                wanted = [each for each in candidates[place : place + size] if each not in computed]
                given = {each.key: known[each] for each in upstream(wanted, lambda n: n not in known) if each in known}
                computed |= zip(wanted, self._runner.compute(given, [each.key for each in wanted]), strict=True)
                size = _SPARE_CANDIDATES // 2
            yield node, computed[node]


def _sums_products(node: TensorNode) -> bool:
    return "conv" in node.name.lower() or node.name.endswith(("MATMUL", "mm"))


def _lies_past_products(node: TensorNode, known: set[TensorNode]) -> bool:
    between = [] if node in known else [node, *upstream([node], lambda each: each not in known)]
    return any(_sums_products(each) for each in between if each not in known)


def _leads_only_to(operand: TensorNode, result: TensorNode) -> bool:
    return [node for node in downstream([operand], lambda each: not is_rounded(each)) if is_rounded(node)] == [result]


def _bypassed_last(candidates: list[TensorNode], operand: TensorNode) -> list[TensorNode]:
    """A multiple of a tensor fits as well as it does: clipped, GELU's `x / sqrt(2)` looks like GELU's result.

    But `operand` has a way around that one, which it has not around the counterpart.
    """
    end = max((node.place for node in candidates), default=0)

    def is_bypassed(node: TensorNode) -> bool:
        around = downstream([operand], lambda each: each is not node and each.place < end)
        after = downstream([node], lambda each: each.place < end)
        return node is not operand and bool(set(candidates).intersection(around, after))

    return sorted(candidates, key=is_bypassed)


def _best_match(node: TensorNode, values: Array, quantised: TensorNode, integers: Array) -> _Match | None:
    """The fit in the order of the elements that suits them best."""
    if values.size != integers.size:
        return None
    probed, stated_zero = telling_places(integers), zero_point(quantised)
    wanted = integers.flat[probed]
    best = None
    for places in _pairings(node, values.shape, quantised, integers.shape):
        found = values.flat[places[probed]]
        if fit := fit_grid(found, wanted, quantised.dtype, stated_zero):
            real = fit.grid.real(wanted)
            error = power(np.nan_to_num(fit.grid.rounded(found)) - real)
            match = _Match(node, fit, places, 1 - error / (power(real - real.mean()) or error or 1))
            if fit.misses <= _MOST_MISSES:
                return match
            best = match if best is None or match.likeness > best.likeness else best
    return best


def _pairings(
    node: TensorNode, shape: tuple[int, ...], quantised: TensorNode, quantised_shape: tuple[int, ...]
) -> Iterator[Array]:
    """The ways in which two tensors' elements may correspond: as either is transposed later, or by any other axes."""
    indices = np.arange(math.prod(shape))
    ours, theirs = list(_later_orders(node, indices)), list(_later_orders(quantised, indices))
    axes = [size for size in quantised_shape if size > 1]
    reordered = map(np.ravel, other_axis_orders(indices.reshape(axes)))
    pairs = itertools.chain(itertools.product(ours, theirs), ((indices, order) for order in reordered))
    for our_order, their_order in pairs:
        places = np.empty_like(indices)
        places[their_order] = our_order
        yield places


def _later_orders(node: TensorNode, indices: Array) -> Iterator[Array]:
    """The flat indices of a tensor's elements as they lie, and after each TRANSPOSE that follows."""
    yield indices
    orders = {node: indices}
    for later in downstream([node], lambda each: each.is_layout):
        if later.is_layout and later.operator and (source := later.operands[0]) in orders:
            orders[later] = orders[source]
            if isinstance(axes := later.operator.attributes.get("perms"), tuple):
                shape = [size or 1 for size in later.operator.inputs[0].type.shape or ()]
                orders[later] = orders[source].reshape(shape).transpose(axes).ravel()
                yield orders[later]


_MOST_CONSTANT_MISSES = 0.01
_SURELY_THE_SAME = 0.999


@dataclass(slots=True, eq=False)
class RoundedConstant:
    """Weights, or another constant that quantisation has rounded."""

    node: TensorNode
    """Of the float model."""
    quantised: TensorNode
    values: Array
    """What the integers stand for, in the float constant's order."""

    @property
    def is_weights(self) -> bool:
        """If not, the quantiser treats it as an activation."""
        return _is_weights(self.node)


def rounded_constants(reference: TensorGraph, measured: TensorGraph, quantised_run: Tensors) -> list[RoundedConstant]:
    """A single number or a bias is left out, since it is stored to many digits."""
    by_size: dict[int, list[TensorNode]] = {}
    looked_up = [node for node in measured.nodes if node.key in quantised_run and is_rounded(node) and _is_fixed(node)]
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
    return found


def _constants(flow: TensorGraph, has_type: Callable[[TensorNode], bool]) -> Iterator[TensorNode]:
    for node in flow.nodes:
        if node.value.constant and node.value.constant.stored is not None and has_type(node) and is_real_numbers(node):
            yield node


def _is_fixed(node: TensorNode) -> bool:
    """Whether it is worked out from constants alone, as a lookup of positions is. A float export stores the result."""
    return bool(node.operands) and all(each.value.constant for each in node.operands.values())


def _array(node: TensorNode, run: Tensors) -> Array:
    return cast("Array", node.value.constant.numpy()) if node.value.constant else run[node.key].array()


def _is_weights(node: TensorNode) -> bool:
    """Whether it may have a scale for each output channel."""
    return any(map(_sums_products, node.past_layouts())) and len(node.value.type.shape or ()) > 1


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
    weights = _array(node, run)
    rows = by_channel(node, weights)

    def integer_rows(candidate: TensorNode) -> Array:
        # One model may multiply by a matrix where the other has a convolution, whose weights are its transpose.
        integers = _array(candidate, run)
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
    values = _array(node, run)
    for candidate in candidates:
        integers = _array(candidate, run)
        places = telling_places(integers)
        # Integers that are all the same would fit any constant.
        if np.ptp(integers.flat[places].astype(np.int32)):
            fit = fit_grid(values.flat[places], integers.flat[places], candidate.dtype, zero_point(candidate))
            if fit and fit.misses <= _MOST_CONSTANT_MISSES:
                return RoundedConstant(node, candidate, fit.grid.real(integers).reshape(values.shape))
    return None
