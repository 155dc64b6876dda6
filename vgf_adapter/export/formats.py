"""Which format an output's name stands for."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import PurePath

from vgf_adapter.errors import UsageError

_BY_EXTENSION = {
    **{f".{name}": name for name in ("json", "html", "svg", "png", "pdf", "dot", "mlir", "tosa", "sarif")},
    ".htm": "html",
    ".gv": "dot",
    ".md": "markdown",
    ".markdown": "markdown",
    ".xml": "junit",
}
# Any other extension, such as `.log` or `.out`, promises nothing.
_NEVER_WRITTEN = (
    *(".onnx", ".ort", ".tflite", ".litertlm", ".pb", ".pbtxt", ".pt", ".pt2", ".pth", ".safetensors", ".gguf", ".h5"),
    *(".keras", ".mlmodel", ".vgf", ".spv", ".spvasm", ".pte", ".bpte", ".ptd", ".mlirbc", ".npy", ".npz", ".pkl"),
    *(".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".eps", ".ps", ".svgz", ".mmd", ".graphml", ".gml"),
    *(".csv", ".tsv", ".xls", ".xlsx", ".parquet", ".doc", ".docx", ".pptx", ".yaml", ".yml", ".toml", ".tex", ".rst"),
    *(".zip", ".gz", ".tgz", ".bz2", ".xz", ".tar", ".7z"),
)


def _format_of(output: str | None) -> str | None:
    """None if the extension names no format of ours. A last `.zst` is passed over."""
    return _BY_EXTENSION.get(_extension(output))


def promises_format(output: str) -> bool:
    """Whether this is plainly the name of a file, be it in a format of ours or not."""
    return _extension(output) in (*_BY_EXTENSION, *_NEVER_WRITTEN)


def chosen_format(given: str | None, output: str | None, offered: Collection[str], default: str) -> str:
    """`--format` if it is given, else the one that the output's name promises, which must be among those offered."""
    if given is not None:
        return given
    implied = _format_of(output)
    if implied is not None and implied in offered:
        return implied
    if output and promises_format(output):
        reason = f"this command does not write {_extension(output)} files; its formats are {', '.join(offered)}"
        raise UsageError(reason, path=output)
    return default


def _extension(output: str | None) -> str:
    if not output or output.endswith(("/", "\\")) or os.path.isdir(output):  # noqa: PTH112
        return ""
    return PurePath(output.lower().removesuffix(".zst")).suffix
