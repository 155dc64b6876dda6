"""How the report spells types and figures, and how it cuts a long list short."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from vgf_adapter.analysis.cost.figures import UNKNOWN_TYPE, total
from vgf_adapter.analysis.summary.fields import PeakSummary, TensorSummary
from vgf_adapter.ir.types import shape_text
from vgf_adapter.support.units import UNKNOWN, count_text, exact, listed, share_text

Row = tuple[str, ...]
MAX_ROWS = 20

_ROUNDED_FROM = 1000


def first_rows(rows: Sequence[Row], limit: int = MAX_ROWS) -> list[Row]:
    """The first rows, and one that counts the rest."""
    if len(rows) <= limit:
        return list(rows)
    blanks = [""] * (len(rows[0]) - 1)
    return [*rows[:limit], (f"and {len(rows) - limit:,} more", *blanks)]


def type_text(tensor: TensorSummary) -> str:
    """Such as `int8[1, 4]`."""
    return tensor.dtype + shape_text(tensor.shape)


def types_text(tensors: Sequence[TensorSummary], limit: int) -> str:
    """The types of the first tensors."""
    return listed([type_text(tensor) for tensor in tensors], limit)


def figure_text(figure: int | None, rounded: Callable[[int | None], str]) -> str:
    """A large figure is given both ways, as in `354.9 k (354,896)`."""
    if figure is None or figure < _ROUNDED_FROM:
        return rounded(figure)
    return f"{rounded(figure)} ({exact(figure)})"


def counts_text(counts: dict[str, int]) -> str:
    """Such as `3: 2 ADD, 1 MUL`."""
    if not counts:
        return "none"
    return f"{sum(counts.values()):,}: " + ", ".join(f"{count:,} {name}" for name, count in counts.items())


def macs_by_dtype_text(macs: dict[str, int | None]) -> str:
    """Such as `int8 60.1 k (88.0%), fp32 8.2 k (12.0%)`. Empty if it would add nothing to their sum."""
    if not any(macs.values()):
        return ""
    if len(macs) == 1:
        return f"all {next(iter(macs))}"
    whole, parts = total(macs.values()), []
    for dtype in sorted(macs, key=lambda each: -(macs[each] or 0)):
        share = f" ({share_text(macs[dtype], whole)})" if whole else ""
        parts.append(f"the rest {UNKNOWN}" if dtype == UNKNOWN_TYPE else f"{dtype} {count_text(macs[dtype])}{share}")
    return ", ".join(parts)


def peak_place_text(peak: PeakSummary | None, name_graph: bool) -> str:
    """What follows the figure of the peak, such as `, at ADD 0__op_7 (block)`."""
    if peak is None:
        return ""
    place = f"at {peak.op} {peak.node_id}" if peak.op else "at the start"
    if name_graph:
        place += f" of {peak.graph}"
    return f", {place}, in {peak.module}" if peak.module else f", {place}"
