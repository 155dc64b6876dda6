"""The data layout operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from vgf_adapter.conformance.operators.operands import check_axis
from vgf_adapter.conformance.verdict import Verdict, shapes_agree
from vgf_adapter.ir.types import shape_text

_OUTPUT = "layout.output-shape"
_NEGATIVE = {"PAD": "pad.padding", "SLICE": "slice.bounds"}


def _values(verdict: Verdict, name: str) -> list[int] | None:
    """The values of a shape operand. Without them, only the output's rank can be checked."""
    values = verdict.values(name) if verdict.dtype(name) in ("shape", "int32") else None
    if values and -1 in values:
        # With dynamic shapes, it is filled in before the model runs.
        is_static = all(value.type.element_count is not None for value in verdict.tensors.values())
        message = f"{name} is {values}; MLIR reads -1 as a size to infer, but TOSA 1.0 allows no negative value"
        verdict.require(not is_static, _NEGATIVE.get(verdict.operator.name, _OUTPUT), message)
        values = None
    if values is None and verdict.operator.name != "RESHAPE":
        verdict.expect_output(_OUTPUT, [None] * len(verdict.shape("input1")), "the input's rank gives")
    return values


def concat(verdict: Verdict) -> None:
    if not check_axis(verdict, "input1[0]"):
        return
    axis, shapes = verdict.integer("axis"), [verdict.shape(name) for name in verdict.operator.input_names]
    expected = [None if dimension == axis else extent for dimension, extent in enumerate(shapes[0])]
    for position, shape in enumerate(shapes):
        if not shapes_agree(shape, expected):
            first = f"input1[{position}] is {shape_text(shape)}"
            verdict.fail(
                "concat.inputs", f"{first}, but off axis {axis} the inputs before it are {shape_text(tuple(expected))}"
            )
            return
        expected = [
            None if i == axis else b if a is None else a for i, (a, b) in enumerate(zip(expected, shape, strict=True))
        ]
    along = [shape[axis] for shape in shapes]
    expected[axis] = None if None in along else sum(cast("list[int]", along))
    verdict.expect_output(_OUTPUT, expected, f"the inputs joined on axis {axis} give")


def pad(verdict: Verdict) -> None:
    padding = _values(verdict, "padding")
    if padding and verdict.require(min(padding) >= 0, "pad.padding", f"padding is {padding}; each must be at least 0"):
        shape = verdict.shape("input1")
        expected = [None if e is None else e + sum(padding[2 * i : 2 * i + 2]) for i, e in enumerate(shape)]
        verdict.expect_output(_OUTPUT, expected, f"{shape_text(shape)} padded by {padding} gives")


def reshape(verdict: Verdict) -> None:
    source, result = verdict.tensors["input1"].type, verdict.tensors["output"].type
    counts = source.element_count, result.element_count
    message = f"{shape_text(source.shape)} has {counts[0]} elements, but {shape_text(result.shape)} has {counts[1]}"
    if verdict.require(None in counts or counts[0] == counts[1], "reshape.size", message):
        shape = _values(verdict, "shape")
        if shape is not None:
            verdict.expect_output(_OUTPUT, shape, "the shape operand is")


def reverse(verdict: Verdict) -> None:
    check_axis(verdict, "input1")


def slice_(verdict: Verdict) -> None:
    start = _values(verdict, "start")
    size = None if start is None else _values(verdict, "size")
    if start is None or size is None:
        return
    shape = verdict.shape("input1")
    inside = all(a >= 0 and n > 0 and (e is None or a + n <= e) for a, n, e in zip(start, size, shape, strict=True))
    message = f"start is {start} and size is {size}; they must pick at least one element, inside {shape_text(shape)}"
    if verdict.require(inside, "slice.bounds", message):
        verdict.expect_output(_OUTPUT, size, "size is")


def tile(verdict: Verdict) -> None:
    if multiples := _values(verdict, "multiples"):
        shape = verdict.shape("input1")
        expected = [None if extent is None else extent * m for extent, m in zip(shape, multiples, strict=True)]
        verdict.expect_output(_OUTPUT, expected, f"{shape_text(shape)} times {multiples} gives")


def transpose(verdict: Verdict) -> None:
    perms, shape = list(verdict.integers("perms")), verdict.shape("input1")
    message = f"perms is {perms}; it must hold each of 0 to {len(shape) - 1} once"
    if verdict.require(sorted(perms) == list(range(len(shape))), "transpose.perms", message):
        verdict.expect_output(_OUTPUT, [shape[p] for p in perms], f"{shape_text(shape)} in the order {perms} is")


RULES: dict[str, Callable[[Verdict], None]] = {
    "CONCAT": concat,
    "PAD": pad,
    "RESHAPE": reshape,
    "REVERSE": reverse,
    "SLICE": slice_,
    "TILE": tile,
    "TRANSPOSE": transpose,
}
