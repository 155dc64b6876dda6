"""Turns the paths, folders and patterns of a command line into model files."""

# Paths stay text here, because pathlib would change how the user spelled them.
# ruff: noqa: PTH100, PTH112, PTH118, PTH208
from __future__ import annotations

import fnmatch
import os
import re
import stat
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.api.outputs import STALE
from vgf_adapter.errors import ReadError, VgfAdapterError
from vgf_adapter.ir.stored import byte_chunks
from vgf_adapter.parser.detection import MODEL_EXTENSIONS, binary_format, is_mlir_without_tosa, is_zstd
from vgf_adapter.parser.source import STANDARD_INPUT, open_source

# Only a search needs these, and compiling them would slow the start of every command.
_MODEL_NAME = rf"(?is).*\.({'|'.join(MODEL_EXTENSIONS)})(\.zst)?|[^.]*\.zst"
_MLIR_NAME = r"(?is).*\.mlir(bc)?(\.zst)?"
_WILDCARD = re.compile(r"[*?\[]")
_SEPARATOR = re.compile(f"[/{re.escape(os.sep)}]")
_VERSION_CONTROL = (".git", ".hg", ".svn", ".jj", ".dvc")


class Input(NamedTuple):
    """A file to work on, or an argument or a part of a folder that gave none."""

    path: str
    """As given, or starting with the folder as given."""
    name: str
    """Its place in a mirrored tree."""
    error: str | None = None
    pattern: str | None = None
    """The pattern that matched it."""
    is_from_folder: bool = False


def find_inputs(arguments: Iterable[str]) -> list[Input]:
    """In a fixed order, each path once. What yields no file, or could not be searched, is listed with an error."""
    found: dict[str, Input] = {}
    for argument in arguments:
        for entry in _expand(argument):
            found.setdefault(os.path.normpath(entry.path), entry)
    return _with_distinct_names(list(found.values()))


def pattern_matches(argument: str) -> list[str] | None:
    """None unless the argument is a pattern."""
    return _Search().matches(argument) if _is_pattern(argument) else None


def _is_pattern(argument: str) -> bool:
    """The name of a file that exists never is one. Windows shells leave patterns to the program."""
    return not os.path.lexists(argument) and _WILDCARD.search(argument) is not None


def _expand(argument: str) -> list[Input]:
    if argument == STANDARD_INPUT:
        return [Input(argument, "stdin")]
    search = _Search()
    if _is_pattern(argument):
        found = [entry._replace(pattern=argument) for path in search.matches(argument) for entry in search.models(path)]
        why_none = "no file has this name or matches this pattern"
    else:
        found, why_none = list(search.models(argument)), "this folder holds no model files"
    return found + search.failures or [_failed(argument, why_none)]


class _Search:
    """Looks through folders, and keeps each part that it could not look into. `glob` and `os.walk` hide those."""

    def __init__(self) -> None:
        self.failures: list[Input] = []

    def models(self, root: str) -> Iterator[Input]:
        """The models in a folder at any depth, or the file itself."""
        if not os.path.isdir(root):
            yield Input(root, Path(root).name)
            return
        for path in self._tree(root):
            try:
                if _is_model(path):
                    yield Input(path, os.path.relpath(path, root), is_from_folder=True)
            except OSError as error:
                self._fail(path, error)

    def matches(self, pattern: str) -> list[str]:
        """The files and folders that a pattern names. As in a shell, `*` matches no leading dot."""
        start = _fixed_folder(pattern)
        parts = _SEPARATOR.split(pattern[len(start) :])
        if parts[-1] == "**":
            parts.append("*")
        paths = [start] if os.path.isdir(start or os.curdir) else []
        for part in parts:
            folders = [path for path in paths if self._is_folder(path)]
            if part == "**":
                paths = [path for folder in folders for path in (folder, *self._tree(folder))]
            else:
                paths = [os.path.join(folder, name) for folder in folders for name in self._names_like(folder, part)]
        return sorted(paths)

    def _names_like(self, folder: str, part: str) -> list[str]:
        if part in ("", os.curdir, os.pardir):
            return [part]
        names = fnmatch.filter(self._names(folder), part)
        return [name for name in names if part.startswith(".") or not name.startswith(".")]

    def _tree(self, root: str) -> Iterator[str]:
        """Each file and folder below the root, a folder's files before its folders.

        A folder is entered once, however many links lead to it. Links wait until last, so that it keeps its own name.
        """
        entered: set[str] = set()
        waiting = deque([root])
        while waiting:
            folder = waiting.popleft()
            if (real := os.path.realpath(folder)) in entered:
                continue
            entered.add(real)
            if folder != root:
                yield folder
            inner = []
            for name in self._names(folder):
                path = os.path.join(folder, name)
                if _is_bookkeeping(Path(path)):
                    continue
                if not os.path.isdir(path):
                    yield path
                elif Path(path).is_symlink():
                    waiting.append(path)
                else:
                    inner.append(path)
            waiting.extendleft(reversed(inner))

    def _names(self, folder: str) -> list[str]:
        try:
            return sorted(os.listdir(folder or os.curdir))
        except OSError as error:
            self._fail(folder or os.curdir, error)
            return []

    def _is_folder(self, path: str) -> bool:
        try:
            return stat.S_ISDIR(Path(path).stat().st_mode)
        except OSError as error:
            self._fail(path, error)
            return False

    def _fail(self, path: str, error: OSError) -> None:
        is_broken_link = os.path.islink(path) and not isinstance(error, PermissionError)  # noqa: PTH114
        reason = "this link leads nowhere" if is_broken_link else error.strerror
        self.failures.append(_failed(path, f"{reason}, so the search may have missed a model here"))


def _is_bookkeeping(path: Path) -> bool:
    """Version control's copies of old models, a hidden Python environment, or the `._NAME` that macOS adds to NAME."""
    if not path.name.startswith("."):
        return False
    return path.name in _VERSION_CONTROL or path.name.startswith("._") or os.path.lexists(path / "pyvenv.cfg")


def _is_model(path: str) -> bool:
    """By name, so that a damaged model is reported; else by content. Raises `OSError` if that cannot be told."""
    status, name = Path(path).stat(), Path(path).name
    # Opening a named pipe would wait for ever, and an output that we set aside is out of date.
    if not stat.S_ISREG(status.st_mode) or name.endswith(STALE):
        return False
    is_named = re.fullmatch(_MODEL_NAME, name) is not None
    if not re.fullmatch(_MLIR_NAME, name):
        if is_named or not status.st_size:
            return is_named
        with Path(path).open("rb") as file:
            head = file.read(8)
        if not is_zstd(head) and binary_format(head) != "mlir":
            return binary_format(head) is not None
    try:
        content = open_source(path).stored
        may_be_ours = is_named or binary_format(bytes(content[:8])) is not None
        return may_be_ours and not is_mlir_without_tosa(byte_chunks(content))
    except VgfAdapterError:
        return is_named


def _with_distinct_names(inputs: list[Input]) -> list[Input]:
    """Matches of a pattern that share a name keep their folders, from where the patterns' wildcards start."""
    uses = Counter(os.path.normcase(entry.name) for entry in inputs)
    clashing = {entry: entry.pattern for entry in inputs if entry.pattern and uses[os.path.normcase(entry.name)] > 1}
    if not clashing:
        return inputs
    try:
        # A `..` after a wildcard leads out of the pattern's own folder, so the files' folders count too.
        folders = [*map(_fixed_folder, clashing.values()), *(str(Path(entry.path).parent) for entry in clashing)]
        root = os.path.commonpath([os.path.abspath(folder) for folder in folders])
    except ValueError:
        # They are on different drives, and the clash is reported when the outputs are planned.
        return inputs
    return [entry._replace(name=os.path.relpath(entry.path, root)) if entry in clashing else entry for entry in inputs]


def _fixed_folder(pattern: str) -> str:
    """The pattern up to the last separator before its first wildcard."""
    fixed = _WILDCARD.split(pattern)[0]
    return fixed.removesuffix(_SEPARATOR.split(fixed)[-1])


def _failed(path: str, reason: str) -> Input:
    return Input(path, path, str(ReadError(reason, path=path)))
