"""Rules that look beyond one operator: regions and variables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter

from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.ir import Graph, Model, Operator, Port, TensorType, Value
from vgf_adapter.ir.graph import VARIABLE_ACCESSES
from vgf_adapter.ir.types import UNKNOWN_TYPE, signless
from vgf_adapter.support.escaping import shortened
from vgf_adapter.tosa.shapes.operator_shapes import shapes_agree


def nesting_depths(model: Model) -> dict[Graph, int]:
    """How many control-flow operators lie around each graph, on its deepest path."""
    # For each graph, its callers and the depth that each adds. A call of an MLIR function adds none.
    callers: dict[Graph, dict[Graph, int]] = {graph: {} for graph in model.graphs}
    for graph in model.graphs:
        for operator in graph.operators:
            for _, callee in operator.subgraphs:
                callers[callee][graph] = max(callers[callee].get(graph, 0), int(operator.kind == "tosa"))
    depths: dict[Graph, int] = {}
    for graph in TopologicalSorter(callers).static_order():
        depths[graph] = max((depths[caller] + added for caller, added in callers[graph].items()), default=0)
    return depths


def region_faults(operator: Operator) -> Iterator[tuple[str, str]]:
    """(rule, message) where the regions of a COND_IF or a WHILE_LOOP do not fit it."""
    regions, inputs, outputs = dict(operator.subgraphs), operator.inputs, operator.outputs
    pairs: list[tuple[str, Sequence[Value], str, Sequence[Value | Port]]] = []
    if operator.name == "COND_IF":
        if inputs[0].type.element_count not in (1, None):
            yield "control-flow.condition", f"condition is {inputs[0].type}; it must have one element"
        for key, region in regions.items():
            pairs.append(("input_list", inputs[1:], f"the inputs of {key}", region.inputs))
            pairs.append(("output_list", outputs, f"the outputs of {key}", region.outputs))
    else:
        pairs.append(("input_list", inputs, "output_list", outputs))
        pairs += [("input_list", inputs, f"the inputs of {key}", region.inputs) for key, region in regions.items()]
        if "body_graph" in regions:
            pairs.append(("input_list", inputs, "the outputs of body_graph", regions["body_graph"].outputs))
        if "cond_graph" in regions:
            results = regions["cond_graph"].outputs
            if len(results) != 1 or results[0].type.dtype != "bool" or results[0].type.element_count not in (1, None):
                yield "control-flow.condition", f"cond_graph gives {_listed(results)}; it must give one bool"
    for name, values, other_name, others in pairs:
        if len(values) != len(others) or not all(_same(a.type, b.type) for a, b in zip(values, others, strict=True)):
            yield (
                "control-flow.signature",
                f"{name} is {_listed(values)}, but must match {other_name}, {_listed(others)}",
            )
            return


def variable_findings(graphs: Sequence[Graph]) -> Iterator[Finding]:
    """Holds each read and write to its variable's declaration, which may be in another region."""
    accesses = {
        graph: [operator for operator in graph.operators if operator.name in VARIABLE_ACCESSES] for graph in graphs
    }
    declared: dict[object, Value] = {}
    initialised: set[object] = set()
    writers: dict[object, set[Graph]] = defaultdict(set)
    for graph in graphs:
        here = set()
        for operator in graph.declarations:
            if operator.name == "VARIABLE" and (name := operator.attributes.get("name")) is not None:
                value = operator.outputs[0]
                first = declared.setdefault(name, value)
                if name in here or not _same(first.type, value.type):
                    message = f"variable '{name!s}' is declared as {first.type}, and again as {value.type}"
                    yield finding("variable.declaration", message, graph, operator)
                here.add(name)
                if value.constant:
                    initialised.add(name)
        for operator in accesses[graph]:
            if operator.name == "VARIABLE_WRITE":
                writers[operator.attributes.get("name")].add(graph)
    for graph, operators in accesses.items():
        names = {operator.attributes.get("name") for operator in operators}
        # A write in another region may or may not come first; that shows only when the model runs.
        written_elsewhere = {name for name in names if any(writer is not graph for writer in writers[name])}
        yield from _access_findings(graph, operators, declared, (names & initialised) | written_elsewhere)


def _access_findings(
    graph: Graph, accesses: list[Operator], declared: dict[object, Value], with_value: set[object]
) -> Iterator[Finding]:
    for operator in accesses:
        name = operator.attributes.get("name")
        if name is None:
            continue
        if name not in declared:
            yield finding("variable.declaration", f"variable '{name!s}' is not declared", graph, operator)
            continue
        for value in operator.inputs + operator.outputs:
            if not _same(value.type, declared[name].type):
                message = f"the tensor is {value.type}, but variable '{name!s}' is {declared[name].type}"
                yield finding("variable.type", message, graph, operator)
        if operator.name == "VARIABLE_READ" and name not in with_value:
            message = f"variable '{name!s}' has no initial value, and nothing writes it before this read"
            yield finding("variable.uninitialised", message, graph, operator)
        # After a faulty read too, so that it is reported once.
        with_value.add(name)


def _same(a: TensorType, b: TensorType) -> bool:
    return UNKNOWN_TYPE in (a, b) or (signless(a.dtype) == signless(b.dtype) and shapes_agree(a.shape, b.shape))


def _listed(tensors: Sequence[Value | Port]) -> str:
    return "(" + shortened(", ".join(str(tensor.type) for tensor in tensors[:20]), 200) + ")"
