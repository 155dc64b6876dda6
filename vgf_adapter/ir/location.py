"""Where an operator came from."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class SourceLocation:
    """What the producer's debug info says of an operator. Any part may be missing."""

    modules: tuple[tuple[str, str], ...] = ()
    """(path, class) of each PyTorch module around the operator, outermost first. The root's path is empty."""
    aten_operator: str | None = None
    names: tuple[str, ...] = ()
    """Location names from other producers, such as `stem/conv`; several if operators were fused."""
    file: str | None = None
    line: int | None = None
    code: str | None = None
    """The text of that line."""

    @property
    def position(self) -> str | None:
        """`file:line`"""
        return self.file if self.file is None or self.line is None else f"{self.file}:{self.line}"

    def __str__(self) -> str:
        name = self.modules[-1][0] if self.modules else ";".join(self.names)
        if name and self.position:
            return f"{self.position} ({name})"
        return self.position or name or self.aten_operator or ""
