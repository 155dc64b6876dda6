"""Works out the shapes of a model in one pass over each graph, through aliases, regions and delegates."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vgf_adapter.ir import Call, Graph, Model, Operator, Resource, TensorType, Value
from vgf_adapter.ir.graph import VARIABLE_ACCESSES
from vgf_adapter.ir.types import ELEMENT_BITS, in_logical_order, in_memory_order, shape_text
from vgf_adapter.ir.walk import callees
from vgf_adapter.tosa.shapes.draft import SHAPE_OPERATORS, ShapeOperatorError, evaluate_shape_operator
from vgf_adapter.tosa.shapes.operator_shapes import Elements, Shape, refined, shapes_agree
from vgf_adapter.tosa.shapes.solving import Solution, is_dynamic, solve
from vgf_adapter.transforms.shapes.kernel_shapes import KernelSizeError, kernel_number, kernel_results
from vgf_adapter.transforms.variables import variable_declarations, variable_name

_MAX_ELEMENTS = 256
"""A longer list of integers is data, and no shape."""
_WITH_INT32_SHAPES = frozenset({"PAD", "RESHAPE", "RESIZE", "SLICE", "TILE", "ROW_GATHER", "ROW_GATHER_BLOCK_SCALED"})
_MAX_VISITS = 16
"""How many sets of input shapes a graph is walked with. Nested calls could otherwise take exponential time."""


class GraphPart(NamedTuple):
    """A node or a tensor of one graph."""

    graph: Graph
    id: str


class SizeFault(NamedTuple):
    """A condition on sizes that is broken."""

    place: GraphPart
    message: str
    progress: tuple[int, int]
    """How far the sizes got: the operators that they passed, and the conditions of this one."""


@dataclass(slots=True, eq=False)
class GraphShapes:
    """What one walk over a graph found."""

    shapes: dict[str, Shape] = field(default_factory=dict)
    """By tensor id, as `copy_graph` names them."""
    computed: dict[str, Elements] = field(default_factory=dict)
    """The result of each shape operator, by its id."""
    filled_in: dict[str, tuple[tuple[int, Elements], ...]] = field(default_factory=dict)
    """By operator id: (position, values) of the operands whose -1 has been worked out."""
    outputs: list[Shape | None] = field(default_factory=list)


class _NewFaultError(Exception):
    """Ends a run at the first fault that the given sizes cause."""


class Inference:
    """One run over a model, with some tensors' shapes given. An operator with a fault keeps its declared outputs.

    If `tolerated` is given, the run ends at the first fault that is elsewhere.
    """

    def __init__(
        self,
        model: Model,
        given: Mapping[GraphPart, Shape],
        tolerated: Container[GraphPart] | None = None,
        solutions: dict[object, Solution] | None = None,
    ) -> None:
        self.given = given
        self.variables = {
            name: each.outputs[0].type.shape for name, each in variable_declarations(model.graphs).items()
        }
        self.solutions = {} if solutions is None else solutions
        """Large models repeat a few signatures, so each is solved once. Runs over one model can share these."""
        self.walks: dict[Graph, list[GraphShapes]] = {}
        """A graph that is called with several sets of shapes has a walk for each."""
        self.faults: list[SizeFault] = []
        self.new_fault: SizeFault | None = None
        self.steps = 0
        self._tolerated = tolerated
        # Each delegate has regions of its own, which only a walk through its own graph reaches.
        self._blobs = {each.graph: each.blob for each in model.delegates if each.graph and not callees(each.graph)}
        self._finished: dict[object, GraphShapes] = {}
        try:
            for entry in model.entries:
                self.walk(entry.graph, [None] * len(entry.graph.inputs))
        except _NewFaultError:
            self.new_fault = self.faults[-1]

    def walk(self, graph: Graph, inputs: Sequence[Shape | None]) -> list[Shape | None]:
        """The shapes of a graph's outputs, if it is called with these."""
        walks = self.walks.setdefault(graph, [])
        if len(walks) >= _MAX_VISITS:
            inputs = [None] * len(inputs)
        # Delegates that share a blob hold the same operators.
        key = self._blobs.get(graph) or graph, tuple(inputs)
        found = self._finished.get(key)
        if found is None:
            found = GraphShapes()
            walks.append(found)
            _Walk(self, graph, found).run(inputs)
            self._finished[key] = found
        elif found not in walks:
            walks.append(found)
        return found.outputs

    def report(self, place: GraphPart, message: str, conditions_met: int = 0) -> None:
        """Records a fault, and ends the run if it is a new one."""
        self.faults.append(SizeFault(place, message, (self.steps, conditions_met)))
        if self._tolerated is not None and place not in self._tolerated:
            raise _NewFaultError


class _Walk:
    """Goes through one graph in program order."""

    def __init__(self, inference: Inference, graph: Graph, found: GraphShapes) -> None:
        self._inference = inference
        self._graph = graph
        self._found = found
        self._resources: dict[Resource, Shape | None] = {}
        self._constants: dict[Value, Elements | None] = {}
        self._numbers: dict[str, int] = {}
        """The sizes that a method has computed on the CPU, by tensor id."""

    def run(self, inputs: Sequence[Shape | None]) -> None:
        for port, passed in zip(self._graph.inputs, inputs, strict=True):
            self._resources[port.resource] = self._record(port.resource.id, refined(port.type.shape, passed))
        for operator in self._graph.operators:
            self._inference.steps += 1
            for result, shape in zip(operator.outputs, self._results(operator), strict=False):
                self._record(result.id, self._held(operator.id, result.type.shape, shape))
        for resource in self._graph.resources:
            self._resource_shape(resource)
        self._found.outputs = [self._resource_shape(port.resource) for port in self._graph.outputs]

    def _record(self, tensor_id: str, shape: Shape | None) -> Shape | None:
        shape = refined(shape, self._inference.given.get(GraphPart(self._graph, tensor_id)))
        if shape is not None:
            self._found.shapes[tensor_id] = shape
        return shape

    def _held(self, node_id: str, declared: Shape | None, shape: Shape | None) -> Shape | None:
        """The shape of a tensor in a holder that declares one of its own."""
        # SPIR-V writes rank 0 as [1].
        if not shapes_agree(declared, shape) and {declared, shape} != {(), (1,)}:
            self._report(node_id, f"the tensor would be {shape_text(shape)}, but is declared as {shape_text(declared)}")
        return refined(declared, shape)

    def _report(self, node_id: str, message: str, conditions_met: int = 0) -> None:
        self._inference.report(GraphPart(self._graph, node_id), message, conditions_met)

    def _shape(self, value: Value) -> Shape | None:
        if value.resource is not None:
            return self._held(value.resource.id, value.type.shape, self._resource_shape(value.resource))
        if value.producer is not None:
            return self._found.shapes.get(value.id, value.type.shape)
        return value.type.shape

    def _resource_shape(self, resource: Resource) -> Shape | None:
        if resource not in self._resources:
            source = resource.source
            if source is None:
                shape = resource.type.shape
            elif resource.is_alias:
                shape = self._record(resource.id, alias_shape(resource, source.type, self._shape(source)))
            else:
                shape = self._held(resource.id, resource.type.shape, self._shape(source))
            self._resources[resource] = shape
        return self._resources[resource]

    def _elements(self, value: Value) -> Elements | None:
        """The values of an operand that may be a shape. SPIR-V writes shapes as int32."""
        length = value.type.element_count
        if value.type.dtype not in ("shape", "int32") or length is None or length > _MAX_ELEMENTS:
            return None
        if value.constant is None:
            return self._found.computed.get(value.id, (None,) * length)
        if value not in self._constants:
            values = value.constant.head(length)
            self._constants[value] = None if values is None else tuple(map(int, values))
        return self._constants[value]

    def _results(self, operator: Operator) -> Sequence[Shape | None]:
        inputs = [self._shape(value) for value in operator.inputs]
        if operator.call is not None:
            return self._program_call(operator, operator.call, inputs)
        if operator.kind not in ("tosa", "tosa-draft"):
            return ()
        if operator.name in ("COND_IF", "WHILE_LOOP"):
            return self._control_flow(operator, inputs)
        if operator.name in VARIABLE_ACCESSES:
            return self._access_variable(operator, inputs)
        if operator.name in SHAPE_OPERATORS:
            return self._compute(operator, inputs)
        return self._solve(operator, inputs)

    def _program_call(self, operator: Operator, call: Call, inputs: list[Shape | None]) -> Sequence[Shape | None]:
        if call.runs == "unknown":
            # In a loop, a tensor may have another size in each round.
            inputs = [value.type.shape for value in operator.inputs]
        if call.kind != "kernel":
            return _call_results(self._graph, operator, inputs, self._caller(operator))
        if call.runs == "unknown":
            return ()
        if (number := kernel_number(operator, inputs, self._numbers)) is not None:
            self._numbers[operator.id] = number
        if all(result.type.element_count is not None for result in operator.outputs):
            return ()
        try:
            return kernel_results(operator, inputs, self._numbers)
        except KernelSizeError as error:
            self._report(operator.id, str(error))
            return ()

    def _solve(self, operator: Operator, inputs: list[Shape | None]) -> Sequence[Shape | None]:
        elements = [self._elements(value) if _may_be_shape(operator, value) else None for value in operator.inputs]
        declared = [result.type for result in operator.outputs]
        is_spirv = self._graph.encoding == "spirv"
        key = operator.name, is_spirv, is_dynamic(operator), *inputs, *elements, *declared, *operator.attributes.items()
        solution = self._inference.solutions.get(key)
        if solution is None:
            solution = self._inference.solutions[key] = solve(operator, inputs, elements, is_spirv)
        if solution.fault:
            self._report(operator.id, solution.fault, solution.conditions_met)
        if solution.filled_in:
            self._found.filled_in[operator.id] = solution.filled_in
        return solution.outputs

    def _compute(self, operator: Operator, inputs: list[Shape | None]) -> Sequence[Shape | None]:
        operands = inputs if operator.name == "DIM" else [self._elements(value) for value in operator.inputs]
        known = [operand for operand in operands if operand is not None]
        if len(known) < len(operands):
            return ()
        try:
            values = evaluate_shape_operator(operator.name, known, operator.attributes)
        except ShapeOperatorError as error:
            self._report(operator.id, str(error))
            return ()
        if values is None:
            return ()
        if all(result.type.element_count == len(values) for result in operator.outputs):
            self._found.computed[operator.id] = values
        return [(len(values),)]

    def _access_variable(self, operator: Operator, inputs: list[Shape | None]) -> Sequence[Shape | None]:
        declared = self._inference.variables.get(variable_name(operator))
        for written in inputs:
            self._held(operator.id, declared, written)
        return [declared]

    def _control_flow(self, operator: Operator, inputs: list[Shape | None]) -> Sequence[Shape | None]:
        results, conflict = _region_results(operator, inputs, self._caller(operator))
        if conflict:
            self._report(operator.id, conflict)
        return results

    def _caller(self, operator: Operator) -> Callable[[Graph, Sequence[Shape | None]], list[Shape | None]]:
        def call(graph: Graph, passed: Sequence[Shape | None]) -> list[Shape | None]:
            if len(passed) != len(graph.inputs):
                return self._inference.walk(graph, [None] * len(graph.inputs))
            pairs = zip(graph.inputs, passed, strict=True)
            return self._inference.walk(
                graph, [self._held(operator.id, port.type.shape, shape) for port, shape in pairs]
            )

        return call


def _may_be_shape(operator: Operator, operand: Value) -> bool:
    """Keeps biases and multipliers, which are int32 too, from being read."""
    return operand.type.dtype == "shape" or operator.name in _WITH_INT32_SHAPES


Shapes = Sequence[Shape | None]
WalkCallee = Callable[[Graph, Shapes], Shapes]
"""Walks a graph with the shapes of its inputs, and gives those of its outputs."""


def _region_results(operator: Operator, inputs: Shapes, call: WalkCallee) -> tuple[Shapes, str | None]:
    """The outputs of COND_IF or WHILE_LOOP, and what is wrong with them. TOSA lets no branch or turn change a shape."""
    if operator.name == "COND_IF":
        candidates = {name: call(region, inputs[1:]) for name, region in operator.subgraphs}
    else:
        candidates = {"input_list": inputs} | {name: call(region, inputs) for name, region in operator.subgraphs}
        candidates.pop("cond_graph", None)
    results: Shapes = [None] * len(operator.outputs)
    for name, shapes in candidates.items():
        for position, (result, shape) in enumerate(zip(results, shapes, strict=False)):
            if not shapes_agree(result, shape):
                first = next(iter(candidates))
                return (), f"result {position} is {shape_text(result)} in {first}, but {shape_text(shape)} in {name}"
        results = [refined(result, shape) for result, shape in zip(results, shapes, strict=False)]
    return results, None


def _call_results(graph: Graph, operator: Operator, inputs: Shapes, call: WalkCallee) -> Shapes:
    """The results of a delegate or a `torch.cond`, as far as they can be known."""
    if operator.call and operator.call.kind == "cond":
        count = len(operator.outputs)
        return [common_shape(pair) for pair in zip(inputs[1 : 1 + count], inputs[1 + count :], strict=False)]
    if not operator.subgraphs:
        return ()
    operands = zip(operator.inputs, inputs, strict=True)
    passed = [in_memory_order(shape, graph.details(value).dim_order) for value, shape in operands]
    callee = operator.subgraphs[0][1]
    if len(passed) == len(callee.inputs) + len(callee.dropped_inputs):
        passed = [passed[position] for position in callee.argument_positions]
    results = zip(operator.outputs, call(callee, passed), strict=False)
    return [in_logical_order(shape, graph.details(value).dim_order) for value, shape in results]


def common_shape(shapes: Shapes) -> Shape | None:
    """What holds whichever of the shapes a tensor has."""
    ranked = [shape for shape in shapes if shape is not None]
    if len(ranked) < len(shapes) or len(set(map(len, ranked))) != 1:
        return None
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*ranked, strict=True))


def alias_shape(alias: Resource, source_type: TensorType, source_shape: Shape | None) -> Shape | None:
    """`source_type` is what the file declares of the viewed tensor, and `source_shape` what is known of it now."""
    declared = alias.type.shape
    if declared is None or source_shape is None or source_type.shape is None:
        return declared
    bits, source_bits = ELEMENT_BITS.get(alias.type.dtype), ELEMENT_BITS.get(source_type.dtype)
    if bits == source_bits and _without_ones(declared) == _without_ones(source_type.shape):
        open_sizes = (size for size, was in zip(source_shape, source_type.shape, strict=True) if was is None)
        return tuple(next(open_sizes) if size is None else size for size in declared)

    # In any other view, only a single open size can be told: it is what makes the bytes equal.
    count = TensorType(source_type.dtype, source_shape).element_count
    if declared.count(None) != 1 or not (bits and source_bits and count) or alias.strides:
        return declared
    known_bits = bits * math.prod(size for size in declared if size is not None)
    if known_bits == 0 or count * source_bits % known_bits:
        return declared
    return tuple(count * source_bits // known_bits if size is None else size for size in declared)


def _without_ones(shape: Shape) -> Shape:
    """An image has no batch, so its tensor has a dimension more."""
    return tuple(size for size in shape if size != 1)
