"""Gives a copy of a model its shapes: from itself, from its user, or from a program's upper bounds.

If the user's sizes do not work, it looks for the nearest that do.
"""

from __future__ import annotations

import heapq
import struct
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Constant, Graph, Model, ModelWarning, Operator, TensorType, Value
from vgf_adapter.ir.editing import GraphEdit, copy_model
from vgf_adapter.ir.model import InputShapes, has_open_sizes
from vgf_adapter.support.escaping import shortened
from vgf_adapter.tosa.shapes.operator_shapes import Elements, Shape, refined
from vgf_adapter.tosa.shapes.solving import Solution
from vgf_adapter.transforms.shapes.inference import GraphPart, GraphShapes, Inference, SizeFault, common_shape
from vgf_adapter.transforms.shapes.inputs import (
    LARGEST_SIZE,
    ShapedInput,
    Sizes,
    assign_shapes,
    contradiction,
    fitted,
    given_shapes,
    model_inputs,
    shape_argument,
)

_REACH = 512
"""How far from a given size the search goes."""
_BASE_STEPS, _STEPS_PER_OPERATOR = 100_000, 40
"""The search ends after visiting this many operators, which keeps its time linear."""


def infer_shapes(model: Model) -> Model:
    """A copy with every size that follows from the model itself. Its operators are all still there."""
    declared = {each.place: each.shape for each in model_inputs(model) if each.shape is not None}
    try:
        return rewritten(model, Inference(model, declared), fold=False)
    except RecursionError:
        # Regions that nest hundreds deep are far past any level. The model is still worth showing.
        return model


def bind_input_shapes(model: Model, input_shapes: InputShapes) -> Model:
    """A copy as it runs at these sizes: shape operators have become constants, and each -1 is filled in.

    Raises `UsageError` if a shape names no input or contradicts one. A size that breaks an operator is no error here:
    the copy has an `illegal-size` warning on that operator, and what follows it keeps its dynamic shapes.
    """
    sizes = assign_shapes(model, given_shapes(input_shapes))
    return _bound(model, sizes, {}) if sizes and has_open_sizes(model) else model


def bind_inputs(model: Model, shapes: Mapping[tuple[Graph, str], tuple[int, ...]]) -> Model:
    """As `bind_input_shapes`, for the inputs of any number of methods. Each goes by its graph and its node id."""
    sizes = {each: fitted(each, shapes[each.place]) for each in model_inputs(model) if each.place in shapes}
    return _bound(model, sizes, {})


def at_upper_bound(model: Model) -> Model | None:
    """An ExecuTorch program with each dynamic input at its declared bound. None if it has no such input."""
    sizes = {each: each.max_shape for each in model_inputs(model) if each.is_dynamic and each.max_shape is not None}
    if not sizes:
        return None
    # Where we have no formula for a CPU call, the program's own bound for its result serves.
    bounds = {
        GraphPart(graph, tensor_id): details.max_shape
        for graph in model.all_graphs
        for tensor_id, details in graph.tensors.items()
        if details.max_shape is not None
    }
    return _bound(model, sizes, bounds)


def _bound(model: Model, sizes: Sizes, fallbacks: Mapping[GraphPart, Shape]) -> Model:
    try:
        # A fault that is there at any size is the model's, and the checker reports it as usual.
        own_faults = {fault.place for fault in Inference(model, {}).faults}
        inference = Inference(model, {**fallbacks, **{each.place: shape for each, shape in sizes.items()}}, own_faults)
    except RecursionError:
        raise UsageError("the model's regions or aliases nest too deep for its shapes to be inferred") from None
    bound = rewritten(model, inference, fold=True)
    if (fault := inference.new_fault) is not None:
        tried = " and ".join(shape_argument(shape) for shape in sizes.values())
        advice = _nearest_sizes(model, sizes, fault, own_faults) or "no size that works was found nearby"
        message = f"at {tried}, {_node_text(fault.place)} fails: {fault.message}; {advice}"
        graph = bound.all_graphs[model.all_graphs.index(fault.place.graph)]
        graph.warnings.append(ModelWarning("illegal-size", message, fault.place.id))
    return bound


def _node_text(place: GraphPart) -> str:
    names = [shortened(operator.name, 100) for operator in place.graph.operators if operator.id == place.id]
    return " ".join([*names, place.id])


def rewritten(model: Model, inference: Inference, fold: bool) -> Model:
    """With `fold`, each shape operator whose result is known becomes a constant."""
    copies: dict[tuple[GraphShapes, ...], Graph] = {}

    def copy(graph: Graph) -> Graph:
        walks = tuple(inference.walks.get(graph) or [GraphShapes()])
        if walks not in copies:
            copies[walks] = _rewritten_graph(graph, _common(walks), fold)
            return copies[walks]
        # Delegates that share a blob and their shapes go on sharing their operators.
        return replace(copies[walks], id=graph.id, warnings=list(graph.warnings))

    return copy_model(model, copy)


def _common(walks: tuple[GraphShapes, ...]) -> GraphShapes:
    """A graph that is called with different shapes keeps only what holds for every call."""
    first, *others = walks
    if not others:
        return first
    shapes = {key: common_shape([walk.shapes.get(key) for walk in walks]) for key in first.shapes}
    return GraphShapes(
        {key: shape for key, shape in shapes.items() if shape is not None},
        {key: each for key, each in first.computed.items() if all(w.computed.get(key) == each for w in others)},
        {key: each for key, each in first.filled_in.items() if all(w.filled_in.get(key) == each for w in others)},
    )


def _rewritten_graph(graph: Graph, found: GraphShapes, fold: bool) -> Graph:
    # Readers share equal types, which keeps large models small.
    types: dict[TensorType, TensorType] = {}

    def retype(tensor_id: str, old: TensorType) -> TensorType:
        # An unknown element type marks a damaged declaration, which must not come to look sound.
        if old.element_count is not None or old.dtype == "unknown":
            return old
        new = TensorType(old.dtype, refined(old.shape, found.shapes.get(tensor_id)))
        return types.setdefault(new, new)

    known = {key: values for key, values in found.computed.items() if fold and None not in values}
    folded = {operator: known[operator.id] for operator in graph.operators if operator.id in known}
    edit = GraphEdit(graph)
    edit.remove(folded)
    for operator, values in folded.items():
        for result in operator.outputs:
            edit.replace_uses(result, _constant(result.id, result, values))
    copy = edit.copy(retype)
    copy.inferred = frozenset() if fold else _with_open_results(graph) - _with_open_results(copy)
    _fill_in_open_sizes(copy, found)
    if graph.encoding == "tosa" and (folded or found.filled_in):
        _declare_shape_constants(copy, graph)
    return copy


def _constant(node_id: str, like: Value, values: Elements) -> Value:
    code = "q" if like.type.dtype == "shape" else "i"
    stored = struct.pack(f"<{len(values)}{code}", *values)
    return Value(node_id, like.type, constant=Constant(node_id, like.type, stored))


def _with_open_results(graph: Graph) -> frozenset[str]:
    return frozenset(op.id for op in graph.operators for result in op.outputs if result.type.element_count is None)


def _fill_in_open_sizes(graph: Graph, found: GraphShapes) -> None:
    """TOSA allows no -1 once an operator's shapes are static."""
    for operator in graph.operators:
        for position, values in found.filled_in.get(operator.id, ()):
            operand = operator.inputs[position]
            is_static = all(value.type.element_count is not None for value in operator.inputs + operator.outputs)
            fits = operand.type.dtype == "shape" or all(value is not None and value < 1 << 31 for value in values)
            if is_static and fits and operand.constant is not None:
                operator.inputs[position] = _constant(f"{operator.id}__shape_{position}", operand, values)


def _declare_shape_constants(graph: Graph, original: Graph) -> None:
    """Gives each new shape constant its CONST_SHAPE, and drops those that were read before and no longer are."""
    read, read_before = _shape_constants_read(graph), _shape_constants_read(original)
    unread = read_before.keys() - read.keys()
    graph.declarations = [each for each in graph.declarations if each.name != "CONST_SHAPE" or each.id not in unread]
    graph.declarations += [
        Operator(node_id, "CONST_SHAPE", "tosa", [], (), {}, [value])
        for node_id, value in read.items()
        if node_id not in read_before
    ]


def _shape_constants_read(graph: Graph) -> dict[str, Value]:
    values = [value for operator in graph.operators for value in operator.inputs]
    values += [port.resource.origin for port in graph.outputs]
    return {value.id: value for value in values if value.constant is not None and value.type.dtype == "shape"}


class _Dimension(NamedTuple):
    """One dynamic dimension of an input, or of several inputs that change together."""

    inputs: tuple[ShapedInput, ...]
    axis: int

    def size(self, sizes: Sizes) -> int:
        return sizes[self.inputs[0]][self.axis]

    def resized(self, sizes: Sizes, size: int) -> Sizes:
        return sizes | {each: (*sizes[each][: self.axis], size, *sizes[each][self.axis + 1 :]) for each in self.inputs}


def _nearest_sizes(model: Model, given: Sizes, fault: SizeFault, tolerated: Container[GraphPart]) -> str | None:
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
    def __init__(self, model: Model, given: Sizes, tolerated: Container[GraphPart]) -> None:
        self._model = model
        self._given = given
        self._tolerated = tolerated
        self._solutions: dict[object, Solution] = {}
        self._steps_left = _BASE_STEPS + _STEPS_PER_OPERATOR * len(model.operators)
        self._overhead = sum(len(graph.operators) for graph in model.graphs) // 50 + len(model.graphs) + len(given)
        """What a run costs, in steps, even if it ends at once."""

    def repair(self, fault: SizeFault | None) -> tuple[Sizes, list[_Dimension]] | None:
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

    def _first_fault(self, sizes: Sizes) -> SizeFault | None:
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
    alike: dict[tuple[int, int], list[ShapedInput]] = {}
    for each, shape in sizes.items():
        for axis, size in enumerate(shape):
            if each.shape is None or each.shape[axis] is None:
                alike.setdefault((axis, size), []).append(each)
    together = [_Dimension(tuple(inputs), axis) for (axis, _), inputs in alike.items() if len(inputs) > 1]
    return together + [_Dimension((each,), axis) for (axis, _), inputs in alike.items() for each in inputs]


def _is_allowed(sizes: Sizes) -> bool:
    in_range = all(1 <= size <= LARGEST_SIZE for shape in sizes.values() for size in shape)
    return in_range and all(contradiction(each, shape) is None for each, shape in sizes.items())
