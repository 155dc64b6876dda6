"""TOSA flatbuffers, 1.0 and the 1.1 draft: the version, the regions and their calls, and a graph for each block.

In a block, operators and tensors are joined by name, in any order.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from vgf_adapter.ir import (
    AttributeValue,
    Constant,
    Graph,
    Model,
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
from vgf_adapter.ir.constant import stored_size
from vgf_adapter.ir.debug_info import parse_location
from vgf_adapter.ir.model import entries_among
from vgf_adapter.ir.stored import StoredBytes
from vgf_adapter.ir.types import BLOCK_SCALED_TYPES, UNKNOWN_TYPE, shape_operand_type, signless
from vgf_adapter.parser.flatbuffer import Buffer, Table
from vgf_adapter.support import limits
from vgf_adapter.support.unique_names import UniqueNames
from vgf_adapter.tosa import schema, specification
from vgf_adapter.tosa.signedness import apply_rescale_flags

_GRAPH = schema.field_ids("TosaGraph")
_REGION = schema.field_ids("TosaRegion")
_BLOCK = schema.field_ids("TosaBasicBlock")
_VERSION = schema.field_ids("Version")
_SOFTWARE_VERSION = schema.field_ids("SoftwareVersion")
_COMPATIBILITY = schema.field_ids("SerializationCompatibility")
_Problem = tuple[WarningCode, str]
_NEWEST_MINOR = 1
_CALLS = {"COND_IF": ("then_graph", "else_graph"), "WHILE_LOOP": ("cond_graph", "body_graph")}

_OPERATOR = schema.field_ids("TosaOperator")
_LOCATION = schema.field_ids("OpLocation")
_CONSTANTS = ("CONST", "CONST_SHAPE")
_VARIABLE_ACCESS = ("IDENTITY", "VARIABLE_READ", "VARIABLE_WRITE")

_TENSOR = schema.field_ids("TosaTensor")
_SHAPE = schema.field_ids("TosaShape")


def read_tosa(name: str, file: Buffer) -> Model:
    """A graph for each block of each region."""
    root = file.root()
    model = Model(name, "tosa", "", [])
    _read_version(root, model)
    _check_compatibility(root, model)
    graph_ids = UniqueNames()
    graphs: list[Graph] = []
    by_region: dict[str, Graph] = {}
    by_block: dict[str, Graph] = {}
    for region in root.tables(_GRAPH.regions):
        region_name = region.string(_REGION.name)
        for position, block in enumerate(region.tables(_REGION.blocks)):
            block_name = block.string(_BLOCK.name)
            graph_id = graph_ids.claim((block_name if position else region_name) or "main")
            graph = _read_block(block, len(graphs), graph_id, old_writer=not root.has(_GRAPH.software_version))
            by_region.setdefault(region_name, graph)
            by_block.setdefault(block_name, graph)
            graphs.append(graph)
    if not graphs:
        raise file.error("the TOSA flatbuffer holds no graph", root.position)
    _link_regions(graphs, by_block | by_region)
    model.entries = entries_among(graphs)
    _merge_variables(model)
    return model


def _read_version(root: Table, model: Model) -> None:
    version = root.table(_GRAPH.version)
    if version is None:
        raise root.buffer.error("the TOSA flatbuffer has no version; the file is damaged", root.position)
    major, minor, patch = (version.scalar(f, "i", -1) for f in (_VERSION.major, _VERSION.minor, _VERSION.patch))
    model.version = f"{major}.{minor}.{patch}" + ("-draft" if version.scalar(_VERSION.draft, "B", 1) else "")
    if major != 1:
        # Version 0.80 has the same tables but other numbers, so it would read as other operators.
        advice = "upgrade vgf-adapter" if major > 1 else "export the model again for TOSA 1.0, or open it in Netron"
        raise root.buffer.error(f"this is TOSA {model.version}, and we read 1.0 and 1.1; {advice}", version.position)
    if minor > _NEWEST_MINOR:
        message = f"TOSA {model.version} is newer than 1.{_NEWEST_MINOR}, the newest that we know"
        model.file_warnings.append(ModelWarning("newer-version", message))


def _check_compatibility(root: Table, model: Model) -> None:
    """A writer states the oldest reader, and the features, without which the file would be misread."""
    compatibility = root.table(_GRAPH.compatibility)
    if compatibility is None:
        return
    needs = []
    if reader := compatibility.table(_COMPATIBILITY.min_reader_version):
        parts = (_SOFTWARE_VERSION.major, _SOFTWARE_VERSION.minor, _SOFTWARE_VERSION.micro)
        version = tuple(reader.scalar(part, "i", -1) for part in parts)
        if version > schema.LIBRARY_VERSION:
            needs.append(f"a reader of {'.'.join(map(str, version))} or later")
    features = compatibility.scalar(_COMPATIBILITY.features, "Q")
    for bit in range(features.bit_length()):
        if features >> bit & 1 and schema.enum_name("CompatibilityFeature", bit) is None:
            needs.append(f"feature {bit}")
    if needs:
        known = ".".join(map(str, schema.LIBRARY_VERSION))
        message = f"the file asks for {' and '.join(needs)}, and we know the format as of {known}; it may be misread"
        model.file_warnings.append(ModelWarning("newer-version", message))


def _link_regions(graphs: list[Graph], by_name: dict[str, Graph]) -> None:
    """A walk in depth, which leaves out any call that would close a cycle."""
    depths: dict[Graph, int | None] = {}
    for root in graphs:
        if root in depths:
            continue
        depths[root] = None
        stack = [(root, _calls(root))]
        while stack:
            graph, calls = stack[-1]
            for operator, key in calls:
                name = str(operator.attributes[key])
                callee = by_name.get(name)
                if callee is None:
                    message = f"{key} names the region '{name}', which the file does not have"
                    graph.warnings.append(ModelWarning("region-missing", message, operator.id))
                elif callee in depths and depths[callee] is None:
                    message = f"{key} names the region '{callee.id}', which contains this operator"
                    graph.warnings.append(ModelWarning("region-recursive", message, operator.id))
                else:
                    operator.subgraphs += ((key, callee),)
                    if callee not in depths:
                        depths[callee] = None
                        stack.append((callee, _calls(callee)))
                        break
            else:
                stack.pop()
                below = [depths[callee] or 0 for op in graph.operators for _, callee in op.subgraphs]
                depths[graph] = depth = max(below, default=-1) + 1
                limits.require_at_most(limits.MAX_NESTING, depth, "the nesting of regions", None, None)


def _merge_variables(model: Model) -> None:
    """Each block that uses a variable lists it again. Only a listing that differs stays, for `check` to report."""
    if not any(each.name == "VARIABLE" for graph in model.graphs for each in graph.declarations):
        return
    entries = {entry.graph for entry in model.entries}
    first: dict[object, tuple[Graph, Value]] = {}
    for graph in sorted(model.graphs, key=lambda each: each not in entries):
        repeats = set()
        for declaration in graph.declarations:
            if declaration.name == "VARIABLE" and (name := declaration.attributes.get("name")):
                owner, value = first.setdefault(name, (graph, declaration.outputs[0]))
                if owner is not graph and _repeats(declaration.outputs[0], value):
                    repeats.add(declaration.id)
        graph.declarations = [each for each in graph.declarations if each.id not in repeats]
        graph.constants = [each for each in graph.constants if each.id not in repeats]


def _repeats(variable: Value, first: Value) -> bool:
    if variable.type != first.type or variable.constant is None:
        return variable.type == first.type
    ours, theirs = variable.constant.stored, first.constant.stored if first.constant else None
    return ours is not None and theirs is not None and bytes(ours) == bytes(theirs)


def _calls(graph: Graph) -> Iterator[tuple[Operator, str]]:
    for operator in graph.operators:
        for key in _CALLS.get(operator.name, ()):
            if key in operator.attributes:
                yield operator, key


class _Record(NamedTuple):
    position: int
    table: Table
    name: str | None
    inputs: list[str]
    outputs: list[str]
    location: str


def _read_block(block: Table, index: int, graph_id: str, old_writer: bool) -> Graph:
    """`index` starts the node ids. `old_writer` is true of a file that does not name the library that wrote it."""
    block.buffer.budget.count_operators(block.count(_BLOCK.operators), None, block.offset)
    block.buffer.spend(limits.GRAPH_COST, block.position)
    records = [_record(position, table) for position, table in enumerate(block.tables(_BLOCK.operators))]
    # Converter 0.7 writes a dynamic dimension as 0. From any other writer, 0 is a fault to report.
    zero_is_dynamic = old_writer and any(record.location.startswith("loc(") for record in records)
    return _BlockReader(index, graph_id, _read_tensors(block, zero_is_dynamic)).read(block, records)


def _record(position: int, table: Table) -> _Record:
    location = table.table(_OPERATOR.location)
    return _Record(
        position,
        table,
        schema.enum_name("Op", table.scalar(_OPERATOR.op, "I")),
        table.strings(_OPERATOR.inputs),
        table.strings(_OPERATOR.outputs),
        location.string(_LOCATION.text, limits.MAX_TEXT_BYTES) if location else "",
    )


class _BlockReader:
    def __init__(self, index: int, graph_id: str, tensors: list[_StoredTensor]) -> None:
        self._prefix = f"{index}__"
        self._operators: list[Operator] = []
        self._graph = Graph(graph_id, "tosa", segments=[Segment(index, graph_id, "graph", self._operators)])
        self._tensors = {tensor.name: tensor for tensor in tensors}
        self._variables = {t.name: t.variable for t in self._tensors.values() if t.variable is not None}
        self._values: dict[str, Value] = {}
        self._unsigned: dict[Constant, Value] = {}
        self._locations: dict[str, SourceLocation | None] = {}
        self._equal_attributes: dict[str, dict[str, AttributeValue]] = {}
        """Shared to save memory. They go by their text, which tells 0.0 from -0.0."""
        if len(self._tensors) < len(tensors):
            self._warn("value-redefined", f"{len(tensors) - len(self._tensors)} tensor name(s) are declared twice")

    def read(self, block: Table, records: list[_Record]) -> Graph:
        """The graph, with its operators in program order."""
        graph = self._graph
        for position, name in enumerate(block.strings(_BLOCK.inputs)):
            graph.inputs.append(self._input_port(name, f"{self._prefix}input_{position}"))
        for position, (name, variable) in enumerate(self._variables.items()):
            self._declare_variable(self._tensors[name], variable, f"{self._prefix}variable_{position}")

        sequence, in_cycle = _program_order(
            [(r.inputs, r.outputs) for r in records], ready={*self._values, *self._variables}
        )
        for position in sequence:
            self._read_operator(records[position], in_cycle.get(position, set()))

        for position, name in enumerate(block.strings(_BLOCK.outputs)):
            node_id = f"{self._prefix}output_{position}"
            value = self._use(name, node_id, 0)
            graph.outputs.append(Port(name, Resource(node_id, "output", value.type, value)))
        for port in graph.inputs:
            # A RESCALE may have shown by now that the input is unsigned.
            port.resource.type = port.resource.origin.type
        graph.resources = [port.resource for port in graph.inputs + graph.outputs]
        return graph

    def _input_port(self, name: str, node_id: str) -> Port:
        resource = Resource(node_id, "input", self._tensor(name, node_id).type)
        self._values.setdefault(name, resource.origin)
        return Port(name, resource)

    def _declare_variable(self, tensor: _StoredTensor, variable: str, node_id: str) -> None:
        initial = None if tensor.data is None else _make_constant(tensor, node_id, self._graph.warnings)
        output = Value(tensor.name, tensor.type, constant=initial)
        self._graph.declarations.append(Operator(node_id, "VARIABLE", "tosa", [], (), {"name": variable}, [output]))
        self._graph.constants += [initial] if initial else []

    def _read_operator(self, record: _Record, in_cycle: set[str]) -> None:
        name = record.name or "UNKNOWN"
        if name == "VARIABLE" and any(tensor in self._variables for tensor in record.inputs + record.outputs):
            return
        node_id = f"{self._prefix}{'const' if name in _CONSTANTS else 'op'}_{record.position}"
        operator = Operator(node_id, name, _kind(record.name), [], (), {}, offset=record.table.offset)
        if record.location not in self._locations:
            self._locations[record.location] = parse_location(record.location)
        operator.location = self._locations[record.location]
        if record.name is None:
            number = record.table.scalar(_OPERATOR.op, "I")
            operator.attributes["instruction"] = f"operator {number}"
            self._warn("unknown-operator", f"operator {number} is not one that we know", node_id)
        if name in _VARIABLE_ACCESS and self._variable_access(operator, record):
            return

        for position, tensor in enumerate(record.inputs):
            if tensor in in_cycle:
                self._warn("cycle", f"input '{tensor}' depends on this operator's own result", node_id)
                operator.inputs.append(Value(tensor, self._tensor(tensor, node_id).type))
            else:
                operator.inputs.append(self._use(tensor, node_id, position))
        operator.input_names = specification.input_names(name, len(operator.inputs))
        attributes = operator.attributes | self._attributes(operator, record.table)
        operator.attributes = self._equal_attributes.setdefault(repr(attributes), attributes)
        (self._graph.declarations if name in (*_CONSTANTS, "VARIABLE") else self._operators).append(operator)
        for tensor in record.outputs:
            self._define(operator, tensor)
        if name == "RESCALE":
            apply_rescale_flags(operator, self._unsigned)

    def _attributes(self, operator: Operator, table: Table) -> dict[str, AttributeValue]:
        table_name = schema.enum_name("Attribute", table.scalar(_OPERATOR.attribute_type, "B"))
        stored = table.table(_OPERATOR.attribute)
        if table_name is None or stored is None:
            return {}
        # The schema lists the tables of attributes in the order of the operators.
        own_name = schema.enum_name("Attribute", table.scalar(_OPERATOR.op, "I")) or table_name
        if table_name != own_name:
            if schema.fields(own_name):
                self._warn("attribute-invalid", f"it carries a {table_name}, not a {own_name}", operator.id)
            return {}
        typed = operator.inputs[0].type if operator.inputs else UNKNOWN_TYPE
        attributes, problems = _read_attributes(operator.name, table_name, stored, signless(typed.dtype))
        for code, message in problems:
            self._warn(code, message, operator.id)
        return attributes

    def _variable_access(self, operator: Operator, record: _Record) -> bool:
        """Writers spell a read or a write as an IDENTITY from or to the variable's tensor."""
        if len(record.inputs) != 1 or len(record.outputs) != 1:
            return False
        (source,), (target,) = record.inputs, record.outputs
        if target in self._variables:
            self._access(operator.id, "VARIABLE_WRITE", target, [self._use(source, operator.id, 0)], operator)
        elif source in self._variables:
            self._define(self._access(operator.id, "VARIABLE_READ", source, [], operator), target)
        return target in self._variables or source in self._variables

    def _access(self, node_id: str, name: str, tensor: str, inputs: list[Value], like: Operator | None) -> Operator:
        names = specification.input_names(name, len(inputs))
        operator = Operator(node_id, name, "tosa", inputs, names, {"name": self._variables[tensor]})
        if like:
            operator.location, operator.offset = like.location, like.offset
        self._operators.append(operator)
        return operator

    def _use(self, name: str, user: str, position: int) -> Value:
        if name in self._values:
            return self._values[name]
        tensor = self._tensor(name, user)
        if name in self._variables:
            read = self._access(f"{user}__read_{position}", "VARIABLE_READ", name, [], None)
            read.outputs.append(Value(name, tensor.type, read))
            return read.outputs[0]
        value = Value(name, tensor.type)
        if tensor.data is not None:
            message = f"tensor '{name}' has data, but no operator declares it as a constant"
            self._warn("constant-undeclared", message, user)
            value.constant = _make_constant(tensor, f"{user}__const_{position}", self._graph.warnings)
            self._graph.constants.append(value.constant)
            self._values[name] = value
        elif name in self._tensors:
            self._warn("value-undefined", f"tensor '{name}' is no input or constant, and nothing produces it", user)
        return value

    def _define(self, operator: Operator, name: str) -> None:
        tensor, index = self._tensor(name, operator.id), len(operator.outputs)
        value = Value(name, tensor.type, operator, index)
        if operator.name in (*_CONSTANTS, "VARIABLE"):
            node_id = f"{operator.id}__{index}" if index else operator.id
            value = Value(name, tensor.type, constant=_make_constant(tensor, node_id, self._graph.warnings))
            if value.constant and operator.name != "CONST_SHAPE":
                self._graph.constants.append(value.constant)
        operator.outputs.append(value)
        if name in self._variables:
            self._access(f"{operator.id}__write_{index}", "VARIABLE_WRITE", name, [value], operator)
        elif name in self._values:
            self._warn("value-redefined", f"tensor '{name}' is written more than once", operator.id)
        else:
            self._values[name] = value

    def _tensor(self, name: str, node_id: str) -> _StoredTensor:
        tensor = self._tensors.get(name)
        if tensor is None:
            self._warn("value-undefined", f"tensor '{name}' is not declared", node_id)
            return _StoredTensor(name, UNKNOWN_TYPE, None)
        if tensor.problem:
            self._warn(tensor.problem[0], f"tensor '{name}' {tensor.problem[1]}", node_id)
        return tensor

    def _warn(self, code: WarningCode, message: str, node_id: str | None = None) -> None:
        self._graph.warnings.append(ModelWarning(code, message, node_id))


def _kind(name: str | None) -> OperatorKind:
    if name is None:
        return "unknown"
    return "tosa" if specification.operator_info(name) else "tosa-draft"


class _StoredTensor(NamedTuple):
    """A tensor or a shape as a block declares it. `problem` is reported wherever it is used."""

    name: str
    type: TensorType
    data: StoredBytes | None
    variable: str | None = None
    """The name of the variable that it holds."""
    problem: _Problem | None = None


def _read_tensors(block: Table, zero_is_dynamic: bool) -> list[_StoredTensor]:
    """The block's tensors, then its shapes. Their data is not read."""
    types: dict[tuple[int, tuple[int, ...] | None], TensorType] = {}
    tensors = []
    for table in block.tables(_BLOCK.tensors):
        extents = table.scalars(_TENSOR.shape, "i", limits.MAX_RANK, "a tensor's rank")
        key = table.scalar(_TENSOR.type, "I"), None if table.scalar(_TENSOR.is_unranked, "B") else extents
        if key not in types:
            shape = tuple(None if e < 0 or (e == 0 and zero_is_dynamic) else e for e in extents)
            types[key] = TensorType(schema.element_type(key[0]), None if key[1] is None else shape)
        name, tensor_type = table.string(_TENSOR.name), _with_block_scales(table, types[key])
        variable = table.string(_TENSOR.variable_name) or name if table.scalar(_TENSOR.variable, "B") else None
        tensors.append(_StoredTensor(name, tensor_type, _data(table), variable, _problem(table, tensor_type, extents)))
    for table in block.tables(_BLOCK.shapes):
        shape_type = shape_operand_type(table.scalar(_SHAPE.rank, "I"))
        tensors.append(_StoredTensor(table.string(_SHAPE.name), shape_type, table.stored(_SHAPE.data)))
    # Tensors that share their bytes would let statistics read them without end.
    data_size = sum(len(tensor.data) for tensor in tensors if tensor.data is not None)
    block.buffer.spend_on_stored_data(data_size, block.position)
    return tensors


def _with_block_scales(table: Table, plain: TensorType) -> TensorType:
    if not (block_size := table.scalar(_TENSOR.block_shape, "I")):
        return plain
    dtype = f"bs{block_size}_{schema.element_type(table.scalar(_TENSOR.scale_type, 'I'))}_{plain.dtype}"
    return TensorType(dtype if dtype in BLOCK_SCALED_TYPES else str(Unknown(dtype)), plain.shape)


def _data(table: Table) -> StoredBytes | None:
    offset = table.scalar(_TENSOR.offset, "Q")
    if offset > 1:
        size = table.scalar(_TENSOR.size, "Q")
        return table.buffer.part(offset, size, "a tensor's data outside the flatbuffer", table.position).stored
    return table.stored(_TENSOR.data)


def _problem(table: Table, tensor_type: TensorType, extents: tuple[int, ...]) -> _Problem | None:
    if tensor_type.dtype.startswith("unknown"):
        return "unknown-value", f"has the element type {tensor_type.dtype}"
    if extents and min(extents) < -1:
        return "dimension-invalid", f"has the dimension {min(extents)}, which is shown as unknown"
    if tensor_type.dtype in BLOCK_SCALED_TYPES and _data(table) is not None:
        return "unknown-value", "is block-scaled; its elements are shown without their scales"
    return None


def _make_constant(tensor: _StoredTensor, node_id: str, warnings: list[ModelWarning]) -> Constant:
    """The tensor's data as a constant. With too few bytes, it gets a warning and unknown values."""
    if tensor.type.dtype in BLOCK_SCALED_TYPES:
        tensor = tensor._replace(type=TensorType(BLOCK_SCALED_TYPES[tensor.type.dtype], tensor.type.shape))
    size, data = stored_size(tensor.type, packed=True), b"" if tensor.data is None else tensor.data
    # Writers leave spare bytes after the data, not always just padding, and Arm's readers ignore them.
    if size is not None and size <= len(data):
        return Constant(node_id, tensor.type, data[:size], packed=True)
    code: WarningCode = "unknown-value" if size is None else "constant-size"
    wanted = "has no known size" if size is None else f"takes {size}"
    message = f"constant '{tensor.name}' has {len(data)} bytes, but {tensor.type} {wanted}"
    warnings.append(ModelWarning(code, message, node_id))
    return Constant(node_id, tensor.type, None, packed=True)


@lru_cache(maxsize=256)
def _layout(operator: str, table_name: str) -> list[tuple[int, str, str]]:
    """(field id, name, type) of each attribute, in the specification's order."""
    info = specification.operator_info(operator)
    specified = info.attributes if info else ()
    order = {argument.name: position for position, argument in enumerate(specified)}
    layout = [(field, name, kind) for field, (name, kind) in enumerate(schema.fields(table_name))]
    return sorted(layout, key=lambda entry: order.get(entry[1], len(order)))


def _read_attributes(
    operator: str, table_name: str, table: Table, input_dtype: str
) -> tuple[dict[str, AttributeValue], list[_Problem]]:
    """The attributes, and what is wrong with them. `input_dtype` is the type of CLAMP's bounds."""
    attributes: dict[str, AttributeValue] = {}
    problems: list[_Problem] = []
    for field, name, kind in _layout(operator, table_name):
        value = attributes[name] = _read_field(table, field, name, kind, input_dtype)
        if isinstance(value, Unknown):
            problems.append(("unknown-value", f"{name} has the unknown value {value.found}"))
    if operator == "CAST" and not attributes.get("input_unsigned"):
        # Only the draft has this flag. Left out when unset, a CAST looks the same in every format.
        attributes.pop("input_unsigned", None)
    return attributes, problems


def _read_field(table: Table, field: int, name: str, kind: str, input_dtype: str) -> AttributeValue:
    if kind == "bool":
        return bool(table.scalar(field, "B"))
    if kind == "int32":
        return table.scalar(field, "i")
    if kind == "[int32]":
        return table.scalars(field, "i", limits.MAX_ATTRIBUTE_VALUES, f"the length of attribute {name}")
    if kind == "string":
        return table.string(field)
    if kind == "[ubyte]":
        data = _bytes(table, field, name)
        return _element(data, input_dtype) if name in ("min_val", "max_val") else data
    number = table.scalar(field, "I")
    member = schema.enum_name(kind, number)
    return Unknown(str(number)) if member is None else schema.SPECIFICATION_NAMES.get(member, member)


def _bytes(table: Table, field: int, name: str) -> bytes:
    view = table.view(field)
    if view is None:
        return b""
    limits.require_at_most(limits.MAX_TEXT_BYTES, view.size, f"the length of attribute {name}", None, view.base)
    view.spend(view.size, 0)
    return bytes(view.data)


def _element(data: bytes, dtype: str) -> AttributeValue:
    """CLAMP's bounds are raw bytes of its input's type."""
    scalar = TensorType(dtype, ())
    size = stored_size(scalar, packed=True)
    values = Constant("", scalar, data, packed=True).head(1) if size and size <= len(data) else None
    return values[0] if values else Unknown("0x" + data[:8].hex() if data else "no bytes")


def _program_order(
    operators: list[tuple[list[str], list[str]]], ready: set[str]
) -> tuple[list[int], dict[int, set[str]]]:
    """Sorts (input names, output names) so that producers come first, keeping the file's order where it can.

    `ready` names what needs no producer. Also returns, by operator, the inputs that close a cycle.
    """
    producers: dict[str, int] = {}
    for position, (_, outputs) in enumerate(operators):
        for name in outputs:
            if name not in ready:
                producers.setdefault(name, position)

    order: list[int] = []
    in_cycle: dict[int, set[str]] = {}
    # False for an operator whose producers are still being visited. To meet it again is to find a cycle.
    finished: dict[int, bool] = {}
    for root in range(len(operators)):
        if root in finished:
            continue
        finished[root] = False
        stack = [(root, iter(operators[root][0]))]
        while stack:
            position, inputs = stack[-1]
            for name in inputs:
                producer = producers.get(name)
                if producer is None or finished.get(producer):
                    continue
                if producer in finished:
                    in_cycle.setdefault(position, set()).add(name)
                    continue
                finished[producer] = False
                stack.append((producer, iter(operators[producer][0])))
                break
            else:
                finished[position] = True
                order.append(position)
                stack.pop()
    return order, in_cycle
