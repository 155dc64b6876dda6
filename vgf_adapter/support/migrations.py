"""Brings what an earlier release stored into today's form. No other module knows an earlier form.

Reports and graph JSON need nothing: later schemas only add to them.
"""

from __future__ import annotations

import contextlib
import json
from pathlib import Path

from vgf_adapter.support.marks import HTML_MARK, MARK

_RUN_RECORD = ".vgf-adapter-run.json"
_MANIFEST = "manifest.json"
_MANIFEST_SECTIONS = ("delegates", "modules", "constants")
_EXTRACTED_PREFIXES = ("delegate_", "module_", "constant_", "graph_")
# By format. Release 0.2 marked its exports but for JSON; those of 0.1 have only a fixed phrase.
_MARKS = {
    "json": ('"groupNodeAttributes":',),
    "html": (HTML_MARK, '<script type="text/plain" id="notices">'),
    "dot": (MARK, "digraph model {\nlabel="),
    "svg": ("<!-- Title: model Pages: 1 -->",),
    "mlir": (MARK, "// module 0 ("),
    **dict.fromkeys(("tosa", "png", "pdf"), (MARK,)),
    "md": ("## Conformance\n",),
    "sarif": ('"name": "vgf-adapter"',),
}


def migrated_target_file(table: dict[str, object]) -> dict[str, object]:
    """Every key of version 1 is one of version 2, where it holds for all of a program and not only its delegates."""
    return {key: 2 if key.lower() == "version" and value == 1 else value for key, value in table.items()}


def has_release_mark(file_format: str, sample: bytes) -> bool:
    """Whether a file with this start and end comes from a release that wrote no checksum. It may have been edited."""
    return any(mark.encode() in sample for mark in _MARKS.get(file_format, ()))


def released_listing(folder: Path, command: str) -> dict[str, str | None]:
    """The files that a release's `run` or `extract` left in a folder, each with its SHA-256 if that was recorded."""
    name = {"run": _RUN_RECORD, "extract": _MANIFEST}.get(command)
    if name is None or not (folder / name).is_file():
        return {}
    # What does not have the form of our record is somebody else's file.
    with contextlib.suppress(OSError, ValueError, RecursionError, LookupError, TypeError):
        import hashlib

        text = (folder / name).read_bytes()
        record = json.loads(text)
        parts = [part["file"] for key in _MANIFEST_SECTIONS for part in record[key]] if name == _MANIFEST else []
        if record["schema_version"]:
            unchecked = {part: None for part in parts if str(part).startswith(_EXTRACTED_PREFIXES)}
            return {**record.get("files", unchecked), name: hashlib.sha256(text).hexdigest()}
    return {}
