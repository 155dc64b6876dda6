"""What happened between two models in a few sentences, and changes in numbers and names as a person would say them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from vgf_adapter.analysis.diff.result import DiffResult, MethodChange, OldAndNew, TypeChange, ValueChange, ValueRole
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


_MOST_NAMES = 5
_INT4 = range(-8, 8)
_USUAL_DIGITS = 6
_FLOAT64_DIGITS = 17


def figure_change(figures: OldAndNew) -> str:
    """Such as `+512 (+12.5%)`. Empty if it did not change, or if a figure is unknown."""
    old, new = figures["old"], figures["new"]
    if old is None or new is None or old == new:
        return ""
    # A damaged file's figures can be past any float.
    return f"{new - old:+,} ({Decimal(new - old) / old:+.1%})" if old else f"{new:+,}"


def old_to_new(figures: OldAndNew) -> str:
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
