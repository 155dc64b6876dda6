"""Places every operator in a module, from debug info and else from its neighbours.

Exporters get three things wrong. They leave the parts of a decomposed operator, such as LayerNorm's mean, with the
root's module or none. They give a quantised activation, a TABLE, no module. And when they merge equal operators of
several modules, the one that is left keeps the module of the first.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from vgf_adapter.ir.graph import Graph, Operator, Value
from vgf_adapter.ir.location import SourceLocation

_CONVERSIONS = frozenset(("RESHAPE", "TRANSPOSE", "RESCALE", "CAST", "PAD", "SLICE", "TILE", "IDENTITY"))
_PYTORCH_OWN_CLASSES = "torch.nn."


class SourceModule(NamedTuple):
    """A PyTorch module, or one level of another producer's location names."""

    path: str
    """Such as `blocks.0.attn`, or `stem/conv`."""
    class_name: str
    """Empty for a location name."""


ModuleStack = tuple[SourceModule, ...]
"""The modules around an operator, outermost first. The root is left out, so its own operators have `()`."""


def operator_modules(graph: Graph) -> dict[Operator, ModuleStack]:
    """The modules around each operator of a graph, in program order. Without debug info, all are `()`."""
    operators = graph.operators
    stated = stated_modules(operators)
    if not any(stated.values()):
        return dict.fromkeys(operators, ())
    flow = _Dataflow(graph)
    for operator in _wrongly_at_root(flow, stated):
        del stated[operator]
    placed = _follow_users(flow, stated)
    for operator in operators:
        if operator.name == "TABLE" and operator not in stated:
            placed[operator] = _place_activation(flow, operator, placed)
        elif operator not in placed:
            placed[operator] = _producer_modules(flow, operator, placed) or ()
    return {operator: placed[operator] for operator in operators}


def stated_modules(operators: list[Operator]) -> dict[Operator, ModuleStack]:
    """What the debug info says, for the operators of which it says anything."""
    located = {operator: operator.location for operator in operators if operator.location is not None}
    name_uses = Counter(location.names[0] for location in located.values() if location.names)
    pytorch_stack, named_stack = cache(_pytorch_stack), cache(_named_stack)
    stated = {}
    for operator, location in located.items():
        if location.modules:
            stated[operator] = pytorch_stack(location.modules)
        elif location.names:
            # The last part of a name is the operation itself: a module only if it became several operators.
            stack = named_stack(location.names[0])
            stated[operator] = stack if name_uses[location.names[0]] > 1 else stack[:-1]
    return stated


def common_modules(stacks: Iterable[ModuleStack]) -> ModuleStack:
    """The modules that are around all of one or more stacks."""
    first, *others = set(stacks)
    depth = len(first)
    for other in others:
        while other[:depth] != first[:depth]:
            depth -= 1
    return first[:depth]


def _pytorch_stack(modules: tuple[tuple[str, str], ...]) -> ModuleStack:
    """A module that calls itself is listed once."""
    classes = {path: class_name for path, class_name in modules if path}
    return tuple(SourceModule(path, class_name) for path, class_name in classes.items())


def _named_stack(name: str) -> ModuleStack:
    parts = [part for part in name.split("/") if part]
    return tuple(SourceModule("/".join(parts[: depth + 1]), "") for depth in range(len(parts)))


class _Dataflow:
    """Who feeds whom in one graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.operators = graph.operators
        self.from_constants: set[Operator] = set()
        """The operators whose result does not depend on an input of the graph."""
        for operator in self.operators:
            if not self.activations(operator):
                self.from_constants.add(operator)

    def activations(self, operator: Operator) -> list[Value]:
        """Its inputs that depend on an input of the graph, each where it first appears."""
        origins = [value.origin for value in operator.inputs]
        return [value for value in origins if value.constant is None and value.producer not in self.from_constants]

    def users(self, operator: Operator) -> list[Operator]:
        """The operators that read any of its results."""
        return [use.operator for value in operator.outputs for use in self.graph.users(value)]

    def is_bypassed(self, operator: Operator) -> bool:
        """Whether an operator that uses its result also reads its input, each perhaps through a RESCALE."""
        own_inputs = set(self.activations(operator))
        users = self.users(operator)
        users += [later for user in users if user.name == "RESCALE" for later in self.users(user)]
        for user in users:
            inputs = self.activations(user)
            rescales = [value.producer for value in inputs if value.producer and value.producer.name == "RESCALE"]
            inputs += [value for rescale in rescales for value in self.activations(rescale)]
            if own_inputs.intersection(inputs):
                return True
        return False


def _wrongly_at_root(flow: _Dataflow, stated: dict[Operator, ModuleStack]) -> list[Operator]:
    """The operators that name the root only because an exporter's pass lost their module."""
    at_root = [op for op, stack in stated.items() if not stack and op.location and op.location.modules]
    if not at_root:
        return []
    # What the root's own code does has a line of that code, if anything has.
    if any(_has_line(operator.location) for operator in stated):
        return [operator for operator in at_root if not _has_line(operator.location)]

    # Otherwise the sign is a module that reads one tensor twice: by itself, and through these operators.
    suspects = set(at_root)
    sure = {operator: stack for operator, stack in stated.items() if operator not in suspects}
    would_join = _follow_users(flow, sure)
    read_by = {(value, stack) for operator, stack in sure.items() for value in flow.activations(operator)}
    lost: dict[Operator, None] = {}
    for operator in at_root:
        module = would_join.get(operator)
        inputs = flow.activations(operator)
        if module and (not inputs or any(value.producer in lost or (value, module) in read_by for value in inputs)):
            lost[operator] = None
    return list(lost)


def _has_line(location: SourceLocation | None) -> bool:
    return location is not None and location.line is not None


def _follow_users(flow: _Dataflow, stated: dict[Operator, ModuleStack]) -> dict[Operator, ModuleStack]:
    """An operator with no module, or one that prepares an input for several, goes to the module around its users."""
    placed = dict(stated)
    preparing = _preparing_inputs(flow, stated)
    for operator in reversed(flow.operators):
        if operator in stated and operator not in preparing:
            continue
        users = [user for user in flow.users(operator) if user in placed]
        around_users = [placed[user] for user in users]
        if operator not in stated:
            if users:
                placed[operator] = common_modules(around_users)
        # A result that its own module does not use is that module's output, as a Flatten's RESHAPE is.
        elif any(_is_within(stated.get(user, placed[user]), stated[operator]) for user in users):
            placed[operator] = common_modules([stated[operator], *around_users])
    return placed


def _preparing_inputs(flow: _Dataflow, stated: dict[Operator, ModuleStack]) -> set[Operator]:
    """The operators that only convert a constant or an input of their module. Exporters merge these."""
    preparing = set()
    for operator, stack in stated.items():
        if stack and (operator.name in _CONVERSIONS or operator in flow.from_constants):
            producers = [value.producer for value in flow.activations(operator) if value.producer]
            if all(each in preparing or not _is_within(stated.get(each, ()), stack) for each in producers):
                preparing.add(operator)
    return preparing


def _producer_modules(flow: _Dataflow, operator: Operator, placed: dict[Operator, ModuleStack]) -> ModuleStack | None:
    producers = [value.producer for value in flow.activations(operator)]
    return next((placed[producer] for producer in producers if producer is not None and producer in placed), None)


def _place_activation(flow: _Dataflow, table: Operator, placed: dict[Operator, ModuleStack]) -> ModuleStack:
    """A TABLE finishes what comes before it, unless it is a step of a larger activation."""
    before, after = _producer_modules(flow, table, placed), placed.get(table)
    if before is None:
        return after or ()
    # In a SiLU, the product that follows reads the TABLE's input too.
    if after is not None and flow.is_bypassed(table):
        return after
    if after is not None and _is_within(after, before):
        return before
    # PyTorch's own modules, such as Linear, do not end with an activation: it is the next child of their parent.
    return before[:-1] if before and before[-1].class_name.startswith(_PYTORCH_OWN_CLASSES) else before


def _is_within(inner: ModuleStack, outer: ModuleStack) -> bool:
    return inner[: len(outer)] == outer
