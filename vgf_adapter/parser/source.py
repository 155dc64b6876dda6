"""Gets at a file's bytes without copying them: mapped, and unpacked first if it is zstd."""

from __future__ import annotations

import io
import mmap
import os
import stat
import sys
from pathlib import Path
from typing import IO, NamedTuple

from vgf_adapter import limits
from vgf_adapter.errors import LimitError, ReadError
from vgf_adapter.parser.detection import HEAD_BYTES, detect_format, is_zstd

STANDARD_INPUT = "-"
_MAP_FROM_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 20
# zstd expands a byte at most 32,768 times, which bounds what one step can give.
_PACKED_CHUNK_BYTES = 1 << 10
_PLAUSIBLE_RATIO = 64


class Source(NamedTuple):
    data: memoryview
    size_for_budget: int
    """Compression must not multiply the work that a small file can ask for."""


def open_source(path: str) -> Source:
    try:
        if path == STANDARD_INPUT:
            if sys.stdin is None or sys.stdin.isatty():
                raise ReadError("nothing is piped to standard input")
            data = _from_stream(sys.stdin.buffer)
        else:
            with Path(path).open("rb") as file:
                data = _from_file(file) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else _from_stream(file)
        return unpacked(data)
    except OSError as error:
        reason = "this is a folder, not a model file" if os.path.isdir(path) else error.strerror  # noqa: PTH112
        raise ReadError(reason or "the file cannot be read") from error


def unpacked(data: memoryview) -> Source:
    if not is_zstd(bytes(data[:8])):
        return Source(data, len(data))
    content = _decompress(data)
    return Source(content, min(len(content), _PLAUSIBLE_RATIO * len(data)))


def _from_file(file: IO[bytes]) -> memoryview:
    # A small file is read: a mapping costs more, holds a descriptor, and locks the file on Windows.
    if os.fstat(file.fileno()).st_size < _MAP_FROM_BYTES:
        return memoryview(file.read())
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _from_stream(stream: IO[bytes]) -> memoryview:
    with _Spool() as spool:
        while chunk := stream.read(_CHUNK_BYTES):
            spool.write(chunk)
        return spool.contents()


def _decompress(data: memoryview) -> memoryview:
    import zstandard

    try:
        declared = zstandard.get_frame_parameters(data[:18]).content_size if data[0] == 0x28 else 0
        if declared != zstandard.CONTENTSIZE_UNKNOWN:
            _limit_size(declared)
        decompressor = zstandard.ZstdDecompressor()
        frame = decompressor.decompressobj()
        with _Spool(inside_zstd=True) as spool:
            for start in range(0, len(data), _PACKED_CHUNK_BYTES):
                chunk = bytes(data[start : start + _PACKED_CHUNK_BYTES])
                while chunk:
                    if frame.eof:
                        frame = decompressor.decompressobj()
                    spool.write(frame.decompress(chunk))
                    chunk = frame.unused_data if frame.eof else b""
            if not frame.eof:
                raise ReadError("the zstd data is cut short", offset=len(data))
            return spool.contents()
    except zstandard.ZstdError as error:
        raise ReadError(f"the zstd data is damaged ({str(error).rpartition(': ')[2]})") from error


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
        self._file.close()

    def write(self, chunk: bytes) -> None:
        _limit_size(self._file.tell() + len(chunk))
        self._file.write(chunk)
        if isinstance(self._file, io.BytesIO) and self._file.tell() >= 8 * _MAP_FROM_BYTES:
            import tempfile

            start = self._file.getvalue()
            if self._inside_zstd or not is_zstd(start):
                # What is no model is refused here, before any more of it is unpacked.
                detect_format(start[:HEAD_BYTES])
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            self._file.write(start)

    def contents(self) -> memoryview:
        if isinstance(self._file, io.BytesIO):
            return memoryview(self._file.getvalue())
        self._file.seek(0)
        return _from_file(self._file)
