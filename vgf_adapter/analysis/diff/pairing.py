"""Pairs two models' graphs by the role that they play, and then the nodes inside them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from vgf_adapter.analysis.diff.common_form import CommonForm
from vgf_adapter.analysis.diff.matching import match
from vgf_adapter.analysis.diff.nodes import ModelNodes, Node
from vgf_adapter.ir import Entry, Graph, Model, Operator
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
        self.entries = self._entry_pairs()
        """One side is None if that model has no such entry."""
        self.shared_entries = [(before, after) for before, after in self.entries if before and after]
        pairs = [(before.graph, after.graph) for before, after in self.shared_entries]
        if self.form.both_programs:
            for pair in pairs:
                self._match_methods(*pair)
        else:
            self._match_with_regions(old.outermost_graphs, new.outermost_graphs, pairs)
        self.old_operators, self.new_operators = self._operators(self.old), self._operators(self.new)

    def _entry_pairs(self) -> list[tuple[Entry | None, Entry | None]]:
        """By name. Unless they are methods, the rest pair by position; but a lone one takes the one most like it."""
        by_name = {entry.name: entry for entry in reversed(self.new.entries)}
        partners = {entry: by_name.pop(entry.name, None) for entry in self.old.entries}
        taken = set(partners.values())
        new_rest = [entry for entry in self.new.entries if entry not in taken]
        if self.form.both_programs:
            return [*partners.items(), *((None, entry) for entry in new_rest)]
        old_rest = [entry for entry, partner in partners.items() if partner is None]
        if len(old_rest) == 1 and len(new_rest) > 1:
            new_rest.sort(key=lambda entry: -_likeness(self.old, old_rest[0].graph, self.new, entry.graph))
        elif len(new_rest) == 1 and len(old_rest) > 1:
            old_rest.sort(key=lambda entry: -_likeness(self.new, new_rest[0].graph, self.old, entry.graph))
        return [*(pair for pair in partners.items() if pair[1]), *zip_longest(old_rest, new_rest)]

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
        calls = [node for method in nodes.model.methods for node in nodes.of(method.graph).operators]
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
    ours, theirs = ({node.port.name: node for node in nodes if node.port} for nodes in (old, new))
    pairs: Iterable[tuple[Node | None, Node | None]] = zip_longest(old, new)
    has_unique_names = len(ours) == len(old) and len(theirs) == len(new)
    if has_unique_names and (ours.keys() < theirs.keys() or ours.keys() > theirs.keys()):
        pairs = [(ours.get(name), theirs.get(name)) for name in max(ours, theirs, key=len)]
    return [PortPair(f"{role} {position}", *pair) for position, pair in enumerate(pairs)]
