"""A model that is ready to run on any of some samples."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from vgf_adapter.accuracy.first_difference import CompleteRun
from vgf_adapter.errors import UsageError, VgfAdapterError
from vgf_adapter.execution.backends import BackendChoice
from vgf_adapter.execution.feeding import GivenArray, input_arrays
from vgf_adapter.execution.interface import entry_to_run, interface
from vgf_adapter.execution.obstacles import require_runnable
from vgf_adapter.execution.runner import Runner, prepare
from vgf_adapter.execution.stepping import OperatorFailedError
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir import Model
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.text import location_text


class SampledModel:
    """It is prepared once for each size of input, and its files go with `stack`. An error names the model."""

    def __init__(self, model: Model, stack: ExitStack, backend: BackendChoice, path: str | None = None) -> None:
        self.model = model
        self._backend = backend
        self._path = path or model.name
        with self._naming():
            self.entry = entry_to_run(model)
            self.is_on_vulkan = backend.is_vulkan(self.entry)
            require_runnable(model, self.entry, self._path, self.is_on_vulkan)
        self.inputs, self.outputs = interface(self.entry, "input"), interface(self.entry, "output")
        self._stack = stack
        self._runners: dict[tuple[tuple[int, ...], ...], Runner] = {}
        self._preparing = threading.Lock()

    def arrays(self, given: Sequence[GivenArray]) -> list[Array]:
        """One that fits each input."""
        with self._naming():
            return input_arrays(given, self.entry, seed=None)

    def runner(self, arrays: Sequence[Array]) -> Runner:
        """The one for inputs of their shapes."""
        shapes = tuple(array.shape for array in arrays)
        with self._naming(), self._preparing:
            if shapes not in self._runners:
                self._runners[shapes] = self._stack.enter_context(
                    prepare(self.model, self.entry, shapes, self._backend)
                )
            return self._runners[shapes]

    def notes(self) -> list[str]:
        """What a report must say of how the runs so far were computed."""
        return [note for runner in self._runners.values() for note in runner.notes()]

    def outputs_on(self, arrays: Sequence[Array], sample: str, stack: ExitStack) -> list[Tensor]:
        """Their files go with `stack`. `sample` is for messages."""
        runner = self.runner(arrays)
        with self._running(sample):
            tensors = stack.enter_context(runner.run(arrays))
        return [tensors[key] for key in runner.outputs]

    def complete_run(self, arrays: Sequence[Array], sample: str, stack: ExitStack) -> CompleteRun:
        """The same, but every tensor is kept."""
        runner = self.runner(arrays)
        in_order: list[Tensor] = []
        with self._running(sample):
            tensors = stack.enter_context(runner.run(arrays, [*runner.values, *runner.outputs], watch=in_order.append))
        return CompleteRun(runner.entry, in_order, [tensors[key] for key in runner.outputs])

    @contextmanager
    def _running(self, sample: str) -> Iterator[None]:
        with self._naming():
            try:
                yield
            except OperatorFailedError as error:
                operator = error.operator
                where = ", ".join(filter(None, (f"{operator.name} {operator.id}", location_text(operator))))
                raise UsageError(f"on {sample}, {where} breaks a run-time rule: {error.reason}") from error

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except VgfAdapterError as error:
            error.path = error.path or self._path
            raise
