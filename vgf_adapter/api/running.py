"""`vgf_adapter.run` and `vgf_adapter.prepare`"""

from __future__ import annotations

import contextlib
import math
import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vgf_adapter.accuracy.request import Labels
from vgf_adapter.api.output_folder import OutputFolder
from vgf_adapter.api.sources import InputShapes, ModelSource, ReadOptions, open_model, source_path
from vgf_adapter.errors import UsageError
from vgf_adapter.execution import runner
from vgf_adapter.execution.backends import BackendChoice, BackendName
from vgf_adapter.execution.expectations import Expected, Limits
from vgf_adapter.execution.feeding import Arrays, ArraySource, input_arrays, named_files, read_arrays
from vgf_adapter.execution.interface import entry_to_run, interface, kept_tensors
from vgf_adapter.execution.obstacles import require_room, require_runnable
from vgf_adapter.execution.push_constants import PushConstants
from vgf_adapter.execution.recording import RunRequest, record_run
from vgf_adapter.execution.run_result import RunResult
from vgf_adapter.execution.runner import Progress, Runner, State
from vgf_adapter.execution.stepping import OperatorFailedError
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir import Entry, Model
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.lookup import select_method
from vgf_adapter.parser.loading import Decoder
from vgf_adapter.support.files import STANDARD_OUTPUT, refuse_inputs
from vgf_adapter.support.own_process import collector_paused

PAGE_NAME = "report.html"
_SEEDS = range(1 << 32)


class RunOptions(NamedTuple):
    """What `run` is asked for, as the user gave it."""

    inputs: Arrays | None = None
    seed: int | None = None
    expect: Arrays | None = None
    limits: Limits = Limits()
    keep: Sequence[str] = ()
    folder: str | None = None
    report_file: str = STANDARD_OUTPUT
    """Where the caller will write the report. It must be none of the files that are read."""
    with_page: bool = False
    samples: Arrays | None = None
    labels: Labels | None = None
    holds_outputs: bool = True
    """Whether the outputs of all samples are kept in memory, if there is no folder for them."""
    max_values: int | None = None
    """How many values of a constant the page may hold, if the user has said."""
    backend: BackendChoice = BackendChoice()


class FinishedRun(NamedTuple):
    """A run's result, and its HTML page if that was asked for."""

    result: RunResult
    page: bytes | None


def run(
    source: ModelSource,
    inputs: Arrays | None = None,
    *,
    samples: Arrays | None = None,
    labels: Labels | None = None,
    seed: int | None = None,
    expect: Arrays | None = None,
    tolerance: float = 0,
    rtol: float = 0,
    min_sqnr: float | None = None,
    keep: str | Sequence[str] = (),
    output: str | os.PathLike[str] | None = None,
    backend: BackendName = "auto",
    push_constants: PushConstants | None = None,
    decoder: Decoder = "native",
    input_shapes: InputShapes | None = None,
    method: str | None = None,
) -> RunResult:
    """Runs a model on Arm's reference model, or on Vulkan if it has a shader, and measures its tensors.

    `inputs` and `expect` are arrays or the paths of `.npy` and `.npz` files: one, a list, or a mapping by name.
    `expect` may also name inner tensors and modules, or be a folder. With no inputs, or with a `seed`, those that are
    not given are random. `keep` lists the nodes or modules whose results are wanted besides the outputs, or is `all`.
    They are written to the folder `output`, or else held in memory; either way, `RunResult.numpy` gives them.
    `push_constants` are bytes, an array or a file, or a mapping of those by segment.

    `samples` takes the place of `inputs`, with one more leading axis or as a folder. `expect` and the outputs then
    have that axis too, and `labels` may give each sample's class.

    A broken run-time rule is a finding. So is an element that is off by more than `tolerance` plus `rtol` times the
    expected one, and a tensor whose SQNR is below `min_sqnr` decibels. Raises `UsageError` for a model or an input that
    cannot run, and `ToolError` if the backend is missing, crashes or hangs.
    """
    folder = None if output is None else os.fspath(output)
    options = RunOptions(inputs, seed, expect, Limits(tolerance, rtol, min_sqnr), _as_list(keep), folder)
    options = options._replace(samples=samples, labels=labels, backend=BackendChoice(backend, push_constants))
    return run_model(source, options, ReadOptions(decoder, input_shapes, method)).result


def prepare(
    source: ModelSource,
    *,
    backend: BackendName = "auto",
    push_constants: PushConstants | None = None,
    decoder: Decoder = "native",
    input_shapes: InputShapes | None = None,
    method: str | None = None,
) -> PreparedModel:
    """Reads a model once, to be run many times. Use it in a `with` block, so that its temporary files go."""
    model = open_model(source, ReadOptions(decoder, input_shapes, method))
    return PreparedModel(model, source_path(source), BackendChoice(backend, push_constants))


class PreparedModel:
    """A model that keeps its mutable buffers and its variables from call to call, as it does on a device.

    Several threads may call one that has neither. `method` chooses among a program's methods for one call.
    """

    def __init__(self, model: Model, path: str, backend: BackendChoice) -> None:
        self._model = model
        self._backend = backend
        self._path = path
        self._state: State = {}
        self._runners: dict[tuple[Entry, tuple[tuple[int, ...], ...]], Runner] = {}
        self._runnable: set[Entry] = set()
        self._preparing = threading.Lock()
        self._files = contextlib.ExitStack()

    def __enter__(self) -> PreparedModel:
        return self

    def __exit__(self, _type: object, _error: object, _traceback: object) -> None:
        self.close()

    def __call__(self, *inputs: ArraySource, method: str | None = None) -> list[Array]:
        """The outputs, with nothing measured. A broken run-time rule raises `UsageError`, and changes no state."""
        entry = self._entry(method)
        arrays = input_arrays(read_arrays(inputs, interface(entry, "input")), entry, seed=None)
        try:
            return self._runner(entry, arrays).compute(arrays, state=self._state)
        except OperatorFailedError as error:
            where = f"{error.operator.name} {error.operator.id}"
            raise UsageError(f"on this input, {where} breaks a run-time rule: {error.reason}") from error

    def run(
        self,
        inputs: Arrays | None = None,
        *,
        seed: int | None = None,
        expect: Arrays | None = None,
        tolerance: float = 0,
        rtol: float = 0,
        min_sqnr: float | None = None,
        keep: str | Sequence[str] = (),
        method: str | None = None,
    ) -> RunResult:
        """One call, with every tensor measured as `vgf_adapter.run` does it."""
        options = RunOptions(inputs, seed, expect, Limits(tolerance, rtol, min_sqnr), _as_list(keep))
        _require_valid(options)
        return self._record(options, method, _Store(), None)[0]

    def reset(self) -> None:
        """Puts every buffer and variable back to its initial value."""
        self._state.clear()

    def close(self) -> None:
        """Removes the temporary files. A later call would write them again."""
        self._runners.clear()
        self._files.close()

    def _entry(self, method: str | None) -> Entry:
        entry = entry_to_run(select_method(self._model, method))
        if entry not in self._runnable:
            require_runnable(self._model, entry, self._path, self._backend.is_vulkan(entry))
            # Random inputs are made before the run looks at sizes.
            require_room(entry)
            self._runnable.add(entry)
        return entry

    def _runner(self, entry: Entry, arrays: Sequence[Array]) -> Runner:
        shapes = tuple(array.shape for array in arrays)
        with self._preparing:
            if (entry, shapes) not in self._runners:
                prepared = runner.prepare(self._model, entry, shapes, self._backend)
                self._runners[entry, shapes] = self._files.enter_context(prepared)
            return self._runners[entry, shapes]

    def _record(
        self, options: RunOptions, method: str | None, store: _Store, progress: Progress | None
    ) -> tuple[RunResult, Model]:
        """The result, and the model with the sizes that it ran at."""
        entry = self._entry(method)
        inputs = interface(entry, "input")
        given = read_arrays(options.inputs, inputs)
        seed = 0 if options.seed is None and not given else options.seed
        arrays = input_arrays(given, entry, seed)
        ready = self._runner(entry, arrays)
        request = RunRequest(
            inputs=arrays,
            seed=seed if len(given) < len(inputs) else None,
            expected=Expected(options.expect, ready.entry),
            limits=options.limits,
            kept=kept_tensors(ready.entry, options.keep),
            state=self._state,
        )
        for name in options.keep:
            ready.require_shown(kept_tensors(ready.entry, [name]), "--keep")
        for inner in request.expected.inner:
            keys = [(match.graph.id, value.id) for match in inner.matches for value in match.tensors]
            ready.require_shown(keys, "--expect")
        return record_run(ready, request, store, progress), ready.model


def run_model(
    source: ModelSource, options: RunOptions, reading: ReadOptions, progress: Progress | None = None
) -> FinishedRun:
    """One run from the initial state. Every argument is checked first, so that a mistake costs no time."""
    _require_valid(options)
    with collector_paused(), contextlib.ExitStack() as stack:
        given = options.inputs, options.expect, options.samples, options.backend.push_constants
        read_files = [source_path(source), *(file for each in given for file in named_files(each))]
        read_files += [os.fspath(options.labels)] if isinstance(options.labels, str | os.PathLike) else []
        refuse_inputs(options.report_file, read_files)
        store = _Store()
        if options.folder is not None:
            folder = OutputFolder(options.folder, "run", source_path(source), read_files)
            store = _Store(stack.enter_context(folder), options.folder)
        model = open_model(source, reading)
        if options.samples is None:
            prepared = stack.enter_context(PreparedModel(model, source_path(source), options.backend))
            result, model = prepared._record(options, None, store, progress)
        else:
            from vgf_adapter.accuracy.sample_runs import SampleRequest, run_samples

            stacks = options.holds_outputs or options.folder is not None
            request = SampleRequest(
                options.samples, options.labels, options.expect, options.limits, options.keep, stacks, options.backend
            )
            result, model = run_samples(model, source_path(source), request, store, progress)
        if not options.with_page:
            return FinishedRun(result, None)

        from vgf_adapter.export.html.run_page import run_page

        page = run_page(model, result, options.max_values)
        if store.folder:
            store.folder.write(PAGE_NAME, [page])
        return FinishedRun(result, page)


def _as_list(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _require_valid(options: RunOptions) -> None:
    if options.seed is not None and not _SEEDS.start <= options.seed < _SEEDS.stop:
        raise UsageError(f"the seed is {options.seed}; it must be 0 to {_SEEDS[-1]:,}")
    if options.samples is not None and (options.inputs is not None or options.seed is not None):
        raise UsageError("--samples gives every input, so it takes no --input and no --seed")
    if options.labels is not None and options.samples is None:
        raise UsageError("--labels needs samples to run the model on; give them with --samples")
    tolerance, rtol, min_sqnr = options.limits
    for name, limit in (("tolerance", tolerance), ("relative tolerance", rtol)):
        if not limit >= 0:
            raise UsageError(f"the {name} is {limit}; it must be 0 or more")
    if math.isinf(rtol) or not math.isfinite(min_sqnr or 0):
        raise UsageError("--rtol and --min-sqnr take finite numbers")
    if options.limits != Limits() and options.expect is None:
        option = "--tolerance" if tolerance else "--rtol" if rtol else "--min-sqnr"
        raise UsageError(f"{option} needs arrays to compare the outputs with; give them with --expect")
    if options.folder in ("", STANDARD_OUTPUT) or (options.folder and Path(options.folder).is_file()):
        raise UsageError("the output must name a folder", path=options.folder)


class _Store:
    """Keeps tensors in the output folder if there is one, and otherwise in memory."""

    def __init__(self, folder: OutputFolder | None = None, path: str = "") -> None:
        self.folder = folder
        self._path = Path(path).absolute()

    def save(self, name: str, tensor: Tensor) -> tuple[str | None, Callable[[], Array]]:
        if self.folder is None:
            return None, tensor.array().copy
        file = self.folder.write(f"{name}.npy", tensor.npy_chunks())
        return file, partial(np.load, self._path / file)
