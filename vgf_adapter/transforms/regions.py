"""Walks the regions that a graph calls."""

from __future__ import annotations

from collections.abc import Iterable
from graphlib import TopologicalSorter

from vgf_adapter.ir import Graph


def innermost_first(graphs: Iterable[Graph]) -> list[Graph]:
    """Some graphs and their regions, each after those that it calls. They may nest deeper than Python can recurse."""
    callees: dict[Graph, list[Graph]] = {}
    waiting = list(graphs)
    while waiting:
        caller = waiting.pop()
        if caller not in callees:
            callees[caller] = [called for operator in caller.operators for _, called in operator.subgraphs]
            waiting += callees[caller]
    return list(TopologicalSorter(callees).static_order())
