"""Pairs two models' graphs by the role that they play, and then the nodes inside them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from vgf_adapter.analysis.diff.common_form import CommonForm
from vgf_adapter.analysis.diff.matching import match
from vgf_adapter.analysis.diff.nodes import ModelNodes, Node
from vgf_adapter.ir import Graph, Model, Operator
from vgf_adapter.ir.walk import callees


class PortPair(NamedTuple):
    """The same input or output in both models. One side is None if that model does not have it."""

    name: str
    """Such as `input 0`."""
    old: Node | None
    new: Node | None


class Pairing:
    """Which part of the old model is which part of the new one.

    Methods pair by name, and a region or a delegate with the one that its caller's counterpart calls in that role.
    A region's operators match only in that other region. Those of a method's delegates match in any of them,
    as a new export may cut the same operators into other delegates.
    """

    def __init__(self, old: Model, new: Model) -> None:
        self.form = CommonForm(old, new)
        self.old, self.new = ModelNodes(old, self.form), ModelNodes(new, self.form)
        self.partners: dict[Graph, Graph] = {}
        """By the old graph."""
        self.ports: dict[Graph, list[PortPair]] = {}
        """By the old graph."""
        self._taken: set[Graph] = set()
        self.entries = self._method_pairs() if self.form.both_programs else self._entry_pairs()
        """The graphs that the application runs. One side is None if that model has no such graph."""
        if self.form.both_programs:
            for before, after in self.entries:
                if before is not None and after is not None:
                    self._match_methods(before, after)
        else:
            pairs = [(before, after) for before, after in self.entries if before is not None and after is not None]
            self._match_with_regions(old.outermost_graphs, new.outermost_graphs, pairs)
        self.old_operators, self.new_operators = self._operators(self.old), self._operators(self.new)

    def _method_pairs(self) -> list[tuple[Graph | None, Graph | None]]:
        unpaired = [method.graph for method in self.new.model.methods]
        by_name = {method.name: method.graph for method in reversed(self.new.model.methods)}
        pairs: list[tuple[Graph | None, Graph | None]] = [
            (method.graph, by_name.pop(method.name, None)) for method in self.old.model.methods
        ]
        paired = {after for _, after in pairs}
        return pairs + [(None, graph) for graph in unpaired if graph not in paired]

    def _entry_pairs(self) -> list[tuple[Graph | None, Graph | None]]:
        """By id, and the rest by position; but a lone graph takes the other model's that is most like it."""
        theirs = {graph.id: graph for graph in self.new.model.outermost_graphs}
        pairs: list[tuple[Graph | None, Graph | None]] = []
        old_rest = []
        for graph in self.old.model.outermost_graphs:
            if graph.id in theirs:
                pairs.append((graph, theirs.pop(graph.id)))
            else:
                old_rest.append(graph)
        new_rest = list(theirs.values())
        if len(old_rest) == 1 and len(new_rest) > 1:
            new_rest.sort(key=lambda graph: -_likeness(self.old, old_rest[0], self.new, graph))
        elif len(new_rest) == 1 and len(old_rest) > 1:
            old_rest.sort(key=lambda graph: -_likeness(self.new, new_rest[0], self.old, graph))
        return pairs + list(zip_longest(old_rest, new_rest))

    def _match_methods(self, old: Graph, new: Graph) -> None:
        calls = self._match([old], [new], [(old, new)])
        ours, theirs = list(dict.fromkeys(callees(old))), list(dict.fromkeys(callees(new)))
        self._match_with_regions(ours, theirs, list(self._called_pairs(calls)))

    def _match_with_regions(self, old: list[Graph], new: list[Graph], pairs: list[tuple[Graph, Graph]]) -> None:
        pending = list(self._called_pairs(self._match(old, new, pairs)))[::-1]
        while pending:
            before, after = pending.pop()
            if before not in self.partners and after not in self._taken:
                pending += self._called_pairs(self._match([before], [after], [(before, after)]))

    def _match(self, old: list[Graph], new: list[Graph], pairs: list[tuple[Graph, Graph]]) -> list[Node]:
        """Matches the operators of some graphs, of which `pairs` correspond. Returns the old operators."""
        ports = []
        for before, after in pairs:
            if before not in self.partners and after not in self._taken:
                self.partners[before] = after
                self._taken.add(after)
                self.ports[before] = self._port_pairs(before, after)
                ports += [(pair.old, pair.new) for pair in self.ports[before] if pair.old and pair.new]
        ours = [node for graph in old for node in self.old.of(graph).operators]
        match(ours, [node for graph in new for node in self.new.of(graph).operators], ports)
        return ours

    def _called_pairs(self, old_operators: list[Node]) -> Iterator[tuple[Graph, Graph]]:
        """The graphs that matched operators call in the same role, unless two only changed places."""
        for node in old_operators:
            if node.operator and node.operator.subgraphs and node.match and node.match.operator:
                by_role = dict(node.match.operator.subgraphs)
                ours = [graph for role, graph in node.operator.subgraphs if role in by_role]
                theirs = [by_role[role] for role, _ in node.operator.subgraphs if role in by_role]
                before, after = list(map(self.old.fingerprint, ours)), list(map(self.new.fingerprint, theirs))
                is_swapped = before != after and before == after[::-1]
                yield from zip(ours, theirs[::-1] if is_swapped else theirs, strict=True)

    def _port_pairs(self, old: Graph, new: Graph) -> list[PortPair]:
        ours, theirs = self.old.of(old).ports, self.new.of(new).ports
        roles = ("input", "output", "state", "updated state")
        return [pair for role in roles for pair in _pair_ports(role, ours[role], theirs[role])]

    def _operators(self, nodes: ModelNodes) -> list[Node]:
        """All of a model's operators that are compared, in program order."""
        calls = [node for graph in nodes.methods for node in nodes.of(graph).operators]
        if not self.form.both_programs:
            calls = [node for node in calls if node.operator and _computes_outside_vgf(node.operator)]
        return calls + [node for graph in nodes.model.graphs for node in nodes.of(graph).operators]


def _computes_outside_vgf(call: Operator) -> bool:
    """Whether a call does work that no graph of the program shows, besides quantising at its interface."""
    is_in_vgf = call.delegate is not None and call.delegate.holds_tosa
    return not (is_in_vgf or call.is_view or call.converts_interface)


def _likeness(lone_model: ModelNodes, lone: Graph, other_model: ModelNodes, other: Graph) -> int:
    """Counts the parts of signatures that two graphs share, less one for each operator that the other has extra."""
    ours, theirs = lone_model.of(lone).operators, other_model.of(other).operators
    mine = Counter(part for node in ours for part in node.signature)
    shared = Counter(part for node in theirs for part in node.signature) & mine
    return shared.total() - max(len(theirs) - len(ours), 0)


def _pair_ports(role: str, old: list[Node], new: list[Node]) -> list[PortPair]:
    """By position; but by name if one side only has more, so that a new first input shifts nothing."""
    ours = {node.port.name: node for node in old if node.port}
    theirs = {node.port.name: node for node in new if node.port}
    has_unique_names = len(ours) == len(old) and len(theirs) == len(new)
    if has_unique_names and ours.keys() < theirs.keys():
        pairs = [(ours.get(name), node) for name, node in theirs.items()]
        return [PortPair(f"{role} {position}", *pair) for position, pair in enumerate(pairs)]
    if has_unique_names and ours.keys() > theirs.keys():
        return [
            PortPair(f"{role} {position}", node, theirs.get(name)) for position, (name, node) in enumerate(ours.items())
        ]
    return [PortPair(f"{role} {position}", *pair) for position, pair in enumerate(zip_longest(old, new))]
