"""Runs one model on many samples, for `run --samples`.

Only the outputs are measured on every sample. The tensors are those of the one that has the most to show.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vgf_adapter.accuracy.output_errors import PooledError, SampleError, batch_size, require_fit, sample_error
from vgf_adapter.accuracy.request import Labels
from vgf_adapter.accuracy.sampled_model import SampledModel
from vgf_adapter.accuracy.samples import on_every_core, open_samples, read_labels
from vgf_adapter.conformance.findings import finding
from vgf_adapter.errors import UsageError
from vgf_adapter.execution.backends import BackendChoice
from vgf_adapter.execution.expectations import Expected, Limits, comparable, compare_output, is_quantised
from vgf_adapter.execution.feeding import Arrays, GivenArray, assign
from vgf_adapter.execution.interface import InterfaceTensor, kept_tensors
from vgf_adapter.execution.recording import RunRequest, TensorStore, record_run
from vgf_adapter.execution.run_result import OutputResult, RunResult
from vgf_adapter.execution.runner import Progress
from vgf_adapter.execution.statistics import Statistics, measure
from vgf_adapter.execution.stepping import OperatorFailedError
from vgf_adapter.execution.tensors import Tensor, temporary_workspace
from vgf_adapter.ir import Model, TensorType
from vgf_adapter.ir.arrays import Array
from vgf_adapter.support.units import listed, plural


class SampleRequest(NamedTuple):
    """What `run` is asked for, as the user gave it."""

    samples: Arrays
    labels: Labels | None
    expect: Arrays | None
    """The outputs of every sample, given as the samples are."""
    limits: Limits
    keep: Sequence[str]
    stacks_outputs: bool
    """Whether the outputs of all samples go to the store."""
    backend: BackendChoice


class _Outcome(NamedTuple):
    """One output on one sample."""

    type: TensorType
    statistics: Statistics
    error: SampleError
    """From the expected array, or else from itself."""
    is_compared: bool
    problem: str | None
    data: bytes


def run_samples(
    model: Model, path: str, request: SampleRequest, store: TensorStore, progress: Progress | None
) -> tuple[RunResult, Model]:
    """The result, and the model with the sizes of the sample whose tensors it has."""
    with ExitStack() as stack:
        sampled = SampledModel(model, stack, request.backend, path)
        return _SampleRuns(sampled, request, store, stack).run(progress or (lambda _: None))


class _SampleRuns:
    def __init__(self, model: SampledModel, request: SampleRequest, store: TensorStore, stack: ExitStack) -> None:
        self._model, self._request, self._store = model, request, store
        self._samples = stack.enter_context(open_samples(request.samples, model.inputs, request.labels))
        count = self._samples.length
        self._labels = None if request.labels is None else read_labels(request.labels, count)
        self._expected = None
        if request.expect is not None:
            self._expected = stack.enter_context(open_samples(request.expect, model.outputs))
            if self._expected.length != count:
                raise UsageError(f"--expect holds {plural(self._expected.length, 'sample')}, and --samples {count:,}")
        kept_tensors(model.entry, request.keep)
        workspace = stack.enter_context(temporary_workspace())
        self._stacks = [workspace.new_path(".bin") for _ in model.outputs]
        self._loaders: dict[int | str, Callable[[], Array]] = {}

    def run(self, progress: Progress) -> tuple[RunResult, Model]:
        rows: list[list[_Outcome]] = []
        for row in on_every_core(self._outcomes, range(self._samples.length)):
            if row is None:
                return self._in_full(len(rows), "the first that breaks a rule")
            if self._labels is not None and not rows:
                require_fit(self._labels, [each.error for each in row])
            for outcome, path in zip(row, self._stacks, strict=True):
                with path.open("ab") as file:
                    file.write(outcome.data)
            rows.append([each._replace(data=b"") for each in row])
            progress(len(rows) / (self._samples.length + 1))

        shown = max(range(len(rows)), key=lambda index: _gravity(rows[index]))
        result, model = self._in_full(shown, "the worst" if any(_gravity(rows[shown])) else "the first")
        if not result.passed:
            return result, model
        outputs, findings, notes = [], [], list(result.notes)
        for output, recorded, outcomes in zip(
            self._model.outputs, result.outputs, zip(*rows, strict=True), strict=True
        ):
            pooled = PooledError(output, [each.error for each in outcomes])
            problem = self._problem(outcomes, pooled)
            if problem:
                findings.append(finding("run.output", problem, self._model.entry.graph, output.node_id))
            outputs.append(self._output(recorded, outcomes, pooled, problem))
            notes += self._notes(outcomes, pooled)
        loaders = vars(result)["_loaders"] | self._loaders
        result = replace(result, outputs=tuple(outputs), findings=tuple(findings), notes=tuple(notes), loaders=None)
        return replace(result, status="fail" if findings else "pass", loaders=loaders), model

    def save(self, name: str, tensor: Tensor) -> tuple[str | None, Callable[[], Array]]:
        """As the store of the one run that is recorded in full, whose outputs give way to those of all samples."""
        if name in (f"output_{output.position}" for output in self._model.outputs):
            return None, tensor.array().copy
        return self._store.save(name, tensor)

    def _outcomes(self, index: int) -> list[_Outcome] | None:
        """None if the sample breaks a run-time rule."""
        arrays = self._model.arrays(self._samples.read(index))
        runner = self._model.runner(arrays)
        expected = assign(self._expected.read(index), self._model.outputs, "output") if self._expected else {}
        try:
            with runner.run(arrays) as tensors:
                pairs = zip(self._model.outputs, runner.outputs, strict=True)
                return [self._outcome(output, tensors[key], expected, batch_size(arrays)) for output, key in pairs]
        except OperatorFailedError:
            return None

    def _outcome(
        self, output: InterfaceTensor, tensor: Tensor, expected: Mapping[int, GivenArray], batch: int
    ) -> _Outcome:
        limits, wanted, problem, may_fit = self._request.limits, tensor, None, False
        with temporary_workspace() as workspace:
            if given := expected.get(output.position):
                array = comparable(given, tensor.type.dtype, str(output)).array
                # The least SQNR holds for all samples together.
                own_limits = limits._replace(min_sqnr=None if limits.min_sqnr is None else -math.inf)
                problem = compare_output(output, tensor, given._replace(array=array), own_limits).problem
                wanted = workspace.store(array, "fp32" if array.dtype.kind == "f" else "int64", tensor.graph, tensor.id)
                may_fit = is_quantised(tensor, array)
            error = sample_error(wanted, tensor, batch, looks_at_layout=False, may_fit=may_fit)
        data = tensor.path.read_bytes()[-tensor.data_bytes :] if self._request.stacks_outputs and tensor.size else b""
        return _Outcome(tensor.type, measure(tensor), error, given is not None, problem, data)

    def _in_full(self, index: int, why: str) -> tuple[RunResult, Model]:
        arrays = self._model.arrays(self._samples.read(index))
        runner = self._model.runner(arrays)
        for name in self._request.keep:
            runner.require_shown(kept_tensors(runner.entry, [name]), "--keep")
        kept = kept_tensors(runner.entry, self._request.keep)
        result = record_run(
            runner, RunRequest(arrays, None, Expected(None, runner.entry), Limits(), kept, {}), self, None
        )
        count = plural(self._samples.length, "sample")
        note = f"Of {count}, the tensors are those of {self._samples.name(index)}, {why}."
        loaders = vars(result)["_loaders"]
        changed = replace(result, samples=self._samples.length, notes=(note, *result.notes), loaders=loaders)
        return changed, runner.model

    def _problem(self, outcomes: Sequence[_Outcome], pooled: PooledError) -> str | None:
        if problems := [each.problem for each in outcomes if each.problem]:
            return problems[0] + (f"; {plural(len(problems), 'sample')} differ in all" if len(problems) > 1 else "")
        least, found = self._request.limits.min_sqnr, pooled.sqnr_db
        if least is not None and found is not None and found < least:
            return f"{pooled.output} has an SQNR of {found:.1f} dB over all samples, which is below {least:g} dB"
        return None

    def _output(
        self, recorded: OutputResult, outcomes: Sequence[_Outcome], pooled: PooledError, problem: str | None
    ) -> OutputResult:
        figures, position = pooled.distance(self._labels, is_old_reference=True), pooled.output.position
        ranges = [(each.statistics.minimum, each.statistics.maximum) for each in outcomes]
        extremes = [extreme for pair in ranges for extreme in pair if extreme is not None]
        result = replace(
            recorded,
            minimum=min(extremes, default=None),
            maximum=max(extremes, default=None),
            top1_accuracy=figures.top1_accuracy and figures.top1_accuracy[1],
        )
        if self._request.stacks_outputs and len({each.type for each in outcomes}) == 1:
            stacked = TensorType(recorded.dtype, (len(outcomes), *recorded.shape))
            tensor = Tensor(self._stacks[position], stacked, self._model.entry.graph, recorded.node_id)
            file, self._loaders[position] = self._store.save(f"output_{position}", tensor)
            self._loaders.setdefault(recorded.name, self._loaders[position])
            result = replace(result, file=file)
        if not outcomes[0].is_compared:
            return result
        return replace(
            result,
            as_expected=problem is None,
            largest_error=figures.largest_error,
            sqnr_db=figures.sqnr_db,
            worst_sample=figures.worst_sample,
            sample_sqnr_db=figures.sample_sqnr_db,
            top1_agreement=figures.top1_agreement,
        )

    def _notes(self, outcomes: Sequence[_Outcome], pooled: PooledError) -> Iterator[str]:
        if self._expected and not outcomes[0].is_compared:
            yield f"Not compared, as no array was given for it: {pooled.output}."
        if pooled.is_fitted:
            yield f"Quantised, so its SQNR is that after a scale and an offset were fitted: {pooled.output}."
        if self._request.stacks_outputs and len({each.type for each in outcomes}) > 1:
            yield f"Not written, as its size differs from sample to sample: {pooled.output}."
        if with_nan := [self._samples.name(index) for index, each in enumerate(outcomes) if each.statistics.nan_count]:
            yield f"There is NaN in {pooled.output} on {listed(with_nan, 5)}."


def _gravity(row: Sequence[_Outcome]) -> tuple[bool, bool, float]:
    """Orders the samples by how much is wrong with their outputs."""
    with np.errstate(all="ignore"):
        ratios = [float(np.float64(each.error.noise) / each.error.signal) for each in row if each.error.noise]
    return any(each.problem for each in row), any(each.statistics.nan_count for each in row), max(ratios, default=0)
