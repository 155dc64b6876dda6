"""The index page of a batch."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from vgf_adapter.analysis.cost import Cost
from vgf_adapter.export.html.markup import packaged_text, text
from vgf_adapter.export.reports.convert_report import ConvertedFigures, MethodFigures, Outcome
from vgf_adapter.ir.location import with_short_paths
from vgf_adapter.support.marks import HTML_MARK
from vgf_adapter.support.units import bytes_text, count_text, plural

_HEADINGS = ("Model", "Status", "TOSA operators", "MACs", "Constants", "Peak activations", "Smallest target")
_STATUSES = {"error": "not converted", "fail": "failed", "partial": "passed in part", "pass": "passed"}
"""Worst first, which is the order of the rows."""
_ROW = re.compile(r'^<tr class="(\w+)" data-page="([^"]+)" data-origin="(\w+)">.*', re.MULTILINE)


class PagePlace(NamedTuple):
    """Where a model's page lies, from the index, and a word that stands for the folder which the model came from."""

    page: str = ""
    origin: str = ""


class IndexRow(NamedTuple):
    """One model of the index."""

    status: str
    place: PagePlace
    html: str


def index_rows(outcomes: Sequence[Outcome], places: Mapping[str, PagePlace], folder: Path) -> list[IndexRow]:
    """`places` are by the models' paths, and `folder` is where the index will lie."""
    names = _model_names([outcome.path for outcome in outcomes])
    return [_row(outcome, names[outcome.path], places.get(outcome.path, PagePlace()), folder) for outcome in outcomes]


def read_rows(index: bytes) -> list[IndexRow]:
    """Those with a place, of an index that is as we wrote it."""
    rows = _ROW.finditer(index.decode())
    return [IndexRow(row[1], PagePlace(os.fsdecode(unquote_to_bytes(row[2])), row[3]), row[0]) for row in rows]


def index_page(rows: Sequence[IndexRow]) -> bytes:
    """The whole page."""
    counts = Counter(row.status for row in rows)
    tally = [f'<li class="{key}">{counts[key]:,} {words}</li>' for key, words in _STATUSES.items() if counts[key]]
    headings = "".join(f'<th><button type="button">{heading}</button></th>' for heading in _HEADINGS)
    body = "\n".join(row.html for row in sorted(rows, key=lambda row: _rank(row.status)))
    return f"""<!doctype html>
<html lang="en">
<head><meta charset="utf-8">{HTML_MARK}
<title>Models</title><meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><style>
{packaged_text("index.css")}</style></head>
<body>
<h1>{plural(len(rows), "model")}</h1>
<ul>{"".join(tally)}</ul>
<table>
<thead><tr>{headings}</tr></thead>
<tbody>
{body}
</tbody>
</table>
<script>
{packaged_text("sorting.js")}</script>
</body>
</html>
""".encode()


def link_to(path: str, folder: Path) -> str:
    """The address of a file, for a page in `folder`."""
    return quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix()))


def _status(outcome: Outcome) -> str:
    if outcome.summary is None:
        return "error"
    if outcome.summary.errors:
        return "fail"
    return "partial" if outcome.summary.unchecked else "pass"


def _rank(status: str) -> int:
    return list(_STATUSES).index(status)


def _model_names(paths: Sequence[str]) -> dict[str, str]:
    """By path. An index is shared, so absolute paths lose the folders that they all have."""
    absolute = {path: Path(path).parts for path in paths if Path(path).is_absolute()}
    shared = len(os.path.commonprefix([parts[:-1] for parts in absolute.values()]))  # noqa: RUF071 (by whole parts)
    return {path: "/".join(absolute[path][shared:]) if path in absolute else path for path in paths}


def _row(outcome: Outcome, model_name: str, place: PagePlace, folder: Path) -> IndexRow:
    summary, name = outcome.summary, text(model_name)
    if summary is None:
        verdict, figures = "error", ["<td></td>"] * 5
        reason = with_short_paths((outcome.error or "").removeprefix(f"{outcome.path}: "))
    else:
        name = f'<a href="{link_to(outcome.outputs[0], folder)}">{name}</a>'
        name += "".join(f"<small>{text(f'{each.name}: {each.delegation}')}</small>" for each in summary.methods)
        verdict, reason = _verdict(summary)
        figures = _figure_cells(summary)
    status = _status(outcome)
    cell = f'<td data-order="{_rank(status)}"><strong>{verdict}</strong> <small>{text(reason)}</small></td>'
    start = f'<tr class="{status}" data-page="{quote(os.fsencode(place.page))}" data-origin="{place.origin}">'
    return IndexRow(status, place, f"{start}<td>{name}</td>{cell}{''.join(figures)}</tr>")


def _verdict(summary: ConvertedFigures) -> tuple[str, str]:
    """The status in words, and its reason."""
    first = summary.first_error
    if first is not None:
        where = f"{first.op} {first.node_id}: " if first.op else ""
        return f"fail: {plural(summary.errors, 'error')}", f"{where}{first.message} [{first.rule}]"
    if summary.unchecked:
        return "pass, in part", f"not checked: {', '.join(summary.unchecked)}"
    return "pass", ""


def _figure_cells(summary: ConvertedFigures) -> list[str]:
    """A program has a line for each method, with the CPU's work in it. Methods are never summed."""
    costs: Sequence[Cost | MethodFigures] = summary.methods or [summary.cost]
    has_no_tosa = bool(summary.methods) and not summary.operators
    target = "none" if has_no_tosa else str(summary.requires)
    return [
        _figure_cell([summary.operators], lambda count: f"{count:,}"),
        _figure_cell([cost.macs for cost in costs], count_text),
        _figure_cell([cost.constant_bytes for cost in costs], bytes_text),
        _figure_cell([cost.peak_activation_bytes for cost in costs], bytes_text),
        f"<td>{text(target).replace('+', '+<wbr>')}</td>",
    ]


def _figure_cell(figures: Sequence[int | None], in_words: Callable[[int | None], str]) -> str:
    """It sorts by its largest figure."""
    order = max(-1 if figure is None else figure for figure in figures)
    return f'<td data-order="{order}">{"<br>".join(map(in_words, figures))}</td>'
