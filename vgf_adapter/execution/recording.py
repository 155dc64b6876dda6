"""Runs one model, and gathers what the run shows into its result."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.conformance.gate import with_modules
from vgf_adapter.execution.entry import Entry, InterfaceTensor
from vgf_adapter.execution.expectations import compare_output
from vgf_adapter.execution.given_arrays import GivenArray
from vgf_adapter.execution.graphs import GraphWriter, OperatorFailedError
from vgf_adapter.execution.result import OutputResult, RunResult
from vgf_adapter.execution.runner import Progress, execute, temporary_workspace
from vgf_adapter.execution.survey import Survey
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.walk import walk
from vgf_adapter.support.units import listed
from vgf_adapter.vendor_tools.catalogue import REFERENCE_MODEL
from vgf_adapter.vendor_tools.lookup import other_copy_note


class TensorStore(Protocol):
    """Where the outputs and the kept tensors go, since the run's own files do not outlast it."""

    def save(self, name: str, tensor: Tensor) -> tuple[str | None, Callable[[], Array]]:
        """Gives the name of the tensor's file, if it gets one, and a way to read it back."""


@dataclass(frozen=True, slots=True)
class RunPlan:
    """A run whose arguments have all been checked."""

    entry: Entry
    """With every size known."""
    inputs: Sequence[Array]
    seed: int | None
    """None if no input is random."""
    expected: Mapping[int, GivenArray]
    """By the position of the output."""
    tolerance: float
    kept: Mapping[tuple[str, str], str]
    """As `keeping.kept_tensors` gives them."""


def record_run(plan: RunPlan, write_graph: GraphWriter, store: TensorStore, progress: Progress | None) -> RunResult:
    """A broken run-time rule is a finding of the result. Any other failure is raised."""
    return _Recorder(plan, store, progress).run(write_graph)


class _Recorder:
    def __init__(self, plan: RunPlan, store: TensorStore, progress: Progress | None) -> None:
        self._plan = plan
        self._store = store
        self._progress = progress
        self._survey = Survey()
        self._findings: list[Finding] = []
        self._loaders: dict[int | str, Callable[[], Array]] = {}
        self._done = 0
        self._total = len(plan.inputs) + plan.entry.result_count

    def run(self, write_graph: GraphWriter) -> RunResult:
        entry = self._plan.entry
        outputs = []
        with temporary_workspace() as workspace:
            try:
                tensors = execute(entry, self._plan.inputs, workspace, write_graph, self._watch)
            except OperatorFailedError as error:
                broken = finding("run.require", error.failure.reason, error.graph, error.operator)
                self._findings += with_modules(entry.model, [broken])
                notes = ["The run stopped there, so it has no outputs. The tensors are those that came before."]
            else:
                outputs = [self._output(*pair) for pair in zip(entry.interface("output"), tensors, strict=True)]
                notes = list(self._notes())
        if other_copy := other_copy_note(REFERENCE_MODEL):
            notes.append(other_copy)
        return RunResult(
            status="fail" if self._findings else "pass",
            findings=tuple(self._findings),
            method=entry.method.name if entry.method else None,
            seed=self._plan.seed,
            outputs=tuple(outputs),
            tensors=self._survey.results(),
            notes=tuple(notes),
            loaders=self._loaders,
        )

    def _watch(self, tensor: Tensor) -> None:
        file = None
        if name := self._plan.kept.get((tensor.graph.id, tensor.id)):
            file, self._loaders[name] = self._store.save(name, tensor)
        self._survey.add(tensor, file)
        self._done += 1
        if self._progress:
            self._progress(min(self._done / self._total, 1))

    def _output(self, output: InterfaceTensor, tensor: Tensor) -> OutputResult:
        file, loader = self._store.save(f"output_{output.position}", tensor)
        self._loaders[output.position] = loader
        self._loaders.setdefault(output.name, loader)
        distance = as_expected = None
        if expected := self._plan.expected.get(output.position):
            distance, problem = compare_output(output, tensor, expected, self._plan.tolerance)
            as_expected = problem is None
            if problem:
                self._findings.append(finding("run.output", problem, self._plan.entry.graph, output.node_id))
        statistics = self._survey.statistics(tensor)
        return OutputResult(
            name=output.name,
            node_id=output.node_id,
            dtype=tensor.type.dtype,
            shape=tensor.shape,
            minimum=statistics.minimum,
            maximum=statistics.maximum,
            file=file,
            as_expected=as_expected,
            largest_error=distance.largest_error if distance else None,
            sqnr_db=distance.sqnr_db if distance else None,
        )

    def _notes(self) -> Iterator[str]:
        entry, expected = self._plan.entry, self._plan.expected
        if warnings := [warning.message for warning in entry.model.warnings]:
            yield f"The reader warned: {listed(warnings, 3, '; ')}."
        uncompared = [str(output) for output in entry.interface("output") if output.position not in expected]
        if expected and uncompared:
            yield f"Not compared, as no array was given for it: {listed(uncompared, 8)}."
        if entry.method and not all(port.is_tensor for port in entry.method.outputs):
            yield "The method's results that are no tensors are left out, and the outputs are numbered without them."
        graphs = walk(entry.graphs)[::-1]
        if set(graphs) != set(entry.graphs):
            yield "The tensors inside COND_IF and WHILE_LOOP are not measured, only their results."
        if any(declaration.name == "VARIABLE" for graph in graphs for declaration in graph.declarations):
            yield "The model ran once, with each variable at its initial value."
