"""Finds the nodes that a user's node ids, tensor names and module paths stand for."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from vgf_adapter.analysis.grouping.modules import operator_modules
from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Graph, Model
from vgf_adapter.support.units import listed


class Target(NamedTuple):
    """The nodes of one graph that a name stands for."""

    graph_id: str
    node_ids: list[str]
    module_depth: int | None = None
    """How many modules are around a module. None for one node."""


class NodeFinder:
    """Every name that an overlay can use for a part of one model."""

    def __init__(self, model: Model) -> None:
        self._targets: dict[str, list[Target]] = defaultdict(list)
        for graph in model.all_graphs:
            for name, target in _targets(graph).items():
                self._targets[name].append(target)

    def knows(self, name: str) -> bool:
        """Whether any graph has a node, a tensor or a module of this name."""
        return name in self._targets

    def find(self, keys: Iterable[tuple[str, str]]) -> dict[tuple[str, str], list[Target]]:
        """The targets of each (graph id, name) that has any. The graph id can be empty.

        Then a module is found in every graph. A node id that several graphs have goes to the one that has the most
        of the names; if that does not settle it, this raises `UsageError`.
        """
        found = {}
        for graph_id, name in keys:
            targets = [target for target in self._targets.get(name, ()) if graph_id in ("", target.graph_id)]
            if targets:
                found[graph_id, name] = targets
        matches = Counter(target.graph_id for targets in found.values() for target in targets)
        for key, targets in found.items():
            if len(targets) > 1 and any(target.module_depth is None for target in targets):
                most = max(matches[target.graph_id] for target in targets)
                found[key] = [target for target in targets if matches[target.graph_id] == most]
                if len(found[key]) > 1:
                    graphs = listed([f"'{target.graph_id}'" for target in found[key]], 3)
                    raise UsageError(f"'{key[1]}' is in the graphs {graphs}; name one in a column headed graph")
        return found


def _targets(graph: Graph) -> dict[str, Target]:
    """A node id comes before a module of the same name, and that before a tensor."""
    targets = {}
    for operator in graph.operators:
        for value in operator.outputs:
            targets[value.name] = targets[value.id] = Target(graph.id, [operator.id])
    modules: dict[str, Target] = {}
    for operator, stack in operator_modules(graph).items():
        for depth, module in enumerate(stack):
            modules.setdefault(module.path, Target(graph.id, [], depth)).node_ids.append(operator.id)
    targets |= modules
    for node_id in [operator.id for operator in graph.operators] + [resource.id for resource in graph.resources]:
        targets[node_id] = Target(graph.id, [node_id])
    targets.pop("", None)
    return targets
