"""View, check, measure and compare VGF, TOSA and ExecuTorch models.

The public API is what `__all__` lists here and in `vgf_adapter.ir`. Names load on first use,
so that a command imports only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vgf_adapter.errors import LimitError, ReadError, ToolError, UsageError, VgfAdapterError, WriteError
    from vgf_adapter.export.conversion import convert
    from vgf_adapter.ir import Model
    from vgf_adapter.parser.loading import load

__version__ = "0.1.0"

__all__ = [
    "LimitError",
    "Model",
    "ReadError",
    "ToolError",
    "UsageError",
    "VgfAdapterError",
    "WriteError",
    "convert",
    "load",
]

_HOMES = {
    "Model": "ir",
    "convert": "export.conversion",
    "load": "parser.loading",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'errors')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
