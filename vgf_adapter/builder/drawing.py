"""A model as it is drawn: typed graphs, layers, nodes and edges, and the choices that shape them.

A node is small. What the side panel says of it is worked out only when it is written, by `host_json`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from vgf_adapter.analysis.cost import Cost
from vgf_adapter.analysis.grouping import Grouping, LayerPath
from vgf_adapter.builder.palette import Style
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.findings import Finding
from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Constant, Graph, Operator, Resource, TensorType, Value
from vgf_adapter.support.limits import MAX_PREVIEW_VALUES

ConstantStyle = Literal["inline", "nodes"]


@dataclass(frozen=True, slots=True)
class ViewOptions:
    """The options of `convert` that change what is drawn."""

    group: Grouping = "auto"
    constants: ConstantStyle = "inline"
    max_values: int = 16
    statistics: Literal["none", "within budget", "all"] = "none"
    interactive: bool = False
    """For a viewer, and not for a file of JSON or a picture: adds a node that links to the nodes with findings."""

    def __post_init__(self) -> None:
        for name, choices in (("group", get_args(Grouping)), ("constants", get_args(ConstantStyle))):
            if getattr(self, name) not in choices:
                raise UsageError(f"{name} is one of {', '.join(choices)}, not {getattr(self, name)!r}")
        if not 0 <= self.max_values <= MAX_PREVIEW_VALUES:
            raise UsageError(f"max_values is 0 to {MAX_PREVIEW_VALUES}, not {self.max_values}")


NodeKind = Literal["operator", "declaration", "constant", "input", "output", "intermediate"]
"""A declaration is a CONST, CONST_SHAPE or VARIABLE that the file spells out. The last three are resources."""


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """One box."""

    id: str
    """At first its subject's id. If it is changed, edges and links follow."""
    label: str
    kind: NodeKind
    subject: Operator | Resource | Constant
    layer: LayerPath = ()
    """The names of the layers around it, outermost first, as plain text."""
    style: Style | None = None
    findings: Sequence[Finding] = ()
    """Those about this node and about the graphs that it calls, worst first."""
    details: Sequence[str] = ()
    """Short lines to draw under the label, such as a call's cost."""
    remarks: Sequence[tuple[str, str]] = ()
    """(heading, plain text) to show first in its panel."""

    @property
    def operator(self) -> Operator | None:
        """The operator that it stands for, if it is one that does work."""
        return self.subject if self.kind == "operator" and isinstance(self.subject, Operator) else None

    @property
    def output_types(self) -> list[TensorType]:
        """The type of each tensor that can leave it."""
        if isinstance(self.subject, Operator):
            return [value.type for value in self.subject.outputs]
        return [self.subject.type]


class Edge(NamedTuple):
    """A tensor that enters a node."""

    source: Node
    output: int
    """Its place among the source's outputs."""
    position: int
    """Its place among the inputs of the node that it enters."""

    @property
    def type(self) -> TensorType:
        """The tensor's type, as its source gives it."""
        return self.source.output_types[self.output]


@dataclass(slots=True, eq=False, repr=False)
class Layer:
    """A box around some nodes, which can be drawn open or closed."""

    path: LayerPath
    operators: list[Operator]
    """Every operator inside it, at any depth."""
    cost: Cost
    style: Style | None = None
    remarks: Sequence[tuple[str, str]] = ()
    """(heading, plain text) to show first in its panel."""


@dataclass(slots=True, eq=False, repr=False)
class DrawnGraph:
    """One graph of a drawing."""

    id: str
    """At first the id of `graph`. If it is changed, the links to it follow."""
    graph: Graph
    nodes: dict[str, Node]
    """By the id of each node's subject, in program order."""
    layers: dict[LayerPath, Layer]
    """Those that hold an operator, at every depth."""
    constants_as_nodes: bool
    remarks: Sequence[tuple[str, str]] = ()
    """(heading, plain text) to show first in its panel."""

    def edges(self, node: Node) -> list[Edge]:
        """The edges that enter a node. An undefined input has none, nor has a constant that is shown inline."""
        subject = node.subject
        inputs: Sequence[Value] = ()
        with_constants = True
        if isinstance(subject, Operator):
            inputs = subject.inputs
            with_constants = self.constants_as_nodes or draws_its_constants(subject)
        elif isinstance(subject, Resource) and subject.source is not None:
            inputs = (subject.source,)
        edges = []
        for position, value in enumerate(inputs):
            if with_constants or value.constant is None:
                source = value.producer or value.resource or value.constant
                if source is not None:
                    edges.append(Edge(self.nodes[source.id], value.index, position))
        return edges


@dataclass(slots=True, eq=False, repr=False)
class Drawing:
    """Every graph of a model."""

    label: str
    graphs: list[DrawnGraph]
    facts: ModelFacts
    options: ViewOptions


def draws_its_constants(operator: Operator) -> bool:
    """A shader's constants are bound resources like its other inputs, so they are always nodes."""
    return operator.kind in ("shader", "placeholder")
