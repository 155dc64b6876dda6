"""Runs the float model with some of its operands rounded. The roundings are operators, which the backend computes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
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


class Interpolation(NamedTuple):
    """Some float operators, computed as a 16-bit TABLE would be: at the two nearest entries, and straight between."""

    steps: tuple[TensorNode, ...]
    operand: Grid
    result: Grid


class Changes(NamedTuple):
    """What makes the float model act as a quantised one."""

    operands: Mapping[Read, tuple[Grid, ...] | Array]
    """For an operand, the grids to round it to in turn, or the weights to take its place."""
    tables: Sequence[Interpolation] = ()


Tensors = Mapping[TensorKey, Tensor]
"""Those of a finished run."""


def changed_model(flow: TensorGraph, changes: Changes) -> AbstractContextManager[Runner]:
    """A runner of the changed model, in which every tensor keeps its key. The outputs are not rounded."""
    runner = flow.runner
    model = copy_model(runner.model, lambda graph: _changed_graph(graph, changes))
    # Every size is known by now, so the inputs' shapes are not asked for.
    return prepare(model, model.entries[runner.model.entries.index(runner.entry)], [])


def changed_outputs(flow: TensorGraph, changes: Changes, output: int, float_runs: Sequence[Tensors]) -> list[Array]:
    """One output of the changed model on each sample. What comes before the first change is not computed again."""
    result = flow.outputs[output]
    readers = [read.reader for read in changes.operands if read.reader]
    readers += [step for table in changes.tables for step in table.steps]
    changed = {*readers, *downstream(readers, lambda _: True)}
    entering = {operand.key for node in changed for operand in node.operands.values() if operand not in changed}
    entering |= {*flow.runner.inputs, *([] if result in changed else [result.key])}
    with changed_model(flow, changes) as runner:

        def compute(run: Tensors) -> Array:
            given = {key: run[key].array() for key in entering if key in run}
            return runner.compute(given, [runner.outputs[output]])[0]

        arrays = list(on_every_core(compute, float_runs))
    for grid in changes.operands.get(Read(None, output), ()):
        arrays = list(map(grid.rounded, arrays))
    return arrays


def _changed_graph(original: Graph, changes: Changes) -> Graph:
    graph = copy_graph(original)
    reads = ((reader, position, change) for (reader, position), change in changes.operands.items() if reader)
    operands = {(node.node_id, at): change for node, at, change in reads if node.graph.id == graph.id}
    tables = {each.steps[-1].node_id: each for each in changes.tables if each.steps[-1].graph.id == graph.id}
    by_id = {operator.id: operator for operator in graph.operators}
    for segment in graph.segments:
        writer = _Writer(segment.index)
        for operator in segment.operators:
            for position, value in enumerate(operator.inputs):
                change = operands.get((operator.id, position), ())
                if isinstance(change, np.ndarray):
                    operator.inputs[position] = writer.constant(value.type, change)
                    continue
                for grid in change:
                    operator.inputs[position] = writer.rounded(operator.inputs[position], grid, operator.call)
            if table := tables.get(operator.id):
                writer.interpolate([by_id[step.node_id] for step in table.steps], table)
            writer.operators.append(operator)
        segment.operators = writer.operators
    return graph


class _Writer:
    """Lists the operators of a changed segment."""

    def __init__(self, segment_index: int) -> None:
        self.operators: list[Operator] = []
        self._ids = (f"rounding_{segment_index}_{number}" for number in itertools.count())
        self._rounded: dict[tuple[str, TensorType, Grid, Branch | None], Value] = {}

    def constant(self, tensor_type: TensorType, values: Array | float) -> Value:
        data = np.ascontiguousarray(values, numpy_type(tensor_type.dtype)).reshape(-1).view(np.uint8).data
        node_id = next(self._ids)
        return Value(node_id, tensor_type, constant=Constant(node_id, tensor_type, data))

    def rounded(self, tensor: Value, grid: Grid, reader: Call | None = None) -> Value:
        """For a TOSA operator, or else for the CPU call `reader`."""
        key = tensor.id, tensor.type, grid, reader.branch if reader else None
        if key not in self._rounded:
            self._rounded[key] = self._on_cpu(tensor, grid, reader.branch) if reader else self._in_tosa(tensor, grid)
        return self._rounded[key]

    def interpolate(self, steps: Sequence[Operator], table: Interpolation) -> None:
        """Makes the last of the steps an ADD that gives the table's result."""
        first = next(value for value in steps[0].inputs if not value.constant)
        spacing = table.operand.table_entries.step
        place = self._scaled(self.rounded(first, table.operand), 1 / spacing)
        below = self._add("FLOOR", input1=place)
        above = self._add("ADD", input1=below, input2=self._scalar(below, 1))
        low, high = (self.rounded(self._at(steps, self._scaled(at, spacing)), table.result) for at in (below, above))
        rise = self._product(self._add("SUB", input1=high, input2=low), self._add("SUB", input1=place, input2=below))
        last = steps[-1]
        last.name, last.inputs, last.input_names, last.attributes = "ADD", [low, rise], ("input1", "input2"), {}

    def _at(self, steps: Sequence[Operator], operand: Value) -> Value:
        """The result of a copy of the steps, on another operand."""
        copies: dict[Operator | None, Value] = {}
        for step in steps:
            values = [value if value.constant else copies.get(value.producer, operand) for value in step.inputs]
            inputs = dict(zip(step.input_names, values, strict=True))
            copy = tosa_operator(next(self._ids), step.name, inputs, step.outputs[0].type, **step.attributes)
            self.operators.append(copy)
            copies[step] = copy.outputs[0]
        return copies[steps[-1]]

    def _in_tosa(self, tensor: Value, grid: Grid) -> Value:
        """A CAST to an integer rounds to the nearest."""
        limits = {"min_val": float(np.float32(grid.low)), "max_val": float(np.float32(grid.high))}
        steps = self._scaled(self._add("CLAMP", {**limits, "nan_mode": "IGNORE"}, input=tensor), 1 / grid.step)
        return self._scaled(self._add("CAST", input=self._add("CAST", dtype="int32", input=steps)), grid.step)

    def _add(
        self, name: str, attributes: Mapping[str, AttributeValue] = {}, dtype: str = "fp32", **inputs: Value
    ) -> Value:
        result = TensorType(dtype, next(iter(inputs.values())).type.shape)
        self.operators.append(tosa_operator(next(self._ids), name, inputs, result, **attributes))
        return self.operators[-1].outputs[0]

    def _scalar(self, like: Value, number: float) -> Value:
        return self.constant(TensorType("fp32", (1,) * len(like.type.shape or ())), number)

    def _product(self, one: Value, other: Value) -> Value:
        return self._add("MUL", input1=one, input2=other, shift=self.constant(TensorType("int8", (1,)), 0))

    def _scaled(self, tensor: Value, factor: float) -> Value:
        return self._product(tensor, self._scalar(tensor, factor))

    def _on_cpu(self, tensor: Value, grid: Grid, branch: Branch | None) -> Value:
        given: dict[str, AttributeValue] = {
            "scale": grid.step,
            "zero_point": grid.zero_point,
            "quant_min": grid.least,
            "quant_max": grid.greatest,
            "dtype": _TORCH_INT32,
        }
        for verb, dtype, arguments in (
            ("quantize", "int32", given),
            ("dequantize", "fp32", given | {"out_dtype": None}),
        ):
            name, attributes = f"quantized_decomposed::{verb}_per_tensor", {"overload": "out", **arguments}
            call = Call("kernel", branch=branch, argument_names=("input", *arguments))
            operator = Operator(next(self._ids), name, "executorch", [tensor], ("input",), attributes, call=call)
            tensor = Value(operator.id, TensorType(dtype, tensor.type.shape), operator)
            operator.outputs.append(tensor)
            self.operators.append(operator)
        return tensor
