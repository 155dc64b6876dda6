"""Describes each tensor of a run as it appears, and picks out those that look wrong."""

from __future__ import annotations

from typing import NamedTuple

from vgf_adapter.execution.result import TensorResult
from vgf_adapter.execution.statistics import Statistics, measure
from vgf_adapter.execution.tensors import Tensor, value_limits
from vgf_adapter.ir.text import location_text

_KINDS = ("nan", "infinity", "constant", "saturated", "coarse")
"""The gravest first."""
_QUANTISED_TYPES = ("int8", "uint8", "int16", "uint16")
_SATURATED_SHARE = 0.1
_COARSE_VALUES = 8
_TELLING_SIZE = 64
"""In a smaller tensor, few values or a large share at a limit can be chance."""


class _Suspicion(NamedTuple):
    kind: str
    text: str
    weight: float
    """Orders those of one kind, the greatest first."""


class Survey:
    """Holds figures only, so its memory does not grow with the tensors' sizes."""

    def __init__(self) -> None:
        self._ranked: list[tuple[tuple[int, float], TensorResult]] = []
        self._statistics: dict[Tensor, Statistics] = {}
        self._kinds: dict[Tensor, set[str]] = {}
        self._from_inputs: set[Tensor] = set()

    def add(self, tensor: Tensor, file: str | None) -> None:
        """Measures a tensor. Those that it was computed from must have been added."""
        figures = self.statistics(tensor)
        if tensor.operator is None or self._from_inputs.intersection(tensor.sources):
            self._from_inputs.add(tensor)
        suspicions = _suspicions(tensor, figures, tensor in self._from_inputs)
        self._kinds[tensor] = {suspicion.kind for suspicion in suspicions}
        inherited = {kind for source in tensor.sources for kind in self._kinds.get(source, ())}
        first = next((each for each in suspicions if each.kind not in inherited), None)
        at_limits = (figures.at_least_limit + figures.at_greatest_limit) / max(tensor.size, 1)
        result = TensorResult(
            id=tensor.id,
            graph=tensor.graph.id,
            node_id=tensor.node_id,
            op=tensor.operator.name if tensor.operator else None,
            source=location_text(tensor.operator) if tensor.operator else None,
            dtype=tensor.type.dtype,
            shape=tensor.shape,
            minimum=figures.minimum,
            maximum=figures.maximum,
            distinct=figures.distinct,
            share_at_limits=None if tensor.type.dtype == "bool" else at_limits,
            nan_count=figures.nan_count,
            infinity_count=figures.infinity_count,
            suspicion=first.text if first else None,
            file=file,
        )
        self._ranked.append(((_KINDS.index(first.kind), -first.weight) if first else (len(_KINDS), 0), result))

    def statistics(self, tensor: Tensor) -> Statistics:
        """The figures of a tensor, which is read only the first time."""
        if tensor not in self._statistics:
            self._statistics[tensor] = measure(tensor)
        return self._statistics[tensor]

    def results(self) -> tuple[TensorResult, ...]:
        """The suspicious ones first, the gravest of them leading; then the rest in program order."""
        return tuple(result for _, result in sorted(self._ranked, key=lambda entry: entry[0]))


def _suspicions(tensor: Tensor, figures: Statistics, is_from_inputs: bool) -> list[_Suspicion]:
    found = []
    if figures.nan_count:
        found.append(_Suspicion("nan", f"{figures.nan_count:,} NaN", 0))
    if figures.infinity_count:
        found.append(_Suspicion("infinity", f"{figures.infinity_count:,} infinite", 0))
    if tensor.size < _TELLING_SIZE or not is_from_inputs or tensor.type.dtype == "bool":
        return found
    if figures.distinct == 1 and not found:
        found.append(_Suspicion("constant", "every element is the same", 0))
    if tensor.type.dtype in _QUANTISED_TYPES:
        clipped = figures.at_greatest_limit + (figures.at_least_limit if _clips_below(tensor) else 0)
        if (share := clipped / tensor.size) >= _SATURATED_SHARE:
            found.append(_Suspicion("saturated", f"saturated: {share:.0%} clipped", share))
        if figures.distinct <= _COARSE_VALUES:
            found.append(_Suspicion("coarse", f"only {figures.distinct} values", -figures.distinct))
    return found


def _clips_below(tensor: Tensor) -> bool:
    """After a ReLU, the least value stands for zero, and half of a healthy tensor has it. Its zero point tells.

    Only an operator that changes the scale can clip. The zero points of any other, such as a pool, may be left at 0.
    """
    if tensor.operator is None or not (tensor.operator.name == "RESCALE" or tensor.operator.is_quantising):
        return False
    zero_point: object = tensor.operator.attributes.get("zero_point")
    operand = tensor.operator.input("output_zp")
    if operand and operand.constant and (values := operand.constant.head(1)):
        zero_point = values[0]
    return isinstance(zero_point, int) and zero_point != value_limits(tensor.type.dtype)[0]
