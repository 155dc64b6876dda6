"""The rules that read whole constants: REQUIRE conditions on data, and a VGF's claims of sparsity.

A value that exists only at run time passes them. `run` finds what such values break.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple

from vgf_adapter.conformance.findings import Fault, Finding, finding
from vgf_adapter.ir import Constant, Graph, Operator, Value
from vgf_adapter.ir.constant import chunks, elements, stored_values
from vgf_adapter.ir.text import element_text
from vgf_adapter.ir.types import ELEMENT_BITS

_LARGEST_FLOAT = sys.float_info.max
_INT16 = range(-(1 << 15), 1 << 15)
_INT32_MIN, _INT32_MAX = -(1 << 31), (1 << 31) - 1
_RANGES = {"int4": (-7, 7), "int48": (-(1 << 47), (1 << 47) - 1)}
_INT16_TABLE_SIZE = 513
_UNRANKED = (None, None)


class _Operands:
    """One operator's constants, for a rule. It remembers whether the rule asked for one that cannot be read."""

    def __init__(self, operator: Operator, reader: ConstantReader) -> None:
        self.inputs = operator.inputs
        self.names = operator.input_names
        self.operator = operator
        self.reader = reader
        self.not_read: list[Fault] = []

    def constant(self, value: Value) -> Constant | None:
        """None if there is nothing to judge."""
        constant = value.constant
        if constant is None or self.reader.can_read(constant):
            return constant
        self._note_not_read(constant)
        return None

    def extremes(self, value: Value) -> Extremes | None:
        """None if there is nothing to judge."""
        constant = value.constant
        if constant is None or not constant.type.element_count:
            return None
        extremes = self.reader.extremes(constant)
        if extremes is None:
            self._note_not_read(constant)
        return extremes

    def _note_not_read(self, constant: Constant) -> None:
        reason = "has no data" if constant.stored is None else "is too large to read while drawing"
        self.not_read = [Fault("not-checked.value", f"a constant operand {reason}, so its rules are not checked")]

    def both_extremes(self) -> tuple[Extremes, Extremes] | None:
        """Those of the first two inputs, which are read only if both are constants."""
        first, second = self.inputs[:2]
        if first.constant and second.constant and (a := self.extremes(first)) and (b := self.extremes(second)):
            return a, b
        return None

    def within(self, position: int, least: float, most: float, rule: str) -> list[Fault]:
        """A fault if an input holds a value outside the bounds."""
        extremes = self.extremes(self.inputs[position])
        if extremes is None or (least <= extremes.low and extremes.high <= most):
            return []
        return [Fault(rule, _outside_text(self.names[position], extremes, least, most))]


def _outside_text(name: str, extremes: Extremes, least: float, most: float) -> str:
    if most == _LARGEST_FLOAT:
        allowed = "finite" if least == -_LARGEST_FLOAT else f"finite and at least {least}"
    else:
        allowed = f"at least {least}" if most == math.inf else f"{least} to {most}"
    outside = extremes.high if least <= extremes.low else extremes.low
    return f"{name} holds {element_text(outside)}; each must be {allowed}"


def _rescale(operands: _Operands) -> list[Fault]:
    faults = operands.within(1, 0, math.inf, "rescale.scale") + operands.within(2, 2, 62, "rescale.scale")
    if operands.inputs[0].constant:
        faults += _rescaled_constant(operands)
    return faults


def _rescaled_constant(operands: _Operands) -> Iterator[Fault]:
    """What overflows with the largest shift and the smallest multiplier overflows in every channel."""
    values, multipliers, shifts, zero = map(operands.extremes, operands.inputs[:4])
    if not (values and shifts and zero and 2 <= shifts.high <= 62):
        return
    if operands.operator.attributes["scale32"]:
        # apply_scale_32 wants each value to fit in `shift` bits.
        half = 1 << (int(shifts.high) - 1)
        yield from operands.within(0, zero.low - half, zero.low + half - 1, "integer.overflow")
    elif multipliers and multipliers.low > 0:
        products = [(value - zero.low) * multipliers.low for value in (values.low, values.high)]
        yield from _beyond_int32(_rounded_shift(product, shifts.high) for product in products)


def _multiply(operands: _Operands) -> Iterator[Fault]:
    """With no shift, MUL keeps the low 32 bits of the product. With one, the result must fit."""
    first, second, shift = operands.inputs
    if not (first.constant and second.constant and first.type.dtype == "int32"):
        return
    shifts = operands.extremes(shift)
    if not (shifts and 1 <= shifts.low <= 63 and (both := operands.both_extremes())):
        return
    for one, other in (both, both[::-1]):
        # Each element meets some element of the other input, and the one nearest to 0 does the least harm.
        if other.low > 0 or other.high < 0:
            factor = min(other.low, other.high, key=abs)
            yield from _beyond_int32(_rounded_shift(value * factor, shifts.low) for value in (one.low, one.high))


def _sum(operands: _Operands) -> Iterator[Fault]:
    source = operands.inputs[0]
    if source.type.dtype != "int32" or not (values := operands.extremes(source)):
        return
    shape, axis = source.type.shape or (), operands.operator.attributes["axis"]
    if isinstance(axis, int) and 0 <= axis < len(shape) and (length := shape[axis]):
        # The row that has the greatest element sums to at least the first figure, and likewise for the least.
        at_least, at_most = values.high + values.low * (length - 1), values.low + values.high * (length - 1)
        yield from _beyond_int32([max(at_least, 0), min(at_most, 0)])


def _rounded_shift(value: float, shift: float) -> int:
    return (int(value) + (1 << (int(shift) - 1))) >> int(shift)


def _beyond_int32(results: Iterable[float]) -> Iterator[Fault]:
    if any(not _INT32_MIN <= result <= _INT32_MAX for result in results):
        yield Fault("integer.overflow", "the inputs are constants, and a result does not fit int32")


def _shift(operands: _Operands) -> list[Fault]:
    return operands.within(1, 0, ELEMENT_BITS[operands.inputs[1].type.dtype] - 1, "shift.amount")


def _divide(operands: _Operands) -> Iterator[Fault]:
    divisor = operands.extremes(operands.inputs[1])
    if divisor and divisor.has_zero:
        yield Fault("intdiv.zero", "input2 holds 0; a divisor must not")
    elif divisor and divisor.low == divisor.high == -1:
        yield from _negate(operands)


def _negate(operands: _Operands) -> Iterator[Fault]:
    """The least int32 has no opposite. Narrower types are negated in a wider one."""
    if operands.inputs[0].type.dtype == "int32":
        yield from operands.within(0, -_INT32_MAX, _INT32_MAX, "integer.overflow")


def _add_or_subtract(operands: _Operands) -> Iterator[Fault]:
    if operands.inputs[0].type.dtype != "int32" or not (both := operands.both_extremes()):
        return
    first, second = both
    if operands.operator.name == "SUB":
        second = Extremes(-second.high, -second.low, second.has_zero)
    # Every element meets some element of the other input, so some result is at least as far out as each of these.
    yield from _beyond_int32([first.high + second.low, first.low + second.high])


def _power(operands: _Operands) -> Iterator[Fault]:
    yield from operands.within(0, 0, _LARGEST_FLOAT, "pow.domain")
    yield from operands.within(1, -_LARGEST_FLOAT, _LARGEST_FLOAT, "pow.domain")
    if not (both := operands.both_extremes()):
        return
    base, exponent = both
    if base.has_zero and exponent.low <= 0:
        first, second = (value.constant for value in operands.inputs)
        must_meet = exponent.high <= 0 or base.low == base.high
        if must_meet or (first and second and zero_meets_non_positive(first, second)):
            yield Fault("pow.domain", "input1 holds 0 where the exponent is not above 0")


def _gather(operands: _Operands) -> list[Fault]:
    places = (operands.inputs[0].type.shape or _UNRANKED)[1]
    return operands.within(1, 0, math.inf if places is None else places - 1, "indices.range")


def _scatter(operands: _Operands) -> Iterator[Fault]:
    values, indices = operands.inputs[:2]
    places, writes = (values.type.shape or _UNRANKED)[1], (indices.type.shape or _UNRANKED)[1]
    yield from _gather(operands)
    if places and writes and writes > places:
        yield Fault("indices.repeated", f"W is {writes} and K is {places}, so some place is written twice")
    elif writes and (constant := operands.constant(indices)):
        index = operands.reader.repeated_in_a_row(constant, writes)
        if index is not None:
            yield Fault("indices.repeated", f"indices holds {index} twice in one batch; each may be there once")


def _table(operands: _Operands) -> Iterator[Fault]:
    table = operands.inputs[1]
    if table.type.element_count != _INT16_TABLE_SIZE or not (constant := operands.constant(table)):
        return
    for index, (entry, following) in enumerate(pairwise(constant.head(_INT16_TABLE_SIZE) or ())):
        if following - entry not in _INT16:
            step = f"the table steps from {entry} to {following} at entry {index}"
            yield Fault("table.slope", f"{step}, which is more than int16 holds; an input there has no defined result")
            return


_OPERATOR_RULES: dict[str, Callable[[_Operands], Iterable[Fault]]] = {
    **dict.fromkeys(("ARITHMETIC_RIGHT_SHIFT", "LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT"), _shift),
    **dict.fromkeys(("ADD", "SUB"), _add_or_subtract),
    **dict.fromkeys(("ABS", "NEGATE"), _negate),
    "RESCALE": _rescale,
    "MUL": _multiply,
    "REDUCE_SUM": _sum,
    "INTDIV": _divide,
    "POW": _power,
    "GATHER": _gather,
    "SCATTER": _scatter,
    "TABLE": _table,
}


class ConstantRules:
    """Applies the rules to the operators of one model, whose types and shapes must be right."""

    OPERATORS = frozenset(_OPERATOR_RULES)

    def __init__(self, max_bytes: float) -> None:
        self._reader = ConstantReader(max_bytes)

    def operator_faults(self, operator: Operator) -> tuple[Fault, ...]:
        """What the constants of one of `OPERATORS` break."""
        operands = _Operands(operator, self._reader)
        return (*_OPERATOR_RULES[operator.name](operands), *operands.not_read)

    def range_faults(self, operator: Operator) -> tuple[Fault, ...]:
        """The values of int4 and int48 constants that their bits can hold, but their type cannot."""
        operands = _Operands(operator, self._reader)
        faults: list[Fault] = []
        tensors = [*zip(operator.input_names, operator.inputs, strict=True), *(("it", v) for v in operator.outputs)]
        for name, value in tensors:
            if value.type.dtype in _RANGES and (extremes := operands.extremes(value)):
                least, most = _RANGES[value.type.dtype]
                if extremes.low < least or extremes.high > most:
                    faults.append(Fault("constant.range", _outside_text(name, extremes, least, most)))
        return (*faults, *operands.not_read)

    def sparsity(self, graph: Graph) -> Iterator[Finding]:
        """The graph's constants that claim 2:4 sparsity and do not have it."""
        for constant in graph.constants:
            if constant.sparsity_dimension is not None and constant.stored is not None:
                yield from self._sparsity_findings(graph, constant, constant.sparsity_dimension)

    def _sparsity_findings(self, graph: Graph, constant: Constant, dimension: int) -> Iterator[Finding]:
        from vgf_adapter.analysis.weights import is_sparse_2_4

        as_weight = [op for op, position in graph.users(constant) if op.input_names[position] == "weight"]
        user = as_weight[-1] if as_weight else None
        zeros = [0]
        if user and (zero_point := user.input("weight_zp")) and zero_point.constant:
            zeros += [int(zero) for zero in zero_point.constant.head(1) or () if zero and math.isfinite(zero)]
        claim = f"{constant.id}, {constant.type}, claims 2:4 sparsity along dimension {dimension}"
        if dimension >= len(constant.type.shape or ()):
            yield finding("container.sparsity", f"{claim}, which it does not have", graph, user or constant.id)
        elif not self._reader.can_read(constant):
            yield finding("not-checked.value", f"{claim}; it is too large to read while drawing", graph, user)
        elif not any(is_sparse_2_4(constant, dimension, zero) for zero in zeros):
            message = f"{claim}, but a run of four has more than two values that are not zero"
            yield finding("container.sparsity", message, graph, user or constant.id)


# Up to this many elements in all, plain Python is done before NumPy would have been imported.
_MAX_ELEMENTS_WITHOUT_NUMPY = 1 << 20
# On this many, it is done before a call of NumPy would be.
_FEW_ELEMENTS = 128


class Extremes(NamedTuple):
    """The least and the greatest of a constant's elements. Both are NaN if an element is."""

    low: float
    high: float
    has_zero: bool


class ConstantReader:
    """Reads no more than `max_bytes` of constants."""

    def __init__(self, max_bytes: float) -> None:
        self._bytes_left = max_bytes
        self._elements_read = 0
        self._admitted: set[Constant] = set()
        self._extremes: dict[Constant, Extremes] = {}
        self._repeats: dict[tuple[Constant, int], int | None] = {}

    def can_read(self, constant: Constant) -> bool:
        """Whether its values are known, and within the limit. The first yes counts it against that limit."""
        if constant not in self._admitted:
            if constant.stored is None or len(constant.stored) > self._bytes_left:
                return False
            self._bytes_left -= len(constant.stored)
            self._elements_read += 1 if constant.splat else constant.type.element_count or 0
            self._admitted.add(constant)
        return True

    def extremes(self, constant: Constant) -> Extremes | None:
        """None if the constant cannot be read."""
        extremes = self._extremes.get(constant)
        if extremes is None and self.can_read(constant):
            extremes = _extremes_by_numpy(constant) if self._uses_numpy(constant) else _extremes(constant)
            self._extremes[constant] = extremes
        return extremes

    def repeated_in_a_row(self, constant: Constant, width: int) -> int | None:
        """A value that one run of `width` integers holds twice. The constant must be one that can be read."""
        if constant.splat:
            return int(_extremes(constant).low) if width > 1 else None
        if (constant, width) not in self._repeats:
            search = _repeated_by_numpy if self._uses_numpy(constant) else _repeated
            self._repeats[constant, width] = search(constant, width)
        return self._repeats[constant, width]

    def _uses_numpy(self, constant: Constant) -> bool:
        return self._elements_read > _MAX_ELEMENTS_WITHOUT_NUMPY and (constant.type.element_count or 0) > _FEW_ELEMENTS


def _extremes(constant: Constant) -> Extremes:
    low, high, has_zero = math.inf, -math.inf, False
    for run in stored_values(constant):
        if isinstance(run[0], float) and any(map(math.isnan, run)):
            return Extremes(math.nan, math.nan, False)
        least, greatest = min(run), max(run)
        low, high, has_zero = min(low, least), max(high, greatest), has_zero or (least <= 0 and 0 in run)
    return Extremes(low, high, has_zero)


def _extremes_by_numpy(constant: Constant) -> Extremes:
    low, high, has_zero = math.inf, -math.inf, False
    for chunk in chunks(constant):
        least, greatest = chunk.min().item(), chunk.max().item()
        if math.isnan(least):
            return Extremes(math.nan, math.nan, False)
        low, high, has_zero = min(low, least), max(high, greatest), has_zero or not chunk.all()
    return Extremes(low, high, has_zero)


def _repeated(constant: Constant, width: int) -> int | None:
    values = chain.from_iterable(stored_values(constant))
    while row := sorted(islice(values, width)):
        for previous, value in pairwise(row):
            if previous == value:
                return int(value)
    return None


def _repeated_by_numpy(constant: Constant, width: int) -> int | None:
    import numpy as np

    from vgf_adapter.ir.arrays import CHUNK_ELEMENTS

    count, step = constant.type.element_count or 0, max(1, CHUNK_ELEMENTS // width) * width
    for start in range(0, count, step):
        rows = np.sort(elements(constant, start, min(step, count - start)).reshape(-1, width))
        repeats = rows[:, 1:][rows[:, 1:] == rows[:, :-1]]
        if repeats.size:
            return int(repeats[0])
    return None


def zero_meets_non_positive(first: Constant, second: Constant) -> bool:
    """Whether broadcasting pairs a 0 of the first with an element of the second that is at most 0.

    Neither may be a splat. Two elements meet if their indices agree in each dimension that neither broadcasts.
    """
    import numpy as np

    from vgf_adapter.ir.arrays import CHUNK_ELEMENTS, Array

    shapes = [[extent or 1 for extent in constant.type.shape or ()] for constant in (first, second)]
    shared = list(map(min, *shapes))

    def places(shape: list[int], chunk_index: int, chosen: Array) -> Array:
        indices = np.unravel_index(np.flatnonzero(chosen) + chunk_index * CHUNK_ELEMENTS, shape)
        # Clipping takes every index of a dimension that the other operand broadcasts to 0.
        return np.asarray(np.ravel_multi_index(indices, shared, mode="clip"))

    has_zero = np.zeros(math.prod(shared), bool)
    for index, chunk in enumerate(chunks(first)):
        has_zero[places(shapes[0], index, chunk == 0)] = True
    return any(has_zero[places(shapes[1], index, chunk <= 0)].any() for index, chunk in enumerate(chunks(second)))
