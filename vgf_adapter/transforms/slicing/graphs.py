"""Cuts one graph down to some of its operators, and gives it inputs and outputs where it was cut."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from vgf_adapter.ir import Constant, Graph, Operator, Port, Resource, Value
from vgf_adapter.ir.copying import copy_graph
from vgf_adapter.transforms.slicing.selection import Selection, with_helpers


def slice_graph(selection: Selection) -> Graph:
    """A copy whose operators still call the original regions.

    What it keeps of the interface comes first, in its old order. A new input or output is named after its tensor.
    """
    graph = selection.graph
    kept = with_helpers(graph, selection.operators)
    operands = [value for operator in graph.operators if operator in kept for value in operator.inputs]
    new_inputs, substitutes = _new_inputs(operands, kept)
    resources = _resources_behind(value.resource for value in operands if value not in substitutes)
    old_outputs = [
        port for port in graph.outputs if port.resource in resources or port.resource.origin.producer in kept
    ]
    resources |= _resources_behind(port.resource for port in old_outputs)
    new_outputs = _new_outputs(selection, kept, {port.resource.origin for port in old_outputs})

    origins = [value.origin for value in operands] + [resource.origin for resource in resources]
    constants = {value.constant for value in origins if value.constant}
    constants |= {each.buffer.initial for each in resources if each.buffer and each.buffer.initial}
    segments = [replace(each, operators=[op for op in each.operators if op in kept]) for each in graph.segments]
    segments = [segment for segment in segments if segment.operators]
    modules = {segment.module for segment in segments}
    part = replace(
        graph,
        inputs=[port for port in graph.inputs if port.resource in resources] + new_inputs,
        outputs=old_outputs + new_outputs,
        segments=segments,
        resources=[
            *(port.resource for port in new_inputs),
            *(resource for resource in graph.resources if resource in resources),
            *(port.resource for port in new_outputs),
        ],
        declarations=[without_operands(each) for each in graph.declarations if _declares_any(each, constants)],
        modules=[module for module in graph.modules if module in modules],
        constants=[constant for constant in graph.constants if constant in constants],
    )
    left_out = _node_ids(graph) - _node_ids(replace(part, resources=list(resources)))
    part.warnings = [warning for warning in graph.warnings if warning.node_id not in left_out]
    part = copy_graph(part, substitutes=substitutes)
    kept_ids = {operator.id for operator in kept}
    for operator in part.operators:
        # Without its `torch.cond`, a branch always runs.
        if operator.call and operator.call.branch and operator.call.branch.cond_id not in kept_ids:
            operator.call = operator.call._replace(branch=None)
    return part


def without_operands(declaration: Operator) -> Operator:
    """Only in a malformed file has a declaration any, and what makes them need not be in the slice."""
    return replace(declaration, inputs=[], input_names=())


def _new_inputs(operands: list[Value], kept: set[Operator]) -> tuple[list[Port], dict[Value, Value]]:
    """An input for each tensor whose producer is left out, and what to read in place of each operand that had it."""
    inputs: dict[str, Resource] = {}
    substitutes = {}
    for value in operands:
        producer = value.origin.producer
        if producer is None or producer in kept:
            continue
        # What comes from another segment enters as the resource that holds it, which may be a view such as an image.
        holder = value.resource or Resource(value.id, "input", value.type, line=producer.line)
        if holder.id not in inputs:
            inputs[holder.id] = replace(holder, role="input", source=None, is_alias=False)
            inputs[holder.id].origin.quantisation = value.quantisation
        substitutes[value] = replace(value, producer=None, index=0, resource=inputs[holder.id])
    return [Port(node_id, resource) for node_id, resource in inputs.items()], substitutes


def _new_outputs(selection: Selection, kept: set[Operator], outputs_already: set[Value]) -> list[Port]:
    """An output for each result that is read outside the slice, or that was asked for, or that ends a path."""
    graph, chosen, shown = selection.graph, set(selection.operators), set(selection.shown)
    ports = []
    for operator in graph.operators:
        if operator not in chosen:
            continue
        for result in operator.outputs:
            readers = {use.operator for use in graph.users(result)}
            is_wanted = operator in shown or not readers or not readers <= kept
            if is_wanted and result not in outputs_already and result.type.dtype != "shape":
                ports.append(Port(result.id, Resource(f"{result.id}__output", "output", result.type, result)))
    return ports


def _resources_behind(resources: Iterable[Resource | None]) -> set[Resource]:
    """These resources, and those that their tensors passed through on the way."""
    found = set()
    for start in resources:
        resource = start
        while resource is not None and resource not in found:
            found.add(resource)
            resource = resource.source.resource if resource.source else None
    return found


def _declares_any(declaration: Operator, constants: set[Constant]) -> bool:
    return any(result.constant in constants for result in declaration.outputs)


def _node_ids(graph: Graph) -> set[str]:
    nodes: list[Operator | Resource | Constant] = [*graph.operators, *graph.declarations]
    nodes += [*graph.resources, *graph.constants]
    return {node.id for node in nodes}
