"""Cuts a model down to some of its operators, with inputs and outputs where it was cut, and all that those need."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from vgf_adapter.ir import Constant, Entry, Graph, Model, ModelWarning, Operator, Port, Resource, Value
from vgf_adapter.ir.editing import copy_graph, copy_model
from vgf_adapter.ir.walk import walk
from vgf_adapter.transforms.open_sizes import has_open_sizes
from vgf_adapter.transforms.variables import VariableUses, feeding_writers, variable_declarations, variable_name


class Selection(NamedTuple):
    """The operators to cut out of one graph."""

    graph: Graph
    operators: Collection[Operator]
    shown: Collection[Operator] = ()
    """Those whose results are outputs of the slice even if only its own operators read them."""


def operators_between(
    graph: Graph, starts: Collection[Operator] | None, ends: Collection[Operator] | None
) -> set[Operator]:
    """The operators on a path from a start to an end, with both. None stands for anywhere.

    A path may lead through a variable.
    """
    operators, writers = graph.operators, feeding_writers(graph)
    after = set(operators if starts is None else starts)
    for operator in operators:
        if not after.isdisjoint(_producers(operator) + writers.get(operator, [])):
            after.add(operator)
    before = set(operators if ends is None else ends)
    for operator in reversed(operators):
        if operator in before:
            before.update(_producers(operator), writers.get(operator, ()))
    return after & before


def with_helpers(graph: Graph, chosen: Collection[Operator]) -> set[Operator]:
    """Adds the operators that prepare constants, compute shapes or write variables for the chosen ones.

    Weights must not become inputs, and TOSA lets no shape be one.
    """
    helpers: set[Operator] = set()
    for operator in graph.operators:
        origins = [value.origin for value in operator.inputs]
        reads_only_constants = all(value.constant is not None or value.producer in helpers for value in origins)
        gives_shape = any(result.type.dtype == "shape" for result in operator.outputs)
        if gives_shape or (origins and reads_only_constants and _is_plain_tosa(operator)):
            helpers.add(operator)
    kept, writers = set(chosen), feeding_writers(graph)
    for operator in reversed(graph.operators):
        if operator in kept:
            kept.update(helpers.intersection(_producers(operator)), writers.get(operator, ()))
    return kept


def _producers(operator: Operator) -> list[Operator]:
    return [producer for value in operator.inputs if (producer := value.origin.producer)]


def _is_plain_tosa(operator: Operator) -> bool:
    return operator.kind in ("tosa", "tosa-draft") and operator.name != "CUSTOM" and not operator.subgraphs


def slice_model(model: Model, selections: Sequence[Selection]) -> Model:
    """A copy with an entry for each selection. A method's graph must be the only one that is selected.

    A slice of a program's method is a program. A slice of a delegate has that delegate's format.
    """
    entries = {entry.graph: entry for entry in model.entries}
    parts: list[Entry] = []
    for selection in selections:
        whole, part = selection.graph, slice_graph(selection)
        parts.append(replace(entries[whole], graph=part) if whole in entries else Entry(part.id, part))
        if variable_declarations(model.graphs):
            _declare_variables(part, walk([part])[1:], model)
            if whole not in model.outermost_graphs:
                _take_variables_as_inputs(part, model)
    if delegate := model.delegate_of.get(selections[0].graph):
        sliced = copy_model(Model(model.name, delegate.format or "vgf", delegate.version or "", parts))
    else:
        sliced = copy_model(replace(model, entries=parts))
    sliced.file_warnings += _illegal_sizes_left_out(model, sliced)
    return sliced


def _declare_variables(part: Graph, regions: list[Graph], model: Model) -> None:
    """A variable may be declared in any region of the model."""
    use = VariableUses(part).of_graph[part]
    missing = set(use.reads | use.writes) - variable_declarations([part, *regions]).keys()
    for graph in model.graphs:
        for name, declaration in variable_declarations([graph]).items():
            if name in missing:
                missing.remove(name)
                node_id = declaration.id if graph.id == part.id else f"{graph.id}__{declaration.id}"
                part.declarations.append(replace(without_operands(declaration), id=node_id))
                part.constants += [value.constant for value in declaration.outputs if value.constant]


def _take_variables_as_inputs(part: Graph, model: Model) -> None:
    """A region finds its variables as its caller or its last turn left them, and not at their initial values."""
    written = {variable_name(operator) for operator in model.operators if operator.name == "VARIABLE_WRITE"}
    taken = written & VariableUses(part).of_graph[part].reads
    writes = []
    for name, declaration in variable_declarations(model.graphs).items():
        if name in taken:
            resource = Resource(f"{declaration.id}__input", "input", declaration.outputs[0].type)
            part.inputs.append(Port(name, resource))
            part.resources.append(resource)
            node_id = f"{declaration.id}__write"
            writes.append(Operator(node_id, "VARIABLE_WRITE", "tosa", [resource.origin], ("input1",), {"name": name}))
    if writes:
        part.segments[0].operators[:0] = writes


def _illegal_sizes_left_out(model: Model, sliced: Model) -> list[ModelWarning]:
    """If the size that the user gave broke an operator before the slice, that is why the slice has open sizes."""
    kept = set(sliced.warnings)
    lost = [warning for warning in model.warnings if warning.code == "illegal-size" and warning not in kept]
    return [replace(warning, node_id=None) for warning in lost] if has_open_sizes(sliced) else []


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
            resource = resource.previous
    return found


def _declares_any(declaration: Operator, constants: set[Constant]) -> bool:
    return any(result.constant in constants for result in declaration.outputs)


def _node_ids(graph: Graph) -> set[str]:
    nodes: list[Operator | Resource | Constant] = [*graph.operators, *graph.declarations]
    nodes += [*graph.resources, *graph.constants]
    return {node.id for node in nodes}
