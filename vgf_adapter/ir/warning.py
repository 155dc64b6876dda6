"""What a reader found wrong or unknown, and read past."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

UnreadCode = Literal[
    "newer-version",
    "unknown-operator",
    "unknown-value",
    "module-missing",
    "not-read",
]
"""The file may be sound, but a part of it is not there or means nothing to us."""

DamageCode = Literal[
    # In the container.
    "module-broken",
    "delegate-broken",
    "index-range",
    "binding-mismatch",
    "type-mismatch",
    "constant-size",
    "constant-unbound",
    "constant-invalid",
    # In a graph.
    "attribute-invalid",
    "dimension-invalid",
    "value-undefined",
    "value-redefined",
    "cycle",
    "region-missing",
    "region-recursive",
]
"""The file is unsound, and the fault hides a value, a type or a connection."""

RemarkCode = Literal[
    "constant-renumbered",
    "constant-undeclared",
    "form-invalid",
    "region-not-isolated",
    "illegal-size",
    "resource-unwritten",
    "specialization",
    "unsigned-operand",
]
"""Something to know of a part that was read whole."""

WarningCode = Literal[UnreadCode, DamageCode, RemarkCode]

_UNREAD_CODES = frozenset(get_args(UnreadCode))
_DAMAGE_CODES = frozenset(get_args(DamageCode))


@dataclass(frozen=True, slots=True)
class ModelWarning:
    """One thing that a reader met, and the node that it belongs to, if any."""

    code: WarningCode
    message: str
    node_id: str | None = None
    line: int | None = None
    """In a model that is text, counted from 1."""

    @property
    def is_damage(self) -> bool:
        """Whether the file is unsound in a way that hides some of what it computes."""
        return self.code in _DAMAGE_CODES

    @property
    def is_unread(self) -> bool:
        """Whether a part of a file that may be sound was not read."""
        return self.code in _UNREAD_CODES
