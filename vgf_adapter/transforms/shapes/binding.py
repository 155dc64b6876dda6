"""Gives a model shapes: from itself, from its user, or from a program's upper bounds."""

from __future__ import annotations

from collections.abc import Mapping

from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Graph, Model, ModelWarning
from vgf_adapter.support.escaping import shortened
from vgf_adapter.tosa.shapes.operator_shapes import Shape
from vgf_adapter.transforms.open_sizes import InputShapes, has_open_sizes
from vgf_adapter.transforms.shapes.arguments import given_shapes, shape_argument
from vgf_adapter.transforms.shapes.inference import Inference, Place
from vgf_adapter.transforms.shapes.interface import Sizes, assign_shapes, fitted, model_inputs
from vgf_adapter.transforms.shapes.nearest import nearest_sizes
from vgf_adapter.transforms.shapes.rewriting import rewritten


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
