"""The report of `diff`, for people and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict

from vgf_adapter.analysis.diff.result import DiffResult, FieldChange
from vgf_adapter.export.reports.document import Block, Heading, Table, json_report
from vgf_adapter.units import exact, plural

_COST_NAMES = {
    "macs": "MACs",
    "constant_bytes": "Constant bytes",
    "activation_bytes": "Activation bytes",
    "peak_activation_bytes": "Peak activation bytes",
}
# GitHub refuses a comment of over 65,536 characters.
_MARKDOWN_ROWS = 50


def diff_json(old: str, new: str, result: DiffResult) -> bytes:
    return json_report({"old": old, "new": new, "identical": result.identical, **asdict(result)})


def diff_document(old: str, new: str, result: DiffResult, as_markdown: bool) -> Iterator[Block]:
    counts = f"{len(result.added):,} added, {len(result.removed):,} removed, {len(result.changed):,} changed"
    counts += f", {plural(len(result.interface), 'interface change')}" * bool(result.interface)
    yield Heading(f"{old} to {new}: {'no differences' if result.identical else counts}")
    yield from (f"Note: {note}" for note in result.notes)
    if result.identical:
        return
    for table in _tables(result, as_markdown):
        extra = len(table.rows) - _MARKDOWN_ROWS if as_markdown else 0
        yield table._replace(rows=table.rows[:_MARKDOWN_ROWS]) if extra > 0 else table
        if extra > 0:
            yield f"And {plural(extra, 'more row')}; the text and JSON formats list all."


def _tables(result: DiffResult, as_markdown: bool) -> Iterator[Table]:
    totals = [
        (_COST_NAMES[key], exact(pair["old"]), exact(pair["new"]), _change(**pair)) for key, pair in result.cost.items()
    ]
    for key, pair in result.requires.items():
        totals.append((key.title(), pair["old"], pair["new"], "changed" * (pair["old"] != pair["new"])))
    yield Table("Cost and target", ("", ">Old", ">New", ">Change"), totals)
    yield Table("Interface", ("", "Old", "New"), [_cells(field) for field in result.interface])
    for title, entries in (("Added", result.added), ("Removed", result.removed)):
        rows = [(f"{entry.op} {entry.node_id}", entry.outputs, entry.source or "") for entry in entries]
        yield Table(title, ("Operator", "Output", "Source" * any(row[2] for row in rows)), rows)

    changes: list[tuple[str, ...]] = []
    for change in result.changed:
        name = f"{change.op} {change.new_node_id}" + f", {change.source}" * bool(change.source)
        if as_markdown:
            changes += [(name * (not i), *_cells(field)) for i, field in enumerate(change.fields)]
        else:
            changes += [(name,), *(("  {}: {} -> {}".format(*_cells(field)),) for field in change.fields)]
    yield Table("Changed", ("Operator", "Field", "Old", "New") if as_markdown else ("",), changes)


def _cells(change: FieldChange) -> tuple[str, str, str]:
    return (
        change.field,
        "(none)" if change.old is None else change.old,
        "(none)" if change.new is None else change.new,
    )


def _change(old: int | None, new: int | None) -> str:
    if old is None or new is None or old == new:
        return ""
    # Integers, since a damaged file's figures can be past any float.
    tenths = (2000 * abs(new - old) + old) // (2 * old) if old else None
    return f"{new - old:+,}" + ("" if tenths is None else f" ({'+-'[new < old]}{tenths // 10}.{tenths % 10}%)")
