"""Figures to lay on a model's nodes: as Model Explorer's per-node data, or painted on a drawing for graph JSON."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from vgf_adapter.builder import palette
from vgf_adapter.builder.drawing import Drawing, DrawnGraph
from vgf_adapter.builder.host_text import Json
from vgf_adapter.builder.palette import Style
from vgf_adapter.support.escaping import printable
from vgf_adapter.support.units import UNKNOWN

Figure = int | float | None
"""None is a figure that is not known."""

# JavaScript holds integers exactly up to here.
_LARGEST_EXACT = 1 << 53
_Key = TypeVar("_Key")


@dataclass(frozen=True, slots=True)
class Overlay:
    """A heat map. A node that has no figure keeps its own colour."""

    name: str
    """With its unit, such as `SQNR (dB)`."""
    figures: Mapping[str, Mapping[str, Figure]]
    """By graph id, then by node id."""
    additive: bool = True
    """Whether the figures of several nodes can be added up. If not, the viewer shows no sums and no shares."""
    low_is_hot: bool = False
    """Whether the lowest figure gets the deepest colour, as a signal-to-noise ratio should."""
    colours: tuple[str, str] = palette.OVERLAY_SCALE
    """The palest and the deepest."""


def node_data(overlay: Overlay, graph_id: str) -> Json | None:
    """One graph's part of an overlay, in the host's schema. None if it has no figure for that graph."""
    figures = overlay.figures.get(graph_id)
    if not figures:
        return None
    results: Json = {}
    numbers = []
    for node_id, figure in figures.items():
        if figure is not None and abs(figure) <= _LARGEST_EXACT:
            numbers.append(figure)
            results[node_id] = {"value": figure}
        else:
            results[node_id] = {"value": _text(figure), "bgColor": palette.UNKNOWN_FIGURE}
    data: Json = {"name": printable(overlay.name), "results": results, "thresholds": _thresholds(overlay, numbers)}
    # The host adds up only what is a number, and would show that part as the whole.
    if len(numbers) < len(figures):
        data |= {"hideAggregatedStats": ["min", "max", "sum", "avg"], "hideInChildrenStatsTable": True}
        if None in figures.values():
            data["name"] += ", partly unknown" if numbers else ", unknown"
    elif not overlay.additive:
        data |= {"hideAggregatedStats": ["sum", "avg"], "hideInChildrenStatsTable": True}
    else:
        # Its mean would be over only the nodes that have a figure.
        data["hideAggregatedStats"] = ["avg"]
    return data


def figure_colours(overlay: Overlay, figures: Mapping[_Key, Figure]) -> dict[_Key, str]:
    """The fill of each figure, by the same steps as the viewer takes."""
    numbers = {key: figure for key, figure in figures.items() if figure is not None and abs(figure) <= _LARGEST_EXACT}
    steps = _thresholds(overlay, list(numbers.values()))
    colours = dict.fromkeys(figures, palette.UNKNOWN_FIGURE)
    for key, number in numbers.items():
        colours[key] = next(step["bgColor"] for step in steps if number <= step["value"])
    return colours


def _text(figure: Figure) -> str:
    """For what JSON or JavaScript cannot hold as a number."""
    return "unknown" if figure is None or (isinstance(figure, float) and math.isnan(figure)) else str(figure)


def _thresholds(overlay: Overlay, numbers: list[int | float]) -> list[Json]:
    """Equal steps of colour. The host's own gradient starts at the least figure, and leaves a lone figure blank."""
    if not numbers:
        return []
    colours = palette.scale(*overlay.colours)
    low, high = min(numbers), max(numbers)
    if overlay.additive:
        low = min(low, 0)
    if low == high:
        return [{"value": high, "bgColor": colours[-1] if high else colours[0]}]
    if overlay.low_is_hot:
        colours.reverse()
    limits = [low + (high - low) * step / len(colours) for step in range(1, len(colours))]
    return [{"value": limit, "bgColor": colour} for limit, colour in zip([*limits, high], colours, strict=True)]


def paint(drawing: Drawing, overlays: Sequence[Overlay]) -> None:
    """The panel of each node and layer gets its figures. The first overlay also colours the nodes."""
    for graph in drawing.graphs:
        for overlay in overlays:
            _add_figures(graph, overlay)
        for node_id, colour in figure_colours(overlays[0], overlays[0].figures.get(graph.id, {})).items():
            if node := graph.nodes.get(node_id):
                node.style = painted(node.style, colour)


def painted(style: Style | None, colour: str) -> Style:
    """With another fill. An error stays red, and the border that marks a delegate or work on the CPU stays too."""
    if style is None:
        return Style(colour)
    return style if style == palette.ERROR else style._replace(background=colour)


def combined(overlay: Overlay, figures: Sequence[Figure]) -> Figure:
    """One figure for several nodes: their sum, or the greatest if they cannot be added up."""
    known = [figure for figure in figures if figure is not None]
    if len(known) < len(figures):
        return None
    return sum(known) if overlay.additive else max(known)


def figure_text(figure: Figure) -> str:
    """A figure, for people to read."""
    if figure is None:
        return UNKNOWN
    return f"{figure:,}" if isinstance(figure, int) else f"{figure:,.6g}"


def _add_figures(graph: DrawnGraph, overlay: Overlay) -> None:
    figures = overlay.figures.get(graph.id, {})
    for node_id, node in graph.nodes.items():
        if node_id in figures:
            node.remarks = [*node.remarks, (overlay.name, figure_text(figures[node_id]))]
    if not overlay.additive:
        return
    for layer in graph.layers.values():
        if inside := [figures[operator.id] for operator in layer.operators if operator.id in figures]:
            layer.remarks = [*layer.remarks, (overlay.name, figure_text(combined(overlay, inside)))]
