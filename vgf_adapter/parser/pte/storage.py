"""Finds the data that a program refers to: in its flatbuffer, in the segments after it, or in a `.ptd` beside it."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.errors import LimitError, ReadError
from vgf_adapter.ir.stored import StoredBytes
from vgf_adapter.parser.flatbuffer import Buffer, Table
from vgf_adapter.parser.pte import program_schema
from vgf_adapter.parser.source import open_source
from vgf_adapter.support.limits import MAX_RANK, Budget

# ExecuTorch gives the file this name unless the export chooses another.
_DEFAULT_DATA_FILE = "_default_external_constant.ptd"


class ProgramStorage:
    """The data inside a `.pte`. Nothing is read until it is asked for."""

    def __init__(self, program: Table) -> None:
        self._program = program
        self._file = program.buffer
        self._segments = program.tables(program_schema.Program.SEGMENTS)
        self._inline_blobs = program.tables(program_schema.Program.BACKEND_DELEGATE_DATA)
        self._inline_constants = program.tables(program_schema.Program.CONSTANT_BUFFER)

    def delegate_data(self, delegate: Table) -> Buffer:
        """The blob of a `BackendDelegate`."""
        reference = delegate.table(program_schema.BackendDelegate.PROCESSED)
        if reference is None:
            raise self._file.error("a delegate names no data", delegate.position)
        location = reference.scalar(program_schema.BackendDelegateDataReference.LOCATION, "B")
        index = reference.scalar(program_schema.BackendDelegateDataReference.INDEX, "I")
        if location == program_schema.DataLocation.SEGMENT:
            return self._segment(index, "a delegate", delegate.position)
        if location != program_schema.DataLocation.INLINE or index >= len(self._inline_blobs):
            raise self._file.error("a delegate names data that the program does not have", delegate.position)
        blob = self._inline_blobs[index]
        return blob.view(program_schema.InlineData.DATA) or self._file.part(0, 0, "a delegate's data", blob.position)

    def constant_data(self, index: int) -> StoredBytes | None:
        """The bytes from where a constant starts, which may go on past its end. None if there is no such constant."""
        segment, offsets = self._constant_segment
        if offsets:
            return segment[offsets[index] :] if index < len(offsets) else None
        # Early versions of ExecuTorch kept constants inside the flatbuffer.
        if index >= len(self._inline_constants):
            return None
        data = self._inline_constants[index].view(program_schema.InlineData.DATA)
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
        for entry in self._program.tables(program_schema.Program.NAMED_DATA):
            segment = self._segment(
                entry.scalar(program_schema.NamedData.SEGMENT_INDEX, "I"), "named data", entry.position
            )
            found[entry.string(program_schema.NamedData.KEY)] = segment.stored
        return found

    @cached_property
    def _constant_segment(self) -> tuple[StoredBytes, tuple[int, ...]]:
        return self._subsegments(self._program.table(program_schema.Program.CONSTANT_SEGMENT))

    @cached_property
    def _mutable_segments(self) -> list[tuple[StoredBytes, tuple[int, ...]]]:
        return [
            self._subsegments(table) for table in self._program.tables(program_schema.Program.MUTABLE_DATA_SEGMENTS)
        ]

    def _subsegments(self, table: Table | None) -> tuple[StoredBytes, tuple[int, ...]]:
        offsets = table.scalars(program_schema.SubsegmentOffsets.OFFSETS, "Q") if table else ()
        if table is None or not offsets:
            return b"", ()
        index = table.scalar(program_schema.SubsegmentOffsets.SEGMENT_INDEX, "I")
        return self._segment(index, "a constant", table.position).stored, offsets

    def _segment(self, index: int, owner: str, referrer: int) -> Buffer:
        if index >= len(self._segments):
            raise self._file.error(f"{owner} names data that the program does not have", referrer)
        entry = self._segments[index]
        if not entry.scalar(program_schema.DataSegment.SIZE, "Q"):
            # A program whose segments are all empty has no header to locate them.
            return self._file.part(0, 0, "a segment", referrer)
        magic, base = self._file.unpack("<4s12xQ", 8, "the extended header")
        if magic[:2] != b"eh":
            raise self._file.error(f"{owner} lies in a segment, but the header that locates segments is missing", 8)
        return _segment_at(base, entry, f"{owner}'s segment")


Layout = tuple[int, tuple[int, ...]]
"""A tensor's scalar type and sizes."""


class _DataFile(NamedTuple):
    entries: dict[str, StoredBytes]
    layouts: dict[str, Layout]
    why_missing: str


class ExternalStorage:
    """The `.ptd` beside a program. It is opened only if something is looked for in it."""

    def __init__(self, program_path: str | None) -> None:
        self._program_path = program_path

    @property
    def entries(self) -> dict[str, StoredBytes]:
        """Its data by key. There is none if the file is missing or cannot be read."""
        return self._content.entries

    @property
    def why_missing(self) -> str:
        """The reason that a tensor's data was not found."""
        return self._content.why_missing

    def tensor_data(self, name: str, layout: Layout) -> StoredBytes | None:
        """None if it is missing. A tensor of that name with another type is not it, and the runtime refuses it too."""
        return self.entries.get(name) if self._content.layouts.get(name, layout) == layout else None

    @cached_property
    def _content(self) -> _DataFile:
        if self._program_path is None:
            return _DataFile({}, {}, "a program from a stream has no .ptd beside it; give the path of the .pte")
        program = Path(self._program_path.removesuffix(".zst"))
        own_name = f"{program.stem}.ptd"
        for name in (own_name, f"{own_name}.zst", _DEFAULT_DATA_FILE):
            path = program.parent / name
            try:
                if path.is_file():
                    return _read_ptd(path)
            except LimitError:
                return _DataFile({}, {}, f"{name} is damaged")
            except (ReadError, OSError) as error:
                return _DataFile({}, {}, f"{name} cannot be read: {error}")
        return _DataFile({}, {}, f"{own_name} is missing; put it beside the program")


def _read_ptd(path: Path) -> _DataFile:
    source = open_source(str(path))
    file = Buffer(source.image, 0, None, Budget(source.size_for_budget, len(source.image)), source.large_file)
    head = file.head(12)
    if head[4:6] != b"FT" or head[8:10] != b"FH":
        raise ReadError("it is not a file of ExecuTorch weights")
    (base,) = file.unpack("<24xQ", 8, "the header")
    root = file.root()
    segments = root.tables(program_schema.FlatTensor.SEGMENTS)
    content = _DataFile({}, {}, f"{path.name} does not hold them; it may be from another export")
    for entry in root.tables(program_schema.FlatTensor.NAMED_DATA):
        index = entry.scalar(program_schema.NamedData.SEGMENT_INDEX, "I")
        if index >= len(segments):
            raise file.error("an entry names data that the file does not have", entry.position)
        key = entry.string(program_schema.NamedData.KEY)
        content.entries[key] = _segment_at(base, segments[index], "a segment").stored
        if layout := entry.table(program_schema.NamedData.TENSOR_LAYOUT):
            sizes = layout.scalars(program_schema.TensorLayout.SIZES, "i", MAX_RANK, "a tensor's rank")
            content.layouts[key] = layout.scalar(program_schema.TensorLayout.SCALAR_TYPE, "B"), sizes
    return content


def _segment_at(base: int, entry: Table, what: str) -> Buffer:
    start = base + entry.scalar(program_schema.DataSegment.OFFSET, "Q")
    return entry.buffer.part(start, entry.scalar(program_schema.DataSegment.SIZE, "Q"), what, entry.position)
