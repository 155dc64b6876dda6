"""A model in the TOSA dialect. Operators are in the generic form, the only one that every reader takes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from vgf_adapter.export.mlir.spelling import attribute_text, elements_text, quoted, type_text
from vgf_adapter.export.tosa.locations import location_record
from vgf_adapter.ir import Graph, Model, Operator, Port, Value
from vgf_adapter.ir.types import ELEMENT_BITS
from vgf_adapter.parser.mlir.attributes import operator_fields
from vgf_adapter.support import limits
from vgf_adapter.transforms.tosa_terms.graphs import cannot_write
from vgf_adapter.transforms.tosa_terms.models import (
    graph_values,
    initial_value,
    losses,
    outermost_graphs_in_tosa_terms,
)
from vgf_adapter.transforms.variables import variable_declarations

_MAX_REGION_DEPTH = 64
_INDENT = "  "


def tosa_text(model: Model) -> tuple[Iterator[str], list[str]]:
    """A function for each graph that no other calls, and warnings. Raises `WriteError` before any text is given."""
    _require_room(model.outermost_graphs)
    functions = outermost_graphs_in_tosa_terms(model)
    variables = list(variable_declarations(model.graphs).values())
    for graph in model.graphs:
        _require_known_types(graph)
    return _module(model, functions, variables), losses(model)


def _require_room(functions: list[Graph]) -> None:
    """A flatbuffer can call one region from many places. MLIR has to repeat it in each."""
    pending, written = [(graph, 0) for graph in functions], 0
    while pending:
        graph, depth = pending.pop()
        operators = graph.operators
        written += len(operators) + 1
        if depth > _MAX_REGION_DEPTH or written > 2 * limits.MAX_OPERATORS:
            raise cannot_write("the model", "its regions nest too deeply or repeat too often for MLIR text")
        pending += [(called, depth + 1) for operator in operators for _, called in operator.subgraphs]


def _require_known_types(graph: Graph) -> None:
    for value in graph_values(graph):
        if value.type.dtype not in ELEMENT_BITS:
            raise cannot_write(value.id, f"its element type is {value.type.dtype}")
    for variable in variable_declarations([graph]).values():
        initial_value(variable)


def _module(model: Model, functions: list[Graph], variables: list[Operator]) -> Iterator[str]:
    version = model.version.replace("-draft", "d") if model.format in ("tosa", "mlir") else ""
    yield f"module attributes {{tosa.fbs_version = {quoted(version)}}} {{\n" if version else "module {\n"
    for variable in variables:
        # Variables have the custom form, because their generic form differs between releases.
        value = variable.outputs[0]
        yield f"{_INDENT}tosa.variable @{quoted(str(variable.attributes.get('name')))}"
        if value.constant:
            yield " = "
            yield from elements_text(value.constant)
        else:
            yield f" : {type_text(value.type)}"
        yield "\n"
    for graph in functions:
        yield from _function(graph, graph.id if len(functions) > 1 else "main")
    yield "}\n"


def _function(graph: Graph, name: str) -> Iterator[str]:
    block = _BlockWriter(graph, count(), _INDENT * 2)
    arguments = [f"{block.argument(port)} {_name_attribute(port)}" for port in graph.inputs]
    results = [f"{type_text(port.type)} {_name_attribute(port)}" for port in graph.outputs]
    # model-converter takes the names from here, and tosa-translate from each port.
    names = f"inputs = {_name_list(graph.inputs)}, outputs = {_name_list(graph.outputs)}"
    yield f"{_INDENT}func.func @{quoted(name)}({', '.join(arguments)}) -> ({', '.join(results)})"
    yield f" attributes {{tf.entry_function = {{{names}}}}} {{\n"
    yield from block.body("func.return")
    yield f"{_INDENT}}}\n"


def _name_attribute(port: Port) -> str:
    return f"{{tosa.tensor_name = {quoted(port.name or port.resource.id)}}}"


def _name_list(ports: list[Port]) -> str:
    return quoted(",".join((port.name or port.resource.id).replace(",", "_") for port in ports))


class _BlockWriter:
    """Writes one graph. Each constant is written just before its first use."""

    def __init__(self, graph: Graph, numbers: Iterator[int], indent: str) -> None:
        self._graph = graph
        self._numbers = numbers
        """Shared with the regions inside, whose names must differ from these."""
        self._indent = indent
        self._names: dict[str, str] = {}

    def argument(self, port: Port) -> str:
        """Names an input."""
        return f"{self._define(port.resource.origin)}: {type_text(port.type)}"

    def body(self, terminator: str) -> Iterator[str]:
        """The operators, and then the operation that gives the outputs."""
        for operator in self._graph.operators:
            yield from self._constants(operator.inputs)
            yield from self._operator(operator)
        returned = [port.resource.origin for port in self._graph.outputs]
        yield from self._constants(returned)
        yield f'{self._indent}"{terminator}"({self._operands(returned)}) : ({_types(returned)}) -> ()\n'

    def _define(self, value: Value) -> str:
        self._names[value.id] = f"%{next(self._numbers)}"
        return self._names[value.id]

    def _operands(self, values: list[Value]) -> str:
        return ", ".join(self._names[value.id] for value in values)

    def _constants(self, values: list[Value]) -> Iterator[str]:
        for value in values:
            if value.constant and value.id not in self._names:
                name = "tosa.const_shape" if value.type.dtype == "shape" else "tosa.const"
                yield f'{self._indent}{self._define(value)} = "{name}"() <{{values = '
                yield from elements_text(value.constant)
                yield f"}}> : () -> {type_text(value.type)}\n"

    def _operator(self, operator: Operator) -> Iterator[str]:
        results = ", ".join(self._define(value) for value in operator.outputs)
        yield f"{self._indent}{results} = " if results else self._indent
        if operator.name.startswith("VARIABLE_"):
            yield self._variable_access(operator)
        else:
            yield f'"tosa.{operator.name.lower()}"({self._operands(operator.inputs)}){_properties(operator)}'
            yield from self._regions(operator)
            yield f" : ({_types(operator.inputs)}) -> ({_types(operator.outputs)})"
        yield f" loc({quoted(location_record(operator.location))})\n" if operator.location else "\n"

    def _variable_access(self, operator: Operator) -> str:
        written = f", {self._operands(operator.inputs)}" if operator.inputs else ""
        variable = quoted(str(operator.attributes.get("name")))
        return f"tosa.{operator.name.lower()} @{variable}{written} : {_types(operator.inputs + operator.outputs)}"

    def _regions(self, operator: Operator) -> Iterator[str]:
        for index, (_, graph) in enumerate(operator.subgraphs):
            inner = _BlockWriter(graph, self._numbers, self._indent + _INDENT)
            arguments = ", ".join(inner.argument(port) for port in graph.inputs)
            yield f"{', ' if index else ' ('}{{\n{self._indent}^bb0({arguments}):\n"
            yield from inner.body("tosa.yield")
            yield f"{self._indent}}}"
        yield ")" if operator.subgraphs else ""


def _types(values: list[Value]) -> str:
    return ", ".join(type_text(value.type) for value in values)


def _properties(operator: Operator) -> str:
    if operator.subgraphs:
        return ""
    input_dtype = operator.inputs[0].type.dtype if operator.inputs else "fp32"
    fields = [field for field in operator_fields()[operator.name] if field.name in operator.attributes]
    written = [attribute_text(field, operator.attributes[field.name], input_dtype) for field in fields]
    return f" <{{{', '.join(written)}}}>" if written else ""
