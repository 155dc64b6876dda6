"""What a summary says of the methods of an ExecuTorch program."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields

from vgf_adapter.analysis.cost import ModelCost
from vgf_adapter.analysis.cost.figures import total
from vgf_adapter.analysis.cost.program import MethodCost
from vgf_adapter.analysis.summary.entries import CallEntry, MethodEntry, MethodFigures, MethodPortEntry
from vgf_adapter.analysis.summary.modules import Modules
from vgf_adapter.analysis.summary.operators import costliest_operators, operator_counts, peak_entry, tensor_entries
from vgf_adapter.analysis.summary.options import SummaryOptions
from vgf_adapter.ir import Method, Model
from vgf_adapter.ir.program import MethodPort
from vgf_adapter.transforms.open_sizes import has_open_sizes


def method_entries(model: Model, cost: ModelCost, modules: Modules, options: SummaryOptions) -> Iterator[MethodEntry]:
    """One for each method, in the file's order."""
    at_upper_bound = _figures_at_upper_bound(model)
    for method, method_cost in cost.methods.items():
        graphs = method.called_graphs
        yield MethodEntry(
            **vars(_figures(method_cost)),
            name=method.name,
            graph=method.graph.id,
            inputs=tuple(map(_port_entry, method.inputs)),
            outputs=tuple(map(_port_entry, method.outputs)),
            calls=tuple(_call_entries(method, method_cost)),
            planned_bytes=method.planned_bytes,
            activation_bytes=total([cost.graphs[graph].activation_bytes for graph in graphs]),
            operators=operator_counts(graphs),
            costliest_operators=costliest_operators(graphs, cost, modules, options),
            peak=peak_entry(graphs, cost, modules) if method_cost.peak_activation_bytes else None,
            at_upper_bound=at_upper_bound.get(method.graph.id),
            notes=tuple(method_cost.notes),
        )


def _figures(cost: MethodCost) -> MethodFigures:
    return MethodFigures(**{field.name: getattr(cost, field.name) for field in fields(MethodFigures)})


def _figures_at_upper_bound(model: Model) -> dict[str, MethodFigures]:
    """By the id of the method's graph."""
    if not model.methods or not has_open_sizes(model):
        return {}
    from vgf_adapter.transforms.shapes import at_upper_bound

    largest = at_upper_bound(model)
    if largest is None:
        return {}
    bounded = {method.graph.id for method in model.methods if any(map(_upper_bound, method.inputs))}
    costs = ModelCost(largest).methods
    return {method.graph.id: _figures(cost) for method, cost in costs.items() if method.graph.id in bounded}


def _upper_bound(port: MethodPort) -> tuple[int, ...] | None:
    """None once the port has been given its size."""
    return port.max_shape if port.type.element_count is None else None


def _port_entry(port: MethodPort) -> MethodPortEntry:
    return MethodPortEntry(
        dtype=port.type.dtype,
        shape=port.type.shape if port.is_tensor else None,
        node_id=port.node_id,
        max_shape=_upper_bound(port),
        dim_order=port.dim_order,
        scale=port.scale,
        zero_point=port.zero_point,
        value=port.value,
    )


def _call_entries(method: Method, method_cost: MethodCost) -> Iterator[CallEntry]:
    fallen_back = set(method_cost.cpu_operators)
    for call, cost in method_cost.calls.items():
        if method.calls[call.id].runs == "never" or method.is_view(call):
            continue
        delegate = method.delegate(call)
        yield CallEntry(
            op=call.name,
            runs_on=method.runs_on(call),
            node_id=call.id,
            fallback=call in fallen_back,
            delegate=delegate.index if delegate else None,
            graph=delegate.graph.id if delegate and delegate.graph else None,
            target=delegate.target if delegate else None,
            inputs=tensor_entries(call.inputs),
            outputs=tensor_entries(call.outputs),
            macs=cost.macs,
            constant_bytes=cost.constant_bytes,
            input_bytes=cost.input_bytes,
            output_bytes=cost.output_bytes,
        )
