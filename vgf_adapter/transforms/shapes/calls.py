"""Passes shapes into the graphs that an operator calls, and out again: TOSA's regions, and a program's delegates."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from vgf_adapter.ir import Graph, Operator
from vgf_adapter.ir.types import shape_text
from vgf_adapter.tosa.shapes.operator_shapes import Shape, refined, shapes_agree

Shapes = Sequence[Shape | None]
Call = Callable[[Graph, Shapes], Shapes]
"""Walks a graph with the shapes of its inputs, and gives those of its outputs."""


def region_results(operator: Operator, inputs: Shapes, call: Call) -> tuple[Shapes, str | None]:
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


def call_results(graph: Graph, operator: Operator, inputs: Shapes, call: Call) -> Shapes:
    """The results of a delegate or a `torch.cond`, as far as they can be known."""
    if operator.call and operator.call.kind == "cond":
        count = len(operator.outputs)
        return [common_shape(pair) for pair in zip(inputs[1 : 1 + count], inputs[1 + count :], strict=False)]
    if not operator.subgraphs:
        return ()
    operands = zip(operator.inputs, inputs, strict=True)
    passed = [in_memory_order(shape, graph.details(value).dim_order) for value, shape in operands]
    results = zip(operator.outputs, call(operator.subgraphs[0][1], passed), strict=False)
    return [in_logical_order(shape, graph.details(value).dim_order) for value, shape in results]


def common_shape(shapes: Shapes) -> Shape | None:
    """What holds whichever of the shapes a tensor has."""
    ranked = [shape for shape in shapes if shape is not None]
    if len(ranked) < len(shapes) or len(set(map(len, ranked))) != 1:
        return None
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*ranked, strict=True))


def in_memory_order(shape: Shape | None, dim_order: tuple[int, ...] | None) -> Shape | None:
    """A method's tensor as a delegate sees it: NCHW that is stored channels-last becomes NHWC."""
    if shape is None or dim_order is None:
        return shape
    return tuple(shape[axis] for axis in dim_order) if _orders(dim_order, shape) else None


def in_logical_order(shape: Shape | None, dim_order: tuple[int, ...] | None) -> Shape | None:
    """Undoes `in_memory_order`."""
    if shape is None or dim_order is None:
        return shape
    return tuple(shape[dim_order.index(axis)] for axis in range(len(shape))) if _orders(dim_order, shape) else None


def _orders(dim_order: tuple[int, ...], shape: Shape) -> bool:
    return sorted(dim_order) == list(range(len(shape)))
