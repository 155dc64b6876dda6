"""One region to a graph. A node's id holds the position of its operation in the region."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import PurePosixPath

from vgf_adapter.ir import (
    Constant,
    Graph,
    ModelWarning,
    Operator,
    OperatorKind,
    Port,
    Resource,
    Segment,
    SourceLocation,
    TensorType,
    Unknown,
    Value,
    WarningCode,
)
from vgf_adapter.ir.debug_info import parse_location
from vgf_adapter.ir.types import BLOCK_SCALED_TYPES, UNKNOWN_TYPE, signless
from vgf_adapter.parser.mlir.constant_values import ConstantDecoder, UnreadConstant
from vgf_adapter.parser.mlir.dialect_forms import form_faults, type_fault
from vgf_adapter.parser.mlir.lowering import (
    ELEMENT_TYPES,
    TypeTable,
    operator_fields,
    shown_attributes,
    text_of,
    tosa_attributes,
)
from vgf_adapter.parser.mlir.scanner import Text
from vgf_adapter.parser.mlir.syntax import (
    Argument,
    Attribute,
    Document,
    Elements,
    Location,
    Operation,
    Region,
    Symbol,
    Word,
)
from vgf_adapter.support import limits
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.unique_names import UniqueNames
from vgf_adapter.tosa import specification
from vgf_adapter.tosa.signedness import apply_rescale_flags

_REGION_ROLES = {"COND_IF": ("then", "else"), "WHILE_LOOP": ("cond", "body")}
_CONSTANTS = ("CONST", "CONST_SHAPE")


class GraphBuilder:
    """Builds the graph of a function or of a region inside one."""

    def __init__(self, file: FileContext, graph_id: str, line: int | None) -> None:
        """`line` is that of the function, or of the operator that holds the region."""
        self.graph = file.new_graph(graph_id)
        self.graph.line, self.graph.default_target = line, file.default_target
        self.scope = Scope(self.graph, file.types)
        self._file = file
        self._prefix = f"{self.graph.segments[0].index}__"
        self._operators = self.graph.segments[0].operators
        self._port_names: dict[str, str] = {}
        self._unsigned: dict[Constant, Value] = {}
        self._variable_count = 0

    def add_input(self, argument: Argument, port_name: str | None = None) -> None:
        """The graph's next input."""
        node_id, line = f"{self._prefix}input_{len(self.graph.inputs)}", self.graph.line
        resource = Resource(node_id, "input", self._file.types[argument.type].tensor, line=line)
        self.scope.define(argument.name, resource.origin, argument.type, node_id, line)
        if message := type_fault(argument.type or ""):
            self.scope.warn("form-invalid", message, node_id, line)
        self.graph.inputs.append(Port(port_name or self._file.port_name("Input"), resource))
        self._port_names.setdefault(argument.name, self.graph.inputs[-1].name)

    def add_variable(self, operation: Operation) -> None:
        """Declares a variable, of this graph or of the module around it."""
        _declare_variable(operation, f"{self._prefix}variable_{self._variable_count}", self.scope, self._file)
        self._variable_count += 1

    def add_body(self, region: Region, port_names: Sequence[str | None] = (), carried: Sequence[str] = ()) -> None:
        """The operators, and the outputs: what the region returns, and then the values named in `carried`."""
        end = terminator(region)
        returned = [*(end.operands if end else ()), *carried]
        # They are named first so that a function's outputs have lower numbers than those of its regions.
        names = [given or self._default_output_name(name) for name, given in zip_longest(returned, port_names)]
        position = 0
        before_end = region.operations[:-1] if end else region.operations
        for operation in before_end:
            if operation.name == "tosa.variable":
                self.add_variable(operation)
            else:
                self._add_operator(operation, position)
                position += 1
        types = (end and end.operand_types) or ()
        line = self._file.line(end) if end else self.graph.line
        for index, (name, port_name) in enumerate(zip(returned, names, strict=True)):
            node_id = f"{self._prefix}output_{index}"
            written_type = types[index] if index < len(types) else None
            value = self.scope.use(name, written_type, node_id, line)
            self.graph.outputs.append(Port(port_name, Resource(node_id, "output", value.type, value, line=line)))
        for port in self.graph.inputs:
            # A RESCALE may have shown by now that the input is unsigned.
            port.resource.type = port.resource.origin.type
        self.graph.resources = [port.resource for port in self.graph.inputs + self.graph.outputs]

    def _default_output_name(self, value_name: str) -> str:
        if value_name not in self._port_names:
            self._port_names[value_name] = self._file.port_name("Output")
        return self._port_names[value_name]

    def _add_operator(self, operation: Operation, position: int) -> None:
        name, kind = _identify(operation.name)
        is_constant = name in _CONSTANTS or _is_arith_constant(operation)
        node_id = f"{self._prefix}{'const' if name in _CONSTANTS else 'op'}_{position}"
        line = self._file.line(operation)
        operator = Operator(node_id, name, kind, self._inputs(operation, node_id, line), (), {}, line=line)
        operator.location = self._file.location(operation, line)
        self._set_attributes(operator, operation)
        carried = self._add_regions(operator, operation) if operation.regions else []
        operator.input_names = specification.input_names(name, len(operator.inputs))
        self._add_outputs(operator, operation, carried)
        if is_constant:
            _fill_constant(operator, operation, self.scope, self._file)
        for message in form_faults(operation, operator) if kind in ("tosa", "tosa-draft") else ():
            self.scope.warn("form-invalid", message, node_id, line)
        if is_constant:
            return
        self._operators.append(operator)
        if kind != "foreign":
            self.scope.report_unknown_types(operator)
        if kind in ("tosa", "tosa-draft") and not operation.regions:
            self.scope.report_scalars(operation, operator)
            self.scope.report_unsigned_types(operation, operator)
        if name == "RESCALE":
            apply_rescale_flags(operator, self._unsigned)
        elif name == "func.call":
            self._file.calls.append((self.graph, operator))

    def _inputs(self, operation: Operation, node_id: str, line: int | None) -> list[Value]:
        names = operation.operands
        if operation.custom_text is not None and operation.regions:
            # The others are the arguments of its regions.
            names = [name for name in names if name in self.scope]
        types = operation.operand_types or [None] * len(names)
        return [self.scope.use(name, written, node_id, line) for name, written in zip(names, types, strict=True)]

    def _add_outputs(self, operator: Operator, operation: Operation, carried: list[str]) -> None:
        types = operation.result_types or [None] * len(operation.results)
        # Results that nothing uses need no names.
        names = operation.results or [f"%{operator.id}#{index}" for index in range(len(types))]
        for name, written_type in zip(names, types, strict=True):
            operator.outputs.append(Value(name, UNKNOWN_TYPE, operator, len(operator.outputs)))
            self.scope.define(name, operator.outputs[-1], written_type, operator.id, operator.line)
        for name in carried:
            tensor_type = self._file.types[self.scope.written_type(name)].tensor
            operator.outputs.append(Value(name, tensor_type, operator, len(operator.outputs)))

    def _set_attributes(self, operator: Operator, operation: Operation) -> None:
        if operator.kind == "unknown":
            operator.attributes["instruction"] = shortened(operation.name, 100)
            message = f"'{shortened(operation.name, 100)}' is not an operator that we know"
            self.scope.warn("unknown-operator", message, operator.id, operator.line)
        if _is_arith_constant(operation):
            return
        if operator.kind in ("unknown", "foreign"):
            operator.attributes |= shown_attributes(operation)
            return
        input_type = operator.inputs[0].type if operator.inputs else UNKNOWN_TYPE
        operator.attributes = tosa_attributes(operator.name, operation.attributes, input_type.dtype)
        if operator.name.startswith("VARIABLE_") and (variable := variable_name(operation)):
            operator.attributes["name"] = variable
        for name in operation.keywords:
            if name not in ("values", *(field.name for field in operator_fields()[operator.name])):
                message = f"'{shortened(name, 100)}' is no attribute of {operator.name} that we know"
                self.scope.warn("unknown-value", message, operator.id, operator.line)
        for name, value in operator.attributes.items():
            if isinstance(value, Unknown):
                self.scope.warn("attribute-invalid", f"{name} cannot be {value.found}", operator.id, operator.line)

    def _add_regions(self, operator: Operator, operation: Operation) -> list[str]:
        """Makes a graph of each region that has TOSA in it. Returns the values that a loop has to carry.

        A region may read a value of the graph around it, which the IR cannot show. Such a value becomes one more
        input of the operator and of its regions.
        """
        free = dict.fromkeys(name for region in operation.regions for name in region.free_names)
        self._file.budget.spend(len(free) * len(operation.regions) * limits.OBJECT_COST, None, None)
        outer = {name: self.scope.use(name, None, operator.id, operator.line) for name in free if name in self.scope}
        if operator.name not in _REGION_ROLES and not any(region.holds_tosa for region in operation.regions):
            operator.inputs += outer.values()
            return []
        passed = [name for name, value in outer.items() if value.constant is None]
        operator.inputs += [outer[name] for name in passed]
        if outer and operator.name in _REGION_ROLES:
            message = f"a region reads {shortened(next(iter(outer)), 100)} from outside; TOSA passes it as an input"
            self.scope.warn("region-not-isolated", message, operator.id, operator.line)
        carried = passed if operator.name == "WHILE_LOOP" else []
        prefix, roles = self._file.region_prefix(operator, operation), _REGION_ROLES.get(operator.name, ())
        for index, region in enumerate(operation.regions):
            role = roles[index] if index < len(roles) else str(index)
            inner = GraphBuilder(self._file, f"{prefix}_{role}_region", operator.line)
            self._pass_values(inner, region, operation, outer)
            inner.add_body(region, carried=carried if role == "body" else ())
            key = f"{role}_graph" if index < len(roles) else f"region_{index}"
            operator.attributes[key] = inner.graph.id
            operator.subgraphs += ((key, inner.graph),)
        return carried

    def _pass_values(self, inner: GraphBuilder, region: Region, operation: Operation, outer: dict[str, Value]) -> None:
        free = set(region.free_names)
        for argument in region.arguments:
            inner.add_input(argument)
        if operation.custom_text is not None:
            for name in dict.fromkeys(operation.operands):
                if name in free and name not in outer:
                    inner.add_input(Argument(name, None))
        for name, value in outer.items():
            written_type = self.scope.written_type(name)
            if value.constant is None:
                inner.add_input(Argument(name, written_type))
            elif name in free:
                inner.add_outer_constant(name, value.constant, written_type)

    def add_outer_constant(self, name: str, constant: Constant, written_type: str | None) -> None:
        """A constant of the graph around this one. It stays a constant, as some operands must be."""
        own = replace(constant, id=f"{self._prefix}outer_{constant.id}")
        self.scope.define(name, Value(name, own.type, constant=own), written_type, own.id, None)
        if own.type.dtype != "shape":
            self.graph.constants.append(own)


def terminator(region: Region) -> Operation | None:
    """The `return` or `yield` that ends a region, if one does."""
    if region.operations and region.operations[-1].name.endswith((".return", ".yield")):
        return region.operations[-1]
    return None


def _is_arith_constant(operation: Operation) -> bool:
    """Whether it is an `arith.constant` of a tensor, which older importers write for weights."""
    value = operation.attributes.get("value")
    return operation.name == "arith.constant" and isinstance(value, Elements) and value.type.startswith("tensor<")


def _identify(mlir_name: str) -> tuple[str, OperatorKind]:
    dialect, _, own_name = mlir_name.partition(".")
    if dialect != "tosa":
        return shortened(mlir_name, 100), "foreign"
    # The variable operators were first spelled `tosa.variable.read`.
    name = own_name.upper().replace(".", "_")
    if name not in operator_fields() or not own_name.islower():
        return "UNKNOWN", "unknown"
    return name, "tosa" if specification.operator_info(name) else "tosa-draft"


class FileContext:
    """Hands out ids and names. What the text leaves unnamed is named as `tosa-translate` names it."""

    def __init__(self, name: str, text: Text | None, document: Document, budget: limits.Budget) -> None:
        self.graphs: list[Graph] = []
        self.calls: list[tuple[Graph, Operator]] = []
        """Each `func.call`, to be linked once every function has been read."""
        self.default_target: str | None = None
        """That of the function which is being read."""
        self.types = TypeTable()
        self.constants = ConstantDecoder(document.resources, budget)
        self.budget = budget
        self._name = name
        self._text = text
        self._aliases = document.locations
        self._locations: dict[Location, SourceLocation | None] = {}
        self._graph_ids = UniqueNames()
        self._port_numbers = {"Input": itertools.count(), "Output": itertools.count()}
        self._unplaced_numbers = itertools.count()

    def new_graph(self, wanted_id: str) -> Graph:
        """An empty graph, added to `graphs`."""
        self.budget.spend(limits.GRAPH_COST, None, None)
        graph_id = self._graph_ids.claim(wanted_id)
        self.graphs.append(Graph(graph_id, "tosa", segments=[Segment(len(self.graphs), graph_id, "graph", [])]))
        return self.graphs[-1]

    def port_name(self, direction: str) -> str:
        """The next `TosaInput_N` or `TosaOutput_N`."""
        return f"Tosa{direction}_{next(self._port_numbers[direction])}"

    def region_prefix(self, operator: Operator, operation: Operation) -> str:
        """How the ids of an operator's regions start, such as `net_L12_tosa.cond_if`."""
        place = operator.location
        if place is None or place.file is None:
            return f"{next(self._unplaced_numbers)}_{operation.name}"
        return f"{PurePosixPath(place.file).stem[:50]}_L{place.line}_{operation.name}"

    def line(self, operation: Operation) -> int | None:
        """None if the text is not the user's, but printed from their bytecode."""
        return None if self._text is None else self._text.line(operation.position)

    def location(self, operation: Operation, line: int | None) -> SourceLocation | None:
        """As in MLIR itself, an operation without a `loc` comes from its own line."""
        written = operation.location
        if written is None:
            return None if line is None else SourceLocation(file=self._name, line=line)
        parts = self._aliases.get(written, ()) if isinstance(written, str) else written
        if parts not in self._locations:
            text = f"loc({' '.join(parts)})".encode("utf-8", "surrogateescape").decode("utf-8", "replace")
            self.budget.spend_on_stored_data(len(text), None, None)
            self._locations[parts] = parse_location(text)
        return self._locations[parts]


_INDIFFERENT_TO_SIGN = frozenset(
    {
        *("CONCAT", "GATHER", "IDENTITY", "PAD", "RESHAPE", "REVERSE", "SCATTER", "SELECT", "SLICE", "TILE"),
        *("TRANSPOSE", "BITWISE_AND", "BITWISE_NOT", "BITWISE_OR", "BITWISE_XOR", "EQUAL", "LOGICAL_LEFT_SHIFT"),
        *("LOGICAL_RIGHT_SHIFT", "CUSTOM", "VARIABLE_READ", "VARIABLE_WRITE"),
    }
)
"""These only move bits or combine them. What CUSTOM does is not TOSA's to say."""


class Scope:
    """MLIR states a value's type where it is defined, and again at each use."""

    def __init__(self, graph: Graph, types: TypeTable) -> None:
        self.graph = graph
        self.types = types
        self._values: dict[str, Value] = {}
        self._written_types: dict[str, str | None] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def written_type(self, name: str) -> str | None:
        """The type of a defined value as the text has it, if it does."""
        return self._written_types[name]

    def define(self, name: str, value: Value, written_type: str | None, node_id: str, line: int | None) -> None:
        """Gives the value its name and its type."""
        value.name = name
        value.type, value.quantisation = self.types[written_type]
        if name in self._values:
            self.warn("value-redefined", f"{_shown(name)} is defined more than once", node_id, line)
        else:
            self._values[name], self._written_types[name] = value, written_type

    def use(self, name: str, written_type: str | None, node_id: str, line: int | None) -> Value:
        """The value of that name, or one that comes from nowhere if there is none."""
        value = self._values.get(name)
        if value is None:
            self.warn("value-undefined", f"{_shown(name)} is not defined before it is used", node_id, line)
            return Value(name, self.types[written_type].tensor)
        defined_type = self._written_types[name]
        if written_type is None or written_type == defined_type:
            return value
        if defined_type is None:
            # Another dialect's syntax hid it.
            self._written_types[name] = written_type
            value.type, value.quantisation = self.types[written_type]
        elif self.types[written_type] != self.types[defined_type]:
            message = f"{_shown(name)} is a {_shown(defined_type)}, but is used as a {_shown(written_type)}"
            self.warn("type-mismatch", message, node_id, line)
        return value

    def report_unknown_types(self, operator: Operator) -> None:
        """Warns of the first of an operator's tensors whose element type we do not know."""
        for value in operator.inputs + operator.outputs:
            if value.type.dtype.startswith("unknown"):
                message = f"{_shown(value.name)} has the element type {value.type.dtype}"
                self.warn("unknown-value", message, operator.id, operator.line)
                return

    def report_scalars(self, operation: Operation, operator: Operator) -> None:
        """The IR would show a plain `f32` as a tensor of rank 0, but TOSA's operators do not take one."""
        for written_type in (operation.operand_types or ()) + (operation.result_types or ()):
            if written_type in ELEMENT_TYPES:
                message = f"{written_type} is no tensor; one of rank 0 is written tensor<{written_type}>"
                self.warn("type-mismatch", message, operator.id, operator.line)
                return

    def report_unsigned_types(self, operation: Operation, operator: Operator) -> None:
        """Warns where the text says unsigned, and the operator would give other results for signed integers."""
        if operator.name in _INDIFFERENT_TO_SIGN:
            return
        read, written = operation.operand_types or (), operation.result_types or ()
        if operator.name == "RESCALE":
            # Its flags cover the zero points too.
            read = read[:1]
        for flag, types in (("input_unsigned", read), ("output_unsigned", written)):
            dtypes = [self.types[each].tensor.dtype for each in types]
            unsigned = [dtype for dtype in dtypes if dtype.startswith("uint")]
            if unsigned and operator.attributes.get(flag) is not True:
                taken = f"TOSA's {operator.name} takes {unsigned[0]} as {signless(unsigned[0])}"
                message = f"{taken}; convert it in a RESCALE with {flag} = true"
                self.warn("unsigned-operand", message, operator.id, operator.line)
                return

    def warn(self, code: WarningCode, message: str, node_id: str | None, line: int | None) -> None:
        """Adds a warning to the graph."""
        # Text that was not UTF-8 holds lone surrogates, which no encoder accepts.
        self.graph.warnings.append(ModelWarning(code, message.encode("utf-8", "replace").decode(), node_id, line))


def _shown(text: str) -> str:
    return shortened(text, 200)


def _fill_constant(operator: Operator, operation: Operation, scope: Scope, file: FileContext) -> None:
    """Makes each result of a CONST, a CONST_SHAPE or an `arith.constant` a constant, which has no producer."""
    elements = operation.attributes.get("value" if operator.kind == "foreign" else "values")
    for value in operator.outputs:
        node_id = f"{operator.id}__{value.index}" if value.index else operator.id
        value.producer, value.index = None, 0
        value.constant = _constant(elements, value, node_id, operator.line, scope, file)
        if operator.name != "CONST_SHAPE":
            scope.graph.constants.append(value.constant)
    scope.graph.declarations.append(operator)


def _declare_variable(operation: Operation, node_id: str, scope: Scope, file: FileContext) -> None:
    """Adds a VARIABLE, whose one output has its type and its initial value."""
    written, line = operation.attributes, file.line(operation)
    name = variable_name(operation)
    value = Value(name or "", _variable_type(written, file))
    if "initial_value" in written:
        value.constant = _constant(written["initial_value"], value, node_id, line, scope, file)
        scope.graph.constants.append(value.constant)
    operator = Operator(node_id, "VARIABLE", "tosa", [], (), {} if name is None else {"name": name}, [value])
    operator.line, operator.location = line, file.location(operation, line)
    scope.graph.declarations.append(operator)
    if isinstance(declared := written.get("type"), Word) and (message := type_fault(declared.text)):
        scope.warn("form-invalid", message, node_id, line)


def _variable_type(written: dict[str, Attribute], file: FileContext) -> TensorType:
    """The generic form gives the element type and the shape apart."""
    declared, extents = written.get("type"), written.get("var_shape")
    if not isinstance(declared, Word):
        return UNKNOWN_TYPE
    tensor_type = file.types[declared.text].tensor
    if not isinstance(extents, Elements):
        return tensor_type
    shape_type = TensorType("shape", file.types[extents.type].tensor.shape)
    limits.require_at_most(limits.MAX_RANK, shape_type.element_count or 0, "a variable's rank", None, None)
    try:
        shape = file.constants.read(extents, shape_type, "").head(limits.MAX_RANK)
    except UnreadConstant:
        shape = None
    if shape is None:
        return TensorType(tensor_type.dtype, None)
    return TensorType(tensor_type.dtype, tuple(int(extent) if extent >= 0 else None for extent in shape))


def _constant(
    elements: Attribute | None, value: Value, node_id: str, line: int | None, scope: Scope, file: FileContext
) -> Constant:
    try:
        if not isinstance(elements, Elements):
            raise UnreadConstant("constant-invalid", "has no values, such as 'dense<0> : tensor<4xi8>'")
        own_type = file.types[elements.type].tensor
        if not _can_hold(value.type, own_type):
            raise UnreadConstant("type-mismatch", f"is {value.type}, but its values are {own_type}")
        if value.type.dtype in BLOCK_SCALED_TYPES:
            raise UnreadConstant("unknown-value", "is block-scaled, and its values are not read")
        if value.type.dtype == "shape" or value.type.dtype.startswith("unknown"):
            return file.constants.read(elements, value.type, node_id)
        # The literals are those of their own type: the 255 of a quantised `u8` may be written as the `i8` -1.
        return replace(file.constants.read(elements, own_type, node_id), type=value.type)
    except UnreadConstant as problem:
        scope.warn(problem.code, f"constant {value.name[:100]} {problem}", node_id, line)
        return Constant(node_id, value.type, None)


def _can_hold(result: TensorType, values: TensorType) -> bool:
    """A quantised tensor's values are written in a signless storage type, and a shape's as `index`."""
    if result.dtype == "shape":
        # The dialect also lets one value stand for none.
        fits = result.element_count == values.element_count or (result.element_count, values.element_count) == (0, 1)
        return values.dtype in ("unknown(index)", "int64") and fits
    if result.dtype.startswith("unknown"):
        return True
    return result.shape == values.shape and signless(result.dtype) == signless(values.dtype)


ModulePath = tuple[int, ...]
"""The modules around an operation, the outermost first. They are numbered in the order of the text."""


def variable_name(operation: Operation) -> str | None:
    """The variable that an operation declares, reads or writes."""
    return text_of(operation.attributes.get("sym_name", operation.attributes.get("name")))


def rename_clashing_variables(members: Sequence[tuple[ModulePath, Operation]]) -> None:
    """Gives each variable a name of its own. `members` are the file's functions and variables, with their modules.

    A function sees the variables of the modules around it, and of no other.
    """
    if len({modules for modules, _ in members}) < 2:
        return
    found = [
        (modules, operation, name)
        for modules, member in members
        for operation in Region([], [member]).walk()
        if operation.name.startswith("tosa.variable") and (name := variable_name(operation)) is not None
    ]
    taken = UniqueNames()
    names: dict[tuple[ModulePath, str], str] = {}
    # Declarations choose first, and among them the outermost.
    for modules, operation, name in sorted(found, key=lambda each: (each[1].name != "tosa.variable", len(each[0]))):
        depths = [len(modules)] if operation.name == "tosa.variable" else range(len(modules), -1, -1)
        visible = [(modules[:depth], name) for depth in depths]
        key = next((each for each in visible if each in names), visible[0])
        if key not in names:
            names[key] = taken.claim(name)
        operation.attributes["sym_name"] = Symbol(names[key])
