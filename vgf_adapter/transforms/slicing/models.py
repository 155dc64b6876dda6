"""Makes a model of the slices of graphs, with the regions, variables and delegates that they need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from vgf_adapter.ir import Entry, Graph, Model, ModelWarning, Operator, Port, Resource
from vgf_adapter.ir.copying import copy_model
from vgf_adapter.ir.walk import walk
from vgf_adapter.transforms.open_sizes import has_open_sizes
from vgf_adapter.transforms.slicing.graphs import slice_graph, without_operands
from vgf_adapter.transforms.slicing.selection import Selection
from vgf_adapter.transforms.variables import VariableUses, variable_declarations, variable_name


def slice_model(model: Model, selections: Sequence[Selection]) -> Model:
    """A copy with an entry for each selection. A method's graph must be the only one that is selected.

    A slice of a program's method is a program. A slice of its delegates is a VGF.
    """
    entries = {entry.graph: entry for entry in model.entries}
    delegates = {delegate.graph: delegate for delegate in model.delegates}
    parts: list[Entry] = []
    for selection in selections:
        whole, part = selection.graph, slice_graph(selection)
        parts.append(replace(entries[whole], graph=part) if whole in entries else Entry(part.id, part))
        if variable_declarations(model.graphs):
            _declare_variables(part, walk([part])[1:], model)
            if whole not in model.outermost_graphs:
                _take_variables_as_inputs(part, model)
    if delegate := delegates.get(selections[0].graph):
        sliced = copy_model(Model(model.name, "vgf", delegate.version or "", parts))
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
