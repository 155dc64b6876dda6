"""What running two models on some samples shows. The fields are the keys of `numerics` in the report of `diff`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

LOWEST_DB = -300.0
"""Stands for minus infinity, which JSON cannot hold: there is no signal, or only one tensor is NaN or infinite."""


@dataclass(frozen=True, slots=True)
class WorstSample:
    """The sample on which an output has its lowest SQNR."""

    index: int
    sqnr_db: float | None


@dataclass(frozen=True, slots=True)
class OutputDistance:
    """How far an output of the new model is from that of the old."""

    name: str
    sqnr_db: float | None
    """Over all samples. None if they are equal. -300 if they cannot be compared; a note then says why."""
    largest_error: int | float | None
    """None if it has no size, or if the two are in different units."""
    fitted: bool
    """Whether only one is quantised, or each to another type, so that a scale and an offset had to be fitted."""
    worst_sample: WorstSample | None = None
    """None if only one model has the output."""
    sample_sqnr_db: tuple[float | None, ...] = ()
    top1_agreement: float | None = None
    """The share of the samples to which both models give the same class. None if the output is no set of scores."""
    top1_accuracy: tuple[float, float] | None = None
    """With labels, the share that the old model gets right, and that the new one does."""


@dataclass(frozen=True, slots=True)
class GateResult:
    """A limit that every output must reach."""

    key: Literal["min_sqnr_db", "min_agreement"]
    limit: float
    value: float | None
    """That of the worst output, and 300 for the SQNR of equal ones. None if it could not be measured."""
    passed: bool


@dataclass(frozen=True, slots=True)
class ModuleDistance:
    """How far a module's result is from its result in the reference, which is the model with the finer numbers."""

    path: str
    """Empty for the operators of the root module. Without debug info, an operator's name and its node id."""
    sqnr_db: float | None
    """On the worst sample. None if they are equal."""
    drop_db: float
    """How much lower that is than the SQNR of what the module reads. It need not reach the output."""
    op: str
    """With `node_id`, `graph` and `source`: the operator that gives that result."""
    node_id: str
    graph: str
    source: str | None
    alone_sqnr_db: float | None = None
    """The output's SQNR if only this module were quantised. None if no experiment was made."""
    harm: float | None = None
    """That noise, as a share of the sum over all modules."""


@dataclass(frozen=True, slots=True)
class FirstDifference:
    """The first operator, in the order that the new model runs, whose result is not that of the old."""

    op: str
    old_node_id: str
    new_node_id: str
    old_graph: str
    new_graph: str
    source: str | None
    largest_error: int | float | None
    sqnr_db: float | None
    """None if the two results have different sizes."""


@dataclass(frozen=True, slots=True)
class NodeDistance:
    """The figures of the module that an operator belongs to, for a heat map."""

    graph: str
    node_id: str
    sqnr_db: float | None
    drop_db: float
    harm: float | None = None


@dataclass(frozen=True, slots=True)
class Place:
    """A node of one of the models."""

    op: str
    """Its operator's name, `input` or `constant`."""
    node_id: str
    graph: str
    source: str | None


@dataclass(frozen=True, slots=True)
class ValueRange:
    """In real numbers."""

    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Histogram:
    """The number of values in each of some equal parts of a range."""

    low: float
    high: float
    counts: tuple[int, ...]


CauseKind = Literal[
    "narrow-range",
    "wide-range",
    "shared-range",
    "mask",
    "outlier-channels",
    "outlier-values",
    "coarse-weights",
    "sensitive-weights",
    "coarse-number",
    "coarse-table",
    "rounding",
    "reader",
]
"""`rounding` is a sound range with too few bits. A `reader` does no harm, but would round a culprit's result again."""


@dataclass(frozen=True, slots=True)
class Cause:
    """Why a culprit hurts, as the tensor that it rounds worst shows it."""

    module: str
    kind: CauseKind
    reads: str | None
    """For a `reader`, the culprit whose result the tensor is."""
    tensor: Place
    """In the quantised model."""
    float_tensor: Place
    sqnr_db: float
    """Of the float values after this one rounding."""
    bits: int | None
    step: float | None
    """With `bits`, None for weights, whose channels may each have a step of their own. Of a `coarse-table`, the
    distance between its entries."""
    float_range: ValueRange
    quantised_range: ValueRange
    clipped_share: float
    typical_levels: int
    """The number of distinct values that the median channel is left with."""
    outlier_channels: tuple[int, ...]
    """Up to 16, the largest first."""
    outlier_ratio: float
    """The largest magnitude over that of the median channel, or without outlier channels over the 99th percentile."""
    histogram: Histogram
    """Of the float values."""
    channel_ranges: tuple[ValueRange, ...]
    """Of the float values. Empty for more than 2,048 channels."""


@dataclass(frozen=True, slots=True)
class QuantiserSettings:
    """The modules that ExecuTorch's quantiser must be told of, to mend the culprits and no more."""

    modules: tuple[str, ...]
    """The culprits and the activations fused into them, or a module that holds nothing else. The root has no name."""
    inner_modules: tuple[str, ...]
    """Those inside them that can stay as they are. A setting for a module reaches these too, unless it is undone."""
    interface: bool
    """Whether a culprit reads an input or gives an output, which has a setting of its own."""
    has_16_bits: bool = False
    """Whether some activations have 16 bits, so that the target needs that extension."""


@dataclass(frozen=True, slots=True)
class Blame:
    """The experiments, in which the float model runs with the quantised model's roundings."""

    output: int
    """The position of the output that they study, which is the worst."""
    samples: tuple[int, ...]
    """Those on which the search was made."""
    measured_sqnr_db: float
    modelled_sqnr_db: float
    """With every rounding in place. It and `measured_sqnr_db` are of the samples that the gains are measured on."""
    reproduced: bool
    """Whether those two are within 3 dB, or within chance if the output has few values. If not, no gain is promised."""
    parts_at: Place | None
    """If not, the result of the quantised model from which on its error and theirs differ."""
    parts_in: str | None
    """Its module."""
    sqnr_db_in_16_bits: float | None
    """With 16-bit activations in the culprits, or throughout if there are none. None if they have that already."""
    has_unmodelled_tables: bool
    """Whether that takes a TABLE whose float operators are not known. The figure is then only a bound."""
    causes: tuple[Cause, ...]
    """For each culprit."""
    settings: QuantiserSettings | None
    """None without culprits or without debug info."""


@dataclass(frozen=True, slots=True)
class Numerics:
    """The outcome of running both models."""

    outputs: tuple[OutputDistance, ...]
    measured: str
    """`new`, or `old` if that is the quantised one: the model that `modules`, `nodes` and `blame` describe."""
    samples: int = 1
    sample_names: tuple[str, ...] = ()
    """If each sample is a file."""
    gates: tuple[GateResult, ...] = ()
    """If there are any and all pass, nothing below is looked for."""
    first_difference: FirstDifference | None = None
    """On the worst sample. None if all are equal, or if the models compute in different types."""
    modules: tuple[ModuleDistance, ...] = ()
    """In running order."""
    culprits: tuple[str, ...] = ()
    """The fewest modules that, in float, would mend the output, the worst first. Empty if none stands out."""
    worst_module: str | None = None
    """The first of `culprits`."""
    sqnr_db_if_mended: float | None = None
    blame: Blame | None = None
    """None unless a float model was compared with a quantised one."""
    nodes: tuple[NodeDistance, ...] = ()
    notes: tuple[str, ...] = ()
    """What was not compared."""

    @property
    def differs(self) -> bool:
        """Whether any output differs."""
        return any(output.sqnr_db is not None for output in self.outputs)

    @property
    def passed(self) -> bool | None:
        """Whether every gate passed. None if there is none."""
        return all(gate.passed for gate in self.gates) if self.gates else None
