"""Pairs the operators of two graphs, or of two sets of graphs, with the help of their debug info.

1. Operators that are equal in everything are paired, starting from the ports and from those that are unique.
2. Where both models have debug info, operators of one name from one module and ATen operator are paired.
3. From each pair, the search looks a few steps ahead on either side for the most alike pair. That is how it
   gets past an insertion or a change.

Each pair is looked from once, and each look is bounded, so the work is near-linear.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from itertools import count, islice
from typing import NamedTuple

from vgf_adapter.analysis.diff.nodes import Node, Signature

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


class _Candidate(NamedTuple):
    """A pair that a look ahead found. The first three fields order candidates, best first."""

    penalty: int
    looseness: int
    sequence: int
    old: Node
    new: Node
    seen_from: Node
    neighbours: _Neighbours


def match(old: list[Node], new: list[Node], ports: Iterable[tuple[Node, Node]]) -> None:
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
        self._provenance = Provenance(old, new)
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
            self._provenance = Provenance((), ())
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


class Origin(NamedTuple):
    """The part of the PyTorch model that an operator was made from."""

    module: str
    """The path of the innermost module."""
    aten_operator: str | None


class Provenance:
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


def _origins(nodes: Iterable[Node]) -> dict[Node, Origin]:
    """Exporters give the root's empty path to operators whose module they have lost, so it says nothing."""
    origins = {}
    for node in nodes:
        location = node.operator.location if node.operator else None
        if location is not None and location.modules and location.modules[-1][0]:
            origins[node] = Origin(location.modules[-1][0], location.aten_operator)
    return origins
