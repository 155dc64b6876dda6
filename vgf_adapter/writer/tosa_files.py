"""A model as TOSA files: one for each graph that is no region, with the regions that it calls."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from vgf_adapter.ir import AttributeValue, Constant, Graph, Model, Operator, Port, SourceLocation, TensorType, Value
from vgf_adapter.ir.debug_info import location_record
from vgf_adapter.ir.graph import VARIABLE_ACCESSES
from vgf_adapter.ir.types import signless
from vgf_adapter.ir.walk import walk
from vgf_adapter.support.marks import MARK
from vgf_adapter.support.unique_names import UniqueNames
from vgf_adapter.tosa import schema
from vgf_adapter.transforms.tosa_terms import (
    cannot_write,
    declares_draft,
    initial_value,
    losses,
    outermost_graphs_in_tosa_terms,
)
from vgf_adapter.transforms.variables import VariableUses, variable_declarations, variable_name
from vgf_adapter.writer.table_builder import TableBuilder
from vgf_adapter.writer.tosa_encoding import UnwritableAttributeError, constant_chunks, write_attributes

_OPCODES = schema.enum_numbers("Op")
_ENTRY_REGION = "main"
_DYNAMIC = -1
_MAX_EXTENT = 2**31 - 1
_DRAFT_TYPES = {"int64", "uint64", "fp6e2m3", "fp6e3m2", "fp4e2m1", "fp8ue8m0", "mxint8"}


class TosaFile(NamedTuple):
    """One file to write."""

    name_part: str
    """Tells it from the model's other files, and comes from the model. Empty if it is the only one."""
    chunks: Iterator[bytes]
    """Weights are read as these are asked for."""
    notes: list[str]
    """What the user must be told: what the file does not hold, or holds in another way."""


def tosa_files(model: Model) -> list[TosaFile]:
    """Raises `WriteError` if any part cannot be written, before a byte of any file is given."""
    outermost = outermost_graphs_in_tosa_terms(model)
    variables = variable_declarations(model.graphs)
    files = []
    for graph in outermost:
        if variables:
            # Arm's tools look for a region's variables in the entry.
            use = VariableUses(graph).of_graph[graph]
            wanted = use.reads | use.writes | (variables.keys() if len(outermost) == 1 else set())
            graph.declarations = [declaration for name, declaration in variables.items() if name in wanted]
        chunks, notes = _write(graph, declares_draft(model), variables)
        files.append(TosaFile(graph.id if len(outermost) > 1 else "", chunks, notes))
    files[0].notes.extend(losses(model))
    if variables and len(files) > 1 and not model.methods:
        files[0].notes.append("each file has variables of its own, so they are no longer shared between the graphs")
    return files


def graph_chunks(graph: Graph, draft: bool) -> Iterator[bytes]:
    """The file for a graph that is in TOSA's terms already. `draft` marks it as TOSA 1.1 whatever it holds."""
    return _write(graph, draft, variable_declarations(walk([graph])))[0]


def _write(entry: Graph, draft: bool, variables: Mapping[str, Operator]) -> tuple[Iterator[bytes], list[str]]:
    builder = TableBuilder()
    regions = _region_names(entry)
    file = _FileContents(regions, variables)
    tables, notes = [], []
    for graph, name in regions.items():
        writer = _BlockWriter(builder, graph, file)
        block = writer.write()
        tables.append(builder.table("TosaRegion", name=builder.string(name), blocks=builder.offset_vector([block])))
        # No user addresses the inputs and outputs of a region by name.
        notes += writer.names.notes if graph is entry else []
    region_vector = builder.offset_vector(tables)
    draft = draft or any(map(_needs_draft, regions))
    version = builder.table("Version", _major=1, _minor=1 if draft else 0, _patch=0, _draft=draft)
    # Made last, it comes first in the file, where a person sees it.
    builder.string(MARK)
    return builder.finish(builder.table("TosaGraph", version=version, regions=region_vector), b"TOSA"), notes


def _region_names(entry: Graph) -> dict[Graph, str]:
    """The entry first, under the name that Arm's tools look for."""
    taken = _file_names()
    names = {entry: taken.claim(_ENTRY_REGION)}
    return names | {each: taken.claim(entry.id if each.id == _ENTRY_REGION else each.id) for each in walk([entry])[1:]}


def _needs_draft(graph: Graph) -> bool:
    dtypes = {value.type.dtype for operator in graph.operators for value in operator.inputs + operator.outputs}
    dtypes.update(port.type.dtype for port in graph.inputs + graph.outputs)
    return bool(dtypes & _DRAFT_TYPES) or any(operator.kind == "tosa-draft" for operator in graph.operators)


def _file_names() -> UniqueNames:
    """A name is given once in a whole file, as Arm's reference model looks for it in every region."""
    return UniqueNames("_", max_length=None)


class _TensorNames:
    """A tensor of the interface has its port's name, and any other has its node id."""

    def __init__(self, graph: Graph, taken: UniqueNames) -> None:
        self.notes: list[str] = []
        """One for each port that could not keep its name."""
        self.copies: list[tuple[Value, str]] = []
        """Outputs whose tensor has another name already, so that an IDENTITY must give them theirs."""
        self._by_id: dict[str, str] = {}
        self._port_names = {port.name for port in graph.inputs + graph.outputs}
        self._taken = taken
        self.inputs = [self._name_port(port, f"input {place}") for place, port in enumerate(graph.inputs)]
        self.outputs = [self._name_port(port, f"output {place}") for place, port in enumerate(graph.outputs)]

    def of(self, value: Value) -> str:
        """The tensor's name in the file."""
        name = self._by_id.get(value.id)
        if name is None:
            name = self._by_id[value.id] = self.claim(value.id)
        return name

    def claim(self, wanted: str) -> str:
        """A name that no port and no other tensor has: `wanted`, with a number after it if need be."""
        return self._taken.claim(wanted, self._port_names)

    def _name_port(self, port: Port, place: str) -> str:
        value = port.resource.origin
        if not port.name:
            return self.of(value)
        if self._by_id.get(value.id) == port.name:
            return port.name
        name = self.claim(port.name) if port.name in self._taken else self._taken.claim(port.name)
        if name != port.name:
            self.notes.append(f"{place} is named '{name}', since TOSA cannot have two tensors named '{port.name}'")
        if self._by_id.setdefault(value.id, name) != name:
            self.copies.append((value, name))
        return name


@dataclass(slots=True)
class _FileContents:
    """What the blocks of one file share."""

    regions: Mapping[Graph, str]
    """The name of each graph."""
    variables: Mapping[str, Operator]
    """Each VARIABLE of the model, by its name."""
    names: UniqueNames = field(default_factory=_file_names)
    variable_tensors: dict[str, str] = field(default_factory=dict)
    """Each block that uses a variable lists its tensor. Arm's tools know it for the same one by that tensor's name."""


class _BlockWriter:
    """Writes a graph that is in TOSA's terms."""

    def __init__(self, builder: TableBuilder, graph: Graph, file: _FileContents) -> None:
        self.names = _TensorNames(graph, file.names)
        self._builder = builder
        self._graph = graph
        self._file = file
        self._operators: list[int] = []
        self._tensors: list[int] = []
        self._shapes: list[int] = []
        self._declared: set[str] = set()
        self._written: dict[Value, str] = {}
        self._attribute_tables: dict[tuple[int, str, str], int] = {}
        self._locations: dict[SourceLocation, int] = {}
        self._type_fields: dict[TensorType, dict[str, int]] = {}

    def write(self) -> int:
        """The offset of the block's table."""
        for port in self._graph.inputs:
            self._tensor(port.resource.origin)
        for declaration in self._graph.declarations:
            self._variable(declaration)
        for operator in self._graph.operators:
            try:
                self._operator(operator)
            except UnwritableAttributeError as error:
                raise cannot_write(f"{operator.name} {operator.id}", str(error)) from error
        for port in self._graph.outputs:
            self._tensor(port.resource.origin)
        for value, name in self.names.copies:
            self._declare(name, value.type, None)
            self._add("IDENTITY", [self.names.of(value)], [name], self._attributes("IDENTITY", {}))
        builder = self._builder
        return builder.table(
            "TosaBasicBlock",
            name=builder.string(self._file.regions[self._graph]),
            operators=builder.offset_vector(self._operators),
            tensors=builder.offset_vector(self._tensors),
            inputs=builder.string_vector(self.names.inputs),
            outputs=builder.string_vector(self.names.outputs),
            shapes=builder.offset_vector(self._shapes),
        )

    def _operator(self, operator: Operator) -> None:
        if operator.name not in _OPCODES:
            raise cannot_write(f"{operator.name} {operator.id}", "the format has no such operator")
        inputs = [self._tensor(value) for value in operator.inputs]
        outputs = [self._tensor(value) for value in operator.outputs]
        location = self._location(operator.location) if operator.location else None
        if operator.name in VARIABLE_ACCESSES:
            # Arm's tools spell these as an IDENTITY from or to the variable's tensor.
            variable = [self._variable(operator)]
            table = self._attributes(operator.name, {})
            self._add("IDENTITY", inputs or variable, outputs or variable, table, location)
            return
        attributes = operator.attributes
        if operator.subgraphs:
            attributes = attributes | {key: self._file.regions[called] for key, called in operator.subgraphs}
        dtype = operator.inputs[0].type.dtype if operator.inputs else ""
        self._add(operator.name, inputs, outputs, self._attributes(operator.name, attributes, dtype), location)

    def _attributes(self, name: str, attributes: dict[str, AttributeValue], dtype: str = "") -> tuple[int, int]:
        """The table's type and offset. Equal tables are stored once."""
        opcode = _OPCODES[name]
        key = (opcode, repr(attributes), dtype)
        if key not in self._attribute_tables:
            self._attribute_tables[key] = write_attributes(self._builder, opcode, attributes, dtype)
        return opcode, self._attribute_tables[key]

    def _location(self, location: SourceLocation) -> int:
        if location not in self._locations:
            text = self._builder.string(location_record(location))
            self._locations[location] = self._builder.table("OpLocation", text=text)
        return self._locations[location]

    def _add(
        self,
        name: str,
        inputs: Sequence[str],
        outputs: Sequence[str],
        attributes: tuple[int, int],
        location: int | None = None,
    ) -> None:
        builder = self._builder
        attribute_type, attribute_table = attributes
        table = builder.table(
            "TosaOperator",
            op=_OPCODES[name],
            attribute_type=attribute_type,
            attribute=attribute_table,
            inputs=builder.string_vector(inputs),
            outputs=builder.string_vector(outputs),
            **({} if location is None else {"location": location}),
        )
        self._operators.append(table)

    def _tensor(self, value: Value) -> str:
        """Declares a tensor on its first use, and gives its name."""
        if value in self._written:
            return self._written[value]
        name = self._written[value] = self.names.of(value)
        if name not in self._declared:
            self._declared.add(name)
            self._declare(name, value.type, value.constant)
            if value.constant:
                # Arm's tools abort on data that no operator produces.
                producer = "CONST_SHAPE" if value.type.dtype == "shape" else "CONST"
                self._add(producer, [], [name], self._attributes(producer, {}))
        return name

    def _variable(self, operator: Operator) -> str:
        """The same for the variable that an operator declares, reads or writes."""
        variable, tensors = variable_name(operator), self._file.variable_tensors
        declaration = self._file.variables.get(variable)
        if declaration is None:
            raise cannot_write(f"{operator.name} {operator.id}", f"the variable '{variable}' is not declared")
        if variable not in tensors:
            tensors[variable] = self.names.claim(variable)
        if tensors[variable] not in self._declared:
            self._declared.add(tensors[variable])
            self._declare(tensors[variable], declaration.outputs[0].type, initial_value(declaration), variable)
        return tensors[variable]

    def _declare(
        self, name: str, tensor_type: TensorType, constant: Constant | None, variable: str | None = None
    ) -> None:
        builder = self._builder
        if tensor_type not in self._type_fields:
            self._type_fields[tensor_type] = self._encode_type(name, tensor_type)
        fields = {"name": builder.string(name), **self._type_fields[tensor_type]}
        if constant is not None:
            fields["data"] = builder.streamed_vector(tensor_type.byte_size or 0, partial(constant_chunks, constant))
        if tensor_type.dtype == "shape":
            self._shapes.append(builder.table("TosaShape", **fields))
            return
        if variable is not None:
            fields |= {"variable": True, "variable_name": builder.string(variable)}
        self._tensors.append(builder.table("TosaTensor", **fields))

    def _encode_type(self, name: str, tensor_type: TensorType) -> dict[str, int]:
        dtype = schema.enum_numbers("DType").get(signless(tensor_type.dtype).upper())
        extents = tuple(_DYNAMIC if extent is None else extent for extent in tensor_type.shape or ())
        if dtype is None or max(extents, default=0) > _MAX_EXTENT:
            raise cannot_write(f"tensor {name}", f"the format cannot hold its type, {tensor_type}")
        if tensor_type.dtype == "shape":
            return {"rank": tensor_type.element_count or 0}
        fields = {"shape": self._builder.integer_vector(extents), "type": dtype}
        return fields | {"is_unranked": True} if tensor_type.shape is None else fields
