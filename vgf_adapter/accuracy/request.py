"""What a comparison of two models is asked for. Importing this imports nothing that runs a model."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from vgf_adapter.errors import UsageError
from vgf_adapter.support.files import STANDARD_OUTPUT

if TYPE_CHECKING:
    from vgf_adapter.execution.backends import BackendName
    from vgf_adapter.execution.feeding import Arrays
    from vgf_adapter.execution.push_constants import PushConstants
    from vgf_adapter.ir.arrays import Array

Labels: TypeAlias = "Array | Sequence[int] | str | os.PathLike[str]"
"""A class number for each sample, or the path of a `.npy` file or a text file of them."""
_MOST_DB = 300


class AccuracyOptions(NamedTuple):
    """What to run two models on, and what to hold them to, as the user gave it."""

    inputs: Arrays | None = None
    """One sample."""
    samples: Arrays | None = None
    labels: Labels | None = None
    min_sqnr_db: float | None = None
    min_agreement: float | None = None
    report_file: str = STANDARD_OUTPUT
    """Where the caller will write the report. It must be none of the files that are read."""
    backend: BackendName = "auto"
    push_constants: PushConstants | None = None
    keeps_images: bool = False
    """Whether the outputs that are images are wanted, for a page."""

    @property
    def runs(self) -> bool:
        """Whether there is anything to run the models on."""
        return self.inputs is not None or self.samples is not None

    def require_valid(self) -> None:
        """Raises `UsageError` for options that do not go together, or a limit that means nothing."""
        if self.inputs is not None and self.samples is not None:
            raise UsageError("give either --input, which is one sample, or --samples")
        if not self.runs and any(each is not None for each in (self.labels, self.min_sqnr_db, self.min_agreement)):
            raise UsageError("labels and gates need samples to run the models on; give them with --samples")
        if not self.runs and (self.backend != "auto" or self.push_constants is not None):
            raise UsageError("--backend and --push-constants are for running the models; give --input or --samples")
        if self.min_sqnr_db is not None and not abs(self.min_sqnr_db) <= _MOST_DB:
            raise UsageError(f"the least SQNR is {self.min_sqnr_db:g}; it must be -{_MOST_DB} to {_MOST_DB} dB")
        if self.min_agreement is not None and not 0 <= self.min_agreement <= 1:
            raise UsageError(f"the least agreement is {self.min_agreement:g}; it must be a share of 0 to 1, as 0.99 is")
