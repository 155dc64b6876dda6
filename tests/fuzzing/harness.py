"""What every target shares. A target raises on a bug, and returns for a result or for one of our own errors."""

import os
import shutil
from collections.abc import Callable
from typing import NamedTuple

from vgf_adapter.execution.kernels import KernelFailedError, calling, result_checks
from vgf_adapter.execution.reference_model import ReferenceModel
from vgf_adapter.vendor_tools import locating
from vgf_adapter.vendor_tools.catalogue import REFERENCE_MODEL, SCENARIO_RUNNER, TOSA_OPT

LARGEST_RESULT_BYTES = 1 << 22
"""In place of the kernels' own limit, so that any large allocation is one that the limit missed."""


class Target(NamedTuple):
    function: Callable[[bytes], None]
    seeds: list[bytes]
    mutator: Callable[[bytes, int, int], bytes]


def keep_other_programs_out(replace=setattr, set_variable=os.environ.__setitem__):
    """Arm's tools and PyTorch are not ours to fuzz. The reference model gives zeros, so that a run goes on past it."""
    for tool in (REFERENCE_MODEL, SCENARIO_RUNNER, TOSA_OPT):
        set_variable(tool.variable, shutil.which("false"))
    replace(locating, "version_of", lambda tool, _: tool.oldest)
    replace(ReferenceModel, "_call", _write_zeros)
    replace(calling, "run_with_pytorch", _refuse)
    replace(result_checks, "MAX_TENSOR_BYTES", LARGEST_RESULT_BYTES)


def _write_zeros(reference_model, frame, step, meanwhile):
    reference_model._stage(frame, step)
    meanwhile()
    for tensor in map(frame.tensor, step.results):
        tensor.path.write_bytes(b"header" + bytes(tensor.data_bytes))


def _refuse(*_):
    raise KernelFailedError("PyTorch is kept out")
