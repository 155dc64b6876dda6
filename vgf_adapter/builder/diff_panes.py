"""Two models as the graphs of two linked panes, coloured by what changed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Literal, NamedTuple

from vgf_adapter.analysis.diff.result import DiffResult, NodePair, OperatorEntry
from vgf_adapter.analysis.grouping import LayerPath
from vgf_adapter.builder.drawing import Drawing, DrawnGraph, ViewOptions
from vgf_adapter.builder.layout import draw_model
from vgf_adapter.builder.opening import first_graph
from vgf_adapter.builder.overlay import Overlay
from vgf_adapter.builder.palette import DIFF_SCALE, DIFFERENCES
from vgf_adapter.conformance.facts import ModelFacts

Kind = Literal["changed", "added", "removed"]

_KINDS: tuple[Kind, ...] = ("changed", "added", "removed")
_LEGEND = "green added, red removed, yellow changed"
_MOST_STEPS_BACK = 50


class PaneNode(NamedTuple):
    """A node of one model. An empty `node_id` stands for the whole graph."""

    graph: str
    node_id: str = ""


class Change(NamedTuple):
    """One entry of the list of changes. Where a model lacks the node, its place is the nearest one before it."""

    kind: Kind
    title: str
    details: list[str]
    old: PaneNode
    new: PaneNode
    gist: str = ""
    """What the list says in place of `details`, if those are too long to read there."""


class _Pane:
    """One model's drawing. It is asked in the model's own ids, whatever its nodes are called by now."""

    def __init__(
        self, facts: ModelFacts, side: str, counterparts: dict[PaneNode, PaneNode], options: ViewOptions
    ) -> None:
        self.drawing = draw_model(facts, options)
        self.drawing.label = f"{side}: {self.drawing.label}"
        self.graphs = {graph.id: graph for graph in self.drawing.graphs}
        self.counterparts = counterparts
        self.counts: dict[tuple[str, LayerPath], Counter[Kind]] = defaultdict(Counter)
        self.first_graph = first_graph(facts).id
        self._graph_counterparts = {ours.graph: theirs.graph for ours, theirs in counterparts.items()}
        for graph in self.drawing.graphs:
            graph.id = f"{side}: {graph.id}"
            graph.remarks = [("colours", _LEGEND)]
            # Here a colour means a difference, and nothing else.
            for layer in graph.layers.values():
                layer.style = None
            for node in graph.nodes.values():
                node.style = None

    def mark(self, place: PaneNode, kind: Kind, details: Sequence[str]) -> None:
        """Colours a node and the layers around it."""
        graph = self.graphs.get(place.graph)
        node = graph.nodes.get(place.node_id) if graph else None
        if node is not None:
            node.style = DIFFERENCES[kind]
            node.remarks = [("difference", "\n".join([kind, *details])), *node.remarks]
            for depth in range(len(node.layer)):
                self.counts[place.graph, node.layer[: depth + 1]][kind] += 1

    def shown(self, place: PaneNode) -> PaneNode:
        """The ids that the viewer knows a place by."""
        graph = self.graphs.get(place.graph) or self.graphs[self.first_graph]
        node = graph.nodes.get(place.node_id)
        return PaneNode(graph.id, node.id if node else "")

    def other_graph(self, graph_id: str) -> str:
        """The other model's graph that stands for one of ours. Empty if it has none."""
        return self._graph_counterparts.get(graph_id, "")

    def nearest_counterpart(self, place: PaneNode) -> PaneNode:
        """In the other model: the counterpart of the node, or of the first one upstream that has one."""
        graph = self.graphs.get(place.graph)
        node = graph.nodes.get(place.node_id) if graph else None
        for _ in range(_MOST_STEPS_BACK):
            if graph is None or node is None:
                break
            if found := self.counterparts.get(PaneNode(place.graph, node.subject.id)):
                return found
            node = next((edge.source for edge in graph.edges(node)), None)
        return PaneNode(self.other_graph(place.graph))


class Panes:
    """The drawings of both models, the list of changes, and the places that the two panes open on."""

    def __init__(
        self,
        old: ModelFacts,
        new: ModelFacts,
        pairs: Sequence[NodePair],
        result: DiffResult,
        changed_ports: Sequence[NodePair] = (),
        options: ViewOptions = ViewOptions(),  # noqa: B008 (it is frozen)
    ) -> None:
        forward = dict(map(_places, pairs))
        self._old = _Pane(old, "old", forward, options)
        self._new = _Pane(new, "new", {new_place: old_place for old_place, new_place in forward.items()}, options)
        self.old: Drawing = self._old.drawing
        self.new: Drawing = self._new.drawing
        changes = [*self._port_changes(changed_ports), *self._operator_changes(result)]
        for change in changes:
            if change.kind != "added":
                self._old.mark(change.old, change.kind, change.details)
            if change.kind != "removed":
                self._new.mark(change.new, change.kind, change.details)
        _count_in_layers(self._old, self._new)
        for graph_id, graph in self._new.graphs.items():
            _take_old_ids(graph_id, graph, self._new.counterparts)
        self.changes = [c._replace(old=self._old.shown(c.old), new=self._new.shown(c.new)) for c in changes]
        self.opening = self._opening()

    def places(self, place: PaneNode, is_in_old_model: bool) -> tuple[PaneNode, PaneNode]:
        """Where the two panes go, to show a node of one of the models."""
        if is_in_old_model:
            return self._old.shown(place), self._new.shown(self._old.nearest_counterpart(place))
        return self._old.shown(self._new.nearest_counterpart(place)), self._new.shown(place)

    def renamed(self, overlay: Overlay) -> Overlay:
        """An overlay for the new model, under the ids that its pane has, in colours that no change has."""
        figures = {}
        for graph_id, by_node in overlay.figures.items():
            if graph := self._new.graphs.get(graph_id):
                figures[graph.id] = {graph.nodes[key].id: by_node[key] for key in by_node if key in graph.nodes}
        return replace(overlay, figures=figures, colours=DIFF_SCALE)

    def _operator_changes(self, result: DiffResult) -> Iterator[Change]:
        for entry in result.added:
            place = PaneNode(entry.graph, entry.node_id)
            yield _lone_operator("added", entry, self._new.nearest_counterpart(place), place)
        for entry in result.removed:
            place = PaneNode(entry.graph, entry.node_id)
            yield _lone_operator("removed", entry, place, self._old.nearest_counterpart(place))
        # Nearly every operator of a model that was calibrated again has new values, so those come last.
        for change in sorted(result.changed, key=lambda change: change.kinds == ("values",)):
            details = [f"{field.field}: {field.old or '(none)'} -> {field.new or '(none)'}" for field in change.fields]
            places = PaneNode(change.old_graph, change.old_node_id), PaneNode(change.new_graph, change.new_node_id)
            gist = "new " + ", ".join(field.field for field in change.fields) if change.kinds == ("values",) else ""
            yield Change("changed", f"{change.op} {change.new_node_id}", details, *places, gist)

    def _port_changes(self, changed_ports: Sequence[NodePair]) -> Iterator[Change]:
        """The inputs and outputs that differ, and those that only one model has."""
        for old, new in map(_places, changed_ports):
            before = self._old.graphs[old.graph].nodes[old.node_id]
            after = self._new.graphs[new.graph].nodes[new.node_id]
            details = [f"{before.label} {before.output_types[0]} -> {after.label} {after.output_types[0]}"]
            yield Change("changed", "interface", details, old, new)
        for place, label in _lone_ports(self._new):
            yield Change("added", "interface", [label], self._new.nearest_counterpart(place), place)
        for place, label in _lone_ports(self._old):
            yield Change("removed", "interface", [label], place, self._old.nearest_counterpart(place))

    def _opening(self) -> tuple[PaneNode, PaneNode]:
        """The first change in the pair of graphs that has the most."""
        counts = Counter((change.old.graph, change.new.graph) for change in self.changes)
        if not counts:
            return self._old.shown(PaneNode("")), self._new.shown(PaneNode(""))
        first = max(self.changes, key=lambda change: counts[change.old.graph, change.new.graph])
        return first.old, first.new


def _places(pair: NodePair) -> tuple[PaneNode, PaneNode]:
    return PaneNode(pair.old_graph, pair.old_node_id), PaneNode(pair.new_graph, pair.new_node_id)


def _lone_operator(kind: Kind, entry: OperatorEntry, old: PaneNode, new: PaneNode) -> Change:
    """The list has room for its module or its `file:line`, but not for the folders, with either kind of slash."""
    gist = entry.module or PureWindowsPath(entry.source or "").name
    return Change(kind, f"{entry.op} {entry.node_id}", [entry.source] if entry.source else [], old, new, gist)


def _lone_ports(pane: _Pane) -> Iterator[tuple[PaneNode, str]]:
    """In the graphs that both models have."""
    for graph_id, graph in pane.graphs.items():
        if pane.other_graph(graph_id):
            for port in graph.graph.inputs + graph.graph.outputs:
                place = PaneNode(graph_id, port.resource.id)
                if place not in pane.counterparts:
                    yield place, f"{graph.nodes[place.node_id].label} {port.type}"


def _count_in_layers(old: _Pane, new: _Pane) -> None:
    """The host links layers by name, so a layer that both panes have gets the same counts in both."""
    for pane, other in ((old, new), (new, old)):
        for graph_id, graph in pane.graphs.items():
            names: dict[LayerPath, str] = {}
            for path, layer in graph.layers.items():
                own = pane.counts.get((graph_id, path), Counter())
                counts = own | other.counts.get((pane.other_graph(graph_id), path), Counter())
                if counts:
                    layer.style = DIFFERENCES["changed"]
                    words = ", ".join(f"{counts[kind]:,} {kind}" for kind in _KINDS if counts[kind])
                    names[path] = f"{path[-1]} [{words}]"
            _rename_layers(graph, names)


def _rename_layers(graph: DrawnGraph, names: dict[LayerPath, str]) -> None:
    def renamed(path: LayerPath) -> LayerPath:
        return tuple(names.get(path[: depth + 1], name) for depth, name in enumerate(path))

    for node in graph.nodes.values():
        node.layer = renamed(node.layer)
    for layer in graph.layers.values():
        layer.path = renamed(layer.path)
    graph.layers = {layer.path: layer for layer in graph.layers.values()}


def _take_old_ids(graph_id: str, graph: DrawnGraph, counterparts: dict[PaneNode, PaneNode]) -> None:
    """The host links panes only through equal node ids, so the new model's nodes take their matches' ids."""
    taken = set()
    for node_id, node in graph.nodes.items():
        old = counterparts.get(PaneNode(graph_id, node_id))
        node.id = f"new__{node_id}" if old is None or old.node_id in taken else old.node_id
        node.remarks = [*node.remarks, ("id in the new model", node_id)]
        taken.add(node.id)
