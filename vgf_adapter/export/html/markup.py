"""Text and reports as HTML. This is where a page's text is escaped."""

from __future__ import annotations

import html
from collections.abc import Iterable
from pathlib import Path

from vgf_adapter.export.reports.document import Block, Heading, Table
from vgf_adapter.ir.source_paths import with_short_paths
from vgf_adapter.support.escaping import XML_HASH, printable, without_log_commands


def text(words: str) -> str:
    """Safe between tags and in a quoted attribute."""
    return without_log_commands(html.escape(printable(words)).encode(), XML_HASH).decode()


def packaged_text(name: str) -> str:
    """A script, a style sheet or the notices, from this folder."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def report_html(blocks: Iterable[Block]) -> str:
    """The blocks of a report, which are otherwise written as text or Markdown. They name no absolute path."""
    parts = []
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(f"<h1>{text(with_short_paths(block.text))}</h1>")
        elif isinstance(block, str):
            parts.append(f"<p>{text(with_short_paths(block.strip()))}</p>")
        elif block.rows:
            parts.append(_table(block))
    return "\n".join(parts)


def _table(table: Table) -> str:
    classes = [' class="figure"' if column.startswith(">") else "" for column in table.columns]

    def cell(tag: str, css_class: str, words: str) -> str:
        # A row that is part of the one above is indented, and HTML would drop plain spaces.
        indent = len(words) - len(words.lstrip(" "))
        return f"<{tag}{css_class}>{'&ensp;' * indent}{text(with_short_paths(words[indent:]))}</{tag}>"

    def row(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(cell(tag, *each) for each in zip(classes, cells, strict=False))

    names = [column.lstrip(">") for column in table.columns]
    rows = [row("th", names)] if any(names) else []
    rows += [row("td", cells) for cells in table.rows]
    caption = f"<caption>{text(table.title)}</caption>" if table.title else ""
    return f"<table>{caption}{''.join(rows)}</table>"
