"""`vgf_adapter.run`"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vgf_adapter.api.output_folder import OutputFolder
from vgf_adapter.api.sources import InputShapes, ModelSource, ReadOptions, open_model, source_path
from vgf_adapter.errors import UsageError
from vgf_adapter.execution.expectations import expected_arrays
from vgf_adapter.execution.feeding import Arrays, input_arrays, read_arrays
from vgf_adapter.execution.interface import entry_to_run, interface, kept_tensors
from vgf_adapter.execution.obstacles import require_room, require_runnable
from vgf_adapter.execution.recording import RunRequest, record_run
from vgf_adapter.execution.run_result import RunResult
from vgf_adapter.execution.runner import Progress, prepare
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir import Entry, Model
from vgf_adapter.ir.arrays import Array
from vgf_adapter.parser.loading import Decoder
from vgf_adapter.support.collector import collector_paused
from vgf_adapter.support.files import STANDARD_OUTPUT, refuse_inputs

PAGE_NAME = "report.html"
_SEEDS = range(1 << 32)


class RunOptions(NamedTuple):
    """What `run` is asked for, as the user gave it."""

    inputs: Arrays | None = None
    seed: int | None = None
    expect: Arrays | None = None
    tolerance: float = 0
    keep: Sequence[str] = ()
    folder: str | None = None
    report_file: str = STANDARD_OUTPUT
    """Where the caller will write the report. It must be none of the files that are read."""
    with_page: bool = False


class FinishedRun(NamedTuple):
    """A run's result, and its HTML page if that was asked for."""

    result: RunResult
    page: bytes | None


def run(
    source: ModelSource,
    inputs: Arrays | None = None,
    *,
    seed: int | None = None,
    expect: Arrays | None = None,
    tolerance: float = 0,
    keep: str | Sequence[str] = (),
    output: str | os.PathLike[str] | None = None,
    decoder: Decoder = "native",
    input_shapes: InputShapes | None = None,
    method: str | None = None,
) -> RunResult:
    """Runs a model on Arm's reference model, and measures every tensor.

    `inputs` and `expect` are arrays or the paths of `.npy` and `.npz` files: one, a list, or a mapping by name.
    With no inputs, or with a `seed`, those that are not given are random. `keep` lists the node ids whose results
    are wanted besides the outputs, or is `all`. They are written to the folder `output`, or else held in memory;
    either way, `RunResult.numpy` gives them.

    A broken run-time rule, or an output that is off by more than `tolerance`, is a finding. Raises `UsageError` for a
    model or an input that cannot run, and `ToolError` if the reference model is missing, crashes or hangs.
    """
    nodes = [keep] if isinstance(keep, str) else keep
    options = RunOptions(inputs, seed, expect, tolerance, nodes, None if output is None else os.fspath(output))
    return run_model(source, options, ReadOptions(decoder, input_shapes, method)).result


def run_model(
    source: ModelSource, options: RunOptions, reading: ReadOptions, progress: Progress | None = None
) -> FinishedRun:
    """Checks every argument first, so that a mistake costs no time."""
    _require_valid(options)
    with collector_paused(), contextlib.ExitStack() as stack:
        read_files = [source_path(source), *_named_files(options.inputs), *_named_files(options.expect)]
        refuse_inputs(options.report_file, read_files)
        store = _Store()
        if options.folder is not None:
            folder = OutputFolder(options.folder, "run", source_path(source), read_files)
            store = _Store(stack.enter_context(folder), options.folder)
        model = open_model(source, reading)
        entry = entry_to_run(model)
        require_runnable(model, entry, source.name if isinstance(source, Model) else os.fspath(source))
        request = _request(entry, options)
        runner = stack.enter_context(prepare(model, entry, [array.shape for array in request.inputs]))
        result = record_run(runner, request, store, progress)
        if not options.with_page:
            return FinishedRun(result, None)

        from vgf_adapter.export.html.run_page import run_page

        page = run_page(runner.model, result)
        if store.folder:
            store.folder.write(PAGE_NAME, [page])
        return FinishedRun(result, page)


def _require_valid(options: RunOptions) -> None:
    if options.seed is not None and not _SEEDS.start <= options.seed < _SEEDS.stop:
        raise UsageError(f"the seed is {options.seed}; it must be 0 to {_SEEDS[-1]:,}")
    if not options.tolerance >= 0:
        raise UsageError(f"the tolerance is {options.tolerance}; it must be 0 or more")
    if options.tolerance and options.expect is None:
        raise UsageError("--tolerance needs arrays to compare the outputs with; give them with --expect")
    if options.folder in ("", STANDARD_OUTPUT) or (options.folder and Path(options.folder).is_file()):
        raise UsageError("the output must name a folder", path=options.folder)


def _named_files(arrays: Arrays | None) -> list[str]:
    """Every path that the arguments may stand for, as `FILE` or `NAME=FILE`."""
    given = arrays.values() if isinstance(arrays, Mapping) else arrays if isinstance(arrays, list | tuple) else [arrays]
    texts = [os.fspath(each) for each in given if isinstance(each, str | os.PathLike)]
    return [text[start + 1 :] for text in texts for start in range(-1, len(text)) if start < 0 or text[start] == "="]


def _request(entry: Entry, options: RunOptions) -> RunRequest:
    inputs, outputs = interface(entry, "input"), interface(entry, "output")
    given, expected = read_arrays(options.inputs, inputs), read_arrays(options.expect, outputs, others=inputs)
    seed = 0 if options.seed is None and not given else options.seed
    # Random inputs are made before the run looks at sizes.
    require_room(entry)
    return RunRequest(
        inputs=input_arrays(given, entry, seed),
        seed=seed if len(given) < len(inputs) else None,
        expected=expected_arrays(expected, outputs),
        tolerance=options.tolerance,
        kept=kept_tensors(entry, options.keep),
    )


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
