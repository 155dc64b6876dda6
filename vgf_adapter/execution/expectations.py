"""Compares a run's outputs with the arrays that the user expects."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.feeding import GivenArray, as_numbers, assign, layout_advice
from vgf_adapter.execution.interface import InterfaceTensor
from vgf_adapter.execution.statistics import Distance, distance
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir.arrays import CHUNK_ELEMENTS, Array
from vgf_adapter.ir.types import is_float, shape_text


class OutputComparison(NamedTuple):
    """How one output compares."""

    distance: Distance | None
    """None if the shapes differ."""
    problem: str | None


def expected_arrays(given: Sequence[GivenArray], outputs: Sequence[InterfaceTensor]) -> dict[int, GivenArray]:
    """By the position of the output. Raises `UsageError` before the run for what could not be compared after it."""
    expected = {}
    for position, each in assign(given, outputs, "output").items():
        array = as_numbers(each.array, outputs[position].type.dtype)
        if array.dtype.kind not in "biuf":
            raise UsageError(f"{each.origin} is {array.dtype.name}, which cannot be compared with {outputs[position]}")
        expected[position] = each._replace(array=array)
    return expected


def compare_output(output: InterfaceTensor, tensor: Tensor, expected: GivenArray, tolerance: float) -> OutputComparison:
    """An output is as expected if it has the array's shape, and no element is off by more than the tolerance."""
    array = expected.array
    if (array.shape or (1,)) != (tensor.shape or (1,)):
        advice = layout_advice(array.shape, output._replace(type=tensor.type, max_shape=None))
        shapes = f"is {tensor.type}, but {expected.origin} has the shape {shape_text(array.shape)}"
        return OutputComparison(None, f"{output} {shapes}{advice}")
    flat = array.reshape(-1)
    runs = (flat[start : start + CHUNK_ELEMENTS] for start in itertools.count(0, CHUNK_ELEMENTS))
    found = distance(zip((_rounded(run, tensor) for run in runs), tensor.chunks(), strict=False), tolerance)
    if not found.past_tolerance:
        return OutputComparison(found, None)
    how = "where only one is NaN or infinite" if found.largest_error is None else f"by up to {found.largest_error:.6g}"
    problem = (
        f"{output} differs from {expected.origin} {how}:"
        f" {found.past_tolerance:,} of {tensor.size:,} elements are past the tolerance of {tolerance:g}"
    )
    if array.dtype.kind == "f" and not is_float(tensor.type.dtype):
        problem += f"; it is {tensor.type.dtype}, so the {array.dtype.name} array may need to be quantised"
    return OutputComparison(found, problem)


def _rounded(run: Array, tensor: Tensor) -> Array:
    """An expected float64 stands for the nearest fp32, as an input does."""
    if run.dtype.kind == "f" and run.itemsize > 4 and tensor.type.dtype == "fp32":
        with np.errstate(over="ignore"):
            return run.astype(np.float32)
    return run
