"""The data layout operators."""

from __future__ import annotations

import math
from collections.abc import Sequence

from vgf_adapter.ir.types import shape_text
from vgf_adapter.tosa.shapes.operator_shapes import Elements, Formula, OperatorShapes, Shape, refined, shapes_agree

_OUTPUT = "layout.output-shape"
_RULES_AGAINST_NEGATIVES = {"PAD": "pad.padding", "SLICE": "slice.bounds"}
_LEFT_OPEN = -1
"""MLIR's way to leave a size open until the input's shape is known."""


def concat(operator: OperatorShapes) -> None:
    """The inputs agree everywhere but along `axis`, where their sizes add up."""
    if not operator.require_axis("input1[0]"):
        return
    axis = operator.integer("axis")
    inputs = [shape for name, shape in operator.shapes.items() if name != "output"]
    common = _replaced(inputs[0], axis, None)
    for position, shape in enumerate(inputs):
        others = f"off axis {axis} the inputs before it are {shape_text(common)}"
        message = f"input1[{position}] is {shape_text(shape)}, but {others}"
        if not operator.require(shapes_agree(shape, common), "concat.inputs", message):
            return
        common = _replaced(refined(common, shape) or (), axis, None)
    total = _sum([shape[axis] for shape in inputs])
    operator.define_output(_replaced(common, axis, total), _OUTPUT, f"the inputs joined on axis {axis} give")


def pad(operator: OperatorShapes) -> None:
    """`padding` holds what comes before and after each dimension."""
    shape, padding = operator.shapes["input1"], _operand(operator, "padding")
    if padding is None:
        return
    message = f"padding is {shape_text(padding)}; each must be at least 0"
    if operator.require(all(each is None or each >= 0 for each in padding), "pad.padding", message):
        padded = [_sum([size, *padding[2 * axis : 2 * axis + 2]]) for axis, size in enumerate(shape)]
        operator.define_output(padded, _OUTPUT, f"{shape_text(shape)} padded by {shape_text(padding)} gives")


def reshape(operator: OperatorShapes, tensor: str = "input1", operand: str = "shape") -> None:
    """The number of elements stays the same, which settles one size that is left open."""
    source, declared = operator.shapes[tensor], operator.shapes.get("output")
    if declared is not None and not _require_same_count(operator, source, declared):
        return
    wanted = operator.elements(operand)
    if wanted is None:
        return
    if _LEFT_OPEN in wanted:
        message = f"{operand} is {shape_text(wanted)}; the number of elements can settle only one -1"
        if not _allow_open_size(operator, operand, wanted, operator.is_dynamic):
            return
        if not operator.require(wanted.count(_LEFT_OPEN) == 1, "reshape.size", message):
            return
        wanted = operator.filled_in[operand] = _settled(operator, source, wanted)
    operator.define_output(wanted, _OUTPUT, "the shape operand is")
    if operator.output is not None:
        _require_same_count(operator, source, refined(declared, operator.output) or ())


def _require_same_count(operator: OperatorShapes, source: Shape, result: Shape) -> bool:
    before, after = _product(source), _product(result)
    message = f"{shape_text(source)} has {before} elements, but {shape_text(result)} has {after}"
    return operator.require(before is None or after is None or before == after, "reshape.size", message)


def _settled(operator: OperatorShapes, source: Shape, wanted: Elements) -> Elements:
    """The new shape, with its -1 worked out if it can be and unknown if not."""
    axis, count = wanted.index(_LEFT_OPEN), _product(source)
    shape = _without_open_sizes(wanted)
    others = _product(shape[:axis] + shape[axis + 1 :])
    if count is None or others is None or others < 1:
        return shape
    message = f"{shape_text(source)} has {count} elements, but {shape_text(wanted)} needs a multiple of {others}"
    fits = operator.require(count % others == 0, "reshape.size", message)
    return _replaced(shape, axis, count // others) if fits else shape


def reverse(operator: OperatorShapes) -> None:
    """The table already says that the shape stays."""
    operator.require_axis("input1")


def slice_(operator: OperatorShapes) -> None:
    """A size that is left open reaches to the end of its dimension."""
    shape, start = operator.shapes["input1"], _operand(operator, "start")
    size = None if start is None else _operand(operator, "size", can_be_settled=True)
    if start is None or size is None:
        return
    if _LEFT_OPEN in size:
        rest = [
            None if whole is None or first is None else whole - first for whole, first in zip(shape, start, strict=True)
        ]
        size = tuple(rest[axis] if length == _LEFT_OPEN else length for axis, length in enumerate(size))
        operator.filled_in["size"] = size
    picked = f"start is {shape_text(start)} and size is {shape_text(size)}"
    message = f"{picked}; they must pick at least one element, inside {shape_text(shape)}"
    for whole, first, length in zip(shape, start, size, strict=True):
        if not operator.require(_lies_inside(whole, first, length), "slice.bounds", message):
            return
    operator.define_output(size, _OUTPUT, "size is")


def _lies_inside(whole: int | None, first: int | None, length: int | None) -> bool:
    """What is unknown is taken at its smallest."""
    first, length = first or 0, 1 if length is None else length
    return first >= 0 and length > 0 and (whole is None or first + length <= whole)


def tile(operator: OperatorShapes) -> None:
    """Each dimension is repeated by its multiple."""
    shape, multiples = operator.shapes["input1"], _operand(operator, "multiples")
    if multiples is None:
        return
    # A size that is known shows a bad multiple in the output's.
    hidden = [count for size, count in zip(shape, multiples, strict=True) if size is None and count is not None]
    message = f"multiples is {shape_text(multiples)}; each must be at least 1"
    if operator.require(all(count >= 1 for count in hidden), "operand.dimension", message):
        tiled = [_product(pair) for pair in zip(shape, multiples, strict=True)]
        operator.define_output(tiled, _OUTPUT, f"{shape_text(shape)} times {shape_text(multiples)} gives")


def transpose(operator: OperatorShapes) -> None:
    """Dimension `i` of the output is dimension `perms[i]` of the input."""
    perms, shape = list(operator.integers("perms")), operator.shapes["input1"]
    message = f"perms is {perms}; it must hold each of 0 to {len(shape) - 1} once"
    if operator.require(sorted(perms) == list(range(len(shape))), "transpose.perms", message):
        operator.define_output([shape[axis] for axis in perms], _OUTPUT, f"{shape_text(shape)} in the order {perms} is")


def _operand(operator: OperatorShapes, name: str, can_be_settled: bool = False) -> Elements | None:
    """The values of a shape operand. Without them, only the output's rank is defined."""
    values = operator.elements(name)
    if values is not None and _LEFT_OPEN in values:
        is_allowed = operator.is_dynamic if can_be_settled else None in operator.shapes["input1"]
        if not _allow_open_size(operator, name, values, is_allowed):
            values = None
        elif not can_be_settled:
            values = _without_open_sizes(values)
    if values is None:
        operator.define_output([None] * len(operator.shapes["input1"]), _OUTPUT, "the input's rank gives")
    return values


def _allow_open_size(operator: OperatorShapes, name: str, values: Elements, is_allowed: bool) -> bool:
    """With dynamic shapes, a -1 is filled in before the model runs. With static ones, nothing will do that."""
    message = f"{name} is {shape_text(values)}; MLIR reads -1 as a size to infer, but TOSA 1.0 allows no negative value"
    return operator.require(is_allowed, _RULES_AGAINST_NEGATIVES.get(operator.info.name, _OUTPUT), message)


def _without_open_sizes(values: Elements) -> Elements:
    return tuple(None if value == _LEFT_OPEN else value for value in values)


def _replaced(shape: Shape, axis: int, size: int | None) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _sum(sizes: Sequence[int | None]) -> int | None:
    known = [size for size in sizes if size is not None]
    return sum(known) if len(known) == len(sizes) else None


def _product(sizes: Sequence[int | None]) -> int | None:
    known = [size for size in sizes if size is not None]
    return math.prod(known) if len(known) == len(sizes) else None


FORMULAS: dict[str, Formula] = {
    "CONCAT": concat,
    "PAD": pad,
    "RESHAPE": reshape,
    "REVERSE": reverse,
    "SLICE": slice_,
    "TILE": tile,
    "TRANSPOSE": transpose,
}
