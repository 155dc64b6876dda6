"""Writes a command's outputs, and refuses to write over what the user would miss.

A name that the user gives may replace anything but a model. A name that we choose replaces only our own output.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.errors import WriteError
from vgf_adapter.parser.detection import MODEL_EXTENSIONS, as_utf8, binary_format, is_zstd
from vgf_adapter.support.files import STANDARD_OUTPUT, Chunks, open_descriptor, write_error, write_whole
from vgf_adapter.support.marks import is_our_output

_SAMPLE_BYTES = 1 << 14
_MLIR_DEFINITION = re.compile(rb'^\s*(?:func\.func\s.*@|module\b.*\{|"(?:builtin\.module|func\.func)"\()', re.MULTILINE)


class _Sample(NamedTuple):
    """The start of a file, unpacked if it is zstd, and its end."""

    head: bytes
    tail: bytes


def write_file(path: str, chunks: Chunks, output_format: str = "report") -> None:
    """Writes to a name that the user gave. Only our own earlier export in `output_format` may look like a model."""
    refuse_model(path, output_format)
    write_whole(path, chunks)


def refuse_model(path: str, output_format: str = "report") -> None:
    """Raises `WriteError` if writing there would cost a model, as after the slip `-o *.vgf`."""
    if path == STANDARD_OUTPUT or not os.path.isfile(path) or open_descriptor(path) is not None:  # noqa: PTH113
        return
    sample = _sample(path)
    if sample.head and _is_model(path, sample.head) and not is_our_output(output_format, *sample):
        raise WriteError("this is a model, and it would be overwritten; choose another output", path=path)


def refuse_foreign(path: str, output_format: str) -> None:
    """For a name that we chose: raises `WriteError` if a file is there that we did not write."""
    if os.path.lexists(path) and not is_replaceable(path, output_format):
        raise foreign_file_error(path)


def is_replaceable(path: str, output_format: str) -> bool:
    """Whether this is a file that we wrote in that format, or an empty one."""
    if not Path(path).is_file():
        return False
    sample = _sample(path)
    return not sample.tail or is_our_output(output_format, *sample)


def foreign_file_error(path: str) -> WriteError:
    """The refusal to replace a file of the user's."""
    reason = "vgf-adapter did not write this file as it is now, and will not replace it; move it, or choose another -o"
    return WriteError(reason, path=path)


def _is_model(path: str, head: bytes) -> bool:
    """By its name too: a model that is damaged, or still a Git LFS pointer, is no less the user's."""
    extension = Path(path.lower().removesuffix(".zst")).suffix.lstrip(".")
    return extension in (*MODEL_EXTENSIONS, "ptd") or bool(
        binary_format(head) or _MLIR_DEFINITION.search(as_utf8(head))
    )


def _sample(path: str) -> _Sample:
    try:
        with Path(path).open("rb") as file:
            head = file.read(_SAMPLE_BYTES)
            file.seek(max(0, file.seek(0, os.SEEK_END) - _SAMPLE_BYTES))
            tail = file.read()
    except OSError as error:
        raise write_error(path, error) from error
    return _Sample(_unpacked_head(path) or head if is_zstd(head) else head, tail)


def _unpacked_head(path: str) -> bytes:
    import zstandard

    decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 31)
    try:
        with Path(path).open("rb") as file:
            return decompressor.stream_reader(file, read_across_frames=True).read(_SAMPLE_BYTES)
    except (OSError, zstandard.ZstdError):
        return b""
