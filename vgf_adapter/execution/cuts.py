"""Plans a run: which operators lie between the tensors that are given and those that are wanted, and in what steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.interface import TensorKey, delegate_arguments, tensor_results
from vgf_adapter.ir import Graph, Operator, Value
from vgf_adapter.ir.graph import Branch
from vgf_adapter.transforms.variables import feeding_writers

Stages = Callable[[Graph], Sequence[Sequence[Operator]]]
"""Gives a graph's operators in the groups that are computed at once."""


class Cut(NamedTuple):
    """What a run is asked for. Runs with the same cut share a plan."""

    given: frozenset[TensorKey]
    wanted: frozenset[TensorKey]
    is_whole: bool
    """Whether the operators that no wanted tensor depends on run too, as they do on a device."""
    is_watched: bool


class Step(NamedTuple):
    """One call of a method, or TOSA operators that a backend computes at once."""

    operators: tuple[Operator, ...]
    results: tuple[Value, ...]
    """Those that must be written. The others never leave the step."""
    last_read: Sequence[str] = ()
    """The ids of the results, its own or earlier ones, that no later step reads."""


class Plan:
    """The steps of one cut. Raises `UsageError` if a wanted tensor depends on an input that is not given."""

    def __init__(self, cut: Cut, entry: Graph, delegates: Mapping[Operator, Graph], stages: Stages) -> None:
        self.cut = cut
        self.delegates = delegates
        """The graph that runs for each delegate call."""
        self.shown = {entry, *delegates.values()}
        """The graphs whose tensors can be given, wanted and watched. A region's cannot, as it may run many times."""
        self._stages = stages
        self._chosen: set[Operator] = set()
        self._steps: dict[Graph, list[Step]] = {}
        needed = self._choose(entry, set())
        for port in entry.inputs:
            if port.resource.id in needed and (entry.id, port.resource.id) not in cut.given:
                raise UsageError(f"the tensors that are wanted depend on {port.resource.id}, which is not given")

    def steps(self, graph: Graph) -> list[Step]:
        """Those of the entry's graph, a delegate or a region."""
        if graph not in self._steps:
            self._steps[graph] = self._plan(graph)
        return self._steps[graph]

    def _choose(self, graph: Graph, needed: set[str]) -> set[str]:
        """Goes back from the tensors that are needed, and gives the ids of all that it meets and that are not given."""
        given = _ids_in(graph, self.cut.given)
        needed = (needed | _ids_in(graph, self.cut.wanted)) - given
        writers, conditions = feeding_writers(graph), branch_conditions(graph)
        for operator in reversed(graph.operators):
            reads = operator.inputs
            is_needed = self.cut.is_whole or any(value.id in needed for value in operator.outputs)
            if callee := self.delegates.get(operator):
                outputs = zip(callee.outputs, operator.outputs, strict=True)
                inner = self._choose(callee, {port.resource.origin.id for port, value in outputs if value.id in needed})
                arguments = zip(callee.inputs, delegate_arguments(operator), strict=True)
                reads = [value for port, value in arguments if port.resource.id in inner]
                is_needed = is_needed or bool(inner)
            if is_needed or operator in self._chosen:
                self._chosen.update([operator], writers.get(operator, ()))
                deciding = conditions[operator.call.branch] if operator.call else []
                needed |= {value.id for value in reads + [value for value, _ in deciding]} - given
        return needed

    def _plan(self, graph: Graph) -> list[Step]:
        is_shown, given = graph in self.shown, _ids_in(graph, self.cut.given)
        lasting = {value.id for value in _lasting_values(graph)}
        needed = lasting | _ids_in(graph, self.cut.wanted)
        steps: list[Step] = []
        for operators in reversed(self._groups(graph, given)):
            operands = [value for operator in with_shape_operators(graph, operators) for value in operator.inputs]
            results = tensor_results(operators)
            if not (is_shown and self.cut.is_watched):
                inner = {value.id for value in operands} - needed
                results = [value for value in results if value.id not in inner]
            entering = [value for value in entering_values(graph, operators) if value.origin.producer]
            last_read = {value.id for value in entering + results} - lasting
            steps.append(Step(operators, tuple(results), sorted(last_read)))
            lasting |= last_read
            needed |= last_read
        return steps[::-1]

    def _groups(self, graph: Graph, given: set[str]) -> list[tuple[Operator, ...]]:
        """The chosen operators of each stage. Stages lie where they do for any cut, so that cuts share most steps."""
        groups: list[list[Operator]] = []
        for stage in self._stages(graph):
            groups.append([])
            for operator in stage:
                if (operator in self._chosen or graph not in self.shown) and not _computes_shape(operator):
                    groups[-1].append(operator)
                    # It runs for another of its results, and later operators must read the one that is given.
                    if given and any(value.id in given for value in operator.outputs):
                        groups.append([])
        return [tuple(group) for group in groups if group]


def _lasting_values(graph: Graph) -> list[Value]:
    """Its outputs, and what it leaves in its buffers."""
    buffers = [resource.origin for resource in graph.resources if resource.buffer and resource.source]
    return [port.resource.origin for port in graph.outputs] + buffers


def branch_conditions(graph: Graph) -> dict[Branch | None, list[tuple[Value, bool]]]:
    """For each branch of a `torch.cond`, the conditions that lead into it, outermost first, and what each must be."""
    conditions: dict[Branch | None, list[tuple[Value, bool]]] = defaultdict(list)
    for operator in reversed(graph.operators):
        if operator.call and operator.call.kind == "cond":
            for when in (True, False):
                conditions[Branch(operator.id, when)] = [*conditions[operator.call.branch], (operator.inputs[0], when)]
    return conditions


def _computes_shape(operator: Operator) -> bool:
    """A shape cannot pass from one step to the next, so each step that needs it computes it again."""
    return any(value.type.dtype == "shape" for value in operator.outputs)


def with_shape_operators(graph: Graph, operators: Sequence[Operator]) -> list[Operator]:
    """The operators, and those that compute the shapes that they read, in program order."""
    needed, waiting = set(operators), list(operators)
    while waiting:
        for value in waiting.pop().inputs:
            if value.type.dtype == "shape" and value.producer and value.producer not in needed:
                needed.add(value.producer)
                waiting.append(value.producer)
    return list(operators) if len(needed) == len(operators) else [each for each in graph.operators if each in needed]


def entering_values(graph: Graph, operators: Sequence[Operator]) -> list[Value]:
    """The tensors that a step's operators read from outside it, each once. Constants are not among them."""
    inside = dict.fromkeys(with_shape_operators(graph, operators))
    origins = [value.origin for operator in inside for value in operator.inputs]
    return list({each.id: each for each in origins if each.constant is None and each.producer not in inside}.values())


def _ids_in(graph: Graph, keys: Collection[TensorKey]) -> set[str]:
    return {tensor_id for graph_id, tensor_id in keys if graph_id == graph.id}
