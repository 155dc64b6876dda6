"""Copies of graphs and models, with changes.

A copy has its own operators, values, resources and lists, so its maker may edit them before handing it on.
It shares what never changes: bytes, modules, locations, attribute dictionaries, and constants that keep their type.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from vgf_adapter.ir.constant import Constant
from vgf_adapter.ir.graph import Graph, Operator, Port, Resource, Value
from vgf_adapter.ir.model import Model
from vgf_adapter.ir.types import TensorType

Retype = Callable[[str, TensorType], TensorType]
"""Takes a tensor's `Value.id` and the type that one of its holders has, and gives that holder's new type.

An alias may view the same memory in another shape, so it and its readers go by the alias's own id.
"""


def copy_graph(graph: Graph, retype: Retype | None = None, substitutes: Mapping[Value, Value] | None = None) -> Graph:
    """A copy with the same node ids. Its operators still call the original regions; `copy_model` relinks those.

    `retype` is asked for every value, resource and constant, so all that hold one tensor change together.
    Whatever reads a key of `substitutes` reads a copy of its value instead.
    To leave operators out, pass a graph that lacks them, with a substitute for each of their results that is read.
    """
    return _GraphCopier(retype, substitutes or {}).copy(graph)


def copy_model(model: Model, copy: Callable[[Graph], Graph] = copy_graph) -> Model:
    """A copy whose entries and calls lead to the new graphs. `copy` must end in a call of `copy_graph`.

    Delegates that shared a blob get operators of their own, since each may be changed in another way.
    """
    graphs = {graph: copy(graph) for graph in model.all_graphs}
    delegates = {each: replace(each, graph=graphs[each.graph] if each.graph else None) for each in model.delegates}
    for graph in graphs.values():
        for operator in graph.operators:
            if operator.subgraphs:
                operator.subgraphs = tuple((name, graphs[called]) for name, called in operator.subgraphs)
            if operator.call and operator.call.delegate:
                operator.call = operator.call._replace(delegate=delegates[operator.call.delegate])
    entries = [replace(entry, graph=graphs[entry.graph]) for entry in model.entries]
    return replace(model, entries=entries, file_warnings=list(model.file_warnings))


class _GraphCopier:
    """Copies each object of a graph once, so that what was shared is shared again."""

    def __init__(self, retype: Retype | None, substitutes: Mapping[Value, Value]) -> None:
        self._retype = retype
        self._substitutes = substitutes
        self._operators: dict[Operator, Operator] = {}
        self._values: dict[Value, Value] = {}
        self._resources: dict[Resource, Resource] = {}
        self._constants: dict[Constant, Constant] = {}
        self._tensor_ids: dict[Resource, str] = {}

    def copy(self, graph: Graph) -> Graph:
        """Results come first, then the resources that store them, then the operands that read either."""
        for operator in graph.declarations + graph.operators:
            copied = self._operators[operator] = replace(operator)
            copied.outputs = [self._value(result) for result in operator.outputs]
        resources = [self._resource(resource) for resource in graph.resources]
        for operator, copied in self._operators.items():
            copied.inputs = [self._read(operand) for operand in operator.inputs]
        return replace(
            graph,
            inputs=self._ports(graph.inputs),
            outputs=self._ports(graph.outputs),
            segments=[replace(each, operators=self._copies(each.operators)) for each in graph.segments],
            resources=resources,
            declarations=self._copies(graph.declarations),
            modules=list(graph.modules),
            constants=[self._constant(constant) for constant in graph.constants],
            warnings=list(graph.warnings),
        )

    def _copies(self, operators: list[Operator]) -> list[Operator]:
        return [self._operators[operator] for operator in operators]

    def _ports(self, ports: list[Port]) -> list[Port]:
        return [replace(port, resource=self._resource(port.resource)) for port in ports]

    def _type(self, tensor_id: str, old: TensorType) -> TensorType:
        return self._retype(tensor_id, old) if self._retype else old

    def _tensor_id(self, value: Value) -> str:
        return self._tensor_ids[value.resource] if value.resource else value.id

    def _read(self, value: Value) -> Value:
        return self._value(self._substitutes.get(value, value))

    def _value(self, value: Value) -> Value:
        # Copying a resource also copies its origin, which may be this value.
        resource = self._resource(value.resource) if value.resource else None
        if value not in self._values:
            self._values[value] = replace(
                value,
                type=self._type(self._tensor_id(value), value.type),
                producer=self._operators[value.producer] if value.producer else None,
                constant=self._constant(value.constant) if value.constant else None,
                resource=resource,
            )
        return self._values[value]

    def _resource(self, resource: Resource) -> Resource:
        if resource in self._resources:
            return self._resources[resource]
        stored = self._substitutes.get(resource.source, resource.source) if resource.source else None
        source = self._value(stored) if stored else None
        tensor_id = resource.id if stored is None or resource.is_alias else self._tensor_id(stored)
        copied = replace(resource, type=self._type(tensor_id, resource.type), source=source)
        self._resources[resource], self._tensor_ids[resource] = copied, tensor_id
        if source is None:
            origin = resource.origin
            copied.origin = replace(origin, type=self._type(tensor_id, origin.type), resource=copied)
            self._values[origin] = copied.origin
        return copied

    def _constant(self, constant: Constant) -> Constant:
        if constant not in self._constants:
            new_type = self._type(constant.id, constant.type)
            self._constants[constant] = constant if new_type == constant.type else replace(constant, type=new_type)
        return self._constants[constant]
