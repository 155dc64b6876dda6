"""Runs a model once, measures each tensor as it appears, and gathers the result."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from vgf_adapter.analysis.quantisation import own_zero_point
from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.conformance.gate import with_modules
from vgf_adapter.execution.expectations import Expected, Limits, compare_output
from vgf_adapter.execution.inner_tensors import InnerComparison
from vgf_adapter.execution.interface import InterfaceTensor, TensorKey, interface, shown_graphs
from vgf_adapter.execution.run_result import OutputResult, RunResult, TensorResult, UnmeasuredTensor
from vgf_adapter.execution.runner import Progress, Runner, State
from vgf_adapter.execution.statistics import Statistics, measure
from vgf_adapter.execution.stepping import OperatorFailedError
from vgf_adapter.execution.tensors import Tensor, value_limits
from vgf_adapter.ir import Parameter
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.text import attribute_text, location_text
from vgf_adapter.ir.types import QUANTISED_TYPES
from vgf_adapter.ir.walk import callees
from vgf_adapter.support.units import listed
from vgf_adapter.transforms.variables import variable_declarations


class TensorStore(Protocol):
    """Where the outputs and the kept tensors go, since the run's own files do not outlast it."""

    def save(self, name: str, tensor: Tensor) -> tuple[str | None, Callable[[], Array]]:
        """Gives the name of the tensor's file, if it gets one, and a way to read it back."""


@dataclass(frozen=True, slots=True)
class RunRequest:
    """A run whose arguments have all been checked."""

    inputs: Sequence[Array]
    seed: int | None
    """None if no input is random."""
    expected: Expected
    limits: Limits
    kept: Mapping[TensorKey, str]
    """As `kept_tensors` gives them."""
    state: State
    """What earlier runs have left in the buffers and variables. This run updates it."""


def record_run(runner: Runner, request: RunRequest, store: TensorStore, progress: Progress | None) -> RunResult:
    """A broken run-time rule is a finding of the result. Any other failure is raised."""
    return _Recorder(runner, request, store, progress).run()


class _Recorder:
    def __init__(self, runner: Runner, request: RunRequest, store: TensorStore, progress: Progress | None) -> None:
        self._runner = runner
        self._request = request
        self._store = store
        self._progress = progress
        self._survey = _Survey()
        self._inner = InnerComparison(request.expected, runner.entry, request.limits)
        self._findings: list[Finding] = []
        self._loaders: dict[int | str, Callable[[], Array]] = {}
        self._fitted: list[str] = []
        self._done = 0

    def run(self) -> RunResult:
        runner, entry = self._runner, self._runner.entry
        outputs, has_ended = [], False
        state_notes = [] if self._request.state else list(self._state_notes())
        try:
            with runner.run(self._request.inputs, watch=self._watch, state=self._request.state) as tensors:
                pairs = zip(interface(entry, "output"), runner.outputs, strict=True)
                outputs = [self._output(output, tensors[key]) for output, key in pairs]
            notes, has_ended = [*self._notes(), *state_notes], True
        except OperatorFailedError as error:
            broken = finding("run.require", error.reason, error.graph, error.operator)
            self._findings += with_modules(runner.model, [broken])
            notes = ["The run stopped there, so it has no outputs. The tensors are those that came before."]
        expected, differences = self._inner.results(has_ended)
        first = next((each.name for each in expected if each.as_expected is False), None)
        # What comes first in the model explains what comes after it.
        self._findings[:0] = differences
        notes += runner.notes()
        return RunResult(
            status="fail" if self._findings else "pass",
            findings=tuple(self._findings),
            method=entry.name if entry.graph.is_method else None,
            seed=self._request.seed,
            outputs=tuple(outputs),
            tensors=self._survey.results(),
            notes=tuple(notes),
            expected=tuple(expected),
            first_difference=first,
            device=runner.backend.device,
            unmeasured=tuple(UnmeasuredTensor(*key) for key in runner.unmeasured),
            loaders=self._loaders,
        )

    def _watch(self, tensor: Tensor) -> None:
        file = None
        if name := self._request.kept.get(tensor.key):
            file, self._loaders[name] = self._store.save(name, tensor)
            self._loaders.setdefault(tensor.id, self._loaders[name])
        self._survey.add(tensor, file)
        self._inner.watch(tensor)
        self._done += 1
        if self._progress:
            self._progress(min(self._done / len(self._runner.values), 1))

    def _output(self, output: InterfaceTensor, tensor: Tensor) -> OutputResult:
        file, loader = self._store.save(f"output_{output.position}", tensor)
        self._loaders[output.position] = loader
        self._loaders.setdefault(output.name, loader)
        distance = as_expected = None
        if expected := self._request.expected.outputs.get(output.position):
            distance, problem, fitted = compare_output(output, tensor, expected, self._request.limits)
            if fitted:
                self._fitted.append(str(output))
            as_expected = problem is None
            if problem:
                self._findings.append(finding("run.output", problem, self._runner.entry.graph, output.node_id))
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
        entry, expected = self._runner.entry, self._request.expected.outputs
        if warnings := [warning.message for warning in self._runner.model.warnings]:
            yield f"The reader warned: {listed(warnings, 3, '; ')}."
        uncompared = [str(output) for output in interface(entry, "output") if output.position not in expected]
        if expected and uncompared:
            yield f"Not compared, as no array was given for it: {listed(uncompared, 8)}."
        if self._fitted:
            yield f"Quantised, so compared once a scale and an offset were fitted: {listed(self._fitted, 8)}."
        if numbers := [self._number_text(each) for each in entry.outputs if not each.is_tensor]:
            yield f"The outputs are numbered without the results that are no tensors: {listed(numbers, 8)}."
        if self._request.seed is not None and (bounded := [each for each in entry.inputs if each.max_shape]):
            sizes = [f"{each.node_id} is {each.type}" for each in bounded]
            yield f"The program takes inputs of several sizes. Here, {listed(sizes, 8)}."
        if any(callees(graph) for graph in shown_graphs(entry) if not graph.is_method):
            yield "The tensors inside COND_IF and WHILE_LOOP are not measured, only their results."

    def _number_text(self, result: Parameter) -> str:
        graph = self._runner.graph
        (value,) = (resource.origin for resource in graph.resources if resource.id == result.node_id)
        computed = [each.minimum for each in self._survey.results() if (each.graph, each.id) == (graph.id, value.id)]
        return f"{result.node_id} is {attribute_text(computed[0] if computed else result.value)}"

    def _state_notes(self) -> Iterator[str]:
        entry = self._runner.entry
        if variable_declarations(entry.graphs):
            yield "The model ran once, with each variable at its initial value."
        if entry.buffers:
            unstored = [buffer.name or buffer.node_id for buffer in entry.buffers if buffer.initial is None]
            zeros = f" The program stores none for {listed(unstored, 3)}, so we took zeros." if unstored else ""
            yield f"The method ran once, with each mutable buffer at its initial value.{zeros}"


_KINDS = ("nan", "infinity", "constant", "saturated", "coarse")
"""The gravest first."""
_MASKING = ("SELECT", "PAD", "aten::where", "aten::masked_fill", "aten::full", "aten::full_like", "aten::scalar_tensor")
"""These can only put in an infinity that the model holds, as attention does where it is masked."""
_SATURATED_SHARE = 0.1
_COARSE_VALUES = 8
_TELLING_SIZE = 64
"""In a smaller tensor, few values or a large share at a limit can be chance."""


class _Suspicion(NamedTuple):
    kind: str
    text: str
    weight: float
    """Orders those of one kind, the greatest first."""


class _Survey:
    """Holds figures only, so its memory does not grow with the tensors' sizes."""

    def __init__(self) -> None:
        self._ranked: list[tuple[tuple[int, float], TensorResult]] = []
        self._statistics: dict[Tensor, Statistics] = {}
        self._kinds: dict[Tensor, set[str]] = {}
        self._from_inputs: set[Tensor] = set()

    def add(self, tensor: Tensor, file: str | None) -> None:
        """Measures a tensor. Those that it was computed from must have been added."""
        figures = self.statistics(tensor)
        if tensor.operator is None or self._from_inputs.intersection(tensor.sources):
            self._from_inputs.add(tensor)
        suspicions = _suspicions(tensor, figures, tensor in self._from_inputs)
        self._kinds[tensor] = {suspicion.kind for suspicion in suspicions}
        inherited = {kind for source in tensor.sources for kind in self._kinds.get(source, ())}
        if tensor.operator is not None and tensor.operator.name in _MASKING:
            inherited.add("infinity")
        first = next((each for each in suspicions if each.kind not in inherited), None)
        at_limits = (figures.at_least_limit + figures.at_greatest_limit) / max(tensor.size, 1)
        result = TensorResult(
            id=tensor.id,
            graph=tensor.graph.id,
            node_id=tensor.node_id,
            op=tensor.operator.name if tensor.operator else None,
            source=location_text(tensor.operator) if tensor.operator else None,
            dtype=tensor.type.dtype,
            shape=tensor.shape,
            minimum=figures.minimum,
            maximum=figures.maximum,
            distinct=figures.distinct,
            share_at_limits=None if tensor.type.dtype == "bool" else at_limits,
            nan_count=figures.nan_count,
            infinity_count=figures.infinity_count,
            suspicion=first.text if first else None,
            file=file,
        )
        self._ranked.append(((_KINDS.index(first.kind), -first.weight) if first else (len(_KINDS), 0), result))

    def statistics(self, tensor: Tensor) -> Statistics:
        """The figures of a tensor, which is read only the first time."""
        if tensor not in self._statistics:
            self._statistics[tensor] = measure(tensor)
        return self._statistics[tensor]

    def results(self) -> tuple[TensorResult, ...]:
        """The suspicious ones first, the gravest of them leading; then the rest in program order."""
        return tuple(result for _, result in sorted(self._ranked, key=lambda entry: entry[0]))


def _suspicions(tensor: Tensor, figures: Statistics, is_from_inputs: bool) -> list[_Suspicion]:
    found = []
    if figures.nan_count:
        found.append(_Suspicion("nan", f"{figures.nan_count:,} NaN", 0))
    if figures.infinity_count:
        found.append(_Suspicion("infinity", f"{figures.infinity_count:,} infinite", 0))
    if tensor.size < _TELLING_SIZE or not is_from_inputs or tensor.type.dtype == "bool":
        return found
    if figures.distinct == 1 and not found:
        found.append(_Suspicion("constant", "every element is the same", 0))
    if tensor.type.dtype in QUANTISED_TYPES:
        clipped = figures.at_greatest_limit + (figures.at_least_limit if _clips_below(tensor) else 0)
        if (share := clipped / tensor.size) >= _SATURATED_SHARE:
            found.append(_Suspicion("saturated", f"saturated: {share:.0%} clipped", share))
        if figures.distinct <= _COARSE_VALUES:
            found.append(_Suspicion("coarse", f"only {figures.distinct} values", -figures.distinct))
    return found


def _clips_below(tensor: Tensor) -> bool:
    """After a ReLU, the least value stands for zero, and half of a healthy tensor has it. Its zero point tells.

    Only an operator that changes the scale can clip. The zero points of any other, such as a pool, may be left at 0.
    """
    zero_point = own_zero_point(tensor.operator) if tensor.operator else None
    return zero_point is not None and zero_point != value_limits(tensor.type.dtype)[0]
