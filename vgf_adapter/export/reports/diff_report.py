"""The report of `diff`: what happened first, then the tables that sum it up, then as many single changes as fit."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from vgf_adapter.analysis.diff.result import DiffResult, MethodChange, OperatorChange, OperatorEntry, ValueChange
from vgf_adapter.export.reports.diff_wording import (
    cost_tables,
    field_cells,
    overview_tables,
    scale_movement,
    short_place,
    shortened_table,
    value_movement,
    what_happened,
)
from vgf_adapter.export.reports.document import Block, Heading, Sentence, Table, json_report, type_json
from vgf_adapter.export.reports.numerics_report import gates_verdict, numerics_blocks, numerics_sentences
from vgf_adapter.support.units import listed, plural

MAX_LINES = 80
"""Of the text, without `--all`."""
_MORE = "This is a summary; --all lists every change."
_LINES_AROUND_A_TABLE = 3
_MOST_ROWS = 10


def diff_json(old: str, new: str, result: DiffResult) -> bytes:
    """Everything in the result."""
    report = {"old": old, "new": new, "identical": result.identical, **asdict(result)}
    if result.numerics is None:
        del report["numerics"]
    for key, entries in (("added", result.added), ("removed", result.removed)):
        report[key] = [asdict(entry) | {"outputs": list(map(type_json, entry.outputs))} for entry in entries]
    return json_report(report)


def diff_document(old: str, new: str, result: DiffResult, as_markdown: bool, list_all: bool = False) -> list[Block]:
    """The text or Markdown report."""
    summary = list(summary_blocks(old, new, result, list_all))
    if list_all:
        return [*summary, *overview_tables(result, None), *_every_change(result, as_markdown)]
    whole_overview = list(overview_tables(result, None))
    for most_rows in range(_MOST_ROWS, 0, -1):
        overview = list(overview_tables(result, most_rows))
        changes, is_all = _main_changes(result, most_rows)
        blocks = [*summary, *overview, *changes]
        if not is_all or overview != whole_overview:
            blocks += [_MORE] if as_markdown else ["", _MORE]
        if _line_count(blocks) <= MAX_LINES:
            return blocks
    # So much happened that the summary leaves no room, even for one row of each table.
    return [*summary, _MORE]


def _line_count(blocks: list[Block]) -> int:
    tables = [block for block in blocks if isinstance(block, Table)]
    others = sum(not isinstance(block, Table) for block in blocks)
    return others + sum(len(table.rows) + _LINES_AROUND_A_TABLE for table in tables if table.rows)


_MOST_METHODS = 2


def summary_blocks(old: str, new: str, result: DiffResult, list_all: bool = False) -> Iterator[Block]:
    """What the text, the Markdown and the page all begin with."""
    yield Heading(diff_verdict(old, new, result))
    if result.numerics is not None:
        yield from (Sentence("  ", sentence) for sentence in numerics_sentences(result.numerics))
    yield from (f"Note: {note}" for note in result.notes)
    methods = [method for method in result.methods if _has_changed(method)]
    shown = methods if list_all else methods[:_MOST_METHODS]
    if result.has_changes:
        yield from (f"  {sentence}" for sentence in what_happened(result, shown))
    if len(shown) < len(methods):
        yield f"  The cost of {plural(len(methods) - len(shown), 'more method')} changed; --all shows it."
    if result.numerics is not None:
        yield from numerics_blocks(result.numerics, list_all)
    if result.has_changes:
        yield from cost_tables(result, result.methods if list_all else shown or result.methods[:1], list_all)


def diff_verdict(old: str, new: str, result: DiffResult) -> str:
    """One line: whether the models differ, and by how much."""
    return f"{old} to {new}: {_headline(result)}"


def _headline(result: DiffResult) -> str:
    if result.numerics is not None and result.numerics.gates:
        return gates_verdict(result.numerics)
    if result.identical:
        return "no differences in what the files hold" if result.left_to_application else "no differences"
    if not result.has_changes:
        return "the outputs differ" if result.differs else "not fully compared; the rest is the same"
    text = f"{len(result.added):,} added, {len(result.removed):,} removed, {len(result.changed):,} changed"
    if result.interface:
        text += f", {plural(len(result.interface), 'interface change')}"
    if result.named_data:
        text += f", {plural(len(result.named_data), 'change')} to named data"
    return text if result.complete else f"{text}; not fully compared"


def _has_changed(method: MethodChange) -> bool:
    if method.added_on_cpu or method.removed_from_cpu or method.delegation["old"] != method.delegation["new"]:
        return True
    return any(pair["old"] != pair["new"] for pair in [*method.cost.values(), *method.macs_by_dtype.values()])


_MOST_OUTPUTS = 4
_MOST_FIELDS = 4
_MOST_SCALES = 4
# Quantising adds these everywhere, so others tell a reader more.
_ROUTINE_OPERATORS = ("RESCALE", "RESHAPE", "TRANSPOSE", "CAST")
_KINDS_BY_INTEREST = ("code", "wiring", "shape", "attributes", "values", "type", "target")
_ROLES_THAT_FOLLOW_A_SCALE = ("scale", "zero point", "bias", "bounds", "table")


def _every_change(result: DiffResult, as_markdown: bool) -> Iterator[Table]:
    """Each operator and each field, in program order."""
    names = _Names(result)
    yield _entry_table("Added", result.added, names)
    yield _entry_table("Removed", result.removed, names)
    rows: list[tuple[str, ...]] = []
    for change in result.changed:
        name = ", ".join(filter(None, (names.of_change(change), change.source)))
        cells = [field_cells(field) for field in change.fields]
        if as_markdown:
            rows += [("" if position else name, *row) for position, row in enumerate(cells)]
        else:
            rows += [(name,), *((f"  {field}: {old} -> {new}",) for field, old, new in cells)]
            rows += [
                (f"  {_value_text(value)}",) for value in change.values if value.count > 1 or value.role == "scale"
            ]
    yield Table("Changed", ("Operator", "Field", "Old", "New") if as_markdown else ("",), rows)


def _main_changes(result: DiffResult, most_rows: int) -> tuple[list[Table], bool]:
    """The changes that say the most, in tables of about that many rows; and whether that is all of them."""
    names = _Names(result)
    has_new_scales = any(value.role == "scale" for value in result.values)
    notable = [change for change in result.changed if not (has_new_scales and _follows_from_scales(change))]
    notable.sort(key=_interest)
    rows = []
    for change in notable[:most_rows]:
        texts = _change_texts(change)
        rows.append((names.of_change(change), _place(change), listed(texts, _MOST_FIELDS, "; ")))
    if len(notable) > most_rows:
        rows.append((f"and {len(notable) - most_rows:,} more", "", ""))
    tables = [
        shortened_table(_entry_table(title, sorted(entries, key=_is_routine), names, short=True), most_rows)
        for title, entries in (("Added", result.added), ("Removed", result.removed))
    ]
    tables.append(Table("Changed", ("Operator", "Where", "What"), rows))
    tables.append(_scale_table(result, names, min(most_rows, _MOST_SCALES)))
    shows_all_changed = len(rows) == len(result.changed) <= most_rows and all(
        len(change.fields) <= _MOST_FIELDS for change in notable
    )
    return tables, shows_all_changed and max(len(result.added), len(result.removed)) <= most_rows + 1


class _Names:
    """Ids repeat from graph to graph, so an operator gets its graph's id too if the changes lie in several."""

    def __init__(self, result: DiffResult) -> None:
        graphs = {(entry.is_call, entry.graph) for entry in result.added + result.removed}
        graphs |= {(change.is_call, change.new_graph) for change in result.changed}
        # A method's calls have ids of their own kind, so they do not collide with those in its delegates.
        self._needs_graph = len(graphs) > len({is_call for is_call, _ in graphs})

    def of(self, op: str, node_id: str, graph: str) -> str:
        return f"{op} {node_id} in {graph}" if self._needs_graph else f"{op} {node_id}"

    def of_change(self, change: OperatorChange) -> str:
        return self.of(change.op, change.new_node_id, change.new_graph)


def _entry_table(title: str, entries: Sequence[OperatorEntry], names: _Names, short: bool = False) -> Table:
    rows = []
    for entry in entries:
        outputs = listed([str(output) for output in entry.outputs], _MOST_OUTPUTS)
        place = _place(entry) if short else entry.source or entry.module or ""
        rows.append((names.of(entry.op, entry.node_id, entry.graph), outputs, place))
    return Table(title, ("Operator", "Output", "Where" if short else "Source"), rows)


def _place(operator: OperatorEntry | OperatorChange) -> str:
    return short_place(operator.module, operator.source)


def _is_routine(entry: OperatorEntry) -> bool:
    return entry.op in _ROUTINE_OPERATORS


def _follows_from_scales(change: OperatorChange) -> bool:
    measured = {field for value in change.values if value.role in _ROLES_THAT_FOLLOW_A_SCALE for field in value.fields}
    return all(field.field in measured for field in change.fields)


def _interest(change: OperatorChange) -> tuple[int, bool, float]:
    """Weights of another type or shape come first. The rest sort by kind, and then by how far weights moved."""
    moved = [value.relative_difference or math.inf for value in change.values if value.role == "weights"]
    if "weight" in change.retyped:
        return 0, False, 0.0
    kind = min(_KINDS_BY_INTEREST.index(kind) for kind in change.kinds)
    return kind, change.op in _ROUTINE_OPERATORS, -max(moved, default=0.0)


def _change_texts(change: OperatorChange) -> list[str]:
    measured = {field for value in change.values for field in value.fields}
    texts = []
    for field in sorted(change.fields, key=lambda each: each.field != "weight"):
        if field.field not in measured:
            name, old, new = field_cells(field)
            # The first values of tensors of other types or shapes say nothing side by side.
            if field.field in change.retyped:
                old, new = change.retyped[field.field]
            texts.append(f"{name}: {old} -> {new}")
    return texts + [_value_text(value) for value in change.values]


def _value_text(value: ValueChange) -> str:
    if value.role == "scale" and value.count > 1:
        return f"scales moved {scale_movement(value)}"
    return f"{'scale' if value.role == 'scale' else ', '.join(value.fields)}: {value_movement(value)}"


def _scale_table(result: DiffResult, names: _Names, most_rows: int) -> Table:
    """The scales at a program's interface, which its application must know, and those that moved the most."""
    scales = [(change, value) for change in result.changed for value in change.values if value.role == "scale"]
    scales.sort(key=lambda pair: -(pair[1].largest_factor or math.inf))
    on_cpu = [pair for pair in scales if pair[1].fields == ("scale",)]
    inside = [pair for pair in scales if pair[1].fields != ("scale",)]
    rows = []
    for change, value in on_cpu[:most_rows] + inside[:most_rows]:
        movement = scale_movement(value)
        if value.count == 1:
            movement = f"{movement}: {value_movement(value)}"
        rows.append((names.of_change(change), _place(change), movement))
    title = "Scales" if len(rows) == len(scales) else "Scales that moved the most"
    return Table(title, ("Operator", "Where", "Moved"), rows)
