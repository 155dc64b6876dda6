"""Puts a model's summary together. The model and each of its methods are summarised in the same way."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields

from vgf_adapter.analysis.cost import EntryCost, ModelCost
from vgf_adapter.analysis.cost.totals import tensor_bytes
from vgf_adapter.analysis.summary.by_module import Modules
from vgf_adapter.analysis.summary.fields import (
    CallSummary,
    DelegateSummary,
    DescriptorSummary,
    EntrySummary,
    Figures,
    LiveTensor,
    MethodSummary,
    OperatorSummary,
    PeakSummary,
    PortSummary,
    SegmentSummary,
    Summary,
    SummaryOptions,
    TensorSummary,
    WeightSummary,
)
from vgf_adapter.ir import Graph, Model, Operator, Parameter, Segment, Value
from vgf_adapter.ir.text import fixed_value_text, format_text, location_text
from vgf_adapter.ir.walk import operators_of
from vgf_adapter.transforms.open_sizes import has_open_sizes


def summarise(model: Model, cost: ModelCost, options: SummaryOptions) -> Summary:
    """Reads the model's weights only if the options ask for their statistics."""
    modules = Modules(model, cost, options)
    summariser = _EntrySummariser(cost, modules, options)
    methods = [
        MethodSummary(**vars(summariser.summary(cost.entries[method])), name=method.name, graph=method.graph.id)
        for method in model.methods
    ]
    return Summary(
        **vars(summariser.summary(cost.main)),
        format=model.format,
        version=model.version,
        format_name=format_text(model),
        segments=tuple(_segment(graph, segment, cost) for graph in model.graphs for segment in graph.segments),
        delegates=tuple(
            DelegateSummary(each.backend, each.method, each.index, each.target) for each in model.delegates
        ),
        methods=tuple(methods),
        costliest_modules=modules.costliest(),
        modules=modules.totals(),
        warnings=tuple(warning.message for warning in model.warnings),
        weights=_weights(model, modules) if options.weights else None,
    )


class _EntrySummariser:
    """Summarises the entries of one model."""

    def __init__(self, cost: ModelCost, modules: Modules, options: SummaryOptions) -> None:
        self._cost = cost
        self._modules = modules
        self._options = options
        self._at_upper_bound = _figures_at_upper_bound(cost.model)

    def summary(self, cost: EntryCost) -> EntrySummary:
        entries = cost.entries
        only = entries[0] if len(entries) == 1 else None
        return EntrySummary(
            **vars(_figures(cost)),
            inputs=tuple(_port(each.graph, port) for each in entries for port in each.inputs) if entries else None,
            outputs=tuple(_port(each.graph, port) for each in entries for port in each.outputs) if entries else None,
            operators=_operator_counts(cost.graphs) if entries else None,
            calls=tuple(self._call(only.graph, call) for call in cost.calls) if only else (),
            planned_bytes=only.planned_bytes if only else None,
            costliest_operators=self._costliest_operators(cost.graphs),
            peak=self._peak(cost),
            at_upper_bound=self._at_upper_bound.get(only.graph.id) if only else None,
            notes=tuple(cost.notes),
        )

    def _call(self, graph: Graph, call: Operator) -> CallSummary:
        delegate, cost = call.delegate, self._cost.operators[call]
        return CallSummary(
            op=call.name,
            runs_on=call.runs_on,
            node_id=call.id,
            fallback=call.falls_back,
            delegate=delegate.index if delegate else None,
            graph=delegate.graph.id if delegate and delegate.graph else None,
            target=delegate.target if delegate else None,
            inputs=_tensors(call.inputs),
            outputs=_tensors(call.outputs),
            macs=cost.macs,
            constant_bytes=cost.constant_bytes,
            input_bytes=tensor_bytes(graph, call.inputs) if call.is_cpu_call or delegate else 0,
            output_bytes=cost.activation_bytes,
        )

    def _costliest_operators(self, graphs: list[Graph]) -> tuple[OperatorSummary, ...]:
        costs, options = self._cost.operators, self._options
        costliest = heapq.nlargest(options.top, operators_of(graphs), key=lambda pair: options.rank(costs[pair[1]]))
        return tuple(
            OperatorSummary(
                op=operator.name,
                node_id=operator.id,
                graph=graph.id,
                outputs=_tensors(operator.outputs),
                module=self._modules.path(operator),
                source=location_text(operator),
                **costs[operator]._asdict(),
            )
            for graph, operator in costliest
        )

    def _peak(self, cost: EntryCost) -> PeakSummary | None:
        peak = cost.peak
        if peak is None:
            return None
        alive_in = {graph for graph, _ in peak.alive}
        inputs = {port.resource.origin: position for graph in alive_in for position, port in enumerate(graph.inputs)}
        tensors = tuple(
            LiveTensor(
                dtype=value.type.dtype,
                shape=value.type.shape,
                node_id=value.producer.id if value.producer else value.id,
                graph=graph.id,
                op=value.producer.name if value.producer else None,
                input=inputs.get(value),
                module=self._modules.path(value.producer),
                bytes=value.type.byte_size,
            )
            for graph, value in peak.alive
        )
        return PeakSummary(
            graph=peak.graph.id,
            op=peak.operator.name if peak.operator else None,
            node_id=peak.operator.id if peak.operator else None,
            module=self._modules.path(peak.operator),
            tensors=tensors,
        )


def _figures(cost: EntryCost) -> Figures:
    return Figures(**{field.name: getattr(cost, field.name) for field in fields(Figures)})


def _figures_at_upper_bound(model: Model) -> dict[str, Figures]:
    """By the id of each entry's graph. Only a program bounds its dynamic inputs."""
    bounded = {method.graph.id for method in model.methods if any(map(_upper_bound, method.inputs))}
    if not bounded or not has_open_sizes(model):
        return {}
    from vgf_adapter.transforms.shapes import at_upper_bound

    largest = at_upper_bound(model)
    costs = ModelCost(largest).entries if largest else {}
    return {entry.graph.id: _figures(cost) for entry, cost in costs.items() if entry.graph.id in bounded}


def _upper_bound(port: Parameter) -> tuple[int, ...] | None:
    """None once the port has been given its size."""
    return port.max_shape if port.type.element_count is None else None


def _port(graph: Graph, port: Parameter) -> PortSummary:
    return PortSummary(
        dtype=port.type.dtype,
        shape=port.type.shape if port.is_tensor else None,
        name=port.name,
        node_id=port.node_id,
        graph=graph.id,
        descriptors=tuple(DescriptorSummary(each.set, each.binding) for each in port.descriptors),
        max_shape=_upper_bound(port),
        dim_order=port.dim_order,
        scale=port.scale,
        zero_point=port.zero_point,
        value=fixed_value_text(port),
    )


def _tensors(values: Iterable[Value]) -> tuple[TensorSummary, ...]:
    return tuple(TensorSummary(dtype=value.type.dtype, shape=value.type.shape) for value in values)


def _operator_counts(graphs: list[Graph]) -> dict[str, int]:
    """The commonest first. Shaders and unread modules are left to the list of segments."""
    names = [operator.name for _, operator in operators_of(graphs) if operator.kind not in ("shader", "placeholder")]
    return dict(Counter(names).most_common())


def _segment(graph: Graph, segment: Segment, cost: ModelCost) -> SegmentSummary:
    return SegmentSummary(
        graph=graph.id,
        index=segment.index,
        name=segment.name,
        kind=segment.kind,
        operator_count=len(segment.operators),
        **cost.of(segment.operators)._asdict(),
    )


def _weights(model: Model, modules: Modules) -> tuple[WeightSummary, ...]:
    # Importing numpy takes longer than summarising most models.
    from vgf_adapter.analysis.summary.weight_list import weight_summaries

    return weight_summaries(model, modules)
