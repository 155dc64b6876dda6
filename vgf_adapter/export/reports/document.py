"""A report for people, said once and written as text or as Markdown. This is where its text is escaped."""

from __future__ import annotations

import json
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from vgf_adapter.ir import TensorType
from vgf_adapter.support.escaping import JSON_HASH, log_line, markdown, shortened, without_log_commands
from vgf_adapter.support.units import plural

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

SCHEMA_VERSION = 2
MAX_MARKDOWN_BYTES = 1_000_000
"""GitHub drops a step summary of more than 1 MiB. The rest of that is room for the count of what is left out."""
_MIN_MARKDOWN_ROWS = 5
_MAX_MARKDOWN_CELL = 4_000


class Heading(NamedTuple):
    """Starts a part of a report."""

    text: str


class Table(NamedTuple):
    """A table with no rows is left out, and so is a column that is empty in every row."""

    title: str
    columns: Sequence[str]
    """A name that starts with `>` is of a column of figures."""
    rows: Sequence[Sequence[str]]


class Link(str):
    """Words that lead to a node on a page, and are plain text anywhere else. They can be a block or a table's cell.

    As an f-string or a slice of it is a plain string, a `Sentence` puts one among other words.
    """

    graph: str
    node_id: str
    is_in_old_model: bool
    """In a diff, whether the ids are those of the old model."""

    def __new__(cls, words: str, graph: str, node_id: str, is_in_old_model: bool = False) -> Link:
        """`graph` and `node_id` are the model's own ids."""
        link = super().__new__(cls, words)
        link.graph, link.node_id, link.is_in_old_model = graph, node_id, is_in_old_model
        return link


class Sentence(str):
    """Its parts, joined. Those that are links stay links."""

    parts: tuple[str, ...]

    def __new__(cls, *parts: str) -> Sentence:
        """Nothing is put between the parts."""
        sentence = super().__new__(cls, "".join(parts))
        sentence.parts = parts
        return sentence


class Plot(NamedTuple):
    """A picture on a page. Text and Markdown leave it out."""

    title: str
    svg: Element
    """A tree and not markup, so that a model's text in it stays text. Its tags have no namespace."""
    links: Sequence[tuple[Element, Link]] = ()
    """Where each of its `a` elements leads."""


Block = Heading | Table | Plot | str


def linked(words: str, graph: str | None, node_id: str | None) -> str:
    """A `Link`, if there is a node to lead to."""
    return Link(words, graph, node_id) if words and graph and node_id else words


def first_link(blocks: Iterable[Block]) -> Link | None:
    """The first link in a report's sentences, which is where its page opens."""
    for block in blocks:
        link = first_link(block.parts) if isinstance(block, Sentence) else block
        if isinstance(link, Link):
            return link
    return None


def json_report(content: dict[str, object]) -> bytes:
    """A report's keys, after the version of its schema."""
    return json_text({"schema_version": SCHEMA_VERSION, **content}) + b"\n"


def json_text(content: object) -> bytes:
    """Indented ASCII, which is safe to print in a log."""
    # Unlike orjson, json writes integers of any size, and file names that are not valid Unicode.
    return without_log_commands(json.dumps(content, indent=2).encode(), JSON_HASH)


def type_json(tensor_type: TensorType) -> dict[str, object]:
    """A tensor's type, as every JSON report spells it."""
    return {"dtype": tensor_type.dtype, "shape": tensor_type.shape}


def without_empty_columns(table: Table) -> Table:
    """Without the columns that are empty in every row."""
    kept = [index for index in range(len(table.columns)) if any(row[index] for row in table.rows)]
    return Table(table.title, [table.columns[i] for i in kept], [[row[i] for i in kept] for row in table.rows])


def as_markdown(blocks: Iterable[Block]) -> str:
    """At most `MAX_MARKDOWN_BYTES`. The longest tables lose rows first, and what is left out is counted."""
    written = (block for block in blocks if not isinstance(block, Plot))
    parts = [_markdown_part(block) for block in written if not isinstance(block, Table) or block.rows]

    def is_too_long(max_rows: int) -> bool:
        return sum(_size(part.text(max_rows)) for part in parts) > MAX_MARKDOWN_BYTES

    max_rows = max((len(part.rows) for part in parts), default=0)
    if is_too_long(max_rows):
        max_rows = max(_MIN_MARKDOWN_ROWS, bisect_left(range(max_rows), True, key=is_too_long) - 1)
    return "\n\n".join(_fitting([part.text(max_rows) for part in parts])) + "\n"


class _MarkdownPart(NamedTuple):
    """A heading, a paragraph, or a table with its rows."""

    head: str
    rows: Sequence[str] = ()

    def text(self, max_rows: int) -> str:
        """With no more rows than that."""
        text = "\n".join([self.head, *self.rows[:max_rows]])
        left_out = len(self.rows) - max_rows
        return f"{text}\n\n{_left_out(left_out, 'more row')}" if left_out > 0 else text


def _markdown_part(block: Heading | Table | str) -> _MarkdownPart:
    if isinstance(block, Heading):
        return _MarkdownPart(f"### {_markdown_text(block.text)}")
    if isinstance(block, str):
        return _MarkdownPart(_markdown_text(block.strip()))
    table = without_empty_columns(block)
    names = [_markdown_text(column.lstrip(">")) for column in table.columns]
    rule = ["---:" if column.startswith(">") else "---" for column in table.columns]
    title = f"**{_markdown_text(table.title)}**\n\n" if table.title else ""
    rows = [_markdown_row(map(_markdown_text, row)) for row in table.rows]
    return _MarkdownPart(f"{title}{_markdown_row(names)}\n{_markdown_row(rule)}", rows)


def _markdown_text(text: str) -> str:
    return markdown(shortened(text, _MAX_MARKDOWN_CELL))


def _markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _fitting(texts: list[str]) -> list[str]:
    """The first texts that fit, and the last one, which is where a report of many files has its tally."""
    sizes = list(accumulate(map(_size, texts)))
    if not texts or sizes[-1] <= MAX_MARKDOWN_BYTES:
        return texts
    kept = bisect_left(sizes, MAX_MARKDOWN_BYTES - _size(texts[-1]))
    lines = sum(len(text.splitlines()) for text in texts[kept:-1])
    return [*texts[:kept], _left_out(lines, "more line"), texts[-1]]


def _size(text: str) -> int:
    """In bytes, with the empty line that follows it."""
    return len(text.encode()) + 2


def _left_out(count: int, noun: str) -> str:
    return f"*{plural(count, noun)} left out, to fit 1 MiB. The text and JSON reports have all.*"


def as_text(blocks: Iterable[Block], colour: bool) -> str:
    """Rows are never cut or wrapped, so that what is printed can be searched."""
    bold = "\x1b[1m{}\x1b[0m".format if colour else str
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, Heading):
            lines += ["", bold(log_line(block.text))]
        elif isinstance(block, str):
            lines.append(log_line(block))
        elif isinstance(block, Table) and block.rows:
            lines += ["", bold(log_line(block.title))] if block.title else []
            lines += _aligned(without_empty_columns(block))
    return "\n".join(lines).lstrip("\n") + "\n"


def _aligned(table: Table) -> Iterator[str]:
    from rich.cells import cell_len

    names = [log_line(column.lstrip(">")) for column in table.columns]
    rows = [[log_line(cell) for cell in row] for row in table.rows]
    if any(names):
        rows.insert(0, names)
    widths = [min(60, max(map(cell_len, column))) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = []
        for column, width, cell in zip(table.columns, widths, row, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if column.startswith(">") else cell + padding)
        yield ("  " + "  ".join(cells)).rstrip()
