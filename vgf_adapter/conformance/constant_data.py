"""The rules that read whole constants: REQUIRE conditions on data, and a VGF's claims of sparsity."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import chain, islice, pairwise

from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.ir import Constant, Graph, Operator, Value
from vgf_adapter.ir.constant import stored_values
from vgf_adapter.ir.elements import Element
from vgf_adapter.ir.text import element_text
from vgf_adapter.ir.types import ELEMENT_BITS

_Faults = Iterator[tuple[str, str]]


class ConstantRules:
    """Reads each constant once for each question, and no more than `max_bytes` in all."""

    def __init__(self, max_bytes: float) -> None:
        self._bytes_left = max_bytes
        self._answers: dict[tuple[object, ...], Element | None] = {}
        self._skipped = False

    def faults(self, operator: Operator) -> _Faults:
        """The operator's types and shapes must be right."""
        self._skipped = False
        yield from RULES[operator.name](self, operator)
        if self._skipped:
            yield "not-checked.value", "a constant operand is unknown, or too large to read while drawing"

    def sparsity(self, graph: Graph) -> Iterator[Finding]:
        claimed = [c for c in graph.constants if c.sparsity_dimension is not None and c.data is not None]
        if not claimed:
            return
        from vgf_adapter.analysis.weights import is_sparse_2_4

        users = {w.constant.id: op for op in graph.operators if (w := op.input("weight")) and w.constant}
        for constant in claimed:
            dimension, user = constant.sparsity_dimension or 0, users.get(constant.id)
            zero_point = user.input("weight_zp") if user else None
            zeros = {0, *((zero_point and zero_point.constant and zero_point.constant.head(1)) or ())}
            claim = f"{constant.id}, {constant.type}, claims 2:4 sparsity along dimension {dimension}"
            if dimension >= len(constant.type.shape or ()):
                yield finding("container.sparsity", f"{claim}, which it does not have", graph, user or constant.id)
            elif not self._can_read(constant):
                yield finding("not-checked.value", f"{claim}; it is too large to read while drawing", graph, user)
            elif not any(is_sparse_2_4(constant, dimension, zero) for zero in zeros):
                message = f"{claim}, but a run of four has more than two values that are not zero"
                yield finding("container.sparsity", message, graph, user or constant.id)

    def _can_read(self, constant: Constant) -> bool:
        if constant.data is None or len(constant.data) > self._bytes_left:
            self._skipped = True
            return False
        self._bytes_left -= len(constant.data)
        return True

    def _ask(self, value: Value, search: Callable[..., Element | None], *arguments: float) -> Element | None:
        """An element that the search objects to. Values that are only known at run time pass."""
        if value.constant is None:
            return None
        key = (value.constant, search, *arguments)
        if key not in self._answers:
            if not self._can_read(value.constant):
                return None
            self._answers[key] = search(value.constant, *arguments)
        return self._answers[key]

    def _within(self, operator: Operator, position: int, least: float, most: float, rule: str, allowed: str) -> _Faults:
        found = self._ask(operator.inputs[position], _outside, least, most)
        if found is not None:
            yield (rule, f"{operator.input_names[position]} holds {element_text(found)}; each must be {allowed}")

    def _rescale(self, operator: Operator) -> _Faults:
        yield from self._within(operator, 1, 0, math.inf, "rescale.scale", "at least 0")
        yield from self._within(operator, 2, 2, 62, "rescale.scale", "2 to 62")

    def _shift(self, operator: Operator) -> _Faults:
        most = ELEMENT_BITS[operator.inputs[1].type.dtype] - 1
        yield from self._within(operator, 1, 0, most, "shift.amount", f"0 to {most}")

    def _divide(self, operator: Operator) -> _Faults:
        if self._ask(operator.inputs[1], _zero) is not None:
            yield "intdiv.zero", "input2 holds 0; a divisor must not"

    def _power(self, operator: Operator) -> _Faults:
        largest = math.nextafter(math.inf, 0)
        yield from self._within(operator, 0, 0, largest, "pow.domain", "finite and at least 0")
        yield from self._within(operator, 1, -largest, largest, "pow.domain", "finite")
        base, exponent = operator.inputs
        # Where only some exponents are at most 0, they may never meet a base of 0.
        has_zero = exponent.constant is not None and self._ask(base, _zero) is not None
        if has_zero and self._ask(exponent, _outside, -math.inf, 0) is None and not self._skipped:
            yield "pow.domain", "input1 holds 0, and no exponent is above 0"

    def _indices(self, operator: Operator) -> _Faults:
        values, indices = operator.inputs[:2]
        count, width = (values.type.shape or ())[1], (indices.type.shape or ())[1]
        most, allowed = (math.inf, "at least 0") if count is None else (count - 1, f"0 to {count - 1}")
        yield from self._within(operator, 1, 0, most, "indices.range", allowed)
        if operator.name == "SCATTER" and width and (index := self._ask(indices, _repeated, width)) is not None:
            yield "indices.repeated", f"indices holds {index} twice in one batch; each may be there once"


def _outside(constant: Constant, least: float, most: float) -> Element | None:
    for run in stored_values(constant):
        if isinstance(run[0], float) or min(run) < least or max(run) > most:
            for value in run:
                if not least <= value <= most:
                    return value
    return None


def _zero(constant: Constant) -> Element | None:
    return 0 if any(0 in run for run in stored_values(constant)) else None


def _repeated(constant: Constant, width: int) -> Element | None:
    values = chain.from_iterable(stored_values(constant))
    if constant.splat:
        return next(values, None) if width > 1 else None
    while row := sorted(islice(values, width)):
        for previous, value in pairwise(row):
            if previous == value:
                return value
    return None


RULES: dict[str, Callable[[ConstantRules, Operator], _Faults]] = {
    "RESCALE": ConstantRules._rescale,
    "ARITHMETIC_RIGHT_SHIFT": ConstantRules._shift,
    "LOGICAL_LEFT_SHIFT": ConstantRules._shift,
    "LOGICAL_RIGHT_SHIFT": ConstantRules._shift,
    "INTDIV": ConstantRules._divide,
    "POW": ConstantRules._power,
    "GATHER": ConstantRules._indices,
    "SCATTER": ConstantRules._indices,
}
