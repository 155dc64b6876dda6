"""Builds a flatbuffer of TOSA's schema, and leaves weights where they are until the file is written.

The flatbuffers runtime would hold every weight, and it takes four times as long as reading and checking a model does.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from vgf_adapter.errors import WriteError
from vgf_adapter.tosa import schema

ALIGNMENT = 8
_MAX_FILE_BYTES = 2**31 - 1
_WORD_BYTES = 4
_LENGTH = struct.Struct("<I")
_ONE_OFFSET = struct.Struct("<II")
_VECTOR_HEADER = struct.Struct("<4xI")
"""Padding, then the length, so that the bytes after it are aligned."""
_NUMBER_TYPES = ("bool", "ubyte", "int32", "uint32")


class _Layout(NamedTuple):
    """Of the tables that have the same fields. Each field takes a word, even a narrower one."""

    vtable: int
    words: struct.Struct
    pointers: list[int]
    """Which of the words lead to a string, a vector or a table."""


class TableBuilder:
    """A file is built from its end, a whole number of words at a time. So an offset counts back from the end."""

    def __init__(self) -> None:
        self._reversed = bytearray()
        self._streamed: list[tuple[int, Callable[[], Iterable[bytes]]]] = []
        self._streamed_bytes = 0
        self._strings: dict[str, int] = {}
        self._integer_vectors: dict[tuple[int, ...], int] = {}
        self._layouts: dict[tuple[str, ...], _Layout] = {}

    def string(self, text: str) -> int:
        """The offset of a string. Equal strings are stored once."""
        offset = self._strings.get(text)
        if offset is None:
            data = text.encode()
            ending = bytes(_WORD_BYTES - len(data) % _WORD_BYTES)
            offset = self._strings[text] = self._prepend(_LENGTH.pack(len(data)) + data + ending)
        return offset

    def streamed_vector(self, size: int, chunks: Callable[[], Iterable[bytes]]) -> int:
        """The offset of a vector of `size` bytes, which `chunks` gives when the file is written.

        It is negative, as the vector lies after all that is built here.
        """
        offset = -(self._streamed_bytes + _VECTOR_HEADER.size - _WORD_BYTES)
        self._streamed.append((size, chunks))
        self._streamed_bytes += _VECTOR_HEADER.size + size + -size % ALIGNMENT
        self._require_room()
        return offset

    def aligned_vector(self, data: bytes) -> int:
        """The offset of a short vector of bytes."""
        padding = bytes(-(len(self._reversed) + len(data)) % ALIGNMENT)
        return self._prepend(_LENGTH.pack(len(data)) + data + padding)

    def integer_vector(self, values: tuple[int, ...]) -> int:
        """The offset of a vector of int32. Equal vectors are stored once."""
        if values not in self._integer_vectors:
            self._integer_vectors[values] = self._prepend(struct.pack(f"<I{len(values)}i", len(values), *values))
        return self._integer_vectors[values]

    def offset_vector(self, offsets: Sequence[int]) -> int:
        """The offset of a vector of tables or strings."""
        if not offsets:
            return self.integer_vector(())
        first = len(self._reversed) + _WORD_BYTES * len(offsets)
        if len(offsets) == 1:
            return self._prepend(_ONE_OFFSET.pack(1, first - offsets[0]))
        distances = [first - _WORD_BYTES * index - offset for index, offset in enumerate(offsets)]
        return self._prepend(struct.pack(f"<{len(offsets) + 1}I", len(offsets), *distances))

    def string_vector(self, texts: Iterable[str]) -> int:
        """The offset of a vector of strings."""
        return self.offset_vector(list(map(self.string, texts)))

    def table(self, table_name: str, /, **values: int) -> int:
        """The offset of a table of the schema. A field that is a string, a vector or a table takes its offset."""
        vtable, packer, pointers = self._layouts.get((table_name, *values)) or self._add_layout(table_name, *values)
        start = len(self._reversed) + packer.size
        words = [vtable - start, *values.values()]
        for index in pointers:
            words[index] = start - _WORD_BYTES * index - words[index]
        return self._prepend(packer.pack(*words))

    def finish(self, root: int, identifier: bytes) -> Iterator[bytes]:
        """The whole file, in pieces. What can fail has failed before the first piece is asked for."""
        # This makes the tables end on a boundary, where the streamed vectors start.
        start = self._prepend(identifier + bytes(len(self._reversed) % ALIGNMENT)) + _WORD_BYTES
        self._prepend(_LENGTH.pack(start - root))
        self._require_room()
        return self._pieces()

    def _prepend(self, data: bytes) -> int:
        self._reversed += data[::-1]
        return len(self._reversed)

    def _add_layout(self, table_name: str, *names: str) -> _Layout:
        kinds = dict(schema.fields(table_name))
        positions = {name: _WORD_BYTES * index for index, name in enumerate(names, 1)}
        entries = [4 + 2 * len(kinds), _WORD_BYTES * (1 + len(names)), *(positions.get(name, 0) for name in kinds)]
        vtable = self._prepend(struct.pack(f"<{len(entries)}H{len(entries) % 2 * 2}x", *entries))
        codes = "i" + "".join("i" if kinds[name] == "int32" else "I" for name in names)
        pointers = [index for index, name in enumerate(names, 1) if _is_pointer(kinds[name])]
        key = table_name, *names
        layout = self._layouts[key] = _Layout(vtable, struct.Struct(f"<{codes}"), pointers)
        return layout

    def _pieces(self) -> Iterator[bytes]:
        yield bytes(self._reversed)[::-1]
        for size, chunks in self._streamed:
            yield _VECTOR_HEADER.pack(size)
            yield from chunks()
            yield bytes(-size % ALIGNMENT)

    def _require_room(self) -> None:
        if len(self._reversed) + self._streamed_bytes > _MAX_FILE_BYTES:
            raise WriteError("the TOSA file would pass 2 GiB, a flatbuffer's limit; cut the model with --from and --to")


def _is_pointer(kind: str) -> bool:
    # `Attribute` is the one union. Its members are numbered as an enum's are, but its value is a table.
    return kind == "Attribute" or not (kind in _NUMBER_TYPES or schema.enum_numbers(kind))
