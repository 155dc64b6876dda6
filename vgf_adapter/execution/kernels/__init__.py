"""Runs the CPU calls of an ExecuTorch method: the common ones with NumPy, and the rest with PyTorch."""

from vgf_adapter.execution.kernels.calling import require_kernel, run_kernel
from vgf_adapter.execution.kernels.indexing import index_limit
from vgf_adapter.execution.kernels.result_checks import KernelFailedError

__all__ = ["KernelFailedError", "index_limit", "require_kernel", "run_kernel"]
