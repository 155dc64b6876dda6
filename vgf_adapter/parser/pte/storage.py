"""Finds the data that a program refers to: in its flatbuffer, in the segments after it, or in a `.ptd` beside it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.errors import LimitError, ReadError
from vgf_adapter.ir.stored import StoredBytes
from vgf_adapter.parser.flatbuffer import Buffer, Table
from vgf_adapter.parser.pte import program_schema as schema
from vgf_adapter.parser.source import open_source
from vgf_adapter.support.limits import MAX_RANK, Budget

# ExecuTorch gives the file this name unless the export chooses another.
_DEFAULT_DATA_FILE = "_default_external_constant.ptd"


class ProgramStorage:
    """The data inside a `.pte`. Nothing is read until it is asked for."""

    def __init__(self, program: Table) -> None:
        self._program = program
        self._file = program.buffer
        self._segments = program.tables(schema.PROGRAM.segments)
        self._inline_blobs = program.tables(schema.PROGRAM.backend_delegate_data)
        self._inline_constants = program.tables(schema.PROGRAM.constant_buffer)

    def delegate_data(self, delegate: Table) -> Buffer:
        """The blob of a `BackendDelegate`."""
        reference = delegate.table(schema.BACKEND_DELEGATE.processed)
        if reference is None:
            raise self._file.error("a delegate names no data", delegate.position)
        location = reference.scalar(schema.DELEGATE_DATA_REFERENCE.location, "B")
        index = reference.scalar(schema.DELEGATE_DATA_REFERENCE.index, "I")
        if location == schema.SEGMENT:
            return self._segment(index, "a delegate", delegate.position)
        if location != schema.INLINE or index >= len(self._inline_blobs):
            raise self._file.error("a delegate names data that the program does not have", delegate.position)
        blob = self._inline_blobs[index]
        return blob.view(schema.INLINE_DATA.data) or self._file.part(0, 0, "a delegate's data", blob.position)

    def constant_data(self, index: int) -> StoredBytes | None:
        """The bytes from where a constant starts, which may go on past its end. None if there is no such constant."""
        segment, offsets = self._constant_segment
        if offsets:
            return segment[offsets[index] :] if index < len(offsets) else None
        # Early versions of ExecuTorch kept constants inside the flatbuffer.
        if index >= len(self._inline_constants):
            return None
        data = self._inline_constants[index].view(schema.INLINE_DATA.data)
        return b"" if data is None else data.stored

    def starting_data(self, group: int, index: int) -> StoredBytes | None:
        """As `constant_data`, for the starting value of a mutable buffer."""
        if group >= len(self._mutable_segments):
            return None
        segment, offsets = self._mutable_segments[group]
        return segment[offsets[index] :] if index < len(offsets) else None

    def named_data(self) -> dict[str, StoredBytes]:
        """What backends look up by key."""
        found = {}
        for entry in self._program.tables(schema.PROGRAM.named_data):
            segment = self._segment(entry.scalar(schema.NAMED_DATA.segment_index, "I"), "named data", entry.position)
            found[entry.string(schema.NAMED_DATA.key)] = segment.stored
        return found

    @cached_property
    def _constant_segment(self) -> tuple[StoredBytes, tuple[int, ...]]:
        return self._subsegments(self._program.table(schema.PROGRAM.constant_segment))

    @cached_property
    def _mutable_segments(self) -> list[tuple[StoredBytes, tuple[int, ...]]]:
        return [self._subsegments(table) for table in self._program.tables(schema.PROGRAM.mutable_data_segments)]

    def _subsegments(self, table: Table | None) -> tuple[StoredBytes, tuple[int, ...]]:
        offsets = table.scalars(schema.SUBSEGMENT_OFFSETS.offsets, "Q") if table else ()
        if table is None or not offsets:
            return b"", ()
        index = table.scalar(schema.SUBSEGMENT_OFFSETS.segment_index, "I")
        return self._segment(index, "a constant", table.position).stored, offsets

    def _segment(self, index: int, owner: str, referrer: int) -> Buffer:
        if index >= len(self._segments):
            raise self._file.error(f"{owner} names data that the program does not have", referrer)
        entry = self._segments[index]
        if not entry.scalar(schema.DATA_SEGMENT.size, "Q"):
            # A program whose segments are all empty has no header to locate them.
            return self._file.part(0, 0, "a segment", referrer)
        magic, base = self._file.unpack("<4s12xQ", 8, "the extended header")
        if magic[:2] != b"eh":
            raise self._file.error(f"{owner} lies in a segment, but the header that locates segments is missing", 8)
        return _segment_at(base, entry, f"{owner}'s segment")


Layout = tuple[int, tuple[int, ...]]
"""A tensor's scalar type and sizes."""


class DataFile(NamedTuple):
    """The `.ptd` beside a program. It has no entries if the file is missing or cannot be read."""

    entries: dict[str, StoredBytes]
    layouts: dict[str, Layout]
    why_missing: str
    """The reason that a tensor's data was not found."""

    def tensor_data(self, name: str, layout: Layout) -> StoredBytes | None:
        """None if it is missing. A tensor of that name with another type is not it, and the runtime refuses it too."""
        return self.entries.get(name) if self.layouts.get(name, layout) == layout else None


ExternalStorage = Callable[[], DataFile]
"""The `.ptd` is opened only if something is looked for in it."""


def read_data_file(program_path: str | None) -> DataFile:
    """Finds and reads the `.ptd` that belongs to a program."""
    if program_path is None:
        return DataFile({}, {}, "a program from a stream has no .ptd beside it; give the path of the .pte")
    program = Path(program_path.removesuffix(".zst"))
    own_name = f"{program.stem}.ptd"
    for name in (own_name, f"{own_name}.zst", _DEFAULT_DATA_FILE):
        path = program.parent / name
        try:
            if path.is_file():
                return _read_ptd(path)
        except LimitError:
            return DataFile({}, {}, f"{name} is damaged")
        except (ReadError, OSError) as error:
            return DataFile({}, {}, f"{name} cannot be read: {error}")
    return DataFile({}, {}, f"{own_name} is missing; put it beside the program")


def _read_ptd(path: Path) -> DataFile:
    source = open_source(str(path))
    file = Buffer(source.image, 0, None, Budget(source.size_for_budget, len(source.image)), source.large_file)
    head = file.head(12)
    if head[4:6] != b"FT" or head[8:10] != b"FH":
        raise ReadError("it is not a file of ExecuTorch weights")
    (base,) = file.unpack("<24xQ", 8, "the header")
    root = file.root()
    segments = root.tables(schema.FLAT_TENSOR.segments)
    content = DataFile({}, {}, f"{path.name} does not hold them; it may be from another export")
    for entry in root.tables(schema.FLAT_TENSOR.named_data):
        index = entry.scalar(schema.NAMED_DATA.segment_index, "I")
        if index >= len(segments):
            raise file.error("an entry names data that the file does not have", entry.position)
        key = entry.string(schema.NAMED_DATA.key)
        content.entries[key] = _segment_at(base, segments[index], "a segment").stored
        if layout := entry.table(schema.NAMED_DATA.tensor_layout):
            sizes = layout.scalars(schema.TENSOR_LAYOUT.sizes, "i", MAX_RANK, "a tensor's rank")
            content.layouts[key] = layout.scalar(schema.TENSOR_LAYOUT.scalar_type, "B"), sizes
    return content


def _segment_at(base: int, entry: Table, what: str) -> Buffer:
    start = base + entry.scalar(schema.DATA_SEGMENT.offset, "Q")
    return entry.buffer.part(start, entry.scalar(schema.DATA_SEGMENT.size, "Q"), what, entry.position)
