"""The tensors of a prepared model as one graph through its delegates, and what it says of the quantised ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from vgf_adapter.analysis.quantisation import keeps_the_scale, own_zero_point
from vgf_adapter.execution.interface import TensorKey, delegate_arguments, tensor_results
from vgf_adapter.execution.runner import Runner
from vgf_adapter.ir import Graph, Operator, Value
from vgf_adapter.ir.graph import LAYOUT_OPERATORS
from vgf_adapter.ir.source_modules import operator_modules
from vgf_adapter.ir.types import is_float, signless


@dataclass(slots=True, eq=False)
class TensorNode:
    """An input, a constant or a result."""

    graph: Graph
    value: Value
    place: int
    """In running order."""
    module: str | None = None
    """The path of its operator's innermost module. The root's is empty. None if there is no debug info for it."""
    operands: dict[int, TensorNode] = field(default_factory=dict, repr=False)
    """By their positions among the inputs of its operator."""
    readers: list[TensorNode] = field(default_factory=list, repr=False)

    @property
    def key(self) -> TensorKey:
        """What a runner calls it."""
        return self.graph.id, self.value.id

    @property
    def operator(self) -> Operator | None:
        """None for an input or a constant."""
        return self.value.producer

    @property
    def name(self) -> str:
        """That of its operator, or empty."""
        return self.operator.name if self.operator else ""

    @property
    def node_id(self) -> str:
        """The node that shows it."""
        return self.operator.id if self.operator else self.value.id

    @property
    def dtype(self) -> str:
        """Its element type."""
        return self.value.type.dtype

    @property
    def size(self) -> int:
        """The number of its elements, or 0 if only a run can tell."""
        return self.value.type.element_count or 0

    @property
    def is_layout(self) -> bool:
        """Whether it only holds the elements of its operand in another shape or order."""
        return self.name in LAYOUT_OPERATORS or (self.operator is not None and self.operator.is_view)

    def past_layouts(self) -> list[TensorNode]:
        """The results that read it, directly or after changes of layout."""
        return [node for node in downstream([self], lambda each: each.is_layout) if not node.is_layout]


class TensorGraph:
    """What passes to or from a delegate is one node, so every edge ends at an operator that does work."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.nodes: list[TensorNode] = []
        """In running order."""
        self._by_key: dict[TensorKey, TensorNode] = {}
        graph = runner.entry.graph
        self.inputs = [self._node(graph, port.resource.origin) for port in graph.inputs]
        self._add(graph)
        self.outputs = [self._node(graph, port.resource.origin) for port in graph.outputs]

    @property
    def has_modules(self) -> bool:
        """Whether the debug info names any module but the root."""
        return any(node.module for node in self.nodes)

    def _add(self, graph: Graph) -> None:
        stacks = {} if graph.is_method else operator_modules(graph)
        has_modules = any(stacks.values()) or any(each.location and each.location.modules for each in stacks)
        for operator in graph.operators:
            if operator.call and operator.call.runs == "never":
                continue
            if operator.delegate and operator.delegate.graph:
                self._add_delegate(graph, operator, operator.delegate.graph)
                continue
            tensors = [(position, value) for position, value in enumerate(operator.inputs) if _is_tensor(value)]
            operands = {position: self._node(graph, value) for position, value in tensors}
            for value in tensor_results([operator]):
                result = self._node(graph, value)
                result.operands = operands
                if has_modules:
                    result.module = stacks[operator][-1].path if stacks[operator] else ""
                for operand in dict.fromkeys(operands.values()):
                    operand.readers.append(result)

    def _add_delegate(self, method: Graph, call: Operator, graph: Graph) -> None:
        for port, argument in zip(graph.inputs, delegate_arguments(call), strict=True):
            self._by_key[graph.id, port.resource.id] = self._node(method, argument)
        self._add(graph)
        for port, result in zip(graph.outputs, call.outputs, strict=True):
            self._by_key[method.id, result.id] = self._node(graph, port.resource.origin)

    def _node(self, graph: Graph, value: Value) -> TensorNode:
        if (graph.id, value.id) not in self._by_key:
            self.nodes.append(TensorNode(graph, value.origin, len(self.nodes)))
            self._by_key[graph.id, value.id] = self.nodes[-1]
        return self._by_key[graph.id, value.id]


def downstream(starts: Iterable[TensorNode], goes_on: Callable[[TensorNode], bool]) -> list[TensorNode]:
    """What is computed from some nodes, in running order. The walk ends at each node where `goes_on` is false."""
    return _reached(starts, lambda node: node.readers, goes_on)


def upstream(starts: Iterable[TensorNode], goes_on: Callable[[TensorNode], bool]) -> list[TensorNode]:
    """What some nodes are computed from, in running order. The walk ends at each node where `goes_on` is false."""
    return _reached(starts, lambda node: node.operands.values(), goes_on)


def _reached(
    starts: Iterable[TensorNode],
    neighbours: Callable[[TensorNode], Iterable[TensorNode]],
    goes_on: Callable[[TensorNode], bool],
) -> list[TensorNode]:
    reached: set[TensorNode] = set()
    waiting = list(starts)
    while waiting:
        for node in neighbours(waiting.pop()):
            if node not in reached:
                reached.add(node)
                if goes_on(node):
                    waiting.append(node)
    return sorted(reached, key=lambda node: node.place)


def _is_tensor(value: Value) -> bool:
    return value.type.dtype != "shape"


_NARROW = ("int4", "int8", "int16")
_ROUNDING_OPERATORS = ("RESCALE", "TABLE", "AVG_POOL2D")


def is_narrow(node: TensorNode) -> bool:
    """Whether it has one of the integer types that quantisation gives to tensors."""
    return signless(node.dtype) in _NARROW


def is_rounded(node: TensorNode) -> bool:
    """Whether its integers are rounded real numbers, and not merely picked from another tensor's."""
    if not is_narrow(node) or not node.size:
        return False
    if node.operator is None:
        return node.value.constant is None or is_real_numbers(node)
    return rounds(node.operator) or (node.name == "GATHER" and node.operands[0].value.constant is not None)


def rounds(operator: Operator) -> bool:
    """Whether it makes narrow integers out of wider ones or out of floats."""
    is_narrowing = any(signless(value.type.dtype) in _NARROW for value in operator.outputs)
    return is_narrowing and (operator.name in _ROUNDING_OPERATORS or is_from_float(operator))


def is_real_numbers(constant: TensorNode) -> bool:
    """Whether a constant stands for several real numbers that are all computed with, unlike a shift or a table."""
    roles = {
        reader.operator.input_names[position]
        for reader in constant.readers
        for position, operand in reader.operands.items()
        if operand is constant and reader.operator
    }
    # The tables of these are vast, so the rows that they give count as rounded instead.
    is_looked_up = any(reader.name in ("GATHER", "aten::embedding") for reader in constant.past_layouts())
    return constant.size > 1 and bool(roles - {"shift", "multiplier", "table"}) and not is_looked_up


def is_from_float(operator: Operator) -> bool:
    """Whether it converts a float tensor as the model runs."""
    return (operator.name == "CAST" or operator.is_quantising) and is_float(operator.inputs[0].type.dtype)


def only_converts(node: TensorNode) -> bool:
    """Whether it stands for the same real numbers as its operand."""
    is_quantising = node.operator is not None and node.operator.is_quantising
    return node.is_layout or is_quantising or node.name in ("RESCALE", "CAST")


def sums_products(node: TensorNode) -> bool:
    """Whether it is the result of a convolution or of a product of matrices, in TOSA or on the CPU."""
    return "conv" in node.name.lower() or node.name.endswith(("MATMUL", "mm"))


def is_activation_table(node: TensorNode) -> bool:
    """Whether it is a TABLE's result."""
    return node.name == "TABLE" or is_wide_table(node)


def is_wide_table(node: TensorNode) -> bool:
    """Whether it is the result of a TABLE of 16 bits, which a RESCALE has narrowed again."""
    return node.name == "RESCALE" and node.operands[0].name == "TABLE" and node.operands[0].dtype == "int32"


def elementwise_steps(operand: TensorNode, result: TensorNode) -> tuple[TensorNode, ...]:
    """The float operators that a TABLE stands for, in running order. Empty unless they are TOSA's, in one graph."""
    from_operand = downstream([operand], lambda node: node.place < result.place)
    between = {result, *upstream([result], lambda node: node.place > operand.place)}.intersection(from_operand)
    moves = [node.place for node in between if node.is_layout or node.name == "SLICE"]
    steps = [node for node in from_operand if node in between and node.place > max(moves, default=0)]
    sources = {each for node in steps for each in node.operands.values() if not each.value.constant}.difference(steps)
    is_alike = all(node.graph is result.graph and node.value.type.shape == result.value.type.shape for node in steps)
    has_one_source = [each.value.type.shape for each in sources] == [result.value.type.shape]
    return tuple(steps) if is_alike and has_one_source and not result.graph.is_method else ()


def zero_point(node: TensorNode) -> int | None:
    """The integer that stands for 0, if the operator that makes the tensor or one that reads it says so."""
    if node.operator and (stated := own_zero_point(node.operator)) is not None:
        return stated
    for reader in downstream([node], _keeps_the_scale):
        # An AVG_POOL2D without padding works with any zero point, and exporters make use of that.
        if not _keeps_the_scale(reader) and (stated := _zero_point_as_read(reader, node)) is not None:
            return stated
    return None


def _keeps_the_scale(node: TensorNode) -> bool:
    return node.is_layout or (node.operator is not None and keeps_the_scale(node.operator))


def _zero_point_as_read(reader: TensorNode, tensor: TensorNode) -> int | None:
    assert reader.operator is not None
    if reader.operator.is_quantising:
        return own_zero_point(reader.operator)
    if reader.name == "CAST":
        subtractions = [each for each in reader.readers if each.name == "SUB"]
        return _operand_number(subtractions[0], "input2") if subtractions else None
    for position, operand in reader.operands.items():
        if operand is tensor or (_keeps_the_scale(operand) and tensor in upstream([operand], _keeps_the_scale)):
            return _operand_number(reader, f"{reader.operator.input_names[position]}_zp")
    return None


def _operand_number(node: TensorNode, name: str) -> int | None:
    operand = node.operator.input(name) if node.operator else None
    numbers = operand.constant.head(1) if operand and operand.constant else None
    return int(numbers[0]) if numbers else None
