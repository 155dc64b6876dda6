"""Pictures in Graphviz's DOT language, and as the SVG, PNG and PDF that Graphviz draws of them."""

from __future__ import annotations

import re
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from vgf_adapter.analysis.grouping import LayerPath
from vgf_adapter.builder.drawing import Drawing
from vgf_adapter.builder.overlay import Overlay
from vgf_adapter.errors import ToolError
from vgf_adapter.export.pictures.outline import Box, Outline, box_styles, caption, deepest_layer, outline
from vgf_adapter.support.escaping import XML_HASH, printable, shortened, without_log_commands
from vgf_adapter.support.marks import MARK
from vgf_adapter.support.processes import run_program

_MAX_TITLE = 100
_TITLE_WIDTH = 36
# Graphviz routes an arrow through a hidden node on every rank that it crosses, and its time grows with their square.
_MANY_CROSSED_RANKS = 1500
_COMPACT_LAYOUT = 'ranksep=0.28; nodesep=0.3; pad=0.2; node [height=0.3]; edge [color="#5f6368", arrowsize=0.7];'
_QUICK_LAYOUT = "nslimit=0.2; nslimit1=1; mclimit=0.1; splines=line;"
_MOST_GRAPHS_IN_A_ROW = 4
# Graphviz's flags: in the order of the input, aligned to the left and to the top.
_GRID_LAYOUT = 'pack=12; packmode="array_ilt";'


def dot_text(drawing: Drawing, depth: int | None = None, overlays: Sequence[Overlay] = ()) -> bytes:
    """For other programs to read or lay out. Without a depth, it has every node, layer and edge."""
    return _Writer(drawing, overlays, for_picture=False).text([outline(graph, depth) for graph in drawing.graphs])


def picture_text(drawing: Drawing, outlines: Sequence[Outline], overlays: Sequence[Overlay] = ()) -> bytes:
    """For our own pictures, which are more compact."""
    return _Writer(drawing, overlays, for_picture=True).text(outlines)


class _Nesting(NamedTuple):
    """By open layer: what lies directly in it, and the number of its cluster."""

    boxes: dict[LayerPath, list[Box]]
    layers: dict[LayerPath, list[LayerPath]]
    numbers: dict[LayerPath, int]


class _Writer:
    """A picture has types in the boxes, as labels on arrows would double its length and its time.

    Its titles are nodes, as arrows go around nodes but through the label of a cluster.
    """

    def __init__(self, drawing: Drawing, overlays: Sequence[Overlay], for_picture: bool) -> None:
        self._drawing = drawing
        self._overlays = overlays
        self._for_picture = for_picture

    def text(self, outlines: Sequence[Outline]) -> bytes:
        """Several graphs are clusters of one picture."""
        lines = [
            "digraph model {",
            f"label={_quoted(self._drawing.label)}; labelloc=t; fontname=Helvetica;",
            f"comment={_quoted(MARK)};",
            'node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica, fontsize=11];',
            "edge [fontname=Helvetica, fontsize=9];",
        ]
        if self._for_picture:
            lines.append(_COMPACT_LAYOUT)
            if sum(map(_crossed_ranks, outlines)) > _MANY_CROSSED_RANKS:
                lines.append(_QUICK_LAYOUT)
            if len(outlines) > _MOST_GRAPHS_IN_A_ROW:
                lines.append(_GRID_LAYOUT)
        for index, each in enumerate(outlines):
            prefix, root = (f"g{index}/", (each.graph.id,)) if len(outlines) > 1 else ("", ())
            lines += self._layer_lines((), _nesting(each, root), self._box_lines(each, prefix), prefix)
            lines += self._arrow_lines(each, prefix)
        return without_log_commands("\n".join([*lines, "}\n"]).encode(), XML_HASH)

    def _layer_lines(self, path: LayerPath, nesting: _Nesting, box_lines: dict[Box, str], prefix: str) -> Iterator[str]:
        for box in nesting.boxes[path]:
            yield box_lines[box]
        for inner in nesting.layers[path]:
            name, title = f"{prefix}{nesting.numbers[inner]}", shortened(inner[-1], _MAX_TITLE)
            # Graphviz shows the name of a cluster as its tooltip.
            yield f"subgraph {_quoted(f'cluster_{name} {title}')} {{"
            if self._for_picture:
                label = _quoted(*textwrap.wrap(printable(title), _TITLE_WIDTH))
                yield 'label=""; style=rounded; color=gray60;'
                yield f'"title {name}" [label={label}, shape=plain, style="", fontname="Helvetica-Bold", fontsize=10];'
            else:
                yield f"label={_quoted(title)}; labeljust=l; style=rounded; color=gray60; fontsize=10;"
            yield from self._layer_lines(inner, nesting, box_lines, prefix)
            yield "}"

    def _box_lines(self, each: Outline, prefix: str) -> dict[Box, str]:
        facts = self._drawing.facts
        lines = {}
        for box, style in box_styles(each, facts, self._overlays).items():
            label = _quoted(*caption(box, each.graph, facts, self._overlays, with_types=self._for_picture))
            settings = f'label={label}, fillcolor="{style.background or "white"}", color="{style.border or "#5f6368"}"'
            if box.layer_name is not None:
                settings += ", penwidth=1.6"
            lines[box] = f"{_quoted(prefix + box.id)} [{settings}];"
        return lines

    def _arrow_lines(self, each: Outline, prefix: str) -> Iterator[str]:
        for source, target, tensor_type in each.arrows:
            ends = f"{_quoted(prefix + source.id)} -> {_quoted(prefix + target.id)}"
            yield f"{ends};" if self._for_picture else f"{ends} [label={_quoted(f' {tensor_type}')}];"


def _nesting(each: Outline, root: LayerPath) -> _Nesting:
    nesting = _Nesting(defaultdict(list), defaultdict(list), {})
    for box in each.boxes:
        path = root + box.around
        nesting.boxes[path].append(box)
        for depth in range(1, len(path) + 1):
            if path[:depth] not in nesting.numbers:
                nesting.numbers[path[:depth]] = len(nesting.numbers)
                nesting.layers[path[: depth - 1]].append(path[:depth])
    return nesting


def _crossed_ranks(each: Outline) -> int:
    return sum(abs(each.ranks[arrow.target] - each.ranks[arrow.source]) - 1 for arrow in each.arrows)


def _quoted(*lines: str) -> str:
    """Graphviz reads backslash codes and HTML entities, even inside quotes."""
    escaped = [printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines]
    return '"' + "\\n".join(escaped) + '"'


Depth = int | Literal["all"] | None
"""Layers at this depth are drawn closed. None is the deepest that fits a page."""

PAGE_POINTS = 2500
# With its two lines of text and the gap below it, no box takes less. Longer outlines are not even laid out.
_LEAST_RANK_POINTS = 52
_MOST_BOXES = 300
_MOST_CHILDREN = 30
_SVG_SIZE = re.compile(rb'<svg width="(\d+)pt" height="(\d+)pt"')
_INSTALL_HINT = "install it with `apt install graphviz`, `brew install graphviz` or `winget install graphviz`"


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
        if size is None or max(int(size[1]), int(size[2])) <= PAGE_POINTS:
            break
    return text, svg


def _choices(drawing: Drawing) -> Iterator[list[Outline]]:
    """From all layers open to all closed, and then with runs of those closed too."""
    yield [outline(graph, None) for graph in drawing.graphs]
    if drawing.options.group != "none":
        for depth in range(max(map(deepest_layer, drawing.graphs), default=0), 0, -1):
            yield [outline(graph, depth) for graph in drawing.graphs]
        yield [outline(graph, 1, _MOST_CHILDREN) for graph in drawing.graphs]


def _might_fit(outlines: list[Outline]) -> bool:
    ranks = 1 + max((rank for each in outlines for rank in each.ranks.values()), default=0)
    return ranks * _LEAST_RANK_POINTS <= PAGE_POINTS and sum(len(each.boxes) for each in outlines) <= _MOST_BOXES


def _run_dot(text: bytes, image_format: str) -> bytes:
    program = shutil.which("dot")
    if program is None:
        raise ToolError(f"pictures need Graphviz, and its `dot` is not on PATH; {_INSTALL_HINT}")
    advice = "for a large model, give a smaller --depth or use --format html"
    drawn = run_program([program, f"-T{image_format}"], advice, stdin=text)
    return without_log_commands(drawn, XML_HASH) if image_format == "svg" else drawn
