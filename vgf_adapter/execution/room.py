"""Refuses a run whose tensors would not fit, before any of them is made. A tiny file can describe vast ones."""

from __future__ import annotations

import math
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.entry import Entry
from vgf_adapter.ir import Graph, Value
from vgf_adapter.ir.arrays import numpy_type
from vgf_adapter.ir.walk import walk
from vgf_adapter.support.units import bytes_text

_MAX_TENSOR_BYTES = 2**31 - 1
"""The most that TOSA's level 8K allows, and that a flatbuffer holds."""
_LEAST_BYTES_IN_MEMORY = 4
"""The reference model holds even an int8 in this many."""


def require_room(entry: Entry, keeps_files: bool = False) -> None:
    """Raises `UsageError` if what the run needs at the least is too much. An unknown size counts as none."""
    graphs = walk(entry.graphs)[::-1]
    for graph in graphs:
        for value in _tensors(graph):
            if _file_bytes(value) > _MAX_TENSOR_BYTES:
                size = f"{value.id} is {value.type}, which takes {bytes_text(_file_bytes(value))}"
                raise UsageError(f"cannot run: {size}, and the limit for a tensor is 2 GiB")
    at_once = [operator.inputs + operator.outputs for graph in graphs for operator in graph.operators]
    at_once.append([port.resource.origin for port in entry.graph.inputs + entry.graph.outputs])
    _require(max(map(_memory_bytes, at_once)), _memory(), "of memory")
    on_disk = [_disk_bytes(graph, keeps_files) for graph in graphs]
    folder = tempfile.gettempdir()
    _require(max(on_disk), shutil.disk_usage(folder).free, f"free in {folder} (TMPDIR names another folder)")


def _require(needed: int, available: float, where: str) -> None:
    if needed > available:
        sizes = f"{bytes_text(needed)}, and there is {bytes_text(int(available))}"
        raise UsageError(f"cannot run: its tensors are too large; they need at least {sizes} {where}")


def _tensors(graph: Graph) -> Iterator[Value]:
    yield from (port.resource.origin for port in graph.inputs + graph.outputs)
    for operator in graph.declarations + graph.operators:
        # A constant that nothing reads is never expanded.
        if operator.name not in ("CONST", "CONST_SHAPE"):
            yield from operator.inputs + operator.outputs


def _file_bytes(value: Value) -> int:
    return (value.type.element_count or 0) * numpy_type(value.type.dtype).itemsize


def _memory_bytes(values: Iterable[Value]) -> int:
    distinct = {value.id: value for value in values}.values()
    return sum(max(_file_bytes(value), _LEAST_BYTES_IN_MEMORY * (value.type.element_count or 0)) for value in distinct)


def _disk_bytes(graph: Graph, keeps_files: bool) -> int:
    """The most at one time. Inputs, outputs and variables stay, and a result goes after its last reader."""
    lasting = [port.resource.origin for port in graph.inputs + graph.outputs]
    lasting += [value for each in graph.declarations if each.name == "VARIABLE" for value in each.outputs]
    lasting += [value for operator in graph.operators for value in operator.outputs] if keeps_files else []
    lasting_sizes = {value.id: _file_bytes(value) for value in lasting}
    sizes: dict[str, int] = {}
    size = peak = 0
    for operator in reversed(graph.operators):
        for value in operator.inputs + operator.outputs:
            if value.origin.producer and value.id not in sizes and value.id not in lasting_sizes:
                sizes[value.id] = _file_bytes(value)
                size += sizes[value.id]
        peak = max(peak, size)
        size -= sum(sizes.pop(value.id, 0) for value in operator.outputs)
    return peak + sum(lasting_sizes.values())


def _memory() -> float:
    """The machine's, or less under `ulimit -v`. On Windows, an allocation that is too large fails at once."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return installed if limit == resource.RLIM_INFINITY else min(installed, limit)
