"""The tensors of a prepared model as one graph, which runs straight through its delegates."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from vgf_adapter.execution.interface import TensorKey, delegate_arguments, tensor_results
from vgf_adapter.execution.runner import Runner
from vgf_adapter.ir import Graph, Operator, Value
from vgf_adapter.ir.graph import LAYOUT_OPERATORS
from vgf_adapter.ir.source_modules import operator_modules


@dataclass(slots=True, eq=False)
class Node:
    """An input, a constant or a result."""

    graph: Graph
    value: Value
    place: int
    """In running order."""
    module: str | None = None
    """The path of its operator's innermost module. The root's is empty. None if there is no debug info for it."""
    operands: dict[int, Node] = field(default_factory=dict, repr=False)
    """By their positions among the inputs of its operator."""
    readers: list[Node] = field(default_factory=list, repr=False)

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

    def past_layouts(self) -> list[Node]:
        """The results that read it, directly or after changes of layout."""
        return [node for node in downstream([self], lambda each: each.is_layout) if not node.is_layout]


class TensorGraph:
    """What passes to or from a delegate is one node, so every edge ends at an operator that does work."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.nodes: list[Node] = []
        """In running order."""
        self._by_key: dict[TensorKey, Node] = {}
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

    def _node(self, graph: Graph, value: Value) -> Node:
        if (graph.id, value.id) not in self._by_key:
            self.nodes.append(Node(graph, value.origin, len(self.nodes)))
            self._by_key[graph.id, value.id] = self.nodes[-1]
        return self._by_key[graph.id, value.id]


def downstream(starts: Iterable[Node], goes_on: Callable[[Node], bool]) -> list[Node]:
    """What is computed from some nodes, in running order. The walk ends at each node where `goes_on` is false."""
    return _reached(starts, lambda node: node.readers, goes_on)


def upstream(starts: Iterable[Node], goes_on: Callable[[Node], bool]) -> list[Node]:
    """What some nodes are computed from, in running order. The walk ends at each node where `goes_on` is false."""
    return _reached(starts, lambda node: node.operands.values(), goes_on)


def _reached(
    starts: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]], goes_on: Callable[[Node], bool]
) -> list[Node]:
    reached: set[Node] = set()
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
