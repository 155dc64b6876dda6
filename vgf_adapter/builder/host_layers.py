"""Layers in the host's terms: namespaces, their attributes, and the patterns that colour them."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cache

from vgf_adapter.analysis.cost import Cost
from vgf_adapter.analysis.grouping import LayerPath
from vgf_adapter.builder.attributes import cost_texts
from vgf_adapter.builder.drawing import DrawnGraph, Layer
from vgf_adapter.builder.host_text import Json, layer_name, panel_text, style_json
from vgf_adapter.builder.palette import Style
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.ir import Operator
from vgf_adapter.support.units import exact, share_text

# The host tries every pattern on every layer, so only the outermost layers get colours.
_MAX_COLOURED = 1000
_REGEX_SYNTAX = re.compile(r"[\\^$.*+?()[\]{}|]")


class HostLayers:
    """The layers of one graph."""

    def __init__(self, graph: DrawnGraph, facts: ModelFacts) -> None:
        self._layers = graph.layers
        self._is_method = graph.graph.is_method
        self._graph_macs = facts.cost.graphs[graph.graph].macs
        self._figures = cache(self._figure_texts)
        self.namespace = cache(self._namespace)

    def _namespace(self, path: LayerPath) -> str:
        if len(path) < 2:
            return layer_name(path[0]) if path else ""
        return f"{self.namespace(path[:-1])}/{self.namespace(path[-1:])}"

    def attributes(self) -> dict[str, dict[str, str]]:
        """What the side panel says of each layer, by namespace."""
        return {self.namespace(path): self._describe(layer) for path, layer in self._layers.items()}

    def _describe(self, layer: Layer) -> dict[str, str]:
        texts = {heading: panel_text(text) for heading, text in layer.remarks}
        return texts | _module_texts(layer.operators) | self._figures(len(layer.operators), layer.cost)

    def _figure_texts(self, count: int, cost: Cost) -> dict[str, str]:
        if self._is_method:
            texts = {"calls": str(count), "MACs": exact(cost.macs)}
        else:
            texts = {"operators": str(count), **cost_texts(cost)}
        if share := share_text(cost.macs, self._graph_macs):
            texts["share of MACs"] = share
        return texts

    def colours(self) -> list[Json]:
        """One pattern for each style, which matches the layers that have it."""
        patterns: dict[Style, list[str]] = defaultdict(list)
        coloured = [(path, layer.style) for path, layer in self._layers.items() if layer.style is not None]
        for path, style in sorted(coloured, key=lambda entry: len(entry[0]))[:_MAX_COLOURED]:
            # Before it matches colours, the host takes the escape off each slash.
            plain = self.namespace(path).replace("\\/", "/")
            patterns[style].append(_REGEX_SYNTAX.sub(r"\\\g<0>", plain))
        # A layer's border has no width of its own.
        return [
            {"namespaceRegex": f"^({'|'.join(names)})$", **style_json(style._replace(border_width=None))}
            for style, names in patterns.items()
        ]


def _module_texts(operators: list[Operator]) -> dict[str, str]:
    """The innermost PyTorch module around all of the operators that name one."""
    stacks = [op.location.modules for op in operators if op.location and op.location.modules]
    if not stacks:
        return {}
    shared = [first for first, *rest in zip(*stacks, strict=False) if rest.count(first) == len(rest)]
    if not shared or not shared[-1][0]:
        return {}
    return {"module": panel_text(shared[-1][0]), "module class": panel_text(shared[-1][1])}
