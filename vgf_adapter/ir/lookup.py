"""Finds what a user's name stands for: a method, a node id, a module path, a tensor, an input or an output."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from vgf_adapter.errors import UsageError
from vgf_adapter.ir.graph import Graph, Operator, Port, Resource, Value
from vgf_adapter.ir.model import Model
from vgf_adapter.ir.source_modules import operator_modules
from vgf_adapter.ir.walk import operators_of
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import listed

MAX_NAME = 100
"""A message shows this much of a name."""


class Match(NamedTuple):
    """What a name stands for in one graph: some operators, or some resources."""

    graph: Graph
    operators: Sequence[Operator] = ()
    """In program order. The name of a tensor stands for its producer."""
    resources: Sequence[Resource] = ()
    result: Value | None = None
    """If the name is that of one result of an operator."""
    module_depth: int | None = None
    """How many modules are around a module. None for anything else."""

    @property
    def is_module(self) -> bool:
        """Whether the name is a module's path."""
        return self.module_depth is not None

    @property
    def node_ids(self) -> list[str]:
        """Those of its operators and resources."""
        return [operator.id for operator in self.operators] + [resource.id for resource in self.resources]

    @property
    def tensors(self) -> list[Value]:
        """Its results in program order, or what its resources hold. A module's results are those that leave it."""
        if self.result is not None:
            return [self.result]
        results = [value for operator in self.operators for value in operator.outputs]
        if self.is_module:
            inside, outputs = set(self.operators), {port.resource.origin for port in self.graph.outputs}
            results = [
                value
                for value in results
                if value in outputs or any(use.operator not in inside for use in self.graph.users(value))
            ]
        return results + [resource.origin for resource in self.resources]


class Names:
    """Every name that a user can give to a part of some graphs.

    A node id comes before a module of the same name, that before a tensor, and that before an input or an output.
    `ports_first` puts the inputs and outputs before all else.
    """

    def __init__(self, graphs: Iterable[Graph], *, ports_first: bool = False) -> None:
        self._graphs = list(graphs)
        self._matches: dict[str, list[Match]] = {}
        for graph in self._graphs:
            for name, match in _names_in(graph, ports_first).items():
                self._matches.setdefault(name, []).append(match)

    def knows(self, name: str) -> bool:
        """Whether the name stands for anything."""
        return bool(self.find(name))

    def find(self, name: str) -> list[Match]:
        """A match for each graph that has the name. `GRAPH/NAME` looks in that graph alone."""
        if name in self._matches or "/" not in name:
            return self._matches.get(name, [])
        return [
            match
            for graph in self._graphs
            for match in self._matches.get(name.removeprefix(f"{graph.id}/"), ())
            if match.graph is graph
        ]

    def require(self, name: str, option: str) -> list[Match]:
        """As `find`, but raises `UsageError` if nothing matches. `option` is how it was given, such as `--keep`."""
        if matches := self.find(name) or self.find(name.strip()):
            return matches
        raise UsageError(f"{option} {quoted(name)}: the model has no such node or module{self.suggestion(name)}")

    def suggestion(self, name: str) -> str:
        """The end of a message about a name that matches nothing. A node id that is nearly the same is no hint."""
        named = [(each, match) for each, matches in self._matches.items() for match in matches]
        operators = [operator for _, operator in operators_of(self._graphs)]
        of_that_kind = [operator for operator in operators if operator.name == name.upper()]
        hint = did_you_mean(name, (each for each, match in named if match.is_module))
        if not hint and not of_that_kind:
            hint = did_you_mean(name, (each for each, match in named if each not in match.node_ids[:1]))
        if hint or not operators:
            return hint
        return f"; a node goes by its id, such as {quoted((of_that_kind or operators)[0].id)}"


def port_names(port: Port, role: str, position: int) -> list[str]:
    """All that an option may call an input or an output, the surest first: its name, its node id and its position."""
    return [port.name, port.resource.id, f"{role}_{position}", str(position)]


def port_positions(ports: Sequence[Port], role: str) -> dict[str, list[int]]:
    """The positions that each name stands for among inputs or outputs, as `role` says. Several may share a name."""
    found: dict[str, list[int]] = {}
    for names in zip(*(port_names(port, role, position) for position, port in enumerate(ports)), strict=True):
        surer = {"", *found}
        for position, name in enumerate(names):
            if name not in surer:
                found.setdefault(name, []).append(position)
    return found


def did_you_mean(name: str, known: Iterable[str], least_likeness: float = 0.6) -> str:
    """The end of a message that names the closest of `known`, or nothing if none is close."""
    import difflib

    spellings = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name[:MAX_NAME].lower(), spellings, n=1, cutoff=least_likeness)
    return f"; did you mean {quoted(spellings[close[0]])}?" if close else ""


def quoted(name: str) -> str:
    """A name as a message shows it."""
    return repr(shortened(name, MAX_NAME))


def _names_in(graph: Graph, ports_first: bool) -> dict[str, Match]:
    tensors = {
        name: Match(graph, [operator], result=value)
        for operator in graph.operators
        for value in operator.outputs
        for name in (value.name, value.id)
    }
    members: dict[str, list[Operator]] = {}
    modules = {}
    for operator, stack in operator_modules(graph).items():
        for depth, module in enumerate(stack):
            if module.path not in modules:
                modules[module.path] = Match(graph, members.setdefault(module.path, []), module_depth=depth)
            members[module.path].append(operator)
    nodes = {operator.id: Match(graph, [operator]) for operator in graph.operators}
    nodes |= {resource.id: Match(graph, resources=[resource]) for resource in graph.resources}
    held: dict[str, list[Resource]] = {}
    for port in graph.inputs + graph.outputs:
        held.setdefault(port.name, []).append(port.resource)
    ports = {name: Match(graph, resources=resources) for name, resources in held.items()}
    names = ports | tensors | modules | nodes | (ports if ports_first else {})
    names.pop("", None)
    return names


def select_method(model: Model, name: str | None) -> Model:
    """A model with only that method, which it shares with the given one. None selects all."""
    if name is None:
        return model
    if not model.methods:
        raise UsageError("only an ExecuTorch program has methods; leave out --method")
    entries = [entry for entry in model.entries if entry.name == name]
    if not entries:
        names = listed([shortened(entry.name, MAX_NAME) for entry in model.entries], 20)
        raise UsageError(f"the program has no method {name!r}; it has {names}")
    return replace(model, entries=entries)
