"""Splits a layer that has too many children to read, or to lay out quickly."""

from __future__ import annotations

import math
from collections import defaultdict

_Path = tuple[str, ...]


def split_crowded_layers(paths: list[_Path], limit: int) -> list[_Path]:
    """Takes each node's layer, in program order, and puts runs of children into layers of their own."""
    children: dict[_Path, dict[str | int, int]] = defaultdict(dict)
    seen: set[_Path] = set()
    for node, path in enumerate(paths):
        if path not in seen:
            seen.add(path)
            for depth, name in enumerate(path):
                siblings = children[path[:depth]]
                siblings.setdefault(name, len(siblings))
        children[path][node] = len(children[path])
    crowded = {path for path, members in children.items() if len(members) > limit}
    if not crowded:
        return paths

    def runs(parent: _Path, child: str | int) -> _Path:
        return _runs(children[parent][child], len(children[parent]), limit) if parent in crowded else ()

    renamed: dict[_Path, _Path] = {(): ()}
    for path in sorted(children, key=len):
        if path:
            renamed[path] = (*renamed[path[:-1]], *runs(path[:-1], path[-1]), path[-1])
    return [renamed[path] + runs(path, node) if path in crowded else renamed[path] for node, path in enumerate(paths)]


def _runs(index: int, count: int, limit: int) -> _Path:
    """The nested runs around one child, all of about the same width."""
    levels = 2
    while (width := math.ceil(count ** (1 / levels))) > limit:
        levels += 1
    names = []
    for level in range(levels - 1, 0, -1):
        start = index - index % width**level
        names.append(f"parts {start + 1} to {min(start + width**level, count)}")
    return tuple(names)
