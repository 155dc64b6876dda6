"""One model, reduced to what a comparison looks at."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache

from vgf_adapter.analysis.diff.content import digest
from vgf_adapter.ir import AttributeValue, Constant, Graph, Model, Operator, TensorType, Value
from vgf_adapter.ir.types import signless

_ONE = Constant("", TensorType("shape", (1,)), (1).to_bytes(8, "little"))
_SHAPE_OF_ONE = Value("", _ONE.type, constant=_ONE)


@dataclass(slots=True, eq=False)
class Node:
    """An operator, or an input or output of a graph."""

    id: str
    graph: Graph
    operator: Operator | None
    signatures: tuple[int, ...] = ()
    """From strict to loose: with weights, without, the name and the output types, the name alone."""
    inputs: list[Value] = field(default_factory=list)
    sources: list[Node | None] = field(default_factory=list)
    """For each input. None for a constant."""
    users: list[Node] = field(default_factory=list)
    match: Node | None = None


class Lens:
    """How both models are seen. Between `.tosa` and SPIR-V, what only one can express is left out."""

    def __init__(self, across_encodings: bool) -> None:
        self.across_encodings = across_encodings
        self.digest = cache(digest)
        self.type = cache(self._common_type)
        self._numbers: dict[object, int] = {}

    def _common_type(self, tensor_type: TensorType) -> TensorType:
        if not self.across_encodings:
            return tensor_type
        dtype, shape = signless(tensor_type.dtype), tensor_type.shape
        if shape is not None:
            shape = (None,) * len(shape) if None in shape else shape or (1,)
        return TensorType("int8" if dtype == "int4" else dtype, shape)

    def operand(self, value: Value) -> Value:
        is_rank_0 = value.type.dtype == "shape" and value.type.shape == (0,)
        return _SHAPE_OF_ONE if is_rank_0 and self.across_encodings else value

    def attributes(self, operator: Operator) -> dict[str, AttributeValue]:
        """Without the names of regions, which are compared by their content."""
        regions = dict(operator.subgraphs)
        return {k: v for k, v in operator.attributes.items() if k not in regions} if regions else operator.attributes

    def signatures(self, operator: Operator, inputs: list[Value]) -> tuple[int, ...]:
        outputs = (operator.name, *[self.type(value.type) for value in operator.outputs])
        typed = self._number((outputs, repr(self.attributes(operator)), *[self.type(v.type) for v in inputs]))
        values = inputs + operator.outputs
        weights = (typed, *[self.digest(v.constant) if v.constant else None for v in values])
        return self._number(weights), typed, self._number(outputs), self._number(operator.name)

    def _number(self, key: object) -> int:
        return self._numbers.setdefault(key, len(self._numbers))


class Side:
    def __init__(self, model: Model, lens: Lens) -> None:
        self._lens = lens
        self.operators: list[Node] = []
        self.inputs: dict[Graph, list[Node]] = {}
        self.outputs: dict[Graph, list[Node]] = {}
        self._nodes: dict[object, Node] = {}
        self._copies: dict[Value, Value] = {}
        for graph in model.graphs:
            self.inputs[graph] = [Node(port.resource.id, graph, None) for port in graph.inputs]
            self._nodes.update(zip((port.resource for port in graph.inputs), self.inputs[graph], strict=True))
            for operator in [d for d in graph.declarations if d.name == "VARIABLE"] + graph.operators:
                # SPIR-V has no IDENTITY.
                if lens.across_encodings and operator.name == "IDENTITY" and operator.inputs:
                    self._copies.update(dict.fromkeys(operator.outputs, self._origin(operator.inputs[0])))
                    continue
                node = self._nodes[operator] = self._connect(Node(operator.id, graph, operator), operator.inputs)
                node.signatures = lens.signatures(operator, node.inputs)
                self.operators.append(node)
            self.outputs[graph] = [
                self._connect(Node(port.resource.id, graph, None), [port.resource.origin]) for port in graph.outputs
            ]

    def _origin(self, value: Value) -> Value:
        return self._copies.get(value.origin, value.origin)

    def _connect(self, node: Node, inputs: list[Value]) -> Node:
        for value in map(self._lens.operand, map(self._origin, inputs)):
            source = self._nodes.get(value.producer or value.resource)
            node.inputs.append(value)
            node.sources.append(source)
            if source is not None and (not source.users or source.users[-1] is not node):
                source.users.append(node)
        return node
