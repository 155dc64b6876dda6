"""What happened between two models: in a few sentences, and in tables of cost, interface, operators and modules."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from vgf_adapter.analysis.diff.result import (
    DiffResult,
    FieldChange,
    MethodChange,
    ModuleChange,
    OldAndNew,
    TypeChange,
    ValueChange,
    ValueRole,
)
from vgf_adapter.export.reports.document import Table
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import exact, listed, plural

_MOST_TYPES = 4
_MOST_MODULES = 3
_MAX_NAME = 80
_ROLE_NAMES: dict[ValueRole, str] = {
    "weights": "Weights",
    "bias": "Biases",
    "zero point": "Zero points",
    "bounds": "Clamp bounds",
    "table": "Lookup tables",
    "constant": "Other constants",
}
_KIND_NAMES = {"code": "code or payload", "wiring": "wiring", "shape": "shapes", "attributes": "attributes"}

_MOST_NAMES = 5
_INT4 = range(-8, 8)
_USUAL_DIGITS = 6
_FLOAT64_DIGITS = 17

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


def what_happened(result: DiffResult, methods: Sequence[MethodChange]) -> Iterator[str]:
    """The largest matters first: where work runs, then structure and types, then numbers."""
    for method in methods:
        prefix = f"{shortened(method.name, _MAX_NAME)}: " if len(result.methods) > 1 else ""
        yield from (prefix + sentence for sentence in _delegation(method, result))
    if not result.has_same_structure:
        yield from _added_and_removed(result)
        yield from _types(result.types)
        yield from _other_changes(result)
    yield from _numbers(result)
    targets = [field for change in result.changed for field in change.fields if field.field == "declared_target"]
    if targets:
        yield f"The declared target went from {targets[0].old or 'none'} to {targets[0].new or 'none'}."


def _delegation(method: MethodChange, result: DiffResult) -> Iterator[str]:
    to_cpu, to_vgf = _growth(method.cost["cpu_macs"]), _growth(method.cost["vgf_macs"])
    if to_cpu and to_cpu == -to_vgf:
        way = "from the delegates to the CPU" if to_cpu > 0 else "from the CPU to the delegates"
        moved = [each.module for each in result.modules if each.module and _growth(each.macs) * to_cpu < 0]
        yield f"{abs(to_cpu):,} of {exact(method.cost['macs']['new'])} MACs moved {way}{_in_modules(moved)}."
    if direction := _quantising_moved(method, result):
        yield f"Quantising the inputs and dequantising the outputs moved {direction}."
    if method.delegation["old"] != method.delegation["new"]:
        yield f"Before: {method.delegation['old']}."
        yield f"Now: {method.delegation['new']}."
    if method.added_on_cpu:
        yield f"New on the CPU: {_counted_names(method.added_on_cpu)}."
    if method.removed_from_cpu:
        yield f"No longer on the CPU: {_counted_names(method.removed_from_cpu)}."


def _growth(figures: OldAndNew) -> int:
    """0 if it is unknown."""
    old, new = figures["old"], figures["new"]
    return 0 if old is None or new is None else new - old


def _quantising_moved(method: MethodChange, result: DiffResult) -> str | None:
    """The sign of that: the delegate's interface changed, but neither the program's nor the type of its MACs."""
    has_same_macs = all(figures["old"] == figures["new"] for figures in method.macs_by_dtype.values())
    if not result.interface or result.interface != result.delegate_interface or not has_same_macs:
        return None
    if not all(name.endswith("quantize_per_tensor") for name in method.added_on_cpu + method.removed_from_cpu):
        return None
    if method.removed_from_cpu and not method.added_on_cpu and any(each.op == "CAST" for each in result.added):
        return "from the CPU into the delegate"
    if method.added_on_cpu and not method.removed_from_cpu and any(each.op == "CAST" for each in result.removed):
        return "from the delegate to the CPU"
    return None


def _in_modules(paths: Sequence[str]) -> str:
    """Empty if there are too many to name."""
    names = [shortened(path, _MAX_NAME) for path in paths]
    return f" ({', '.join(names)})" if 0 < len(names) <= _MOST_MODULES else ""


def _added_and_removed(result: DiffResult) -> Iterator[str]:
    told = {name for method in result.methods for name in method.added_on_cpu + method.removed_from_cpu}
    for verb, entries in (("Added", result.added), ("Removed", result.removed)):
        if names := [entry.op for entry in entries if entry.op not in told]:
            yield f"{verb}{', apart from CPU calls' if told else ''}: {_counted_names(names)}."


def _types(changes: Sequence[TypeChange]) -> Iterator[str]:
    for of, subject in (("weights", "Weights"), ("result", "Results")):
        texts = [
            f"{each.old} to {each.new} in {plural(each.operators, 'operator')}"
            + (_in_modules(each.modules) if each.operators <= _MOST_MODULES else "")
            for each in changes
            if each.of == of
        ]
        if texts:
            yield f"{subject} went from {listed(texts, _MOST_TYPES, '; ')}."


def _other_changes(result: DiffResult) -> Iterator[str]:
    for kind, name in _KIND_NAMES.items():
        if names := [change.op for change in result.changed if kind in change.kinds]:
            yield f"Changed {name}: {_counted_names(names)}."
    if sizes := result.named_data_bytes:
        yield (
            "The data that backends look up by name, such as their weights, changed:"
            f" {exact(sizes['old'])} bytes before, {exact(sizes['new'])} now."
        )
    if backends := sorted({name for method in result.methods for name in method.unread_backends}):
        yield f"The payload of {_counted_names(backends)} is compared as bytes; its operators and MACs are unknown."
        is_only_change = all(change.op in backends for change in result.changed)
        if is_only_change and not (result.added or result.removed or result.interface) and result.complete:
            yield "The CPU operators and the other delegates are the same."


def _numbers(result: DiffResult) -> Iterator[str]:
    by_role = {change.role: change for change in result.values}
    scales = by_role.pop("scale", None)
    if scales is not None:
        movement = f"moved {scale_movement(scales)}, in {plural(scales.tensors, 'operator')}{_most_moved(result)}."
        yield f"The same structure; scales {movement}" if result.has_same_structure else f"Scales {movement}"
    elif result.has_same_structure:
        has_new_constants = any("values" in change.kinds for change in result.changed)
        yield (
            "The same structure; only constants changed." if has_new_constants else "The same structure and constants."
        )
    if scales is not None and result.has_same_structure and _has_same_weights(result):
        yield "The weights are the same."
    for role, change in by_role.items():
        name = "Biases, which are stored at those scales," if scales and role == "bias" else _ROLE_NAMES[role]
        yield f"{name} changed in {plural(change.tensors, 'tensor')}: {value_movement(change, with_range=True)}."


def _has_same_weights(result: DiffResult) -> bool:
    """A field that was not measured may be a weight, such as one whose zeros only changed their sign."""
    for change in result.changed:
        measured = {field for value in change.values if value.role != "weights" for field in value.fields}
        if any(field.field not in (*measured, "declared_target") for field in change.fields):
            return False
    return True


def _most_moved(result: DiffResult) -> str:
    """A scale is undone by the next operator, so of equal factors, the first in program order is the cause."""
    factors = [
        (value.largest_factor or math.inf, change.module)
        for change in result.changed
        for value in change.values
        if value.role == "scale"
    ]
    largest = max(factor for factor, _ in factors)
    modules = [module for factor, module in factors if factor >= 0.99 * largest]
    stands_out = largest >= 2 and len(modules) <= 2
    return f"; the most in {shortened(modules[0], _MAX_NAME)}" if stands_out and modules[0] else ""


def _figure_change(figures: OldAndNew) -> str:
    """Such as `+512 (+12.5%)`. Empty if it did not change, or if a figure is unknown."""
    old, new = figures["old"], figures["new"]
    if old is None or new is None or old == new:
        return ""
    # A damaged file's figures can be past any float.
    return f"{new - old:+,} ({Decimal(new - old) / old:+.1%})" if old else f"{new:+,}"


def _old_to_new(figures: OldAndNew) -> str:
    """Such as `512 -> 128`, or one figure if it did not change."""
    old, new = exact(figures["old"]), exact(figures["new"])
    return old if old == new else f"{old} -> {new}"


def _counted_names(names: Iterable[str]) -> str:
    """Such as `3 RESCALE, CONV2D`, the most frequent first."""
    counts = Counter(shortened(name, _MAX_NAME) for name in names).most_common()
    text = ", ".join(name if count == 1 else f"{count:,} {name}" for name, count in counts[:_MOST_NAMES])
    rest = sum(count for _, count in counts[_MOST_NAMES:])
    return f"{text} and {rest:,} more" if rest else text


def short_place(module: str | None, source: str | None) -> str:
    """An operator's module, or else its source without the folders."""
    return module or (source or "").replace("\\", "/").rpartition("/")[2]


def scale_movement(change: ValueChange) -> str:
    """Such as `by at most 1%`. It rounds up, so that it stays true."""
    factor = change.largest_factor
    if factor is None:
        return "to or from zero, or past it"
    if factor >= 2:
        return f"by a factor of up to {factor:.3g}"
    percent = 100 * (factor - 1)
    step = 10.0 ** (math.floor(math.log10(percent)) - 1) if percent else 1.0
    # A scale is an fp32, so an exact 1% comes out as 1.00001%.
    return f"by at most {math.ceil(percent / step - 0.01) * step:.3g}%"


def value_movement(change: ValueChange, with_range: bool = False) -> str:
    """How many values changed and by how much, such as `3 of 64 values, by at most 2 (0.4% RMS)`."""
    if change.count == 1 and change.old_range and change.new_range:
        return _old_to_new_number(change.old_range[0], change.new_range[0])
    text = f"{change.changed:,} of {plural(change.count, 'value')}"
    if change.largest_difference is None:
        return f"{text}, some to or from NaN or infinity"
    text += f", by at most {_number(change.largest_difference)}"
    if change.role in ("weights", "bias") and change.relative_difference is not None:
        text += f" ({_percent(change.relative_difference)} RMS)"
    if with_range and change.role == "weights":
        text += _range_movement(change)
    return text


def _range_movement(change: ValueChange) -> str:
    """Empty unless only one of the two ranges fits 4 bits, which a VGF's types cannot show."""
    old, new = change.old_range, change.new_range
    if old is None or new is None or _fits_int4(old) == _fits_int4(new):
        return ""
    fits = "fits" if _fits_int4(new) else "no longer fits"
    return f"; the range went from {_range(old)} to {_range(new)}, which {fits} 4 bits"


def _old_to_new_number(old: float, new: float) -> str:
    """With as many digits as it takes to tell them apart."""
    digits = _USUAL_DIGITS
    while digits < _FLOAT64_DIGITS and _number(old, digits) == _number(new, digits):
        digits += 1
    return f"{_number(old, digits)} -> {_number(new, digits)}"


def _fits_int4(bounds: tuple[float, float]) -> bool:
    return all(isinstance(bound, int) and bound in _INT4 for bound in bounds)


def _range(bounds: tuple[float, float]) -> str:
    return f"[{_number(bounds[0])}, {_number(bounds[1])}]"


def _percent(share: float) -> str:
    return f"{share:,.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def _number(number: float, digits: int = _USUAL_DIGITS) -> str:
    return f"{int(number):,}" if number == int(number) and abs(number) < 1e15 else f"{number:,.{digits}g}"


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
    return (shortened_table(table, most_rows) for table in tables)


def shortened_table(table: Table, most_rows: int | None) -> Table:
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
    return name, exact(figures["old"]), exact(figures["new"]), _figure_change(figures)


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
            _old_to_new(module.macs),
            _old_to_new(module.constant_bytes),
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
