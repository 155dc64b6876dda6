"""Takes the steps of a plan. A method's calls are made here, and TOSA operators are left to a backend.

A method's tensors have PyTorch's shapes. A delegate and a view see their memory, which may be in another order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Protocol, cast

import numpy as np

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.cuts import Plan, Step, branch_conditions
from vgf_adapter.execution.interface import TensorKey, delegate_arguments, tensor_results
from vgf_adapter.execution.kernels import KernelFailedError, run_kernel
from vgf_adapter.execution.tensors import Tensor, Workspace
from vgf_adapter.ir import Graph, Operator, TensorType, Value
from vgf_adapter.ir.arrays import Array, numpy_type
from vgf_adapter.ir.constant import elements
from vgf_adapter.ir.types import in_memory_order

_ROWS_PER_READ = 32
"""To read one row of a table by itself takes about as long as to read this many at once."""


class OperatorFailedError(Exception):
    """The data broke a run-time rule at this operator, though all before it ran."""

    def __init__(self, reason: str, graph: Graph, operator: Operator) -> None:
        super().__init__(reason)
        self.reason = reason
        self.graph = graph
        self.operator = operator


class Backend(Protocol):
    """What computes a graph of TOSA operators."""

    device: str | None
    """The name of the Vulkan device, once one has run something."""

    def prepare(self, graph: Graph) -> Graph:
        """The graph in the form that it runs, with the same ids and interface."""

    def shows(self, value: Value, /) -> bool:
        """Whether it can give a result of a prepared graph, or be given one."""

    def notes(self) -> list[str]:
        """What a report must say of how the runs so far were computed."""

    def stages(self, graph: Graph) -> Sequence[Sequence[Operator]]:
        """The operators of a prepared graph or one of its regions, in the groups that it computes at once."""

    def compute(self, frame: Frame, step: Step, following: Step | None, /) -> None:
        """Writes the step's results that it shows, and hands them to `Run.finish`. Raises `OperatorFailedError`.

        Several threads may call it at once. While it waits, it may call `Run.catch_up` and get ready for `following`.
        """


@dataclass(slots=True)
class Run:
    """What every part of one run shares."""

    plan: Plan
    backend: Backend
    workspace: Workspace
    watch: Callable[[Tensor], None] | None
    given: dict[Graph, dict[str, Tensor]] = field(default_factory=dict)
    buffers: dict[str, Array] = field(default_factory=dict)
    """By node id, those that an earlier run has left a value in."""
    variables: dict[str, Tensor] = field(default_factory=dict)
    """By name. A variable's file exists once it has a value."""
    wanted: dict[TensorKey, Tensor] = field(default_factory=dict)
    """The wanted tensors that are there so far, in program order."""
    _unwatched: list[Tensor] = field(default_factory=list)
    _released: list[Tensor] = field(default_factory=list)

    def finish(self, tensors: Iterable[Tensor]) -> None:
        """Takes results whose files are whole."""
        for tensor in tensors:
            if tensor.key in self.plan.cut.wanted:
                self.wanted.setdefault(tensor.key, tensor)
            if tensor.graph in self.plan.shown:
                self._unwatched.append(tensor)

    def release(self, tensors: Iterable[Tensor]) -> None:
        """Takes tensors that nothing more will read. Their files go, unless the caller gave or wants them."""
        cut = self.plan.cut
        self._released += [tensor for tensor in tensors if tensor.key not in cut.wanted and tensor.key not in cut.given]

    def catch_up(self) -> None:
        """Our share of the work on earlier steps. It is put off so that it can be done while a backend is busy."""
        unwatched, released, self._unwatched, self._released = self._unwatched, self._released, [], []
        for tensor in unwatched:
            if self.watch:
                self.watch(tensor)
        for tensor in released:
            tensor.path.unlink(missing_ok=True)


class Frame:
    """One pass through one graph: the entry's, a delegate's or a region's."""

    def __init__(self, run: Run, graph: Graph, inputs: Mapping[str, Tensor]) -> None:
        self.run = run
        self.graph = graph
        self._given = run.given.get(graph, {})
        self._tensors = {**inputs, **self._given}
        self._fixed: dict[str, Tensor] = {}
        self._conditions = branch_conditions(graph)

    def take_steps(self) -> Frame:
        """Raises `OperatorFailedError`."""
        steps = self.run.plan.steps(self.graph)
        for step, following in zip_longest(steps, steps[1:]):
            first = step.operators[0]
            if first.call is None:
                self._name_results(step.operators)
                self.run.backend.compute(self, step, following)
            elif all(self.array(value).all() == when for value, when in self._conditions[first.call.branch]):
                self._make_call(first, first.call.kind)
                if first.call.kind != "delegate":
                    self.run.catch_up()
            self._tensors |= self._given
            self.run.release(self._tensors[tensor_id] for tensor_id in step.last_read if tensor_id in self._tensors)
        return self

    def has(self, value: Value) -> bool:
        """False for a tensor that lies outside the cut, or in a branch that was not taken."""
        return value.id in self._tensors or _is_fixed(value)

    def tensor(self, value: Value) -> Tensor:
        """A value as a file."""
        if value.id in self._tensors:
            return self._tensors[value.id]
        if value.id not in self._fixed:
            self._fixed[value.id] = self.run.workspace.store(self.array(value), value.type.dtype, self.graph, value.id)
        return self._fixed[value.id]

    def array(self, value: Value) -> Array:
        """A value in memory. Weights come straight from the model."""
        if value.id in self._tensors:
            return self._tensors[value.id].array()
        resource, constant = value.origin.resource, value.origin.constant
        if resource and resource.buffer:
            if resource.id in self.run.buffers:
                return _reshaped(self.run.buffers[resource.id], value.type, value.id)
            constant = resource.buffer.initial
        if constant:
            return self._from_memory(cast("Array", constant.numpy()), value)
        if resource and resource.fixed_value is not None:
            return np.array(resource.fixed_value)
        # It is scratch memory, or a buffer whose starting value the program does not store.
        shape = self.graph.details(value).max_shape or cast("tuple[int, ...]", value.type.shape)
        return np.zeros(shape, numpy_type(value.type.dtype))

    def _name_results(self, operators: Sequence[Operator]) -> None:
        """Gives each result the name of its file."""
        for operator in operators:
            sources = self.sources(operator.inputs)
            for value in tensor_results([operator]):
                path = self.run.workspace.new_path(".npy")
                self._tensors[value.id] = Tensor(path, value.type, self.graph, value.id, operator, sources)

    def sources(self, operands: Iterable[Value]) -> tuple[Tensor, ...]:
        """The `Tensor.sources` of a result that is computed from these."""
        tensors = [self._tensors[value.id] for value in operands if value.id in self._tensors]
        return tuple(source for tensor in tensors for source in (tensor.sources if tensor.is_copy else [tensor]))

    def _make_call(self, call: Operator, kind: str) -> None:
        if kind == "delegate":
            self._call_delegate(call, self.run.plan.delegates[call])
        elif kind == "kernel":
            try:
                arrays = run_kernel(call, self._looked_up(call) or [self.array(value) for value in call.inputs])
            except KernelFailedError as error:
                raise OperatorFailedError(error.reason, self.graph, call) from error
            for result, array in zip(call.outputs, arrays, strict=True):
                self._store(result, array, self.sources(call.inputs))
        elif kind == "view":
            (base,), (result,) = call.inputs, call.outputs
            self._store(result, self._from_memory(self._in_memory(base), result), self.sources([base]))
        else:
            count = len(call.outputs)
            # A move hands on its first operand. A `torch.cond` has its condition there, and then both sets of results.
            start = 0 if kind == "move" else 1 if self.array(call.inputs[0]).all() else 1 + count
            for result, operand in zip(call.outputs, call.inputs[start : start + count], strict=True):
                self._store(result, self.array(operand), self.sources([operand]))

    def _looked_up(self, call: Operator) -> list[Array] | None:
        """An embedding's operands, with only the rows that it takes of a stored table. That can be most of a file."""
        if call.name != "aten::embedding" or call.input_names != ("weight", "indices"):
            return None
        weight, indices = call.inputs[0], self.array(call.inputs[1])
        table, shape = weight.constant, weight.type.shape or ()
        if table is None or table.stored is None or table.splat or self.graph.details(weight).dim_order:
            return None
        rows, width = shape if len(shape) == 2 else (None, None)
        if not (rows and width and indices.dtype.kind == "i" and 0 < indices.size * _ROWS_PER_READ <= rows):
            return None
        if indices.min() < 0 or indices.max() >= rows:
            return None
        taken = np.stack([elements(table, index * width, width) for index in indices.ravel().tolist()])
        return [taken, np.arange(indices.size).reshape(indices.shape)]

    def _call_delegate(self, call: Operator, graph: Graph) -> None:
        inputs = {}
        for port, operand in zip(graph.inputs, delegate_arguments(call), strict=True):
            if self.has(operand):
                array = _reshaped(self._in_memory(operand), port.type, port.resource.id)
                tensor = self.run.workspace.store(array, port.type.dtype, graph, port.resource.id)
                tensor.sources, tensor.is_copy = self.sources([operand]), True
                inputs[tensor.id] = tensor
        callee = Frame(self.run, graph, inputs).take_steps()
        for port, result in zip(graph.outputs, call.outputs, strict=True):
            if callee.has(value := port.resource.origin):
                self._store(result, self._from_memory(callee.array(value), result), callee.sources([value]))
        self.run.release(callee._tensors.values())

    def _store(self, result: Value, array: Array, sources: tuple[Tensor, ...]) -> None:
        tensor = self.run.workspace.store(array, result.type.dtype, self.graph, result.id, result.producer, sources)
        self._tensors[result.id] = tensor
        self.run.finish([tensor])

    def _in_memory(self, value: Value) -> Array:
        """A tensor with its axes in the order of memory."""
        order = self.graph.details(value).dim_order
        return self.array(value).transpose(order) if order else self.array(value)

    def _from_memory(self, array: Array, value: Value) -> Array:
        """Elements that are in the order of memory, in PyTorch's shape."""
        order = self.graph.details(value).dim_order
        array = _reshaped(array, TensorType(value.type.dtype, in_memory_order(value.type.shape, order)), value.id)
        return array.transpose(np.argsort(order).tolist()) if order else array


def _is_fixed(value: Value) -> bool:
    """Whether a value is there without being given or computed, as a weight or a buffer is."""
    resource = value.origin.resource
    is_input = resource is not None and resource.role == "input" and resource.fixed_value is None
    return value.origin.producer is None and not is_input


def _reshaped(array: Array, wanted: TensorType, node_id: str) -> Array:
    if wanted.element_count is None:
        return array
    if wanted.element_count != array.size:
        raise UsageError(f"cannot run: {node_id} is {wanted}, but it is given {array.size:,} elements")
    return array.reshape(cast("tuple[int, ...]", wanted.shape))
