"""Where an operator came from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from vgf_adapter.ir.source_paths import short_path, with_short_paths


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
