"""The one way to change a graph or a model: say what is to differ, and take a copy.

A copy has its own operators, values, resources and lists, so its maker may edit them before handing it on.
It shares what never changes: bytes, modules, locations, attribute dictionaries, and constants that keep their type.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from vgf_adapter.ir.constant import Constant
from vgf_adapter.ir.graph import AttributeValue, Graph, Operator, Port, Resource, Segment, Value
from vgf_adapter.ir.model import Model
from vgf_adapter.ir.types import TensorType, shape_operand_type
from vgf_adapter.ir.walk import resources_behind, walk

Retype = Callable[[str, TensorType], TensorType]
"""Takes a tensor's `Value.id` and the type that one of its holders has, and gives that holder's new type.

An alias may view the same memory in another shape, so it and its readers go by the alias's own id.
"""


class GraphEdit:
    """Changes to one graph, given in terms of its own operators and values. The graph itself stays as it is.

    To pass a tensor through a new operator:

        edit = GraphEdit(graph)
        floor = tosa_operator(f"{tensor.id}__floor", "FLOOR", {"input1": tensor}, tensor.type)
        edit.insert([floor], after=tensor.producer)
        edit.replace_uses(tensor, floor.outputs[0])
        changed = edit.copy()
    """

    def __init__(self, graph: Graph) -> None:
        self._draft = replace(graph)
        """It holds the original's objects, and its lists until they change: so lists are replaced, never edited."""
        self._replacements: dict[str, Value] = {}
        """By the id of the tensor."""
        self._cut_operands: dict[Value, Value] = {}
        """What to read in place of each operand whose producer is cut off."""
        self._inserted: dict[Operator | None, list[Operator]] = {}

    @property
    def outputs(self) -> Sequence[Port]:
        """The outputs as they stand."""
        return self._draft.outputs

    def replace_uses(self, tensor: Value, replacement: Value) -> None:
        """Whatever reads or stores the tensor gets the replacement instead, apart from the inserted operators."""
        self._replacements[tensor.id] = replacement

    def insert(self, operators: Iterable[Operator], after: Operator | None) -> None:
        """Adds operators with new ids, to run right after one of the graph's own, or at its start."""
        self._inserted.setdefault(after, []).extend(operators)

    def remove(self, operators: Collection[Operator]) -> None:
        """Leaves operators out, and nothing else. Each of their results that is read or stored needs a replacement."""
        self._draft.segments = [
            replace(segment, operators=[operator for operator in segment.operators if operator not in operators])
            for segment in self._draft.segments
        ]

    def keep_only(self, kept: Collection[Operator]) -> None:
        """Cuts the graph down to some operators and what they need. Make this edit before any other.

        A tensor whose producer is cut off becomes an input, after those that are left, and is named by its id.
        The outputs that are left are those that the operators write or read.
        """
        draft, all_ids = self._draft, _node_ids(self._draft)
        self.remove({operator for operator in draft.operators if operator not in kept})
        draft.segments = [segment for segment in draft.segments if segment.operators]
        operands = [value for operator in draft.operators for value in operator.inputs]
        new_inputs = self._cut(value for value in operands if (maker := value.origin.producer) and maker not in kept)
        resources = _with_those_behind(value.resource for value in operands if value not in self._cut_operands)
        draft.outputs = [
            port for port in draft.outputs if port.resource in resources or port.resource.origin.producer in kept
        ]
        resources |= _with_those_behind(port.resource for port in draft.outputs)
        draft.inputs = [port for port in draft.inputs if port.resource in resources]
        draft.resources = [resource for resource in draft.resources if resource in resources]
        self._drop_unread_data([value.origin for value in operands] + [resource.origin for resource in resources])
        gone = all_ids - _node_ids(draft)
        draft.warnings = [warning for warning in draft.warnings if warning.node_id not in gone]
        self.add_inputs([Port(resource.id, resource) for resource in new_inputs])

    def add_inputs(self, ports: Sequence[Port]) -> None:
        """Adds inputs after the others. Their resources must be new."""
        self._draft.inputs = [*self._draft.inputs, *ports]
        self._draft.resources = [*(port.resource for port in ports), *self._draft.resources]

    def choose_outputs(self, outputs: Iterable[Port | Value]) -> None:
        """Each is one of `outputs` as they stand, or a tensor, for which a new output is named by its id."""
        draft = self._draft
        ports = [_new_output(each) if isinstance(each, Value) else each for each in outputs]
        old, new = ({port.resource: None for port in each} for each in (draft.outputs, ports))
        read = [value.resource for operator in draft.operators for value in operator.inputs]
        needed = _with_those_behind([*read, *new, *(port.resource for port in draft.inputs)])
        draft.resources = [resource for resource in draft.resources if resource not in old or resource in needed]
        draft.resources += [resource for resource in new if resource not in old]
        draft.outputs = ports

    def copy(self, retype: Retype | None = None) -> Graph:
        """The changed graph, with the same node ids. It still calls the original regions; `rebuild` relinks those.

        `retype` is asked for every value, resource and constant, so all that hold one tensor change together.
        """
        segments = [replace(segment, operators=self._with_inserted(segment)) for segment in self._draft.segments]
        if first := self._inserted.get(None):
            segments = segments or [Segment(0, self._draft.id, "graph", [])]
            segments[0].operators[:0] = first
        inserted = {operator for operators in self._inserted.values() for operator in operators}
        copied = _GraphCopier(retype, self._substitute, inserted).copy(replace(self._draft, segments=segments))
        ids = {operator.id for operator in copied.operators}
        for operator in copied.operators:
            # Without its `torch.cond`, a branch always runs.
            if operator.call and operator.call.branch and operator.call.branch.cond_id not in ids:
                operator.call = operator.call._replace(branch=None)
        return copied

    def _with_inserted(self, segment: Segment) -> list[Operator]:
        return [each for own in segment.operators for each in (own, *self._inserted.get(own, ()))]

    def _substitute(self, value: Value, is_inserted_reader: bool) -> Value:
        value = self._cut_operands.get(value, value)
        # A read from a resource that stores the tensor stays, since it is the resource that gets the replacement.
        if not self._replacements or is_inserted_reader or (value.resource and value.resource.source):
            return value
        return self._replacements.get(value.id, value)

    def _cut(self, operands: Iterable[Value]) -> list[Resource]:
        """An input for each tensor that the operands read."""
        inputs: dict[str, Resource] = {}
        for value in operands:
            # What comes from another segment enters as the resource that holds it, which may be an image.
            line = value.producer.line if value.producer else None
            holder = value.resource or Resource(value.id, "input", value.type, line=line)
            if holder.id not in inputs:
                inputs[holder.id] = replace(holder, role="input", source=None, is_alias=False)
                inputs[holder.id].origin.quantisation = value.quantisation
            self._cut_operands[value] = replace(value, producer=None, index=0, resource=inputs[holder.id])
        return list(inputs.values())

    def _drop_unread_data(self, read: list[Value]) -> None:
        """Drops the constants that are not among `read` and start no buffer, and the modules that no segment runs."""
        draft = self._draft
        constants = {value.constant for value in read if value.constant}
        constants |= {each.buffer.initial for each in draft.resources if each.buffer and each.buffer.initial}
        modules = {segment.module for segment in draft.segments}
        draft.constants = [constant for constant in draft.constants if constant in constants]
        draft.modules = [module for module in draft.modules if module in modules]
        draft.declarations = [
            without_operands(declaration)
            for declaration in draft.declarations
            if any(result.constant in constants for result in declaration.outputs)
        ]


def copy_graph(graph: Graph, retype: Retype | None = None) -> Graph:
    """A copy in which at most the types differ."""
    return GraphEdit(graph).copy(retype)


def rebuild(roots: Iterable[Graph], make: Callable[[Graph], Graph]) -> dict[Graph, Graph]:
    """What `make` gives for some graphs and all that they call, with each call led to its callee's new graph.

    `make` must give a graph with operators of its own.
    """
    graphs = {graph: make(graph) for graph in walk(roots)}
    for graph in graphs.values():
        for operator in graph.operators:
            if operator.subgraphs:
                operator.subgraphs = tuple((name, graphs[called]) for name, called in operator.subgraphs)
    return graphs


def copy_model(model: Model, copy: Callable[[Graph], Graph] = copy_graph) -> Model:
    """A copy whose entries and calls lead to the graphs that `copy` makes.

    Delegates that shared a blob get operators of their own, since each may be changed in another way.
    """
    graphs = rebuild([entry.graph for entry in model.entries], copy)
    delegates = {each: replace(each, graph=graphs[each.graph] if each.graph else None) for each in model.delegates}
    entries = [replace(entry, graph=graphs[entry.graph]) for entry in model.entries]
    for entry in entries:
        for operator in entry.graph.operators:
            if operator.call and operator.call.delegate:
                operator.call = operator.call._replace(delegate=delegates[operator.call.delegate])
    return replace(model, entries=entries, file_warnings=list(model.file_warnings))


def tosa_operator(
    node_id: str, name: str, inputs: Mapping[str, Value], result: TensorType, **attributes: AttributeValue
) -> Operator:
    """A new operator with one result. `inputs` are in order, by the specification's names."""
    operator = Operator(node_id, name, "tosa", list(inputs.values()), tuple(inputs), attributes)
    operator.outputs.append(Value(node_id, result, operator))
    return operator


def shape_constant(node_id: str, extents: Sequence[int | None]) -> Value:
    """A new operand of the type `shape`. Its extents must all be known."""
    constant = Constant(node_id, shape_operand_type(len(extents)), struct.pack(f"<{len(extents)}q", *extents))
    return Value(node_id, constant.type, constant=constant)


def reshaped(node_id: str, tensor: Value, new_type: TensorType) -> Value:
    """A tensor in another static shape: a new constant, or else the result of a new RESHAPE."""
    if tensor.constant is not None:
        return Value(tensor.name, new_type, constant=replace(tensor.constant, id=node_id, type=new_type))
    shape = shape_constant(f"{node_id}__shape", new_type.shape or ())
    return tosa_operator(node_id, "RESHAPE", {"input1": tensor, "shape": shape}, new_type).outputs[0]


def without_operands(declaration: Operator) -> Operator:
    """Only in a malformed file has a declaration any, and what makes them need not be in the copy."""
    return replace(declaration, inputs=[], input_names=())


def _new_output(tensor: Value) -> Port:
    return Port(tensor.id, Resource(f"{tensor.id}__output", "output", tensor.type, tensor))


def _with_those_behind(resources: Iterable[Resource | None]) -> set[Resource]:
    found: set[Resource] = set()
    for start in resources:
        found.update(takewhile(lambda resource: resource not in found, resources_behind(start)))
    return found


def _node_ids(graph: Graph) -> set[str]:
    nodes: list[Operator | Resource | Constant] = [*graph.operators, *graph.declarations]
    nodes += [*graph.resources, *graph.constants]
    return {node.id for node in nodes}


class _GraphCopier:
    """Copies each object of a graph once, so that what was shared is shared again."""

    def __init__(
        self, retype: Retype | None, substitute: Callable[[Value, bool], Value], inserted: set[Operator]
    ) -> None:
        self._retype = retype
        self._substitute = substitute
        self._inserted = inserted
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
            is_inserted = operator in self._inserted
            copied.inputs = [self._value(self._substitute(operand, is_inserted)) for operand in operator.inputs]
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
        stored = self._substitute(resource.source, False) if resource.source else None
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
