"""One graph as a basic block: its operators, tensors and shapes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from vgf_adapter.export.tosa.attributes import UnwritableAttributeError, enum_numbers, write_attributes
from vgf_adapter.export.tosa.data import constant_chunks
from vgf_adapter.export.tosa.locations import location_record
from vgf_adapter.export.tosa.names import FileNames, TensorNames
from vgf_adapter.export.tosa.tables import TableBuilder
from vgf_adapter.ir import AttributeValue, Constant, Graph, Operator, SourceLocation, TensorType, Value
from vgf_adapter.ir.types import signless
from vgf_adapter.tosa import schema
from vgf_adapter.transforms.tosa_terms.graphs import cannot_write
from vgf_adapter.transforms.tosa_terms.models import initial_value
from vgf_adapter.transforms.variables import variable_name

_BLOCK = schema.field_ids("TosaBasicBlock")
_OPERATOR = schema.field_ids("TosaOperator")
_TENSOR = schema.field_ids("TosaTensor")
_SHAPE = schema.field_ids("TosaShape")
_LOCATION = schema.field_ids("OpLocation")
_DYNAMIC = -1
_MAX_EXTENT = 2**31 - 1


@dataclass(slots=True)
class FileContents:
    """What the blocks of one file share."""

    regions: Mapping[Graph, str]
    """The name of each graph."""
    variables: Mapping[str, Operator]
    """Each VARIABLE of the model, by its name."""
    names: FileNames = field(default_factory=FileNames)
    variable_tensors: dict[str, str] = field(default_factory=dict)
    """Each block that uses a variable lists its tensor. Arm's tools know it for the same one by that tensor's name."""


class BlockWriter:
    """Writes a graph that is in TOSA's terms."""

    def __init__(self, builder: TableBuilder, graph: Graph, file: FileContents) -> None:
        self.names = TensorNames(graph, file.names)
        self._builder = builder
        self._graph = graph
        self._file = file
        self._operators: list[int] = []
        self._tensors: list[int] = []
        self._shapes: list[int] = []
        self._declared: set[str] = set()
        self._attribute_tables: dict[tuple[int, str, str], int] = {}
        self._locations: dict[SourceLocation, int] = {}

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
        return self._block_table()

    def _block_table(self) -> int:
        builder = self._builder
        fields = {
            _BLOCK.name: builder.CreateSharedString(self._file.regions[self._graph]),
            _BLOCK.operators: builder.offset_vector(self._operators),
            _BLOCK.tensors: builder.offset_vector(self._tensors),
            _BLOCK.inputs: builder.string_vector(self.names.inputs),
            _BLOCK.outputs: builder.string_vector(self.names.outputs),
            _BLOCK.shapes: builder.offset_vector(self._shapes),
        }
        builder.start_table(_BLOCK)
        for field_id, offset in fields.items():
            builder.add_offset(field_id, offset)
        return int(builder.EndObject())

    def _operator(self, operator: Operator) -> None:
        if operator.name not in enum_numbers("Op"):
            raise cannot_write(f"{operator.name} {operator.id}", "the format has no such operator")
        inputs = [self._tensor(value) for value in operator.inputs]
        outputs = [self._tensor(value) for value in operator.outputs]
        location = self._location(operator.location) if operator.location else None
        if operator.name in ("VARIABLE_READ", "VARIABLE_WRITE"):
            # Arm's tools spell these as an IDENTITY from or to the variable's tensor.
            variable = [self._variable(operator)]
            table = self._attributes(operator.name, {})
            self._add("IDENTITY", inputs or variable, outputs or variable, table, location)
            return
        attributes = operator.attributes | {key: self._file.regions[called] for key, called in operator.subgraphs}
        dtype = operator.inputs[0].type.dtype if operator.inputs else ""
        self._add(operator.name, inputs, outputs, self._attributes(operator.name, attributes, dtype), location)

    def _attributes(self, name: str, attributes: dict[str, AttributeValue], dtype: str = "") -> tuple[int, int]:
        """The table's type and offset. Equal tables are stored once."""
        opcode = enum_numbers("Op")[name]
        key = (opcode, repr(attributes), dtype)
        if key not in self._attribute_tables:
            self._attribute_tables[key] = write_attributes(self._builder, opcode, attributes, dtype)
        return opcode, self._attribute_tables[key]

    def _location(self, location: SourceLocation) -> int:
        if location not in self._locations:
            text = self._builder.CreateString(location_record(location))
            self._builder.start_table(_LOCATION)
            self._builder.add_offset(_LOCATION.text, text)
            self._locations[location] = self._builder.EndObject()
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
        input_names, output_names = builder.string_vector(inputs), builder.string_vector(outputs)
        attribute_type, attribute_table = attributes
        builder.start_table(_OPERATOR)
        builder.PrependUint32Slot(_OPERATOR.op, enum_numbers("Op")[name], 0)
        builder.add_offset(_OPERATOR.attribute, attribute_table)
        builder.add_offset(_OPERATOR.inputs, input_names)
        builder.add_offset(_OPERATOR.outputs, output_names)
        builder.add_offset(_OPERATOR.location, location)
        builder.PrependUint8Slot(_OPERATOR.attribute_type, attribute_type, 0)
        self._operators.append(builder.EndObject())

    def _tensor(self, value: Value) -> str:
        """Declares a tensor on its first use, and gives its name."""
        name = self.names.of(value)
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
        dtype = enum_numbers("DType").get(signless(tensor_type.dtype).upper())
        extents = tuple(_DYNAMIC if extent is None else extent for extent in tensor_type.shape or ())
        if dtype is None or max(extents, default=0) > _MAX_EXTENT:
            raise cannot_write(f"tensor {name}", f"the format cannot hold its type, {tensor_type}")
        name_offset = builder.CreateSharedString(name)
        data = None
        if constant is not None:
            data = builder.streamed_vector(tensor_type.byte_size or 0, partial(constant_chunks, constant))
        if tensor_type.dtype == "shape":
            builder.start_table(_SHAPE)
            builder.add_offset(_SHAPE.name, name_offset)
            builder.PrependUint32Slot(_SHAPE.rank, tensor_type.element_count or 0, 0)
            builder.add_offset(_SHAPE.data, data)
            self._shapes.append(builder.EndObject())
            return
        shape = builder.integer_vector(extents)
        variable_name = None if variable is None else builder.CreateSharedString(variable)
        builder.start_table(_TENSOR)
        builder.add_offset(_TENSOR.name, name_offset)
        builder.add_offset(_TENSOR.shape, shape)
        builder.PrependUint32Slot(_TENSOR.type, dtype, 0)
        builder.add_offset(_TENSOR.data, data)
        if variable is not None:
            builder.add_offset(_TENSOR.variable_name, variable_name)
            builder.PrependBoolSlot(_TENSOR.variable, True, False)
        if tensor_type.shape is None:
            builder.PrependBoolSlot(_TENSOR.is_unranked, True, False)
        self._tensors.append(builder.EndObject())
