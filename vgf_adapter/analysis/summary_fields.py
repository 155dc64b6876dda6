"""A summary, its parts and its options. The fields are the JSON's keys; `docs/reference/figures.md` defines them.

A figure that cannot be known is None.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from vgf_adapter.analysis.bindings import BindingsSummary
from vgf_adapter.analysis.cost import Cost
from vgf_adapter.analysis.cost.fusion import MemoryUse

Measure = Literal["macs", "constants", "activations"]
Shape = tuple[int | None, ...] | None
WeightRole = Literal["weight", "bias", "table", "quantisation", "other"]
"""In the order that they are listed. `other` is a constant that no operator reads."""


@dataclass(frozen=True, kw_only=True)
class TensorSummary:
    """A tensor's type. A dynamic size is None, and so is the shape if its rank is unknown."""

    dtype: str
    shape: Shape


@dataclass(frozen=True, kw_only=True)
class PartCost:
    """The figures that every part of a model has."""

    macs: int | None
    constant_bytes: int | None
    activation_bytes: int | None
    peak_activation_bytes: int | None


@dataclass(frozen=True)
class DescriptorSummary:
    """A place where Vulkan binds a tensor."""

    set: int
    binding: int


@dataclass(frozen=True, kw_only=True)
class PortSummary(TensorSummary):
    """An input or an output, as the application sees it. What is no tensor has no shape."""

    name: str
    node_id: str
    graph: str
    descriptors: tuple[DescriptorSummary, ...]
    """One for each place where a segment takes it. Only SPIR-V and VGF have them."""
    max_shape: tuple[int, ...] | None
    """The upper bound of a dynamic shape."""
    dim_order: tuple[int, ...] | None
    """The dimensions from outermost to innermost in memory, unless they are in order."""
    scale: float | None
    """With `zero_point`, how it is quantised."""
    zero_point: int | None
    value: str | None
    """The fixed value of what is no tensor, as Python spells it."""


@dataclass(frozen=True, kw_only=True)
class SegmentSummary(PartCost):
    """A run of operators that executes as one, or a shader."""

    graph: str
    index: int
    name: str
    kind: str
    operator_count: int


@dataclass(frozen=True)
class DelegateSummary:
    """A part of an ExecuTorch program that a backend runs."""

    backend: str
    method: str
    index: int
    target: str | None


@dataclass(frozen=True, kw_only=True)
class OperatorSummary(PartCost):
    """One operator of a TOSA or SPIR-V graph."""

    op: str
    node_id: str
    graph: str
    outputs: tuple[TensorSummary, ...]
    module: str | None
    source: str | None


@dataclass(frozen=True, kw_only=True)
class ModuleSummary(PartCost):
    """A PyTorch module, or a level of another producer's location names."""

    module: str
    """Its path. `(root)` stands for the operators that are in no module."""
    class_: str | None
    """`class` in JSON."""
    graph: str
    operator_count: int


@dataclass(frozen=True, kw_only=True)
class ModuleTotal(ModuleSummary):
    """A module with all the modules inside it. In a program it spans delegates, and `graph` is its method's."""

    depth: int
    """1 for a child of the root."""
    parent: str | None


@dataclass(frozen=True, kw_only=True)
class LiveTensor(TensorSummary):
    """An activation that takes memory at the peak."""

    node_id: str
    """Of the operator that makes it, or of the input."""
    graph: str
    op: str | None
    input: int | None
    """Its place among the graph's inputs, if it is one."""
    module: str | None
    bytes: int | None


@dataclass(frozen=True, kw_only=True)
class PeakSummary:
    """The moment at which activations take the most memory."""

    graph: str
    op: str | None
    """With `node_id`, the operator that is running. None if the peak comes before the first."""
    node_id: str | None
    module: str | None
    tensors: tuple[LiveTensor, ...]
    """Largest first."""


@dataclass(frozen=True, kw_only=True)
class WeightSummary(TensorSummary):
    """A constant, the operator that reads it, and its statistics, which are None if its values are unknown."""

    id: str
    graph: str
    role: WeightRole
    op: str | None
    node_id: str | None
    operand: str | None
    module: str | None
    """For a weight outside delegates, PyTorch's name for the weight itself, if the file keeps it."""
    bytes: int | None
    min: int | float | None = None
    max: int | float | None = None
    mean: float | None = None
    zero_share: float | None = None
    nan_count: int | None = None
    inf_count: int | None = None
    sparse_2_4: bool | None = None


@dataclass(frozen=True, kw_only=True)
class CallSummary:
    """One step of a method: a CPU kernel, a delegate, or control flow."""

    op: str
    """Such as `aten::sort`, or the backend's name."""
    runs_on: str
    """`cpu`, or the backend's name."""
    node_id: str
    fallback: bool
    """Whether it is a CPU kernel that does more than quantise an input or dequantise an output of the method."""
    delegate: int | None
    """The place of its delegate in the method's table."""
    graph: str | None
    """The id of that delegate's graph, if it is a VGF or a TOSA flatbuffer that could be read."""
    target: str | None
    inputs: tuple[TensorSummary, ...]
    outputs: tuple[TensorSummary, ...]
    macs: int | None
    constant_bytes: int | None
    input_bytes: int | None
    """With `output_bytes`, what crosses the boundary of a delegate."""
    output_bytes: int | None


@dataclass(frozen=True, kw_only=True)
class Figures(PartCost):
    """What one call of an entry costs."""

    delegation: str | None
    """Of a method: such as `2 delegates; 3 operators on the CPU, 81% of the MACs`."""
    cpu_macs: int | None
    vgf_macs: int | None
    macs_by_dtype: dict[str, int | None]
    cpu_constant_bytes: int | None
    vgf_constant_bytes: int | None
    boundary_bytes: int | None
    traffic_bytes: int | None
    """The activations that operators read and write, as the graphs are written."""
    fused: MemoryUse


@dataclass(frozen=True, kw_only=True)
class EntrySummary(Figures):
    """The interface, contents and cost of an entry. Those are None for a program that no one method stands for."""

    inputs: tuple[PortSummary, ...] | None
    outputs: tuple[PortSummary, ...] | None
    operators: dict[str, int] | None
    """How many there are of each TOSA operator."""
    calls: tuple[CallSummary, ...]
    planned_bytes: int | None
    costliest_operators: tuple[OperatorSummary, ...]
    peak: PeakSummary | None
    """None if the peak is unknown, or no tensor is ever alive."""
    at_upper_bound: Figures | None
    """The figures when every dynamic input is as large as a program allows. None if no input has such a bound."""
    notes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class MethodSummary(EntrySummary):
    """A method of an ExecuTorch program."""

    name: str
    graph: str


@dataclass(frozen=True, kw_only=True)
class ModelSummary(BindingsSummary, EntrySummary):
    """A model: the summary of its main entries, and what belongs to the whole file."""

    format: str
    version: str
    format_name: str
    """Such as `VGF 0.5.0`."""
    segments: tuple[SegmentSummary, ...]
    delegates: tuple[DelegateSummary, ...]
    methods: tuple[MethodSummary, ...]
    costliest_modules: tuple[ModuleSummary, ...]
    """Each operator counts for one module alone, its innermost within the depth, so these never overlap."""
    modules: tuple[ModuleTotal, ...]
    """Every module within the depth. A parent comes before its children, which are ranked."""
    warnings: tuple[str, ...]
    weights: tuple[WeightSummary, ...] | None
    """None unless they were asked for."""


class SummaryOptions(NamedTuple):
    """The options of `inspect`."""

    top: int = 5
    by: Measure = "macs"
    depth: int | None = None
    """How many levels of modules to tell apart. None is all of them."""
    weights: bool = False
    bindings: bool = False

    def figure(self, cost: Cost | PartCost) -> int | None:
        """The one that parts are ranked by."""
        return {"macs": cost.macs, "constants": cost.constant_bytes, "activations": cost.activation_bytes}[self.by]

    def rank(self, cost: Cost | PartCost) -> tuple[int, int]:
        """Greater for a costlier part. Where the chosen figure is equal or unknown, bytes decide."""
        return self.figure(cost) or 0, (cost.constant_bytes or 0) + (cost.activation_bytes or 0)
