"""The SQNR of each module's result, and how far it drops there. These show where an error grows, not what it costs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from vgf_adapter.accuracy.causes import place_of
from vgf_adapter.accuracy.similarity import SIGNIFICANT_BITS
from vgf_adapter.accuracy.tensor_graph import TensorGraph, TensorNode, downstream
from vgf_adapter.analysis.numerics import ModuleDistance, NodeDistance
from vgf_adapter.execution.statistics import decibels

_DB_PER_BIT = 6.0


class Measured(NamedTuple):
    """A tensor that has a counterpart in the reference."""

    module: str
    sqnr_db: float
    """Infinite if the two are equal."""


def module_figures(flow: TensorGraph, measured: Mapping[TensorNode, Measured]) -> list[ModuleDistance]:
    """In running order. A module with several results, or that runs several times, shows its largest drop."""
    carried: dict[TensorNode, float] = {}
    read: dict[TensorNode, tuple[str | None, float]] = {}
    """Each tensor's module, and the lowest SQNR among what that module has read for it."""
    found: dict[str, ModuleDistance] = {}
    for node in flow.nodes:
        operands = node.operands.values()
        module = measured[node].module if node in measured else node.module
        entering = (read[each][1] if read[each][0] == module else carried[each] for each in operands)
        read[node] = module, min(entering, default=math.inf)
        carried[node] = min((carried[each] for each in operands), default=math.inf)
        if node not in measured:
            continue
        path, sqnr = measured[node]
        carried[node] = sqnr
        following = [each for each in downstream([node], lambda each: each not in measured) if each in measured]
        if following and all(measured[each].module == path for each in following):
            continue
        # No module is to blame for the rounding that its result's type must bring.
        attainable = max(_DB_PER_BIT * SIGNIFICANT_BITS.get(node.dtype, 0), sqnr)
        drop = 0.0 if math.isinf(sqnr) else min(read[node][1], attainable) - sqnr
        if path not in found or drop > found[path].drop_db:
            at = place_of(node)
            figure = None if math.isinf(sqnr) else sqnr
            found[path] = ModuleDistance(path, figure, drop, at.op, at.node_id, at.graph, at.source)
    return list(found.values())


def with_harms(modules: list[ModuleDistance], harms: Mapping[str, float], signal: float) -> list[ModuleDistance]:
    """`harms` has the noise that each module alone makes in an output whose power is `signal`."""
    total = sum(harms.values()) or 1
    return [
        replace(each, alone_sqnr_db=decibels(signal, harms[each.path]), harm=harms[each.path] / total)
        if each.path in harms
        else each
        for each in modules
    ]


def node_figures(
    flow: TensorGraph, measured: Mapping[TensorNode, Measured], modules: list[ModuleDistance]
) -> tuple[NodeDistance, ...]:
    """Each operator gets the figures of its module."""
    by_path: dict[str | None, ModuleDistance] = {each.path: each for each in modules}
    nodes = [
        NodeDistance(node.graph.id, node.node_id, module.sqnr_db, module.drop_db, module.harm)
        for node in flow.nodes
        if node.operator and (module := by_path.get(measured[node].module if node in measured else node.module))
    ]
    return tuple(dict.fromkeys(nodes))
