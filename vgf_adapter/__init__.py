"""View, check, measure and compare VGF, TOSA and ExecuTorch models.

The public API is what `__all__` lists here and in `vgf_adapter.ir`. Names load on first use,
so that a command imports only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vgf_adapter.analysis.diff.result import DiffResult, FieldChange, OperatorChange, OperatorEntry
    from vgf_adapter.api.checking import check
    from vgf_adapter.api.comparing import diff
    from vgf_adapter.api.converting import convert
    from vgf_adapter.api.extracting import extract
    from vgf_adapter.api.inspecting import inspect
    from vgf_adapter.api.running import PreparedModel, prepare, run
    from vgf_adapter.api.sources import load
    from vgf_adapter.conformance.findings import CheckResult, Finding, Reason, Requirements
    from vgf_adapter.errors import LimitError, ReadError, ToolError, UsageError, VgfAdapterError, WriteError
    from vgf_adapter.execution.run_result import RunResult
    from vgf_adapter.export.extraction import ExtractResult
    from vgf_adapter.export.reports.inspect_report import InspectResult
    from vgf_adapter.ir import Model

__version__ = "0.3.0"

__all__ = [
    "CheckResult",
    "DiffResult",
    "ExtractResult",
    "FieldChange",
    "Finding",
    "InspectResult",
    "LimitError",
    "Model",
    "OperatorChange",
    "OperatorEntry",
    "PreparedModel",
    "ReadError",
    "Reason",
    "Requirements",
    "RunResult",
    "ToolError",
    "UsageError",
    "VgfAdapterError",
    "WriteError",
    "check",
    "convert",
    "diff",
    "extract",
    "inspect",
    "load",
    "prepare",
    "run",
]

_HOMES = {
    "Model": "ir",
    **dict.fromkeys(("CheckResult", "Finding", "Reason", "Requirements"), "conformance.findings"),
    **dict.fromkeys(("DiffResult", "FieldChange", "OperatorChange", "OperatorEntry"), "analysis.diff.result"),
    "check": "api.checking",
    "convert": "api.converting",
    "diff": "api.comparing",
    "extract": "api.extracting",
    "ExtractResult": "export.extraction",
    "inspect": "api.inspecting",
    "InspectResult": "export.reports.inspect_report",
    "load": "api.sources",
    **dict.fromkeys(("PreparedModel", "prepare", "run"), "api.running"),
    "RunResult": "execution.run_result",
}


def __getattr__(name: str) -> object:
    if name == "ir":
        return import_module(f"{__name__}.ir")
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'errors')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
