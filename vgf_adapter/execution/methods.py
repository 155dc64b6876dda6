"""Runs a method of an ExecuTorch program: its VGF delegates, and the CPU calls that quantise and dequantise."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.graphs import Session, run_graph
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir import Graph, Method, Operator, TensorType, Value
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.types import is_float
from vgf_adapter.transforms.tosa_terms import in_tosa_terms


def is_runnable(call: Operator) -> bool:
    """Whether a call is a VGF delegate or a view, or quantises or dequantises with a fixed scale and zero point."""
    if call.is_view:
        return True
    delegate = call.delegate
    if delegate is not None:
        return delegate.graph is not None
    numbers = [call.attributes.get(name) for name in ("scale", "zero_point", "quant_min", "quant_max")]
    return call.is_quantising and len(call.outputs) == 1 and all(isinstance(each, int | float) for each in numbers)


def made_calls(method: Method) -> list[Operator]:
    """The calls of a method in order, without the delegates that nothing calls."""
    return [call for call in method.graph.operators if call.call and call.call.runs != "never"]


def run_method(session: Session, method: Method, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The outputs of a method whose calls are all runnable. Raises `OperatorFailedError`."""
    return _MethodRun(session, method, inputs).run()


class _MethodRun:
    """A method's tensors have PyTorch's shapes. A delegate sees their memory, which may be in another order."""

    def __init__(self, session: Session, method: Method, inputs: Sequence[Tensor]) -> None:
        self._session = session
        self._method = method
        self._tensors = {tensor.id: tensor for tensor in inputs}

    def run(self) -> list[Tensor]:
        for call in made_calls(self._method):
            for tensor in self._results(call):
                self._tensors[tensor.id] = tensor
                self._session.watch(tensor)
        return [self._tensor(port.resource.origin) for port in self._method.graph.outputs]

    def _results(self, call: Operator) -> list[Tensor]:
        delegate = call.delegate
        if delegate and delegate.graph:
            return self._delegate(call, delegate.graph)
        return [self._view(call) if call.is_view else self._convert(call)]

    def _tensor(self, value: Value) -> Tensor:
        if value.id not in self._tensors:
            constant = value.origin.constant
            array = constant.numpy() if constant else None
            if array is None:
                raise UsageError(f"the method reads {value.id}, whose value is not in the program, so it cannot run")
            self._tensors[value.id] = self._session.workspace.store(
                self._from_memory(array, value), value.type.dtype, self._method.graph, value.id
            )
        return self._tensors[value.id]

    def _view(self, view: Operator) -> Tensor:
        (operand,), (result,) = view.inputs, view.outputs
        base = self._tensor(operand)
        if base.size != result.type.element_count:
            raise UsageError(f"{view.id} is {result.type}, but its base is {base.type}, so it cannot run")
        return self._result(self._from_memory(self._to_memory(base.array(), operand), result), result, base)

    def _convert(self, call: Operator) -> Tensor:
        source, (result,) = self._tensor(call.inputs[0]), call.outputs
        numbers = cast("dict[str, float]", call.attributes)
        scale, zero_point = np.float32(numbers["scale"]), np.float32(numbers["zero_point"])
        values = source.array().astype(np.float32)
        with np.errstate(all="ignore"):
            if call.name.endswith("::dequantize_per_tensor"):
                array = (values - zero_point) * scale
            else:
                # ExecuTorch multiplies by the reciprocal, which can round another way than a division.
                steps = np.nan_to_num(np.rint(values * (np.float32(1) / scale))).astype(np.float64) + zero_point
                array = np.clip(steps, numbers["quant_min"], numbers["quant_max"])
        return self._result(np.asarray(array), result, source)

    def _delegate(self, call: Operator, source_graph: Graph) -> list[Tensor]:
        graph = in_tosa_terms(source_graph)
        if (len(call.inputs), len(call.outputs)) != (len(graph.inputs), len(graph.outputs)):
            raise UsageError(f"{call.id} and its VGF disagree on the number of tensors, so it cannot run")
        inputs = [
            self._as_delegate_sees(operand, port.type, graph, port.resource.id)
            for operand, port in zip(call.inputs, graph.inputs, strict=True)
        ]
        outputs = run_graph(self._session, graph, inputs)
        return [self._as_method_sees(tensor, result) for tensor, result in zip(outputs, call.outputs, strict=True)]

    def _as_delegate_sees(self, operand: Value, wanted: TensorType, graph: Graph, node_id: str) -> Tensor:
        tensor, order = self._tensor(operand), self._method.graph.details(operand).dim_order
        _require_same_memory(tensor, wanted)
        if order is None and tensor.type == wanted:
            return tensor
        array = self._to_memory(tensor.array(), operand).reshape(cast("tuple[int, ...]", wanted.shape))
        return self._session.workspace.store(array, wanted.dtype, graph, node_id, None, (tensor,))

    def _as_method_sees(self, tensor: Tensor, result: Value) -> Tensor:
        if self._method.graph.details(result).dim_order is None and tensor.type == result.type:
            return Tensor(tensor.path, tensor.type, self._method.graph, result.id, result.producer, (tensor,))
        if result.type.element_count is not None:
            _require_same_memory(tensor, result.type)
        return self._result(self._from_memory(tensor.array(), result), result, tensor)

    def _to_memory(self, array: Array, value: Value) -> Array:
        """A tensor in PyTorch's shape, with its axes in the order of memory."""
        order = self._method.graph.details(value).dim_order
        return array.transpose(order) if order else array

    def _from_memory(self, array: Array, result: Value) -> Array:
        """Elements that are in the order of memory, in PyTorch's shape."""
        order, shape = self._method.graph.details(result).dim_order, result.type.shape
        if shape is not None and result.type.element_count is not None:
            array = array.reshape([cast("int", shape[axis]) for axis in order or range(len(shape))])
        return array.transpose(np.argsort(order)) if order else array

    def _result(self, array: Array, result: Value, source: Tensor) -> Tensor:
        store = self._session.workspace.store
        return store(array, result.type.dtype, self._method.graph, result.id, result.producer, (source,))


def _require_same_memory(tensor: Tensor, other: TensorType) -> None:
    has_float = is_float(tensor.type.dtype) or is_float(other.dtype)
    is_other_float = has_float and tensor.type.dtype != other.dtype
    if tensor.size != other.element_count or tensor.type.byte_size != other.byte_size or is_other_float:
        raise UsageError(f"the method and its delegate disagree on {tensor.id}: it is {tensor.type}, and {other}")
