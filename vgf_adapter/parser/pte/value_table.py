"""A method's table of values. Instructions name their arguments by index into it."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from vgf_adapter.ir import ArgumentList, AttributeValue, Constant, TensorType
from vgf_adapter.ir.graph import TensorDetails
from vgf_adapter.ir.stored import StoredBytes
from vgf_adapter.ir.text import attribute_text
from vgf_adapter.ir.types import ELEMENT_BITS
from vgf_adapter.parser.flatbuffer import Table
from vgf_adapter.parser.pte import program_schema as schema
from vgf_adapter.parser.pte.program_schema import KernelTypes
from vgf_adapter.parser.pte.storage import ExternalStorage, ProgramStorage
from vgf_adapter.support import limits

_SCALARS = {KernelTypes.INT: ("int64", "q"), KernelTypes.BOOL: ("bool", "?"), KernelTypes.DOUBLE: ("fp64", "d")}
_OTHER_TYPE_NAMES = {KernelTypes.NULL: "none", KernelTypes.STRING: "string"}
_INDEX_LISTS = {KernelTypes.INT_LIST: "q", KernelTypes.TENSOR_LIST: "i", KernelTypes.OPTIONAL_TENSOR_LIST: "i"}
_NO_TENSOR = -1
"""In an optional list."""


class MemoryPlace(NamedTuple):
    """Where a tensor starts in the memory that the method works in."""

    memory_id: int
    offset: int


class TensorEntry(NamedTuple):
    """A tensor in the table."""

    type: TensorType
    details: TensorDetails
    is_planned: bool
    """It has a place in the memory that the method works in."""
    place: MemoryPlace | None
    """That place, unless it has no elements."""
    is_external: bool
    stored: StoredBytes | None
    """Its data and perhaps more. None if it has no data, which `details.storage` tells, or if that is missing."""


class ValueTable:
    """Reads each value when it is first needed, and remembers what was wrong with any."""

    def __init__(self, plan: Table, storage: ProgramStorage, external: ExternalStorage) -> None:
        self._entries = plan.tables(schema.EXECUTION_PLAN.values)
        self._storage = storage
        self.external = external
        self._tensors: dict[int, TensorEntry] = {}
        self.bad_indexes: set[int] = set()
        """Those that were asked for, and are not in the table."""
        self.unknown_types: set[str] = set()

    def kind(self, index: int) -> int:
        """One of `KernelTypes`. What cannot be read counts as `NULL`."""
        if not 0 <= index < len(self._entries):
            self.bad_indexes.add(index)
            return KernelTypes.NULL
        entry = self._entries[index]
        kind = entry.scalar(schema.UNION.type, "B")
        if kind == KernelTypes.NULL or (0 < kind <= KernelTypes.OPTIONAL_TENSOR_LIST and entry.has(schema.UNION.value)):
            return kind
        self.unknown_types.add(f"value type {kind}")
        return KernelTypes.NULL

    def is_tensor(self, index: int) -> bool:
        """Whether the value is one tensor."""
        return self.kind(index) == KernelTypes.TENSOR

    def type(self, index: int) -> TensorType:
        """What is no tensor has an empty shape."""
        kind = self.kind(index)
        if kind == KernelTypes.TENSOR:
            return self.tensor(index).type
        if kind in _SCALARS:
            return TensorType(_SCALARS[kind][0], ())
        return TensorType(_OTHER_TYPE_NAMES.get(kind, "list"), ())

    def items(self, index: int) -> list[int | None] | None:
        """The indexes in a list of integers or tensors, with None for a gap. None if the value is no such list."""
        kind = self.kind(index)
        if kind not in _INDEX_LISTS:
            return None
        items = self._content(index).scalars(KernelTypes.CONTENT, _INDEX_LISTS[kind])
        has_gaps = kind == KernelTypes.OPTIONAL_TENSOR_LIST
        return [None if has_gaps and item == _NO_TENSOR else item for item in items]

    def fixed(self, index: int, is_input: Callable[[int], bool] = lambda index: False) -> AttributeValue:
        """The content of a value that is no tensor. `is_input` tells the items of a list that are not fixed."""
        kind, items = self.kind(index), self.items(index)
        if kind == KernelTypes.DOUBLE_LIST:
            return ArgumentList(tuple(map(_as_double, self._content(index).scalars(KernelTypes.CONTENT, "Q"))))
        if kind == KernelTypes.BOOL_LIST:
            return ArgumentList(tuple(map(bool, self._content(index).scalars(KernelTypes.CONTENT, "B"))))
        if items is None:
            return self._scalar(index)
        contents = tuple(None if item is None else ... if is_input(item) else self._scalar(item) for item in items)
        integers = tuple(content for content in contents if isinstance(content, int))
        return integers if len(integers) == len(contents) else ArgumentList(contents)

    def _scalar(self, index: int) -> bool | int | float | str | None:
        kind = self.kind(index)
        if kind == KernelTypes.INT:
            return self._content(index).scalar(KernelTypes.CONTENT, "q")
        if kind == KernelTypes.BOOL:
            return bool(self._content(index).scalar(KernelTypes.CONTENT, "B"))
        if kind == KernelTypes.DOUBLE:
            return _as_double(self._content(index).scalar(KernelTypes.CONTENT, "Q"))
        if kind == KernelTypes.STRING:
            return self._content(index).string(KernelTypes.CONTENT, limits.MAX_TEXT_BYTES)
        return None

    def literal_constant(self, index: int, node_id: str) -> Constant:
        """A value that is no tensor, for where a graph needs a source for it. Any but a number is held as text."""
        kind, literal = self.kind(index), self._scalar(index)
        if kind in _SCALARS:
            return Constant(node_id, self.type(index), struct.pack("<" + _SCALARS[kind][1], literal))
        text = attribute_text(self.fixed(index)).encode()
        return Constant(node_id, TensorType("uint8", (len(text),)), text)

    def tensor(self, index: int) -> TensorEntry:
        """The value, which must be a tensor."""
        if index not in self._tensors:
            self._tensors[index] = self._read_tensor(self._content(index))
        return self._tensors[index]

    def first_tensor_in(self, place: MemoryPlace) -> int:
        """The index of the first of the tensors that have a place. A base comes before its views."""
        return self._first_tensors[place]

    @cached_property
    def _first_tensors(self) -> dict[MemoryPlace | str | None, int]:
        """By place, or by the name of an external tensor."""
        first: dict[MemoryPlace | str | None, int] = {}
        for index in filter(self.is_tensor, range(len(self._entries))):
            tensor = self._content(index)
            first.setdefault(_place(tensor), index)
            first.setdefault(_external_name(tensor), index)
        return first

    def _content(self, index: int) -> Table:
        content = self._entries[index].table(schema.UNION.value)
        assert content is not None, "`kind` calls a value without content NULL"
        return content

    def _read_tensor(self, tensor: Table) -> TensorEntry:
        tensor_type, details = self._type_and_layout(tensor)
        extra = tensor.table(schema.TENSOR.extra_tensor_info)
        name = extra.string(schema.EXTRA_TENSOR_INFO.fully_qualified_name) if extra else ""
        is_external = _external_name(tensor) is not None
        is_planned = tensor.has(schema.TENSOR.allocation_info)
        data_index = tensor.scalar(schema.TENSOR.data_buffer_idx, "I")

        storage, stored = None, None
        if is_external:
            # A view of an external tensor has its name, and the .ptd has the base's shape.
            base = self._content(self._first_tensors[name])
            base_type, base_details = self._type_and_layout(base)
            if (base_type.dtype, base_details.max_bytes) != (tensor_type.dtype, details.max_bytes):
                base = tensor
            layout = base.scalar(schema.TENSOR.scalar_type, "B"), base.scalars(schema.TENSOR.sizes, "i")
            storage, stored = f"external {name}", self.external().tensor_data(name, layout)
        elif data_index and is_planned:
            group = extra.scalar(schema.EXTRA_TENSOR_INFO.mutable_data_segments_idx, "Q") if extra else 0
            storage, stored = f"mutable {group} {data_index}", self._storage.starting_data(group, data_index)
        elif data_index:
            storage, stored = f"constant {data_index}", self._storage.constant_data(data_index)
        details = details._replace(name=name or None, storage=storage)
        return TensorEntry(tensor_type, details, is_planned, _place(tensor), is_external, stored)

    def _type_and_layout(self, tensor: Table) -> tuple[TensorType, TensorDetails]:
        number = tensor.scalar(schema.TENSOR.scalar_type, "B")
        dtype, width = schema.SCALAR_TYPES.get(number, (f"unknown({number})", None))
        if width is None:
            self.unknown_types.add(f"scalar type {number}")
        sizes = tensor.scalars(schema.TENSOR.sizes, "i", limits.MAX_RANK, "a tensor's rank")
        order = tensor.scalars(schema.TENSOR.dim_order, "B", limits.MAX_RANK, "a tensor's rank")
        in_order = tuple(range(len(sizes)))
        if any(size < 0 for size in sizes) or (order and tuple(sorted(order)) != in_order):
            raise tensor.buffer.error("a tensor has an impossible shape; the file is damaged", tensor.position)

        dynamism = tensor.scalar(schema.TENSOR.shape_dynamism, "B")
        is_static = dynamism == schema.STATIC
        is_bounded = dynamism == schema.DYNAMIC_BOUND
        details = TensorDetails(
            max_shape=sizes if is_bounded else None,
            dim_order=order if order and order != in_order else None,
            max_bytes=math.prod(sizes) * width if width and (is_static or is_bounded) else None,
        )
        return TensorType(dtype, sizes if is_static else (None,) * len(sizes)), details


def _place(tensor: Table) -> MemoryPlace | None:
    allocation = tensor.table(schema.TENSOR.allocation_info)
    if allocation is None or 0 in tensor.scalars(schema.TENSOR.sizes, "i", limits.MAX_RANK, "a tensor's rank"):
        return None
    memory_id = allocation.scalar(schema.ALLOCATION_DETAILS.memory_id, "I")
    low = allocation.scalar(schema.ALLOCATION_DETAILS.memory_offset_low, "I")
    high = allocation.scalar(schema.ALLOCATION_DETAILS.memory_offset_high, "I")
    return MemoryPlace(memory_id, high << 32 | low) if memory_id else None


def _external_name(tensor: Table) -> str | None:
    extra = tensor.table(schema.TENSOR.extra_tensor_info)
    if extra is None or extra.scalar(schema.EXTRA_TENSOR_INFO.location, "B") != schema.EXTERNAL:
        return None
    return extra.string(schema.EXTRA_TENSOR_INFO.fully_qualified_name)


def stored_constant(entry: TensorEntry, node_id: str) -> Constant:
    """A tensor's data. The constant's type is that of the bytes as they lie, so it follows the dim order."""
    details, shape = entry.details, entry.details.max_shape or entry.type.shape
    if shape is not None and details.dim_order is not None:
        shape = tuple(shape[dimension] for dimension in details.dim_order)
    stored_type = TensorType(entry.type.dtype, shape)
    if entry.stored is None or details.max_bytes is None or len(entry.stored) < details.max_bytes:
        return Constant(node_id, stored_type, None)
    if stored_type.dtype not in ELEMENT_BITS:
        # We cannot decode its elements, but its bytes can still be counted and compared.
        stored_type = TensorType("uint8", (details.max_bytes,))
    return Constant(node_id, stored_type, entry.stored[: details.max_bytes])


def _as_double(bits: int) -> float:
    number: float = struct.unpack("<d", struct.pack("<Q", bits))[0]
    return number
