"""Pairs the operators of two models.

Matching starts at the inputs, the outputs and the operators that are unique in both, and spreads to
equal neighbours. Where it stops, it looks a few steps ahead on either side for the most alike pair,
which is how it gets past an insertion or a change. Each pair is looked from once, and each look is
bounded, so the work is near-linear.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from itertools import count, islice

from vgf_adapter.analysis.diff.nodes import Node

_MAX_STEPS = 4
_MAX_NEARBY = 10
_LEVELS = 4
# What speaks against a pair, on the scale of the levels of signature.
_SKIP_SPARE, _USERS_DIFFER, _SKIP = 2, 3, 5
_Neighbours = Callable[[Node], Sequence[Node | None]]


def match(old: list[Node], new: list[Node], ports: Iterable[tuple[Node, Node]]) -> None:
    """Sets `match` on each node that has a counterpart."""
    matcher = _Matcher(old, new)
    for pair in ports:
        matcher.pair(*pair)
    for level in (0, 1):
        for a, b in _unique_pairs(old, new, level):
            matcher.pair(a, b)
        matcher.spread()
    # What is left lies behind a long insertion, is one of very many users of a tensor, or hangs on nothing.
    for level in range(_LEVELS):
        matcher.pair_siblings(old, new, level)


def _unique_pairs(old: Iterable[Node], new: Iterable[Node], level: int) -> list[tuple[Node, Node]]:
    groups: dict[int, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
    for side, nodes in enumerate((old, new)):
        for node in nodes:
            if node.match is None and node.operator:
                groups[node.signatures[level]][side].append(node)
    return [(a[0], b[0]) for a, b in groups.values() if len(a) == len(b) == 1]


class _Matcher:
    def __init__(self, old: list[Node], new: list[Node]) -> None:
        before, after = (Counter(node.signatures[-1] for node in nodes) for nodes in (old, new))
        self._old_spare, self._new_spare = before - after, after - before
        self._upward: list[Node] = []
        self._downward: deque[Node] = deque()
        self._stalled: list[Node] = []
        self._candidates: list[tuple[tuple[int, int, int], Node, Node, Node, _Neighbours]] = []
        self._order = count()

    def pair(self, old: Node, new: Node) -> None:
        if old.match is None and new.match is None:
            old.match, new.match = new, old
            self._upward.append(old)
            self._downward.append(old)

    def spread(self) -> None:
        while True:
            # An operand has one producer, but a result can have users that look alike: go up first.
            if self._upward:
                self._pair_sources(self._upward.pop())
            elif self._downward:
                self._pair_users(self._downward.popleft())
            elif self._stalled:
                self._look_ahead(self._stalled.pop())
            elif self._candidates:
                self._take(*heapq.heappop(self._candidates)[1:])
            else:
                return

    def _pair_sources(self, old: Node) -> None:
        for a, b in zip(old.sources, old.match.sources if old.match else (), strict=False):
            if a and b and a.operator and b.operator and a.signatures[0] == b.signatures[0]:
                self.pair(a, b)

    def _pair_users(self, old: Node) -> None:
        if old.match and any(user.match is None for user in old.users):
            for a, b in _unique_pairs(old.users, old.match.users, 0):
                self.pair(a, b)
        self._stalled.append(old)

    def _look_ahead(self, old: Node) -> None:
        for neighbours in (_sources, _users):
            ours = _nearby(old, neighbours, self._old_spare)
            theirs = _nearby(old.match, neighbours, self._new_spare) if ours and old.match else {}
            for b, b_price in theirs.items():
                for a, a_price in ours.items():
                    if a.signatures[-1] == b.signatures[-1]:
                        level = next(i for i in range(_LEVELS) if a.signatures[i] == b.signatures[i])
                        # Among operators that look alike, their users tell which is which.
                        unlike = 0 if _user_names(a) == _user_names(b) else _USERS_DIFFER
                        rank = (level + unlike + a_price + b_price, level, next(self._order))
                        heapq.heappush(self._candidates, (rank, a, b, old, neighbours))

    def _take(self, a: Node, b: Node, seen_from: Node, neighbours: _Neighbours) -> None:
        """Unless something on the way to them has been matched since, which would make the pairs cross."""
        if a.match or b.match or seen_from.match is None:
            return
        if a in _nearby(seen_from, neighbours, ()) and b in _nearby(seen_from.match, neighbours, ()):
            self.pair(a, b)

    def pair_siblings(self, old: list[Node], new: list[Node], level: int) -> None:
        """Pairs, in program order, alike operators whose nearest matched ancestors correspond."""
        waiting: dict[Hashable, deque[Node]] = defaultdict(deque)
        for node, ancestor in _matched_ancestors(new).items():
            waiting[node.signatures[level], ancestor and ancestor.match].append(node)
        for node, ancestor in _matched_ancestors(old).items():
            others = waiting[node.signatures[level], ancestor]
            while others and node.match is None:
                self.pair(node, others.popleft())
                self.spread()


def _sources(node: Node) -> Sequence[Node | None]:
    return node.sources


def _users(node: Node) -> Sequence[Node | None]:
    return node.users


def _user_names(node: Node) -> list[int]:
    return sorted(user.signatures[-1] for user in node.users[:_MAX_NEARBY] if user.operator)


def _nearby(start: Node, neighbours: _Neighbours, spare: Container[int]) -> dict[Node, int]:
    """Unmatched operators that a path of such leads to, with the price of skipping those between.

    An operator is cheaper to skip if its model has more of its kind than the other: some must be left over.
    """
    found: dict[Node, int] = {}
    frontier = {start: 0}
    for _ in range(_MAX_STEPS):
        reached = [
            (other, price)
            for node, price in frontier.items()
            for other in islice(neighbours(node), None if node is start else _MAX_NEARBY)
            if other and other.match is None and other.operator and other not in found
        ][: _MAX_NEARBY - len(found)]
        if not reached:
            break
        found.update(reached)
        frontier = {node: price + (_SKIP_SPARE if node.signatures[-1] in spare else _SKIP) for node, price in reached}
    return found


def _matched_ancestors(nodes: list[Node]) -> dict[Node, Node | None]:
    """For each unmatched node, the first matched one on the way up through first operands."""
    ancestors: dict[Node, Node | None] = {}
    for node in nodes:
        if node.match is None:
            source = next(filter(None, node.sources), None)
            ancestors[node] = source and (source if source.match else ancestors.get(source))
    return ancestors
