"""A flatbuffer reader that checks every offset and counts what it copies against the limit on work.

The flatbuffers runtime checks nothing, and importing it imports numpy, which takes longer than
converting a typical model.
"""

from __future__ import annotations

import struct
from types import SimpleNamespace
from typing import Any

from vgf_adapter.errors import ReadError
from vgf_adapter.ir.stored import StoredBytes
from vgf_adapter.parser.source import FileRange, LargeFile
from vgf_adapter.support import limits

_U32 = struct.Struct("<I").unpack_from
_I32 = struct.Struct("<i").unpack_from
_SCALARS = {code: struct.Struct("<" + code) for code in "?bBhHiIqQ"}
_WIDEST_FIELD = 8
_SHORT_BYTES = 128
"""Most tables and vectors are no longer, so one load from a large file has them whole."""


def field_ids(names: str) -> SimpleNamespace:
    """Takes a table's fields in its schema's order, and gives the id of each as an attribute of its name.

    A union takes two fields: its type, then its value.
    """
    return SimpleNamespace(**{name: index for index, name in enumerate(names.split())})


class Buffer:
    """A stretch of the file. `base` is its offset, and `section` its name in messages.

    With a `large_file`, the bytes are those of its image, and each is loaded before it is first read.
    """

    def __init__(
        self,
        data: memoryview,
        base: int,
        section: str | None,
        budget: limits.Budget,
        large_file: LargeFile | None = None,
    ) -> None:
        self._bytes = data
        self._large_file = large_file
        self.size = len(data)
        self.base = base
        self.section = section
        self.budget = budget
        self._vtables: dict[int, tuple[int, ...]] = {}
        self._table_sizes: dict[int, int] = {}

    @property
    def data(self) -> memoryview:
        """All of the bytes, in memory. For weights, use `stored`."""
        self._load(0, self.size)
        return self._bytes

    @property
    def stored(self) -> StoredBytes:
        """The bytes, without reading them."""
        return self._bytes if self._large_file is None else FileRange(self._large_file.disk, self.base, self.size)

    def head(self, size: int) -> bytes:
        """The first bytes, or all if there are fewer."""
        return bytes(self.stored[:size])

    def _load(self, start: int, size: int) -> None:
        if self._large_file is not None:
            self._large_file.load(self.base + start, min(size, self.size - start))

    def error(self, reason: str, position: int) -> ReadError:
        """An error at a position in this stretch."""
        return ReadError(reason, section=self.section, offset=self.base + position)

    def require(self, start: int, size: int, what: str, referrer: int) -> None:
        """Raises unless the bytes are inside. `referrer` is the position of what pointed to them."""
        if start < 0 or start + size > self.size:
            raise self.past_end(what, referrer)

    def past_end(self, what: str, referrer: int) -> ReadError:
        """The error for something that does not fit."""
        return self.error(f"{what} runs past the end; the file is cut short or damaged", referrer)

    def spend(self, work: int, position: int) -> None:
        """Counts work against the file's limit."""
        self.budget.spend(work, self.section, self.base + position)

    def spend_on_stored_data(self, size: int, position: int) -> None:
        """Counts bytes of the file that may be read later, such as weights, against the file's limit."""
        self.budget.spend_on_stored_data(size, self.section, self.base + position)

    def part(self, start: int, size: int, what: str, referrer: int) -> Buffer:
        """A stretch inside this one. Nothing is read or copied."""
        self.require(start, size, what, referrer)
        return Buffer(self._bytes[start : start + size], self.base + start, self.section, self.budget, self._large_file)

    def unpack(self, layout: str, position: int, what: str) -> tuple[Any, ...]:
        """Reads values by a `struct` layout."""
        size = struct.calcsize(layout)
        self.require(position, size, what, min(position, self.size))
        self._load(position, size)
        return struct.unpack_from(layout, self._bytes, position)

    def root(self) -> Table:
        """The root table of the flatbuffer that starts here."""
        return Table(self, self.unpack("<I", 0, "the root offset")[0], 0)

    def field_offsets(self, table: int, referrer: int) -> tuple[int, ...]:
        """Where each field of a table lies, from the table's start; 0 for one that is absent."""
        if table + 4 > self.size:
            raise self.past_end("a table", referrer)
        if self._large_file is not None:
            self._large_file.load(self.base + table, _SHORT_BYTES)
        vtable = table - _I32(self._bytes, table)[0]
        if vtable not in self._vtables:
            self.require(vtable, 4, "a table's layout", table)
            self._load(vtable, 4)
            size = struct.unpack_from("<H", self._bytes, vtable)[0]
            if size < 4 or size % 2:
                raise self.error("a table's layout has an impossible size; the file is damaged", vtable)
            self.require(vtable, size, "a table's layout", vtable)
            self.spend(4 * size, vtable)
            self._load(vtable, size)
            self._vtables[vtable] = struct.unpack_from(f"<{size // 2 - 2}H", self._bytes, vtable + 4)
            self._table_sizes[vtable] = max(self._vtables[vtable], default=0) + _WIDEST_FIELD
        if self._large_file is not None and self._table_sizes[vtable] > _SHORT_BYTES:
            self._large_file.load(self.base + table, self._table_sizes[vtable])
        return self._vtables[vtable]

    def vector(self, referrer: int, item_size: int, what: str, load: bool = True) -> tuple[int, int]:
        """Follows an offset to a vector: where its items start, and their number."""
        start = referrer + _U32(self._bytes, referrer)[0]
        if start + 4 > self.size:
            raise self.past_end(what, referrer)
        if self._large_file is not None:
            self._large_file.load(self.base + start, _SHORT_BYTES)
        count = _U32(self._bytes, start)[0]
        if start + 4 + count * item_size > self.size:
            raise self.past_end(what, start)
        if self._large_file is not None and load and 4 + count * item_size > _SHORT_BYTES:
            self._large_file.load(self.base + start + 4, count * item_size)
        return start + 4, count

    def string(self, referrer: int, limit: int) -> str:
        """Follows an offset to a string of at most `limit` bytes."""
        start, size = self.vector(referrer, 1, "a string")
        if size > limit:
            limits.require_at_most(limit, size, "a string's length", self.section, self.base + start)
        self.budget.spend(size + 8, self.section, self.base + start)
        return str(self._bytes[start : start + size], "utf-8", "replace")


class Table:
    """Fields are read by id. One that is absent gives its default, or nothing."""

    __slots__ = ("_offsets", "buffer", "position")

    def __init__(self, buffer: Buffer, position: int, referrer: int) -> None:
        self._offsets = buffer.field_offsets(position, referrer)
        buffer.budget.spend(limits.OBJECT_COST, buffer.section, buffer.base + position)
        self.buffer = buffer
        self.position = position

    @property
    def offset(self) -> int:
        """In the file."""
        return self.buffer.base + self.position

    def _field(self, field: int, size: int = 4) -> int:
        offsets = self._offsets
        if field >= len(offsets) or not offsets[field]:
            return 0
        position = self.position + offsets[field]
        if position + size > self.buffer.size:
            raise self.buffer.past_end("a field", self.position)
        return position

    def has(self, field: int) -> bool:
        """Whether the field is present."""
        return bool(self._field(field, 1))

    def scalar(self, field: int, code: str, default: int = 0) -> int:
        """`code` is a `struct` format character."""
        # This repeats `_field`, to save a call in the method that runs most.
        offsets = self._offsets
        if field >= len(offsets) or not offsets[field]:
            return default
        try:
            value: int = _SCALARS[code].unpack_from(self.buffer._bytes, self.position + offsets[field])[0]
        except struct.error:
            raise self.buffer.past_end("a field", self.position) from None
        return value

    def scalars(self, field: int, code: str, limit: int | None = None, what: str = "") -> tuple[int, ...]:
        """A vector of numbers. `what` names its length in the error for one past `limit`."""
        position = self._field(field)
        if not position:
            return ()
        start, count = self.buffer.vector(position, _SCALARS[code].size, "a list")
        if not count:
            return ()
        if limit is not None and count > limit:
            limits.require_at_most(limit, count, what, self.buffer.section, self.buffer.base + start)
        self.buffer.spend(8 * count, start)
        return struct.unpack_from(f"<{count}{code}", self.buffer._bytes, start)

    def view(self, field: int, item_size: int = 1) -> Buffer | None:
        """The bytes of a vector or string, not copied."""
        position = self._field(field)
        if not position:
            return None
        start, count = self.buffer.vector(position, item_size, "a block of data", load=False)
        return self.buffer.part(start, count * item_size, "a block of data", position)

    def stored(self, field: int) -> StoredBytes | None:
        """The bytes of a vector, which are not read. None if there are none."""
        position = self._field(field)
        start, size = self.buffer.vector(position, 1, "a block of data", load=False) if position else (0, 0)
        return self.buffer.stored[start : start + size] if size else None

    def string(self, field: int, limit: int = limits.MAX_NAME_BYTES) -> str:
        """A string, which is empty if the field is absent."""
        position = self._field(field)
        return self.buffer.string(position, limit) if position else ""

    def strings(self, field: int) -> list[str]:
        """A vector of strings."""
        return [self.buffer.string(item, limits.MAX_NAME_BYTES) for item in self._items(field)]

    def table(self, field: int) -> Table | None:
        """A nested table."""
        position = self._field(field)
        return Table(self.buffer, position + _U32(self.buffer._bytes, position)[0], position) if position else None

    def tables(self, field: int) -> list[Table]:
        """A vector of tables."""
        buffer = self.buffer
        return [Table(buffer, item + _U32(buffer._bytes, item)[0], item) for item in self._items(field)]

    def count(self, field: int) -> int:
        """The length of a vector of tables or strings."""
        return len(self._items(field))

    def _items(self, field: int) -> range:
        position = self._field(field)
        start, count = self.buffer.vector(position, 4, "a list") if position else (0, 0)
        return range(start, start + 4 * count, 4)
