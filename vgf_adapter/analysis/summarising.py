"""Puts together what `inspect` says of a model, as plain values that do not keep the model alive."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from typing import get_args

from vgf_adapter.analysis.bindings import BindingsSummary, summarise_bindings
from vgf_adapter.analysis.cost import EntryCost, ModelCost
from vgf_adapter.analysis.cost.fusion import memory_use
from vgf_adapter.analysis.cost.totals import tensor_bytes
from vgf_adapter.analysis.summary_fields import (
    CallSummary,
    DelegateSummary,
    DescriptorSummary,
    EntrySummary,
    Figures,
    LiveTensor,
    MethodSummary,
    ModelSummary,
    ModuleSummary,
    ModuleTotal,
    OperatorSummary,
    PeakSummary,
    PortSummary,
    SegmentSummary,
    SummaryOptions,
    TensorSummary,
    WeightRole,
    WeightSummary,
)
from vgf_adapter.ir import Constant, Graph, Model, Operator, Parameter, Segment, Value
from vgf_adapter.ir.graph import Use
from vgf_adapter.ir.model import has_open_sizes
from vgf_adapter.ir.source_modules import ModuleStack, SourceModule, operator_modules
from vgf_adapter.ir.text import fixed_value_text, format_text, location_text
from vgf_adapter.ir.walk import operators_of

ROOT = "(root)"
"""Stands for the operators that are in no module."""
_ROLES: tuple[WeightRole, ...] = get_args(WeightRole)
# TOSA's names for these operands, and those of ExecuTorch's kernels.
_QUANTISATION_OPERANDS = ("_zp", "multiplier", "multipliers", "shift", "shifts", "scale", "scales", "zero_points")


def summarise(model: Model, cost: ModelCost, options: SummaryOptions) -> ModelSummary:
    """The model and each of its methods are summarised alike. Weights are read only if the options ask for them."""
    modules = _Modules(model, cost, options)
    summariser = _EntrySummariser(cost, modules, options)
    methods = [
        MethodSummary(**vars(summariser.summary(cost.entries[method])), name=method.name, graph=method.graph.id)
        for method in model.methods
    ]
    return ModelSummary(
        **vars(summariser.summary(cost.main)),
        **vars(summarise_bindings(model) if options.bindings else BindingsSummary()),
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

    def __init__(self, cost: ModelCost, modules: _Modules, options: SummaryOptions) -> None:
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
    names = [field.name for field in fields(Figures) if field.name not in ("traffic_bytes", "fused")]
    return Figures(
        **{name: getattr(cost, name) for name in names},
        traffic_bytes=memory_use(cost.entries, fused=False).traffic_bytes,
        fused=memory_use(cost.entries, fused=True),
    )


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


class _Modules:
    """The modules of one model. An operator is in the same module here as in the viewer."""

    def __init__(self, model: Model, cost: ModelCost, options: SummaryOptions) -> None:
        self._cost = cost
        self._options = options
        self._stacks = {op: stack for graph in model.graphs for op, stack in _module_stacks(graph).items()}

    def path(self, operator: Operator | None) -> str | None:
        """That of its innermost module. None if the debug info of its graph names no modules."""
        stack = self._stacks.get(operator) if operator else None
        return stack[-1].path if stack else None

    def costliest(self) -> tuple[ModuleSummary, ...]:
        """The top modules, each with only the operators that no module inside it has."""
        members: dict[tuple[Graph, SourceModule], list[Operator]] = defaultdict(list)
        for graph in self._cost.main.graphs:
            for operator in graph.operators:
                if stack := self._within_depth(operator):
                    members[graph, stack[-1]].append(operator)
        entries = [
            ModuleSummary(
                module=module.path,
                class_=module.class_name or None,
                graph=graph.id,
                operator_count=len(operators),
                **self._cost.of(operators)._asdict(),
            )
            for (graph, module), operators in members.items()
        ]
        return tuple(heapq.nlargest(self._options.top, entries, key=self._options.rank))

    def totals(self) -> tuple[ModuleTotal, ...]:
        """A tree for each entry, since a module can span its delegates and regions."""
        costs = self._cost.entries
        return tuple(total for entry, cost in costs.items() for total in self._tree(entry.graph, cost.graphs))

    def _tree(self, owner: Graph, graphs: Sequence[Graph]) -> Iterator[ModuleTotal]:
        members: dict[ModuleStack, dict[Graph, list[Operator]]] = defaultdict(lambda: defaultdict(list))
        for graph in graphs:
            for operator in graph.operators:
                stack = self._within_depth(operator)
                for depth in range(1, len(stack) + 1):
                    members[stack[:depth]][graph].append(operator)
        costs = {stack: self._cost.across(parts) for stack, parts in members.items()}

        children: dict[ModuleStack, list[ModuleStack]] = defaultdict(list)
        for stack in sorted(costs, key=lambda each: self._options.rank(costs[each]), reverse=True):
            children[stack[:-1]].append(stack)
        pending = children[()][::-1]
        while pending:
            stack = pending.pop()
            pending += reversed(children[stack])
            yield ModuleTotal(
                module=stack[-1].path,
                class_=stack[-1].class_name or None,
                graph=owner.id,
                operator_count=sum(map(len, members[stack].values())),
                depth=len(stack),
                parent=stack[-2].path if len(stack) > 1 else None,
                **costs[stack]._asdict(),
            )

    def _within_depth(self, operator: Operator) -> ModuleStack:
        return self._stacks[operator][: self._options.depth]


def _module_stacks(graph: Graph) -> dict[Operator, ModuleStack]:
    """The viewer's modules, and two more that it has no box for: the root, and a name that one operator has."""
    stacks = operator_modules(graph)
    outermost = [operator.location.modules[0] for operator in stacks if operator.location and operator.location.modules]
    root_class = next((class_name for path, class_name in outermost if not path), "")
    for operator, stack in stacks.items():
        location = operator.location
        if location and location.names and not location.modules:
            name = location.names[0].strip("/")
            if name and not (stack and stack[-1].path == name):
                stacks[operator] = (*stack, SourceModule(name, ""))
        elif outermost and not stack:
            stacks[operator] = (SourceModule(ROOT, root_class),)
    return stacks


def _weights(model: Model, modules: _Modules) -> tuple[WeightSummary, ...]:
    """By role, and then largest first. Data that delegates or methods share is listed once."""
    entries = [*_in_graphs(model, modules), *_outside_delegates(model, modules)]
    return tuple(sorted(entries, key=_weight_order))


def _weight_order(entry: WeightSummary) -> tuple[int, int]:
    # What no operator reads keeps the file's order, which is all that tells it apart.
    size = 0 if entry.role == "other" else entry.bytes
    return _ROLES.index(entry.role), -(size or 0)


def _in_graphs(model: Model, modules: _Modules) -> Iterator[WeightSummary]:
    """The stored constants, and those inside a SPIR-V module that are more than a scalar or a shape."""
    listed: set[Constant] = set()
    for graph in model.graphs:
        constants = {constant.id: constant for constant in graph.constants}
        for operator in graph.operators:
            for value in operator.inputs:
                if value.constant and value.type.dtype != "shape" and value.type.element_count != 1:
                    constants.setdefault(value.constant.id, value.constant)
        for constant in constants.values():
            if constant not in listed:
                listed.add(constant)
                yield _weight(graph, constant, modules)


def _outside_delegates(model: Model, modules: _Modules) -> Iterator[WeightSummary]:
    listed: set[object] = set()
    for method in model.methods:
        for constant in method.graph.constants:
            details = method.graph.tensors[constant.id]
            if (details.storage, constant.type) not in listed:
                listed.add((details.storage, constant.type))
                yield replace(_weight(method.graph, constant, modules), module=details.name, bytes=details.max_bytes)


def _weight(graph: Graph, constant: Constant, modules: _Modules) -> WeightSummary:
    # Importing numpy takes longer than summarising most models.
    from vgf_adapter.analysis.weights import statistics

    # Converters merge equal constants, so one can be both a weight and a zero point.
    use = min(graph.users(constant), key=lambda each: _ROLES.index(_role(each)), default=None)
    figures = statistics(constant)
    return WeightSummary(
        dtype=constant.type.dtype,
        shape=constant.type.shape,
        id=constant.id,
        graph=graph.id,
        role=_role(use) if use else "other",
        op=use.operator.name if use else None,
        node_id=use.operator.id if use else None,
        operand=_operand(use) if use else None,
        module=modules.path(use.operator) if use else None,
        bytes=constant.type.byte_size,
        **(figures._asdict() if figures else {}),
    )


def _operand(use: Use) -> str:
    return use.operator.input_names[use.position]


def _role(use: Use) -> WeightRole:
    operand = _operand(use)
    if operand == "bias":
        return "bias"
    if operand == "table":
        return "table"
    return "quantisation" if operand.endswith(_QUANTISATION_OPERANDS) else "weight"
