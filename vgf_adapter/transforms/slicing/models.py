"""Makes a model of the slices of graphs, with the regions, variables and delegates that they need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from vgf_adapter.ir import Graph, Method, Model, ModelWarning, Operator, Port, Resource
from vgf_adapter.ir.copying import copy_model
from vgf_adapter.ir.program import Call
from vgf_adapter.transforms.open_sizes import has_open_sizes
from vgf_adapter.transforms.regions import innermost_first
from vgf_adapter.transforms.slicing.graphs import slice_graph, without_operands
from vgf_adapter.transforms.slicing.selection import Selection
from vgf_adapter.transforms.variables import VariableUses, variable_declarations, variable_name


def slice_model(model: Model, selections: Sequence[Selection]) -> Model:
    """A copy with only the selected operators. A method's graph must be the only one that is selected.

    A slice of a program's method is a program. A slice of its delegates is a VGF.
    """
    parts = [slice_graph(selection) for selection in selections]
    called = set(innermost_first(parts))
    regions = [graph for graph in model.graphs if graph in called]
    method = next((each for each in model.methods if each.graph is selections[0].graph), None)
    if method is not None:
        sliced = _program(model, method, parts[0], regions)
    elif model.format == "pte":
        version = next(each.version for each in model.delegates if each.graph is selections[0].graph)
        sliced = Model(model.name, "vgf", version or "", parts)
    else:
        sliced = replace(model, graphs=parts + regions)
        if variable_declarations(model.graphs):
            for part, selection in zip(parts, selections, strict=True):
                _declare_variables(part, regions, model)
                if selection.graph not in model.entry_graphs:
                    _take_variables_as_inputs(part, model)
    sliced = copy_model(sliced)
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


def _program(model: Model, method: Method, part: Graph, delegate_graphs: list[Graph]) -> Model:
    calls = {operator.id: method.calls[operator.id] for operator in part.operators}
    indexes = sorted({call.delegate_index for call in calls.values() if call.delegate_index is not None})
    new_index = {old: new for new, old in enumerate(indexes)}

    def in_slice(call: Call) -> Call:
        # Without its `torch.cond`, a branch always runs.
        branch = call.branch if call.branch and call.branch.cond_id in calls else None
        index = None if call.delegate_index is None else new_index[call.delegate_index]
        return call._replace(delegate_index=index, branch=branch)

    resource_ids = {resource.id for resource in part.resources}
    buffers = [buffer for buffer in method.buffers if buffer.node_id in resource_ids]
    part.constants += [buffer.initial for buffer in buffers if buffer.initial]
    sliced = replace(
        method,
        graph=part,
        calls={node_id: in_slice(call) for node_id, call in calls.items()},
        delegates=[method.delegates[index] for index in indexes],
        buffers=buffers,
    )
    return replace(
        model,
        graphs=delegate_graphs,
        delegates=[delegate for delegate in model.delegates if delegate in sliced.delegates],
        overviews=[part],
        methods=[sliced],
    )


def _illegal_sizes_left_out(model: Model, sliced: Model) -> list[ModelWarning]:
    """If the size that the user gave broke an operator before the slice, that is why the slice has open sizes."""
    kept = set(sliced.warnings)
    lost = [warning for warning in model.warnings if warning.code == "illegal-size" and warning not in kept]
    return [replace(warning, node_id=None) for warning in lost] if has_open_sizes(sliced) else []
