"""How an output shows its format."""

from __future__ import annotations

from collections.abc import Container
from pathlib import PurePath

INDEX_MARK = '<meta name="generator" content="vgf-adapter">'
"""Tells our index page from any other."""

_BY_EXTENSION = {
    **{f".{name}": name for name in ("json", "html", "svg", "dot", "mlir", "sarif")},
    ".md": "markdown",
    ".xml": "junit",
}


def format_of(output: str | None) -> str | None:
    """None if the extension names no format of ours. A last `.zst` is passed over."""
    return _BY_EXTENSION.get(PurePath((output or "").lower().removesuffix(".zst")).suffix)


def chosen_format(given: str | None, output: str | None, offered: Container[str], default: str) -> str:
    implied = format_of(output)
    return given or (implied if implied is not None and implied in offered else default)
