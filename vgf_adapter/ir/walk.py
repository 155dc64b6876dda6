"""The walks through a model: into the regions and delegates that operators call, and along the flow of tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from vgf_adapter.ir.graph import Graph, Operator, Resource

Sources = Callable[[Operator], Iterable[Operator]]
"""Gives the earlier operators that one depends on."""


def callees(graph: Graph) -> list[Graph]:
    """The graphs that a graph's own operators call, in the order of the calls."""
    return [callee for segment in graph.segments for op in segment.operators for _, callee in op.subgraphs]


def walk(roots: Iterable[Graph]) -> list[Graph]:
    """Some graphs and all that they call, each once. Each comes after its callers."""
    # Depth first from the last root, with a stack of our own: regions nest deeper than Python's calls may.
    finished: list[Graph] = []
    seen: set[Graph] = set()
    stack: list[tuple[Graph | None, list[Graph]]] = [(None, list(roots))]
    while stack:
        graph, waiting = stack[-1]
        if not waiting:
            stack.pop()
            if graph is not None:
                finished.append(graph)
        elif (callee := waiting.pop()) not in seen:
            seen.add(callee)
            stack.append((callee, callees(callee)))
    return finished[::-1]


def operators_of(graphs: Iterable[Graph]) -> Iterator[tuple[Graph, Operator]]:
    """Each operator of some graphs with its graph, in program order."""
    return ((graph, operator) for graph in graphs for operator in graph.operators)


def producers(operator: Operator) -> list[Operator]:
    """The operators whose results it reads, through resources and aliases too."""
    return [producer for value in operator.inputs if (producer := value.origin.producer)]


def upstream(graph: Graph, ends: Iterable[Operator], sources: Sources = producers) -> set[Operator]:
    """Some operators of a graph, and all that they depend on."""
    found = set(ends)
    for operator in reversed(graph.operators):
        if operator in found:
            found.update(sources(operator))
    return found


def downstream(graph: Graph, starts: Iterable[Operator], sources: Sources = producers) -> set[Operator]:
    """Some operators of a graph, and all that depend on them."""
    found = set(starts)
    for operator in graph.operators:
        if not found.isdisjoint(sources(operator)):
            found.add(operator)
    return found


def resources_behind(resource: Resource | None) -> Iterator[Resource]:
    """A resource, and then each that its tensor passed through on the way, the latest first."""
    while resource is not None:
        yield resource
        resource = resource.previous
