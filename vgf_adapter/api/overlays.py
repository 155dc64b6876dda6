"""`--overlay`: a user's own figures as heat maps."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.builder.overlay import Figure, Overlay
from vgf_adapter.builder.overlay_keys import NodeFinder, Target
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.errors import LimitError, ReadError, UsageError, VgfAdapterError
from vgf_adapter.parser.figure_tables import Column, read_columns, read_table
from vgf_adapter.support.escaping import printable, shortened
from vgf_adapter.support.units import bytes_text, listed, plural

_MAX_BYTES = 64 << 20
_MAX_NAME = 60


class LoadedOverlays(NamedTuple):
    """The heat maps of some files, and what to tell the user of each file."""

    overlays: list[Overlay]
    notes: list[str]
    """Such as `times.csv: 131 of 133 rows matched, for time (ms). Not in the model: a, b`."""


def load_overlays(paths: Sequence[str], facts: ModelFacts) -> LoadedOverlays:
    """Each column of figures becomes one overlay. A file in which no row matches the model is an error."""
    loaded = LoadedOverlays([], [])
    if not paths:
        return loaded
    finder = NodeFinder(facts.model)
    for path in paths:
        try:
            overlays, note = _load(path, finder)
        except VgfAdapterError as error:
            error.path = path
            raise
        loaded.overlays.extend(overlays)
        loaded.notes.append(printable(f"{path}: {note}"))
    return loaded


def _load(path: str, finder: NodeFinder) -> tuple[list[Overlay], str]:
    table = read_table(_read(path), path.lower().endswith(".json"), finder.knows)
    keys, columns = read_columns(table, finder.knows)
    targets = finder.find(keys)
    missing = [key for key in keys if key not in targets]
    if len(missing) == len(keys):
        raise UsageError("no row matches: the names are in other graphs than the column headed graph says")
    overlays = [_overlay(column, targets, Path(path).stem) for column in columns]
    names = "; ".join(overlay.name for overlay in overlays)
    note = f"{len(keys) - len(missing):,} of {plural(len(keys), 'row')} matched, for {names}"
    if missing:
        note += f". Not in the model: {listed([shortened(key.name, _MAX_NAME) for key in missing[:4]], 3)}"
    return overlays, note


def _read(path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise ReadError(f"cannot be read: {error.strerror}") from error
    if len(data) > _MAX_BYTES:
        raise LimitError(f"an overlay can have at most {bytes_text(_MAX_BYTES)}")
    if not data.strip():
        raise ReadError("the file is empty")
    return data


def _overlay(column: Column, targets: Mapping[tuple[str, str], list[Target]], file_name: str) -> Overlay:
    """Each operator of a module gets the module's figure, unless it or a module inside has one of its own."""
    placed = [(target, figure) for key, figure in column.figures.items() for target in targets.get(key, ())]
    placed.sort(key=lambda entry: math.inf if entry[0].module_depth is None else entry[0].module_depth)
    figures: dict[str, dict[str, Figure]] = defaultdict(dict)
    for target, figure in placed:
        figures[target.graph_id].update(dict.fromkeys(target.node_ids, figure))
    by_module = any(target.module_depth is not None for target, _ in placed)
    name = shortened(column.name or file_name, _MAX_NAME)
    return Overlay(f"{name}, by module" if by_module else name, figures, additive=column.additive and not by_module)
