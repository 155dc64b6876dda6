"""The maps of MACs, memory and findings, and the order in which a viewer loads maps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from vgf_adapter.analysis.cost.figures import Cost, total
from vgf_adapter.builder import palette
from vgf_adapter.builder.drawing import Drawing
from vgf_adapter.builder.host_text import Json
from vgf_adapter.builder.node_findings import node_findings
from vgf_adapter.builder.overlay import Overlay, node_data
from vgf_adapter.conformance.facts import ModelFacts

HeatMap = dict[str, Json]
"""The host's per-node data, by graph id. A graph for which the map would be empty is left out."""
COLOUR_NAMES = {colour: name for name, colour in palette.SEVERITIES.items()} | {palette.UNKNOWN_FIGURE: "no number"}
"""For a map's key: what each colour means that is on no scale."""
_NO_STATISTICS = {"hideInAggregatedStatsTable": True, "hideInChildrenStatsTable": True}


def macs_map(facts: ModelFacts) -> HeatMap:
    """The multiply-accumulates of each operator and call."""
    return _cost_map(facts, "MACs", palette.MACS_SCALE, lambda cost: cost.macs)


def memory_map(facts: ModelFacts) -> HeatMap:
    """The bytes of the constants and the results of each operator and call."""
    return _cost_map(
        facts, "Memory (bytes)", palette.MEMORY_SCALE, lambda cost: total([cost.constant_bytes, cost.activation_bytes])
    )


def findings_map(facts: ModelFacts) -> HeatMap:
    """The number of each node's findings, in the colour of the worst."""
    heat_map = {}
    for graph in facts.model.all_graphs:
        results = {
            node_id: {"value": len(findings), "bgColor": palette.SEVERITIES[findings[0].severity]}
            for node_id, findings in node_findings(graph, facts).items()
        }
        if results:
            heat_map[graph.id] = {"name": "Findings (count)", "results": results, **_NO_STATISTICS}
    return heat_map


def overlay_map(overlay: Overlay) -> HeatMap:
    """An overlay in the host's schema."""
    return {graph_id: data for graph_id in overlay.figures if (data := node_data(overlay, graph_id))}


HEAT_MAPS: dict[str, Callable[[ModelFacts], HeatMap]] = {
    "MACs": macs_map,
    "Memory": memory_map,
    "Findings": findings_map,
}


def preloaded_heat_maps(facts: ModelFacts, overlays: Sequence[Overlay] = ()) -> dict[str, HeatMap]:
    """The maps for a viewer to load, each under a name that is the same in all graphs.

    It shows the first: your first overlay; else Findings, if there are errors; else MACs.
    """
    titles = ("MACs", "Memory", "Findings") if facts.check.passed else ("Findings", "MACs", "Memory")
    maps = {f"overlay-{number}": overlay_map(overlay) for number, overlay in enumerate(overlays, 1)}
    return maps | {title: HEAT_MAPS[title](facts) for title in titles}


def maps_of_each_graph(drawing: Drawing, maps: Mapping[str, HeatMap]) -> list[Json]:
    """In the order of the graphs, because the host changes an id that two open models share."""
    return [{name: each[graph.id] for name, each in maps.items() if graph.id in each} for graph in drawing.graphs]


def _cost_map(facts: ModelFacts, name: str, colours: tuple[str, str], measure: Callable[[Cost], int | None]) -> HeatMap:
    heat_map = {}
    for graph in facts.model.all_graphs:
        figures = {operator.id: measure(facts.cost.operators[operator]) for operator in graph.operators}
        costly = {node_id: figure for node_id, figure in figures.items() if figure != 0}
        is_additive = all(operator.runs_once for operator in graph.operators)
        heat_map.update(overlay_map(Overlay(name, {graph.id: costly}, is_additive, colours=colours)))
    return heat_map
