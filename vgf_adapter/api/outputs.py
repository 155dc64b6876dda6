"""Writes a command's outputs, and never costs the user a file.

A file is ours while it fits the checksum that we wrote for it: in its seal, or else in its folder's record
(`output_folder`). Once it is edited, it is the user's. A name that we choose replaces only a file of ours. A name that
the user gives may replace anything but a model or an edited export.
"""

# Paths stay text here, because pathlib would change how the user spelled them.
# ruff: noqa: PTH104, PTH108, PTH113
from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Literal

from vgf_adapter.errors import UsageError, VgfAdapterError, WriteError
from vgf_adapter.ir.stored import StoredBytes, byte_chunks
from vgf_adapter.parser.detection import MODEL_EXTENSIONS, as_utf8, binary_format
from vgf_adapter.parser.source import STANDARD_INPUT, open_source
from vgf_adapter.support.files import (
    STANDARD_OUTPUT,
    Chunks,
    compressed,
    open_descriptor,
    write_error,
    write_whole,
)
from vgf_adapter.support.marks import LONGEST_SEAL, SEAL, sealed, sealed_format
from vgf_adapter.support.own_process import say

STALE = ".stale"
"""Ends the name of an earlier output, after a command failed to make a new one."""

Author = Literal["nobody", "us", "a release", "an editor", "another"]
"""Who last wrote a file. `a release` wrote no checksum, so we cannot tell whether its file was edited."""

_SAMPLE_BYTES = 1 << 14
_MLIR_DEFINITION = rb'(?m)^\s*(?:func\.func\s.*@|module\b.*\{|"(?:builtin\.module|func\.func)"\()'


def author(path: str, file_format: str, part: str = "") -> Author:
    """For a file that would be replaced by one in this format. A stream or an empty file is nobody's."""
    if path == STANDARD_OUTPUT or not os.path.lexists(path) or open_descriptor(path) is not None:
        return "nobody"
    if not os.path.isfile(path):
        return "another"
    content = _content(path)
    size = len(content)
    if not size:
        return "nobody"
    tail = bytes(content[max(0, size - _SAMPLE_BYTES) : size])
    if re.search(SEAL, tail):
        found = sealed_format(byte_chunks(content[: max(0, size - LONGEST_SEAL)]), tail[-LONGEST_SEAL:], part)
        return "an editor" if found is None else "us" if found == file_format else "another"
    from vgf_adapter.support.migrations import has_release_mark

    return "a release" if has_release_mark(file_format, bytes(content[:_SAMPLE_BYTES]) + tail) else "another"


def require_replaceable(path: str, file_format: str = "report", is_our_choice: bool = False, part: str = "") -> Author:
    """Raises `WriteError` if writing there would cost the user a file, as after the slip `-o *.vgf`."""
    found = author(path, file_format, part)
    if found == "an editor" or (found == "another" and is_our_choice):
        raise foreign_file_error(path)
    if found == "another" and os.path.isfile(path) and _is_model(path):
        raise WriteError("this is a model, and it would be overwritten; choose another output", path=path)
    return found


def foreign_file_error(path: str) -> WriteError:
    """The refusal to replace a file of the user's."""
    reason = "vgf-adapter did not write this file as it is now, and will not replace it; move it, or choose another -o"
    return WriteError(reason, path=path)


def write_file(path: str, chunks: Chunks) -> None:
    """Writes a report, to a name that the user gave."""
    require_replaceable(path)
    write_whole(path, chunks)


def write_export(
    path: str, chunks: Chunks, file_format: str, is_our_choice: bool = False, part: str = "", compress: bool = False
) -> None:
    """Writes a graph, a page, a picture or a model, with its seal."""
    found = require_replaceable(path, file_format, is_our_choice, part)
    chunks = sealed(chunks, file_format, part)
    copy = keep_copy(path) if found == "a release" else None
    try:
        write_whole(path, compressed(chunks) if compress else chunks)
    finally:
        if copy and _starts_with(path, copy):
            os.unlink(copy)
        elif copy:
            say_copy_kept(path, copy)
    remove_if_ours(path + STALE, file_format, part)


def remove_if_ours(path: str, file_format: str, part: str = "") -> None:
    """Removes an export, unless it was edited."""
    if author(path, file_format, part) == "us":
        try:
            os.unlink(path)
        except OSError as error:
            raise write_error(path, error) from error


def keep_copy(path: str) -> str:
    """Copies a file that may have been edited to a free name beside it, and returns that name."""
    import shutil

    copy = next(name for number in count() if not os.path.lexists(name := f"{path}.bak{number or ''}"))
    try:
        shutil.copy2(path, copy)
    except OSError as error:
        raise write_error(copy, error) from error
    return copy


def say_copy_kept(path: str, copy: str) -> None:
    """Tells of a copy that the user did not ask for."""
    say(f"note: {path} had no checksum to show that it was not edited, so it is kept as {copy}")


def set_aside(error: VgfAdapterError, source: str, earlier: Sequence[str]) -> list[str]:
    """After a failure, renames the earlier outputs so that they do not pass for new, and says so in the error.

    A mistake in the command, or a full disk, says nothing about the model, so then they stay. Returns those renamed.
    """
    is_mistake = error.path not in (None, source) or (isinstance(error, UsageError) and error.path is None)
    is_missing = source not in ("", STANDARD_INPUT) and not os.path.lexists(source)
    renamed = []
    if not (is_mistake or is_missing or isinstance(error, WriteError)):
        for path in earlier:
            if not os.path.lexists(path + STALE) and not Path(path).is_symlink():
                try:
                    os.rename(path, path + STALE)
                except OSError:
                    break
                renamed.append(path)
    stayed = [path for path in earlier if path not in renamed and path != error.path]
    if renamed:
        error.reason += f"; the earlier output is now {_first_of(path + STALE for path in renamed)}"
    if stayed:
        error.reason += f"; left from an earlier run: {_first_of(stayed)}"
    return renamed


@contextmanager
def on_failure(source: str, handle: Callable[[VgfAdapterError], object]) -> Iterator[None]:
    """Lets `handle` see any failure of the work on a model, be it a bug, before it leaves the block."""
    try:
        yield
    except VgfAdapterError as error:
        handle(error)
        raise
    except BrokenPipeError:
        raise
    except Exception:
        handle(VgfAdapterError("", path=source))
        raise


@contextmanager
def writing_report(path: str) -> Iterator[None]:
    """If the block fails, its error says that the report there is not new. With no seal, it may be the user's."""
    try:
        yield
    except VgfAdapterError as error:
        if path != error.path and is_earlier_report(path):
            error.reason += f"; left from an earlier run: {path}"
        raise


def is_earlier_report(path: str) -> bool:
    """Whether a file lies where a report was not written."""
    return path != STANDARD_OUTPUT and os.path.isfile(path) and open_descriptor(path) is None


def _first_of(paths: Iterable[str]) -> str:
    first, *others = paths
    return f"{first} and {len(others):,} more" if others else first


def _content(path: str) -> StoredBytes:
    """Unpacked if it is zstd."""
    try:
        return open_source(path).stored
    except VgfAdapterError as error:
        raise WriteError(f"it cannot be read, so it is not replaced ({error.reason})", path=path) from error


def _starts_with(path: str, other: str) -> bool:
    """Whether a file holds all that the other does, but for a last line end."""
    content, start = _content(path), _content(other)
    size = len(start) - (bytes(start[len(start) - 1 : len(start)]) == b"\n")
    pairs = zip(byte_chunks(content[:size]), byte_chunks(start[:size]), strict=True)
    return len(content) >= size and all(one == another for one, another in pairs)


def _is_model(path: str) -> bool:
    """By its name too: a model that is damaged, or still a Git LFS pointer, is no less the user's."""
    head = bytes(_content(path)[:_SAMPLE_BYTES])
    extension = Path(path.lower().removesuffix(".zst")).suffix.lstrip(".")
    is_named = extension in (*MODEL_EXTENSIONS, "ptd")
    return is_named or bool(binary_format(head) or re.search(_MLIR_DEFINITION, as_utf8(head)))
