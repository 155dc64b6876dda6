"""Runs the float model with some of its operands rounded. The roundings are operators, which the backend computes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from vgf_adapter.accuracy.grids import Grid
from vgf_adapter.accuracy.samples import on_every_core
from vgf_adapter.accuracy.tensor_graph import TensorGraph, TensorNode, downstream
from vgf_adapter.execution.interface import TensorKey
from vgf_adapter.execution.runner import Runner, prepare
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir import AttributeValue, Constant, Graph, Operator, TensorType, Value
from vgf_adapter.ir.arrays import Array, numpy_type
from vgf_adapter.ir.editing import copy_graph, copy_model, tosa_operator
from vgf_adapter.ir.graph import Branch, Call

_TORCH_INT32 = 3


class Read(NamedTuple):
    """An operand of the operator that gives `reader`, or else an output of the model."""

    reader: TensorNode | None
    position: int


Changes = Mapping[Read, tuple[Grid, ...] | Array]
"""For an operand, the grids to round it to in turn, or the weights to take its place."""
Tensors = Mapping[TensorKey, Tensor]
"""Those of a finished run."""


def changed_model(flow: TensorGraph, changes: Changes) -> AbstractContextManager[Runner]:
    """A runner of the changed model, in which every tensor keeps its key. The outputs are not changed."""
    by_graph: dict[str, dict[tuple[str, int], tuple[Grid, ...] | Array]] = {}
    for (reader, position), change in changes.items():
        if reader is not None:
            by_graph.setdefault(reader.graph.id, {})[reader.node_id, position] = change
    runner = flow.runner
    model = copy_model(runner.model, lambda graph: _changed_graph(graph, by_graph.get(graph.id, {})))
    # Every size is known by now, so the inputs' shapes are not asked for.
    return prepare(model, model.entries[runner.model.entries.index(runner.entry)], [])


def changed_outputs(flow: TensorGraph, changes: Changes, output: int, float_runs: Sequence[Tensors]) -> list[Array]:
    """One output of the changed model on each sample. What comes before the first change is not computed again."""
    result = flow.outputs[output]
    readers = [read.reader for read in changes if read.reader]
    changed = {*readers, *downstream(readers, lambda _: True)}
    entering = {operand.key for node in changed for operand in node.operands.values() if operand not in changed}
    entering |= {*flow.runner.inputs, *([] if result in changed else [result.key])}
    with changed_model(flow, changes) as runner:

        def compute(run: Tensors) -> Array:
            return runner.compute({key: run[key].array() for key in entering if key in run}, [runner.outputs[output]])[
                0
            ]

        arrays = list(on_every_core(compute, float_runs))
    for grid in changes.get(Read(None, output), ()):
        arrays = list(map(grid.rounded, arrays))
    return arrays


def _changed_graph(original: Graph, changes: Mapping[tuple[str, int], tuple[Grid, ...] | Array]) -> Graph:
    graph = copy_graph(original)
    ids = (f"rounding_{number}" for number in itertools.count())
    for segment in graph.segments if changes else ():
        operators: list[Operator] = []
        rounded: dict[tuple[str, TensorType, Grid, Branch | None], Value] = {}
        for operator in segment.operators:
            for position, value in enumerate(operator.inputs):
                change = changes.get((operator.id, position), ())
                if isinstance(change, np.ndarray):
                    operator.inputs[position] = _constant(next(ids), value.type, change)
                    continue
                for grid in change:
                    operand, call = operator.inputs[position], operator.call
                    key = operand.id, operand.type, grid, call.branch if call else None
                    if key not in rounded:
                        operators += (
                            _rounding_calls(operand, grid, ids, call.branch)
                            if call
                            else _rounding_operators(operand, grid, ids)
                        )
                        rounded[key] = operators[-1].outputs[0]
                    operator.inputs[position] = rounded[key]
            operators.append(operator)
        segment.operators = operators
    return graph


def _rounding_operators(tensor: Value, grid: Grid, ids: Iterator[str]) -> list[Operator]:
    """A CAST to an integer rounds to the nearest."""

    def scaled(value: Value, factor: float) -> Operator:
        scalar = TensorType("fp32", (1,) * len(tensor.type.shape or ()))
        factors, shift = _constant(next(ids), scalar, factor), _constant(next(ids), TensorType("int8", (1,)), 0)
        return tosa_operator(next(ids), "MUL", {"input1": value, "input2": factors, "shift": shift}, tensor.type)

    low, high = float(np.float32(grid.low)), float(np.float32(grid.high))
    clipped = tosa_operator(
        next(ids), "CLAMP", {"input": tensor}, tensor.type, min_val=low, max_val=high, nan_mode="IGNORE"
    )
    steps = scaled(clipped.outputs[0], 1 / grid.step)
    whole = tosa_operator(next(ids), "CAST", {"input": steps.outputs[0]}, TensorType("int32", tensor.type.shape))
    real = tosa_operator(next(ids), "CAST", {"input": whole.outputs[0]}, tensor.type)
    return [clipped, steps, whole, real, scaled(real.outputs[0], grid.step)]


def _rounding_calls(tensor: Value, grid: Grid, ids: Iterator[str], branch: Branch | None) -> list[Operator]:
    """For an operand of a CPU call that lies in this branch."""
    shared: dict[str, AttributeValue] = {
        "scale": grid.step,
        "zero_point": grid.zero_point,
        "quant_min": grid.least,
        "quant_max": grid.greatest,
        "dtype": _TORCH_INT32,
    }
    calls = []
    for verb, dtype, arguments in (("quantize", "int32", shared), ("dequantize", "fp32", shared | {"out_dtype": None})):
        name, attributes = f"quantized_decomposed::{verb}_per_tensor", {"overload": "out", **arguments}
        call = Call("kernel", branch=branch, argument_names=("input", *arguments))
        operator = Operator(next(ids), name, "executorch", [tensor], ("input",), attributes, call=call)
        tensor = Value(operator.id, TensorType(dtype, tensor.type.shape), operator)
        operator.outputs.append(tensor)
        calls.append(operator)
    return calls


def _constant(node_id: str, tensor_type: TensorType, values: Array | float) -> Value:
    data = np.ascontiguousarray(values, numpy_type(tensor_type.dtype)).reshape(-1).view(np.uint8).data
    return Value(node_id, tensor_type, constant=Constant(node_id, tensor_type, data))
