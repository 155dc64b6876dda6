"""What running both models showed, as a part of the report and as heat maps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from vgf_adapter.analysis.diff.result import NodePair
from vgf_adapter.analysis.numerics import CLEAR_DROP_DB, LOWEST_DB, ModuleDistance, Numerics, OutputDistance
from vgf_adapter.export.reports.diff_wording import first_rows, short_place
from vgf_adapter.export.reports.document import Block, Table

if TYPE_CHECKING:
    from vgf_adapter.builder.overlay import Figure, Overlay

_MOST_ROWS = 4


def numerics_blocks(numerics: Numerics, list_all: bool) -> Iterator[Block]:
    """The figures of the outputs, and of the modules that add the most error."""
    yield from (f"Note: {note}" for note in numerics.notes)
    most_rows = None if list_all else _MOST_ROWS
    if numerics.differs or list_all:
        rows = [_output_row(position, output) for position, output in enumerate(numerics.outputs)]
        yield first_rows(Table("Outputs on this input", ("", ">SQNR", ">Largest error", ""), rows), most_rows)
    if numerics.worst_module is not None or list_all:
        modules = numerics.modules if list_all else sorted(numerics.modules, key=lambda module: -module.drop_db)
        columns = ("", ">SQNR", ">Drop", "Measured at")
        yield first_rows(Table("Error by module", columns, list(map(_module_row, modules))), most_rows)


def error_overlays(numerics: Numerics, pairs: Sequence[NodePair]) -> list[Overlay]:
    """Heat maps for the new model's nodes. If the old model was measured, its figures go to their counterparts."""
    from vgf_adapter.builder.overlay import Overlay

    counterparts = {(pair.old_graph, pair.old_node_id): (pair.new_graph, pair.new_node_id) for pair in pairs}
    drops: dict[str, dict[str, Figure]] = defaultdict(dict)
    ratios: dict[str, dict[str, Figure]] = defaultdict(dict)
    for node in numerics.nodes:
        own = node.graph, node.node_id
        if place := (own if numerics.measured == "new" else counterparts.get(own)):
            graph, node_id = place
            drops[graph][node_id] = round(node.drop_db, 1)
            if node.sqnr_db is not None:
                ratios[graph][node_id] = round(node.sqnr_db, 1)
    overlays = [
        Overlay("Error that the module adds (dB)", drops, additive=False),
        Overlay("SQNR of the module (dB)", ratios, additive=False, low_is_hot=True),
    ]
    return [overlay for overlay in overlays if overlay.figures]


def numerics_sentences(numerics: Numerics) -> Iterator[str]:
    """Where the results part."""
    if not numerics.differs:
        yield "On this input, the outputs are equal."
    if first := numerics.first_difference:
        where = ", ".join(filter(None, (f"{first.op} {first.new_node_id}", short_place(None, first.source))))
        size = "" if first.largest_error is None else f", by at most {first.largest_error:.4g}"
        yield f"The first result that differs on this input is that of {where}{size}."
    worst = next((module for module in numerics.modules if module.path == numerics.worst_module), None)
    if worst is None:
        return
    if worst.drop_db >= CLEAR_DROP_DB:
        figures = f"the SQNR drops by {worst.drop_db:.1f} dB there, to {_decibels(worst.sqnr_db)}"
        yield f"The module that adds the most error is {_module_name(worst)}: {figures}."
    else:
        yield f"No module stands out: the largest drop in SQNR is {worst.drop_db:.1f} dB, in {_module_name(worst)}."


def _output_row(position: int, output: OutputDistance) -> tuple[str, ...]:
    error = "" if output.largest_error is None else f"{output.largest_error:.4g}"
    remark = "after fitting a scale and an offset" if output.fitted else ""
    return output.name or f"output {position}", _decibels(output.sqnr_db), error, remark


def _module_row(module: ModuleDistance) -> tuple[str, ...]:
    return _module_name(module), _decibels(module.sqnr_db), f"{module.drop_db:.1f} dB", f"{module.op} {module.node_id}"


def _module_name(module: ModuleDistance) -> str:
    return module.path or "(root)"


def _decibels(figure: float | None) -> str:
    if figure is None:
        return "equal"
    return "not comparable" if figure == LOWEST_DB else f"{figure:.1f} dB"
