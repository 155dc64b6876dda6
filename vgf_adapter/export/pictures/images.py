"""SVG, PNG and PDF: picks how much of a model fits a page, and has Graphviz draw it."""

from __future__ import annotations

import re
import shutil
import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import Literal

from vgf_adapter.builder.drawing import Drawing
from vgf_adapter.builder.overlay import Overlay
from vgf_adapter.errors import ToolError
from vgf_adapter.export.marks import MARK
from vgf_adapter.export.pictures.dot import picture_text
from vgf_adapter.export.pictures.outline import Outline, deepest_layer, outline
from vgf_adapter.support.escaping import XML_HASH, without_log_commands
from vgf_adapter.support.processes import run_program

Depth = int | Literal["all"] | None
"""Layers at this depth are drawn closed. None is the deepest that fits a page."""

PAGE_POINTS = 2500
# With its two lines of text and the gap below it, no box takes less. Longer outlines are not even laid out.
_LEAST_RANK_POINTS = 52
_MOST_BOXES = 300
_MOST_CHILDREN = 30
_PNG_HEADER_BYTES = 33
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
    return _marked(_run_dot(text, image_format), image_format)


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


def _marked(data: bytes, image_format: str) -> bytes:
    """Graphviz carries our mark over from the DOT text only into SVG."""
    if image_format == "pdf":
        return data + f"% {MARK}\n".encode()
    if image_format == "png":
        chunk = b"tEXtComment\0" + MARK.encode()
        framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        return data[:_PNG_HEADER_BYTES] + framed + data[_PNG_HEADER_BYTES:]
    return data
