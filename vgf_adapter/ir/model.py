"""A whole file, and its entries: what an application can call."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from vgf_adapter.ir.graph import AttributeValue, Call, Delegate, Graph, MutableBuffer, Operator, Port, Resource
from vgf_adapter.ir.shader import Descriptor
from vgf_adapter.ir.stored import StoredBytes
from vgf_adapter.ir.types import TensorType
from vgf_adapter.ir.walk import callees, walk
from vgf_adapter.ir.warning import ModelWarning

InputShapes = Sequence[str | Sequence[int]] | Mapping[str, str | Sequence[int]]
"""By position or by name. A shape is a list of sizes, or text as `--input-shape` takes it."""


class Parameter(NamedTuple):
    """An input or an output of an entry, as the application sees it."""

    name: str
    """Empty if the file gives none, as a program never does."""
    node_id: str
    type: TensorType
    """For what is no tensor: `int64`, `fp64`, `bool`, `string`, `list` or `none`, with an empty shape."""
    is_tensor: bool
    descriptors: tuple[Descriptor, ...]
    max_shape: tuple[int, ...] | None
    dim_order: tuple[int, ...] | None
    scale: float | None
    """With `zero_point`, how it is quantised: by a CPU call, or as its type states."""
    zero_point: int | None
    value: AttributeValue
    """What is no tensor may be fixed, as the result of `get_max_seq_len` is. Otherwise this is None."""


@dataclass(eq=False)
class Entry:
    """What an application can call: a program's method, a VGF's sequence, a SPIR-V entry point or a function."""

    name: str
    graph: Graph
    planned_bytes: int | None = None
    """The memory that the file reserves for the graph's own tensors. Only a program plans any."""
    keys: dict[str, list[list[object]]] = field(default_factory=dict, repr=False)
    """For `input` and `output`: the keys of each dictionary in which Python passes them, keywords included."""

    @cached_property
    def graphs(self) -> list[Graph]:
        """Its own graph, and then the delegates and regions that it calls."""
        return walk([self.graph])

    @property
    def inputs(self) -> list[Parameter]:
        """Every argument in order, tensor or not."""
        return _parameters(self.graph, self.graph.inputs, "input")

    @property
    def outputs(self) -> list[Parameter]:
        """Every result in order, tensor or not."""
        return _parameters(self.graph, self.graph.outputs, "output")

    @cached_property
    def delegates(self) -> list[Delegate]:
        """In the order that they first run. Those that nothing calls come last."""
        return list(dict.fromkeys(operator.delegate for operator in self.graph.operators if operator.delegate))

    @property
    def buffers(self) -> list[MutableBuffer]:
        """The tensors that keep their values from one call to the next."""
        return list(dict.fromkeys(resource.buffer for resource in self.graph.resources if resource.buffer))

    @property
    def warnings(self) -> list[ModelWarning]:
        """Those of all its graphs."""
        return [warning for graph in self.graphs for warning in graph.warnings]

    @property
    def does_work(self) -> bool:
        """False if it only hands back stored values, as `get_max_seq_len` does."""
        return bool(self.graph.operators or self.graph.warnings)


class Method(Entry):
    """An entry of an ExecuTorch program, such as `forward`. `Call` describes the nodes of its graph."""

    @property
    def calls(self) -> dict[str, Call]:
        """Each operator's `call`, by its id."""
        return {operator.id: operator.call for operator in self.graph.operators if operator.call}


@dataclass(eq=False)
class Model:
    """What a file holds, whatever its format. All but the first fields are views of `entries`."""

    name: str
    """The file's name, without its folder."""
    format: Literal["vgf", "spirv", "tosa", "pte", "mlir"]
    version: str
    entries: list[Entry]
    file_warnings: list[ModelWarning] = field(default_factory=list)
    """Those that belong to no graph."""
    named_data: dict[str, StoredBytes] = field(default_factory=dict, repr=False)
    """Of a `.pte`: data that backends look up by key, such as XNNPACK's weights."""

    @cached_property
    def all_graphs(self) -> list[Graph]:
        """The graph of each entry, followed by the delegates and regions that it calls."""
        return walk(entry.graph for entry in self.entries)

    @cached_property
    def graphs(self) -> list[Graph]:
        """The graphs of TOSA operators and shaders. Those of a `.pte` are its delegates', so there may be none."""
        return [graph for graph in self.all_graphs if not graph.is_method]

    @cached_property
    def outermost_graphs(self) -> list[Graph]:
        """Those of `graphs` that are no control-flow region. Each could be a TOSA file of its own."""
        regions = {region for graph in self.graphs for region in callees(graph)}
        return [graph for graph in self.graphs if graph not in regions]

    @property
    def methods(self) -> list[Method]:
        """The entries of an ExecuTorch program. Other formats have none."""
        return [entry for entry in self.entries if isinstance(entry, Method)]

    @property
    def main_entries(self) -> list[Entry]:
        """The entries that the model's own interface and figures are of.

        A program's methods are alternatives, so one stands for it: the only one that does work, or else `forward`.
        There is none if neither settles it. The entries of any other file are taken together.
        """
        if not self.methods:
            return self.entries
        working = [entry for entry in self.entries if entry.does_work] or self.entries
        return working if len(working) == 1 else [entry for entry in working if entry.name == "forward"][:1]

    @property
    def inputs(self) -> list[Port]:
        """The tensors that `main_entries` take."""
        return [port for entry in self.main_entries for port in entry.graph.inputs]

    @property
    def outputs(self) -> list[Port]:
        """The tensors that `main_entries` give."""
        return [port for entry in self.main_entries for port in entry.graph.outputs]

    @property
    def delegates(self) -> list[Delegate]:
        """Those of every method, in the order that they run."""
        return [delegate for method in self.methods for delegate in method.delegates]

    @cached_property
    def delegate_of(self) -> dict[Graph, Delegate]:
        """For the graph of each delegate, and for each region inside it."""
        return {graph: each for each in self.delegates if each.graph for graph in walk([each.graph])}

    @cached_property
    def storage_of(self) -> dict[Graph, object]:
        """For each graph, a key that another has only if both are read from the same bytes of a shared blob."""
        keys: dict[Graph, object] = {graph: graph for graph in self.all_graphs}
        for each in self.delegates:
            if each.graph and each.blob:
                keys |= {graph: (each.blob, position) for position, graph in enumerate(walk([each.graph]))}
        return keys

    @property
    def operators(self) -> list[Operator]:
        """Those of all `graphs`. A program's calls are in the graphs of its `methods`."""
        return [operator for graph in self.graphs for operator in graph.operators]

    @property
    def warnings(self) -> list[ModelWarning]:
        """Everything that the reader found wrong or unknown, and read past."""
        return self.file_warnings + [warning for graph in self.all_graphs for warning in graph.warnings]

    def entry_of(self, graph: Graph) -> Entry:
        """The entry whose graph it is. A delegate or a region gets a new one, as if an application could call it."""
        return self._entries.get(graph) or Entry(graph.id, graph)

    @cached_property
    def _entries(self) -> dict[Graph, Entry]:
        return {entry.graph: entry for entry in self.entries}


def entries_among(graphs: Iterable[Graph]) -> list[Entry]:
    """An entry for each of a file's graphs that no other calls. The graphs must be finished."""
    graphs = list(graphs)
    called = {callee for graph in graphs for callee in callees(graph)}
    return [Entry(graph.id, graph) for graph in graphs if graph not in called]


def _parameters(graph: Graph, ports: list[Port], role: str) -> list[Parameter]:
    """Only a method has resources in its interface that are no tensors, and so no ports."""
    if not graph.is_method:
        return [_parameter(graph, port.resource, port) for port in ports]
    by_resource = {port.resource: port for port in ports}
    return [_parameter(graph, each, by_resource.get(each)) for each in graph.resources if each.role == role]


def _parameter(graph: Graph, resource: Resource, port: Port | None) -> Parameter:
    details = graph.details(resource.origin)
    scale, zero_point = _quantisation(graph, resource)
    return Parameter(
        name=port.name if port else "",
        node_id=resource.id,
        type=resource.type,
        is_tensor=port is not None,
        descriptors=port.descriptors if port else (),
        max_shape=details.max_shape,
        dim_order=details.dim_order,
        scale=scale,
        zero_point=zero_point,
        value=resource.fixed_value,
    )


def _quantisation(graph: Graph, resource: Resource) -> tuple[float | None, int | None]:
    """The scale and zero point of an input or an output, unless it has none or several."""
    if stated := resource.origin.quantisation:
        return (stated.scales[0], stated.zero_points[0]) if len(stated.scales) == 1 else (None, None)
    if not graph.is_method:
        return None, None
    if resource.role == "input":
        views = [use.operator.outputs[0] for use in graph.users(resource.origin) if use.operator.is_view]
        calls = [use.operator for value in (resource.origin, *views) for use in graph.users(value) if use.position == 0]
    else:
        calls = [resource.origin.producer] if resource.origin.producer else []
    found = {(op.attributes.get("scale"), op.attributes.get("zero_point")) for op in calls if op.is_quantising}
    if len(found) == 1:
        scale, zero_point = found.pop()
        if isinstance(scale, float) and math.isfinite(scale) and isinstance(zero_point, int):
            return scale, zero_point
    return None, None


def has_open_sizes(model: Model) -> bool:
    """Whether any tensor's rank, or any of its sizes, is not known. Without that, no shapes need be inferred."""
    return any(
        any(resource.type.element_count is None for resource in graph.resources)
        or any(result.type.element_count is None for operator in graph.operators for result in operator.outputs)
        for graph in model.all_graphs
    )
