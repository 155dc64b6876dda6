"""What the rules need to know of a graph: which operators matter, who reads them, and the patterns among them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

from vgf_adapter.ir import Constant, Graph, Operator, Use, Value
from vgf_adapter.ir.constant import stored_values
from vgf_adapter.ir.stored import Element
from vgf_adapter.ir.types import ELEMENT_BITS, signless
from vgf_adapter.ir.walk import downstream, producers, upstream
from vgf_adapter.tosa import specification

ELEMENTWISE = frozenset(
    specification.operator_names(
        "activation", "comparison", "elementwise-binary", "elementwise-ternary", "elementwise-unary", "type-conversion"
    )
) | {"IDENTITY"}
_OPAQUE_GROUPS = ("custom", "control-flow", "variable")


class Dataflow:
    """One graph, indexed once, so that every rule takes time in proportion to its size."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.operators = graph.operators
        self._stored = {resource.origin for resource in graph.resources if resource.source is not None}
        doubtful = {warning.node_id for warning in graph.warnings}
        self.understood = {op for op in self.operators if op.id not in doubtful and _is_plain_tosa(op)}
        """The TOSA 1.0 operators that were read without remark, and do nothing but compute their results."""
        self.needed = upstream(graph, filter(self._is_needed_for_itself, self.operators))
        """Those that an output or a side effect depends on."""
        self.from_constants: set[Operator] = set()
        """Those whose results do not depend on any input."""
        for operator in self.operators:
            if operator in self.understood and all(map(self.is_fixed, operator.inputs)):
                self.from_constants.add(operator)
        self.working = [op for op in self.operators if op in self.needed and op not in self.from_constants]
        """The rest, in program order: those that turn inputs into outputs."""
        self.names = {operator.name for operator in self.working}
        """Those of `working`. A search for any other ends at once."""

    def _is_needed_for_itself(self, operator: Operator) -> bool:
        return operator not in self.understood or any(map(self.is_stored, operator.outputs))

    def is_stored(self, value: Value) -> bool:
        """Whether a tensor leaves its graph or its segment."""
        return value.origin in self._stored

    def is_fixed(self, value: Value) -> bool:
        """Whether a tensor is a constant, or is computed from constants alone."""
        return value.constant is not None or value.producer in self.from_constants

    def uses(self, value: Value) -> list[Use]:
        """The reads of a tensor by operators that are needed."""
        return [use for use in self.graph.users(value) if use.operator in self.needed]

    def between(self, operators: Collection[Operator]) -> set[Operator]:
        """Some operators, and all that lie on a path from one of them to another."""
        return downstream(self.graph, operators) & upstream(self.graph, operators)


def connected_groups(operators: Collection[Operator]) -> list[list[Operator]]:
    """Splits operators into groups that pass no tensor to each other. Each group keeps the order given."""
    neighbours: dict[Operator, list[Operator]] = {operator: [] for operator in operators}
    for operator in operators:
        for producer in producers(operator):
            if producer in neighbours:
                neighbours[operator].append(producer)
                neighbours[producer].append(operator)
    groups: list[list[Operator]] = []
    group_of: dict[Operator, list[Operator]] = {}
    for operator in operators:
        if operator not in group_of:
            groups.append([])
            pending = [operator]
            while pending:
                if (reached := pending.pop()) not in group_of:
                    group_of[reached] = groups[-1]
                    pending += neighbours[reached]
        group_of[operator].append(operator)
    return groups


def _is_plain_tosa(operator: Operator) -> bool:
    info = specification.operator_info(operator.name) if operator.kind == "tosa" else None
    if info is None or info.group in _OPAQUE_GROUPS or len(operator.outputs) != len(info.outputs):
        return False
    return bool(operator.inputs) if operator.name == "CONCAT" else len(operator.inputs) == len(info.inputs)


class Pattern:
    """Operators with one of some names, for which `where` holds.

    Only one that is understood and working matches. So it has the operands that the specification lists, and
    an operator that is unused or reads only constants gets no other advice than that.
    """

    def __init__(self, *names: str, where: Callable[[Operator], object] = bool) -> None:
        self._names = frozenset(names)
        self._where = where

    def matches(self, flow: Dataflow, operator: Operator | None) -> bool:
        """Whether one operator fits."""
        if operator is None or operator.name not in self._names or operator not in flow.understood:
            return False
        return operator in flow.needed and operator not in flow.from_constants and bool(self._where(operator))

    def find(self, flow: Dataflow) -> list[Operator]:
        """Each operator that fits, in program order."""
        if self._names.isdisjoint(flow.names):
            return []
        return [op for op in flow.working if op.name in self._names and op in flow.understood and self._where(op)]

    def find_groups(self, flow: Dataflow) -> list[list[Operator]]:
        """Each largest connected group of operators that fit."""
        return connected_groups(self.find(flow))

    def find_feeding_only(self, flow: Dataflow, reader: Pattern) -> Iterator[tuple[Operator, Operator]]:
        """Each operator that fits and whose result has one use, as the first input of one that fits `reader`."""
        for operator in self.find(flow):
            uses = flow.uses(operator.outputs[0])
            is_only_use = len(uses) == 1 and uses[0].position == 0 and not flow.is_stored(operator.outputs[0])
            if is_only_use and reader.matches(flow, uses[0].operator):
                yield operator, uses[0].operator


_FIRST_LOOK = 16


def integer_range(dtype: str) -> tuple[int, int] | None:
    """The least and the greatest value of an integer type, as operators other than RESCALE read it."""
    if dtype not in ELEMENT_BITS or not signless(dtype).startswith("int"):
        return None
    half = 1 << (ELEMENT_BITS[dtype] - 1)
    return -half, half - 1


def only_value(value: Value | None) -> Element | None:
    """The value of a constant with one element, such as a zero point. None for any other tensor."""
    elements = value.constant.head(2) if value is not None and value.constant is not None else None
    return elements[0] if elements is not None and len(elements) == 1 else None


def zero_points_agree(first: Value | None, second: Value | None) -> bool:
    """Whether both are known, and are equal."""
    value = only_value(first)
    return value is not None and value == only_value(second)


class UniformValues:
    """Finds constants whose elements are all equal. Each is read once at most, and only as far as need be."""

    def __init__(self) -> None:
        self._found: dict[Constant, Element | None] = {}

    def of(self, value: Value) -> Element | None:
        """The value of every element, or None if they differ or are not known."""
        if value.constant is None:
            return None
        if value.constant not in self._found:
            self._found[value.constant] = _uniform_value(value.constant)
        return self._found[value.constant]


def _uniform_value(constant: Constant) -> Element | None:
    first = constant.head(_FIRST_LOOK)
    if not first or len(set(first)) > 1:
        return None
    return first[0] if all(run.count(first[0]) == len(run) for run in stored_values(constant)) else None
