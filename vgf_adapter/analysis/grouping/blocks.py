"""Layers from the structure alone.

A *unit* is an operator with the RESCALE before it and the RESCALE and activation after it.
A *block* is a part of the graph that forks from one tensor and joins again, or a separable convolution.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from functools import lru_cache
from itertools import groupby
from operator import attrgetter

from vgf_adapter.ir import Operator, Value
from vgf_adapter.support.units import listed

_FOLLOWERS = frozenset(("RESCALE", "CLAMP", "TABLE", "SIGMOID", "TANH"))
_KERNEL_DIMENSIONS = {
    "CONV2D": slice(1, 3),
    "CONV3D": slice(1, 4),
    "DEPTHWISE_CONV2D": slice(0, 2),
    "TRANSPOSE_CONV2D": slice(1, 3),
}
_HEAVY_OPERATORS = frozenset((*_KERNEL_DIMENSIONS, "MATMUL", "AVG_POOL2D", "MAX_POOL2D", "RESIZE"))
_KIND_BY_JOIN = {"ADD": "residual", "MUL": "gate"}
# These bounds keep the search linear and the nesting readable.
_MAX_UNIT_OPERATORS, _MAX_BLOCK_PARTS, _MAX_DEPTH = 6, 48, 4
_MAX_NAMES = 4
_by_position = attrgetter("position")


class _Part:
    """A unit, a block, or (with no `main`) a tensor from outside. `sources` and `users` are ordered sets."""

    __slots__ = "children", "depth", "is_nested", "kind", "leaves", "main", "operators", "position", "sources", "users"

    def __init__(self, position: int, main: Operator | None = None) -> None:
        self.position = position
        self.main = main
        """The operator that a unit is built around; for a block, that of its last unit."""
        self.operators: list[Operator] = []
        """Empty for a block."""
        self.children: list[_Part] = []
        """Empty for a unit."""
        self.kind = ""
        self.sources: dict[_Part, None] = {}
        self.users: dict[_Part, None] = {}
        self.leaves = False
        """Whether its result is also used outside the segment."""
        self.depth = 0
        """How many levels of blocks it is."""
        self.is_nested = False


def block_layers(operators: list[Operator], leaving: Container[Operator | None]) -> dict[Operator, tuple[str, ...]]:
    """The layer of each operator of one segment. The results of those in `leaving` are used outside it."""
    parts = _units(operators, leaving)
    for part in parts:
        if len(part.sources) > 1:
            _make_block_if_paths_meet(part)
    for part in parts:
        if not part.is_nested:
            _make_block_if_separable(part)
    top = [part for part in parts if not part.is_nested]
    paths: dict[Operator, tuple[str, ...]] = {}
    # One part around everything would be one closed box.
    _assign_layers(top[0].children if len(top) == 1 else top, (), paths)
    return paths


def _units(operators: list[Operator], leaving: Container[Operator | None]) -> list[_Part]:
    reads = [[value.producer or value.origin for value in op.inputs if value.constant is None] for op in operators]
    uses = Counter([source for sources in reads for source in sources])
    part_of: dict[Operator | Value, _Part] = {}
    units: list[_Part] = []
    for position, (operator, sources) in enumerate(zip(operators, reads, strict=True)):
        # The units that feed nothing but this operator.
        private = [part_of[s] for s in sources if uses[s] == 1 and isinstance(s, Operator) and s not in leaving]
        if len(sources) == len(private) == 1 and _can_finish(private[0], operator):
            unit = private[0]
        else:
            unit = _Part(position, operator)
            units.append(unit)
            for source in sources:
                if source not in part_of:
                    part_of[source] = _Part(-1 - len(part_of))
                _connect(part_of[source], unit)
            for feeder in private:
                if len(feeder.operators) == 1 and feeder.operators[0].name == "RESCALE":
                    unit.operators += feeder.operators
                    _absorb(unit, [feeder])
        unit.operators.append(operator)
        unit.leaves = operator in leaving
        part_of[operator] = unit
    return [unit for unit in units if not unit.is_nested]


def _can_finish(unit: _Part, operator: Operator) -> bool:
    """A RESCALE up to int32 prepares the next operator; it does not finish the last."""
    widens = operator.name == "RESCALE" and bool(operator.outputs) and operator.outputs[0].type.dtype == "int32"
    return operator.name in _FOLLOWERS and not widens and len(unit.operators) < _MAX_UNIT_OPERATORS


def _connect(source: _Part, user: _Part) -> None:
    user.sources[source] = None
    source.users[user] = None


def _absorb(part: _Part, members: list[_Part]) -> None:
    """`part` takes the place of some parts that feed nothing but it and each other."""
    for member in members:
        member.is_nested = True
    for member in members:
        part.sources.pop(member, None)
        for source in member.sources:
            if not source.is_nested:
                del source.users[member]
                _connect(source, part)


def _make_block(last: _Part, members: list[_Part], kind: str) -> None:
    """`last` becomes the block, so that its users need no change. A copy of it is the block's last child."""
    copy = _Part(last.position, last.main)
    copy.operators, copy.children, copy.kind = last.operators, last.children, last.kind
    last.operators, last.children, last.kind = [], [*members, copy], kind
    last.depth = 1 + max(member.depth for member in (*members, last))
    _absorb(last, members)


def _make_block_if_paths_meet(join: _Part) -> None:
    """Walks back from a join, latest first, until all its paths have met."""
    frontier, inside = set(join.sources), {join}
    while len(frontier) > 1:
        if len(inside) + len(frontier) > _MAX_BLOCK_PARTS:
            return
        part = max(frontier, key=_by_position)
        if part.main is None or part.leaves or part.depth >= _MAX_DEPTH or not inside.issuperset(part.users):
            return
        inside.add(part)
        frontier.remove(part)
        frontier.update(part.sources)
    members = sorted(inside - {join}, key=_by_position)
    if join.main and members:
        is_heavy = any(name in _HEAVY_OPERATORS for member in members for name in _main_names(member))
        _make_block(join, members, _KIND_BY_JOIN.get(join.main.name, "branches") if is_heavy else "branches")


def _make_block_if_separable(last: _Part) -> None:
    """A depthwise convolution and a pointwise one, with the pointwise one that widens their input."""
    depthwise = _private_source(last) if _is_pointwise(last) else None
    if depthwise and depthwise.main and depthwise.main.name == "DEPTHWISE_CONV2D":
        expansion = _private_source(depthwise)
        if expansion and _is_pointwise(expansion):
            _make_block(last, [expansion, depthwise], "bottleneck")
        else:
            _make_block(last, [depthwise], "separable")


def _private_source(part: _Part) -> _Part | None:
    """Its one source, if that is no block and feeds nothing else."""
    if len(part.sources) != 1:
        return None
    (source,) = part.sources
    return source if len(source.users) == 1 and not source.leaves and not source.children else None


def _is_pointwise(part: _Part) -> bool:
    if part.children or part.main is None:
        return False
    return part.main.name == "CONV2D" and kernel_size(part.main) == (1, 1)


def _assign_layers(parts: list[_Part], parent: tuple[str, ...], paths: dict[Operator, tuple[str, ...]]) -> None:
    """A lone operator gets no layer of its own."""
    number = 0
    for part in parts:
        path = parent
        if part.children:
            number += 1
            _assign_layers(part.children, (*parent, f"{number}. {_block_name(part)}"), paths)
        elif len(part.operators) > 1:
            number += 1
            path = (*parent, f"{number}. {_unit_name(part)}")
        for operator in part.operators:
            paths[operator] = path


def _unit_name(unit: _Part) -> str:
    """RESCALEs stand around nearly every quantised operator, and say nothing of what a layer is."""
    titles = [_title(operator) for operator in unit.operators if operator.name != "RESCALE"]
    return _summary(" + ", *titles) if titles else "change of scale"


def _block_name(block: _Part) -> str:
    names = _main_names(block)
    if heavy := [name for name in names if name in _HEAVY_OPERATORS]:
        return f"{block.kind}: {_summary(', ', *heavy)}"
    kind = "normalisation" if _is_normalisation(block) else block.kind
    return f"{kind}: {_summary(', ', *([name for name in names if name != 'RESCALE'] or names))}"


def _is_normalisation(block: _Part) -> bool:
    """A mean and a variance, and a product with the inverse root, which is a TABLE once it is quantised."""
    counts = Counter(operator.name for unit in _units_in(block) for operator in unit.operators)
    has_root = counts["RSQRT"] + counts["TABLE"] == 1
    return counts["REDUCE_SUM"] == 2 and has_root and {"SUB", "MUL"} <= counts.keys() and not counts["REDUCE_MAX"]


def _units_in(part: _Part) -> list[_Part]:
    return [unit for child in part.children for unit in _units_in(child)] if part.children else [part]


def _main_names(part: _Part) -> list[str]:
    """The name of the main operator of each unit in it."""
    return [unit.main.name for unit in _units_in(part) if unit.main]


@lru_cache(maxsize=256)
def _summary(separator: str, *names: str) -> str:
    """Such as `CONV2D x2, ADD`. A long list is counted by name instead, the commonest first."""
    runs = [(name, len(list(run))) for name, run in groupby(names)]
    if len(runs) > _MAX_NAMES:
        runs = Counter(names).most_common()
    return listed([name if count == 1 else f"{name} x{count}" for name, count in runs], _MAX_NAMES, separator)


def _title(operator: Operator) -> str:
    kernel = kernel_size(operator)
    return f"{operator.name} {'x'.join(map(str, kernel))}" if kernel else operator.name


def kernel_size(operator: Operator) -> tuple[int | None, ...] | None:
    """A convolution's kernel, from the shape of its weights. None for other operators, or if it is not known."""
    if operator.name not in _KERNEL_DIMENSIONS or len(operator.inputs) < 2:
        return None
    kernel = (operator.inputs[1].type.shape or ())[_KERNEL_DIMENSIONS[operator.name]]
    return kernel if kernel and None not in kernel else None
