"""The Model Explorer extension: `model-explorer --extensions=vgf_adapter`.

The host finds extensions only if they are defined in this module, directly on its base classes.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, cast

from model_explorer import Adapter, AdapterMetadata, ModelExplorerGraphs
from model_explorer.graph_builder import Graph, GraphCollection
from model_explorer.node_data_builder import GraphNodeData, NodeDataResult, ThresholdItem
from model_explorer.node_data_provider import (
    GetConfigEditorsResult,
    NodeDataProvider,
    NodeDataProviderFilter,
    NodeDataProviderMetadata,
    NodeDataProviderResult,
)

from vgf_adapter.api.sources import ReadOptions, open_model
from vgf_adapter.builder.drawing import Drawing, ViewOptions
from vgf_adapter.builder.heat_maps import HEAT_MAPS
from vgf_adapter.builder.host_json import HostJson
from vgf_adapter.builder.host_text import Json, popup_text
from vgf_adapter.builder.layout import draw_model
from vgf_adapter.builder.opening import first_graph, has_non_ascii_text, make_largest
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.errors import VgfAdapterError
from vgf_adapter.parser.detection import MODEL_EXTENSIONS
from vgf_adapter.parser.loading import DECODER_VARIABLE, Decoder
from vgf_adapter.support.limits import MAX_PREVIEW_VALUES
from vgf_adapter.support.own_process import collector_paused

ADAPTER_ID = "vgf_adapter"
VIEWED_MODELS: dict[str, tuple[str, ReadOptions]] = {}
"""The path and the options of each model of `vgf-adapter view`, by the host's name for it. The host passes no more."""

_EXTENSIONS = tuple(dict.fromkeys((*MODEL_EXTENSIONS, "mlirbc", "zst", "bin")))


class VgfAdapter(Adapter):  # type: ignore[misc]
    """Opens our formats."""

    metadata = AdapterMetadata(
        id=ADAPTER_ID,
        name="VGF adapter",
        description="Opens VGF, TOSA, SPIR-V, MLIR and ExecuTorch models, with their cost and TOSA conformance.",
        # The host compares extensions case-sensitively.
        fileExts=[spelling for name in _EXTENSIONS for spelling in (name, name.upper(), name.title())],
    )

    def convert(self, model_path: str, settings: dict[str, Any]) -> ModelExplorerGraphs:
        """The graphs of one file. An error appears in the host's popup."""
        try:
            with collector_paused():
                graphs = _graphs(model_path, preview_limit(settings))
        except VgfAdapterError as error:
            # An upload lies in a temporary folder, whose name means nothing to the user.
            error.path = os.path.basename(model_path)  # noqa: PTH119
            raise type(error)(popup_text(str(error))) from None
        return {"graphCollections": [GraphCollection(label="", graphs=_PlainGraphs(graphs))]}


class HeatMaps(NodeDataProvider):  # type: ignore[misc]
    """Offers each heat map under "Add per-node data"."""

    metadata = [  # noqa: RUF012
        NodeDataProviderMetadata(
            id=f"{ADAPTER_ID}_{name.lower()}",
            name=name,
            icon="gradient",
            filter=NodeDataProviderFilter(adapterIds=[ADAPTER_ID]),
        )
        for name in HEAT_MAPS
    ]

    def get_config_editors(self, provider_id: str) -> GetConfigEditorsResult:
        """The maps have no settings."""
        return GetConfigEditorsResult(configEditors=[])

    def run(
        self,
        provider_id: str,
        model_path: str,
        graph_id: str,
        config_values: dict[str, Any],
        graph: Graph | None,
    ) -> NodeDataProviderResult:
        """One map for the graph that the user is looking at."""
        name = next(name for name in HEAT_MAPS if provider_id.endswith(name.lower()))
        try:
            with collector_paused():
                facts = _facts(model_path)
                heat_map = HEAT_MAPS[name](facts)
        except VgfAdapterError as error:
            return NodeDataProviderResult(error=str(error))
        # The host adds " (2)" to a graph id that another open model has too.
        known = {graph.id for graph in facts.model.all_graphs}
        own_id = graph_id if graph_id in known else graph_id.rpartition(" (")[0]
        if own_id not in known:
            return NodeDataProviderResult(error=f"the model has no graph '{graph_id}'; reload it")
        if own_id not in heat_map:
            # The user asked for this map, so it appears, and says that it is empty.
            return NodeDataProviderResult(result=GraphNodeData({}, f"{name}: none", hideInAggregatedStatsTable=True))
        return NodeDataProviderResult(result=_node_data(heat_map[own_id]))


def _graphs(path: str, max_values: int) -> list[Json]:
    """Nothing holds the model once this returns, so the collector walks it only once, to free it."""
    facts = _facts(path)
    drawing = draw_model(facts, ViewOptions(max_values=max_values, statistics="within budget", interactive=True))
    _add_remarks(drawing, path)
    graphs: list[Json] = HostJson(drawing).collection()["graphs"]
    make_largest(graphs, first_graph(facts).id)
    return graphs


def _add_remarks(drawing: Drawing, path: str) -> None:
    """A plugin can neither name a model by its folder nor change the host's settings, so each graph's panel helps."""
    remarks = [("file", path)]
    if has_non_ascii_text(drawing):
        remarks.append(("names with ?", "turn on 'Use SVG text renderer' in the settings"))
    for graph in drawing.graphs:
        graph.remarks = remarks


def _node_data(data: Json) -> GraphNodeData:
    results = {node_id: NodeDataResult(**result) for node_id, result in data["results"].items()}
    thresholds = [ThresholdItem(**threshold) for threshold in data.get("thresholds", ())]
    return GraphNodeData(**data | {"results": results, "thresholds": thresholds})


def preview_limit(settings: dict[str, Any]) -> int:
    """How many of a constant's values the host's settings ask to see. There, a negative limit means none."""
    limit = settings.get("const_element_count_limit")
    if not isinstance(limit, int | float):
        return ViewOptions().max_values
    return int(limit) if 0 <= limit <= MAX_PREVIEW_VALUES else MAX_PREVIEW_VALUES


def _facts(path: str) -> ModelFacts:
    decoder = os.environ.get(DECODER_VARIABLE, "").lower() or "native"
    source, options = VIEWED_MODELS.get(path, (path, ReadOptions(cast("Decoder", decoder))))
    return ModelFacts(open_model(source, options))


class _PlainGraphs(Sequence[Graph]):
    """Carries ready JSON data past the host's `asdict`, which would take longer than all the rest.

    `asdict` deep-copies what it does not know. A caller in Python gets the host's own classes.
    """

    def __init__(self, graphs: list[Json]) -> None:
        self._graphs = graphs

    def __deepcopy__(self, _: object) -> list[Json]:
        return self._graphs

    def __len__(self) -> int:
        return len(self._graphs)

    def __getitem__(self, index: Any) -> Any:
        from dacite import from_dict

        chosen = self._graphs[index]
        return [from_dict(Graph, g) for g in chosen] if isinstance(chosen, list) else from_dict(Graph, chosen)
