"""Still pictures of a model: what they show at some depth, their DOT text, and the SVG, PNG or PDF of Graphviz."""

from __future__ import annotations

import re
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from vgf_adapter.analysis.grouping import LayerPath
from vgf_adapter.analysis.grouping.blocks import kernel_size
from vgf_adapter.analysis.grouping.splitting import split_crowded_layers
from vgf_adapter.builder import palette
from vgf_adapter.builder.drawing import Drawing, DrawnGraph, Node
from vgf_adapter.builder.overlay import Figure, Overlay, combined, figure_colours, figure_text, painted
from vgf_adapter.builder.palette import Style
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.errors import ToolError
from vgf_adapter.ir import Operator, TensorType
from vgf_adapter.support.escaping import XML_HASH, printable, shortened, without_log_commands
from vgf_adapter.support.marks import MARK
from vgf_adapter.support.processes import run_program
from vgf_adapter.support.units import bytes_text, count_text, listed, plural, share_text

_MAX_LINE = 72
_MOST_WINDOWS = 3
_PLAIN = Style("#ffffff", "#5f6368")
_CLOSED_LAYER = Style("#e8eaed", "#3c4043")

_MAX_TITLE = 100
_TITLE_WIDTH = 36
# Graphviz routes an arrow through a hidden node on every rank that it crosses, and its time grows with their square.
_MANY_CROSSED_RANKS = 1500
_COMPACT_LAYOUT = 'ranksep=0.28; nodesep=0.3; pad=0.2; node [height=0.3]; edge [color="#5f6368", arrowsize=0.7];'
_QUICK_LAYOUT = "nslimit=0.2; nslimit1=1; mclimit=0.1; splines=line;"
_MOST_GRAPHS_IN_A_ROW = 4
# Graphviz's flags: in the order of the input, aligned to the left and to the top.
_GRID_LAYOUT = 'pack=12; packmode="array_ilt";'

Depth = int | Literal["all"] | None
"""Layers at this depth are drawn closed. None is the deepest that fits a page."""

_PAGE_POINTS = 2500
# With its two lines of text and the gap below it, no box takes less. Longer outlines are not even laid out.
_LEAST_RANK_POINTS = 52
_MOST_BOXES = 300
_MOST_CHILDREN = 30
_SVG_SIZE = re.compile(rb'<svg width="(\d+)pt" height="(\d+)pt"')
_INSTALL_HINT = "install it with `apt install graphviz`, `brew install graphviz` or `winget install graphviz`"


@dataclass(slots=True, eq=False)
class Box:
    """One node, or a closed layer."""

    id: str
    around: LayerPath
    """The open layers around it."""
    layer_name: str | None
    """Set if it is a closed layer."""
    nodes: list[Node]
    remarks: Sequence[tuple[str, str]]
    """Those of a closed layer."""
    leaving: dict[TensorType, None] = field(default_factory=dict)
    """The types of the tensors that its arrows carry, in order."""


class Arrow(NamedTuple):
    """A tensor that passes between two boxes."""

    source: Box
    target: Box
    type: TensorType


class Outline(NamedTuple):
    """One graph of a picture."""

    graph: DrawnGraph
    boxes: list[Box]
    arrows: list[Arrow]
    ranks: dict[Box, int]
    """How many boxes lie above each, on the longest path to it."""


def _deepest_layer(graph: DrawnGraph) -> int:
    """How many layers lie around the most nested node."""
    return max((len(node.layer) for node in graph.nodes.values()), default=0)


def outline(graph: DrawnGraph, depth: int | None, most_children: int | None = None) -> Outline:
    """Layers at `depth` are closed, where the outermost have depth 1. With None, all are open.

    With `most_children`, a layer that has more is first divided into runs, each a layer itself.
    """
    paths = {node: node.layer for node in graph.nodes.values()}
    if most_children is not None:
        inner = [node for node in paths if not _is_port(node)]
        paths.update(zip(inner, split_crowded_layers([node.layer for node in inner], most_children), strict=True))
    box_of = _boxes(graph, paths, depth)
    arrows = []
    joined = set()
    for node, target in box_of.items():
        for edge in graph.edges(node):
            source = box_of[edge.source]
            # A closed layer gets one arrow for a tensor, however many of its operators read it.
            key = edge.source, edge.output, target, None if target.layer_name else edge.position
            if source is not target and key not in joined:
                joined.add(key)
                source.leaving[edge.type] = None
                arrows.append(Arrow(source, target, edge.type))
    boxes = list(dict.fromkeys(box_of.values()))
    return Outline(graph, boxes, arrows, _ranks(boxes, arrows))


def _is_port(node: Node) -> bool:
    return node.kind in ("input", "output")


def _boxes(graph: DrawnGraph, paths: dict[Node, LayerPath], depth: int | None) -> dict[Node, Box]:
    closed: dict[LayerPath, list[Node]] = defaultdict(list)
    if depth is not None and depth <= max(map(len, paths.values()), default=0):
        with_inner_layers = {path[:length] for path in set(paths.values()) for length in range(len(path))}
        for node, path in paths.items():
            # A layer of operators alone would swamp the layers beside it, so it opens only when all do.
            is_innermost = bool(path) and path not in with_inner_layers
            if (len(path) >= depth or is_innermost) and not _is_port(node):
                closed[path[:depth]].append(node)
    layer_boxes = {}
    for number, (path, nodes) in enumerate(closed.items()):
        # One node says more of itself than a closed layer around it would.
        if len(nodes) > 1:
            remarks = graph.layers[path].remarks if path in graph.layers else ()
            box = Box(f"layer {number}", path[:-1], path[-1] if path else "whole graph", nodes, remarks)
            layer_boxes.update(dict.fromkeys(nodes, box))
    open_depth = None if depth is None else max(depth - 1, 0)
    boxes = {}
    for node, path in paths.items():
        boxes[node] = layer_boxes.get(node) or Box(node.id, path[:open_depth], None, [node], ())
    return boxes


def _ranks(boxes: list[Box], arrows: list[Arrow]) -> dict[Box, int]:
    """Closed layers can feed each other, so an arrow from a later box is not counted."""
    sources = defaultdict(list)
    for arrow in arrows:
        sources[arrow.target].append(arrow.source)
    ranks: dict[Box, int] = {}
    for box in boxes:
        ranks[box] = 1 + max((ranks[source] for source in sources[box] if source in ranks), default=-1)
    return ranks


def caption(box: Box, graph: DrawnGraph, facts: ModelFacts, overlays: Sequence[Overlay], with_types: bool) -> list[str]:
    """The lines of a box. The first is its title."""
    if box.layer_name is not None:
        lines = [shortened(box.layer_name, _MAX_LINE), _cost_line(box, graph, facts)]
        windows = [_window(operator) for operator in _operators(box) if kernel_size(operator)]
        if 0 < len(windows) <= _MOST_WINDOWS:
            lines.append("; ".join(windows))
    else:
        node = box.nodes[0]
        window = _window(node.operator) if node.operator and node.operator.call is None else ""
        lines = [f"{node.label} {window}".strip(), *(shortened(line, _MAX_LINE) for line in node.details)]
    lines += [shortened(f"{heading}: {words}", _MAX_LINE) for heading, words in box.remarks]
    lines += _overlay_lines(box, graph, overlays)
    types = list(box.leaving) or (box.nodes[0].output_types if box.layer_name is None else [])
    if with_types and types:
        lines.append(listed([str(tensor_type) for tensor_type in types], 2))
    return lines


def _box_styles(outline: Outline, facts: ModelFacts, overlays: Sequence[Overlay]) -> dict[Box, Style]:
    """The first overlay gives the fills. Without one, the more MACs a closed layer has, the deeper its colour."""
    graph = outline.graph
    on_cpu = {operator for operator in graph.graph.operators if operator.falls_back}
    styles = {box: _own_style(box, on_cpu) for box in outline.boxes}
    figures: dict[Box, Figure] = {}
    if overlays:
        overlay = overlays[0]
        for box in outline.boxes:
            if inside := _figures(box, graph, overlay):
                figures[box] = combined(overlay, inside)
    else:
        overlay = Overlay("MACs", {}, colours=palette.MACS_SCALE)
        for box in outline.boxes:
            if styles[box] == _CLOSED_LAYER and (macs := facts.cost.of(_operators(box)).macs):
                figures[box] = macs
    for box, colour in figure_colours(overlay, figures).items():
        styles[box] = painted(styles[box], colour)
    return styles


def _own_style(box: Box, on_cpu: set[Operator]) -> Style:
    """A closed layer shows an error, or work on the CPU, that it hides."""
    if box.layer_name is None:
        return box.nodes[0].style or _PLAIN
    if any(finding.severity == "error" for node in box.nodes for finding in node.findings):
        return palette.ERROR
    return _CLOSED_LAYER if on_cpu.isdisjoint(_operators(box)) else palette.CPU_WORK


def _figures(box: Box, graph: DrawnGraph, overlay: Overlay) -> list[Figure]:
    by_node = overlay.figures.get(graph.id, {})
    return [by_node[node.id] for node in box.nodes if node.id in by_node]


def _overlay_lines(box: Box, graph: DrawnGraph, overlays: Sequence[Overlay]) -> Iterator[str]:
    """Of figures that cannot be added up, a closed layer shows only the one that colours it."""
    for overlay in overlays:
        inside = _figures(box, graph, overlay)
        has_own_figure = overlay.additive or box.layer_name is None
        if inside and (has_own_figure or overlay is overlays[0]):
            is_same_throughout = len(inside) >= len(_operators(box)) and len(set(inside)) == 1
            qualifier = "" if has_own_figure or is_same_throughout else " (greatest inside)"
            yield f"{overlay.name}: {figure_text(combined(overlay, inside))}{qualifier}"


def _operators(box: Box) -> list[Operator]:
    return [node.operator for node in box.nodes if node.operator is not None]


def _window(operator: Operator) -> str:
    """Such as `3x3, stride 2`, for a convolution or a pool."""
    kernel = kernel_size(operator) or operator.attributes.get("kernel")
    stride = operator.attributes.get("stride")
    parts = []
    if isinstance(kernel, tuple) and kernel:
        parts.append("x".join(map(str, kernel[:3])))
    if isinstance(stride, tuple) and stride:
        parts.append("stride " + "x".join(map(str, stride[:1] if len(set(stride)) == 1 else stride[:3])))
    return ", ".join(parts)


def _cost_line(box: Box, graph: DrawnGraph, facts: ModelFacts) -> str:
    cost = facts.cost.of(_operators(box))
    parts = [plural(len(_operators(box)), "call" if graph.graph.is_method else "operator")]
    if cost.macs != 0:
        # A program has no one total: each method has its own, and several may call one delegate.
        share = "" if facts.model.methods else share_text(cost.macs, facts.cost.total.macs)
        parts.append(f"{count_text(cost.macs)} MACs" + (f" ({share})" if share else ""))
    if cost.constant_bytes != 0 and not graph.graph.is_method:
        parts.append(f"{bytes_text(cost.constant_bytes)} of constants")
    return ", ".join(parts)


def dot_text(drawing: Drawing, depth: int | None = None, overlays: Sequence[Overlay] = ()) -> bytes:
    """For other programs to read or lay out. Without a depth, it has every node, layer and edge."""
    return _dot(drawing, [outline(graph, depth) for graph in drawing.graphs], overlays, for_picture=False)


def picture_text(drawing: Drawing, outlines: Sequence[Outline], overlays: Sequence[Overlay] = ()) -> bytes:
    """For our own pictures, which are more compact."""
    return _dot(drawing, outlines, overlays, for_picture=True)


def _dot(drawing: Drawing, outlines: Sequence[Outline], overlays: Sequence[Overlay], for_picture: bool) -> bytes:
    """Several graphs are clusters of one picture.

    A picture has types in the boxes, as labels on arrows would double its length and its time.
    """
    lines = [
        "digraph model {",
        f"label={_quoted(drawing.label)}; labelloc=t; fontname=Helvetica;",
        f"comment={_quoted(MARK)};",
        'node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica, fontsize=11];',
        "edge [fontname=Helvetica, fontsize=9];",
    ]
    if for_picture:
        lines.append(_COMPACT_LAYOUT)
        if sum(map(_crossed_ranks, outlines)) > _MANY_CROSSED_RANKS:
            lines.append(_QUICK_LAYOUT)
        if len(outlines) > _MOST_GRAPHS_IN_A_ROW:
            lines.append(_GRID_LAYOUT)
    for index, each in enumerate(outlines):
        prefix, root = (f"g{index}/", (each.graph.id,)) if len(outlines) > 1 else ("", ())
        box_lines: dict[LayerPath, list[str]] = defaultdict(list)
        for box, style in _box_styles(each, drawing.facts, overlays).items():
            label = _quoted(*caption(box, each.graph, drawing.facts, overlays, with_types=for_picture))
            settings = f'label={label}, fillcolor="{style.background or "white"}", color="{style.border or "#5f6368"}"'
            if box.layer_name is not None:
                settings += ", penwidth=1.6"
            box_lines[root + box.around].append(f"{_quoted(prefix + box.id)} [{settings}];")
        lines += _in_clusters(box_lines, prefix, for_picture)
        for source, target, tensor_type in each.arrows:
            ends = f"{_quoted(prefix + source.id)} -> {_quoted(prefix + target.id)}"
            lines.append(f"{ends};" if for_picture else f"{ends} [label={_quoted(f' {tensor_type}')}];")
    return without_log_commands("\n".join([*lines, "}\n"]).encode(), XML_HASH)


def _in_clusters(box_lines: dict[LayerPath, list[str]], prefix: str, for_picture: bool) -> Iterator[str]:
    """Nests the lines of each open layer. A picture's titles are nodes, as arrows go through a cluster's label."""
    layers = dict.fromkeys(path[:depth] for path in box_lines for depth in range(1, len(path) + 1))
    children: dict[LayerPath, list[tuple[str, LayerPath]]] = defaultdict(list)
    for number, path in enumerate(layers):
        children[path[:-1]].append((f"{prefix}{number}", path))

    def inside(path: LayerPath) -> Iterator[str]:
        yield from box_lines.get(path, ())
        for name, inner in children[path]:
            title = shortened(inner[-1], _MAX_TITLE)
            # Graphviz shows the name of a cluster as its tooltip.
            yield f"subgraph {_quoted(f'cluster_{name} {title}')} {{"
            if for_picture:
                label = _quoted(*textwrap.wrap(printable(title), _TITLE_WIDTH))
                yield 'label=""; style=rounded; color=gray60;'
                yield f'"title {name}" [label={label}, shape=plain, style="", fontname="Helvetica-Bold", fontsize=10];'
            else:
                yield f"label={_quoted(title)}; labeljust=l; style=rounded; color=gray60; fontsize=10;"
            yield from inside(inner)
            yield "}"

    return inside(())


def _crossed_ranks(each: Outline) -> int:
    return sum(abs(each.ranks[arrow.target] - each.ranks[arrow.source]) - 1 for arrow in each.arrows)


def _quoted(*lines: str) -> str:
    """Graphviz reads backslash codes and HTML entities, even inside quotes."""
    escaped = [printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines]
    return '"' + "\\n".join(escaped) + '"'


def image(drawing: Drawing, image_format: str, depth: Depth = None, overlays: Sequence[Overlay] = ()) -> bytes:
    """`image_format` is `svg`, `png` or `pdf`."""
    if depth is None:
        text, svg = _fit_to_page(drawing, overlays)
        if image_format == "svg":
            return svg
    else:
        outlines = [outline(graph, None if depth == "all" else depth) for graph in drawing.graphs]
        text = picture_text(drawing, outlines, overlays)
    return _run_dot(text, image_format)


def _fit_to_page(drawing: Drawing, overlays: Sequence[Overlay]) -> tuple[bytes, bytes]:
    """The DOT and the SVG of the most detailed outlines that fit, or else of the least detailed."""
    *detailed, plainest = _choices(drawing)
    for outlines in [*filter(_might_fit, detailed), plainest]:
        text = picture_text(drawing, outlines, overlays)
        svg = _run_dot(text, "svg")
        size = _SVG_SIZE.search(svg)
        if size is None or max(int(size[1]), int(size[2])) <= _PAGE_POINTS:
            break
    return text, svg


def _choices(drawing: Drawing) -> Iterator[list[Outline]]:
    """From all layers open to all closed, and then with runs of those closed too."""
    yield [outline(graph, None) for graph in drawing.graphs]
    if drawing.options.group != "none":
        for depth in range(max(map(_deepest_layer, drawing.graphs), default=0), 0, -1):
            yield [outline(graph, depth) for graph in drawing.graphs]
        yield [outline(graph, 1, _MOST_CHILDREN) for graph in drawing.graphs]


def _might_fit(outlines: list[Outline]) -> bool:
    ranks = 1 + max((rank for each in outlines for rank in each.ranks.values()), default=0)
    return ranks * _LEAST_RANK_POINTS <= _PAGE_POINTS and sum(len(each.boxes) for each in outlines) <= _MOST_BOXES


def _run_dot(text: bytes, image_format: str) -> bytes:
    program = shutil.which("dot")
    if program is None:
        raise ToolError(f"pictures need Graphviz, and its `dot` is not on PATH; {_INSTALL_HINT}")
    advice = "for a large model, give a smaller --depth or use --format html"
    drawn = run_program([program, f"-T{image_format}"], advice, stdin=text)
    return without_log_commands(drawn, XML_HASH) if image_format == "svg" else drawn
