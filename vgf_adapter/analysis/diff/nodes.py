"""A model reduced to what a comparison looks at: nodes, their signatures and their wiring."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from vgf_adapter.analysis.diff.common_form import (
    Blob,
    CommonForm,
    Settings,
    call_settings,
    custom_settings,
    operator_settings,
    port_settings,
    shared_memory,
)
from vgf_adapter.ir import Graph, Model, Operator, Port, Resource, TensorType, Value
from vgf_adapter.ir.editing import reshaped
from vgf_adapter.ir.graph import VARIABLE_ACCESSES
from vgf_adapter.ir.walk import walk


class Signature(NamedTuple):
    """Numbers that are equal for two operators if these parts of them are, from strict to loose."""

    everything: int
    without_constants: int
    """Its settings and all its types."""
    name_and_outputs: int
    name: int


_NO_SIGNATURE = Signature(-1, -1, -1, -1)


@dataclass(slots=True, eq=False)
class Node:
    """An operator, or a port: a place where a tensor enters or leaves a graph."""

    id: str
    graph: Graph
    settings: Settings
    operator: Operator | None = None
    port: Port | None = None
    signature: Signature = _NO_SIGNATURE
    inputs: tuple[Value, ...] = ()
    """Each where it first appears."""
    sources: tuple[Node | None, ...] = ()
    """For each input, the node that gives it. None for a constant."""
    users: list[Node] = field(default_factory=list)
    runs_after: tuple[Node, ...] = ()
    """Operators that give it no input, but whose effects it sees, such as the last write to its variable."""
    match: Node | None = None
    """Its counterpart in the other model."""


@dataclass(slots=True, eq=False)
class GraphNodes:
    """The nodes of one graph."""

    operators: list[Node] = field(default_factory=list)
    """In program order."""
    ports: dict[str, list[Node]] = field(default_factory=dict)
    """By role: `input`, `output`, and `state` and `updated state` for what is kept from one run to the next."""
    fingerprint: int | None = None


class ModelNodes:
    """Makes the nodes of each graph of a model when they are first asked for."""

    def __init__(self, model: Model, form: CommonForm) -> None:
        self.model = model
        self.form = form
        self.entries = model.entries if form.both_programs else list(map(model.entry_of, model.outermost_graphs))
        """Those that are compared. Against another format, a program's delegates stand for it."""
        self.has_variables = any(operator.name in VARIABLE_ACCESSES for operator in model.operators)
        self.payloads: dict[object, Blob] = {}
        self._graphs: dict[Graph, GraphNodes] = {}

    def of(self, graph: Graph) -> GraphNodes:
        """The nodes of one of the model's graphs."""
        if graph not in self._graphs:
            # A caller's signature needs the nodes of the graphs that it calls.
            for each in reversed(walk([graph])):
                if each not in self._graphs:
                    self._graphs[each] = _NodeMaker(each, self).make()
        return self._graphs[graph]

    def fingerprint(self, graph: Graph) -> int:
        """A number that two graphs share only if nothing that is compared differs between them."""
        nodes = self.of(graph)
        if nodes.fingerprint is None:
            nodes.fingerprint = _fingerprint(nodes, self.form)
        return nodes.fingerprint


class _NodeMaker:
    def __init__(self, graph: Graph, model: ModelNodes) -> None:
        self._graph = graph
        self._model = model
        self._form = model.form
        self._sources: dict[Operator | Resource | None, Node] = {}
        self._passed_on: dict[Value, Value] = {}
        self._reshaped: dict[tuple[str, TensorType], Value] = {}
        self._nodes = GraphNodes()

    def make(self) -> GraphNodes:
        graph, ports = self._graph, _ports_by_role(self._graph)
        nodes = self._nodes
        shares = dict(shared_memory(graph)) if self._form.same_format else {}
        for role in ("input", "state"):
            nodes.ports[role] = [self._port(port, self._initial_value(port), shares) for port in ports[role]]
            self._sources.update(zip((port.resource for port in ports[role]), nodes.ports[role], strict=True))
        for declaration in graph.declarations:
            if declaration.name == "VARIABLE":
                nodes.operators.append(self._operator(declaration, declaration.attributes))
        for segment in graph.segments:
            for operator in segment.operators:
                if self._form.skips(operator):
                    self._passed_on[operator.outputs[0]] = self._read(operator.inputs[0])
                elif self._form.across_encodings and (custom := custom_settings(operator, segment.module, self._form)):
                    nodes.operators.append(self._operator(operator, custom, "CUSTOM"))
                elif operator.call is None:
                    settings = operator_settings(operator, segment, self._form)
                    nodes.operators.append(self._operator(operator, settings))
                else:
                    settings = call_settings(operator, operator.call, graph, self._model.payloads)
                    nodes.operators.append(self._operator(operator, settings))
        for role in ("output", "updated state"):
            nodes.ports[role] = [
                self._port(port, [Value("", port.type, resource=port.resource)], shares) for port in ports[role]
            ]
        if not graph.is_method:
            if self._model.has_variables:
                _order_variable_accesses(nodes.operators)
        elif any(op.call and op.call.kind in ("jump", "move", "unknown") for op in graph.operators):
            # Jumps make the order of the calls a part of what the method computes.
            for earlier, later in zip(nodes.operators, nodes.operators[1:], strict=False):
                later.runs_after = (earlier,)
        return nodes

    def _initial_value(self, port: Port) -> list[Value]:
        initial = port.resource.buffer.initial if port.resource.buffer else None
        return [Value("", initial.type, constant=initial)] if initial else []

    def _port(self, port: Port, inputs: list[Value], shares: dict[Resource, str]) -> Node:
        settings = port_settings(port, self._graph, self._model.model.format == "spirv", self._form)
        if port.resource in shares:
            settings["shares memory with"] = shares[port.resource]
        return self._connect(Node(port.resource.id, self._graph, settings, port=port), inputs)

    def _operator(self, operator: Operator, settings: Settings, name: str | None = None) -> Node:
        name = name or operator.name
        node = self._sources[operator] = Node(operator.id, self._graph, settings, operator)
        self._connect(node, operator.inputs)
        form = self._form
        outputs = (name, *[form.type(value.type) for value in operator.outputs])
        typed = form.number((outputs, repr(settings), *[form.type(value.type) for value in node.inputs]))
        contents = [form.content(value) for value in (*node.inputs, *operator.outputs)]
        callees = [(role, self._model.fingerprint(callee)) for role, callee in operator.subgraphs]
        everything = form.number((typed, *contents, *callees))
        node.signature = Signature(everything, typed, form.number(outputs), form.number(name))
        return node

    def _read(self, operand: Value) -> Value:
        """The tensor where it first appears. Against TOSA, an alias of another shape counts as a RESHAPE."""
        value = self._passed_on.get(operand.origin, operand.origin)
        if not self._form.is_reshaped_by_alias(operand):
            return value
        key = value.id, operand.type
        if key not in self._reshaped:
            assert operand.resource is not None
            self._reshaped[key] = result = reshaped(operand.resource.id, value, operand.type)
            if result.producer is not None:
                self._nodes.operators.append(self._operator(result.producer, {}))
        return self._reshaped[key]

    def _connect(self, node: Node, inputs: list[Value]) -> Node:
        form = self._form
        node.inputs = tuple(each.origin if form.same_format else form.operand(self._read(each)) for each in inputs)
        node.sources = tuple(self._sources.get(value.producer or value.resource) for value in node.inputs)
        for source in node.sources:
            if source is not None and (not source.users or source.users[-1] is not node):
                source.users.append(node)
        return node


def _ports_by_role(graph: Graph) -> dict[str, list[Port]]:
    """A method's arguments that are no tensors count too, and so does memory that is read before it is written."""
    ports: dict[str, list[Port]] = {"input": [], "output": [], "state": [], "updated state": []}
    for resource in graph.resources:
        state = "state" if resource.source is None else "updated state"
        ports[state if resource.role == "intermediate" else resource.role].append(Port("", resource))
    return ports if graph.is_method else ports | {"input": graph.inputs, "output": graph.outputs, "updated state": []}


def _order_variable_accesses(operators: list[Node]) -> None:
    """An access runs after the last write to its variable. A region may read and write any variable."""
    last_writes: dict[str, Node] = {}
    last_call: tuple[Node, ...] = ()
    for node in operators:
        if node.operator is None:
            continue
        if node.operator.subgraphs:
            node.runs_after = (*last_call, *(last_writes[name] for name in sorted(last_writes)))
            last_writes, last_call = {}, (node,)
        elif node.operator.name in VARIABLE_ACCESSES:
            name = str(node.settings.get("name"))
            node.runs_after = (last_writes[name],) if name in last_writes else last_call
            if node.operator.name == "VARIABLE_WRITE":
                last_writes[name] = node


def _fingerprint(nodes: GraphNodes, form: CommonForm) -> int:
    """Numbers each node by what it is and by the numbers of its sources, so ids and order play no part."""
    numbers: dict[Node | None, int] = {}

    def add(node: Node, own: object) -> None:
        wiring = [(numbers.get(source), value.index) for source, value in zip(node.sources, node.inputs, strict=True)]
        numbers[node] = form.number((own, *wiring, *[numbers.get(earlier) for earlier in node.runs_after]))

    def add_ports(*roles: str) -> None:
        for role in roles:
            for position, node in enumerate(nodes.ports[role]):
                port_type = node.port and form.type(node.port.type)
                add(node, (role, position, port_type, repr(node.settings), *map(form.content, node.inputs)))

    add_ports("input", "state")
    for operator in nodes.operators:
        add(operator, operator.signature.everything)
    add_ports("output", "updated state")
    return form.number(("graph", *sorted(numbers.values())))
