"""What a formula sees of one operator, and the ranks and shapes that the specification's table states for it."""

from __future__ import annotations

import operator as arithmetic
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import cast

from vgf_adapter.ir import AttributeValue
from vgf_adapter.ir.types import Shape as Shape
from vgf_adapter.ir.types import shape_text
from vgf_adapter.tosa.specification import Argument, OperatorInfo

Elements = tuple[int | None, ...]
"""The values of a shape operand. None is one that is not known."""

SIZE_LIMIT = 1 << 63
"""Sizes are signed 64-bit integers."""


def shapes_agree(a: Sequence[int | None] | None, b: Sequence[int | None] | None) -> bool:
    """What is dynamic disagrees with nothing."""
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(x is None or y is None or x == y for x, y in zip(a, b, strict=True))


def refined(declared: Shape | None, inferred: Shape | None) -> Shape | None:
    """`declared`, with what it leaves open taken from `inferred`. If the two disagree, `declared` stands."""
    if declared is None:
        return inferred
    if inferred is None or not shapes_agree(declared, inferred):
        return declared
    return tuple(found if size is None else size for size, found in zip(declared, inferred, strict=True))


@dataclass(slots=True)
class OperatorShapes:
    """An operator whose operand counts and attributes are known to be usable. Tensors go by their names in TOSA."""

    info: OperatorInfo
    attributes: Mapping[str, AttributeValue]
    arguments: Mapping[str, Argument]
    """The specification's entry for each tensor: the inputs, then the outputs."""
    shapes: Mapping[str, Shape]
    """Of the tensors whose rank is known. Formulas run only when every input is among them."""
    elements: Callable[[str], Elements | None]
    """Gives the values of a shape operand, if any are known."""
    is_spirv: bool
    """SPIR-V writes rank 0 as `[1]`."""
    is_dynamic: bool
    """Whether the file leaves any of its sizes open, even if `shapes` has them by now."""
    symbols: dict[str, int] = field(default_factory=dict)
    """The specification's symbols, such as `IH`, where they are known."""
    faults: list[tuple[str, str]] = field(default_factory=list)
    """(rule, message)"""
    conditions_met: int = 0
    """How many conditions held before the first fault: of two illegal sizes, it tells which gets further."""
    output: Shape | None = None
    """Set by the formulas of operators whose output the specification's table does not spell out."""
    filled_in: dict[str, Elements] = field(default_factory=dict)
    """The shape operands that held a -1, with the size that it stands for."""

    def require(self, holds: bool, rule: str, message: str) -> bool:
        """Records a fault unless the condition holds, and returns whether it does."""
        if not holds:
            self.faults.append((rule, message))
        elif not self.faults:
            self.conditions_met += 1
        return holds

    def integer(self, attribute: str) -> int:
        """An attribute that is one number or a flag."""
        return cast("int", self.attributes[attribute])

    def integers(self, attribute: str) -> tuple[int, ...]:
        """An attribute that is a list of numbers."""
        return cast("tuple[int, ...]", self.attributes[attribute])

    def require_axis(self, tensor: str) -> bool:
        """Whether the attribute `axis` is a dimension of the tensor."""
        axis, rank = self.integer("axis"), len(self.shapes[tensor])
        message = f"axis is {axis}; for an input of rank {rank} it must be 0 to {rank - 1}"
        return self.require(0 <= axis < rank, "operand.axis", message)

    def define(self, symbol: str, size: int, rule: str, formula: str) -> bool:
        """States one dimension of the output, such as `OH`. Returns whether it is sound and as declared."""
        if symbol in self.symbols:
            declared = self.symbols[symbol]
            return self.require(declared == size, rule, f"{symbol} is {declared}, but {formula} is {size}")
        if self._require_size(size, f"{symbol} would be {formula}, which is {size}"):
            self.symbols[symbol] = size
        return symbol in self.symbols

    def define_output(self, shape: Sequence[int | None], rule: str, because: str) -> None:
        """States the whole output. `because` leads up to the shape in a sentence, as "axis 1 gives" does."""
        result = (1,) if self.is_spirv and not shape else tuple(shape)
        declared, reason = self.shapes.get("output"), f"{because} {shape_text(result)}"
        if self.require(shapes_agree(declared, result), rule, f"the output is {shape_text(declared)}, but {reason}"):
            new_sizes = [size for axis, size in enumerate(result) if declared is None or declared[axis] is None]
            if all(self._require_size(size, reason) for size in new_sizes if size is not None):
                self.output = result

    def _require_size(self, size: int, reason: str) -> bool:
        bound = "at least 1" if size < 1 else "below 2^63"
        return self.require(1 <= size < SIZE_LIMIT, "operand.dimension", f"{reason}; every dimension must be {bound}")


Formula = Callable[[OperatorShapes], None]


_steps = cache(re.compile(r"\s*([*/+]?)\s*([\w()]+)").findall)
_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "": arithmetic.add,
    "+": arithmetic.add,
    "*": arithmetic.mul,
    "/": arithmetic.floordiv,
}

_Patterned = dict[str, tuple[str, Shape]]
"""For each tensor or list attribute: its pattern, and the shape that it has."""


def evaluate(expression: str, symbols: Mapping[str, int]) -> int | None:
    """The table's expressions, such as `W/2 + 1`, all read from left to right. None if a symbol is unknown."""
    if expression.isidentifier():
        return symbols.get(expression)
    result = 0
    for operation, term in _steps(expression):
        value = int(term) if term.isdigit() else symbols.get(term)
        if value is None or (operation == "/" and value == 0):
            return None
        result = _OPERATIONS[operation](result, value)
    return result


def dimension_terms(pattern: str | None) -> list[str]:
    """The expression of each dimension in `[N,H,W/2 + 1]`. A pattern that is only a name has none."""
    return pattern[1:-1].split(",") if pattern and pattern.startswith("[") else []


def with_implied_ranks(name: str, arguments: Mapping[str, Argument], shapes: Mapping[str, Shape]) -> dict[str, Shape]:
    """`shapes`, with open sizes for each input that is unranked, if the table or the other tensors give its rank."""
    of_any_rank = [key for key, argument in arguments.items() if argument.rank and argument.rank[1] == "MAX_RANK"]
    common = next((len(shapes[key]) for key in of_any_rank if key in shapes), None)
    # These may change the rank. A RESHAPE's formula only counts elements, and a product's batches broadcast.
    if name.startswith("RESHAPE"):
        common = 1 if name == "RESHAPE" else None
    elif name.startswith("MATMUL"):
        common = max(len(shapes.get("output", ())), 2)
    result = {}
    for key, argument in arguments.items():
        least, most = argument.rank or ("0", "")
        rank = int(least) if least == most else common if key in of_any_rank else None
        if key in shapes:
            result[key] = shapes[key]
        elif rank is not None and not key.startswith("output"):
            result[key] = (None,) * rank
    return result


def require_ranks(operator: OperatorShapes) -> bool:
    """Whether each known rank is allowed. The upper limit of MAX_RANK is the level's business."""
    for name, shape in operator.shapes.items():
        argument = operator.arguments[name]
        least, most = ("1", "1") if argument.is_shape else argument.rank or ("0", "")
        if len(shape) < int(least) or (most.isdigit() and len(shape) > int(most)):
            allowed = least if least == most else f"at least {least}"
            message = f"{name} is {shape_text(shape)}, of rank {len(shape)}; it must be {allowed}"
            return operator.require(False, "operand.rank", message)
    return True


def bind_symbols(operator: OperatorShapes) -> bool:
    """Learns each symbol from the first tensor that has it. Stops at the first tensor that disagrees."""
    tensors = {name: (operator.arguments[name].shape or "", shape) for name, shape in operator.shapes.items()}
    for argument in operator.info.attributes:
        if argument.type == "tensor_t" and argument.name in operator.attributes:
            tensors[argument.name] = argument.shape or "", (len(operator.integers(argument.name)),)
    return _bind_whole_shapes(operator, tensors) and _bind_dimensions(operator, tensors)


def _bind_whole_shapes(operator: OperatorShapes, tensors: _Patterned) -> bool:
    owners: dict[str, str] = {}
    for name, (pattern, shape) in tensors.items():
        is_list_item = "[" in name
        if pattern.isidentifier() and not is_list_item:
            owner = owners.setdefault(pattern, name)
            operator.symbols.setdefault(f"rank({pattern})", len(shape))
            wanted = tensors[owner][1]
            if shape != wanted and not shapes_agree(shape, wanted):
                message = f"{name} is {shape_text(shape)}, but must match {owner}, {shape_text(wanted)}"
                return operator.require(False, "operand.shape", message)
            operator.conditions_met += 1
    return True


def _bind_dimensions(operator: OperatorShapes, tensors: _Patterned) -> bool:
    owners: dict[str, str] = {}
    for name, (pattern, shape) in tensors.items():
        for term, size in zip(dimension_terms(pattern), shape, strict=False):
            expected = evaluate(term, operator.symbols)
            if size is not None and expected is None and term.isidentifier():
                operator.symbols[term], owners[term] = size, name
            if size in (None, expected) or expected is None or _reshapes_to_rank_0(operator, size, expected):
                operator.conditions_met += 1
                continue
            cause = "" if term.isdigit() else f", and {term} is {expected}"
            cause += f" in {owners[term]}" if term in owners else ""
            message = f"{name} is {shape_text(shape)}, but must be {pattern}{cause}"
            return operator.require(False, "operand.shape", message)
    return True


def _reshapes_to_rank_0(operator: OperatorShapes, length: int | None, rank: int) -> bool:
    return operator.is_spirv and operator.info.name == "RESHAPE" and (length, rank) == (0, 1)


def output_shape(operator: OperatorShapes, name: str) -> Shape | None:
    """All that is known of an output: from the file, from the formula, and from the table."""
    pattern = operator.arguments[name].shape
    shape = refined(operator.shapes.get(name), operator.output)
    if terms := dimension_terms(pattern):
        return refined(shape, tuple(evaluate(term, operator.symbols) for term in terms))
    for other, other_shape in operator.shapes.items():
        if pattern and operator.arguments[other].shape == pattern:
            shape = refined(shape, other_shape)
    return shape
