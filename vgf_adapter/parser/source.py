"""Gets at a file's bytes: whole if it is small, piece by piece if it is large, and unpacked if it is zstd.

A mapped file kills the process with SIGBUS when an exporter truncates it, and an open one blocks the exporter on
Windows. So each read opens the file, and checks afterwards that it is still the file that was first seen.
"""

from __future__ import annotations

import contextlib
import io
import os
import stat
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

from vgf_adapter.errors import LimitError, ReadError
from vgf_adapter.ir.stored import CHUNK_BYTES, StoredBytes, byte_chunks
from vgf_adapter.parser.detection import HEAD_BYTES, detect_format, is_zstd
from vgf_adapter.support import limits
from vgf_adapter.support.files import temporary_folder_error
from vgf_adapter.support.own_process import piped_input

STANDARD_INPUT = "-"
LARGE_FILE_BYTES = 32 << 20
"""From this size on, a file's weights stay on disk."""

_SPOOL_IN_MEMORY_BYTES = 8 << 20
# zstd expands a byte at most 32,768 times, which bounds what one step can give.
_PACKED_CHUNK_BYTES = 1 << 10
_PLAUSIBLE_RATIO = 64

_BLOCK_BYTES = 1 << 13
_WINDOW_BYTES, _WINDOWS_KEPT = 1 << 16, 16


class Source(NamedTuple):
    """The bytes of one model. Read them through `stored`, or through a `Buffer`."""

    image: memoryview
    size_for_budget: int
    """Compression must not multiply the work that a small file can ask for."""
    large_file: LargeFile | None = None
    """If it is set, `image` holds only what has been loaded through it."""
    path: str | None = None
    """Where the file lies, so that the files beside it can be found. None for a stream."""

    @property
    def stored(self) -> StoredBytes:
        """The bytes, without reading them."""
        return self.image if self.large_file is None else FileRange(self.large_file.disk, 0, len(self.image))


def open_source(path: str) -> Source:
    """Opens a file, or standard input for `-`. Nothing stays open."""
    try:
        if path == STANDARD_INPUT:
            return unpacked(_from_stream(piped_input()))
        with Path(path).open("rb") as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                return unpacked(_from_stream(file))
            return _from_file(path, file, status)._replace(path=path)
    except OSError as error:
        reason = "this is a folder, not a model file" if os.path.isdir(path) else error.strerror  # noqa: PTH112
        raise ReadError(reason or "the file cannot be read") from error


def unpacked(data: memoryview) -> Source:
    """The source for bytes that are in memory, which may be zstd."""
    return _from_zstd(data) if is_zstd(bytes(data[:8])) else Source(data, len(data))


def _from_file(path: str, file: IO[bytes], status: os.stat_result) -> Source:
    if status.st_size < LARGE_FILE_BYTES:
        data = file.read()
        if fingerprint(os.fstat(file.fileno())) != fingerprint(status):
            raise _changed_error(path)
        return unpacked(memoryview(data))
    large_file = LargeFile(path, status)
    source = Source(large_file.image, status.st_size, large_file)
    return _from_zstd(source.stored) if is_zstd(large_file.disk.read(0, 8)) else source


def _from_zstd(packed: StoredBytes) -> Source:
    content = _decompress(packed)
    return Source(content, min(len(content), _PLAUSIBLE_RATIO * len(packed)))


def _from_stream(stream: IO[bytes]) -> memoryview:
    with _Spool() as spool:
        while chunk := stream.read(CHUNK_BYTES):
            spool.write(chunk)
        return spool.contents()


def _decompress(packed: StoredBytes) -> memoryview:
    import zstandard

    try:
        head = bytes(packed[:18])
        declared = zstandard.get_frame_parameters(head).content_size if head[0] == 0x28 else 0
        if declared != zstandard.CONTENTSIZE_UNKNOWN:
            _limit_size(declared)
        # `zstd --long` declares a window of up to 2 GiB even for a small file. Only what is used of it takes memory.
        decompressor = zstandard.ZstdDecompressor(max_window_size=limits.MAX_UNPACKED_BYTES)
        frame = decompressor.decompressobj()
        with _Spool(inside_zstd=True) as spool:
            for piece in _small_pieces(packed):
                unread = piece
                while unread:
                    if frame.eof:
                        frame = decompressor.decompressobj()
                    spool.write(frame.decompress(unread))
                    unread = frame.unused_data if frame.eof else b""
            if not frame.eof:
                raise ReadError("the zstd data is cut short", offset=len(packed))
            return spool.contents()
    except zstandard.ZstdError as error:
        raise ReadError(f"the zstd data is damaged ({str(error).rpartition(': ')[2]})") from error


def _small_pieces(packed: StoredBytes) -> Iterator[bytes]:
    for chunk in byte_chunks(packed):
        for start in range(0, len(chunk), _PACKED_CHUNK_BYTES):
            yield chunk[start : start + _PACKED_CHUNK_BYTES]


def _limit_size(size: int) -> None:
    if size > limits.MAX_UNPACKED_BYTES:
        limit = f"{limits.MAX_UNPACKED_BYTES >> 30} GiB"
        raise LimitError(f"over the limit of {limit} for compressed or piped data; give it as a plain file")


class _Spool:
    """Collects a stream in memory while it is small, then in a temporary file."""

    def __init__(self, inside_zstd: bool = False) -> None:
        self._file: IO[bytes] = io.BytesIO()
        self._inside_zstd = inside_zstd

    def __enter__(self) -> _Spool:
        return self

    def __exit__(self, *_: object) -> None:
        # Closing flushes, which on a full disk fails again.
        with contextlib.suppress(OSError):
            self._file.close()

    def write(self, chunk: bytes) -> None:
        """Appends. Raises `WriteError` if the temporary folder has no room."""
        _limit_size(self._file.tell() + len(chunk))
        try:
            self._file.write(chunk)
            if isinstance(self._file, io.BytesIO) and self._file.tell() >= _SPOOL_IN_MEMORY_BYTES:
                self._move_to_disk(self._file.getvalue())
            self._file.flush()
        except OSError as error:
            raise temporary_folder_error(error) from error

    def _move_to_disk(self, start: bytes) -> None:
        import tempfile

        if self._inside_zstd or not is_zstd(start):
            # What is no model is refused here, before any more of it is unpacked.
            detect_format(start[:HEAD_BYTES])
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._file.write(start)

    def contents(self) -> memoryview:
        """All that was written."""
        if isinstance(self._file, io.BytesIO):
            return memoryview(self._file.getvalue())
        import mmap

        # Mapping is safe here: the file has no name, so nothing else can truncate it.
        return memoryview(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))


def fingerprint(status: os.stat_result) -> tuple[int, int, int]:
    """Differs once a file has been written to or replaced."""
    return status.st_ino, status.st_size, status.st_mtime_ns


def _changed_error(path: str) -> ReadError:
    """The error for a file that something wrote to, or removed, while we needed it."""
    return ReadError("the file changed while it was being read; try again once its export has finished", path=path)


class LargeFile:
    """A file whose tables are read into `image` as the reader reaches them, and whose weights stay on disk.

    A model holds only its `disk`, so the image is freed once nothing has a view of it.
    """

    def __init__(self, path: str, status: os.stat_result) -> None:
        import mmap

        self.disk = DiskFile(path, status)
        self._loaded_blocks: set[int] = set()
        # The system gives memory only to the pages of this that are written to.
        self.image = memoryview(mmap.mmap(-1, status.st_size))

    def load(self, start: int, size: int) -> None:
        """Makes a stretch of `image` hold the file's bytes."""
        first, last = start // _BLOCK_BYTES, (start + size - 1) // _BLOCK_BYTES
        if first == last and first in self._loaded_blocks:
            return
        blocks = range(first, last + 1)
        if not self._loaded_blocks.issuperset(blocks):
            data = self.disk.read(first * _BLOCK_BYTES, len(blocks) * _BLOCK_BYTES)
            self.image[first * _BLOCK_BYTES : first * _BLOCK_BYTES + len(data)] = data
            self._loaded_blocks.update(blocks)


class DiskFile:
    """A file that is opened for each read."""

    def __init__(self, path: str, status: os.stat_result) -> None:
        self._given_path = path
        self._path = Path(path).absolute()
        self._fingerprint = fingerprint(status)
        self._window = lru_cache(_WINDOWS_KEPT)(lambda start: self.read(start, _WINDOW_BYTES))

    def read_near_others(self, start: int, size: int) -> bytes:
        """As `read`. Small constants lie side by side, and to open the file for each would take most of the time."""
        within = start % _WINDOW_BYTES
        if size > _BLOCK_BYTES or within + size > _WINDOW_BYTES:
            return self.read(start, size)
        return self._window(start - within)[within : within + size]

    def read(self, start: int, size: int) -> bytes:
        """A stretch of the file. Raises `ReadError` if the file has changed."""
        try:
            with self._path.open("rb") as file:
                file.seek(start)
                data = file.read(size)
                status = os.fstat(file.fileno())
        except FileNotFoundError as error:
            raise _changed_error(self._given_path) from error
        except OSError as error:
            raise ReadError(error.strerror or "the file cannot be read", path=self._given_path) from error
        if fingerprint(status) != self._fingerprint:
            raise _changed_error(self._given_path)
        return data

    def require_unchanged(self) -> None:
        """Raises `ReadError` if the file has changed since it was opened."""
        self.read(0, 0)


class FileRange:
    """A stretch of a large file, as the IR's `DeferredBytes`."""

    __slots__ = ("_file", "_size", "_start")

    def __init__(self, file: DiskFile, start: int, size: int) -> None:
        self._file = file
        self._start = start
        self._size = size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice, /) -> FileRange:
        start, stop, _ = part.indices(self._size)
        return FileRange(self._file, self._start + start, max(0, stop - start))

    def __bytes__(self) -> bytes:
        return self._file.read_near_others(self._start, self._size)
