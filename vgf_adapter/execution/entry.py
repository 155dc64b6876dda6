"""Chooses what of a model to run, and describes its interface."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.methods import made_calls
from vgf_adapter.ir import Graph, Method, Model, TensorType
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import listed
from vgf_adapter.transforms.methods import select_method


class InterfaceTensor(NamedTuple):
    """An input or an output, as the user sees it."""

    role: str
    position: int
    name: str
    node_id: str
    type: TensorType
    max_shape: tuple[int, ...] | None

    @property
    def names(self) -> set[str]:
        """Everything that an option may call it."""
        return {self.name, self.node_id, f"{self.role}_{self.position}", str(self.position)} - {""}

    def __str__(self) -> str:
        has_own_name = self.name not in ("", f"{self.role}_{self.position}")
        return f"{self.role} {self.position}" + (f" '{shortened(self.name, 100)}'" if has_own_name else "")


@dataclass(frozen=True, slots=True)
class Entry:
    """The graph that a run starts from."""

    model: Model
    """Of a program, only the method that runs."""
    graph: Graph
    method: Method | None

    @property
    def graphs(self) -> list[Graph]:
        """The entry graph, and a method's delegates. Their tensors are the ones that a run can show."""
        calls = made_calls(self.method) if self.method else []
        return [self.graph, *(called for call in calls for _, called in call.subgraphs)]

    @property
    def result_count(self) -> int:
        """The number of tensors that a run computes."""
        results = [value for graph in self.graphs for operator in graph.operators for value in operator.outputs]
        return sum(value.type.dtype != "shape" for value in results)

    def interface(self, role: str) -> list[InterfaceTensor]:
        """The tensors whose role is `input`, or `output`."""
        tensors = []
        for position, port in enumerate(self.graph.inputs if role == "input" else self.graph.outputs):
            bound = self.method.graph.details(port.resource.origin).max_shape if self.method else None
            tensors.append(InterfaceTensor(role, position, port.name, port.resource.id, port.type, bound))
        return tensors


def find_entry(model: Model) -> Entry:
    """A program's `forward` or its only method that computes; otherwise the graph `main`, or the only one."""
    if model.format == "pte":
        model = select_method(model, _method_name(model))
        return Entry(model, model.methods[0].graph, model.methods[0])
    graphs = model.outermost_graphs
    chosen = graphs if len(graphs) == 1 else [graph for graph in graphs if graph.id == "main"]
    if not chosen:
        names = listed([graph.id for graph in graphs], 5)
        raise UsageError(f"it has several graphs ({names}); `convert --format tosa` writes a file of each to run")
    return Entry(model, chosen[0], None)


def counterpart_positions(ours: Sequence[InterfaceTensor], theirs: Sequence[InterfaceTensor]) -> dict[int, int]:
    """For our inputs or outputs, the positions of theirs: by name if both have the same names, else in order."""
    positions = {tensor.name: tensor.position for tensor in theirs}
    if len(positions) == len(theirs) and sorted(positions) == sorted(tensor.name for tensor in ours):
        return {tensor.position: positions[tensor.name] for tensor in ours}
    return {position: position for position in range(min(len(ours), len(theirs)))}


def _method_name(model: Model) -> str:
    names = [method.name for method in model.methods if method.graph.operators or len(model.methods) == 1]
    if "forward" in names:
        return "forward"
    if len(names) == 1:
        return names[0]
    all_names = listed([shortened(method.name, 100) for method in model.methods], 20) or "none"
    raise UsageError(f"choose a method with --method; the program has {all_names}")
