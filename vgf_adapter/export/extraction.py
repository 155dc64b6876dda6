"""Writes a model's delegates, modules and constants as files of their own, and describes them for the manifest."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from numpy.lib import format as npy

from vgf_adapter.ir import Constant, Graph, Model, arrays
from vgf_adapter.ir.constant import chunks, elements
from vgf_adapter.ir.stored import byte_chunks
from vgf_adapter.support.files import Chunks

WriteFile = Callable[[str, Chunks], str]
"""Writes a file of that name, and returns the name."""

_EXTENSIONS = {"SPIR-V": "spv", "GLSL": "glsl", "HLSL": "hlsl"}


@dataclass(frozen=True, slots=True)
class ExtractedDelegate:
    """A delegate of an ExecuTorch program. Only a VGF or a TOSA flatbuffer gets a `file`."""

    file: str | None
    backend: str
    method: str
    index: int
    target: str | None
    graph: str | None


@dataclass(frozen=True, slots=True)
class ExtractedModule:
    """A SPIR-V, GLSL or HLSL module. `file` is None if the model has no code for it."""

    file: str | None
    graph: str
    index: int
    name: str
    entry_point: str
    language: str | None


@dataclass(frozen=True, slots=True)
class ConstantUser:
    """An operand that reads a constant."""

    op: str
    node_id: str
    operand: str


@dataclass(frozen=True, slots=True)
class ExtractedConstant:
    """A constant tensor. `file` is None if its values are unknown."""

    file: str | None
    graph: str
    index: int
    name: str | None
    node_id: str
    dtype: str
    shape: tuple[int | None, ...] | None
    sparsity_dimension: int | None
    used_by: tuple[ConstantUser, ...]


@dataclass(frozen=True, slots=True)
class ExtractResult:
    """What was written. The fields are the keys of `manifest.json`."""

    source: str
    format: str
    delegates: tuple[ExtractedDelegate, ...]
    modules: tuple[ExtractedModule, ...]
    constants: tuple[ExtractedConstant, ...]
    warnings: tuple[str, ...]
    """What the reader found wrong or could not read."""


def extract_parts(model: Model, write: WriteFile) -> ExtractResult:
    """File names are made of our own words and numbers, and of a few harmless letters from the model."""
    delegates = tuple(_delegates(model, write))
    modules: list[ExtractedModule] = []
    constants: list[ExtractedConstant] = []
    for number, graph in enumerate(model.graphs):
        prefix = f"graph_{number}_" if len(model.graphs) > 1 else ""
        modules += _modules(graph, prefix, write)
        constants += _constants(graph, prefix, write)
    warnings = tuple(warning.message for warning in model.warnings)
    return ExtractResult(model.name, model.format, delegates, tuple(modules), tuple(constants), warnings)


def _delegates(model: Model, write: WriteFile) -> Iterator[ExtractedDelegate]:
    for number, delegate in enumerate(model.delegates):
        file = None
        if delegate.stored is not None and delegate.format:
            file = write(f"delegate_{number}.{delegate.format}", byte_chunks(delegate.stored))
        graph_id = delegate.graph.id if delegate.graph else None
        yield ExtractedDelegate(file, delegate.backend, delegate.method, delegate.index, delegate.target, graph_id)


def _modules(graph: Graph, prefix: str, write: WriteFile) -> Iterator[ExtractedModule]:
    for index, module in enumerate(graph.modules):
        file = None
        if module.code is not None and module.language is not None:
            name = f"{prefix}module_{index}{_suffix(module.name)}.{_EXTENSIONS[module.language]}"
            file = write(name, [module.code])
        yield ExtractedModule(file, graph.id, index, module.name, module.entry_point, module.language)


def _constants(graph: Graph, prefix: str, write: WriteFile) -> Iterator[ExtractedConstant]:
    names = {value.constant: value.name for operator in graph.declarations for value in operator.outputs}
    for index, constant in enumerate(graph.constants):
        name = names.get(constant)
        file = None
        if constant.stored is not None:
            file = write(f"{prefix}constant_{index}{_suffix(name or '')}.npy", _npy(constant))
        users = tuple(
            ConstantUser(operator.name, operator.id, operator.input_names[position])
            for operator, position in graph.users(constant)
        )
        dtype, shape = constant.type.dtype, constant.type.shape
        yield ExtractedConstant(
            file, graph.id, index, name, constant.id, dtype, shape, constant.sparsity_dimension, users
        )


def _suffix(name: str) -> str:
    letters = re.sub(r"[^A-Za-z0-9]+", "_", name)[:60].strip("_")
    return f"_{letters}" if letters else ""


def _npy(constant: Constant) -> Iterator[bytes]:
    header = io.BytesIO()
    descr = npy.dtype_to_descr(arrays.numpy_type(constant.type.dtype))
    npy.write_array_header_1_0(header, {"descr": descr, "fortran_order": False, "shape": constant.type.shape})
    yield header.getvalue()
    if not constant.splat:
        yield from (chunk.tobytes() for chunk in chunks(constant))
        return
    element, count = elements(constant, 0, 1).tobytes(), constant.type.element_count or 0
    for start in range(0, count, arrays.CHUNK_ELEMENTS):
        yield element * min(arrays.CHUNK_ELEMENTS, count - start)
