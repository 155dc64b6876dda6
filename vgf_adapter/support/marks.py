"""How the files that we write are told from any others, so that only our own are ever replaced or removed."""

from __future__ import annotations

import re

MARK = "Written by vgf-adapter"
"""Stands near the start of our MLIR, TOSA, DOT, SVG and PNG files, and at the end of a PDF."""
HTML_MARK = '<meta name="generator" content="vgf-adapter">'

# Each pattern also fits what every earlier release wrote in that format.
_STARTS = {
    "json": rb'\{"label":"(?:[^"\\]|\\.)*","graphs":\[(?:\]\}|\{"id":.*?"groupNodeAttributes":)',
    "html": rb'<!doctype html>.*?(?:%b|<script type="text/plain" id="notices">)' % HTML_MARK.encode(),
    "dot": rb'digraph model \{\nlabel=".*?"; labelloc=t; fontname=Helvetica;\n',
    "svg": rb"<\?xml.*?<!-- Title: model Pages: 1 -->.*?font-family=\"Helvetica[^>]*font-size=\"11\.00",
    "mlir": rb"// module 0 \(.*?\) of ",
}
_MARKED_FORMATS = ("mlir", "tosa", "dot", "svg", "png", "pdf")


def is_our_output(output_format: str, head: bytes, tail: bytes) -> bool:
    """Whether a file that starts and ends so is what `convert` writes in this format."""
    # In a comment of an SVG, Graphviz writes a hyphen as an entity.
    place = tail if output_format == "pdf" else head.replace(b"&#45;", b"-")
    if output_format in _MARKED_FORMATS and MARK.encode() in place:
        return True
    return output_format in _STARTS and re.match(_STARTS[output_format], head, re.DOTALL) is not None


def is_our_index(text: bytes) -> bool:
    """Whether this is the index of a batch of pages."""
    return HTML_MARK.encode() in text[:1024] and b"<title>Models</title>" in text[:1024]
