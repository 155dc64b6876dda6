"""The tables that sum up a comparison: cost, interface, and the changes by operator and by module."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from vgf_adapter.analysis.diff.result import DiffResult, FieldChange, MethodChange, ModuleChange, OldAndNew
from vgf_adapter.export.reports.diff_wording import figure_change, old_to_new
from vgf_adapter.export.reports.document import Table
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import exact

_Row = tuple[str, ...]
_COST_COLUMNS = ("", ">Old", ">New", ">Change")
_BYTE_FIGURES = {
    "constant_bytes": "Constant bytes",
    "activation_bytes": "Activation bytes",
    "peak_activation_bytes": "Peak activation bytes",
}
_METHOD_BYTE_FIGURES = {
    "constant_bytes": "Constant bytes",
    "boundary_bytes": "Bytes into and out of delegates",
    "peak_activation_bytes": "Peak activation bytes in a delegate",
    "planned_bytes": "Planned bytes",
}
_MOST_DTYPES = 4
# With fewer changes than this, the list of them says the same as the counts.
_LEAST_TO_COUNT = 9


def cost_tables(result: DiffResult, methods: Sequence[MethodChange], list_all: bool) -> Iterator[Table]:
    """One for each of `methods`, whose costs are never added up; or one for the whole of two other models.

    Unless `list_all`, figures in bytes show only if they changed.
    """
    targets = [
        (name.title(), pair["old"], pair["new"], "" if pair["old"] == pair["new"] else "changed")
        for name, pair in result.requires.items()
        if list_all or name == "target" or pair["old"] != pair["new"]
    ]
    if not methods:
        rows = [_cost_row(_macs_name(result.cost_leaves_out), result.cost["macs"]), *_dtype_rows(result.macs_by_dtype)]
        rows += _byte_rows(result.cost, _BYTE_FIGURES, list_all)
        yield Table("Cost and target", _COST_COLUMNS, rows + targets)
    for method in methods:
        rows = _method_mac_rows(method, result.cost_leaves_out)
        rows += _byte_rows(method.cost, _METHOD_BYTE_FIGURES, list_all)
        if len(result.methods) == 1:
            yield Table("Cost and target", _COST_COLUMNS, rows + targets)
        else:
            yield Table("Cost", ("Method", *_COST_COLUMNS), _named(method, rows))
    if len(result.methods) > 1 and any(row[-1] for row in targets):
        yield Table("Target", _COST_COLUMNS, targets)


def overview_tables(result: DiffResult, most_rows: int | None) -> Iterator[Table]:
    """The interface, the named data, and the counts by operator and by module. None gives every row."""
    own_count = len(result.interface) - len(result.delegate_interface)
    tables = [
        _field_table("Interface", result.interface[:own_count]),
        _field_table("Interface of the delegate, inside the program", result.delegate_interface),
        _field_table("Named data", result.named_data),
    ]
    if not result.has_same_structure:
        if len(result.added) + len(result.removed) + len(result.changed) >= _LEAST_TO_COUNT:
            tables.append(_operator_table(result))
        tables.append(_module_table(result))
    return (first_rows(table, most_rows) for table in tables)


def first_rows(table: Table, most_rows: int | None) -> Table:
    """The table with at most that many rows, and then one that counts the rest."""
    if most_rows is None or len(table.rows) <= most_rows + 1:
        return table
    rest = (f"and {len(table.rows) - most_rows:,} more", *[""] * (len(table.columns) - 1))
    return table._replace(rows=[*table.rows[:most_rows], rest])


def field_cells(change: FieldChange) -> tuple[str, str, str]:
    """Its name, its old value and its new one."""
    return change.field, "(none)" if change.old is None else change.old, "(none)" if change.new is None else change.new


def _field_table(title: str, changes: Sequence[FieldChange]) -> Table:
    return Table(title, ("", "Old", "New"), list(map(field_cells, changes)))


def _byte_rows(cost: dict[str, OldAndNew], names: dict[str, str], list_all: bool) -> list[_Row]:
    return [
        _cost_row(name, cost[key]) for key, name in names.items() if list_all or cost[key]["old"] != cost[key]["new"]
    ]


def _macs_name(left_out: Sequence[str]) -> str:
    return f"MACs, without {' or '.join(left_out)}" if left_out else "MACs"


def _cost_row(name: str, figures: OldAndNew) -> _Row:
    return name, exact(figures["old"]), exact(figures["new"]), figure_change(figures)


def _dtype_rows(macs_by_dtype: dict[str, OldAndNew]) -> list[_Row]:
    known = {dtype: figures for dtype, figures in macs_by_dtype.items() if dtype != "unknown"}
    if len(known) < 2:
        return []
    return [_cost_row(f"  of type {dtype}", figures) for dtype, figures in known.items()][:_MOST_DTYPES]


def _method_mac_rows(method: MethodChange, left_out: Sequence[str]) -> list[_Row]:
    cost = method.cost
    rows = [_cost_row(_macs_name(left_out), cost["macs"])]
    if cost["macs"] != cost["vgf_macs"] or None in cost["macs"].values():
        rows += [_cost_row("  on the CPU", cost["cpu_macs"]), _cost_row("  in TOSA", cost["vgf_macs"])]
    return rows + _dtype_rows(method.macs_by_dtype)


def _named(method: MethodChange, rows: list[_Row]) -> list[_Row]:
    """A title is not escaped, so a name from the file goes in a cell."""
    return [("" if position else shortened(method.name, 60), *row) for position, row in enumerate(rows)]


def _operator_table(result: DiffResult) -> Table:
    columns = [Counter(each.op for each in part) for part in (result.added, result.removed, result.changed)]
    names = [name for name, _ in sum(columns, Counter()).most_common()]
    rows = [(name, *(_count(column[name]) for column in columns)) for name in names]
    return Table("By operator", ("", ">Added", ">Removed", ">Changed"), rows)


def _module_table(result: DiffResult) -> Table:
    modules = sorted((module for module in result.modules if any(_cost_moves(module))), key=_cost_moves, reverse=True)
    rows = [
        (
            module.module or "(root)",
            *map(_count, (module.added, module.removed, module.changed)),
            old_to_new(module.macs),
            old_to_new(module.constant_bytes),
        )
        for module in modules
    ]
    works_outside = any(method.cost["macs"] != method.cost["vgf_macs"] for method in result.methods)
    title = "Cost by module, in TOSA only" if works_outside else "Cost by module"
    return Table(title, ("", ">Added", ">Removed", ">Changed", ">MACs", ">Constant bytes"), rows)


def _cost_moves(module: ModuleChange) -> list[int]:
    return [abs((figures["new"] or 0) - (figures["old"] or 0)) for figures in (module.macs, module.constant_bytes)]


def _count(count: int) -> str:
    return f"{count:,}" if count else ""
