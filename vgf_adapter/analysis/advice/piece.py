"""One piece of advice, and the words that all kinds share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from vgf_adapter.analysis.cost.figures import total
from vgf_adapter.ir import Graph, Operator, Port
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import bytes_text, listed, plural

AdviceKind = Literal[
    "transposes",
    "rescale-chain",
    "constant-expression",
    "no-op",
    "duplicate-constant",
    "unused",
    "overflow",
    "float-region",
    "cpu-fallback",
    "left-on-cpu",
    "int64-input",
    "discarded-work",
    "duplicate-operator",
    "not-in-vgf",
]

_NAMES_SHOWN = 4


@dataclass(frozen=True, slots=True)
class Advice:
    """Something that could be better: where it is, what it costs, and what to try."""

    kind: AdviceKind
    graph: Graph
    at: Operator | str
    """An operator of the graph, or the node id of an input or a constant."""
    problem: str
    remedy: str
    operators: int
    """The number of operators that it costs."""
    size: int | None
    """The bytes that it costs, in the file or on each run. None if a shape is dynamic."""
    size_of: str = "written on each run"
    macs: int = 0
    """The MACs that it costs, where they are known."""
    gain: str = ""
    """What the remedy saves, in the figures of `inspect`. The message has it in place of the cost."""
    by_exporter: bool = False
    """Whether it comes of how the exporter lowers a model, so that no change in PyTorch would mend it."""
    also_in: tuple[Graph, ...] = ()
    """The other graphs that have a part in it."""

    @property
    def message(self) -> str:
        """The problem, its cost and the remedy, as one line."""
        if self.gain:
            return f"{self.problem}; {self.remedy} (gain: {self.gain})"
        costs = [plural(self.operators, "operator")] if self.operators else []
        if self.size or not costs:
            costs.append(f"{'an unknown size' if self.size is None else bytes_text(self.size)} {self.size_of}")
        return f"{self.problem} (cost: {', '.join(costs)}); {self.remedy}"


def written_bytes(operators: Iterable[Operator]) -> int | None:
    """The size of all results of some operators, or None if one is unknown."""
    return total([value.type.byte_size for operator in operators for value in operator.outputs])


def input_text(port: Port, position: int) -> str:
    """Such as `input 'image'`, or `input 0` if it has no name."""
    return f"input '{shortened(port.name, 100)}'" if port.name else f"input {position}"


def names_text(operators: Sequence[Operator]) -> str:
    """Such as `CONV2D, 2 MUL`, in the order that the names first appear."""
    counts = Counter(shortened(operator.name, 60) for operator in operators)
    return listed([name if count == 1 else f"{count:,} {name}" for name, count in counts.items()], _NAMES_SHOWN)
