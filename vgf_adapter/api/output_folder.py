"""A folder of files that cannot carry a seal, with the record of their checksums."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from vgf_adapter.api.outputs import STALE, author, foreign_file_error, keep_copy, say_copy_kept, set_aside
from vgf_adapter.errors import VgfAdapterError, WriteError
from vgf_adapter.export.reports.document import json_report
from vgf_adapter.support.files import (
    Chunks,
    file_identity,
    partial_file,
    refuse_inputs,
    write_error,
    write_partial,
    write_whole,
)
from vgf_adapter.support.migrations import released_listing

RECORD = ".vgf-adapter.json"

Listing = dict[str, str | None]
"""File name to SHA-256, which is None if a release recorded none."""


class OutputFolder:
    """What one command writes into a folder. Do all of the command's work in its `with` block.

    If the block ends well, the new files take their places, and those that the command wrote earlier are removed.
    If it fails, nothing is written, and the earlier files are set aside. The user's files are never touched.
    """

    def __init__(self, folder: str | os.PathLike[str], command: str, source: str, inputs: Iterable[str] = ()) -> None:
        """`source` is the model's path. It and the other `inputs` stay as they are."""
        self._inputs = [source, *inputs]
        self.checksums: dict[str, str] = {}
        """Of the files written so far."""
        self._folder, self._command, self._source = Path(folder), command, source
        self._record = self._read_record()
        listed = self._record[command] if command in self._record else released_listing(self._folder, command)
        # A record is only a file, so it may hold anything.
        self._earlier = {n: listed[n] for n in listed if isinstance(listed[n], str | None) and self._holds(n)}
        self._partials: dict[str, Path] = {}
        self._unchecked: list[str] = []
        self._clean_up = contextlib.ExitStack()

    def __enter__(self) -> OutputFolder:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        with self._clean_up:
            if error is None:
                self._finish()
            elif isinstance(error, Exception):
                self._set_aside(error if isinstance(error, VgfAdapterError) else VgfAdapterError(""))

    def write(self, name: str, chunks: Chunks) -> str:
        """Adds a file, and returns its name. Raises `WriteError` if a file of the user's has that name."""
        path, checksum = self._folder / name, hashlib.sha256()
        refuse_inputs(str(path), self._inputs)

        def counted() -> Iterator[bytes | memoryview]:
            for chunk in chunks:
                checksum.update(chunk)
                yield chunk

        try:
            partial = self._clean_up.enter_context(partial_file(path))
            write_partial(partial, path, counted())
        except OSError as error:
            raise write_error(str(path), error) from error
        # A file with these very bytes is lost to nobody, and an interrupted command leaves such files.
        if os.path.lexists(path) and _checksum(path) not in (checksum.hexdigest(), self._earlier.get(name, "")):
            if not self._is_unchecked(name):
                raise foreign_file_error(str(path))
            self._unchecked.append(name)
        self._partials[name], self.checksums[name] = partial, checksum.hexdigest()
        return name

    def _holds(self, name: str) -> bool:
        path = self._folder / name
        return os.path.lexists(path) and Path(os.path.realpath(self._folder)) in Path(os.path.realpath(path)).parents

    def _read_record(self) -> dict[str, Listing]:
        """By command."""
        path = self._folder / RECORD
        if not os.path.lexists(path):
            return {}
        try:
            return {command: {**files} for command, files in json.loads(path.read_bytes())["commands"].items()}
        except (OSError, ValueError, RecursionError, LookupError, TypeError, AttributeError) as error:
            raise foreign_file_error(str(path)) from error

    def _write_record(self, listing: Listing) -> None:
        write_whole(str(self._folder / RECORD), [json_report({"commands": {**self._record, self._command: listing}})])

    def _is_unchecked(self, name: str) -> bool:
        """Whether a release wrote the file, and no checksum of it."""
        path = self._folder / name
        if name in self._earlier:
            return self._earlier[name] is None and path.is_file()
        return self._command not in self._record and author(str(path), path.suffix[1:]) == "a release"

    def _ours(self, names: Iterable[str]) -> list[str]:
        """Those of the earlier files that we may move: neither edited nor being read."""
        inputs = set(map(file_identity, self._inputs))
        unread = [name for name in names if file_identity(str(self._folder / name)) not in inputs]
        return [n for n in unread if self._is_unchecked(n) or _checksum(self._folder / n) == self._earlier[n]]

    def _finish(self) -> None:
        outdated = self._ours(self._earlier.keys() - self._partials.keys())
        for name in [*self._unchecked, *(name for name in outdated if self._earlier[name] is None)]:
            say_copy_kept(str(self._folder / name), keep_copy(str(self._folder / name)))
        try:
            for name in outdated:
                (self._folder / name).unlink()
            for name, partial in self._partials.items():
                partial.replace(self._folder / name)
        except OSError as error:
            raise write_error(str(self._folder), error) from error
        kept = {name: checksum for name, checksum in self._earlier.items() if (self._folder / name).exists()}
        self._write_record({**kept, **self.checksums})

    def _set_aside(self, error: VgfAdapterError) -> None:
        current = [name for name in self._earlier if not name.endswith(STALE) and not name.startswith(".")]
        names = {str(self._folder / name): name for name in self._ours(current)}
        if renamed := set_aside(error, self._source, list(names)):
            for path in renamed:
                self._earlier[names[path] + STALE] = self._earlier.pop(names[path])
            # The failure that brought us here is the one to tell.
            with contextlib.suppress(WriteError):
                self._write_record(self._earlier)


def _checksum(path: Path) -> str | Literal[False]:
    """False for what is no plain file that we can read."""
    if not path.is_file() or path.is_symlink():
        return False
    checksum = hashlib.sha256()
    try:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                checksum.update(chunk)
    except OSError:
        return False
    return checksum.hexdigest()
