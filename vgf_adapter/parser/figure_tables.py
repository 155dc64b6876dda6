"""A user's CSV or JSON table of figures: its rows, its keys and headings, and numbers as any country writes them."""

from __future__ import annotations

import csv
import io
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from vgf_adapter.errors import ReadError
from vgf_adapter.support.escaping import shortened

IsKey = Callable[[str], bool]
"""Whether a text names a node or a module of the model."""

_DELIMITERS = ",;\t|"

_MAX_COLUMNS = 20
_KEY_HEADINGS = frozenset(("node", "node id", "node_id", "id", "module", "name", "path", "layer"))

# What we show of Vela's per-layer report: its heading, our name, and whether it adds up.
_VELA_COLUMNS = {
    "op cycles": ("Vela time (cycles)", True),
    "util% (mac)": ("Vela MAC use (%)", False),
    "staging usage": ("Vela staging memory (bytes)", False),
    "sram usage": ("Vela SRAM (bytes)", False),
}

_NO_VALUE = frozenset(("unknown", "n/a", "#n/a", "na", "nan", "null", "none", "-", "?"))
# A minus sign becomes a hyphen. Spaces and apostrophes can only group digits.
_PLAIN = str.maketrans("\u2212", "-", " '\u2019")
_WITH_DECIMAL_MARK = {
    ".": re.compile(r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d+)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|[+-]?inf"),
    ",": re.compile(r"[+-]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d*)?|,\d+)(?:[eE][+-]?\d+)?|[+-]?inf"),
}
_UNIT = re.compile(r"[\d)]\s*(%|[^\W\d_]+(?:/[^\W\d_]+)?)$")
_MAX_DIGITS = 100


class Row(NamedTuple):
    """One row that is not empty."""

    place: str
    """Such as `line 3`, for a message."""
    cells: list[str]

    def cell(self, column: int | None) -> str:
        """Empty if there is no such column, or the row is too short."""
        return self.cells[column] if column is not None and column < len(self.cells) else ""


class Table(NamedTuple):
    """Every row of a file, its titles and headings too."""

    rows: list[Row]
    delimiter: str | None
    """None for JSON."""


def read_table(data: bytes, named_json: bool, is_key: IsKey) -> Table:
    """The keys tell a CSV's delimiter, and which level of nested JSON objects is the rows."""
    text = data.decode(json.detect_encoding(data), "replace")
    if "\0" in text:
        raise ReadError("this is not text; save it as CSV or JSON")
    if named_json or text.lstrip().startswith(("{", "[")):
        return Table(_json_rows(text, is_key), None)
    tables = [Table(_csv_rows(text, delimiter), delimiter) for delimiter in _DELIMITERS]
    return max(tables, key=lambda table: _fit(table, is_key))


def _fit(table: Table, is_key: IsKey) -> tuple[int, int]:
    split = [row for row in table.rows if len(row.cells) > 1]
    return sum(any(map(is_key, row.cells)) for row in split), len(split)


def _csv_rows(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [Row(f"line {reader.line_num}", [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ReadError(f"this is not CSV: {error}", section=f"line {reader.line_num}") from None
    return [row for row in rows if any(row.cells)]


def _json_rows(text: str, is_key: IsKey) -> list[Row]:
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise ReadError(f"this is not JSON: {error.msg}", section=f"line {error.lineno}") from None
    except (RecursionError, ValueError):
        raise ReadError("the JSON nests too deeply, or has a number that is too long") from None
    if not isinstance(data, list | dict):
        raise ReadError('the JSON must be an object, such as {"0__op_12": 1.5}, or a list of objects')
    records = data if isinstance(data, list) else _records(data, is_key)
    if not all(isinstance(record, dict) for record in records):
        raise ReadError('a JSON list must hold objects, such as {"node": "0__op_12", "time (ms)": 1.5}')
    headings = list({heading: None for record in records for heading in record})
    rows = [Row("the headings", headings)]
    for number, record in enumerate(records, 1):
        cells = [_cell(record[heading]) if heading in record else "" for heading in headings]
        rows.append(Row(f"entry {number}", cells))
    return rows


def _records(data: dict[str, Any], is_key: IsKey) -> list[dict[str, Any]]:
    """Takes `{key: figure}`, `{key: {name: figure}}` and `{name: {key: figure}}`."""
    nested = {name: inner for name, inner in data.items() if isinstance(inner, dict)}
    if not nested:
        return [{"node": key, "": figure} for key, figure in data.items()]
    by_key: dict[str, dict[str, Any]] = {}
    for name, inner in nested.items():
        for key, figure in inner.items():
            by_key.setdefault(key, {})[name] = figure
    if sum(map(is_key, nested)) >= sum(map(is_key, by_key)):
        by_key = nested
    return [{"node": key, **figures} for key, figures in by_key.items()]


def _cell(value: object) -> str:
    if value is None:
        return "unknown"
    return str(value).strip()


class Key(NamedTuple):
    """What a row is about."""

    graph: str
    """From a column headed `graph`; else empty."""
    name: str
    vela_operator: str = ""
    """In Vela's report, the operator that does the work, such as `Conv2D`. Vela may have fused others into it."""


class Column(NamedTuple):
    """One kind of figure."""

    name: str
    """Empty if the file gives none."""
    figures: dict[Key, int | float | None]
    """None where the file says that the figure is not known."""
    additive: bool = True


class FigureFile(NamedTuple):
    """What a file of figures holds."""

    keys: list[Key]
    """One for each row of figures, whether or not the model has it."""
    columns: list[Column]


def read_columns(table: Table, is_key: IsKey) -> FigureFile:
    """The key column is the one that names the most of the model. Every other column of numbers is a figure."""
    key_column = _key_column(table, is_key)
    headings, rows = _split_at_headings(table, key_column, is_key)
    lowered = [unicodedata.normalize("NFKC", heading).lower() for heading in headings.cells]
    graph_column = lowered.index("graph") if "graph" in lowered else None
    is_vela = "nng operator" in lowered
    operator_column = lowered.index("original operator") if is_vela and "original operator" in lowered else None
    keys = [Key(row.cell(graph_column), row.cell(key_column), row.cell(operator_column)) for row in rows]
    matched = [(key, row) for key, row in zip(keys, rows, strict=True) if is_key(key.name)]

    if is_vela:
        chosen = [lowered.index(heading) for heading in _VELA_COLUMNS if heading in lowered]
    else:
        _refuse_repeats(matched)
        chosen = _figure_columns(headings, [row for _, row in matched], (key_column, graph_column))
    if not chosen:
        raise ReadError("no column beside the names holds numbers")

    mark = _decimal_mark(table, rows, chosen)
    columns = []
    for index in chosen:
        name, additive = _VELA_COLUMNS[lowered[index]] if is_vela else (headings.cell(index), True)
        shared_unit = _unit_of_cells([row for _, row in matched], index)
        if shared_unit and shared_unit not in re.split(r"[\s()[\]_]", name):
            name = f"{name} ({shared_unit})".lstrip()
        columns.append(Column(name, _figures(matched, index, mark, additive), additive))
    return FigureFile(keys, columns)


def _key_column(table: Table, is_key: IsKey) -> int:
    """A column of small numbers can look like the modules of a Sequential, so a heading such as `node` comes first."""
    found: dict[int, set[str]] = defaultdict(set)
    headed = set()
    for row in table.rows:
        for column, cell in enumerate(row.cells):
            if is_key(cell):
                found[column].add(cell)
            elif cell.lower() in _KEY_HEADINGS:
                headed.add(column)
    if not found:
        raise ReadError("no row names a node id or a module path of this model")
    return min(found, key=lambda column: (column not in headed, -len(found[column]), column))


def _split_at_headings(table: Table, key_column: int, is_key: IsKey) -> tuple[Row, list[Row]]:
    """The headings are the nearest row with no number above the first that matches. Titles above them are dropped."""

    def has_number(row: Row) -> bool:
        return any(is_number(cell) or is_unknown(cell) for at, cell in enumerate(row.cells) if at != key_column)

    rows = table.rows
    start = 1
    if table.delimiter is not None:
        start = next((at for at, row in enumerate(rows) if is_key(row.cell(key_column)) and has_number(row)), 0)
        while start and (has_number(rows[start - 1]) or not any(rows[start - 1].cells[1:])):
            start -= 1
    headings = rows[start - 1] if start else Row("", [])
    below = [row for row in rows[start:] if row.cell(key_column) and row.cells != headings.cells]
    return headings, [row for row in below if is_key(row.cell(key_column)) or has_number(row)]


def _refuse_repeats(matched: list[tuple[Key, Row]]) -> None:
    seen: dict[Key, Row] = {}
    for key, row in matched:
        if (first := seen.setdefault(key, row)) is not row:
            raise ReadError(f"{first.place} is about '{key.name}' too; give each one row", section=row.place)


def _figure_columns(headings: Row, rows: list[Row], taken: tuple[int | None, ...]) -> list[int]:
    """Those that hold mostly numbers. One without a heading beside others that have one numbers the rows."""
    width = max((len(row.cells) for row in rows), default=0)
    for row in rows:
        if headings.cells and any(row.cells[len(headings.cells) :]):
            hint = "put a number that has a comma in quotes"
            raise ReadError(f"the row has more cells than there are headings; {hint}", section=row.place)
    chosen = []
    for column in range(width):
        cells = [row.cell(column) for row in rows if row.cell(column) and not is_unknown(row.cell(column))]
        if column not in taken and cells and 2 * sum(map(is_number, cells)) >= len(cells):
            chosen.append(column)
    chosen = [column for column in chosen if headings.cell(column)] or chosen
    if len(chosen) > _MAX_COLUMNS:
        raise ReadError(f"{len(chosen)} columns hold numbers; keep at most {_MAX_COLUMNS}")
    return chosen


def _unit_of_cells(rows: list[Row], column: int) -> str:
    """The unit that a column's numbers carry. A bare zero is the same in any unit."""
    units: dict[str, Row] = {}
    for row in rows:
        if is_number(row.cell(column)) and row.cell(column) != "0":
            units.setdefault(unit(row.cell(column)), row)
    if len(units) > 1:
        first, second, *_ = units.values()
        cells = f"'{second.cell(column)}' and '{first.cell(column)}' on {first.place}"
        raise ReadError(f"{cells} are not in the same unit; use one, and put it in the heading", section=second.place)
    return next(iter(units), "")


def _decimal_mark(table: Table, rows: list[Row], columns: list[int]) -> str:
    cells = [(row, row.cell(column)) for row in rows for column in columns if is_number(row.cell(column))]
    marks = _decimal_marks(text for _, text in cells)
    if len(marks) == 1:
        return marks[0]
    if not marks:
        row, text = next((row, text) for row, text in cells if number(text, ".") is None)
        raise ReadError(f"'{text}' has a decimal comma, but other figures have a decimal point", section=row.place)
    # Programs write `1.500` for a fraction. Only where a semicolon parts the cells is it as likely to be 1500.
    for row, text in cells:
        if "," in text or ("." in text and table.delimiter == ";"):
            either = f"'{text}' could be {number(text, '.')} or {number(text, ',')}"
            hint = "write figures with a decimal point, no thousands separator, and commas between them"
            raise ReadError(f"{either}; {hint}", section=row.place)
    return "."


def _figures(matched: list[tuple[Key, Row]], column: int, mark: str, additive: bool) -> dict[Key, int | float | None]:
    found: dict[Key, list[int | float | None]] = defaultdict(list)
    for key, row in matched:
        text = row.cell(column)
        figure = number(text, mark)
        if figure is None and text and not is_unknown(text):
            hint = "write one, or leave the cell empty"
            raise ReadError(f"'{shortened(text, 40)}' is not a number; {hint}", section=row.place)
        if text:
            found[key].append(figure)
    return {key: combined_figure(figures, additive) for key, figures in found.items()}


def combined_figure(figures: list[int | float | None], additive: bool) -> int | float | None:
    """Vela can make several operations of one node. Their figures are added up, or else the greatest counts."""
    known = [figure for figure in figures if figure is not None]
    if len(known) < len(figures):
        return None
    return sum(known) if additive else max(known)


def is_unknown(text: str) -> bool:
    """Whether a cell says that there is no figure, as `N/A` does."""
    return text.lower() in _NO_VALUE


def unit(text: str) -> str:
    """What follows a cell's number, such as `ms` or `%`. Empty if nothing does."""
    match = _UNIT.search(text[-_MAX_DIGITS:])
    return match[1] if match else ""


def number(text: str, decimal_mark: str) -> int | float | None:
    """None if the text is no number with that decimal mark. A unit after it is passed over."""
    plain = unicodedata.normalize("NFKC", text.removesuffix(unit(text))).translate(_PLAIN)
    if plain.startswith("(") and plain.endswith(")"):
        plain = f"-{plain[1:-1]}"
    if len(plain) > _MAX_DIGITS or not _WITH_DECIMAL_MARK[decimal_mark].fullmatch(plain):
        return None
    plain = plain.replace("," if decimal_mark == "." else ".", "").replace(",", ".")
    return int(plain) if plain.lstrip("+-").isdigit() else float(plain)


def is_number(text: str) -> bool:
    """Whether the text is a number with either decimal mark."""
    return any(number(text, mark) is not None for mark in _WITH_DECIMAL_MARK)


def _decimal_marks(texts: Iterable[str]) -> list[str]:
    """The marks with which all of these numbers can be read: `1.5` rules out the comma, but `1.500` does not."""
    numbers = set(filter(is_number, texts))
    return [mark for mark in _WITH_DECIMAL_MARK if all(number(text, mark) is not None for text in numbers)]
