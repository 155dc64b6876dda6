"""A flatbuffer reader that checks every offset and pays for everything that it copies.

The flatbuffers runtime checks nothing, and importing it imports numpy, which takes longer than
converting a typical model.
"""

from __future__ import annotations

import struct
from typing import Any

from vgf_adapter import limits
from vgf_adapter.errors import ReadError

_U32 = struct.Struct("<I").unpack_from
_I32 = struct.Struct("<i").unpack_from
_SCALARS = {code: struct.Struct("<" + code) for code in "?bBhHiIqQ"}


class Buffer:
    """A stretch of the file. `base` is its offset, and `section` its name in messages."""

    def __init__(self, data: memoryview, base: int, section: str | None, budget: limits.Budget) -> None:
        self.data = data
        self.size = len(data)
        self.base = base
        self.section = section
        self.budget = budget
        self._vtables: dict[int, tuple[int, ...]] = {}

    def error(self, reason: str, position: int) -> ReadError:
        return ReadError(reason, section=self.section, offset=self.base + position)

    def require(self, start: int, size: int, what: str, referrer: int) -> None:
        if start < 0 or start + size > self.size:
            raise self.past_end(what, referrer)

    def past_end(self, what: str, referrer: int) -> ReadError:
        return self.error(f"{what} runs past the end; the file is cut short or damaged", referrer)

    def spend(self, work: int, position: int) -> None:
        self.budget.spend(work, self.section, self.base + position)

    def part(self, start: int, size: int, what: str, referrer: int) -> Buffer:
        self.require(start, size, what, referrer)
        return Buffer(self.data[start : start + size], self.base + start, self.section, self.budget)

    def unpack(self, layout: str, position: int, what: str) -> tuple[Any, ...]:
        self.require(position, struct.calcsize(layout), what, min(position, self.size))
        return struct.unpack_from(layout, self.data, position)

    def root(self) -> Table:
        return Table(self, self.unpack("<I", 0, "the root offset")[0], 0)

    def field_offsets(self, table: int, referrer: int) -> tuple[int, ...]:
        if table + 4 > self.size:
            raise self.past_end("a table", referrer)
        vtable = table - _I32(self.data, table)[0]
        if vtable not in self._vtables:
            self.require(vtable, 4, "a table's layout", table)
            size = struct.unpack_from("<H", self.data, vtable)[0]
            if size < 4 or size % 2:
                raise self.error("a table's layout has an impossible size; the file is damaged", vtable)
            self.require(vtable, size, "a table's layout", vtable)
            self.spend(4 * size, vtable)
            self._vtables[vtable] = struct.unpack_from(f"<{size // 2 - 2}H", self.data, vtable + 4)
        return self._vtables[vtable]

    def vector(self, referrer: int, item_size: int, what: str) -> tuple[int, int]:
        """Follows an offset to a vector: where its items start, and their number."""
        start = referrer + _U32(self.data, referrer)[0]
        if start + 4 > self.size:
            raise self.past_end(what, referrer)
        count = _U32(self.data, start)[0]
        if start + 4 + count * item_size > self.size:
            raise self.past_end(what, start)
        return start + 4, count

    def string(self, referrer: int, limit: int) -> str:
        start, size = self.vector(referrer, 1, "a string")
        if size > limit:
            limits.require_at_most(limit, size, "a string's length", self.section, self.base + start)
        self.budget.spend(size + 8, self.section, self.base + start)
        return str(self.data[start : start + size], "utf-8", "replace")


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
        return bool(self._field(field, 1))

    def scalar(self, field: int, code: str, default: int = 0) -> int:
        """`code` is a `struct` format character."""
        # This repeats `_field`, to save a call in the method that runs most.
        offsets = self._offsets
        if field >= len(offsets) or not offsets[field]:
            return default
        try:
            value: int = _SCALARS[code].unpack_from(self.buffer.data, self.position + offsets[field])[0]
        except struct.error:
            raise self.buffer.past_end("a field", self.position) from None
        return value

    def scalars(self, field: int, code: str, limit: int | None = None, what: str = "") -> tuple[int, ...]:
        position = self._field(field)
        if not position:
            return ()
        start, count = self.buffer.vector(position, _SCALARS[code].size, "a list")
        if not count:
            return ()
        if limit is not None and count > limit:
            limits.require_at_most(limit, count, what, self.buffer.section, self.buffer.base + start)
        self.buffer.spend(8 * count, start)
        return struct.unpack_from(f"<{count}{code}", self.buffer.data, start)

    def view(self, field: int, item_size: int = 1) -> Buffer | None:
        """The bytes of a vector or string, not copied."""
        position = self._field(field)
        if not position:
            return None
        start, count = self.buffer.vector(position, item_size, "a block of data")
        return self.buffer.part(start, count * item_size, "a block of data", position)

    def string(self, field: int, limit: int = limits.MAX_NAME_BYTES) -> str:
        position = self._field(field)
        return self.buffer.string(position, limit) if position else ""

    def strings(self, field: int) -> list[str]:
        return [self.buffer.string(item, limits.MAX_NAME_BYTES) for item in self._items(field)]

    def table(self, field: int) -> Table | None:
        position = self._field(field)
        return Table(self.buffer, position + _U32(self.buffer.data, position)[0], position) if position else None

    def tables(self, field: int) -> list[Table]:
        buffer = self.buffer
        return [Table(buffer, item + _U32(buffer.data, item)[0], item) for item in self._items(field)]

    def count(self, field: int) -> int:
        """The length of a vector of tables or strings."""
        return len(self._items(field))

    def _items(self, field: int) -> range:
        position = self._field(field)
        start, count = self.buffer.vector(position, 4, "a list") if position else (0, 0)
        return range(start, start + 4 * count, 4)
