"""The layers of one graph: what each holds and costs, and its colour."""

from __future__ import annotations

from collections import defaultdict

from vgf_adapter.analysis.cost import ModelCost
from vgf_adapter.analysis.grouping import LayerPath
from vgf_adapter.analysis.grouping.splitting import split_crowded_layers
from vgf_adapter.builder import palette
from vgf_adapter.builder.calls import calls_text
from vgf_adapter.builder.drawing import Layer, Node
from vgf_adapter.ir import Operator

# With up to 50 inputs and outputs beside them, a layer has at most 200 children.
_MAX_CHILDREN, _MAX_PINNED = 150, 50


def nest_in_layers(nodes: list[Node], cost: ModelCost, split: bool) -> dict[LayerPath, Layer]:
    """With `split`, the nodes of a crowded layer move into smaller layers inside it."""
    if split:
        _split_crowded(nodes)
    own: dict[LayerPath, list[Operator]] = defaultdict(list)
    for node in nodes:
        if node.layer and (operator := node.operator):
            own[node.layer].append(operator)
    inside: dict[LayerPath, list[Operator]] = defaultdict(list)
    for path, operators in own.items():
        for depth in range(len(path)):
            inside[path[: depth + 1]] += operators
    layers = {path: Layer(path, operators, cost.of(operators)) for path, operators in inside.items()}
    for layer in layers.values():
        # A layer that hides work on the CPU has that work's border.
        if layer.operators[0].call and (fallen_back := [call for call in layer.operators if call.falls_back]):
            layer.style, layer.remarks = palette.CPU_WORK, [("on the CPU", calls_text(fallen_back, cost))]
    _mark_errors(layers, nodes)
    return layers


def _split_crowded(nodes: list[Node]) -> None:
    """A graph's inputs and outputs stay at the top level, unless they are a crowd themselves."""
    movable = [node for node in nodes if node.kind not in ("input", "output")]
    if len(nodes) - len(movable) > _MAX_PINNED:
        movable = nodes
    paths = split_crowded_layers([node.layer for node in movable], _MAX_CHILDREN)
    for node, path in zip(movable, paths, strict=True):
        node.layer = path


def _mark_errors(layers: dict[LayerPath, Layer], nodes: list[Node]) -> None:
    """Other layers have no colour: the host cannot change one with the heat map, so it would contradict most maps."""
    faulty = {node.layer for node in nodes if node.findings and node.findings[0].severity == "error"}
    for path in faulty:
        for depth in range(len(path)):
            if layer := layers.get(path[: depth + 1]):
                layer.style = palette.ERROR
