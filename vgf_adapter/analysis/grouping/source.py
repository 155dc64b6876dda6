"""Layers from debug info: PyTorch's module paths, or other producers' location names."""

from __future__ import annotations

from collections import Counter, defaultdict

from vgf_adapter.ir import Operator, SourceLocation

_MAX_DEPTH = 12
_Path = tuple[str, ...]


def has_source_layers(operators: list[Operator]) -> bool:
    """Whether the debug info would nest a fair part of the operators."""
    return 4 * sum(map(bool, _own_paths(operators).values())) >= len(operators)


def source_layers(operators: list[Operator]) -> dict[Operator, _Path]:
    paths = _own_paths(operators)
    users: dict[Operator, list[Operator]] = defaultdict(list)
    for operator in operators:
        for value in operator.inputs:
            if value.producer is not None:
                users[value.producer].append(operator)

    # Operators with no module mostly come from passes that prepare the input of the next module.
    for operator in reversed(operators):
        known = [] if operator in paths else [paths[user] for user in users[operator] if user in paths]
        if known and (shared := _common_start(known)):
            paths[operator] = shared
    for operator in operators:
        if operator not in paths:
            neighbours = [value.producer for value in operator.inputs] + list(users[operator])
            paths[operator] = next((paths[n] for n in neighbours if n is not None and n in paths), ())
    return paths


def _own_paths(operators: list[Operator]) -> dict[Operator, _Path]:
    located = {operator: operator.location for operator in operators if operator.location}
    uses = Counter(location.names[0] for location in located.values() if location.names)
    paths = {}
    for operator, location in located.items():
        if location.modules:
            paths[operator] = _module_path(location)
        elif location.names:
            parts = tuple(filter(None, location.names[0].split("/")))
            # The last part names the operation itself: a layer only if it became several operators.
            paths[operator] = parts if uses[location.names[0]] > 1 else parts[:-1]
    # A layer around everything would be one closed box.
    shared = len(_common_start(list(paths.values()))) if paths else 0
    return {operator: path[shared : shared + _MAX_DEPTH] for operator, path in paths.items()}


def _module_path(location: SourceLocation) -> _Path:
    names, parent = [], ""
    for path, class_name in location.modules:
        if path and path != parent:
            name = path.removeprefix(parent + ".")
            names.append(f"{name} ({class_name.rpartition('.')[2]})" if name.isdigit() else name)
            parent = path
    return tuple(names)


def _common_start(paths: list[_Path]) -> _Path:
    first, last = min(paths), max(paths)
    length = next((i for i, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))
    return first[:length]
