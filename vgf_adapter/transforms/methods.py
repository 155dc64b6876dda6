"""Narrows an ExecuTorch program to one of its methods."""

from __future__ import annotations

from dataclasses import replace

from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Model
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import listed


def select_method(model: Model, name: str | None) -> Model:
    """A model with only that method, which it shares with the given one. None selects all."""
    if name is None:
        return model
    if not model.methods:
        raise UsageError("only an ExecuTorch program has methods; leave out --method")
    entries = [entry for entry in model.entries if entry.name == name]
    if not entries:
        names = listed([shortened(entry.name, 100) for entry in model.entries], 20)
        raise UsageError(f"the program has no method {name!r}; it has {names}")
    return replace(model, entries=entries)
