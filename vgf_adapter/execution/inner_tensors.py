"""Holds the tensors inside a model to arrays, such as those that hooks record of each PyTorch module.

An export is not the network that PyTorch ran. It lays tensors out in its own way, quantises them, folds a BatchNorm or
a ReLU into the convolution before it, and names no module for a CPU call. So debug info only tells where a module's
result may be, and the values tell which of those tensors it is.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.execution.expectations import (
    MIN_FITTED_SIZE,
    Expected,
    InnerArray,
    Limits,
    TensorComparison,
    compare,
    is_quantised,
)
from vgf_adapter.execution.interface import TensorKey, shown_graphs, tensor_results
from vgf_adapter.execution.run_result import ExpectedTensor
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir import Entry, Graph, Operator, Value
from vgf_adapter.ir.arrays import Array, other_axis_orders
from vgf_adapter.ir.graph import LAYOUT_OPERATORS
from vgf_adapter.ir.lookup import Match, quoted
from vgf_adapter.ir.text import location_text
from vgf_adapter.ir.types import shape_text

_SAMPLE = np.arange(256) * (math.sqrt(5) - 1) / 2 % 1
"""The places, as shares of a tensor's size, at which its possible layouts are tried. They follow no axis's stride."""
_RELATED = 0.9
_CERTAIN = 0.999
"""Correlations: of two tensors that may be one, and of two that no other layout would bring closer."""
_FOLDED_DB = 3.0
"""A tensor is another module's result if it is this much closer to that."""
_FLOAT_DB, _QUANTISED_DB = 60.0, 20.0
"""What a module is held to if no limit is given. Not even a sound export has PyTorch's results bit for bit."""
_COARSE_TYPES = ("int8", "uint8", "int16", "fp16", "bf16", "fp8e4m3", "fp8e5m2")


class _Found(NamedTuple):
    tensor: Tensor
    place: int
    """In program order. A tensor in another layout has the place of the one that it came from."""
    comparison: TensorComparison

    @property
    def sqnr_db(self) -> float:
        apart = self.comparison.distance
        return -math.inf if apart is None else math.inf if apart.sqnr_db is None else apart.sqnr_db


@dataclass(eq=False)
class _Search:
    """The search for the tensor that one array stands for."""

    inner: InnerArray
    limits: Limits
    is_module: bool
    candidates: set[TensorKey] = field(default_factory=set)
    """Where debug info or the user says that it is. With none, it is looked for by its values alone."""
    best: _Found | None = None
    note: str | None = None

    @property
    def has_passed(self) -> bool:
        return self.best is not None and self.best.comparison.problem is None

    def may_be(self, tensor: Tensor, is_on_cpu: bool) -> bool:
        """Whether a module's result may be a tensor that is none of its candidates."""
        if self.candidates:
            # Debug info has nothing on a CPU call, so any module may end with one.
            return is_on_cpu and self.best is not None and not self.has_passed
        # An accumulator is as yet unharmed by the range that it is about to be given.
        return is_on_cpu or tensor.type.dtype != "int32"


class InnerComparison:
    """Is shown each tensor of a run in program order, and then tells how each array compares."""

    def __init__(self, expected: Expected, entry: Entry, limits: Limits) -> None:
        arrays, outputs = expected.inner, enumerate(entry.graph.outputs)
        self._open_outputs = {
            (entry.graph.id, port.resource.origin.id) for position, port in outputs if position not in expected.outputs
        }
        self._unexplained_sizes: set[int] = set()
        """Those of the outputs that no array stands for."""
        module_limits = limits
        if arrays and limits == Limits():
            results = tensor_results(operator for graph in shown_graphs(entry) for operator in graph.operators)
            is_coarse = any(value.type.dtype in _COARSE_TYPES for value in results)
            module_limits = Limits(min_sqnr=_QUANTISED_DB if is_coarse else _FLOAT_DB)
        self._searches = [_search(inner, limits, module_limits) for inner in arrays]
        self._twins = _twins(self._searches)
        self._by_key: dict[TensorKey, list[_Search]] = defaultdict(list)
        self._modules_by_size: dict[int, list[_Search]] = defaultdict(list)
        for search in self._searches:
            for key in search.candidates:
                self._by_key[key].append(search)
            if search.is_module and search not in self._twins:
                self._modules_by_size[search.inner.given.array.size].append(search)
        self._places: dict[Tensor, int] = {}

    def watch(self, tensor: Tensor) -> None:
        """Compares it with each array that it may stand for."""
        is_layout = tensor.operator and tensor.operator.name in LAYOUT_OPERATORS and tensor.sources
        self._places[tensor] = self._places[tensor.sources[0]] if is_layout else len(self._places)
        named = self._by_key.get(tensor.key, [])
        is_on_cpu = tensor.graph.is_method and not (tensor.operator and tensor.operator.delegate)
        guesses = [search for search in self._modules_by_size.get(tensor.size, ()) if search.may_be(tensor, is_on_cpu)]
        is_embedding = tensor.operator is not None and tensor.operator.name == "GATHER"
        array = tensor.array() if named or guesses else np.empty(0)
        if tensor.key in self._open_outputs and not self._is_some_modules_result(tensor):
            self._unexplained_sizes.add(tensor.size)
        for search in named + guesses:
            comparison = _compared(search, tensor, array, is_guess=search not in named)
            # Many a tensor is somewhat like a module's result, so only the result of something can be said to differ.
            may_differ = search in named or (not search.candidates and (is_on_cpu or is_embedding or named))
            if comparison is not None and (may_differ or comparison.problem is None):
                found = _Found(tensor, self._places[tensor], comparison)
                if search.best is None or found.sqnr_db > search.best.sqnr_db:
                    search.best = found

    def _is_some_modules_result(self, tensor: Tensor) -> bool:
        searches = self._modules_by_size.get(tensor.size, ())
        array = tensor.array() if searches else np.empty(0)
        comparisons = (_compared(search, tensor, array, is_guess=True) for search in searches)
        return any(each is not None and each.problem is None for each in comparisons)

    def results(self, has_ended: bool) -> tuple[list[ExpectedTensor], list[Finding]]:
        """A row for each array, in the order that the model computes them, and a finding for the first that differs."""
        self._settle_guesses()
        ordered = sorted(self._searches, key=_order)
        findings = []
        if differing := [search for search in ordered if search.best and not search.has_passed]:
            findings.append(_first_difference(differing[0], len(differing) - 1))
        # Hooks record modules that an export has no trace of, but what is asked for alone must be there.
        has_any = any(search.best for search in ordered)
        optional = {each for each in ordered if each.is_module and each.inner.is_recorded and has_any}
        # An array that is like no tensor may be what an output should have been.
        required = [
            each for each in ordered if each not in optional or each.inner.given.array.size in self._unexplained_sizes
        ]
        for search in [search for search in required if search.best is None and has_ended][:1]:
            findings.append(finding("run.tensor", f"{quoted(search.inner.name)} was not compared: {_why_not(search)}"))
        return [_row(search) for search in ordered], findings

    def _settle_guesses(self) -> None:
        """A guess stands if it passes, or if no other array is closer to that tensor."""
        closest: dict[int, _Search] = {}
        for search in sorted(self._searches, key=lambda each: each.best.sqnr_db if each.best else 0):
            if search.best:
                closest[search.best.place] = search
        for search in self._searches:
            if search.best is None or search.has_passed or not search.is_module:
                continue
            other = closest[search.best.place]
            if not search.candidates and other is not search:
                search.best = None
            elif other.best and not other.candidates and other.best.sqnr_db > search.best.sqnr_db + _FOLDED_DB:
                search.best, search.note = other.best, f"the export folds {other.inner.name} into it"
        for search, twin in self._twins.items():
            search.best, search.note = twin.best, twin.best and f"its array is that of {twin.inner.name}"


def _search(inner: InnerArray, limits: Limits, module_limits: Limits) -> _Search:
    if inner.matches and not inner.matches[0].is_module:
        (match,) = inner.matches
        return _Search(inner, limits, False, {(match.graph.id, value.id) for value in match.tensors[:1]})
    sizes = (inner.given.array.size, None)
    results = [(match.graph.id, value) for match in inner.matches for value in _possible_results(match)]
    return _Search(
        inner, module_limits, True, {(at, each.id) for at, each in results if each.type.element_count in sizes}
    )


def _possible_results(module: Match) -> set[Value]:
    """What leaves a module, and what lies a change of layout or an operator of unknown module away from that."""
    results = set(module.tensors)
    for neighbours in (_earlier, _later):
        waiting = module.tensors
        while waiting:
            new = set(neighbours(module.graph, waiting.pop())) - results
            results |= new
            waiting += new
    return results


def _earlier(_: Graph, value: Value) -> list[Value]:
    producer = value.producer
    if producer is None or not (producer.name in LAYOUT_OPERATORS or _names_no_module(producer)):
        return []
    return [each.origin for each in producer.inputs if each.type.element_count == value.type.element_count]


def _later(graph: Graph, value: Value) -> list[Value]:
    results = tensor_results(use.operator for use in graph.users(value) if _names_no_module(use.operator))
    return [each for each in results if each.type.element_count == value.type.element_count]


def _names_no_module(operator: Operator) -> bool:
    """Exporters leave a quantised activation, and the parts of a decomposed operator, with none or with the root."""
    location = operator.location
    return location is None or not (any(path for path, _ in location.modules) or location.line is not None)


def _twins(searches: Sequence[_Search]) -> dict[_Search, _Search]:
    """For each module with no operators that only hands on the result of another, as a Dropout does, that other."""
    if all(search.candidates for search in searches):
        return {}
    first: dict[int, _Search] = {}
    twins = {}
    for search in sorted(searches, key=lambda each: not each.candidates):
        twin = first.setdefault(hash(search.inner.given.array.tobytes()), search)
        if twin is not search and search.is_module and not search.candidates:
            twins[search] = twin
    return twins


def _compared(search: _Search, tensor: Tensor, array: Array, is_guess: bool) -> TensorComparison | None:
    expected = search.inner.given.array
    fitted = is_quantised(tensor, expected) or (search.is_module and tensor.type.dtype == "int32")
    if expected.size != tensor.size:
        problem = f"in size: it is {tensor.type}, and the array has the shape {shape_text(expected.shape)}"
        return None if search.is_module else TensorComparison(None, problem)
    if fitted and tensor.size < MIN_FITTED_SIZE:
        search.note = "it is quantised, and too small to fit a scale to"
        return None
    if search.is_module or expected.shape != array.shape:
        correlation, expected, array = _in_one_layout(expected, array)
        if is_guess and correlation < _RELATED:
            return None
    comparison = compare(expected, array, search.limits, fitted, tensor.zero_point)
    if comparison.problem and fitted and search.is_module and expected.min() < 0:
        # A ReLU or a ReLU6 that follows is only the range of a quantised result.
        clipped = [compare(np.clip(expected, 0, top), array, search.limits, fitted) for top in (None, 6)]
        return max([comparison, *clipped], key=lambda each: _Found(tensor, 0, each).sqnr_db)
    return comparison


def _in_one_layout(expected: Array, found: Array) -> tuple[float, Array, Array]:
    """The two, with the axes of one reordered so that their elements correspond best, and their correlation then."""
    places = (_SAMPLE * found.size).astype(np.intp) if found.size > _SAMPLE.size else np.arange(found.size)
    best = -math.inf, expected, found
    for one, other in _layouts(expected.squeeze(), found.squeeze()):
        correlation = _correlation(one.flat[places], other.flat[places])
        if correlation > best[0]:
            best = correlation, one, other
        if correlation > _CERTAIN:
            break
    return best


def _layouts(expected: Array, found: Array) -> Iterator[tuple[Array, Array]]:
    yield expected, found
    yield from ((each, found) for each in other_axis_orders(expected))
    yield from ((expected, each) for each in other_axis_orders(found))


def _correlation(one: Array, other: Array) -> float:
    """Of the elements that are finite in both. Equal arrays have 1, even if they are constant."""
    if np.array_equal(one, other):
        return 1
    finite = np.isfinite(one) & np.isfinite(other)
    if not finite.any():
        return 0
    one, other = (each[finite] - each[finite].mean(dtype=np.float64) for each in (one, other))
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(one @ other / np.sqrt(float(one @ one) * float(other @ other))))


def _order(search: _Search) -> tuple[float, bool, int]:
    """Of those that share a tensor, the innermost module that has operators comes first."""
    depth = max((match.module_depth or 0 for match in search.inner.matches), default=0)
    return search.best.place if search.best else math.inf, not search.candidates, -depth


def _first_difference(search: _Search, later_count: int) -> Finding:
    assert search.best is not None
    tensor, name = search.best.tensor, search.inner.name
    what = f"module {quoted(name)}" if search.is_module else quoted(name)
    message = f"{what} is the first to differ from {search.inner.given.file or 'its array'}"
    message += f" {search.best.comparison.problem}"
    if later_count:
        message += f"; {later_count:,} after it {'differs' if later_count == 1 else 'differ'} too"
    return finding("run.tensor", message, tensor.graph, tensor.operator or tensor.id)


def _why_not(search: _Search) -> str:
    if search.is_module and not search.candidates:
        shape = shape_text(search.inner.given.array.shape)
        lack = f"it has no result of the size of {shape}" if search.inner.matches else "no operator names it"
        return search.note or f"{lack}, and no other tensor has its values"
    return search.note or "the run did not compute it"


def _row(search: _Search) -> ExpectedTensor:
    if search.best is None:
        return ExpectedTensor(search.inner.name, search.is_module, None, note=_why_not(search))
    tensor, _, (apart, _, fitted) = search.best
    return ExpectedTensor(
        name=search.inner.name,
        is_module=search.is_module,
        as_expected=search.has_passed,
        largest_error=apart.largest_error if apart else None,
        sqnr_db=apart.sqnr_db if apart else None,
        fitted=fitted,
        graph=tensor.graph.id,
        node_id=tensor.node_id,
        op=tensor.operator.name if tensor.operator else None,
        source=location_text(tensor.operator) if tensor.operator else None,
        note=search.note,
    )
