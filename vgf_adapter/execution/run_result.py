"""What a run gives back. The fields are the keys of the JSON report."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import InitVar, dataclass
from typing import TYPE_CHECKING, Literal

from vgf_adapter.analysis.numerics import WorstSample
from vgf_adapter.conformance.findings import Finding
from vgf_adapter.errors import UsageError

if TYPE_CHECKING:
    from vgf_adapter.ir.arrays import Array

MAX_DISTINCT = 1 << 20
"""Counting distinct values takes memory, so it stops here."""


@dataclass(frozen=True, slots=True)
class TensorResult:
    """The values that an input, or an operator's result, had."""

    id: str
    """Its node's id, with `:1` for a second result."""
    graph: str
    node_id: str
    op: str | None
    """None for an input."""
    source: str | None
    dtype: str
    shape: tuple[int, ...]
    minimum: int | float | None
    """Of the finite elements; None if there are none."""
    maximum: int | float | None
    distinct: int
    """The number of different finite values, up to 1,048,576."""
    share_at_limits: float | None
    """The share of the elements, from 0 to 1, that have the type's least or greatest value. None for bool."""
    nan_count: int
    infinity_count: int
    suspicion: str | None
    """What looks wrong, on the tensor where it first appears."""
    file: str | None
    """Its name in the output folder, if it was kept there."""


@dataclass(frozen=True, slots=True)
class OutputResult:
    """One output, and how it compares with the array that was expected of it."""

    name: str
    node_id: str
    dtype: str
    shape: tuple[int, ...]
    minimum: int | float | None
    maximum: int | float | None
    file: str | None
    as_expected: bool | None
    """None if nothing was expected of it."""
    largest_error: int | float | None
    """None if it was not compared, or if only one of the two is NaN or infinite somewhere."""
    sqnr_db: float | None
    """None if it was not compared, or is equal. It and the figures above are of all samples together."""
    worst_sample: WorstSample | None = None
    sample_sqnr_db: tuple[float | None, ...] = ()
    top1_agreement: float | None = None
    """The share of the samples that get the expected array's class. These three need samples and expected arrays."""
    top1_accuracy: float | None = None
    """The share of the samples that get their label's class."""


@dataclass(frozen=True, slots=True)
class ExpectedTensor:
    """How a tensor inside the model, or a module's result, compares with the array that was expected of it."""

    name: str
    """As it was given."""
    is_module: bool
    as_expected: bool | None
    """None if it was not compared. `note` then says why, and the fields between are empty."""
    largest_error: int | float | None = None
    sqnr_db: float | None = None
    """None if it is equal."""
    fitted: bool = False
    """Whether its integers were given the scale and offset that bring them closest to the array's floats."""
    graph: str | None = None
    node_id: str | None = None
    op: str | None = None
    source: str | None = None
    note: str | None = None


@dataclass(frozen=True, slots=True)
class UnmeasuredTensor:
    """A result that never leaves its segment, so that Vulkan does not show it."""

    graph: str
    id: str


@dataclass(frozen=True)
class RunResult:
    """The outcome of one run."""

    status: Literal["pass", "fail"]
    """`fail` if an operator broke a run-time rule, or a tensor is not as expected."""
    findings: tuple[Finding, ...]
    method: str | None
    """The method of an ExecuTorch program that ran."""
    seed: int | None
    """None if no input was random."""
    outputs: tuple[OutputResult, ...]
    """Empty if the run stopped at a broken rule."""
    tensors: tuple[TensorResult, ...]
    """Every input and result: the suspicious ones first, then in program order."""
    notes: tuple[str, ...]
    """What the run did not see or compare."""
    expected: tuple[ExpectedTensor, ...] = ()
    """The inner tensors and modules that arrays were given for, in the order that the model computes them."""
    first_difference: str | None = None
    """The name of the first of `expected` that is not as expected."""
    samples: int = 1
    """How many were run. `tensors` are those of one, which a note names."""
    device: str | None = None
    """The name of the Vulkan device. None if nothing ran on Vulkan."""
    unmeasured: tuple[UnmeasuredTensor, ...] = ()
    loaders: InitVar[Mapping[int | str, Callable[[], Array]] | None] = None

    def __post_init__(self, loaders: Mapping[int | str, Callable[[], Array]] | None) -> None:
        # Not a field, so that the fields stay those of the report.
        object.__setattr__(self, "_loaders", loaders or {})

    @property
    def passed(self) -> bool:
        """Whether the status is `pass`."""
        return self.status == "pass"

    def numpy(self, tensor: int | str = 0) -> Array:
        """An output by its position or name, or a kept tensor by its id or its file's name without `.npy`.

        Of delegates that share an id, the first is meant. bf16 and fp8 are widened to float32.
        """
        loaders: Mapping[int | str, Callable[[], Array]] = vars(self)["_loaders"]
        if tensor not in loaders:
            raise UsageError(f"the run has no output and no kept tensor {tensor!r}")
        return loaders[tensor]()
