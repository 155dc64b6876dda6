"""Figures that may be unknown, and their arithmetic: whatever depends on an unknown figure is unknown."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, TypeVar

MacsByType = dict[str, int | None]
"""By the element type of an operator's first input. Work of which not even that is known is under `unknown`."""

UNKNOWN_TYPE = "unknown"
_Key = TypeVar("_Key")


class Cost(NamedTuple):
    """What an operator, a part of a model or a whole model costs. A figure that cannot be known is None."""

    macs: int | None
    constant_bytes: int | None
    activation_bytes: int | None
    peak_activation_bytes: int | None


UNKNOWN_COST = Cost(None, None, None, None)


def total(figures: Collection[Any]) -> int | None:
    """The sum, or None if any figure is."""
    # Searching for None first would take longer than the sum.
    try:
        result: int = sum(figures)
    except TypeError:
        return None
    return result


def largest(figures: Collection[Any]) -> int | None:
    """The maximum, or None if any figure is. That of no figures is 0."""
    try:
        result: int | None = max(figures, default=0)
    except TypeError:
        return None
    return result


def combine_by_key(
    parts: Iterable[dict[_Key, int | None]], combine: Callable[[list[int | None]], int | None]
) -> dict[_Key, int | None]:
    """Applies `total` or `largest` to the figures under each key, and leaves out those that come to 0."""
    figures: dict[_Key, list[int | None]] = defaultdict(list)
    for part in parts:
        for key, figure in part.items():
            figures[key].append(figure)
    combined = {key: combine(each) for key, each in figures.items()}
    return {key: figure for key, figure in combined.items() if figure != 0}


def if_repeated(macs: dict[_Key, int | None]) -> dict[_Key, int | None]:
    """The figures of work that runs an unknown number of times."""
    return {key: None for key, figure in macs.items() if figure != 0}
