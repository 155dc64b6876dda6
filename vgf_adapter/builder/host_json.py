"""A drawing in Model Explorer's schema, as plain data: nodes, namespaces, and the patterns that colour them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain

from vgf_adapter.analysis.cost import Cost
from vgf_adapter.analysis.grouping import LayerPath
from vgf_adapter.builder.drawing import Drawing, DrawnGraph, Layer, Node
from vgf_adapter.builder.graph_panel import GraphPanels
from vgf_adapter.builder.host_text import Json, attribute, layer_name, panel_text, style_json
from vgf_adapter.builder.layout import named_ports
from vgf_adapter.builder.node_findings import finding_texts, links_node
from vgf_adapter.builder.node_panel import Describer, cost_texts, resource_attributes, tensor_attributes
from vgf_adapter.builder.palette import Style
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.ir import Constant, Graph, Operator, Port, Resource, TensorType, Value
from vgf_adapter.ir.types import shape_text
from vgf_adapter.support.escaping import printable
from vgf_adapter.support.units import exact, share_text
from vgf_adapter.tosa import specification

# Networks are long and thin, so close ranks show more of one. Calls are wide, and an edge must have room to pass them.
_OPERATOR_SPACING, _CALL_SPACING = 20, 40


class HostJson:
    """Makes a drawing's JSON data. Equal parts of it are one object, so change the drawing and not the data."""

    def __init__(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self._describer = Describer(drawing.facts.model, drawing.options)
        self._panels = GraphPanels(drawing.facts)
        self._graph_ids = {drawn.graph: drawn.id for drawn in drawing.graphs}
        self._input_metadata = cache(_input_metadata)
        self._output_metadata = cache(_output_metadata)

    def collection(self) -> Json:
        """All of it at once. For a large model, `graphs` needs far less memory."""
        graphs = [{**head, "nodes": list(nodes)} for head, nodes in self.graphs()]
        return {"label": self._drawing.label, "graphs": graphs}

    def graphs(self) -> Iterator[tuple[Json, Iterator[Json]]]:
        """For each graph: everything but its nodes, and then its nodes, each made when it is asked for."""
        for graph in self._drawing.graphs:
            layers = HostLayers(graph, self._drawing.facts)
            links = links_node(graph) if self._drawing.options.interactive else None
            nodes = chain(self._nodes(graph, layers), [links] if links else [])
            yield self._head(graph, layers, has_links=links is not None), nodes

    def _head(self, graph: DrawnGraph, layers: HostLayers, has_links: bool) -> Json:
        info = self._panels.describe(graph, has_links)
        if self._describer.statistics_cut_short:
            info["weight statistics"] = "over the viewer's budget; `vgf-adapter inspect --weights` gives all"
        return {
            "id": graph.id,
            "groupNodeAttributes": {"": info, **layers.attributes()},
            "groupNodeConfigs": layers.colours(),
            "layoutConfigs": {"rankSep": _CALL_SPACING if graph.graph.is_method else _OPERATOR_SPACING},
            # By default the host hides every node that is labelled CONST.
            "nodeLabelsToHide": [],
        }

    def _nodes(self, graph: DrawnGraph, layers: HostLayers) -> Iterator[Json]:
        ports = named_ports(graph.graph)
        for node in graph.nodes.values():
            edges, positions = [], []
            for source, output, position in graph.edges(node):
                edges.append(
                    {"sourceNodeId": source.id, "sourceNodeOutputId": f"{output}", "targetNodeInputId": f"{position}"}
                )
                positions.append(position)
            data: Json = {
                "id": node.id,
                "label": "\n".join([node.label, *node.details]) if node.details else node.label,
                "namespace": layers.namespace(node.layer),
                "attrs": self._attributes(graph, node, ports),
                "incomingEdges": edges,
            }
            self._add_tensors(data, node.subject, positions, graph.graph)
            if node.style is not None:
                data["style"] = style_json(node.style)
            yield data

    def _attributes(self, graph: DrawnGraph, node: Node, ports: dict[Resource, list[Port]]) -> list[Json]:
        subject = node.subject
        if isinstance(subject, Resource):
            attributes = resource_attributes(subject, ports.get(subject, []))
            if subject.origin.quantisation is not None:
                attributes += self._describer.quantisation(subject.origin.quantisation)
        elif not isinstance(subject, Operator):
            attributes = self._describer.constant("values", subject)
        elif node.kind == "declaration":
            attributes = self._describer.declaration(subject)
        else:
            cost = None if subject.call else self._drawing.facts.cost.operators[subject]
            attributes = self._describer.operator(subject, cost)
        if node.remarks or node.findings:
            first = [*node.remarks, *finding_texts(node.findings, graph.graph.id, subject.id).items()]
            return [attribute(printable(heading), panel_text(text)) for heading, text in first] + attributes
        return attributes

    def _add_tensors(
        self, data: Json, subject: Operator | Resource | Constant, connected: list[int], graph: Graph
    ) -> None:
        """Adds the names of the connected inputs, the outputs, and the graphs that an operator calls."""
        if isinstance(subject, Operator):
            data["inputsMetadata"] = self._input_metadata(subject.input_names, *connected)
            data["outputsMetadata"] = self._outputs(subject.name, subject.outputs, graph)
            if subject.subgraphs:
                data["subgraphIds"] = list({self._graph_ids[callee]: None for _, callee in subject.subgraphs})
        elif isinstance(subject, Resource):
            # An alias shares its source's memory, and can see it as another type.
            is_same_type = subject.origin.type == subject.type
            value = subject.origin if is_same_type else Value(subject.id, subject.type)
            data["outputsMetadata"] = self._outputs("", [value], graph)
            if connected:
                data["inputsMetadata"] = self._input_metadata(("alias" if subject.is_alias else "value",), 0)
        else:
            data["outputsMetadata"] = self._output_metadata("", subject.type)

    def _outputs(self, operator: str, values: list[Value], graph: Graph) -> list[Json]:
        if len(values) == 1 and values[0].quantisation is None and not graph.tensors:
            return self._output_metadata("", values[0].type)
        metadata = self._output_metadata(operator, *[value.type for value in values])
        for index, value in enumerate(values):
            if value.quantisation is not None or graph.tensors:
                more = self._describer.quantisation(value.quantisation) if value.quantisation else []
                more += tensor_attributes(graph.details(value))
                metadata = metadata.copy()
                metadata[index] = {"id": str(index), "attrs": metadata[index]["attrs"] + more}
        return metadata


def _input_metadata(names: tuple[str, ...], *connected: int) -> list[Json]:
    return [{"id": str(position), "attrs": [attribute("__tensor_tag", names[position])]} for position in connected]


def _output_metadata(operator: str, *types: TensorType) -> list[Json]:
    names = specification.output_names(operator, len(types)) if len(types) > 1 else ()
    metadata = []
    for index, tensor_type in enumerate(types):
        attributes = [attribute("dtype", tensor_type.dtype), attribute("shape", shape_text(tensor_type.shape))]
        if index < len(names):
            attributes.append(attribute("__tensor_tag", names[index]))
        metadata.append({"id": str(index), "attrs": attributes})
    return metadata


# The host tries every pattern on every layer, so only the outermost layers get colours.
_MAX_COLOURED = 1000
_REGEX_SYNTAX = re.compile(r"[\\^$.*+?()[\]{}|]")


class HostLayers:
    """The layers of one graph."""

    def __init__(self, graph: DrawnGraph, facts: ModelFacts) -> None:
        self._layers = graph.layers
        self._is_method = graph.graph.is_method
        self._graph_macs = facts.cost.graphs[graph.graph].macs
        self._figures = cache(self._figure_texts)
        self.namespace = cache(self._namespace)

    def _namespace(self, path: LayerPath) -> str:
        if len(path) < 2:
            return layer_name(path[0]) if path else ""
        return f"{self.namespace(path[:-1])}/{self.namespace(path[-1:])}"

    def attributes(self) -> dict[str, dict[str, str]]:
        """What the side panel says of each layer, by namespace."""
        return {self.namespace(path): self._describe(layer) for path, layer in self._layers.items()}

    def _describe(self, layer: Layer) -> dict[str, str]:
        texts = {heading: panel_text(text) for heading, text in layer.remarks}
        return texts | _module_texts(layer.operators) | self._figures(len(layer.operators), layer.cost)

    def _figure_texts(self, count: int, cost: Cost) -> dict[str, str]:
        if self._is_method:
            texts = {"calls": str(count), "MACs": exact(cost.macs)}
        else:
            texts = {"operators": str(count), **cost_texts(cost)}
        if share := share_text(cost.macs, self._graph_macs):
            texts["share of MACs"] = share
        return texts

    def colours(self) -> list[Json]:
        """One pattern for each style, which matches the layers that have it."""
        patterns: dict[Style, list[str]] = defaultdict(list)
        coloured = [(path, layer.style) for path, layer in self._layers.items() if layer.style is not None]
        for path, style in sorted(coloured, key=lambda entry: len(entry[0]))[:_MAX_COLOURED]:
            # Before it matches colours, the host takes the escape off each slash.
            plain = self.namespace(path).replace("\\/", "/")
            patterns[style].append(_REGEX_SYNTAX.sub(r"\\\g<0>", plain))
        # A layer's border has no width of its own.
        return [
            {"namespaceRegex": f"^({'|'.join(names)})$", **style_json(style._replace(border_width=None))}
            for style, names in patterns.items()
        ]


def _module_texts(operators: list[Operator]) -> dict[str, str]:
    """The innermost PyTorch module around all of the operators that name one."""
    stacks = [op.location.modules for op in operators if op.location and op.location.modules]
    if not stacks:
        return {}
    shared = [first for first, *rest in zip(*stacks, strict=False) if rest.count(first) == len(rest)]
    if not shared or not shared[-1][0]:
        return {}
    return {"module": panel_text(shared[-1][0]), "module class": panel_text(shared[-1][1])}
