"""Cuts a model down to some of its operators, with inputs and outputs where it was cut, and all that those need."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from vgf_adapter.ir import Entry, Graph, Model, ModelWarning, Operator, Port, Resource, Value
from vgf_adapter.ir.editing import GraphEdit, copy_model, without_operands
from vgf_adapter.ir.model import has_open_sizes
from vgf_adapter.ir.walk import downstream, producers, upstream, walk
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
    writers = feeding_writers(graph)

    def sources(operator: Operator) -> list[Operator]:
        return producers(operator) + writers.get(operator, [])

    after = downstream(graph, graph.operators if starts is None else starts, sources)
    return after if ends is None else after & upstream(graph, ends, sources)


def _with_helpers(graph: Graph, chosen: Collection[Operator]) -> set[Operator]:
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
    writers = feeding_writers(graph)
    return upstream(graph, chosen, lambda each: [*helpers.intersection(producers(each)), *writers.get(each, ())])


def _is_plain_tosa(operator: Operator) -> bool:
    return operator.kind in ("tosa", "tosa-draft") and operator.name != "CUSTOM" and not operator.subgraphs


def slice_model(model: Model, selections: Sequence[Selection]) -> Model:
    """A copy with an entry for each selection. A method's graph must be the only one that is selected.

    A slice of a program's method is a program. A slice of a delegate has that delegate's format.
    """
    parts: list[Entry] = []
    for selection in selections:
        whole, part = selection.graph, _slice_graph(selection)
        if variable_declarations(model.graphs):
            _declare_variables(part, walk([part])[1:], model)
            if whole not in model.outermost_graphs:
                part = _with_variables_as_inputs(part, model)
        parts.append(replace(model.entry_of(whole), graph=part))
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


def _with_variables_as_inputs(part: Graph, model: Model) -> Graph:
    """A region finds its variables as its caller or its last turn left them, and not at their initial values."""
    written = {variable_name(operator) for operator in model.operators if operator.name == "VARIABLE_WRITE"}
    taken = written & VariableUses(part).of_graph[part].reads
    edit, ports = GraphEdit(part), []
    for name, declaration in variable_declarations(model.graphs).items():
        if name in taken:
            resource = Resource(f"{declaration.id}__input", "input", declaration.outputs[0].type)
            node_id = f"{declaration.id}__write"
            write = Operator(node_id, "VARIABLE_WRITE", "tosa", [resource.origin], ("input1",), {"name": name})
            ports.append(Port(name, resource))
            edit.insert([write], after=None)
    edit.add_inputs(ports)
    return edit.copy()


def _illegal_sizes_left_out(model: Model, sliced: Model) -> list[ModelWarning]:
    """If the size that the user gave broke an operator before the slice, that is why the slice has open sizes."""
    kept = set(sliced.warnings)
    lost = [warning for warning in model.warnings if warning.code == "illegal-size" and warning not in kept]
    return [replace(warning, node_id=None) for warning in lost] if has_open_sizes(sliced) else []


def _slice_graph(selection: Selection) -> Graph:
    """A copy whose operators still call the original regions.

    What it keeps of the interface comes first, in its old order. A new input or output is named after its tensor.
    """
    kept = _with_helpers(selection.graph, selection.operators)
    edit = GraphEdit(selection.graph)
    edit.keep_only(kept)
    outputs_already = {port.resource.origin for port in edit.outputs}
    edit.choose_outputs([*edit.outputs, *(each for each in _results(selection, kept) if each not in outputs_already)])
    return edit.copy()


def _results(selection: Selection, kept: set[Operator]) -> Iterator[Value]:
    """Each result that is read outside the slice, or that was asked for, or that ends a path."""
    graph, chosen, shown = selection.graph, set(selection.operators), set(selection.shown)
    for operator in graph.operators:
        for result in operator.outputs if operator in chosen else ():
            readers = {use.operator for use in graph.users(result)}
            if (operator in shown or not readers or not readers <= kept) and result.type.dtype != "shape":
                yield result
