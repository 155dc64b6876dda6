"""Where an operator came from.

The paths that an exporter leaves in a model are shortened: they hold its user's name, and people share what we write.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

_PRIVATE_DEPTH = 3
"""The outermost folders say whose project it is, and where it lies: `/home/ann/project`, or `/mnt/data/ann`."""
_MAX_RELATIVE_LENGTH = 250
"""Readers cut a long text, so a longer path may be an absolute one that has lost its start."""
_LIBRARIES = ("site-packages", "dist-packages")
_HOMES = re.compile(r"homes?\d*|users?|documents and settings", re.IGNORECASE)
_OUTSIDE_THE_PROJECT = re.compile(r"[/\\~]|\.\.[/\\]|[A-Za-z]:[/\\]|file:")
_SCHEME_AND_DRIVE = re.compile(r"^(?:file:)?[/\\?]*(?:[A-Za-z]:)?")

# In other text, a path must be told from a name such as ONNX's `/encoder/layer.0/Add`: by its end, or by its start.
_EXTENSIONS = (
    "py|pyc|pyi|pyx|ipynb|c|cc|cpp|cu|h|hpp|inc|rs|glsl|glslh|hlsl|hlsli|slang|comp|vert|frag|spv|spvasm"
    "|mlir|mlirbc|tosa|vgf|pte|bpte|onnx|tflite|pb|pt|pt2|pth|json|txt|npy|npz|zst"
)
_SYSTEM_FOLDERS = "home|Users|tmp|var|srv|opt|mnt|media|usr|private|Volumes|scratch|nfs|builds?|workspaces?"
# JSON and C spell a backslash twice.
_SLASH = r"(?:/|\\{1,2})"
_WORD = r"""[^\s/\\"'<>|:;,*?=]{1,100}"""
_FOLDER = rf"{_WORD}(?:,? {_WORD}){{0,5}}{_SLASH}"
_WINDOWS_ROOT = rf"(?:[A-Za-z]:{_SLASH}|\\{{2,4}}{_WORD}{_SLASH})"
_PATH_IN_TEXT = (
    r"(?:(?<![\w./\\~)\]])|(?<=-I)|(?<=\\n)|(?<=(?<!:)/))(?:file:/{0,3}?)?(?:"
    rf"(?:/?{_WINDOWS_ROOT}|~\w*/|(?:\.\.)?/{_WORD}/)(?:{_FOLDER}){{0,40}}?{_WORD}\.(?:{_EXTENSIONS})(?![\w/]|\.\w)"
    rf"|(?:/?{_WINDOWS_ROOT}|/(?:{_SYSTEM_FOLDERS})/)(?:{_FOLDER}){{0,40}}{_WORD})"
)


class StoredText(NamedTuple):
    """The parts of a location that can hold a path, as the model has them."""

    names: tuple[str, ...]
    file: str | None
    code: str | None


@dataclass(frozen=True, slots=True)
class SourceLocation:
    """What the producer's debug info says of an operator. Any part may be missing.

    Absolute paths are shortened as it is made, so that no report or page can give the exporter's folders away.
    """

    modules: tuple[tuple[str, str], ...] = ()
    """(path, class) of each PyTorch module around the operator, outermost first. The root's path is empty."""
    aten_operator: str | None = None
    names: tuple[str, ...] = ()
    """Location names from other producers, such as `stem/conv`; several if operators were fused."""
    file: str | None = None
    line: int | None = None
    code: str | None = None
    """The text of that line."""
    nearest_frame: str | None = None
    """`file:line` in PyTorch or in the exporter, if the stack trace has no frame in the model's own code."""
    stored: StoredText = field(init=False, repr=False)
    """With whole paths. It is only for writing the model itself."""

    def __post_init__(self) -> None:
        assign = object.__setattr__
        assign(self, "stored", StoredText(self.names, self.file, self.code))
        assign(self, "names", tuple(map(with_short_paths, self.names)))
        assign(self, "file", self.file and short_path(self.file))
        assign(self, "code", self.code and with_short_paths(self.code))
        assign(self, "nearest_frame", self.nearest_frame and short_path(self.nearest_frame))

    @property
    def position(self) -> str | None:
        """`file:line`"""
        return self.file if self.file is None or self.line is None else f"{self.file}:{self.line}"

    def __str__(self) -> str:
        name = self.modules[-1][0] if self.modules else ";".join(self.names)
        if name and self.position:
            return f"{self.position} ({name})"
        return self.position or name or self.aten_operator or ""


@lru_cache(1024)
def short_path(path: str) -> str:
    """The file's name, with its own folder unless that may be private. A library's file starts at its package.

    A relative path inside the project stays as it is.
    """
    if not _OUTSIDE_THE_PROJECT.match(path) and len(path) <= _MAX_RELATIVE_LENGTH:
        return with_short_paths(path)
    parts: list[str] = re.findall(r"[^/\\]+", _SCHEME_AND_DRIVE.sub("", path))
    if libraries := [depth for depth, part in enumerate(parts[:-1]) if part in _LIBRARIES]:
        return "/".join(parts[libraries[-1] + 1 :])
    users = [part.lower() for parent, part in pairwise(parts) if _HOMES.fullmatch(parent)]
    if not parts or (parts[-1].lower() in users and not re.search(rf"\.(?:{_EXTENSIONS})$", parts[-1])):
        return "~"
    *folders, name = parts
    if len(folders) <= _PRIVATE_DEPTH or any(user in folders[-1].lower() for user in users):
        return name
    return f"{folders[-1]}/{name}"


def with_short_paths(text: str) -> str:
    """Any text, such as a stack trace or a shader's source, with each absolute path in it shortened."""
    if "/" not in text and "\\" not in text:
        return text
    # `re` compiles the pattern when it is first needed, which for most models is never.
    return re.sub(_PATH_IN_TEXT, lambda found: short_path(found[0]), text)
