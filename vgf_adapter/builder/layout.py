"""Draws a model: decides what becomes a node, labels it, and nests the nodes of each graph into layers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace

from vgf_adapter.analysis.cost import ModelCost
from vgf_adapter.analysis.grouping import LayerPath, group_operators
from vgf_adapter.analysis.grouping.splitting import split_crowded_layers
from vgf_adapter.builder import palette
from vgf_adapter.builder.call_nodes import calls_text, describe_calls
from vgf_adapter.builder.drawing import Drawing, DrawnGraph, Layer, Node, ViewOptions, draws_its_constants
from vgf_adapter.builder.host_text import label
from vgf_adapter.builder.node_findings import node_findings
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.findings import Finding
from vgf_adapter.ir import Constant, Graph, Operator, Port, Resource


def draw_model(facts: ModelFacts, options: ViewOptions) -> Drawing:
    """A new drawing, which the caller may recolour, rename and add remarks to before it is written."""
    graphs = [_draw_graph(graph, facts, options) for graph in facts.model.all_graphs]
    return Drawing(facts.model.name, graphs, facts, options)


def _draw_graph(graph: Graph, facts: ModelFacts, options: ViewOptions) -> DrawnGraph:
    findings = node_findings(graph, facts)
    nodes = _list_nodes(graph, findings.keys(), options)
    if graph.is_method:
        describe_calls(facts.model.entry_of(graph), nodes, facts.cost)
    for node_id, found in findings.items():
        if node_id in nodes:
            _mark(nodes[node_id], found)
    layers = _nest_in_layers(list(nodes.values()), facts.cost, split=options.group != "none")
    return DrawnGraph(graph.id, graph, nodes, layers, options.constants == "nodes")


def _mark(node: Node, findings: list[Finding]) -> None:
    node.findings = findings
    worst, operator = findings[0], node.operator
    if worst.severity == "error":
        node.style = palette.ERROR
    elif worst.severity == "warning" or (operator is not None and operator.kind == "placeholder"):
        node.style = palette.WARNING
    # A call hides a whole graph, so it says what is wrong in there.
    if operator is not None and (operator.subgraphs or (operator.kind == "executorch" and worst.severity != "note")):
        more = f", and {len(findings) - 1:,} more" if len(findings) > 1 else ""
        node.details = [*node.details, f"{worst.severity}: {worst.rule}{more}"]


_MAX_NAMES_IN_LABEL = 8
_MAX_OPERATOR_NAME = 120
_OPERATOR_STYLES = {"shader": palette.SHADER, "foreign": palette.FOREIGN}
_RESOURCE_NOUNS: dict[str | None, str] = {
    "VK_DESCRIPTOR_TYPE_TENSOR_ARM": "tensor",
    "VK_DESCRIPTOR_TYPE_STORAGE_BUFFER": "buffer",
    "VK_DESCRIPTOR_TYPE_STORAGE_IMAGE": "image",
    "VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER": "sampled image",
}


def _list_nodes(graph: Graph, with_findings: Container[str], options: ViewOptions) -> dict[str, Node]:
    """A graph's nodes by id, in program order. A constant with a finding is always a node."""
    all_constants = options.constants == "nodes"
    written_by: dict[Operator | None, list[Resource]] = defaultdict(list)
    for resource in graph.resources:
        written_by[resource.origin.producer].append(resource)

    listing = _Listing(graph)
    listing.add_resources(written_by[None])
    for operator, layer in group_operators(graph, options.group).items():
        if all_constants or draws_its_constants(operator):
            for value in operator.inputs:
                listing.add_constant(value.constant, layer)
        listing.add_operator(operator, layer)
        if operator in written_by:
            listing.add_resources(written_by[operator])
    for declaration in graph.declarations:
        if all_constants or declaration.name == "VARIABLE" or declaration.id in with_findings:
            listing.add_declaration(declaration)
    for constant in graph.constants:
        if all_constants or constant.id in with_findings:
            listing.add_constant(constant)
    return listing.nodes


def named_ports(graph: Graph) -> dict[Resource, list[Port]]:
    """The inputs and outputs that each resource serves. One without a name is called `#` and its position."""
    served: dict[Resource, list[Port]] = {}
    for ports in (graph.inputs, graph.outputs):
        for position, port in enumerate(ports):
            served.setdefault(port.resource, []).append(replace(port, name=port.name or f"#{position}"))
    return served


class _Listing:
    """The nodes of one graph so far. A constant that is added again stays where it was first used."""

    def __init__(self, graph: Graph) -> None:
        self.nodes: dict[str, Node] = {}
        self._declarations = {declaration.id: declaration for declaration in graph.declarations}
        self._ports = named_ports(graph)

    def add_operator(self, operator: Operator, layer: LayerPath) -> None:
        """Adds an operator that does work."""
        node = self.nodes[operator.id] = Node(operator.id, operator.name, "operator", operator, layer)
        if operator.kind != "tosa":
            node.label, node.style = label(operator.name, _MAX_OPERATOR_NAME), _OPERATOR_STYLES.get(operator.kind)
        if operator.kind == "foreign":
            node.details = ["not TOSA: not checked"]

    def add_declaration(self, declaration: Operator, layer: LayerPath = ()) -> None:
        """Adds a CONST, CONST_SHAPE or VARIABLE that the file spells out."""
        if declaration.id not in self.nodes:
            node = Node(declaration.id, declaration.name, "declaration", declaration, layer, palette.CONSTANT)
            self.nodes[node.id] = node

    def add_constant(self, constant: Constant | None, layer: LayerPath = ()) -> None:
        """Adds a constant, as its declaration if it has one."""
        if constant is None or constant.id in self.nodes:
            return
        if constant.id in self._declarations:
            self.add_declaration(self._declarations[constant.id], layer)
        else:
            title = "CONST_SHAPE" if constant.type.dtype == "shape" else "CONST"
            self.nodes[constant.id] = Node(constant.id, title, "constant", constant, layer, palette.CONSTANT)

    def add_resources(self, resources: list[Resource]) -> None:
        """Adds resources, each after the constant that is stored in it, if any."""
        for resource in resources:
            if resource.source is not None:
                self.add_constant(resource.source.constant)
            title, style = label(self._resource_title(resource)), palette.RESOURCES[resource.role]
            self.nodes[resource.id] = Node(resource.id, title, resource.role, resource, (), style)

    def _resource_title(self, resource: Resource) -> str:
        if ports := self._ports.get(resource):
            return f"{resource.role}: {', '.join(port.name for port in ports[:_MAX_NAMES_IN_LABEL])}"
        noun = _RESOURCE_NOUNS.get(resource.vulkan.descriptor_type if resource.vulkan else None, "resource")
        return f"{noun} {resource.id}"


# With up to 50 inputs and outputs beside them, a layer has at most 200 children.
_MAX_CHILDREN, _MAX_PINNED = 150, 50


def _nest_in_layers(nodes: list[Node], cost: ModelCost, split: bool) -> dict[LayerPath, Layer]:
    """With `split`, the nodes of a crowded layer move into smaller layers inside it."""
    if split:
        _split_crowded(nodes)
    own: dict[LayerPath, list[Operator]] = defaultdict(list)
    for node in nodes:
        if node.layer and (operator := node.operator):
            own[node.layer].append(operator)
    inside: dict[LayerPath, list[Operator]] = defaultdict(list)
    for path, operators in own.items():
        for depth in range(len(path)):
            inside[path[: depth + 1]] += operators
    layers = {path: Layer(path, operators, cost.of(operators)) for path, operators in inside.items()}
    for layer in layers.values():
        # A layer that hides work on the CPU has that work's border.
        if layer.operators[0].call and (fallen_back := [call for call in layer.operators if call.falls_back]):
            layer.style, layer.remarks = palette.CPU_WORK, [("on the CPU", calls_text(fallen_back, cost))]
    _mark_errors(layers, nodes)
    return layers


def _split_crowded(nodes: list[Node]) -> None:
    """A graph's inputs and outputs stay at the top level, unless they are a crowd themselves."""
    movable = [node for node in nodes if node.kind not in ("input", "output")]
    if len(nodes) - len(movable) > _MAX_PINNED:
        movable = nodes
    paths = split_crowded_layers([node.layer for node in movable], _MAX_CHILDREN)
    for node, path in zip(movable, paths, strict=True):
        node.layer = path


def _mark_errors(layers: dict[LayerPath, Layer], nodes: list[Node]) -> None:
    """Other layers have no colour: the host cannot change one with the heat map, so it would contradict most maps."""
    faulty = {node.layer for node in nodes if node.findings and node.findings[0].severity == "error"}
    for path in faulty:
        for depth in range(len(path)):
            if layer := layers.get(path[: depth + 1]):
                layer.style = palette.ERROR
