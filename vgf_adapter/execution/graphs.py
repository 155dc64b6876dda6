"""Runs one graph, stage by stage, and finds the operator at which a run fails."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple, cast

from vgf_adapter.errors import ToolError, UsageError
from vgf_adapter.execution.accumulators import can_overflow, overflow
from vgf_adapter.execution.long_loops import with_whole_loops
from vgf_adapter.execution.reference_model import Failure, ReferenceModel, describe
from vgf_adapter.execution.regions import follow, operators_within
from vgf_adapter.execution.stages import computes_shape, needs_attention, stage_graph, stage_ranges
from vgf_adapter.execution.tensors import Tensor, Workspace, element_bytes
from vgf_adapter.execution.variables import VARIABLE_ACCESSES, Variables
from vgf_adapter.ir import Graph, Operator, Value
from vgf_adapter.ir.arrays import Array
from vgf_adapter.support.units import listed

GraphWriter = Callable[[Graph], Iterator[bytes]]
"""Gives the TOSA file for a graph that is in TOSA's terms."""

_MAX_TRACED_TURNS = 200


@dataclass(frozen=True, slots=True)
class Session:
    """What every part of one run shares."""

    workspace: Workspace
    reference_model: ReferenceModel
    variables: Variables
    write_graph: GraphWriter
    watch: Callable[[Tensor], None]
    """Is given each input and result once, in program order."""
    keeps_files: bool
    """If not, a tensor's file is removed when it has been watched and no later operator reads it."""


class OperatorFailedError(Exception):
    """This operator failed, though all before it ran."""

    def __init__(self, failure: Failure, graph: Graph, operator: Operator) -> None:
        super().__init__(failure.reason)
        self.failure = failure
        self.graph = graph
        self.operator = operator


class _Call(NamedTuple):
    description: Path
    results: list[Tensor]


def run_graph(session: Session, graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The outputs of a valid graph that is in TOSA's terms and has static shapes. Raises `OperatorFailedError`."""
    return _GraphRun(session, graph, inputs).run()


class _GraphRun:
    def __init__(self, session: Session, graph: Graph, inputs: Sequence[Tensor]) -> None:
        self._session = session
        self._graph = graph
        self._operators = graph.operators
        self._tensors = {port.resource.id: tensor for port, tensor in zip(graph.inputs, inputs, strict=True)}
        self._calls: dict[range, _Call] = {}
        self._unwatched: list[Tensor] = []
        self._finished_with: list[Tensor] = []

    def run(self) -> list[Tensor]:
        stages = stage_ranges(self._graph)
        self._plan_results()
        last_reads = self._last_reads()
        try:
            for stage, following in zip_longest(stages, stages[1:]):
                first = self._operators[stage.start]
                if needs_attention(first) and not self._can_hand_over(first):
                    self._follow(first)
                else:
                    self._run_stage(stage, following)
                self._finished_with += [tensor for place in stage for tensor in last_reads.get(place, ())]
        except OperatorFailedError:
            self._catch_up()
            raise
        self._catch_up()
        return [self._tensor(port.resource.origin) for port in self._graph.outputs]

    def _plan_results(self) -> None:
        """Every result gets its file's name now, so that a stage can be written before the one before it has run."""
        for operator in self._operators:
            sources = tuple(self._tensors[value.id].origin for value in operator.inputs if value.id in self._tensors)
            for value in _tensor_results([operator]):
                element_bytes(value.type.dtype)
                path = self._session.workspace.new_path(".npy")
                self._tensors[value.id] = Tensor(path, value.type, self._graph, value.id, operator, sources)

    def _last_reads(self) -> dict[int, list[Tensor]]:
        """The results that nothing needs after each operator."""
        if self._session.keeps_files:
            return {}
        places = {}
        for place, operator in enumerate(self._operators):
            for value in operator.inputs + operator.outputs:
                if value.producer and value.id in self._tensors:
                    places[value.id] = place
        measured = [value for operator in self._operators if computes_shape(operator) for value in operator.inputs]
        for value in measured + [port.resource.origin for port in self._graph.outputs]:
            places.pop(value.id, None)
        by_place: dict[int, list[Tensor]] = {}
        for tensor_id, place in places.items():
            by_place.setdefault(place, []).append(self._tensors[tensor_id])
        return by_place

    def _can_hand_over(self, operator: Operator) -> bool:
        return self._session.variables.can_lend(operator) and not any(map(can_overflow, operators_within(operator)))

    def _follow(self, operator: Operator) -> None:
        self._catch_up()
        if operator.name not in VARIABLE_ACCESSES:
            self._follow_regions(operator)
        elif broken := self._session.variables.access(operator, *self._operands_and_results(operator)):
            raise OperatorFailedError(Failure(broken, is_broken_rule=True), self._graph, operator)
        self._unwatched += map(self._tensor, operator.outputs)

    def _follow_regions(self, operator: Operator, most_turns: int | None = None) -> None:
        if not all(has_static_shapes(region) for _, region in operator.subgraphs):
            raise UsageError(f"cannot run: the sizes within {operator.name} {operator.id} are not all known")
        run_region = partial(run_graph, replace(self._session, watch=lambda _: None, keeps_files=False))
        follow(operator, *self._operands_and_results(operator), self._session.workspace, run_region, most_turns)

    def _operands_and_results(self, operator: Operator) -> tuple[list[Tensor], list[Tensor]]:
        return list(map(self._tensor, operator.inputs)), list(map(self._tensor, operator.outputs))

    def _overflow(self, operator: Operator) -> Failure | None:
        if not can_overflow(operator):
            return None
        arrays = [self._tensor(value).array() for value in operator.inputs if value.type.dtype != "shape"]
        broken = overflow(operator, arrays)
        return Failure(broken, is_broken_rule=True) if broken else None

    def _run_stage(self, stage: range, following: range | None = None) -> None:
        def meanwhile() -> None:
            if following is not None and not needs_attention(self._operators[following.start]):
                self._calls[following] = self._write_call(following)
            self._catch_up()

        operators = self._operators[stage.start : stage.stop]
        if all(map(computes_shape, operators)):
            return
        call = self._calls.pop(stage, None) or self._write_call(stage)
        failure = self._session.reference_model.evaluate(call.description, meanwhile, _loop_advice(operators))
        call.description.with_suffix(".tosa").unlink()
        call.description.unlink()
        failure = failure or self._overflow(operators[0])
        if failure is None:
            _require_written(call.results)
            self._unwatched += call.results
        elif len(stage) > 1:
            self._run_stage(stage[: len(stage) // 2])
            self._run_stage(stage[len(stage) // 2 :])
        else:
            (operator,) = operators
            if failure.is_broken_rule and operator.subgraphs:
                # This raises the failure at the operator within, if it comes early enough.
                self._follow_regions(operator, _MAX_TRACED_TURNS)
            raise OperatorFailedError(failure, self._graph, operator)

    def _write_call(self, stage: range) -> _Call:
        operators = self._operators[stage.start : stage.stop]
        wanted = _tensor_results(operators)
        part, files = self._session.variables.lend(stage_graph(self._graph, operators, wanted))
        inputs, outputs = (
            {port.name: files.get(port.name) or self._tensors[port.name].path for port in ports}
            for ports in (part.inputs, part.outputs)
        )
        graph_file = self._session.workspace.new_path(".tosa")
        description = describe(graph_file, self._session.write_graph(with_whole_loops(part)), inputs, outputs)
        return _Call(description, [self._tensors[value.id] for value in wanted])

    def _catch_up(self) -> None:
        """Our share of the work on earlier stages, which is done while the reference model runs the next."""
        for tensor in self._unwatched:
            self._session.watch(tensor)
        for tensor in self._finished_with:
            tensor.path.unlink()
        self._unwatched, self._finished_with = [], []

    def _tensor(self, value: Value) -> Tensor:
        if value.constant is not None and value.id not in self._tensors:
            array = cast("Array", value.constant.numpy())
            self._tensors[value.id] = self._session.workspace.store(array, value.type.dtype, self._graph, value.id)
        return self._tensors[value.id]


def has_static_shapes(graph: Graph) -> bool:
    """Whether the size of every input and result is known."""
    results = [value for operator in graph.operators for value in operator.outputs]
    types = [port.type for port in graph.inputs] + [value.type for value in results]
    return all(each.element_count is not None for each in types)


def _tensor_results(operators: list[Operator]) -> list[Value]:
    return [value for operator in operators for value in operator.outputs if value.type.dtype != "shape"]


def _loop_advice(operators: list[Operator]) -> str | None:
    """The likeliest reason why a stage takes too long."""
    loops = [each for outer in operators for each in [outer, *operators_within(outer)] if each.name == "WHILE_LOOP"]
    return f"a WHILE_LOOP ({listed([loop.id for loop in loops], 3)}) may never end" if loops else None


def _require_written(results: list[Tensor]) -> None:
    for tensor in results:
        if not tensor.path.is_file() or tensor.path.stat().st_size <= tensor.data_bytes:
            is_full = shutil.disk_usage(tensor.path.parent).free < tensor.data_bytes
            cause = "the disk is full (TMPDIR names another folder)" if is_full else "it reported no failure"
            raise ToolError(f"the reference model ended without writing all of {tensor.id}; {cause}")
