"""What `inspect` gives back, and its JSON form."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from vgf_adapter.analysis.summary.fields import Summary
from vgf_adapter.conformance.findings import Requirements
from vgf_adapter.export.reports.document import SCHEMA_VERSION, json_text


@dataclass(frozen=True, kw_only=True)
class InspectResult(Summary):
    """A model's interface, contents and cost, and the outcome of checking it. The fields are the JSON's keys."""

    path: str
    status: Literal["pass", "fail"]
    """That of `check` with no target."""
    requires: Requirements
    conformance_errors: int
    first_error: str | None
    """The message of the first of those."""
    complete: bool
    """False if a part of the model was not checked."""
    unchecked: tuple[str, ...]
    advice_count: int
    """How many pieces of advice `check --advice` has."""


def result_json(result: InspectResult) -> bytes:
    """One entry of the report's `files`."""
    entry = asdict(result, dict_factory=_without_keyword_suffix)
    if result.weights is None:
        del entry["weights"]
    return _entry_json({"path": result.path, "status": result.status} | entry)


def error_json(path: str, error: str | None) -> bytes:
    """The entry of a file that could not be read."""
    return _entry_json({"path": path, "status": "error", "error": error})


def json_chunks(entries: Sequence[bytes]) -> Iterator[bytes]:
    """The report that holds these entries."""
    yield b'{\n  "schema_version": %d,\n  "files": [' % SCHEMA_VERSION
    for position, entry in enumerate(entries):
        yield (b",\n" if position else b"\n") + entry
    yield b"\n  ]\n}\n"


def _entry_json(entry: dict[str, object]) -> bytes:
    return textwrap.indent(json_text(entry).decode(), "    ").encode()


def _without_keyword_suffix(fields: list[tuple[str, object]]) -> dict[str, object]:
    return {name.removesuffix("_"): value for name, value in fields}
