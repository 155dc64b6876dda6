"""Picks the reader for a file. Each is imported only when its format turns up."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from vgf_adapter.collector import collector_paused
from vgf_adapter.errors import UsageError, VgfAdapterError
from vgf_adapter.ir import Model
from vgf_adapter.limits import Budget
from vgf_adapter.parser.detection import HEAD_BYTES, detect_format
from vgf_adapter.parser.flatbuffer import Buffer
from vgf_adapter.parser.source import STANDARD_INPUT, Source, open_source

if TYPE_CHECKING:
    from vgf_adapter.spirv.graphs import GraphLifter

Decoder = Literal["native", "tools"]
DECODER_VARIABLE = "VGF_ADAPTER_DECODER"


def load(path: str | os.PathLike[str], *, decoder: Decoder = "native") -> Model:
    """Reads a VGF, TOSA, SPIR-V, ExecuTorch or TOSA MLIR file, zstd-compressed or not; `-` is standard input.

    A large file is mapped, not copied, so leave it unchanged while the model is in use.
    Raises `ReadError` if there is nothing to show. What can be read past is in `Model.warnings`.
    """
    path = os.fspath(path)
    try:
        with collector_paused():
            return read_model(model_name(path), open_source(path), decoder)
    except VgfAdapterError as error:
        error.path = path
        raise


def model_name(path: str) -> str:
    # A file's name need not be valid Unicode, but everything that we write must be.
    return "stdin" if path == STANDARD_INPUT else os.fsencode(Path(path).name).decode("utf-8", "replace")


def read_model(name: str, source: Source, decoder: Decoder = "native") -> Model:
    if decoder not in get_args(Decoder):
        raise UsageError(f"the decoder is 'native' or 'tools', not {decoder!r}")
    file = Buffer(source.data, 0, None, Budget(source.size_for_budget))
    found = detect_format(bytes(source.data[:HEAD_BYTES]))
    if found == "vgf":
        return _read_vgf(decoder, name, file)
    if found == "tosa":
        from vgf_adapter.parser.tosa.reader import read_tosa

        return read_tosa(name, file)
    if found == "pte":
        from vgf_adapter.parser.pte.reader import read_pte

        return read_pte(name, file, partial(_read_vgf, decoder))
    if found == "spirv":
        from vgf_adapter.parser.spirv_file import read_spirv

        return read_spirv(name, file, _lifter(decoder))
    from vgf_adapter.parser.tools.tosa_translate import read_mlir

    return read_mlir(name, source.data)


def _read_vgf(decoder: Decoder, name: str, file: Buffer) -> Model:
    from vgf_adapter.parser.vgf.container import read_container
    from vgf_adapter.parser.vgf.linker import link

    if decoder == "native":
        return link(name, read_container(file), _lifter(decoder), file.budget)
    from vgf_adapter.parser.tools.vgf_dump import dump_container

    return link(name, dump_container(file), _lifter(decoder), file.budget)


def _lifter(decoder: Decoder) -> GraphLifter:
    if decoder == "native":
        from vgf_adapter.spirv.graphs import lift_graph

        return lift_graph
    from vgf_adapter.parser.tools.mlir_graphs import lift_with_tools

    return lift_with_tools
