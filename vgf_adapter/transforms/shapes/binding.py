"""Gives a copy of a model its shapes: from itself, from its user, or from a program's upper bounds."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from dataclasses import replace

from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Constant, Graph, Model, ModelWarning, Operator, TensorType, Value
from vgf_adapter.ir.editing import GraphEdit, copy_model
from vgf_adapter.support.escaping import shortened
from vgf_adapter.tosa.shapes.operator_shapes import Elements, Shape, refined
from vgf_adapter.transforms.open_sizes import InputShapes, has_open_sizes
from vgf_adapter.transforms.shapes.inference import GraphShapes, Inference, Place, common_shape
from vgf_adapter.transforms.shapes.inputs import (
    Sizes,
    assign_shapes,
    fitted,
    given_shapes,
    model_inputs,
    shape_argument,
)
from vgf_adapter.transforms.shapes.nearest import nearest_sizes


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
        Place(graph, tensor_id): details.max_shape
        for graph in model.all_graphs
        for tensor_id, details in graph.tensors.items()
        if details.max_shape is not None
    }
    return _bound(model, sizes, bounds)


def _bound(model: Model, sizes: Sizes, fallbacks: Mapping[Place, Shape]) -> Model:
    try:
        # A fault that is there at any size is the model's, and the checker reports it as usual.
        own_faults = {fault.place for fault in Inference(model, {}).faults}
        inference = Inference(model, {**fallbacks, **{each.place: shape for each, shape in sizes.items()}}, own_faults)
    except RecursionError:
        raise UsageError("the model's regions or aliases nest too deep for its shapes to be inferred") from None
    bound = rewritten(model, inference, fold=True)
    if (fault := inference.new_fault) is not None:
        tried = " and ".join(shape_argument(shape) for shape in sizes.values())
        advice = nearest_sizes(model, sizes, fault, own_faults) or "no size that works was found nearby"
        message = f"at {tried}, {_node_text(fault.place)} fails: {fault.message}; {advice}"
        graph = bound.all_graphs[model.all_graphs.index(fault.place.graph)]
        graph.warnings.append(ModelWarning("illegal-size", message, fault.place.id))
    return bound


def _node_text(place: Place) -> str:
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
