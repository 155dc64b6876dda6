"""What a reader found wrong or unknown, and read past."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

WarningCode = Literal[
    # We do not know enough.
    "newer-version",
    "unknown-operator",
    "unknown-value",
    "module-missing",
    # The container is unsound.
    "module-broken",
    "delegate-broken",
    "index-range",
    "binding-mismatch",
    "type-mismatch",
    "constant-size",
    "constant-unbound",
    "constant-renumbered",
    "resource-unwritten",
    # The graph is unsound.
    "attribute-invalid",
    "dimension-invalid",
    "value-undefined",
    "value-redefined",
    "cycle",
    "region-missing",
    "region-recursive",
]


@dataclass(frozen=True, slots=True)
class ModelWarning:
    code: WarningCode
    message: str
    node_id: str | None = None
