"""Finds the float tensor that each rounded one of the quantised model stands for, and its grid.

The two models have other operators and other layouts, and their values may have drifted far apart. So the float model
is run a step at a time, with the rounded weights, from the very values that the quantised run had. Each of its results
then differs from its counterpart by one rounding alone, which tells both the counterpart and the grid.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from vgf_adapter.accuracy.candidates import Candidates
from vgf_adapter.accuracy.constants import RoundedConstant, is_from_constants, stored_array
from vgf_adapter.accuracy.experiments import Changes, Tensors, changed_model
from vgf_adapter.accuracy.grids import (
    MASKED,
    TABLE_SPACING,
    Fit,
    Grid,
    fit_grid,
    power,
    telling_places,
)
from vgf_adapter.accuracy.tensor_graph import (
    TensorGraph,
    TensorNode,
    downstream,
    is_from_float,
    is_narrow,
    is_rounded,
    is_wide_table,
    upstream,
    zero_point,
)
from vgf_adapter.execution.runner import Runner
from vgf_adapter.ir.arrays import Array, other_axis_orders

_MOST_MISSES = 0.05
"""With no more than these, a float tensor is the counterpart, and the search ends."""
_LEAST_LIKENESS = 0.8
"""Failing that, the most alike is taken if it accounts for this much of the variance."""
_COMPUTED_AT_ONCE = 5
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
    weights = {read: each.values for each in constants for read in each.reads}
    paired = {each.quantised for each in constants}
    rounded = [node for node in measured.nodes if is_rounded(node) and node not in paired]
    with changed_model(reference, Changes(weights)) as runner:
        search = _Search(reference, runner, *runs)
        for done, node in enumerate(rounded):
            if node.value.constant or node.key in runs[1]:
                search.pair(node)
            progress(done / len(rounded))
    origins = [
        search.origins([node] if node in search.found else upstream([node], search.is_unpaired))
        for node in measured.outputs
    ]
    first_lost = [next(iter(lost), None) for _, lost in origins]
    return Roundings(list(search.found.values()), [parents for parents, _ in origins], first_lost)


class _Match(NamedTuple):
    node: TensorNode
    fit: Fit
    places: Array
    """For each of the integers, the flat index of its float value."""
    likeness: float
    """The share of the integers' variance that it accounts for."""

    @property
    def is_sure(self) -> bool:
        """The few elements that it misses may be outliers, which hold all of the variance."""
        return self.fit.misses <= _MOST_MISSES and self.likeness >= _LEAST_LIKENESS


class _Search:
    """Takes the quantised model's rounded tensors in running order."""

    def __init__(self, flow: TensorGraph, runner: Runner, float_run: Tensors, quantised_run: Tensors) -> None:
        self.found: dict[TensorNode, Rounding] = {}
        """By the tensor of the quantised model."""
        self._runner = runner
        self._float_run, self._quantised_run = float_run, quantised_run
        self._candidates = Candidates(flow, float_run.keys())
        self._imposed: dict[TensorNode, Array] = {}
        """The quantised run's values, from which the float model goes on. A conversion is not among them."""
        self._unrounded = {node: float_run[node.key].array() for node in flow.inputs}
        """The inputs, and what the float model made of each tensor that has a rounding."""

    def is_unpaired(self, node: TensorNode) -> bool:
        return node not in self.found

    def origins(self, behind: Sequence[TensorNode]) -> tuple[list[Rounding], list[TensorNode]]:
        """The roundings among some quantised tensors, and the results that should have one and have not."""
        results = [node for node in behind if node.operator and is_rounded(node) and not is_from_constants(node)]
        return [self.found[node] for node in behind if node in self.found], list(filter(self.is_unpaired, results))

    def pair(self, quantised: TensorNode) -> None:
        behind = upstream([quantised], self.is_unpaired)
        parents, lost = self.origins(behind)
        integers = fitted = stored_array(quantised, self._quantised_run)
        # A mask that hides nothing is one integer throughout, which any tensor can be clipped to.
        if len(lost) >= _MOST_LOST or (not parents and integers.size > 1 and integers.min() == integers.max()):
            return
        read = parents
        if is_wide_table(quantised) and len(parents) == 1:
            fitted, read = self._at_entries(quantised, parents[0])
        best: tuple[_Match, Array] | None = None
        for node, values in self._to_try(quantised, behind, read):
            match = _best_match(node, values, quantised, fitted)
            if match and match.is_sure:
                best = match, values
                break
            if (
                match
                and not quantised.value.constant
                and match.likeness > (best[0].likeness if best else _LEAST_LIKENESS)
            ):
                best = match, values
        if best:
            (node, (grid, _), places, _), values = best
            real = np.empty(values.shape, np.float32)
            real.flat[places] = grid.real(integers.ravel())
            self.found[quantised] = Rounding(node, quantised, grid, real, parents, next(iter(lost), None))
            self._unrounded.setdefault(node, values if fitted is integers else real)
            # Some readers may take a tensor before it is converted.
            if not self.found[quantised].is_conversion:
                self._imposed[node] = real

    def _at_entries(self, rescale: TensorNode, parent: Rounding) -> tuple[Array, list[Rounding]]:
        """A 16-bit TABLE's result and operand, moved out to the next entries. Between those, it can be far off."""

        def entry(integers: Array) -> Array:
            return np.asarray(np.sign(integers) * np.ceil(np.abs(integers, dtype=np.float32) / TABLE_SPACING), np.int32)

        operand, table = (stored_array(each, self._quantised_run) for each in rescale.operands[0].operands.values())
        multiplier, shift = (stored_array(rescale.operands[place], self._quantised_run).flat[0] for place in (1, 2))
        results = table[entry(operand) + len(table) // 2] * math.ldexp(TABLE_SPACING * int(multiplier), -int(shift))
        values = parent.grid.table_entries.real(entry(np.rint(parent.values / parent.grid.step)))
        return np.rint(results).astype(np.int32) + (zero_point(rescale) or 0), [replace(parent, values=values)]

    def _to_try(
        self, quantised: TensorNode, behind: Sequence[TensorNode], parents: Sequence[Rounding]
    ) -> Iterator[tuple[TensorNode, Array]]:
        """The float tensors that may be the counterpart, the likeliest first, with their values."""
        if quantised.value.constant:
            return ((node, self._float_run[node.key].array()) for node in self._candidates.of_constant(quantised))
        work = [node for node in [*behind, quantised] if node.operator and node not in self.found]
        # The exporter may let one reader take a wide sum as it is, though it is rounded for the others.
        readers = (reader for node in work if not is_narrow(node) for reader in node.readers)
        skipped = {self.found[reader].node for reader in readers if reader in self.found}
        imposed = {node: values for node, values in self._imposed.items() if node not in skipped}
        counterparts = {parent.quantised: parent.node for parent in parents}
        return self._values_of(self._candidates.of_result(quantised, work, counterparts, imposed), parents, imposed)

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
                size = _COMPUTED_AT_ONCE
            yield node, computed[node]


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
            is_telling = np.abs(found) < MASKED
            real = fit.grid.real(wanted[is_telling])
            error = power(fit.grid.rounded(found[is_telling]) - real)
            likeness = 1 - error / power(real - real.mean()) if np.ptp(real) else 1 - fit.misses
            match = _Match(node, fit, places, likeness)
            if match.is_sure:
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
