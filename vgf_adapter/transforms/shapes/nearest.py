"""Looks for the sizes that work, near some that do not."""

from __future__ import annotations

import heapq
from collections.abc import Container, Iterator
from typing import NamedTuple

from vgf_adapter.ir import Model
from vgf_adapter.tosa.shapes.solving import Solution
from vgf_adapter.transforms.shapes.inference import Fault, Inference, Place
from vgf_adapter.transforms.shapes.inputs import LARGEST_SIZE, Input, Sizes, contradiction, shape_argument

_REACH = 512
"""How far from a given size the search goes."""
_BASE_STEPS, _STEPS_PER_OPERATOR = 100_000, 40
"""The search ends after visiting this many operators, which keeps its time linear."""


class _Dimension(NamedTuple):
    """One dynamic dimension of an input, or of several inputs that change together."""

    inputs: tuple[Input, ...]
    axis: int

    def size(self, sizes: Sizes) -> int:
        return sizes[self.inputs[0]][self.axis]

    def resized(self, sizes: Sizes, size: int) -> Sizes:
        return sizes | {each: (*sizes[each][: self.axis], size, *sizes[each][self.axis + 1 :]) for each in self.inputs}


def nearest_sizes(model: Model, given: Sizes, fault: Fault, tolerated: Container[Place]) -> str | None:
    """A clause that names the nearest sizes on either side. None if the search finds none."""
    search = _Search(model, given, tolerated)
    repaired = search.repair(fault)
    if repaired is None:
        return None
    sizes, changed = repaired
    clauses, option_count = [], 0
    for dimension in changed:
        as_given = dimension.resized(sizes, dimension.size(given))
        if as_given == sizes or search.works(as_given):
            sizes = as_given
            continue
        options = search.neighbours(sizes, dimension)
        option_count += len(options)
        sizes = dimension.resized(sizes, _closest(options, dimension.size(given)))
        owners = " of " + " and ".join(each.label for each in dimension.inputs) if len(given) > 1 else ""
        clauses.append(f"{' or '.join(map(str, options))} for dimension {dimension.axis}{owners}")
    example = " and ".join(shape_argument(shape) for shape in sizes.values())
    subject = "size that works is" if option_count == 1 else "sizes that work are"
    return f"the nearest {subject} {', and '.join(clauses)}, as in {example}"


def _closest(options: list[int], given: int) -> int:
    """Of two that are as close, the larger: padding an input loses nothing of it."""
    return min(options, key=lambda size: (abs(size - given), -size))


class _Search:
    def __init__(self, model: Model, given: Sizes, tolerated: Container[Place]) -> None:
        self._model = model
        self._given = given
        self._tolerated = tolerated
        self._solutions: dict[object, Solution] = {}
        self._steps_left = _BASE_STEPS + _STEPS_PER_OPERATOR * len(model.operators)
        self._overhead = sum(len(graph.operators) for graph in model.graphs) // 50 + len(model.graphs) + len(given)
        """What a run costs, in steps, even if it ends at once."""

    def repair(self, fault: Fault | None) -> tuple[Sizes, list[_Dimension]] | None:
        """Sizes that work, and the dimensions that were changed. Each change gets past one more condition."""
        sizes, changed = self._given, {}
        while fault is not None:
            for dimension, size in self._candidates(sizes):
                if self._steps_left <= 0:
                    return None
                tried = dimension.resized(sizes, size)
                if not _is_allowed(tried):
                    continue
                next_fault = self._first_fault(tried)
                if next_fault is None or next_fault.progress > fault.progress:
                    sizes, fault, changed[dimension] = tried, next_fault, True
                    break
            else:
                return None
        return sizes, sorted(changed, key=lambda dimension: dimension.axis)

    def neighbours(self, sizes: Sizes, dimension: _Dimension) -> list[int]:
        """The nearest size that works below the given one, and the nearest above. `sizes` work."""
        start, found = dimension.size(self._given), dimension.size(sizes)
        options = []
        for step in (-1, 1):
            nearby = range(start + step, start + step * _REACH, step)
            fallback = found if (found - start) * step > 0 else None
            options.append(next((size for size in nearby if self.works(dimension.resized(sizes, size))), fallback))
        return [size for size in options if size is not None]

    def works(self, sizes: Sizes) -> bool:
        """False too once the search has used up its steps."""
        return self._steps_left > 0 and _is_allowed(sizes) and self._first_fault(sizes) is None

    def _first_fault(self, sizes: Sizes) -> Fault | None:
        given = {each.place: shape for each, shape in sizes.items()}
        run = Inference(self._model, given, self._tolerated, self._solutions)
        self._steps_left -= run.steps + self._overhead
        return run.new_fault

    def _candidates(self, sizes: Sizes) -> Iterator[tuple[_Dimension, int]]:
        """Smallest relative change first, so that a height moves by a few before a batch doubles."""
        others = {size for shape in sizes.values() for size in shape}
        changes = [_changes(dimension, dimension.size(sizes), others) for dimension in _dimensions(sizes)]
        for _, dimension, size in heapq.merge(*changes, key=lambda change: change[0]):
            yield dimension, size


def _changes(dimension: _Dimension, start: int, others: set[int]) -> list[tuple[float, _Dimension, int]]:
    """The sizes nearby, and those of the other dimensions, which this one may have to equal."""
    sizes = {*range(max(start - _REACH, 1), start + _REACH), *others} - {start}
    ordered = sorted(sizes, key=lambda size: (abs(size - start), size))
    return [(abs(size - start) / start, dimension, size) for size in ordered]


def _dimensions(sizes: Sizes) -> list[_Dimension]:
    """Each dynamic dimension alone, and together with those of other inputs that have the same place and size."""
    alike: dict[tuple[int, int], list[Input]] = {}
    for each, shape in sizes.items():
        for axis, size in enumerate(shape):
            if each.shape is None or each.shape[axis] is None:
                alike.setdefault((axis, size), []).append(each)
    together = [_Dimension(tuple(inputs), axis) for (axis, _), inputs in alike.items() if len(inputs) > 1]
    return together + [_Dimension((each,), axis) for (axis, _), inputs in alike.items() for each in inputs]


def _is_allowed(sizes: Sizes) -> bool:
    in_range = all(1 <= size <= LARGEST_SIZE for shape in sizes.values() for size in shape)
    return in_range and all(contradiction(each, shape) is None for each, shape in sizes.items())
