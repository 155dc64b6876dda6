"""Text and reports as HTML. This is where a page's text is escaped."""

from __future__ import annotations

import html
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from xml.etree import ElementTree

from vgf_adapter.builder.host_text import Json
from vgf_adapter.export.reports.document import Block, Heading, Link, Plot, Sentence, Table, without_empty_columns
from vgf_adapter.ir.location import with_short_paths
from vgf_adapter.support.escaping import XML_HASH, printable, without_log_commands

Destination = Callable[[Link], list[Json]]
"""The state of each pane once a link has been followed."""


def text(words: str) -> str:
    """Safe between tags and in a quoted attribute."""
    return without_log_commands(html.escape(printable(words)).encode(), XML_HASH).decode()


def packaged_text(name: str) -> str:
    """A script, a style sheet or the notices, from this folder."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def summary_html(report: Sequence[Block], destination: Destination, after_sentences: str = "") -> str:
    """A report that folds away under its heading, and names no absolute path. Its tables come last.

    `after_sentences` is HTML.
    """
    if not report:
        return ""
    heading, *rest = report if isinstance(report[0], Heading) else [Heading("Summary"), *report]
    sentences = "\n".join(_block(block, destination) for block in rest if not isinstance(block, Table))
    tables = "\n".join(_block(block, destination) for block in rest if isinstance(block, Table))
    title = f"<summary>{_block(heading, destination)}</summary>"
    return f"<details open>{title}{sentences}{after_sentences}{tables}</details>"


def link_attributes(pane_states: list[Json]) -> str:
    """For an `<a>` that takes the viewer to a node."""
    # As JSON, an id has no character that `text` would change for good.
    return f'href="#" data-panes="{text(_ascii_json(pane_states))}"'


def _ascii_json(pane_states: list[Json]) -> str:
    return json.dumps(pane_states, separators=(",", ":"))


def _block(block: Block, destination: Destination) -> str:
    if isinstance(block, Heading):
        return f"<h1>{_words(block.text, destination)}</h1>"
    if isinstance(block, str):
        return f"<p>{_words(block, destination).strip()}</p>"
    if isinstance(block, Plot):
        return _figure(block.title, _svg(block, destination))
    return _figure(block.title, _table(without_empty_columns(block), destination)) if block.rows else ""


def _words(words: str, destination: Destination) -> str:
    if isinstance(words, Sentence):
        return "".join(_words(part, destination) for part in words.parts)
    shown = text(with_short_paths(words))
    return f"<a {link_attributes(destination(words))}>{shown}</a>" if isinstance(words, Link) else shown


def _figure(title: str, content: str) -> str:
    caption = f"<figcaption>{text(with_short_paths(title))}</figcaption>" if title else ""
    return f"<figure>{caption}{content}</figure>"


def _svg(plot: Plot, destination: Destination) -> str:
    for anchor, link in plot.links:
        anchor.attrib |= {"href": "#", "data-panes": _ascii_json(destination(link))}
    markup = printable(ElementTree.tostring(plot.svg, encoding="unicode"))
    return without_log_commands(markup.encode(), XML_HASH).decode()


def _table(table: Table, destination: Destination) -> str:
    classes = [' class="figure"' if column.startswith(">") else "" for column in table.columns]

    def cell(tag: str, css_class: str, words: str) -> str:
        # A row that is part of the one above is indented, and HTML would drop plain spaces.
        indent = len(words) - len(words.lstrip(" "))
        return f"<{tag}{css_class}>{'&ensp;' * indent}{_words(words, destination).lstrip()}</{tag}>"

    def row(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(cell(tag, *each) for each in zip(classes, cells, strict=False))

    names = [column.lstrip(">") for column in table.columns]
    rows = [row("th", names)] if any(names) else []
    rows += [row("td", cells) for cells in table.rows]
    return f"<table>{''.join(rows)}</table>"
