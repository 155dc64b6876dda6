"""The backend that computes TOSA operators with Arm's `tosa_reference_model`.

That program holds every result in memory until it ends, and names no operator when it fails. So a graph is cut into
stages, each of which is one call. They bound its memory, show progress, and can be halved until the operator at fault
is alone.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.errors import ToolError, UsageError
from vgf_adapter.execution.accumulators import can_overflow, overflow
from vgf_adapter.execution.cuts import Step, entering_values, with_shape_operators
from vgf_adapter.execution.interface import tensor_results
from vgf_adapter.execution.regions import (
    can_hand_over,
    follow,
    graph_of,
    loops_in,
    needs_attention,
    variables_within,
    with_variables,
    with_whole_loops,
)
from vgf_adapter.execution.stepping import Frame, OperatorFailedError
from vgf_adapter.execution.tensors import Tensor, Workspace, element_bytes
from vgf_adapter.ir import Graph, Operator, Value
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.processes import Finished, try_program
from vgf_adapter.support.units import listed
from vgf_adapter.transforms.tosa_terms import in_tosa_terms
from vgf_adapter.vendor_tools.catalogue import REFERENCE_MODEL
from vgf_adapter.vendor_tools.locating import INSTALL, environment_without_debugger, find, other_copy_note
from vgf_adapter.writer.tosa_files import graph_chunks

_STAGE_BYTES = 12 << 20
"""Each call has a cost of its own, but the last stage's tensors are measured only after it has ended."""
_STAGE_OPERATORS = 400
_MAX_TRACED_TURNS = 200
_MAX_RANK = 6
_BROKEN_RULE = re.compile(r"^REQUIRE\(\) fails AT .*\n(.*)", re.MULTILINE)
_REFUSAL = re.compile(r"^(?:\w*ERROR_IF\(\) fails|LEVEL_CHECK\(\) fails|FATAL ERROR) AT .*\n(.*)", re.MULTILINE)
_FUNCTION_PREFIX = re.compile(r"^(?:(?:Op\w+(?: failure)?|[\w:]+\(\)|apply_\w+):\s*)+")
_MAX_MESSAGE = 300
_SPEED_SETTINGS = {
    # Its OpenMP library would see us at work as a call starts, and keep to fewer cores for all of that call.
    "KMP_DYNAMIC_MODE": "thread_limit",
    # Its idle threads would spin on the core on which we measure the stage before.
    "OMP_WAIT_POLICY": "passive",
    # It holds every result, so most of its memory is new. Taken in huge pages, that costs far fewer page faults.
    "GLIBC_TUNABLES": f"glibc.malloc.hugetlb=1:glibc.malloc.top_pad={64 << 20}",
}
"""Defaults for the program's environment. A system that does not know one ignores it."""


class _Stage(NamedTuple):
    """A TOSA file. Its inputs are the tensors and then the variables, and its outputs the results and then those."""

    path: Path
    input_names: list[str]
    output_names: list[str]
    tensors: list[Value]
    variables: list[str]


class _Failure(NamedTuple):
    reason: str
    is_broken_rule: bool
    """Whether the data broke one of TOSA's run-time rules. If not, the program refused the graph or crashed."""


class ReferenceModel:
    """Writes the file of each stage when a run first needs it, and keeps it in the workspace for later runs."""

    def __init__(self, workspace: Workspace, draft: bool) -> None:
        self.device: str | None = None
        self._workspace = workspace
        self._draft = draft
        self._environment = _SPEED_SETTINGS | environment_without_debugger(workspace.new_path(".bin"))
        self._program: str | None = None
        self._written: dict[tuple[tuple[Operator, ...], tuple[Value, ...]], _Stage] = {}
        self._writing = threading.Lock()

    def prepare(self, graph: Graph) -> Graph:
        """The graph in TOSA's terms."""
        return in_tosa_terms(graph)

    def shows(self, _value: Value) -> bool:
        """It can give every result."""
        return True

    def notes(self) -> list[str]:
        """Says so if the program is not the tested one."""
        return list(filter(None, [other_copy_note(REFERENCE_MODEL)])) if self._program else []

    def stages(self, graph: Graph) -> list[list[Operator]]:
        """An operator that we may have to act on is a stage by itself."""
        stages: list[list[Operator]] = []
        room = -1
        for operator in graph.operators:
            weights = [value for value in operator.inputs if value.constant]
            size = sum(value.type.byte_size or 0 for value in operator.outputs + weights)
            is_alone = needs_attention(operator) or can_overflow(operator)
            if is_alone or size > room or len(stages[-1]) == _STAGE_OPERATORS:
                stages.append([])
                room = _STAGE_BYTES
            stages[-1].append(operator)
            room = -1 if is_alone else room - size
        return stages

    def compute(self, frame: Frame, step: Step, following: Step | None) -> None:
        """Raises `ToolError` if the program is missing, crashes or takes too long."""

        def meanwhile() -> None:
            if following is not None and not needs_attention(following.operators[0]):
                self._stage(frame, following)
            frame.run.catch_up()

        first, results = step.operators[0], list(map(frame.tensor, step.results))
        if needs_attention(first) and not can_hand_over(frame, first):
            follow(frame, first)
        elif failure := self._call(frame, step, meanwhile) or _overflow(frame, first):
            self._narrow_down(frame, step.operators, failure)
            return
        _require_written(results)
        frame.run.finish(results)

    def _narrow_down(self, frame: Frame, operators: tuple[Operator, ...], failure: _Failure) -> None:
        """Runs each half of a stage that has failed, until one operator is left."""
        if middle := len(operators) // 2:
            for half in (operators[:middle], operators[middle:]):
                self.compute(frame, Step(half, tuple(tensor_results(half))), None)
            return
        (operator,) = operators
        if failure.is_broken_rule:
            if operator.subgraphs:
                # This raises the failure at the operator within, if it comes early enough.
                follow(frame, operator, _MAX_TRACED_TURNS)
            raise OperatorFailedError(failure.reason, frame.graph, operator)
        where = f"{operator.name} {operator.id}"
        rank = max((len(value.type.shape or ()) for value in operator.inputs + operator.outputs), default=0)
        if rank > _MAX_RANK:
            reason = f"{where} has a tensor of rank {rank}, and the reference model takes at most {_MAX_RANK}"
            raise UsageError(f"cannot run: {reason}")
        raise ToolError(f"at {where}, {failure.reason}")

    def _stage(self, frame: Frame, step: Step) -> _Stage:
        key = step.operators, step.results
        if key not in self._written:
            with self._writing:
                if key not in self._written:
                    self._written[key] = self._write(frame, step)
        return self._written[key]

    def _write(self, frame: Frame, step: Step) -> _Stage:
        for value in step.results:
            element_bytes(value.type.dtype)
        tensors, variables = entering_values(frame.graph, step.operators), variables_within(step.operators)
        graph = graph_of(frame.graph.id, with_shape_operators(frame.graph, step.operators), tensors, step.results)
        graph = with_variables(graph, {name: frame.run.variables[name].type for name in variables})
        path = self._workspace.new_path(".tosa")
        with path.open("wb") as file:
            file.writelines(graph_chunks(with_whole_loops(graph), self._draft))
        inputs, outputs = [port.name for port in graph.inputs], [port.name for port in graph.outputs]
        return _Stage(path, inputs, outputs, tensors, variables)

    def _call(self, frame: Frame, step: Step, meanwhile: Callable[[], None]) -> _Failure | None:
        self._program = self._program or find(REFERENCE_MODEL).path
        stage, folder = self._stage(frame, step), frame.run.workspace.folder
        variables = [frame.run.variables[name].path.name for name in stage.variables]
        description = {
            "tosa_file": os.path.relpath(stage.path, folder),
            "ifm_name": stage.input_names,
            "ifm_file": [frame.tensor(value).path.name for value in stage.tensors] + variables,
            "ofm_name": stage.output_names,
            "ofm_file": [frame.tensor(value).path.name for value in step.results] + variables,
        }
        (folder / "call.json").write_text(json.dumps(description), encoding="utf-8")
        # Without --terminate_early, it goes on to divide by zero or to read out of bounds.
        command = [self._program, "--test_desc", "call.json", "--tosa_level", "NONE", "--terminate_early"]
        advice = f"if it is not Arm's own build, {INSTALL}"
        if loops := loops_in(step.operators):
            advice = f"a WHILE_LOOP ({listed([loop.id for loop in loops], 3)}) may never end"
        finished = try_program(command, advice, folder=folder, environment=self._environment, meanwhile=meanwhile)
        return _failure(finished) if finished.status else None


def _overflow(frame: Frame, operator: Operator) -> _Failure | None:
    if not can_overflow(operator):
        return None
    broken = overflow(operator, [frame.array(value) for value in operator.inputs if value.type.dtype != "shape"])
    return _Failure(broken, is_broken_rule=True) if broken else None


def _require_written(results: Sequence[Tensor]) -> None:
    for tensor in results:
        if not tensor.path.is_file() or tensor.path.stat().st_size <= tensor.data_bytes:
            is_full = shutil.disk_usage(tensor.path.parent).free < tensor.data_bytes
            cause = "the disk is full (TMPDIR names another folder)" if is_full else "it reported no failure"
            raise ToolError(f"the reference model ended without writing all of {tensor.id}; {cause}")


def _failure(finished: Finished) -> _Failure:
    text = finished.errors[:65536].decode("utf-8", "replace")
    if broken := _BROKEN_RULE.search(text):
        return _Failure(_reason(broken[1]), is_broken_rule=True)
    if refusal := _REFUSAL.search(text):
        return _Failure(f"{finished.name} refused it: {_reason(refusal[1])}", is_broken_rule=False)
    return _Failure(finished.failure, is_broken_rule=False)


def _reason(line: str) -> str:
    return shortened(_FUNCTION_PREFIX.sub("", line.strip()).removesuffix("."), _MAX_MESSAGE)
