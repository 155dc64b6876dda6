"""Pairs two models' graphs by the role that they play, and then their operators, with the help of debug info.

1. Operators that are equal in everything are paired, starting from the ports and from those that are unique.
2. Where both models have debug info, operators of one name from one module and ATen operator are paired.
3. From each pair, the search looks a few steps ahead on either side for the most alike pair. That is how it
   gets past an insertion or a change.

Each pair is looked from once, and each look is bounded, so the work is near-linear.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from itertools import count, islice, zip_longest
from typing import NamedTuple

from vgf_adapter.analysis.diff.common_form import CommonForm
from vgf_adapter.analysis.diff.nodes import ModelNodes, Node, Signature
from vgf_adapter.ir import Entry, Graph, Model, Operator
from vgf_adapter.ir.walk import callees

_MAX_STEPS = 4
_MAX_NEARBY = 10
_STRICTNESSES = range(len(Signature._fields))
"""Positions in a signature."""
# What speaks against a pair. Each part of the signature that differs counts 1.
_PENALTY_FOR_SKIPPING_A_SURPLUS_OPERATOR = 2
_PENALTY_FOR_OTHER_USERS = 3
_PENALTY_FOR_SKIPPING = 5
_LEAST_WEIGHTS = 16
"""A constant with this many values is unlikely to be equal to another by chance."""

_Neighbours = Callable[[Node], Sequence[Node | None]]
_Key = Callable[[Node], Hashable]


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
        _match_operators(ours, [node for graph in new for node in self.new.of(graph).operators], ports)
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


class _Candidate(NamedTuple):
    """A pair that a look ahead found. The first three fields order candidates, best first."""

    penalty: int
    looseness: int
    sequence: int
    old: Node
    new: Node
    seen_from: Node
    neighbours: _Neighbours


def _match_operators(old: list[Node], new: list[Node], ports: Iterable[tuple[Node, Node]]) -> None:
    """Sets `match` on each node that has a counterpart."""
    matcher = _Matcher(old, new)
    for pair in ports:
        matcher.pair(*pair)
    matcher.pair_equals()
    matcher.pair_by_origin()
    matcher.spread()
    matcher.pair_unique(lambda node: node.signature.without_constants)
    matcher.spread()
    matcher.pair_rest_of_modules()
    # What is left lies behind a long insertion, is one of very many users of a tensor, or hangs on nothing.
    for strictness in _STRICTNESSES:
        matcher.pair_siblings(strictness)


class _Matcher:
    def __init__(self, old: list[Node], new: list[Node]) -> None:
        self._old, self._new = old, new
        self._provenance = _Provenance(old, new)
        before, after = (Counter(node.signature.name for node in nodes) for nodes in (old, new))
        self._old_surplus, self._new_surplus = before - after, after - before
        # A pair, known by its old node, passes through these three queues.
        self._sources_to_try: list[Node] = []
        self._users_to_try: deque[Node] = deque()
        self._to_look_ahead_from: list[Node] = []
        self._candidates: list[_Candidate] = []
        self._sequence = count()

    def pair(self, old: Node, new: Node) -> None:
        if old.match is None and new.match is None:
            old.match, new.match = new, old
            self._sources_to_try.append(old)
            self._users_to_try.append(old)

    def pair_equals(self) -> None:
        pairs = _unique_pairs(self._old, self._new, _everything)
        if any(self._provenance.in_other_modules(old, new) and _has_weights(old) for old, new in pairs):
            # Modules were renamed, as an insertion into a Sequential does, so their paths would mislead.
            self._provenance = _Provenance((), ())
        self._pair_unless_in_conflict(pairs)
        self._spread_to_equals()

    def pair_by_origin(self) -> None:
        provenance = self._provenance
        if provenance.origins:
            for key in (provenance.by_aten_operator, provenance.by_module, provenance.by_module_and_shape):
                self.pair_unique(key)

    def pair_unique(self, key: _Key) -> None:
        self._pair_unless_in_conflict(_unique_pairs(self._old, self._new, key))

    def pair_rest_of_modules(self) -> None:
        """Pairs, in program order, the alike operators that a module has as many of in both models."""
        for ours, theirs in _groups(self._old, self._new, self._provenance.by_module_and_shape):
            if len(ours) == len(theirs):
                self._pair_unless_in_conflict(zip(ours, theirs, strict=True))
        self.spread()

    def pair_siblings(self, strictness: int) -> None:
        """Pairs, in program order, alike operators whose nearest matched ancestors correspond."""
        waiting: dict[Hashable, deque[Node]] = defaultdict(deque)
        for node, ancestor in _matched_ancestors(self._new).items():
            waiting[node.signature[strictness], ancestor and ancestor.match].append(node)
        for node, ancestor in _matched_ancestors(self._old).items():
            others = waiting[node.signature[strictness], ancestor]
            while others and others[0].match is not None:
                others.popleft()
            # Debug info alone never makes a difference, so it cannot part two equal operators.
            if others and node.match is None and not (strictness and self._provenance.conflict(node, others[0])):
                self.pair(node, others.popleft())
                self.spread()

    def spread(self) -> None:
        while True:
            self._spread_to_equals()
            if self._to_look_ahead_from:
                self._look_ahead(self._to_look_ahead_from.pop())
            elif self._candidates:
                self._take(heapq.heappop(self._candidates))
            else:
                return

    def _pair_unless_in_conflict(self, pairs: Iterable[tuple[Node, Node]]) -> None:
        for old, new in pairs:
            if not self._provenance.conflict(old, new):
                self.pair(old, new)

    def _spread_to_equals(self) -> None:
        # An operand has one producer, but a result can have users that look alike: go up first.
        while self._sources_to_try or self._users_to_try:
            if self._sources_to_try:
                self._pair_sources(self._sources_to_try.pop())
            else:
                self._pair_users(self._users_to_try.popleft())

    def _pair_sources(self, node: Node) -> None:
        assert node.match is not None
        for old, new in zip(node.sources, node.match.sources, strict=False):
            if old and new and old.operator and old.signature.everything == new.signature.everything:
                self.pair(old, new)

    def _pair_users(self, node: Node) -> None:
        assert node.match is not None
        if any(user.match is None for user in node.users):
            for old, new in _unique_pairs(node.users, node.match.users, _everything):
                self.pair(old, new)
        self._to_look_ahead_from.append(node)

    def _look_ahead(self, node: Node) -> None:
        assert node.match is not None
        for neighbours in (_sources, _users):
            ours = _nearby(node, neighbours, self._old_surplus)
            if not ours:
                continue
            for new, new_penalty in _nearby(node.match, neighbours, self._new_surplus).items():
                for old, old_penalty in ours.items():
                    if old.signature.name == new.signature.name and not self._provenance.conflict(old, new):
                        self._propose(old, new, old_penalty + new_penalty, node, neighbours)

    def _propose(self, old: Node, new: Node, penalty: int, seen_from: Node, neighbours: _Neighbours) -> None:
        looseness = next(part for part in _STRICTNESSES if old.signature[part] == new.signature[part])
        # Among operators that look alike, their users tell which is which.
        if _user_names(old) != _user_names(new):
            penalty += _PENALTY_FOR_OTHER_USERS
        candidate = _Candidate(penalty + looseness, looseness, next(self._sequence), old, new, seen_from, neighbours)
        heapq.heappush(self._candidates, candidate)

    def _take(self, candidate: _Candidate) -> None:
        """Pairs them unless something on the way to them has been matched since, which would make pairs cross."""
        *_, old, new, seen_from, neighbours = candidate
        if old.match or new.match or seen_from.match is None:
            return
        if old in _nearby(seen_from, neighbours, ()) and new in _nearby(seen_from.match, neighbours, ()):
            self.pair(old, new)


def _groups(old: Iterable[Node], new: Iterable[Node], key: _Key) -> Iterable[tuple[list[Node], list[Node]]]:
    """The unmatched operators of both models that share a key other than None."""
    groups: dict[Hashable, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
    for side, nodes in enumerate((old, new)):
        for node in nodes:
            if node.match is None and node.operator:
                groups[key(node)][side].append(node)
    groups.pop(None, None)
    return groups.values()


def _unique_pairs(old: Iterable[Node], new: Iterable[Node], key: _Key) -> list[tuple[Node, Node]]:
    return [(ours[0], theirs[0]) for ours, theirs in _groups(old, new, key) if len(ours) == len(theirs) == 1]


def _everything(node: Node) -> int:
    return node.signature.everything


def _has_weights(node: Node) -> bool:
    constants = [value.constant for value in node.inputs if value.constant is not None]
    is_table = node.operator is not None and node.operator.name == "TABLE"
    return not is_table and any((c.type.element_count or 0) >= _LEAST_WEIGHTS and not c.splat for c in constants)


def _sources(node: Node) -> Sequence[Node | None]:
    return node.sources


def _users(node: Node) -> Sequence[Node | None]:
    return node.users


def _user_names(node: Node) -> list[int]:
    return sorted(user.signature.name for user in node.users[:_MAX_NEARBY] if user.operator)


def _nearby(start: Node, neighbours: _Neighbours, surplus: Container[int]) -> dict[Node, int]:
    """Unmatched operators that a path of such leads to, with the penalty of skipping those between."""
    found: dict[Node, int] = {}
    frontier = {start: 0}
    for _ in range(_MAX_STEPS):
        reached = [
            (other, penalty)
            for node, penalty in frontier.items()
            for other in islice(neighbours(node), None if node is start else _MAX_NEARBY)
            if other and other.match is None and other.operator and other not in found
        ][: _MAX_NEARBY - len(found)]
        if not reached:
            break
        found.update(reached)
        frontier = {node: penalty + _penalty_for_skipping(node, surplus) for node, penalty in reached}
    return found


def _penalty_for_skipping(node: Node, surplus: Container[int]) -> int:
    """An operator is cheaper to skip if its model has more of its kind than the other: some must be left over."""
    return _PENALTY_FOR_SKIPPING_A_SURPLUS_OPERATOR if node.signature.name in surplus else _PENALTY_FOR_SKIPPING


def _matched_ancestors(nodes: list[Node]) -> dict[Node, Node | None]:
    """For each unmatched node, the first matched one on the way up through first operands."""
    ancestors: dict[Node, Node | None] = {}
    for node in nodes:
        if node.match is None:
            source = next(filter(None, node.sources), None)
            ancestors[node] = source and (source if source.match else ancestors.get(source))
    return ancestors


class _Origin(NamedTuple):
    """The part of the PyTorch model that an operator was made from."""

    module: str
    """The path of the innermost module."""
    aten_operator: str | None


class _Provenance:
    """The origins of some operators of both models. It has none unless both models have module paths."""

    def __init__(self, old: Iterable[Node], new: Iterable[Node]) -> None:
        ours, theirs = _origins(old), _origins(new)
        self.origins = ours | theirs if ours and theirs else {}
        self._shared_origins = set(ours.values()) & set(theirs.values())
        self._shared_modules = {origin.module for origin in ours.values()} & {o.module for o in theirs.values()}

    def conflict(self, old: Node, new: Node) -> bool:
        """Whether two operators come from different places, and one of them could be matched in its own."""
        ours, theirs = self.origins.get(old), self.origins.get(new)
        if ours is None or theirs is None or ours == theirs:
            return False
        if ours.module != theirs.module:
            return ours.module in self._shared_modules or theirs.module in self._shared_modules
        return ours in self._shared_origins or theirs in self._shared_origins

    def in_other_modules(self, old: Node, new: Node) -> bool:
        """Whether both operators name a module, and not the same."""
        ours, theirs = self.origins.get(old), self.origins.get(new)
        return ours is not None and theirs is not None and ours.module != theirs.module

    def by_aten_operator(self, node: Node) -> Hashable:
        """A key that counterparts share, or None."""
        origin = self.origins.get(node)
        return origin and (origin, node.signature.name)

    def by_module(self, node: Node) -> Hashable:
        """A looser key: quantising splits such ATen operators as softmax into others."""
        origin = self.origins.get(node)
        return origin and (origin.module, node.signature.name)

    def by_module_and_shape(self, node: Node) -> Hashable:
        """A key that tells apart the operators of one name in a module, whatever their element types."""
        key = self.by_module(node)
        return key and node.operator and (key, *[value.type.shape for value in node.operator.outputs])


def _origins(nodes: Iterable[Node]) -> dict[Node, _Origin]:
    """Exporters give the root's empty path to operators whose module they have lost, so it says nothing."""
    origins = {}
    for node in nodes:
        location = node.operator.location if node.operator else None
        if location is not None and location.modules and location.modules[-1][0]:
            origins[node] = _Origin(location.modules[-1][0], location.aten_operator)
    return origins
