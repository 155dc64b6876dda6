"""`--overlay`: a user's own figures as heat maps."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.builder.overlay import Figure, Overlay
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.errors import LimitError, ReadError, UsageError, VgfAdapterError
from vgf_adapter.ir.lookup import Match, Names, quoted
from vgf_adapter.parser.figure_tables import Column, Key, combined_figure, read_columns, read_table
from vgf_adapter.support.escaping import printable, shortened
from vgf_adapter.support.units import bytes_text, listed, plural

_MAX_BYTES = 64 << 20
_MAX_NAME = 60
_FUSED_BY_VELA = ("RESCALE", "CLAMP", "TABLE", "CAST", "RESHAPE", "TRANSPOSE", "REVERSE", "IDENTITY")
# How a TOSA operator's name starts, less its underscores, where Vela has another word for it.
_TOSA_NAMES = {
    "asr": "ARITHMETICRIGHTSHIFT",
    "shl": "LOGICALLEFTSHIFT",
    "shr": "LOGICALRIGHTSHIFT",
    "div": "INTDIV",
    "neg": "NEGATE",
    "lut": "TABLE",
    "fullyconnected": "CONV2D",
}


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
    names = Names(facts.model.all_graphs)
    for path in paths:
        try:
            overlays, note = _load(path, names)
        except VgfAdapterError as error:
            error.path = path
            raise
        loaded.overlays.extend(overlays)
        loaded.notes.append(printable(f"{path}: {note}"))
    return loaded


def _load(path: str, names: Names) -> tuple[list[Overlay], str]:
    table = read_table(_read(path), path.lower().endswith(".json"), names.knows)
    keys, columns = read_columns(table, names.knows)
    matches = _matches(keys, names)
    missing = [key for key in keys if key not in matches]
    if len(missing) == len(keys):
        raise UsageError("no row matches: the names are in other graphs than the column headed graph says")
    overlays = [_overlay(column, matches, Path(path).stem) for column in columns]
    titles = "; ".join(overlay.name for overlay in overlays)
    note = f"{len(keys) - len(missing):,} of {plural(len(keys), 'row')} matched, for {titles}"
    if missing:
        note += f". Not in the model: {listed([shortened(key.name, _MAX_NAME) for key in missing[:4]], 3)}"
    return overlays, note


def _matches(keys: Iterable[Key], names: Names) -> dict[Key, list[Match]]:
    """The matches of each key that has any.

    If it names no graph, a module is found in every graph. A node id that several graphs have goes to the one that
    has the most of the names; if that does not settle it, this raises `UsageError`.
    """
    found = {}
    for key in keys:
        if matches := [match for match in names.find(key.name) if key.graph in ("", match.graph.id)]:
            found[key] = [_unfused(match, key.vela_operator) for match in matches] if key.vela_operator else matches
    counts = Counter(match.graph for matches in found.values() for match in matches)
    for key, matches in found.items():
        if len(matches) > 1 and not all(match.is_module for match in matches):
            most = max(counts[match.graph] for match in matches)
            found[key] = [match for match in matches if counts[match.graph] == most]
            if len(found[key]) > 1:
                graphs = listed([quoted(match.graph.id) for match in found[key]], 3)
                raise UsageError(f"{quoted(key.name)} is in the graphs {graphs}; name one in a column headed graph")
    return found


def _unfused(match: Match, vela_operator: str) -> Match:
    """Vela names a fused operator after its last tensor. This goes back from there to the one that does the work."""
    wanted = _TOSA_NAMES.get(vela_operator.lower(), vela_operator.upper())
    operator = match.operators[0] if len(match.operators) == 1 else None
    while operator is not None:
        if operator.name.replace("_", "").startswith(wanted):
            return Match(match.graph, [operator])
        operator = operator.inputs[0].producer if operator.name in _FUSED_BY_VELA and operator.inputs else None
    return match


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


def _overlay(column: Column, matches: Mapping[Key, list[Match]], file_name: str) -> Overlay:
    """Each operator of a module gets the module's figure, unless it or a module inside has one of its own."""
    placed = [(match, key) for key in column.figures for match in matches.get(key, ())]
    placed.sort(key=lambda entry: math.inf if entry[0].module_depth is None else entry[0].module_depth)
    figures: dict[str, dict[str, Figure]] = defaultdict(dict)
    for match, key in placed:
        by_node, figure = figures[match.graph.id], column.figures[key]
        for node_id in match.node_ids:
            parts = [by_node[node_id], figure] if key.vela_operator and node_id in by_node else [figure]
            by_node[node_id] = combined_figure(parts, column.additive)
    by_module = any(match.is_module for match, _ in placed)
    name = shortened(column.name or file_name, _MAX_NAME)
    return Overlay(f"{name}, by module" if by_module else name, figures, additive=column.additive and not by_module)
